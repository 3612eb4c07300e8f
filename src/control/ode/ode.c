/* ag_ode as an op, and its derivatives by forward sensitivities.
 *
 * The tangent s of the state solves s' = the JVP of the rate along s and the parameters' tangents.
 * So the op's forward rule is the same op on a state twice as large, all of which the step control
 * watches. That gives every order. For a gradient by few numbers, one solve carries a tangent for
 * each of them, which costs less than going back by the adjoint equation. */
#include "control/ode/ode.h"

#include "batch/vmap.h"
#include "control/ode/jumps.h"
#include "control/repeat.h"
#include "control/solvers.h"
#include "core/rerun.h"
#include "dual/jvp.h"
#include "ops/view_ops.h"
#include "reverse/derived.h"

#include <math.h>
#include <string.h>

/* The most elements whose gradient comes from forward sensitivities. */
#define FEW_INPUTS 12

static const ag_higher_order_kind ode_kind;

ag_fn *ag_ode_part(ag_ctx *ctx, const ag_fn_kind *kind, const ag_ode_fn *like, ag_fn *rate,
                   int64_t results, ag_ints ints) {
    ag_ode_fn *part = rate ? ag_fn_new(ctx, kind, sizeof *part, results, rate, ints) : NULL;
    if (!part) return NULL;
    ag_fn own = part->base.fn;
    *part = *like;
    part->base.fn = own;
    ag_retain(part->base.name);
    for (int k = 0; k <= AG_CROSSING; k++) ag_retain(part->base.held[k]);
    return (ag_fn *)part;
}

/* Small seeds are scaled up to 1. Large ones are scaled down only until their rounding is within
 * the tolerance, which would otherwise grow with them. */
ag_tensor *ag_ode_seed_scale(const ag_ode_fn *ode, ag_list seeds) {
    ag_dtype dtype = ag_real_dtype(seeds.at[0]->dtype);
    ag_tensor *size = ag_constant(seeds.at[0]->ctx, (ag_type){dtype, 0, NULL}, 0);
    for (int k = 0; k < seeds.count; k++)
        if (seeds.at[k]->count)
            size = ag_maximum(size, ag_max(ag_abs(ag_stop_gradient(seeds.at[k])), AG_ALL_AXES));
    double largest = fmax(1, ag_ode_atol(ode, dtype) / ag_epsilon_of(dtype));
    ag_tensor *usable =
        ag_logical_and(ag_gt(size, dtype == AG_F32 ? FLT_MIN : DBL_MIN), ag_lt(size, INFINITY));
    return ag_where(usable, ag_div(size, ag_clamp(size, 1, largest)), 1);
}

static void apply_op(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    typedef int64_t sizes[AG_RANK_CAPACITY];
    if (!f || ctx->status) return;
    AG_TEMPORARY(ctx, ag_type, type, f->results);
    sizes *shape = ag_scratch(ctx, sizeof(sizes) * (size_t)f->results);
    for (int k = 0; type && shape && k < f->results; k++)
        type[k] = ag_batched_type(in.at[k]->type, in.at[f->results]->count, shape[k]);
    if (type && shape) ag_dispatch_function(f, ctx, in, type, out);
}

static void expand(const ag_step *step, ag_tensor **out) {
    ag_fn *solver = ag_runge_kutta(step->ctx, step->payload, step->in.count, AG_NO_ATTR);
    if (solver) ag_invoke_closed(step, NULL, solver, step->in, out);
}

/* The rates at the start. NULL on failure. */
static ag_tensor **first_rates(const ag_step *step) {
    ag_tensor **x = ag_extended_list(step->ctx, step->in, step->outputs);
    if (!x || !(x[step->outputs] = ag_at(x[step->outputs], 0))) return NULL;
    ag_fn *rate = ((ag_fn *)step->payload)->inner;
    ag_tensor **found = x + step->in.count;
    return ag_invoke_closed(step, "the rate", rate, (ag_list){x, step->in.count}, found) ? found
                                                                                         : NULL;
}

