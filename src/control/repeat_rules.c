/* The derivatives and the batching of a recorded loop: each is a loop over a transformed step. */
#include "batch/vmap.h"
#include "control/reach.h"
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

/* What a derivative reaches in any step: it spreads through the state until that gains no more. */
static ag_reach *find_reach(const ag_step *step, ag_tensor *const *seed, const ag_level *level) {
    ag_ctx *ctx = step->ctx;
    const ag_repeat *self = step->payload;
    ag_reach *reach =
        ag_reach_new(ctx, self->carrier.fn.inner, (ag_list){seed, step->in.count}, level);
    size_t height = ctx->height;
    ag_list x = ag_step_inputs(ctx, self->course, step->in);
    while (reach && reach->pending && ag_record(ctx, &reach->fn, x, NULL))
        for (int k = 0; k < self->course.carried; k++)
            if (reach->result[k] && !reach->input[k] && ag_is_floating(x.at[k]->dtype))
                reach->input[k] = reach->pending = true;
    ag_unwind(ctx, height, AG_EMPTY);
    return ctx->status ? NULL : reach;
}

/* Runs a loop over a wired step. Gives its results, or NULL. */
static ag_tensor **run_wired(ag_ctx *ctx, ag_fn *step, const ag_wiring *w, ag_course course) {
    ag_fn *loop = ag_repeat_op(ctx, ag_wired(ctx, step, w), course);
    ag_tensor **found = ag_list_with_room(ctx, AG_EMPTY, w->results);
    return loop && found && ag_invoke(loop, ctx, (ag_list){w->in, w->inputs}, found) ? found : NULL;
}

/* Each tangent follows its tensor, and so is carried, scanned or stacked as that is. */
static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    ag_ctx *ctx = step->ctx;
    const ag_repeat *self = step->payload;
    int inputs = step->in.count, outputs = step->outputs, carried = self->course.carried;
    ag_reach *reach = find_reach(step, tangent, NULL);
    if (!reach) return;
    int64_t *reached = reach->input, *has_tangent = reach->result;
    ag_derivation d = {.wrt = marked(ctx, reached, inputs)};
    ag_wiring w;
    if (!ag_wiring_begin(&w, ctx, inputs + d.wrt.count, 2 * (inputs + outputs))) return;
    ag_course course = self->course;
    for (int k = 0, varied = 0; k < inputs; k++) {
        ag_wire_input(&w, step->in.at[k], k);
        if (!reached[k]) continue;
        ag_wire_input(&w, ag_or_zeros(ctx, tangent[k], step->in.at[k]->type), inputs + varied++);
        course.carried += k < carried;
        course.scanned += ag_is_scanned(self->course, k);
    }
    for (int k = 0; k < outputs; k++) {
        if (k < carried) has_tangent[k] = reached[k];
        ag_wire_result(&w, k, AG_NO_WIRE);
        if (has_tangent[k]) ag_wire_result(&w, outputs + k, AG_NO_WIRE);
    }
    ag_tensor **found = run_wired(ctx, ag_derived(ctx, self->carrier.fn.inner, &d), &w, course);
    for (int k = 0; found && k < outputs; k++) {
        out[k] = *found++;
        if (has_tangent[k]) out_tangent[k] = *found++;
    }
}

static ag_repeat *repeat_new(ag_ctx *ctx, ag_fn *step, ag_course course, ag_ints reached);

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
    int carried = self->course.carried;
    ag_tensor **found = ag_list_with_room(ctx, AG_EMPTY, step->outputs + carried);
    const ag_reach *reach = find_reach(step, step->in.at, tape);
    if (!reach) return true;
    ag_fn *f = self->carrier.fn.inner;
    ag_repeat *saving = repeat_new(ctx, self->tape ? f : showing_state(step, f, carried),
                                   self->course, (ag_ints){reach->input, step->in.count});
    if (!saving) return true;
    saving->tape = tape->number;
    if (!ag_invoke(&saving->carrier.fn, ctx, step->in, found)) return true;
    for (int k = 0; k < step->outputs; k++)
        out[k] = reach->result[k] ? found[k] : ag_unwrap(tape, found[k]);
    return true;
}

static ag_type sum_type(ag_type type, int64_t steps) {
    return steps <= AG_SHORT_SUM ? type : ag_retyped(type, ag_wide_dtype(type.dtype));
}

