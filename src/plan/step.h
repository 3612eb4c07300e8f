/* One step of a plan: a loop, a call of an op's `run`, or the start of a pipeline. */
#ifndef AG_PLAN_STEP_H
#define AG_PLAN_STEP_H

#include "backend/interpret/loop.h"
#include "core/prepare.h"
#include "kernels/linalg/matmul.h"
#include "plan/groups.h"

typedef struct ag_pipeline_code ag_pipeline_code;

/* The other steps of a pipeline are part of its code, and are empty in the plan. */
typedef struct {
    const ag_loop *loop;
    const ag_pipeline_code *pipeline;
    ag_prepared *prepared;
    ag_frame frame;      /* without a context, data and scratch */
    ag_address *address; /* of the frame's inputs, then its outputs */
} ag_plan_step;

/* What steps need while they run, beside their buffers. */
typedef struct {
    int threads; /* the most that the scratch memory serves */
    int64_t scratch_bytes, arrays;
} ag_step_needs;

typedef struct {
    ag_graph *graph;
    ag_arena_user kept; /* the plan's arena */
    ag_module *module;
    ag_step_needs needs; /* of the steps so far */
} ag_step_builder;

/* Fills a step from the program of a loop, and clears the module's scratch, which holds that. */
void ag_build_loop(ag_step_builder *b, const ag_program *program, ag_plan_step *step);

/* Fills a step from a call. `views`, unless NULL, takes the place of its inputs and results. */
void ag_build_call(ag_step_builder *b, const ag_vertex *v, const ag_ref *const *views,
                   ag_plan_step *step);

void ag_release_step(ag_ctx *ctx, const ag_plan_step *step);

/* The memory of one run, which meets the ag_step_needs. */
typedef struct {
    char *const *bases;
    char *scratch;
    ag_array *arrays;
    int threads;
    ag_later_memory **later; /* optional, for a product that has been prepared for one thread */
} ag_step_memory;

/* Runs a loop or a call. If that fails it gives false, and sets the error unless `ctx` is NULL. */
bool ag_run_step(const ag_plan_step *step, ag_ctx *ctx, const ag_step_memory *memory);

#endif
