/* The derivatives and the batching of a recorded loop: each is a loop over a transformed step. */
#include "batch/vmap.h"
#include "control/activity.h"
#include "control/repeat.h"
#include "control/wiring.h"
#include "core/rerun.h"
#include "plan/graph.h"
#include "reverse/derived.h"

static ag_ints marked(ag_ctx *ctx, const int64_t *mark, int count) {
    int64_t *position = ag_scratch(ctx, sizeof *position * (size_t)count);
    int found = 0;
    for (int k = 0; position && k < count; k++)
        if (mark[k]) position[found++] = k;
    return (ag_ints){position, found};
}

/* What is active in any step: activity spreads through the state until that gains no more. */
static ag_activity *find_activity(const ag_step *step, ag_tensor *const *seed,
                                  const ag_level *level) {
    ag_ctx *ctx = step->ctx;
    const ag_repeat *self = step->payload;
    ag_activity *activity =
        ag_activity_new(ctx, self->base.fn.inner, (ag_list){seed, step->in.count}, level);
    size_t height = ctx->height;
    ag_list x = ag_step_inputs(ctx, self->layout, step->in);
    while (activity && activity->pending && ag_record(ctx, &activity->fn, x, NULL))
        for (int k = 0; k < self->layout.carried; k++)
            if (activity->result[k] && !activity->input[k] && ag_is_floating(x.at[k]->dtype))
                activity->input[k] = activity->pending = true;
    ag_unwind(ctx, height, AG_EMPTY);
    return ctx->status ? NULL : activity;
}

/* Runs a loop over a wired step. Gives its results, or NULL. */
static ag_tensor **run_wired(ag_ctx *ctx, ag_fn *step, const ag_wiring *w, ag_scan_layout layout) {
    ag_fn *loop = ag_repeat_op(ctx, ag_wired(ctx, step, w), layout);
    ag_tensor **found = ag_extended_list(ctx, AG_EMPTY, w->results);
    return loop && found && ag_invoke(loop, ctx, (ag_list){w->in, w->inputs}, found) ? found : NULL;
}

/* Each tangent follows its tensor, and so is carried, scanned or stacked as that is. */
static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    ag_ctx *ctx = step->ctx;
    const ag_repeat *self = step->payload;
    int inputs = step->in.count, outputs = step->outputs, carried = self->layout.carried;
    ag_activity *activity = find_activity(step, tangent, NULL);
    if (!activity) return;
    int64_t *active = activity->input, *has_tangent = activity->result;
    ag_derivation d = {.wrt = marked(ctx, active, inputs)};
    ag_wiring w;
    if (!ag_wiring_begin(&w, ctx, inputs + d.wrt.count, 2 * (inputs + outputs))) return;
    ag_scan_layout layout = self->layout;
    for (int k = 0, varied = 0; k < inputs; k++) {
        ag_wire_input(&w, step->in.at[k], k);
        if (!active[k]) continue;
        ag_wire_input(&w, ag_or_zeros(ctx, tangent[k], step->in.at[k]->type), inputs + varied++);
        layout.carried += k < carried;
        layout.scanned += ag_is_scanned(self->layout, k);
    }
    for (int k = 0; k < outputs; k++) {
        if (k < carried) has_tangent[k] = active[k];
        ag_wire_result(&w, k, AG_NO_WIRE);
        if (has_tangent[k]) ag_wire_result(&w, outputs + k, AG_NO_WIRE);
    }
    ag_tensor **found = run_wired(ctx, ag_derived(ctx, self->base.fn.inner, &d), &w, layout);
    for (int k = 0; found && k < outputs; k++) {
        out[k] = *found++;
        if (has_tangent[k]) out_tangent[k] = *found++;
    }
}

static ag_repeat *repeat_new(ag_ctx *ctx, ag_fn *step, ag_scan_layout layout, ag_ints active);

/* The step with its own state as further outputs. */
static ag_fn *showing_state(const ag_step *step, ag_fn *f, int carried) {
    ag_wiring w;
    if (!ag_wiring_begin(&w, step->ctx, step->in.count, step->in.count + f->results)) return NULL;
    for (int k = 0; k < step->in.count; k++) ag_wire_input(&w, NULL, k);
    for (int k = 0; k < f->results; k++) ag_wire_result(&w, k, AG_NO_WIRE);
    for (int k = 0; k < carried; k++) ag_wire_result(&w, AG_NO_WIRE, k);
    return ag_wired(step->ctx, f, &w);
}

static bool retape(ag_level *tape, const ag_step *step, ag_tensor **out) {
    ag_ctx *ctx = step->ctx;
    const ag_repeat *self = step->payload;
    if (self->tape == tape->number) return false;
    int carried = self->layout.carried;
    ag_tensor **found = ag_extended_list(ctx, AG_EMPTY, step->outputs + carried);
    const ag_activity *activity = find_activity(step, step->in.at, tape);
    if (!activity) return true;
    ag_fn *f = self->base.fn.inner;
    ag_repeat *saving = repeat_new(ctx, self->tape ? f : showing_state(step, f, carried),
                                   self->layout, (ag_ints){activity->input, step->in.count});
    if (!saving) return true;
    saving->tape = tape->number;
    if (!ag_invoke(&saving->base.fn, ctx, step->in, found)) return true;
    for (int k = 0; k < step->outputs; k++)
        out[k] = activity->result[k] ? found[k] : ag_unwrap(tape, found[k]);
    return true;
}

