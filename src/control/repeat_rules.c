/* The op of a recorded loop, and its derivatives: each is a loop over a transformed step. */
#include "control/activity.h"
#include "control/loop_pattern.h"
#include "control/repeat.h"
#include "control/wiring.h"
#include "core/rerun.h"
#include "reverse/derived.h"

ag_ints ag_marked(ag_ctx *ctx, const int64_t *mark, int count) {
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
static void push(const ag_step *step, int order, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    ag_ctx *ctx = step->ctx;
    const ag_repeat *self = step->payload;
    int inputs = step->in.count, outputs = step->outputs, carried = self->layout.carried;
    ag_activity *activity = find_activity(step, tangent, NULL);
    if (!activity) return;
    int64_t *active = activity->input, *has_tangent = activity->result;
    ag_derivation d = {.wrt = ag_marked(ctx, active, inputs), .order = order};
    ag_wiring w;
    if (!ag_wiring_begin(&w, ctx, inputs + order * d.wrt.count, (order + 1) * (inputs + outputs)))
        return;
    ag_scan_layout layout = self->layout;
    for (int k = 0, varied = 0; k < inputs; varied += active[k++] != 0) {
        ag_wire_input(&w, step->in.at[k], k);
        for (int n = 0; active[k] && n < order; n++) {
            ag_wire_input(&w, ag_or_zeros(ctx, tangent[n * inputs + k], step->in.at[k]->type),
                          inputs + n * d.wrt.count + varied);
            layout.carried += k < carried;
            layout.scanned += ag_is_scanned(self->layout, k);
        }
    }
    for (int k = 0; k < outputs; k++) {
        if (k < carried) has_tangent[k] = active[k];
        for (int n = 0; n <= (has_tangent[k] ? order : 0); n++)
            ag_wire_result(&w, n * outputs + k, AG_NO_WIRE);
    }
    ag_tensor **found = run_wired(ctx, ag_derived(ctx, self->base.fn.inner, &d), &w, layout);
    for (int k = 0; found && k < outputs; k++) {
        out[k] = *found++;
        for (int n = 0; has_tangent[k] && n < order; n++) out_tangent[n * outputs + k] = *found++;
    }
}

static ag_repeat *repeat_new(ag_ctx *ctx, ag_fn *step, ag_scan_layout layout, ag_ints active);

ag_fn *ag_showing_state(ag_ctx *ctx, ag_fn *step, int inputs, int carried) {
    ag_wiring w;
    if (!step || !ag_wiring_begin(&w, ctx, inputs, inputs + step->results)) return NULL;
    for (int k = 0; k < inputs; k++) ag_wire_input(&w, NULL, k);
    for (int k = 0; k < step->results; k++) ag_wire_result(&w, k, AG_NO_WIRE);
    for (int k = 0; k < carried; k++) ag_wire_result(&w, AG_NO_WIRE, k);
    return ag_wired(ctx, step, &w);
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
    if (!self->tape && self->layout.ending == AG_ALL_STEPS)
        f = ag_showing_state(ctx, f, step->in.count, carried);
    ag_repeat *saving =
        repeat_new(ctx, f, self->layout, (ag_ints){activity->input, step->in.count});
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
static ag_scan_layout wire_backward(ag_ctx *ctx, ag_wiring *w, const ag_backward_loop *loop,
                                    const ag_derivation *d) {
    ag_scan_layout forward = loop->layout;
    ag_list in = loop->in;
    int carried = forward.carried, fixed = carried + forward.scanned;
    for (int j = 0; j < d->wrt.count; j++) {
        int k = (int)d->wrt.at[j];
        if (k < carried) {
            ag_wire_input(w, ag_or_zeros(ctx, loop->cotangent[k], in.at[k]->type), in.count + j);
            ag_wire_result(w, j, AG_NO_WIRE);
        } else if (k >= fixed) {
            ag_tensor *sum = ag_constant(ctx, sum_type(in.at[k]->type, forward.steps), 0);
            ag_wire_result(w, j, ag_wire_input(w, sum, AG_NO_WIRE));
        }
    }
    ag_scan_layout layout = {w->inputs, 0, forward.steps, !forward.backwards, forward.ending};
    for (int k = 0; k < fixed; k++) ag_wire_input(w, k < carried ? loop->states[k] : in.at[k], k);
    for (int j = 0; j < d->seeded.count; j++)
        if (d->seeded.at[j] >= carried)
            ag_wire_input(w, loop->cotangent[d->seeded.at[j]], in.count + j);
    layout.scanned = w->inputs - layout.carried;
    for (int k = fixed; k < in.count; k++) ag_wire_input(w, in.at[k], k);
    for (int j = 0; j < d->wrt.count; j++)
        if (ag_is_scanned(forward, (int)d->wrt.at[j])) ag_wire_result(w, j, AG_NO_WIRE);
    return layout;
}

/* A step that has run before has had its effects, so the backward loop keeps only what it needs. */
static void invoke_again(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    int trial = ag_trial_begin(ctx);
    ag_invoke(f->inner, ctx, in, out);
    ag_trial_end(ctx, trial);
}

void ag_run_backward_loop(ag_ctx *ctx, const ag_backward_loop *loop, ag_tensor **gradient) {
    static const ag_fn_kind kind = {.name = "scan", .invoke = invoke_again};
    int inputs = loop->in.count, outputs = loop->step->results;
    AG_TEMPORARY(ctx, int64_t, seeded, outputs);
    if (!seeded) return;
    for (int k = 0; k < outputs; k++)
        seeded[k] = k < loop->layout.carried ? loop->active[k] : loop->cotangent[k] != NULL;
    ag_derivation d = {
        ag_marked(ctx, loop->active, inputs), ag_marked(ctx, seeded, outputs), {0}, NULL, 1};
    ag_wiring w;
    if (!d.wrt.at || !d.seeded.at) return;
    if (!ag_wiring_begin(&w, ctx, inputs + d.seeded.count, 2 * inputs + outputs)) return;
    ag_scan_layout layout = wire_backward(ctx, &w, loop, &d);
    ag_fn *f = ag_derived(ctx, loop->step, &d);
    f = f ? ag_fn_new(ctx, &kind, sizeof *f, f->results, f, AG_NO_ATTR) : NULL;
    ag_tensor **found = run_wired(ctx, f, &w, layout);
    for (int j = 0; found && j < w.results; j++) {
        int64_t k = d.wrt.at[w.term[j][0]];
        gradient[k] = ag_convert(found[j], loop->in.at[k]->dtype);
    }
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    const ag_repeat *self = p->step.payload;
    ag_tensor *const *states = p->out + p->step.outputs - self->layout.carried;
    if (!ag_check_rerun(p)) return;
    ag_run_backward_loop(p->step.ctx,
                         &(ag_backward_loop){self->base.fn.inner, self->layout, p->step.in,
                                             self->base.fn.ints.at, states, p->cotangent},
                         gradient);
    for (int k = 0; k < p->step.in.count; k++)
        if (!p->wanted[k]) gradient[k] = NULL;
}

/* Outside a recording, only the search for a sparse pattern meets the op. */
static void expand(const ag_step *step, ag_tensor **out) {
    const ag_repeat *self = step->payload;
    if (ag_runs_eagerly(step->ctx) && self->layout.ending != AG_ALL_STEPS)
        ag_while_on_sets(step, out);
    else
        ag_dispatch_loop(step->ctx, self->base.fn.inner, self->layout, step->in, out);
}

#define REPEAT(name, pullback)                                                                     \
    AG_HIGHER_ORDER_KIND(name, .expand = expand, AG_PUSHES_SERIES(push), .pull = pullback,         \
                         .reads = ag_reads_all, .retape = retape, .batch = ag_batch_repeat)

static ag_repeat *repeat_new(ag_ctx *ctx, ag_fn *step, ag_scan_layout layout, ag_ints active) {
    static const ag_higher_order_kind kinds[] = {REPEAT("scan", pull),
                                                 REPEAT("while", ag_pull_by_replay)};
    const ag_fn_kind *kind = &kinds[layout.ending != AG_ALL_STEPS].fn;
    ag_repeat *self = step ? ag_fn_new(ctx, kind, sizeof *self, step->results, step, active) : NULL;
    if (self) self->layout = layout;
    return self;
}

ag_fn *ag_repeat_op(ag_ctx *ctx, ag_fn *step, ag_scan_layout layout) {
    return (ag_fn *)repeat_new(ctx, step, layout, AG_NO_ATTR);
}

bool ag_check_step_repeats(ag_ctx *ctx, const char *op, ag_fn *step, ag_scan_layout layout,
                           ag_list in) {
    size_t height = ctx->height;
    ag_list x = ag_step_inputs(ctx, layout, in);
    const ag_graph *first = ag_record(ctx, step, x, NULL);
    const ag_graph *second = ag_record(ctx, step, x, NULL);
    if (first && second && first->digest != second->digest)
        ag_error(ctx, AG_ERROR_STATE, op, AG_EMPTY,
                 "a second run of the step does not repeat the first, and a plan holds only one; "
                 "carry what changes, such as a time, in the state");
    ag_unwind(ctx, height, AG_EMPTY);
    return !ctx->status;
}