static uint64_t digest(const ag_step *step, ag_tensor *const *out) {
    ag_tensor **rate = first_rates(step);
    (void)out;
    return rate ? ag_digest((ag_list){rate, step->outputs}) : 0;
}

/* Derivatives by the times */

/* `x` times `factor`, whose axes are the first of `x`. */
static ag_tensor *leading_chain(ag_tensor *factor, ag_tensor *x) {
    if (!x || !factor) return NULL;
    return ag_chain(
        ag_insert_axes(ag_convert(factor, x->dtype), factor->rank, x->rank - factor->rank), x);
}

/* A start that is later by dt is like a first state that is less by its rate times dt. Adds that to
 * each of `change`, which may be NULL. */
static void add_later_start(const ag_step *step, ag_tensor *dt, ag_tensor **change) {
    ag_tensor **rate = first_rates(step);
    for (int k = 0; rate && k < step->outputs; k++)
        change[k] = ag_accumulate(change[k], leading_chain(ag_neg(ag_at(dt, 0)), rate[k]));
}

/* A function of the running context, in which ag_scan can then make its own. */
static void invoke_inner(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    ag_invoke(f->inner, ctx, in, out);
}

/* The same for the `states` at the times, each of which moves on at its rate. */
static void add_later_times(const ag_step *step, ag_tensor *const *states, ag_tensor *dt,
                            ag_tensor **change) {
    static const ag_fn_kind kind = {"ode", .invoke = invoke_inner};
    ag_ctx *ctx = step->ctx;
    int n = step->outputs;
    ag_fn *own_rate =
        ag_fn_new(ctx, &kind, sizeof *own_rate, n, ((ag_fn *)step->payload)->inner, AG_NO_ATTR);
    ag_fn *rates = ag_scan(own_rate, (ag_scan_options){.scanned = n + 1});
    ag_tensor **x = ag_extended_list(ctx, step->in, n);
    if (!rates || !x) return;
    memcpy(x, states, sizeof *x * (size_t)n);
    if (!ag_invoke(rates, ctx, (ag_list){x, step->in.count}, x + step->in.count)) return;
    for (int k = 0; k < n; k++)
        change[k] = ag_accumulate(change[k], leading_chain(dt, x[step->in.count + k]));
}

/* Sensitivities */

/* (states, their tangents, t, parameters, the tangents of some) -> the rates of the first two. The
 * inner function is the rate's JVP. The integers are the number of t and the parameters, and
 * whether the tangents have a first axis of lanes, over which that JVP is then mapped. */
static void invoke_joint_rate(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    int n = f->results / 2, others = (int)f->ints.at[0];
    bool has_lanes = f->ints.at[1];
    ag_tensor **x = ag_extended_list(ctx, in, 0);
    if (!x) return;
    memcpy(x + n, in.at + f->results, sizeof *x * (size_t)others);
    memcpy(x + n + others, in.at + n, sizeof *x * (size_t)n);
    if (!ag_invoke(f->inner, ctx, (ag_list){x, in.count}, out)) return;
    for (int k = 0; has_lanes && k < n; k++) out[k] = ag_at(out[k], 0);
}

/* That joint function of `f`, which has so many inputs. `wrt` begins with all the states. */
static ag_fn *with_tangents(ag_ctx *ctx, ag_fn *f, int inputs, ag_ints wrt, bool has_lanes) {
    static const ag_fn_kind kind = {"ode", .invoke = invoke_joint_rate};
    AG_TEMPORARY(ctx, int64_t, axes, inputs + wrt.count);
    if (!axes || !f) return NULL;
    for (int k = 0; k < inputs; k++) axes[k] = AG_UNMAPPED;
    ag_fn *jvp = ag_jvp_in(ctx, f, wrt);
    if (has_lanes) jvp = ag_vmap_in(ctx, jvp, (ag_ints){axes, inputs + wrt.count});
    return jvp ? ag_fn_new(ctx, &kind, sizeof *f, jvp->results, jvp,
                           AG_INTS(inputs - f->results, has_lanes))
               : NULL;
}

