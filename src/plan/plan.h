/* A plan: the steps of a function for one signature of inputs. It is a block, and never changes
 * once built, so threads share it; all that a run writes is in the workspace of its context. */
#ifndef AG_PLAN_PLAN_H
#define AG_PLAN_PLAN_H

#include "backend/native/unrolled.h"
#include "plan/step.h"

typedef struct ag_plan {
    ag_arena arena;
    ag_mapping_of_code code;
    const ag_unrolled *unrolled; /* if not NULL, the steps run only where its guards fail */
    const ag_unrolled *signless; /* likewise before that; see ag_unroll_without_signs */
    ag_plan_step *step;
    int steps, inputs, results;
    int prologue;    /* so many first steps run only once after ag_plan_bind */
    ag_type *result; /* a skipped one has rank -1 */
    bool *weak_result;
    ag_capture *captures;  /* memory that it reads, and that others can write */
    ag_capture *constants; /* memory that only it holds */
    ag_live_input *live;
    uint64_t digest, path; /* its graph's */
    ag_graph *graph;       /* with its groups, if the plan is to be printed; otherwise NULL */
    const ag_group *groups;
    int threads; /* the most that the scratch memory serves */
    /* The workspace: the buffers, the scratch of one step, the arrays of one call, the bases, and
     * whether the prologue has run. */
    int64_t scratch_offset, arrays_offset, bases_offset, workspace_bytes;
} ag_plan;

/* Rewrites a recorded graph and fuses it. Gives what ag_fuse does. */
ag_group *ag_plan_groups(ag_graph *graph);

/* Gives one reference, or NULL with an error. `groups` is what ag_plan_groups gave. */
ag_plan *ag_plan_build(ag_graph *graph, ag_group *groups);

/* Records, fuses and builds, with the arguments of ag_record_guarded. */
ag_plan *ag_plan_of(ag_ctx *ctx, ag_fn *f, ag_list in, ag_tensor *const *slot);

/* Whether no captured tensor has been written since recording. */
bool ag_plan_is_current(const ag_plan *plan);

/* Whether a step calls the user's code, or a plan that reads C state. */
bool ag_calls_impure_op(const ag_plan *plan);

/* Runs on plain inputs into row-major results that overlap nothing; skipped ones are NULL. */
void ag_plan_run(const ag_plan *plan, ag_ctx *ctx, ag_tensor *const *in, ag_tensor *const *out);

/* The context's workspace is taken while in use, since foreign code in a step may run another plan.
 * The first gives NULL with an error. */
char *ag_take_workspace(const ag_plan *plan, ag_ctx *ctx);
static inline void ag_return_workspace(ag_ctx *ctx, char *workspace) {
    ag_release(ctx, ctx->workspace);
    ctx->workspace = workspace;
}

/* ag_plan_run in two parts, for an op that runs a plan many times in a workspace of its own. The
 * first gives the places for the data of each input, then of each result. The second may fail. */
char **ag_plan_bind(const ag_plan *plan, char *workspace);
bool ag_plan_run_steps(const ag_plan *plan, ag_ctx *ctx, char *workspace);

/* Runs them one by one, and adds the time of each to `seconds`. */
bool ag_plan_time_steps(const ag_plan *plan, ag_ctx *ctx, char *workspace, double *seconds);

/* From this many bytes on, overwriting an input saves fetching other memory into the cache. */
#define AG_IN_PLACE_FROM 16384

/* Where a buffer lives, as its note during lowering. */
typedef struct {
    bool stored; /* in memory, and not only in the registers of its loop */
    bool placed;
    ag_address address;
    int last_use; /* the number of a group */
    const ag_vertex *last_reader;
    bool read_apart;     /* the last group reads it at other indices than its own */
    bool in_place;       /* it takes over the memory of an input of its loop */
    int same_as_base;    /* that input's base, if the plan's caller may give both one place; or 0 */
    ag_pipeline *within; /* the pipeline that it never leaves, where it has room for one slab */
    ag_value value;      /* in the program of the loop that computes it */
} ag_storage;

static inline ag_storage *ag_storage_of(const ag_buffer *buffer) { return buffer->note; }

static inline ag_address ag_fixed_address(const void *data) {
    return (ag_address){AG_BASE_POOL, (intptr_t)data};
}

static inline ag_address ag_address_of(const ag_ref *ref) {
    ag_address at = ag_storage_of(ref->buffer)->address;
    at.offset += ref->offset * ag_dtype_size(ref->type.dtype);
    return at;
}

/* Gives each buffer its storage, and returns the bytes of those in the workspace. */
int64_t ag_place_buffers(ag_graph *graph, ag_group *groups, ag_arena *constants);

#endif
