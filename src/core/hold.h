/* A thread holds a context for as long as a public function works in it, a body's run included.
 * Another thread that comes meanwhile is turned away before it touches anything. It only leaves a
 * note, `intruded`, which becomes the context's error when a holder next looks. Between calls
 * nobody holds the context, so it can be handed from thread to thread.
 *
 * Taking a hold is also where a thread enters the library, and so where its traps are masked. */
#ifndef AG_CORE_HOLD_H
#define AG_CORE_HOLD_H

#include "core/context.h"
#include "kernels/traps.h"

#define AG_INTRUSION "the context was used by two threads at once; give each thread its own"

/* What must be undone at the end. The public functions call one another, and then it is nothing. */
typedef struct {
    ag_ctx *taken;
    bool entered, refused;
} ag_hold;

ag_hold ag_take_hold(ag_ctx *ctx);

static inline bool ag_holds(const ag_ctx *ctx) {
    return atomic_load_explicit(&ctx->holder, memory_order_relaxed) == &ag_this_thread;
}

static inline ag_hold ag_begin_hold(ag_ctx *ctx) {
    return !ctx || (ag_this_thread.in_library && ag_holds(ctx)) ? (ag_hold){0} : ag_take_hold(ctx);
}

static inline void ag_end_hold(const ag_hold *hold) {
    if (hold->entered) ag_leave_library();
    if (hold->taken) atomic_store_explicit(&hold->taken->holder, NULL, memory_order_release);
}

/* Opens each public function that uses a context, unless it only calls others that do. It holds
 * `ctx`, which may be NULL, to the end of the block; if another thread does, it returns `refusal`.
 */
#define AG_HOLD_OR_RETURN(ctx, refusal)                                                            \
    __attribute__((cleanup(ag_end_hold))) const ag_hold hold = ag_begin_hold(ctx);                 \
    if (hold.refused) return refusal

/* The same for an op, which gives NULL: holds the context of its first operand. */
#define AG_HOLD_FOR_OP(x) AG_HOLD_OR_RETURN((x) ? (x)->ctx : NULL, NULL)

#endif
