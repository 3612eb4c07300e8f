/* The context's fields, and the stack of references by which it owns things. */
#ifndef AG_CORE_CONTEXT_H
#define AG_CORE_CONTEXT_H

#include "core/block.h"

#define AG_MESSAGE_BYTES 640
#define AG_CACHE_SLOTS 256

/* The most levels that track one tensor, and transforms of one function. Calls nest 4 times that.
 */
#define AG_MAX_NESTING 64

typedef struct ag_level ag_level;
typedef struct ag_watched_run ag_watched_run;
typedef struct ag_user_log ag_user_log;

struct ag_ctx {
    ag_code status;
    bool retryable; /* the error is one that ag_call_arrays returned, and it has stopped nothing
                       else */
    int calls;      /* functions now running */
    const void *_Atomic holder; /* the thread that works in it now, if any; see core/hold.h */
    atomic_bool intruded;       /* another thread came meanwhile */
    uintptr_t *owned;           /* blocks, and odd numbers that stand for marks */
    size_t height, capacity;    /* of `owned` */
    size_t floor;               /* what is below belongs to the callers of the running function */
    uint64_t serial;            /* numbers levels and marks; never reused */
    uint64_t produced;          /* bytes of all results so far, recorded ones too */
    ag_level *recorder;         /* of the plan that is being recorded, if any */
    ag_watched_run *watched;    /* the innermost run that is being watched, if any */
    int watches;                /* open watched runs, which `watched` hides inside an op */
    ag_user_log *user_log;      /* of the compiled function that is being recorded, if any */
    /* Of the sparse function that is being made or checked, if any; see core/pattern.h. */
    struct ag_assumptions *assumptions;
    bool keeps_graphs;    /* plans keep what they were made from, to be printed */
    bool shares_wrappers; /* a function holds some, so another thread may free them */
    ag_list blamed;       /* see ag_blame_ahead */
    void *workspace;      /* for plans; NULL while one of them uses it */
    ag_pool pool;
    void *cache[AG_CACHE_SLOTS];
    char reason[AG_MESSAGE_BYTES / 2], message[AG_MESSAGE_BYTES];
};

bool ag_reserve_owned(ag_ctx *ctx, size_t more);

/* Hands one reference to the context. Returns `block`, or releases it and fails with NULL. */
static inline void *ag_own(ag_ctx *ctx, void *block) {
    if (!block) return NULL;
    if (ctx->height == ctx->capacity && !ag_reserve_owned(ctx, 1)) {
        ag_release(ctx, block);
        return NULL;
    }
    ctx->owned[ctx->height++] = (uintptr_t)block;
    return block;
}

/* A reference to `block`, which may be NULL. If the context has come to own it last, and since its
 * height was `height`, that is the context's own, which saves two locked instructions. */
static inline void *ag_take_over(ag_ctx *ctx, size_t height, void *block) {
    if (ctx->height <= height || ctx->owned[ctx->height - 1] != (uintptr_t)block)
        return ag_retain(block);
    ctx->height--;
    return block;
}

/* Zeroed memory that lives as a tensor made now would. */
void *ag_scratch(ag_ctx *ctx, size_t bytes);

/* The tensors of `first`, then room for `more`, zeroed. The context owns the array. */
ag_tensor **ag_extended_list(ag_ctx *ctx, ag_list first, int more);

/* Declares a zeroed array: on the stack if it is short, else by ag_scratch, so it may be NULL. */
#define AG_TEMPORARY(ctx, type, name, count)                                                       \
    type name##_short[8] = {0};                                                                    \
    type *name = (count) <= 8 ? name##_short : ag_scratch(ctx, (size_t)(count) * sizeof(type))

/* Drops all that the context has come to own since its height was `height`, except `keep`, whose
 * entries may be NULL. Returns false if there was no room, and then `keep` is no longer valid. */
bool ag_unwind(ag_ctx *ctx, size_t height, ag_list keep);

/* Before the end of a scope that the user sees: what it owns above `height` is to go into
 * quarantine when it is freed, which may be later if a view or a tape needs it. */
void ag_quarantine_scope(ag_ctx *ctx, size_t height, ag_quarantine_kind kind, size_t depth);

/* ag_unwind that keeps `count` results, or nothing after an error, when they may not be set. */
static inline void ag_unwind_to_results(ag_ctx *ctx, size_t height, ag_tensor *const *result,
                                        int count) {
    ag_unwind(ctx, height, (ag_list){result, ctx->status ? 0 : count});
}

/* ag_unwind for one result, which it returns. */
static inline ag_tensor *ag_unwind_to(ag_ctx *ctx, size_t height, ag_tensor *result) {
    return ag_unwind(ctx, height, (ag_list){&result, 1}) ? result : NULL;
}

#endif
