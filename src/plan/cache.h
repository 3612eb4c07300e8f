/* The plans of a compiled function, by the signature of its inputs, and whether each is current. */
#ifndef AG_PLAN_CACHE_H
#define AG_PLAN_CACHE_H

#include "ops/guard.h"
#include "plan/plan.h"

#include <pthread.h>

/* A block: a plan, with the dtype, rank, shape and strides of each input. */
typedef struct ag_plan_entry {
    struct ag_plan_entry *next;
    ag_plan *plan;
    ag_dependency *dependencies; /* the C data that its recording read */
    /* A second recording, from the bytes that earlier ones left, has given the same. So what
     * recordings write there is scratch, and no state that moves on, as a count of steps would. */
    bool confirmed;
    bool calls_user;
    int64_t word[];
} ag_plan_entry;

/* A solver alternates among a few signatures, such as with and without a gradient. */
#define AG_RECENT_PLANS 4

typedef struct {
    ag_fn fn;
    pthread_mutex_t lock;
    ag_plan_entry *entries; /* the most recently used first */
    /* References to entries whose tensors are all plain arrays of doubles. Only the holder of the
     * function's own context touches these, so they need no lock. */
    ag_plan_entry *for_arrays[AG_RECENT_PLANS];
} ag_compiled;

/* An input's first word in an entry. */
static inline int64_t ag_signature_word(int rank, bool weak, ag_dtype dtype) {
    return rank << 8 | weak << 4 | dtype;
}

/* Traced code that branches has a plan for each path. One signature keeps so many of them. */
#define AG_MOST_PATHS 16

/* A call's search for the plan whose guards hold. It starts with `tried` at 0. */
typedef struct {
    int tried;
    bool doubted; /* the last plan has guards, and was recorded at other inputs */
    uint64_t path[AG_MOST_PATHS];
} ag_search;

/* A current entry for these inputs and skipped slots that the search has not tried, recorded now if
 * need be. Gives one reference, or NULL with an error. */
ag_plan_entry *ag_entry_for(ag_compiled *self, ag_ctx *ctx, ag_list in, ag_tensor *const *slot,
                            ag_search *search);

/* Makes it the first that the next search tries. */
void ag_prefer_entry(ag_compiled *self, const ag_plan_entry *e);

/* Ends a run that began with ag_doubt_path(true), which gave `before`. Returns whether another plan
 * is to be tried. Any error counts, since an op on the wrong path may fail before the guard does.
 */
static inline bool ag_took_wrong_path(ag_ctx *ctx, bool before) {
    ag_doubt_path(before);
    return ctx->status && ag_forgive(ctx);
}

/* Whether nothing that its recording read has changed. */
bool ag_entry_is_current(const ag_plan_entry *e);

/* Inside another recording, or while a sparse function or a watched run looks at its ops, a
 * compiled function runs its body. So it does during an export, whose kernels are not its plan's.
 */
static inline bool ag_plans_can_run(const ag_ctx *ctx) {
    return ag_runs_eagerly(ctx) && !ctx->assumptions && !ctx->watched && !ag_this_thread.portable;
}

/* Keeps the entry of a call for ag_run_plan_on_arrays, if that could have made the call. */
void ag_remember_for_arrays(ag_compiled *self, ag_list in, ag_plan_entry *e);

void ag_clear_plans(ag_ctx *ctx, ag_compiled *self);

#endif
