/* Batching: a level whose wrappers hide the first axis of their value. */
#ifndef AG_BATCH_VMAP_H
#define AG_BATCH_VMAP_H

#include "core/function.h"

typedef struct {
    ag_level level;
    int64_t size;
    /* Optional: sees each step first, and may set the results by other ops and return true. */
    bool (*intercept)(ag_level *batch, const ag_step *step, ag_tensor **out);
} ag_batch;

ag_batch *ag_batch_begin(ag_ctx *ctx, int64_t size);

bool ag_is_batch(const ag_level *level);

/* Hides the first axis of `x`, and shows it again. Both pass NULL on. */
ag_tensor *ag_batch_enter(ag_batch *batch, ag_tensor *x);
ag_tensor *ag_batch_leave(ag_batch *batch, ag_tensor *y);

/* ag_vmap, owned by `ctx`: a running call must not make things in the context of a shared `f`. */
ag_fn *ag_vmap_in(ag_ctx *ctx, ag_fn *f, ag_ints axes);

#endif
