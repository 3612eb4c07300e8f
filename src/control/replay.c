/* Reverse mode through a loop that stops by itself, in a recording.
 *
 * A plan cannot keep a state for each step up to the bound, so the forward loop keeps only their
 * count. The replay is an op on (the loop's inputs, that count, the cotangents of its last state).
 * It runs so many steps again, stacking their states, and then goes backwards. If the bound is more
 * than a stack has rows, the rows stand for segments, and each is replayed in the same way.
 *
 * The replay is the pullback of a counted loop F. Second derivatives are symmetric, so each
 * derivative of it is a pullback of F or of its tangent loop, which is a replay again. */
#include "batch/vmap.h"
#include "control/divergence.h"
#include "control/loop_pattern.h"
#include "control/repeat.h"
#include "control/wiring.h"
#include "core/rerun.h"
#include "dual/jvp.h"
#include "ops/view_ops.h"
#include "reverse/derived.h"

/* A stack has about so many bytes, and a power of two of rows between these. */
#define STACK_BYTES ((int64_t)1 << 20)
#define FEWEST_ROWS 4
#define MOST_ROWS 1024

/* The payload is an ag_repeat, whose integers mark the loop's active inputs. The op has a cotangent
 * for each active state, and a result for each active input. */
static const ag_repeat *loop_of(const ag_step *step) { return step->payload; }
static ag_ints marks_of(const ag_step *step) { return loop_of(step)->base.fn.ints; }

static int64_t rows_for(ag_list state) {
    double bytes = 0;
    for (int k = 0; k < state.count; k++) bytes += (double)ag_bytes_of(state.at[k]->type);
    int64_t rows = MOST_ROWS;
    while (rows > FEWEST_ROWS && (double)rows * bytes > (double)STACK_BYTES) rows /= 2;
    return rows;
}

/* Runs the loop on `in`, and gives the stacked states before its steps. */
static ag_tensor **stack_states(ag_ctx *ctx, const ag_backward_loop *loop, ag_list in) {
    int carried = loop->layout.carried;
    ag_fn *op =
        ag_repeat_op(ctx, ag_showing_state(ctx, loop->step, in.count, carried), loop->layout);
    ag_tensor **out = ag_extended_list(ctx, AG_EMPTY, 2 * carried);
    return op && out && ag_invoke(op, ctx, in, out) ? out + carried : NULL;
}

/* A loop of up to `length` steps, as the step of an outer loop that scans the counts. */
static ag_fn *segment_of(ag_ctx *ctx, const ag_backward_loop *loop, int64_t length) {
    ag_scan_layout layout = loop->layout;
    int count = loop->in.count;
    layout.steps = length;
    ag_wiring w;
    if (!ag_wiring_begin(&w, ctx, count, count + 1)) return NULL;
    for (int k = 0; k < count - 1; k++) {
        if (k == layout.carried) ag_wire_input(&w, NULL, count - 1);
        ag_wire_input(&w, NULL, k);
    }
    if (count - 1 == layout.carried) ag_wire_input(&w, NULL, count - 1);
    for (int k = 0; k < layout.carried; k++) ag_wire_result(&w, k, AG_NO_WIRE);
    return ag_wired(ctx, ag_repeat_op(ctx, loop->step, layout), &w);
}

static void replay_in_segments(ag_ctx *ctx, const ag_backward_loop *loop, int64_t length,
                               ag_tensor **gradient) {
    int carried = loop->layout.carried, count = loop->in.count;
    ag_tensor **x = ag_extended_list(ctx, AG_EMPTY, count + 1);
    ag_tensor **found = ag_extended_list(ctx, AG_EMPTY, count + 1);
    int64_t *active = ag_scratch(ctx, sizeof *active * ((size_t)count + 1));
    int64_t segments = (loop->layout.steps - 1) / length + 1;
    ag_backward_loop outer = {segment_of(ctx, loop, length),
                              {carried, 1, segments, false, AG_COUNTED_STEPS},
                              {x, count + 1},
                              active,
                              .cotangent = loop->cotangent};
    if (!x || !found || !active || !outer.step) return;
    for (int k = 0; k < count; k++) {
        x[k + (k >= carried)] = loop->in.at[k];
        active[k + (k >= carried)] = loop->active[k];
    }
    ag_tensor *steps = loop->in.at[count - 1], *whole = ag_integer(ctx, length);
    ag_tensor *left = ag_sub(steps, ag_mul(ag_iota(ctx, segments, 0), whole));
    x[count] = ag_cast(ag_ceil(ag_div(steps, whole)), AG_I64);
    /* No state is stacked after the last segment, so on the way forward it takes no steps. */
    x[carried] = ag_where(ag_gt(left, whole), whole, 0);
    outer.states = ctx->status ? NULL : stack_states(ctx, &outer, outer.in);
    x[carried] = ag_minimum(left, whole);
    if (!ctx->status) ag_run_backward_loop(ctx, &outer, found);
    for (int k = 0; k < count; k++) gradient[k] = found[k + (k >= carried)];
}