static ag_type sum_type(ag_type type, int64_t steps) {
    return steps <= AG_SHORT_SUM ? type : ag_retyped(type, ag_wide_dtype(type.dtype));
}

/* The backward loop carries the cotangent of the state and the sums for the parameters. It scans
 * the saved states, the slices and the cotangents of the outputs, and stacks those of the slices.
 */
static ag_scan_layout wire_backward(ag_wiring *w, const ag_pull *p, const ag_derivation *d) {
    const ag_step *step = &p->step;
    ag_scan_layout forward = ((ag_repeat *)step->payload)->layout;
    int inputs = step->in.count, carried = forward.carried, fixed = carried + forward.scanned;
    for (int j = 0; j < d->wrt.count; j++) {
        int k = (int)d->wrt.at[j];
        if (k < carried) {
            ag_wire_input(w, ag_or_zeros(step->ctx, p->cotangent[k], p->in_type[k]), inputs + j);
            ag_wire_result(w, j, AG_NO_WIRE);
        } else if (k >= fixed) {
            ag_tensor *sum = ag_constant(step->ctx, sum_type(p->in_type[k], forward.steps), 0);
            ag_wire_result(w, j, ag_wire_input(w, sum, AG_NO_WIRE));
        }
    }
    ag_scan_layout layout = {w->inputs, 0, forward.steps, !forward.backwards};
    for (int k = 0; k < fixed; k++)
        ag_wire_input(w, k < carried ? p->out[step->outputs - carried + k] : step->in.at[k], k);
    for (int j = 0; j < d->seeded.count; j++)
        if (d->seeded.at[j] >= carried) ag_wire_input(w, p->cotangent[d->seeded.at[j]], inputs + j);
    layout.scanned = w->inputs - layout.carried;
    for (int k = fixed; k < inputs; k++) ag_wire_input(w, step->in.at[k], k);
    for (int j = 0; j < d->wrt.count; j++)
        if (ag_is_scanned(forward, (int)d->wrt.at[j])) ag_wire_result(w, j, AG_NO_WIRE);
    return layout;
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    ag_ctx *ctx = p->step.ctx;
    const ag_repeat *self = p->step.payload;
    const int64_t *active = self->base.fn.ints.at;
    int inputs = p->step.in.count, outputs = p->step.outputs;
    AG_TEMPORARY(ctx, int64_t, seeded, outputs);
    if (!seeded || !ag_check_rerun(p)) return;
    for (int k = 0; k < outputs; k++)
        seeded[k] = k < self->layout.carried ? active[k] : p->cotangent[k] != NULL;
    ag_derivation d = {marked(ctx, active, inputs), marked(ctx, seeded, outputs), {0}, NULL};
    ag_wiring w;
    if (!d.wrt.at || !d.seeded.at) return;
    if (!ag_wiring_begin(&w, ctx, inputs + d.seeded.count, 2 * inputs + outputs)) return;
    ag_scan_layout layout = wire_backward(&w, p, &d);
    ag_tensor **found = run_wired(ctx, ag_derived(ctx, self->base.fn.inner, &d), &w, layout);
    for (int j = 0; found && j < w.results; j++) {
        int64_t k = d.wrt.at[w.term[j][0]];
        if (p->wanted[k]) gradient[k] = ag_convert(found[j], p->in_type[k].dtype);
    }
}

/* The axis of the steps stays first, so the batch's is second in what is scanned and stacked. */
static void batch(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out) {
    ag_ctx *ctx = step->ctx;
    const ag_repeat *self = step->payload;
    ag_tensor **x = ag_extended_list(ctx, step->in, 0);
    AG_TEMPORARY(ctx, int64_t, axes, step->in.count);
    if (!x || !axes) return;
    for (int k = 0; k < step->in.count; k++) {
        axes[k] = batched[k] || k < self->layout.carried ? 0 : AG_UNMAPPED;
        if (k < self->layout.carried) x[k] = ag_with_batch(x[k], batched[k], size);
        if (batched[k] && ag_is_scanned(self->layout, k)) x[k] = ag_move_axis(x[k], 0, 1);
    }
    ag_fn *wide = ag_vmap_in(ctx, self->base.fn.inner, (ag_ints){axes, step->in.count});
    ag_fn *loop = ag_repeat_op(ctx, wide, self->layout);
    if (!loop || !ag_invoke(loop, ctx, (ag_list){x, step->in.count}, out)) return;
    for (int k = self->layout.carried; k < step->outputs; k++) out[k] = ag_move_axis(out[k], 1, 0);
}

static ag_repeat *repeat_new(ag_ctx *ctx, ag_fn *step, ag_scan_layout layout, ag_ints active) {
    static const ag_higher_order_kind kind =
        AG_HIGHER_ORDER_KIND("scan", .expand = ag_repeat_planned, .push = push, .pull = pull,
                             .reads = ag_reads_all, .retape = retape, .batch = batch);
    ag_repeat *self =
        step ? ag_fn_new(ctx, &kind.fn, sizeof *self, step->results, step, active) : NULL;
    if (self) self->layout = layout;
    return self;
}

ag_fn *ag_repeat_op(ag_ctx *ctx, ag_fn *step, ag_scan_layout layout) {
    return (ag_fn *)repeat_new(ctx, step, layout, AG_NO_ATTR);
}
