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

/* What must be undone at the end. The public functions call one another, and then it is nothing. */
typedef struct {
    ag_ctx *taken;
    bool entered;
} ag_hold;

__attribute__((cold)) void ag_report_intrusion(ag_ctx *ctx);

/* For the holder of a context: makes it the error that another thread has been turned away. */
static inline void ag_notice_intrusion(ag_ctx *ctx) {
    if (atomic_load_explicit(&ctx->intruded, memory_order_relaxed)) ag_report_intrusion(ctx);
}

static inline bool ag_take_if_free(ag_ctx *ctx) {
    if (AG_HAS_ONE_THREAD) {
        atomic_store_explicit(&ctx->holder, &ag_this_thread, memory_order_relaxed);
        return true;
    }
    const void *nobody = NULL;
    return atomic_compare_exchange_strong_explicit(&ctx->holder, &nobody, &ag_this_thread,
                                                   memory_order_acquire, memory_order_relaxed);
}

__attribute__((always_inline)) static inline bool ag_begin_hold(ag_hold *hold, ag_ctx *ctx) {
    if (!ctx) return true;
    if (atomic_load_explicit(&ctx->holder, memory_order_relaxed) == &ag_this_thread) {
        if (ag_this_thread.in_library) return true;
    } else if (ag_take_if_free(ctx)) {
        hold->taken = ctx;
    } else {
        atomic_store_explicit(&ctx->intruded, true, memory_order_relaxed);
        return false;
    }
    if ((hold->entered = !ag_this_thread.in_library)) ag_enter_library();
    ag_notice_intrusion(ctx);
    return true;
}

__attribute__((always_inline)) static inline void ag_end_hold(const ag_hold *hold) {
    if (hold->entered) ag_leave_library();
    if (hold->taken) atomic_store_explicit(&hold->taken->holder, NULL, memory_order_release);
}

/* Opens each public function that uses a context, unless it only calls others that do. It holds
 * `ctx`, which may be NULL, to the end of the block; if another thread does, it returns `refusal`.
 */
#define AG_HOLD_OR_RETURN(ctx, refusal)                                                            \
    __attribute__((cleanup(ag_end_hold))) ag_hold hold = {0};                                      \
    if (!ag_begin_hold(&hold, ctx)) return refusal

/* The same for an op, which gives NULL: holds the context of its first operand. */
#define AG_HOLD_FOR_OP(x) AG_HOLD_OR_RETURN((x) ? (x)->ctx : NULL, NULL)

#endif
