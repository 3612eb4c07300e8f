/* Gradients of an ODE's solution by many inputs, from the adjoint equation.
 *
 * Let J be the Jacobian of the rate by the state. The state's cotangent w then solves w' = -J' w,
 * backwards in time, and each parameter's gathers the same product for its own Jacobian. The tape
 * runs back through the solver's loops, and each step's pullback solves this equation across that
 * step, with steps of its own. The state comes from the step's curve: solving for it backwards too
 * would be unstable wherever it is stable forwards. */
#include "control/ode/ode.h"

#include "dual/jvp.h"
#include "reverse/derived.h"

#include <string.h>

/* After the rate's inputs, the op of a step gets these, the curve's terms, and the next states.
 */
enum { END, LENGTH, TERMS };
static int inputs_of_curve(int states) { return TERMS + AG_CURVE_TERMS * states; }

ag_tensor *ag_on_curve(ag_tensor *start, ag_tensor *const *term, ag_tensor *s) {
    ag_tensor *sum = NULL, *rest = ag_sub(1, s);
    for (int j = AG_CURVE_TERMS - 1; j >= 0; j--)
        sum = ag_scaled_by(ag_accumulate(term[j], sum), j % 2 ? rest : s);
    /* A step that was rejected is only met at its start, and its terms may be NaN. */
    return ag_where(ag_eq(s, 0), start, ag_add(start, sum));
}

/* (cotangents, t, the rate's inputs at the step's start, the curve) -> the cotangents' rates.
 * The inner function is the rate's pullback, and the integer the number of states. */
static void invoke_adjoint_rate(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    int n = (int)f->ints.at[0], arguments = in.count - f->results - 1 - inputs_of_curve(n);
    ag_tensor *t = in.at[f->results], *const *start = in.at + f->results + 1;
    ag_tensor *const *curve = start + arguments;
    ag_tensor **x = ag_extended_list(ctx, (ag_list){start, arguments}, n);
    if (!x) return;
    ag_tensor *s = ag_div(ag_sub(t, start[n]), curve[LENGTH]);
    for (int k = 0; k < n; k++) {
        x[k] = ag_on_curve(start[k], curve + inputs_of_curve(k), s);
        x[arguments + k] = ag_neg(in.at[k]);
    }
    x[n] = t;
    ag_invoke(f->inner, ctx, (ag_list){x, arguments + n}, out);
}

/* The equation of the cotangents of `wrt`, which begins with all the states. */
static ag_ode_fn *adjoint_equation(ag_ctx *ctx, const ag_ode_fn *ode, ag_ints wrt) {
    static const ag_fn_kind kind = {"ode", .invoke = invoke_adjoint_rate};
    ag_fn *rate = ode->base.fn.inner;
    ag_fn *pullback =
        ag_derived(ctx, rate, &(ag_derivation){.wrt = wrt, .seeded = {wrt.at, rate->results}});
    ag_fn *adjoint =
        pullback ? ag_fn_new(ctx, &kind, sizeof *rate, wrt.count, pullback, AG_INTS(rate->results))
                 : NULL;
    ag_ode_fn settings = {.base.name = ode->base.name, .options = ode->options};
    return (ag_ode_fn *)ag_ode_part(ctx, ode->base.fn.kind, &settings, adjoint, wrt.count,
                                    AG_NO_ATTR);
}

/* The integers of the step's function are `wrt`. */
static void pull_across_step(const ag_pull *p, ag_tensor **gradient) {
    ag_ctx *ctx = p->step.ctx;
    const ag_ode_fn *ode = p->step.payload;
    ag_ints wrt = ode->base.fn.ints;
    ag_tensor *const *in = p->step.in.at;
    int n = p->step.outputs, known = p->step.in.count - n;
    const ag_ode_fn *equation = adjoint_equation(ctx, ode, wrt);
    ag_tensor **x = ag_extended_list(ctx, AG_EMPTY, wrt.count + 1 + known);
    if (!equation || !x) return;
    for (int j = 0; j < wrt.count; j++)
        x[j] = ag_or_zeros(ctx, j < n ? p->cotangent[j] : NULL, in[wrt.at[j]]->type);
    if (ctx->status) return;
    ag_tensor *scale = ag_ode_seed_scale(equation, (ag_list){x, n});
    for (int k = 0; k < n; k++) x[k] = ag_scaled_by(x[k], ag_recip(scale));
    x[wrt.count] = in[known - inputs_of_curve(n) + END];
    memcpy(x + wrt.count + 1, in, sizeof *x * (size_t)known);
    if (ctx->status || !ag_runge_kutta_to(ctx, equation, x, wrt.count + 1 + known, in[n])) return;
    for (int j = 0; j < wrt.count; j++)
        if (p->wanted[wrt.at[j]]) gradient[wrt.at[j]] = ag_scaled_by(x[j], scale);
}