static void expand(const ag_step *step, ag_tensor **out) {
    ag_ctx *ctx = step->ctx;
    const ag_repeat *self = loop_of(step);
    if (ag_runs_eagerly(ctx)) {
        ag_replay_on_sets(step, out);
        return;
    }
    ag_ints marks = marks_of(step);
    int carried = self->layout.carried;
    ag_tensor **cotangent = ag_extended_list(ctx, AG_EMPTY, carried);
    ag_tensor **gradient = ag_extended_list(ctx, AG_EMPTY, marks.count);
    if (!cotangent || !gradient) return;
    for (int k = 0, next = marks.count; k < carried; k++)
        if (marks.at[k]) cotangent[k] = step->in.at[next++];
    ag_backward_loop loop = {self->base.fn.inner,
                             self->layout,
                             {step->in.at, marks.count},
                             marks.at,
                             .cotangent = cotangent};
    int64_t rows = rows_for((ag_list){step->in.at, carried}), length = 1;
    while ((self->layout.steps - 1) / length >= rows) length *= rows;
    if (length > 1)
        replay_in_segments(ctx, &loop, length, gradient);
    else if ((loop.states = stack_states(ctx, &loop, loop.in)))
        ag_run_backward_loop(ctx, &loop, gradient);
    for (int k = 0; k < marks.count; k++)
        if (marks.at[k]) *out++ = gradient[k];
}

/* A call of F, or of its tangent loop, and of its pullback. */
typedef struct {
    ag_ctx *ctx;
    ag_fn *f;
    ag_tensor **in; /* the inputs, any tangents, then the cotangents */
    int count;
    int64_t *seeded;
    int seeds;
} loop_call;

/* With a tangent for each of the loop's inputs whose entry of `tangent` is not NULL. */
static loop_call begin_call(const ag_step *step, ag_tensor *const *tangent) {
    ag_ctx *ctx = step->ctx;
    const ag_repeat *self = loop_of(step);
    int inputs = marks_of(step).count, varied = 0;
    loop_call c = {ctx, ag_repeat_op(ctx, self->base.fn.inner, self->layout),
                   ag_extended_list(ctx, (ag_list){step->in.at, inputs}, 3 * inputs), inputs,
                   .seeded = ag_scratch(ctx, 2 * sizeof(int64_t) * (size_t)inputs)};
    AG_TEMPORARY(ctx, int64_t, position, inputs);
    for (int k = 0; tangent && position && c.in && k < inputs; k++)
        if (tangent[k]) position[varied++] = k, c.in[c.count++] = tangent[k];
    if (varied) c.f = ag_jvp_in(ctx, c.f, (ag_ints){position, varied});
    return c;
}

/* Seeds the active states, or with `of_tangents` their tangents, with those of `seed` that exist.
 */
static void add_seeds(loop_call *c, const ag_step *step, ag_tensor *const *seed, bool of_tangents) {
    int carried = loop_of(step)->layout.carried;
    for (int k = 0; k < carried && !c->ctx->status; k++) {
        ag_tensor *next = marks_of(step).at[k] ? *seed++ : NULL;
        if (next) c->seeded[c->seeds++] = k + of_tangents * carried, c->in[c->count++] = next;
    }
}

static bool has_tangents(const loop_call *c, const ag_step *step) {
    return c->f && c->f->results > loop_of(step)->layout.carried;
}

/* The forward loop of the pullback only repeats what has run, so a plan may drop it. */
static void call_pullback(const loop_call *c, ag_ints wrt, ag_tensor **out) {
    ag_derivation d = {wrt, {c->seeded, c->seeds}, {c->in, c->count}, NULL, 1};
    ag_fn *pullback = c->ctx->status ? NULL : ag_derived(c->ctx, c->f, &d);
    int trial = ag_trial_begin(c->ctx);
    if (pullback) ag_invoke(pullback, c->ctx, d.in, out);
    ag_trial_end(c->ctx, trial);
}

static ag_ints active_inputs(const ag_step *step) {
    return ag_marked(step->ctx, marks_of(step).at, marks_of(step).count);
}