/* Solves for the states, then their tangents, in `both`. `tangent` has one for each state, and for
 * each parameter one or NULL. */
static void solve_with_tangents(const ag_step *step, ag_tensor *const *tangent, bool has_lanes,
                                ag_tensor **both) {
    ag_ctx *ctx = step->ctx;
    const ag_ode_fn *ode = step->payload;
    int n = step->outputs, inputs = step->in.count, varied = 0;
    ag_tensor **x = ag_extended_list(ctx, step->in, inputs);
    AG_TEMPORARY(ctx, int64_t, wrt, inputs);
    AG_TEMPORARY(ctx, int64_t, past_place, inputs);
    if (!x || !wrt || !past_place || ctx->status) return;
    memcpy(x + n + n, step->in.at + n, sizeof *x * (size_t)(inputs - n));
    for (int k = 0; k < inputs; k++)
        if (tangent[k]) x[k < n ? n + k : inputs + varied] = tangent[k], wrt[varied++] = k;
    int place = ag_place_count(ode);
    for (int j = 0; j < varied; j++) past_place[j] = j < n ? j : wrt[j] + place;
    ag_fn *rate = with_tangents(ctx, ode->base.fn.inner, inputs, (ag_ints){wrt, varied}, has_lanes);
    ag_fn *crossing = with_tangents(ctx, ag_moving_crossing(ctx, ode, true), inputs + place,
                                    (ag_ints){past_place, varied}, has_lanes);
    ag_fn *joint = ag_ode_part(ctx, &ode_kind.fn, ode, rate, 2L * n, AG_NO_ATTR);
    if (joint) ag_ode_derive((ag_ode_fn *)joint, ode, inputs, (ag_ints){wrt, varied}, crossing);
    apply_op(joint, ctx, (ag_list){x, inputs + varied}, both);
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    ag_ctx *ctx = step->ctx;
    int n = step->outputs, inputs = step->in.count, seeds = 0;
    ag_tensor **seed = ag_extended_list(ctx, (ag_list){tangent, inputs}, inputs + 2 * n);
    if (!seed) return;
    ag_tensor **given = seed + inputs, **both = given + inputs, *dt = tangent[n];
    seed[n] = NULL;
    if (dt) add_later_start(step, dt, seed);
    for (int k = 0; k < inputs; k++) {
        if (k < n) seed[k] = ag_or_zeros(ctx, seed[k], step->in.at[k]->type);
        if (seed[k]) given[seeds++] = seed[k];
    }
    if (ctx->status) return;
    ag_tensor *scale = ag_ode_seed_scale(step->payload, (ag_list){given, seeds});
    for (int k = 0; k < inputs; k++) seed[k] = ag_scaled_by(seed[k], ag_recip(scale));
    solve_with_tangents(step, seed, false, both);
    for (int k = 0; k < n; k++) out[k] = both[k], out_tangent[k] = ag_scaled_by(both[n + k], scale);
    if (dt && !ctx->status) add_later_times(step, out, dt, out_tangent);
}

/* Gradients
 *
 * Beneath a tape, y(x) is as good as y(c) + y'(c) (x - c), where c is the value of x. That is how
 * the times, and few other inputs, get their gradients. */

/* The elements of the inputs that `varies` marks, if they are few enough; else 0. */
static int64_t few_inputs(ag_list in, const bool *varies, int states) {
    int64_t count = 0;
    for (int k = 0; k < in.count; k++) {
        if (k >= states && !varies[k]) continue;
        if (ag_is_complex(in.at[k]->dtype) || in.at[k]->rank + 2 > AG_MAX_RANK) return 0;
        if (varies[k] && (count += in.at[k]->count) > FEW_INPUTS) return 0;
    }
    return count;
}

/* x - c, which is 0 even where x is infinite. */
static ag_tensor *change_of(ag_tensor *x, ag_tensor *value) {
    return ag_where(ag_isfinite(value), ag_sub(x, value), 0);
}

