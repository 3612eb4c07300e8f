/* Pipelines: runs of steps that go through their rows a slab at a time, so that what one step
 * writes is still in the cache of its core when the next reads it.
 *
 * Take the steps t1 = matmul(x, w), t2 = tanh(t1 + b) and t3 = matmul(transpose(x), t2), with x of
 * shape [10000, 64]. A row of t1 or t2 needs only that row of x. So a thread runs all three steps
 * on rows 0 to 255, then on the next slab, and t1 and t2 need room for only one slab. t3 is a
 * total: a sum over all slabs, which no step of the same pipeline can read.
 *
 * split.c tells how one step can be cut, choose.c finds the pipelines, build.c makes their steps,
 * and run.c runs them. The slabs depend on the shapes alone, and so do the results. */
#ifndef AG_PLAN_PIPELINE_PIPELINE_H
#define AG_PLAN_PIPELINE_PIPELINE_H

#include "kernels/divisor.h"
#include "plan/plan.h"

/* What a step does with a view. */
typedef enum {
    AG_READS,
    AG_READS_ANY_ROW, /* such as the table of a lookup */
    AG_READS_AT_END,  /* the base of a scatter, to which its total is added */
    AG_WRITES,
    AG_TOTALS,
} ag_role;

/* A view, seen along the axis on which its step is cut. */
typedef struct {
    const ag_vertex *vertex;
    ag_buffer *buffer;
    ag_role role;
    int64_t extent, stride;  /* of that axis; the stride is in elements */
    int64_t lowest, highest; /* the offsets that are touched at index 0 */
    const ag_ref *view;      /* only for a call, with leading axes joined where it can */
    int axis;                /* of that view, or -1 if each slab has all of it */
} ag_touch;

/* One way to cut a step. The touches of a call are its inputs and then its results, in order. */
struct ag_split {
    int64_t extent; /* divides that of each touch */
    ag_touch *touch;
    int touches;
    int64_t work;         /* as ag_threads_for counts it */
    int64_t shared_bytes; /* of a matrix that each slab reads or adds to as a whole */
    int64_t most_slabs;
};

/* The axis along which a view is cut. */
static inline int ag_first_long_axis(ag_type type) {
    int axis = 0;
    while (axis + 1 < type.rank && type.shape[axis] == 1) axis++;
    return axis;
}

/* Way number `way`, from 0, to cut a step. NULL past the last one, or if there is no memory. */
ag_split *ag_split_of(ag_graph *graph, const ag_group *group, int way);

/* Whether each of `rows` equal parts of a step touches only its own part of the buffer. */
bool ag_stays_in_rows(const ag_touch *touch, int64_t rows);

/* The groups from `first` to `last`, each with its split. */
struct ag_pipeline {
    ag_group *first, *last;
    int64_t rows;         /* divides the extent of each split */
    int64_t slab_rows;    /* the last slab may have fewer */
    int64_t shared_bytes; /* of all its splits */
    int64_t buffer_bytes; /* of the buffers that never leave it, for one slab */
};

/* Reorders fused groups so that each pipeline's stand together. Gives the first, or NULL. */
ag_group *ag_find_pipelines(ag_graph *graph, ag_group *groups);

/* Makes `step` run the pipeline, once the buffers are placed. */
void ag_build_pipeline(ag_step_builder *plan, const ag_pipeline *pipeline, ag_plan_step *step);

void ag_release_pipeline(ag_ctx *ctx, const ag_pipeline_code *code);

/* False after an error. Unless `seconds` is NULL, it gets the time that the first thread has spent
 * on each step. */
bool ag_run_pipeline(const ag_pipeline_code *code, ag_ctx *ctx, const ag_step_memory *memory,
                     double *seconds);

#endif
