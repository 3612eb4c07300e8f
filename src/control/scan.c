/* ag_scan: a loop over segments, each a loop over steps. Reverse mode keeps the state before each
 * segment, and what one segment needs. A plan has one segment unless memory calls for more. */
#include "control/checkpoint.h"
#include "control/divergence.h"
#include "control/repeat.h"
#include "ops/view_ops.h"

#include <math.h>

/* A segment whose states are fewer bytes than this would save nothing that matters. */
#define LEAST_SEGMENT_BYTES 0x1p18

typedef struct {
    ag_fn fn;
    ag_scan_options options;
} scan;

static ag_tensor *slice_at(ag_tensor *x, int64_t index) {
    ag_view view;
    ag_view_begin(&view, x);
    ag_view_drop_axis(&view, 0, index);
    return ag_view_part(&view);
}

/* One step, from the state in `x` to the next. Leaves in `kept` its outputs, then that state. */
static bool take_step(const ag_repeat *self, ag_ctx *ctx, ag_list x, ag_tensor **y,
                      ag_tensor **kept) {
    int carried = self->layout.carried, outputs = self->base.fn.results - carried;
    if (!ag_invoke(self->base.fn.inner, ctx, x, y)) return false;
    for (int k = 0; k < carried; k++)
        if (ag_check_steady(ctx, "scan", k, y[k]->type, x.at[k]->type))
            kept[outputs + k] = ag_strong(y[k]);
    for (int k = 0; k < outputs; k++) kept[k] = ag_insert_axes(ag_strong(y[carried + k]), 0, 1);
    return !ctx->status;
}

/* Without a recording, a loop is one in C, and every level sees the ops of its steps. */
static void invoke_repeat(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    ag_scan_layout layout = ((ag_repeat *)f)->layout;
    int carried = layout.carried, outputs = f->results - carried;
    if (!ag_runs_eagerly(ctx)) {
        ag_fn *op = ag_repeat_op(ctx, f->inner, layout);
        if (op) ag_invoke(op, ctx, in, out);
        return;
    }
    if (outputs && layout.steps > INT32_MAX / outputs)
        ag_error(ctx, AG_ERROR_LIMIT, "scan", in,
                 "a segment is past the limit of 2^31 - 1 outputs");
    if (ctx->status) return;
    ag_tensor **x = ag_extended_list(ctx, in, f->results), **kept = x ? x + in.count : NULL;
    ag_tensor **rows = ag_extended_list(ctx, AG_EMPTY, (int)(outputs * layout.steps));
    if (!x || !rows) return;
    size_t height = ctx->height;
    for (int64_t t = 0; t < layout.steps; t++, height += (size_t)outputs) {
        for (int k = carried; k < carried + layout.scanned; k++) x[k] = slice_at(in.at[k], t);
        if (!take_step((ag_repeat *)f, ctx, (ag_list){x, in.count}, out, kept)) return;
        for (int k = 0; k < outputs; k++) {
            ag_tensor **row = rows + k * layout.steps;
            row[t] = kept[k];
            ag_check_steady(ctx, "scan", carried + k, out[carried + k]->type,
                            ag_inner_type((*row)->type, 1));
        }
        if (ctx->status || !ag_unwind(ctx, height, (ag_list){kept, f->results})) return;
        for (int k = 0; k < carried; k++) x[k] = kept[outputs + k];
    }
    for (int k = 0; k < carried; k++) out[k] = x[k];
    for (int k = 0; k < outputs; k++)
        out[carried + k] = ag_joined((ag_list){rows + k * layout.steps, (int)layout.steps}, 0);
}

static ag_fn *repeated(ag_ctx *ctx, ag_fn *step, ag_scan_layout layout) {
    static const ag_fn_kind kind = {.name = "scan", .invoke = invoke_repeat};
    ag_repeat *self =
        step ? ag_fn_new(ctx, &kind, sizeof *self, step->results, step, AG_NO_ATTR) : NULL;
    if (self) self->layout = layout;
    return (ag_fn *)self;
}

/* `x` with its first `dropped` axes replaced by those of `leading`. */
static ag_tensor *with_leading(ag_tensor *x, int dropped, ag_ints leading) {
    if (!x) return NULL;
    int64_t shape[AG_RANK_CAPACITY];
    int rank = x->rank - dropped + leading.count;
    for (int d = 0; d < rank; d++)
        shape[d] = d < leading.count ? leading.at[d] : x->shape[d - leading.count + dropped];
    return ag_reshaped(x, (ag_type){x->dtype, rank, shape});
}

/* Runs `segments` segments from step `first` on, and leaves the state in `x`. */
static bool run_segments(const scan *self, ag_ctx *ctx, ag_list in, ag_tensor **x, int64_t first,
                         int64_t segments, int64_t length, ag_tensor **out) {
    int carried = self->options.carried, scanned = self->options.scanned;
    ag_fn *f = repeated(ctx, self->fn.inner,
                        (ag_scan_layout){carried, scanned, length, false, AG_ALL_STEPS});
    if (ag_runs_eagerly(ctx)) f = ag_checkpoint_in(ctx, f, true);
    if (segments > 1)
        f = repeated(ctx, f, (ag_scan_layout){carried, scanned, segments, false, AG_ALL_STEPS});
    for (int k = carried; k < carried + scanned; k++) {
        x[k] = ag_narrowed(in.at[k], 0, first, segments * length);
        if (segments > 1) x[k] = with_leading(x[k], 1, AG_INTS(segments, length));
    }
    if (!f || !ag_invoke(f, ctx, (ag_list){x, in.count}, out)) return false;
    for (int k = 0; k < carried; k++) x[k] = out[k];
    for (int k = carried; segments > 1 && k < f->results; k++)
        out[k] = with_leading(out[k], 2, AG_INTS(segments * length));
    return !ctx->status;
}

