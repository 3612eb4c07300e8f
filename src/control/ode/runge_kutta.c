/* The method of Dormand and Prince, of order 5 with an error estimate of order 4, in ops. A scan
 * goes through the times, and a while loop tries steps until it has landed on the next one.
 * Start reading at try_step. */
#include "control/ode/jumps.h"
#include "control/ode/switches.h"
#include "control/solvers.h"

#include <ambigrad/loops.h>

#include <math.h>
#include <string.h>

#define DEFAULT_MAX_STEPS 100000
#define FIRST_STEP 0.01 /* of the way to the next time */
#define LEAST_STEP 4    /* roundings of t */

/* The last stage is at the new state, and so is the first stage of the next step. */
enum { STAGES = 7 };
static const double node[STAGES] = {0, 1.0 / 5, 3.0 / 10, 4.0 / 5, 8.0 / 9, 1, 1};
static const double stage_weight[STAGES][STAGES] = {
    {0},
    {1.0 / 5},
    {3.0 / 40, 9.0 / 40},
    {44.0 / 45, -56.0 / 15, 32.0 / 9},
    {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
    {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
    {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84}};
static const double error_weight[STAGES] = {
    71.0 / 57600, 0, -71.0 / 16695, 71.0 / 1920, -17253.0 / 339200, 22.0 / 525, -1.0 / 40};
/* The change of the rate over a step, times less than any sum of the first error weights. So a jump
 * makes a larger error than this, while a smooth rate makes a far smaller one. */
static const double rough_weight[STAGES] = {-5e-4, 0, 0, 0, 0, 0, 5e-4};
/* Of the last term of the curve within a step, which makes that of order 4. */
static const double curve_weight[STAGES] = {
    -12715105075.0 / 11282082432,  0,
    87487479700.0 / 32700410799,   -10690763975.0 / 1880347072,
    701980252875.0 / 199316789632, -1453857185.0 / 822651844,
    69997945.0 / 29380423};

static bool is_single(ag_dtype dtype) { return ag_real_dtype(dtype) == AG_F32; }

double ag_ode_atol(const ag_ode_fn *ode, ag_dtype dtype) {
    return ode->options.atol > 0 ? ode->options.atol : is_single(dtype) ? 1e-6 : 1e-8;
}

double ag_ode_rtol(const ag_ode_fn *ode, ag_dtype dtype) {
    return ode->options.rtol > 0 ? ode->options.rtol : is_single(dtype) ? 1e-5 : 1e-8;
}

static int64_t max_steps_of(const ag_ode_fn *ode) {
    return ode->options.max_steps ? ode->options.max_steps : DEFAULT_MAX_STEPS;
}

/* The inputs of the while loop. Its state is TRIES to SIZE, each state's rate, and the states with
 * the time. From the states on, they are the inputs of the rate. The last is the time to reach. */
enum { TRIES, SIZE, RATES };
typedef struct {
    const ag_ode_fn *ode;
    ag_ctx *ctx;
    int states, arguments;
    ag_tensor **at, **rate, **y, **t, **target;
} loop_inputs;

static int carried_by_loop(int states) { return RATES + 2 * states + 1; }

static loop_inputs laid_out(const ag_ode_fn *ode, ag_ctx *ctx, ag_tensor **at, int arguments) {
    int states = ode->base.fn.inner->results;
    ag_tensor **y = at + RATES + states;
    return (loop_inputs){ode, ctx, states, arguments, at, at + RATES, y, y + states, y + arguments};
}

static loop_inputs given_to(ag_fn *f, ag_ctx *ctx, ag_list in) {
    int arguments = in.count - RATES - f->inner->results - 1;
    return laid_out((ag_ode_fn *)f, ctx, (ag_tensor **)in.at, arguments);
}

ag_tensor *ag_least_step(ag_tensor *t) {
    return t ? ag_mul(LEAST_STEP * ag_epsilon_of(t->dtype), ag_abs(t)) : NULL;
}

static void goes_on(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    loop_inputs x = given_to(f, ctx, in);
    out[0] = ag_logical_and(
        ag_logical_and(ag_ne(*x.t, *x.target), ag_lt(x.at[TRIES], max_steps_of(x.ode))),
        ag_gt(x.at[SIZE], ag_least_step(*x.t)));
}

/* A step under way. Stage i of state k is `stage[i * states + k]`. */
typedef struct {
    loop_inputs from;
    ag_tensor *end, *length;
    ag_tensor **stage, **argument;
} attempt;

static ag_tensor *stage_of(const attempt *a, int i, int k) {
    return a->stage[i * a->from.states + k];
}

/* `base`, which may be NULL, plus the step's length times a sum of the stages of state k. The
 * newest stage is added last and alone, so that the rest of the sum need not wait for it. */
static ag_tensor *combined(const attempt *a, int k, const double *weight, int stages,
                           ag_tensor *base) {
    ag_tensor *older = NULL;
    for (int i = 0; i < stages - 1; i++)
        if (weight[i] != 0) older = ag_accumulate(older, ag_mul(stage_of(a, i, k), weight[i]));
    ag_tensor *newest =
        ag_scaled_by(stage_of(a, stages - 1, k), ag_mul(a->length, weight[stages - 1]));
    return ag_accumulate(ag_accumulate(base, ag_scaled_by(older, a->length)), newest);
}

/* Leaves the new states at the start of `argument`. */
static bool run_stages(attempt *a) {
    const loop_inputs *x = &a->from;
    a->stage = ag_extended_list(x->ctx, (ag_list){x->rate, x->states}, (STAGES - 1) * x->states);
    a->argument = ag_extended_list(x->ctx, (ag_list){x->y, x->arguments}, 0);
    for (int i = 1; i < STAGES && a->stage && a->argument; i++) {
        for (int k = 0; k < x->states; k++)
            a->argument[k] = combined(a, k, stage_weight[i], i, x->y[k]);
        a->argument[x->states] = node[i] < 1 ? ag_add(*x->t, ag_mul(node[i], a->length)) : a->end;
        ag_invoke(x->ode->base.fn.inner, x->ctx, (ag_list){a->argument, x->arguments},
                  a->stage + (ptrdiff_t)i * x->states);
    }
    return a->stage && a->argument && !x->ctx->status;
}

/* The largest error of any element of the first states, in units of its tolerance. A mean would let
 * many resting elements hide one that moves. */
static ag_tensor *relative_error(const attempt *a, const double *weight, int states) {
    const loop_inputs *x = &a->from;
    ag_tensor *worst = NULL;
    for (int k = 0; k < states; k++) {
        ag_tensor *y = x->y[k], *size = ag_add(ag_abs(y), ag_abs(a->argument[k]));
        if (!y->count) continue;
        ag_tensor *tolerance =
            ag_affine(size, ag_ode_rtol(x->ode, y->dtype) / 2, ag_ode_atol(x->ode, y->dtype));
        ag_tensor *each = ag_div(ag_abs(combined(a, k, weight, STAGES, NULL)), tolerance);
        ag_tensor *error = ag_convert(ag_max(each, AG_ALL_AXES), (*x->t)->dtype);
        worst = worst ? ag_maximum(worst, error) : error;
    }
    return worst ? worst : ag_scalar_like(*x->t, 0);
}

/* The error goes as the fifth power of the length. The bounds let a step grow 10 times, and shrink
 * 5 times, which it also does after a NaN. */
static ag_tensor *growth_for(ag_tensor *error) {
    const double safety = 0.9, least = pow(safety / 10, 5), most = pow(safety * 5, 5);
    ag_tensor *bounded =
        ag_where(ag_lt(error, most), ag_where(ag_lt(error, least), least, error), most);
    return ag_mul(safety, ag_exp(ag_mul(-0.2, ag_log(bounded))));
}

/* NULL on failure. */
static ag_tensor **curve_terms(const attempt *a) {
    const loop_inputs *x = &a->from;
    ag_tensor **term = ag_extended_list(x->ctx, AG_EMPTY, AG_CURVE_TERMS * x->states);
    for (int k = 0; term && k < x->states; k++) {
        ag_tensor **c = term + (ptrdiff_t)AG_CURVE_TERMS * k;
        c[0] = ag_sub(a->argument[k], x->y[k]);
        c[1] = ag_sub(ag_scaled_by(stage_of(a, 0, k), a->length), c[0]);
        c[2] = ag_sub(ag_sub(c[0], ag_scaled_by(stage_of(a, STAGES - 1, k), a->length)), c[1]);
        c[3] = combined(a, k, curve_weight, STAGES, NULL);
    }
    return x->ctx->status ? NULL : term;
}

static ag_tensor *is_rough(const attempt *a, ag_tensor *error) {
    return ag_gt(error,
                 relative_error(a, rough_weight, a->from.ode->base.held[AG_LAST_RATE]->results));
}

static void try_step(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    bool has_adjoint = f->ints.count > 0;
    ag_tensor **value = ag_extended_list(ctx, in, 0);
    for (int k = 0; value && has_adjoint && k < in.count; k++)
        value[k] = ag_stop_gradient(value[k]);
    if (!value || ctx->status) return;
    attempt a = {.from = given_to(f, ctx, (ag_list){value, in.count})};
    const loop_inputs *x = &a.from;
    ag_tensor *t = *x->t, *size = x->at[SIZE], *remaining = ag_sub(*x->target, t);
    if (x->ode->options.max_step > 0) size = ag_minimum(size, x->ode->options.max_step);
    ag_tensor *lands = ag_le(ag_abs(remaining), size);
    a.end =
        ag_where(lands, *x->target, ag_add(t, ag_where(ag_lt(remaining, 0), ag_neg(size), size)));
    a.length = ag_sub(a.end, t);
    if (!run_stages(&a)) return;

    ag_tensor *error = relative_error(&a, error_weight, x->states), *accepted = ag_le(error, 1);
    ag_tensor *next_size = ag_mul(ag_abs(a.length), growth_for(error));
    loop_inputs next = laid_out(x->ode, ctx, out, x->states + 1);
    out[TRIES] = ag_add(x->at[TRIES], 1);
    /* A step that was cut short to land says little about the next. */
    ag_tensor *keeps_size = ag_logical_and(ag_logical_and(lands, accepted), ag_lt(next_size, size));
    out[SIZE] = ag_where(keeps_size, size, next_size);
    *next.t = ag_where(accepted, a.end, t);
    for (int k = 0; k < x->states; k++) {
        next.rate[k] = ag_where(accepted, stage_of(&a, STAGES - 1, k), x->rate[k]);
        next.y[k] = ag_where(accepted, a.argument[k], x->y[k]);
    }
    ag_tensor **term = has_adjoint || x->ode->may_jump ? curve_terms(&a) : NULL, **jump = NULL;
    if (!term) return;
    if (x->ode->may_jump) {
        ag_tried_step tried = {{x->y, x->arguments}, term,     size,
                               *x->target,           accepted, is_rough(&a, error)};
        jump = ag_end_at_jump(ctx, x->ode, &tried, next.y);
    }
    loop_inputs tracked = given_to(f, ctx, in);
    if (has_adjoint && !ctx->status)
        ag_with_adjoint_rule(ctx, x->ode, f->ints, (ag_list){tracked.y, x->arguments},
                             (ag_step_curve){*next.t, a.length, term}, next.y);
    if (jump)
        ag_cross_jump(ctx, x->ode, jump, (ag_list){tracked.t + 1, x->arguments - x->states - 1},
                      next.rate);
}

/* Tries steps from the state in `x`, until that is at its target or cannot get there. Gives whether
 * the steps have run out. */
static ag_tensor *run_loop(const loop_inputs *x, ag_ints adjoint) {
    static const ag_fn_kind condition = {"ode", .invoke = goes_on, .clear = ag_clear_labelled};
    static const ag_fn_kind step = {"ode", .invoke = try_step, .clear = ag_clear_labelled};
    ag_ctx *ctx = x->ctx;
    ag_fn *rate = x->ode->base.fn.inner;
    int carried = carried_by_loop(x->states);
    ag_fn *loop =
        ag_while(ag_ode_part(ctx, &condition, x->ode, rate, 1, AG_NO_ATTR),
                 ag_ode_part(ctx, &step, x->ode, rate, carried, adjoint), max_steps_of(x->ode));
    ag_tensor **last = ag_extended_list(ctx, AG_EMPTY, carried);
    x->at[TRIES] = ag_constant(ctx, (ag_type){AG_I64, 0, NULL}, 0);
    /* However near the target is, the loop must try it. */
    x->at[SIZE] = ag_maximum(x->at[SIZE], ag_mul(2, ag_least_step(*x->t)));
    if (!loop || !last ||
        !ag_invoke(loop, ctx, (ag_list){x->at, (int)(x->target + 1 - x->at)}, last))
        return NULL;
    memcpy(x->at, last, sizeof *last * (size_t)carried);
    return ag_eq(x->at[TRIES], max_steps_of(x->ode));
}

/* Loop inputs with the rate's inputs `in` and their rates, but without a size or a target. */
static bool begin_at(const ag_ode_fn *ode, ag_ctx *ctx, ag_list in, loop_inputs *x) {
    ag_fn *rate = ode->base.fn.inner;
    ag_tensor **at = ag_extended_list(ctx, AG_EMPTY, RATES + rate->results + in.count + 1);
    if (!at) return false;
    *x = laid_out(ode, ctx, at, in.count);
    for (int k = 0; k < in.count; k++) x->y[k] = ag_stop_gradient(in.at[k]);
    bool found = ag_invoke(rate, ctx, (ag_list){x->y, in.count}, x->rate);
    memcpy(x->y, in.at, sizeof *in.at * (size_t)in.count);
    return found;
}

/* The states depend on the check, so that a plan keeps it wherever it needs them. */
bool ag_runge_kutta_to(ag_ctx *ctx, const ag_ode_fn *ode, ag_tensor **in, int count,
                       ag_tensor *end) {
    loop_inputs x;
    if (!begin_at(ode, ctx, (ag_list){in, count}, &x)) return false;
    *x.target = end;
    x.at[SIZE] = ag_abs(ag_sub(end, *x.t));
    ag_tensor *out_of_steps = run_loop(&x, AG_NO_ATTR);
    ag_tensor *arrived = ag_check_arrival(ode, *x.t, end, out_of_steps);
    for (int k = 0; k < x.states; k++) in[k] = ag_where(arrived, x.y[k], NAN);
    return !ctx->status;
}

/* The scan carries what the loop does, but for TRIES. It gives the states, the time reached, and
 * whether the steps ran out. The size is 0 before the first step, and NaN after a failure. */
static void reach_next_time(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    int carried = carried_by_loop(f->inner->results) - SIZE;
    ag_tensor **at = ag_extended_list(ctx, AG_EMPTY, SIZE + in.count);
    if (!at) return;
    loop_inputs x = given_to(f, ctx, (ag_list){at, SIZE + in.count});
    memcpy(at + SIZE, in.at, sizeof *at * (size_t)carried);
    memcpy(x.t + 1, in.at + carried + 1, sizeof *at * (size_t)(in.count - carried - 1));
    *x.target = in.at[carried];
    ag_tensor *distance = ag_abs(ag_sub(*x.target, *x.t));
    ag_tensor *size = ag_where(ag_eq(at[SIZE], 0), ag_mul(FIRST_STEP, distance), at[SIZE]);
    at[SIZE] = ag_where(ag_lt(distance, INFINITY), size, NAN);
    out[carried + x.states + 1] = run_loop(&x, f->ints);
    at[SIZE] =
        ag_where(ag_eq(*x.t, *x.target), ag_where(ag_eq(distance, 0), in.at[0], at[SIZE]), NAN);
    memcpy(out, at + SIZE, sizeof *at * (size_t)carried);
    memcpy(out + carried, x.y, sizeof *at * ((size_t)x.states + 1));
}

/* Whether a solve from these inputs of its rate must look for jumps. */
static bool may_jump(const ag_ode_fn *ode, ag_ctx *ctx, ag_list start) {
    ag_tensor **x = ode->order ? ag_extended_list(ctx, start, 0) : NULL;
    for (int k = 0; x && k < start.count; k++) x[k] = ag_stop_gradient(x[k]);
    return x && ag_switches_of(ctx, ode->base.held[AG_USER_RATE],
                               ag_inputs_of_rate(ctx, ode, AG_USER_RATE, x), ode->order > 1)
                    .may_jump;
}

static void solve(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    static const ag_fn_kind kind = {"ode", .invoke = reach_next_time, .clear = ag_clear_labelled};
    const ag_ode_fn *ode = (ag_ode_fn *)f;
    int states = f->results, carried = carried_by_loop(states) - SIZE;
    /* An infinite time becomes NaN, which is never reached. */
    ag_tensor *times = ag_where(ag_isfinite(in.at[states]), in.at[states], NAN);
    ag_tensor **start = ag_extended_list(ctx, in, 0);
    loop_inputs x;
    if (!start || !(start[states] = ag_at(times, 0)) ||
        !begin_at(ode, ctx, (ag_list){start, in.count}, &x))
        return;
    x.at[SIZE] = ag_constant(ctx, (*x.t)->type, 0);
    ag_ode_fn settings = *ode;
    settings.may_jump = may_jump(ode, ctx, (ag_list){start, in.count});
    /* The scanned times stand between the state and the parameters. */
    memmove(x.t + 2, x.t + 1, sizeof *x.t * (size_t)(in.count - states - 1));
    x.t[1] = times;
    ag_fn *scan =
        ag_scan(ag_ode_part(ctx, &kind, &settings, f->inner, carried + states + 2, f->ints),
                (ag_scan_options){.carried = carried, .scanned = 1});
    ag_tensor **found = ag_extended_list(ctx, AG_EMPTY, carried + states + 2);
    ag_list all = {x.at + SIZE, (int)(x.target + 1 - x.at) - SIZE};
    if (!scan || !found || !ag_invoke(scan, ctx, all, found)) return;
    memcpy(out, found + carried, sizeof *out * (size_t)states);
    ag_check_arrival(ode, found[carried + states], times, found[carried + states + 1]);
}

ag_fn *ag_runge_kutta(ag_ctx *ctx, const ag_ode_fn *ode, int inputs, ag_ints adjoint) {
    static const ag_fn_kind kind = {"ode", .invoke = solve, .clear = ag_clear_labelled};
    ag_fn *f = ag_ode_part(ctx, &kind, ode, ode->base.fn.inner, ode->base.fn.results, adjoint);
    if (f && adjoint.count)
        ag_ode_derive((ag_ode_fn *)f, ode, inputs, adjoint, ag_moving_crossing(ctx, ode, false));
    return ctx->status ? NULL : f;
}
