/* Taking a context for a thread; see hold.h. */
#include "core/error.h"

ag_hold ag_take_hold(ag_ctx *ctx) {
    ag_hold hold = {.entered = !ag_this_thread.in_library};
    if (!ag_holds(ctx)) {
        const void *nobody = NULL;
        if (!atomic_compare_exchange_strong_explicit(&ctx->holder, &nobody, &ag_this_thread,
                                                     memory_order_acquire, memory_order_relaxed)) {
            atomic_store_explicit(&ctx->intruded, true, memory_order_relaxed);
            return (ag_hold){.refused = true};
        }
        hold.taken = ctx;
    }
    if (hold.entered) ag_enter_library();
    ag_notice_intrusion(ctx);
    return hold;
}