/* Only the step can tell the types of the outputs, so it runs once, on zeros. */
static void run_no_steps(const scan *self, ag_ctx *ctx, ag_list in, ag_tensor **x,
                         ag_tensor **out) {
    int carried = self->options.carried;
    for (int k = carried; k < carried + self->options.scanned; k++)
        x[k] = ag_constant(ctx, ag_inner_type(x[k]->type, 1), 0);
    if (self->fn.results > carried && !ag_invoke(self->fn.inner, ctx, (ag_list){x, in.count}, out))
        return;
    for (int k = 0; k < self->fn.results; k++) {
        int64_t shape[AG_RANK_CAPACITY];
        out[k] = k < carried ? x[k] : ag_constant(ctx, ag_batched_type(out[k]->type, 0, shape), 0);
    }
}

/* The number of steps, or -1. */
static int64_t count_steps(ag_scan_options options, ag_ctx *ctx, ag_list in) {
    if (in.count < (int64_t)options.carried + options.scanned)
        ag_error(ctx, AG_ERROR_ARGUMENT, "scan", in,
                 "%d inputs are too few for %d carried and %d scanned", in.count, options.carried,
                 options.scanned);
    int64_t steps = options.steps;
    for (int k = 0; k < options.scanned && !ctx->status; k++) {
        ag_tensor *x = in.at[options.carried + k];
        if (x->rank && !k && !steps) steps = x->shape[0];
        if (!x->rank || x->shape[0] != steps)
            ag_error(ctx, AG_ERROR_SHAPE, "scan", AG_LIST(x),
                     "scanned input %d needs a first axis with one slice for each step (%lld)",
                     options.carried + k, (long long)steps);
    }
    return ctx->status ? -1 : steps;
}

/* A divisor of `steps` if one is near, since a shorter last segment needs its own plans. */
static int64_t divisor_near(int64_t least, int64_t steps) {
    for (int64_t length = least; 2 * length <= 3 * least && length - least < 4096; length++)
        if (steps % length == 0) return length;
    return least;
}

/* The bytes of the state, if it has all the batch axes that any input has. */
static double state_bytes(int carried, ag_list in) {
    double elements = 0, lanes = 1;
    for (int k = 0; k < in.count; k++) {
        lanes = fmax(lanes, (double)ag_lanes_around(in.at[k]));
        if (k < carried) elements += (double)ag_bytes_of(in.at[k]->type);
    }
    return elements * lanes;
}

/* A plan keeps only the states, so it can tell whether it needs checkpoints. A tape keeps whatever
 * the steps compute. */
static int64_t default_segment(ag_ctx *ctx, int carried, ag_list in, int64_t steps) {
    int64_t root = (int64_t)ceil(sqrt((double)steps));
    if (ag_runs_eagerly(ctx)) return divisor_near(root, steps);
    double bytes = state_bytes(carried, in);
    if (bytes * (double)steps <= (double)AG_LOOP_MEMORY) return steps;
    return divisor_near(ag_max64(root, (int64_t)(LEAST_SEGMENT_BYTES / bytes)), steps);
}

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    const scan *self = (scan *)f;
    int carried = self->options.carried;
    int64_t steps = count_steps(self->options, ctx, in);
    ag_tensor **x = steps < 0 ? NULL : ag_extended_list(ctx, in, f->results);
    if (!x) return;
    for (int k = 0; k < carried; k++) x[k] = ag_strong(x[k]);
    ag_scan_layout layout = {carried, self->options.scanned, steps, false, AG_ALL_STEPS};
    if (steps > 1 && !ag_runs_eagerly(ctx) &&
        !ag_check_step_repeats(ctx, "scan", f->inner, layout, (ag_list){x, in.count}))
        return;
    if (steps == 0) {
        run_no_steps(self, ctx, in, x, out);
    } else {
        int64_t length = self->options.segment ? self->options.segment
                                               : default_segment(ctx, carried, in, steps);
        length = ag_min64(length, steps);
        int64_t rest = steps % length;
        ag_tensor **last = x + in.count;
        if (run_segments(self, ctx, in, x, 0, steps / length, length, out) && rest &&
            run_segments(self, ctx, in, x, steps - rest, 1, rest, last))
            for (int k = 0; k < f->results; k++) {
                ag_type type = ag_inner_type(last[k]->type, k >= carried);
                ag_type before = ag_inner_type(out[k]->type, k >= carried);
                if (!ag_check_steady(ctx, "scan", k, type, before)) return;
                out[k] = k < carried ? last[k] : ag_joined(AG_LIST(out[k], last[k]), 0);
            }
    }
    for (int k = carried; k < f->results && !ctx->status; k++)
        ag_check_rank("scan", AG_LIST(out[k]), out[k]->rank);
}

ag_fn *ag_scan(ag_fn *step, ag_scan_options options) {
    static const ag_fn_kind kind = {.name = "scan", .invoke = invoke};
    if (!step) return NULL;
    if (options.carried < 0 || options.scanned < 0 || options.steps < 0 || options.segment < 0)
        return ag_error(step->ctx, AG_ERROR_ARGUMENT, kind.name, AG_EMPTY, "a count is negative");
    if (options.carried > step->results)
        return ag_error(step->ctx, AG_ERROR_ARGUMENT, kind.name, AG_EMPTY,
                        "the step has %d results, too few for a state of %d", step->results,
                        options.carried);
    scan *self = ag_fn_new(step->ctx, &kind, sizeof *self, step->results, step, AG_NO_ATTR);
    if (self) self->options = options;
    return (ag_fn *)self;
}