static void retape_times(const ag_level *tape, const ag_step *step, const ag_step *lower,
                         ag_tensor **out) {
    int n = step->outputs;
    ag_tensor **x = ag_extended_list(step->ctx, step->in, n);
    if (!x) return;
    ag_tensor *dt = change_of(x[n], lower->in.at[n]), **states = x + step->in.count;
    x[n] = lower->in.at[n];
    add_later_start(lower, dt, x);
    ag_step at_fixed_times = ag_step_on(step, x);
    if (!ag_dispatch(&at_fixed_times, out)) return;
    for (int k = 0; k < n; k++) states[k] = ag_unwrap(tape, out[k]);
    add_later_times(lower, states, dt, out);
}

static void retape_few(const ag_step *step, const ag_step *lower, const bool *varies, int64_t lanes,
                       ag_tensor **out) {
    ag_ctx *ctx = step->ctx;
    int n = step->outputs, inputs = step->in.count, changes = 0;
    ag_tensor **seed = ag_extended_list(ctx, AG_EMPTY, 2 * inputs + 2 * n);
    ag_tensor *units = ag_eye(ctx, AG_F64, lanes);
    if (!seed || !units) return;
    ag_tensor **change = seed + inputs, **both = change + inputs;
    for (int64_t k = 0, first = 0; k < inputs; k++) {
        ag_tensor *x = lower->in.at[k];
        int64_t shape[AG_RANK_CAPACITY];
        ag_type type = ag_batched_type(x->type, lanes, shape);
        if (k < n && !varies[k]) seed[k] = ag_constant(ctx, type, 0);
        if (!varies[k]) continue;
        seed[k] = ag_convert(ag_reshaped(ag_narrow(units, 1, first, x->count), type), x->dtype);
        change[changes++] = ag_reshape(change_of(step->in.at[k], x), AG_SHAPE(1, x->count));
        first += x->count;
    }
    solve_with_tangents(lower, seed, true, both);
    ag_tensor *all = ctx->status ? NULL : ag_cat((ag_list){change, changes}, 1);
    for (int k = 0; all && k < n; k++)
        out[k] = ag_add(both[k], ag_sum(leading_chain(all, both[n + k]), AG_AXES(1)));
}

static bool retape(ag_level *tape, const ag_step *step, ag_tensor **out) {
    AG_TEMPORARY(step->ctx, ag_tensor *, value, step->in.count);
    AG_TEMPORARY(step->ctx, bool, varies, step->in.count);
    if (!value || !varies) return true;
    for (int k = 0; k < step->in.count; k++) {
        value[k] = ag_unwrap(tape, step->in.at[k]);
        varies[k] = value[k] != step->in.at[k];
    }
    ag_step lower = ag_step_on(step, value);
    int64_t lanes = few_inputs(step->in, varies, step->outputs);
    if (varies[step->outputs])
        retape_times(tape, step, &lower, out);
    else if (lanes)
        retape_few(step, &lower, varies, lanes, out);
    return varies[step->outputs] || lanes;
}

/* Under vmap the op is taped as it is, so a tape of its own makes up for that here. */
static void pull(const ag_pull *p, ag_tensor **gradient) {
    if (!ag_check_rerun(p)) return;
    if (p->wanted[p->step.outputs] || few_inputs(p->step.in, p->wanted, p->step.outputs))
        ag_pull_derived(p, gradient, ag_apply_derived);
    else
        ag_pull_by_adjoint(p, gradient);
}

static const ag_higher_order_kind ode_kind = {
    {.name = "ode", .invoke = apply_op, .clear = ag_clear_labelled},
    {.name = "ode",
     .label = ag_label_of,
     .calls_back = true,
     .iterates = true,
     .expand = expand,
     .push = push,
     .pull = pull,
     .reads = ag_reads_all,
     .retape = retape,
     .digest = digest,
     .batch = ag_batch_higher_order}};

/* The user's side */