/* The tangent of c·F'(x) is the gradient of dc·F(x) + c·F'(x) dx. */
static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    int inputs = marks_of(step).count;
    ag_dispatch(step, out);
    loop_call c = begin_call(step, tangent);
    add_seeds(&c, step, tangent + inputs, false);
    if (has_tangents(&c, step)) add_seeds(&c, step, step->in.at + inputs, true);
    call_pullback(&c, active_inputs(step), out_tangent);
}

/* With cotangents u, the gradients are those of c·F'(x) u. */
static void pull(const ag_pull *p, ag_tensor **gradient) {
    const ag_step *step = &p->step;
    ag_ctx *ctx = step->ctx;
    ag_ints marks = marks_of(step);
    int carried = loop_of(step)->layout.carried, varied = 0;
    ag_tensor **u = ag_extended_list(ctx, AG_EMPTY, marks.count);
    ag_tensor **found = ag_extended_list(ctx, AG_EMPTY, 2 * marks.count);
    AG_TEMPORARY(ctx, int64_t, wrt, marks.count);
    if (!u || !found || !wrt || !ag_check_rerun(p)) return;
    for (int k = 0, next = 0; k < marks.count; k++) {
        if (marks.at[k]) u[k] = p->cotangent[next++];
        if (p->wanted[k]) wrt[varied++] = k;
    }
    loop_call c = begin_call(step, u);
    if (ctx->status) return;
    if (memchr(p->wanted + marks.count, true, (size_t)(step->in.count - marks.count)))
        ag_invoke(c.f, ctx, (ag_list){c.in, c.count}, found);
    for (int k = 0, next = marks.count; k < carried; next += marks.at[k++] != 0)
        if (marks.at[k] && p->wanted[next]) gradient[next] = found[carried + k];
    add_seeds(&c, step, step->in.at + marks.count, true);
    if (varied) call_pullback(&c, (ag_ints){wrt, varied}, found);
    for (int k = 0; k < varied; k++) gradient[wrt[k]] = found[k];
}

/* Each lane has gradients of its own, so each active input gets lanes. */
static void batch(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out) {
    ag_ints marks = marks_of(step);
    ag_tensor **x = ag_extended_list(step->ctx, step->in, 0);
    AG_TEMPORARY(step->ctx, int64_t, axes, step->in.count);
    if (!x || !axes) return;
    for (int k = 0; k < step->in.count; k++) {
        axes[k] = k >= marks.count || batched[k] || marks.at[k] ? 0 : AG_UNMAPPED;
        if (axes[k] == 0) x[k] = ag_with_batch(x[k], batched[k], size);
    }
    ag_step wide = ag_step_on(step, x);
    loop_call c = begin_call(&wide, NULL);
    c.f = ag_vmap_in(step->ctx, c.f, (ag_ints){axes, marks.count});
    add_seeds(&c, step, x + marks.count, false);
    call_pullback(&c, active_inputs(step), out);
}

void ag_pull_by_replay(const ag_pull *p, ag_tensor **gradient) {
    static const ag_higher_order_kind kind =
        AG_HIGHER_ORDER_KIND("while", .expand = expand, .push = push, .pull = pull,
                             .reads = ag_reads_inputs, .batch = batch);
    ag_ctx *ctx = p->step.ctx;
    const ag_repeat *loop = p->step.payload;
    ag_ints marks = marks_of(&p->step), active = active_inputs(&p->step);
    ag_tensor **x = ag_extended_list(ctx, p->step.in, loop->layout.carried);
    ag_tensor **found = ag_extended_list(ctx, AG_EMPTY, active.count);
    if (!x || !found || !ag_check_rerun(p)) return;
    ag_repeat *replay =
        ag_fn_new(ctx, &kind.fn, sizeof *replay, active.count, loop->base.fn.inner, marks);
    if (!replay) return;
    replay->layout = loop->layout;
    replay->layout.ending = AG_COUNTED_STEPS;
    int count = marks.count;
    if (loop->layout.ending == AG_WHILE_TRUE)
        x[count - 1] = ag_most_of_lanes(p->out[AG_STEPS_TAKEN]);
    for (int k = 0; k < loop->layout.carried; k++)
        if (marks.at[k]) x[count++] = ag_or_zeros(ctx, p->cotangent[k], p->in_type[k]);
    if (!ag_invoke(&replay->base.fn, ctx, (ag_list){x, count}, found)) return;
    for (int k = 0; k < active.count; k++)
        if (p->wanted[active.at[k]]) gradient[active.at[k]] = found[k];
}