static void expand_step(const ag_step *step, ag_tensor **out) {
    for (int k = 0; k < step->outputs; k++)
        out[k] = ag_own(step->ctx, ag_retain(step->in.at[step->in.count - step->outputs + k]));
}

/* Tangents go to the op further down, and never reach a step. */
static void refuse_tangents(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                            ag_tensor **out_tangent) {
    (void)tangent, (void)out, (void)out_tangent;
    ag_lacks_hook(step, "push");
}

/* The solve's own pullback has just checked that the rate repeats. */
static uint64_t no_digest(const ag_step *step, ag_tensor *const *out) {
    (void)step, (void)out;
    return 0;
}

void ag_with_adjoint_rule(ag_ctx *ctx, const ag_ode_fn *ode, ag_ints wrt, ag_list in,
                          ag_step_curve curve, ag_tensor **next) {
    static const ag_higher_order_kind kind = AG_HIGHER_ORDER_KIND(
        "ode", .expand = expand_step, .push = refuse_tangents, .pull = pull_across_step,
        .reads = ag_reads_all, .digest = no_digest, .batch = ag_batch_higher_order);
    ag_fn *rate = ode->base.fn.inner;
    int n = rate->results, more = inputs_of_curve(n) + n;
    ag_tensor **x = ag_extended_list(ctx, in, more);
    ag_fn *step = ag_ode_part(ctx, &kind.fn, ode, rate, n, wrt);
    if (!x || !step) return;
    x[in.count + END] = curve.end, x[in.count + LENGTH] = curve.length;
    memcpy(x + in.count + TERMS, curve.term, sizeof *x * AG_CURVE_TERMS * (size_t)n);
    memcpy(x + in.count + more - n, next, sizeof *x * (size_t)n);
    ag_invoke(step, ctx, (ag_list){x, in.count + more}, next);
}

/* The pullback as an op
 *
 * Its inputs are those of the solve, x, then the cotangents w; it gives J' w. Its own derivatives
 * are JVPs and pullbacks of a solve with tangents, so that those have step control as well. */

/* The inner function is the solve. The integers are `wrt`, one for each result, then `seeded`. */
typedef struct {
    ag_fn *solve;
    ag_ints wrt, seeded;
    int inputs; /* of the solve */
} pullback;

static pullback pullback_of(const ag_step *step) {
    const ag_fn *f = step->payload;
    ag_ints seeded = {f->ints.at + f->results, f->ints.count - f->results};
    return (pullback){f->inner, {f->ints.at, f->results}, seeded, step->in.count - seeded.count};
}

static void expand(const ag_step *step, ag_tensor **out) {
    pullback g = pullback_of(step);
    int count = g.solve->results;
    AG_TEMPORARY(step->ctx, int64_t, active, g.inputs);
    if (!active) return;
    for (int k = 0; k < count; k++) active[k] = k;
    for (int j = 0; j < g.wrt.count; j++)
        if (g.wrt.at[j] >= g.solve->results) active[count++] = g.wrt.at[j];
    ag_fn *solver =
        ag_runge_kutta(step->ctx, (ag_ode_fn *)g.solve, g.inputs, (ag_ints){active, count});
    ag_fn *f = ag_derived(step->ctx, solver, &(ag_derivation){.wrt = g.wrt, .seeded = g.seeded});
    if (f) ag_invoke_closed(step, NULL, f, step->in, out);
}

/* Of J(x)' w, along dx and dw. `dx` has an entry for each of x, `dw` may be NULL, and so may any
 * entry. It is the gradient by `wrt` of w' J(x) dx + dw' y(x). */
