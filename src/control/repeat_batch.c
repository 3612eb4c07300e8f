/* A recorded loop under vmap: a loop over a batched step. A state that is the same in all lanes,
 * such as a clock or the point of a Jacobian, stays without a batch axis. */
#include "batch/vmap.h"
#include "control/repeat.h"

/* The inner function is the step on one lane. */
typedef struct {
    ag_fn fn;
    int64_t size;
    int carried;
    bool has_spread; /* a run has found a further state to have lanes, and has marked it */
    bool batched[];  /* each input */
} batched_step;

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    batched_step *self = (batched_step *)f;
    ag_tensor **x = ag_extended_list(ctx, in, 0);
    ag_batch *batch = ag_batch_begin(ctx, self->size);
    if (!x || !batch) return;
    for (int k = 0; k < in.count; k++)
        if (self->batched[k]) x[k] = ag_batch_enter(batch, x[k]);
    if (!ag_invoke(f->inner, ctx, (ag_list){x, in.count}, out)) return;
    for (int k = 0; k < f->results; k++) {
        bool is_shared = k < self->carried && !self->batched[k];
        if (is_shared && out[k]->level != &batch->level) continue;
        if (is_shared) self->batched[k] = self->has_spread = true;
        out[k] = ag_batch_leave(batch, out[k]);
    }
}

static bool has_shared_state(const batched_step *wide) {
    return memchr(wide->batched, false, (size_t)wide->carried);
}

/* The axis of the steps stays first, so the batch's is second in what is scanned and stacked. */
void ag_batch_repeat(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out) {
    static const ag_fn_kind kind = {.name = "vmap", .invoke = invoke};
    ag_ctx *ctx = step->ctx;
    const ag_repeat *self = step->payload;
    ag_scan_layout layout = self->layout;
    ag_list in = step->in;
    ag_tensor **x = ag_extended_list(ctx, in, 0);
    batched_step *wide = ag_fn_new(ctx, &kind, sizeof *wide + (size_t)ag_round_up(in.count, 8),
                                   step->outputs, self->base.fn.inner, AG_NO_ATTR);
    if (!x || !wide) return;
    wide->size = size;
    wide->carried = layout.carried;
    for (int k = 0; k < in.count; k++) {
        wide->batched[k] = batched[k];
        if (batched[k] && ag_is_scanned(layout, k)) x[k] = ag_move_axis(x[k], 0, 1);
    }
    do {
        wide->has_spread = false;
        size_t height = ctx->height;
        if (!ctx->status && has_shared_state(wide))
            ag_record(ctx, &wide->fn, ag_step_inputs(ctx, layout, (ag_list){x, in.count}), NULL);
        ag_unwind(ctx, height, AG_EMPTY);
        for (int k = 0; k < layout.carried; k++)
            if (wide->batched[k]) x[k] = ag_with_batch(in.at[k], batched[k], size);
    } while (wide->has_spread);
    ag_fn *loop = ag_repeat_op(ctx, &wide->fn, layout);
    if (!loop || !ag_invoke(loop, ctx, (ag_list){x, in.count}, out)) return;
    for (int k = 0; k < step->outputs; k++)
        out[k] = k < layout.carried ? ag_with_batch(out[k], wide->batched[k], size)
                                    : ag_move_axis(out[k], 1, 0);
}