/* The backward loop carries the cotangent of the state and the sums for the parameters. It scans
 * the saved states, the slices and the cotangents of the outputs, and stacks those of the slices.
 */
static ag_course wire_backward(ag_wiring *w, const ag_pull *p, const ag_derivation *d) {
    const ag_step *step = &p->step;
    ag_course forward = ((ag_repeat *)step->payload)->course;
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
    ag_course course = {w->inputs, 0, forward.steps, !forward.backwards};
    for (int k = 0; k < fixed; k++)
        ag_wire_input(w, k < carried ? p->out[step->outputs - carried + k] : step->in.at[k], k);
    for (int j = 0; j < d->seeded.count; j++)
        if (d->seeded.at[j] >= carried) ag_wire_input(w, p->cotangent[d->seeded.at[j]], inputs + j);
    course.scanned = w->inputs - course.carried;
    for (int k = fixed; k < inputs; k++) ag_wire_input(w, step->in.at[k], k);
    for (int j = 0; j < d->wrt.count; j++)
        if (ag_is_scanned(forward, (int)d->wrt.at[j])) ag_wire_result(w, j, AG_NO_WIRE);
    return course;
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    ag_ctx *ctx = p->step.ctx;
    const ag_repeat *self = p->step.payload;
    const int64_t *reached = self->carrier.fn.ints.at;
    int inputs = p->step.in.count, outputs = p->step.outputs;
    AG_TEMPORARY(ctx, int64_t, seeded, outputs);
    if (!seeded || !ag_check_rerun(p)) return;
    for (int k = 0; k < outputs; k++)
        seeded[k] = k < self->course.carried ? reached[k] : p->cotangent[k] != NULL;
    ag_derivation d = {marked(ctx, reached, inputs), marked(ctx, seeded, outputs), {0}, NULL};
    ag_wiring w;
    if (!d.wrt.at || !d.seeded.at) return;
    if (!ag_wiring_begin(&w, ctx, inputs + d.seeded.count, 2 * inputs + outputs)) return;
    ag_course course = wire_backward(&w, p, &d);
    ag_tensor **found = run_wired(ctx, ag_derived(ctx, self->carrier.fn.inner, &d), &w, course);
    for (int j = 0; found && j < w.results; j++) {
        int64_t k = d.wrt.at[w.term[j][0]];
        if (p->wanted[k]) gradient[k] = ag_convert(found[j], p->in_type[k].dtype);
    }
}

/* The axis of the steps stays first, so the batch's is second in what is scanned and stacked. */
static void batch(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out) {
    ag_ctx *ctx = step->ctx;
    const ag_repeat *self = step->payload;
    ag_tensor **x = ag_list_with_room(ctx, step->in, 0);
    AG_TEMPORARY(ctx, int64_t, axes, step->in.count);
    if (!x || !axes) return;
    for (int k = 0; k < step->in.count; k++) {
        axes[k] = batched[k] || k < self->course.carried ? 0 : AG_UNMAPPED;
        if (k < self->course.carried) x[k] = ag_with_batch(x[k], batched[k], size);
        if (batched[k] && ag_is_scanned(self->course, k)) x[k] = ag_move_axis(x[k], 0, 1);
    }
    ag_fn *wide = ag_vmap_in(ctx, self->carrier.fn.inner, (ag_ints){axes, step->in.count});
    ag_fn *loop = ag_repeat_op(ctx, wide, self->course);
    if (!loop || !ag_invoke(loop, ctx, (ag_list){x, step->in.count}, out)) return;
    for (int k = self->course.carried; k < step->outputs; k++) out[k] = ag_move_axis(out[k], 1, 0);
}

static ag_repeat *repeat_new(ag_ctx *ctx, ag_fn *step, ag_course course, ag_ints reached) {
    static const ag_carrier_kind kind =
        AG_CARRIER_KIND("scan", .expand = ag_repeat_planned, .push = push, .pull = pull,
                        .reads = ag_reads_all, .retape = retape, .batch = batch);
    ag_repeat *self =
        step ? ag_fn_new(ctx, &kind.fn, sizeof *self, step->results, step, reached) : NULL;
    if (self) self->course = course;
    return self;
}

ag_fn *ag_repeat_op(ag_ctx *ctx, ag_fn *step, ag_course course) {
    return (ag_fn *)repeat_new(ctx, step, course, AG_NO_ATTR);
}