static void second_derivative(const ag_step *step, ag_tensor *const *dx, ag_tensor *const *dw,
                              ag_ints wrt, ag_tensor **out) {
    ag_ctx *ctx = step->ctx;
    pullback g = pullback_of(step);
    ag_tensor **in =
        ag_extended_list(ctx, (ag_list){step->in.at, g.inputs}, step->in.count + g.seeded.count);
    AG_TEMPORARY(ctx, int64_t, varied, g.inputs);
    AG_TEMPORARY(ctx, int64_t, seeded, 2L * g.seeded.count);
    if (!in || !varied || !seeded) return;
    int count = g.inputs, tangents = 0, seeds = 0;
    for (int k = 0; k < g.inputs; k++)
        if (dx[k]) varied[tangents++] = k, in[count++] = dx[k];
    for (int j = 0; j < g.seeded.count; j++) {
        if (dw && dw[j]) seeded[seeds++] = g.seeded.at[j], in[count++] = dw[j];
        if (!tangents) continue;
        seeded[seeds++] = g.solve->results + g.seeded.at[j];
        in[count++] = step->in.at[g.inputs + j];
    }
    ag_fn *f = tangents ? ag_jvp_in(ctx, g.solve, (ag_ints){varied, tangents}) : g.solve;
    f = ag_derived(ctx, f, &(ag_derivation){.wrt = wrt, .seeded = {seeded, seeds}});
    if (f) ag_invoke(f, ctx, (ag_list){in, count}, out);
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    pullback g = pullback_of(step);
    if (ag_dispatch(step, out))
        second_derivative(step, tangent, tangent + g.inputs, g.wrt, out_tangent);
}

/* The cotangent u of J' w is a direction in x. So w gets J u, and x the second derivative along u.
 */
static void pull(const ag_pull *p, ag_tensor **gradient) {
    ag_ctx *ctx = p->step.ctx;
    pullback g = pullback_of(&p->step);
    int n = g.solve->results, count = 0;
    ag_tensor **direction = ag_extended_list(ctx, AG_EMPTY, 2 * g.inputs + 2 * n);
    AG_TEMPORARY(ctx, int64_t, wanted, g.inputs);
    if (!direction || !wanted) return;
    ag_tensor **found = direction + g.inputs;
    for (int j = 0; j < g.wrt.count; j++) direction[g.wrt.at[j]] = p->cotangent[j];
    for (int k = 0; k < g.inputs; k++)
        if (p->wanted[k]) wanted[count++] = k;
    if (count) second_derivative(&p->step, direction, NULL, (ag_ints){wanted, count}, found);
    for (int j = 0; j < count; j++) gradient[wanted[j]] = found[j];

    bool wants_seed = false;
    for (int j = 0; j < g.seeded.count; j++) wants_seed |= p->wanted[g.inputs + j];
    if (!wants_seed) return;
    ag_step solve = {.ctx = ctx, {p->step.in.at, g.inputs}, .outputs = n, .payload = g.solve};
    ag_push_derived(&solve, direction, found, found + n, ag_apply_derived);
    for (int j = 0; j < g.seeded.count; j++)
        if (p->wanted[g.inputs + j]) gradient[g.inputs + j] = found[n + g.seeded.at[j]];
}

static void apply_pullback(const ag_step *step, const ag_derivation *d, ag_tensor **out) {
    static const ag_higher_order_kind kind = AG_HIGHER_ORDER_KIND(
        "ode", .iterates = true, .expand = expand, .push = push, .pull = pull,
        .reads = ag_reads_all, .digest = no_digest, .batch = ag_batch_higher_order);
    ag_fn *plain = ag_derived(step->ctx, step->payload, d);
    ag_fn *f = plain ? ag_ode_part(step->ctx, &kind.fn, step->payload, step->payload,
                                   plain->results, plain->ints)
                     : NULL;
    if (f) ag_dispatch_function(f, step->ctx, d->in, d->type, out);
}

void ag_pull_by_adjoint(const ag_pull *p, ag_tensor **gradient) {
    ag_pull_derived(p, gradient, apply_pullback);
}