/* The user's rate, with each result in the type of its state. */
static void invoke_checked_rate(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    if (!ag_invoke(f->inner, ctx, in, out)) return;
    for (int k = 0; k < f->results && !ctx->status; k++) {
        ag_type got = out[k]->type, state = in.at[k]->type;
        bool loses_part = ag_is_complex(got.dtype) && !ag_is_complex(state.dtype);
        if (loses_part || !ag_same_shape(got, state))
            ag_step_error(&(ag_step){&ode_kind.op, ctx, .payload = f},
                          loses_part ? AG_ERROR_TYPE : AG_ERROR_SHAPE, AG_EMPTY,
                          "the rate of state %d is %s, but that state is %s", k,
                          ag_type_text(got).text, ag_type_text(state).text);
        out[k] = ag_strong(ag_convert(out[k], state.dtype));
    }
}

static bool check_inputs(const ag_step *call, int states) {
    ag_list in = call->in;
    if (in.count <= states)
        return ag_step_error(call, AG_ERROR_ARGUMENT, in,
                             "%d inputs are too few for %d states and the times", in.count, states);
    for (int k = 0; k < states; k++) {
        ag_dtype dtype = in.at[k]->dtype;
        if (!ag_is_floating(dtype))
            return ag_step_error(call, AG_ERROR_TYPE, AG_LIST(in.at[k]),
                                 "a state must be floating");
        if (ag_ode_rtol(call->payload, dtype) < ag_epsilon_of(ag_real_dtype(dtype)))
            return ag_step_error(call, AG_ERROR_ARGUMENT, AG_LIST(in.at[k]),
                                 "`rtol` is below the rounding of a state");
        if (!ag_check_rank("ode", AG_LIST(in.at[k]), in.at[k]->rank + 1)) return false;
    }
    ag_tensor *times = in.at[states];
    return (times->rank == 1 && times->count > 0 && !ag_is_complex(times->dtype)) ||
           ag_step_error(call, ag_is_complex(times->dtype) ? AG_ERROR_TYPE : AG_ERROR_SHAPE,
                         AG_LIST(times),
                         "the times must be a real vector that begins with the start");
}

/* Time is kept at least as precisely as any state. The inner function is the op. */
static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    ag_tensor **x = ag_extended_list(ctx, in, 0);
    if (!x || !check_inputs(&(ag_step){&ode_kind.op, ctx, in, .payload = f->inner}, f->results))
        return;
    ag_dtype time = ag_floating(x[f->results]->dtype);
    for (int k = 0; k < f->results; k++) {
        if (ag_real_dtype(x[k]->dtype) == AG_F64) time = AG_F64;
        x[k] = ag_strong(x[k]);
    }
    x[f->results] = ag_strong(ag_convert(x[f->results], time));
    ag_invoke(f->inner, ctx, (ag_list){x, in.count}, out);
}

ag_fn *ag_ode(ag_fn *rate, ag_ode_options options) {
    static const ag_fn_kind kind = {"ode", .invoke = invoke};
    static const ag_fn_kind checked = {"ode", .invoke = invoke_checked_rate,
                                       .clear = ag_clear_labelled};
    if (!rate) return NULL;
    ag_ctx *ctx = rate->ctx;
    AG_HOLD_OR_RETURN(ctx, NULL);
    if (!(options.rtol >= 0 && options.atol >= 0 && options.max_step >= 0) || options.max_steps < 0)
        return ag_error(ctx, AG_ERROR_ARGUMENT, kind.name, AG_EMPTY,
                        "a tolerance or a bound on the steps is negative, or not a number");
    ag_ode_fn settings = {.options = options};
    settings.options.name = NULL;
    ag_fn *named = ag_ode_part(ctx, &checked, &settings, rate, rate->results, AG_NO_ATTR);
    if (!ag_with_label((ag_labelled_fn *)named, options.name)) return NULL;
    ag_fn *op =
        ag_ode_part(ctx, &ode_kind.fn, (ag_ode_fn *)named, named, rate->results, AG_NO_ATTR);
    return op ? ag_fn_new(ctx, &kind, sizeof *op, op->results, op, AG_NO_ATTR) : NULL;
}
