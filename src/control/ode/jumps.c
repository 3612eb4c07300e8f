/* Looks for a jump of the rate within a step, by bisection along the step's curve, and finds the
 * switch that makes it; see jumps.h. Positions in the step go from 0 to 1. Start at `locate`. */
#include "control/ode/jumps.h"

#include "control/ode/switches.h"
#include "control/solvers.h"

#include <ambigrad/loops.h>

#include <math.h>
#include <string.h>

/* After so many switches without a jump in one step, the search follows the rate instead. */
#define MOST_IDLE_SWITCHES 8
#define MOST_HALVINGS 64

/* A jump matters if a step across it errs by this much of the tolerance. */
#define LEAST_HEIGHT (1.0 / 16)

/* The last inputs of each function here, as many as its first integer says: the states and the time
 * at the step's end, these three, the terms of the curve, and the rate's inputs at the start. */
enum { SIZE = 1, TARGET, IS_ROUGH, TERMS };
typedef struct {
    const ag_ode_fn *ode;
    ag_ctx *ctx;
    ag_list all, start;
    int states;
    ag_tensor *const *end, *const *t; /* t[0] is the time at the end, and t[SIZE] the size */
    ag_tensor *length;
} course;

static course course_of(ag_fn *f, ag_ctx *ctx, ag_list in) {
    int count = (int)f->ints.at[0], n = f->inner->results, first = n + TERMS + AG_CURVE_TERMS * n;
    ag_tensor *const *at = in.at + in.count - count;
    return (course){(ag_ode_fn *)f,
                    ctx,
                    {at, count},
                    {at + first, count - first},
                    n,
                    at,
                    at + n,
                    ag_sub(at[n], at[first + n])};
}

/* The rate's inputs at the position s. NULL on failure. */
static ag_tensor **point_at(const course *c, ag_tensor *s) {
    ag_tensor **x = ag_extended_list(c->ctx, c->start, 0), *at_end = ag_eq(s, 1);
    for (int k = 0; x && k <= c->states; k++)
        x[k] = ag_where(at_end, c->end[k],
                        k < c->states
                            ? ag_on_curve(x[k], c->t + TERMS + (ptrdiff_t)AG_CURVE_TERMS * k, s)
                            : ag_add(x[k], ag_mul(s, c->length)));
    return c->ctx->status ? NULL : x;
}

static ag_list user_inputs(const course *c, ag_tensor *const *x) {
    return ag_inputs_of_rate(c->ctx, c->ode, AG_USER_RATE, x);
}

static ag_switches switches_at(const course *c, ag_tensor *const *x) {
    return ag_switches_of(c->ctx, c->ode->base.held[AG_USER_RATE], user_inputs(c, x),
                          c->ode->order > 1);
}

static ag_tensor *sides_at(const course *c, ag_tensor *s) {
    return switches_at(c, point_at(c, s)).sides;
}

static int rates_of(const course *c) { return c->ode->base.held[AG_LAST_RATE]->results; }

/* The rates whose jumps are sought. NULL on failure. */
static ag_tensor **rates_at(const course *c, ag_tensor *const *x) {
    ag_list in = ag_inputs_of_rate(c->ctx, c->ode, AG_LAST_RATE, x);
    ag_tensor **rate = ag_extended_list(c->ctx, AG_EMPTY, rates_of(c));
    return !c->ctx->status && ag_invoke(c->ode->base.held[AG_LAST_RATE], c->ctx, in, rate) ? rate
                                                                                           : NULL;
}

/* The larger of `most`, which may be NULL, and what a change in the rate of state k makes in a
 * step, in units of the tolerance. */
static ag_tensor *most_effect(const course *c, ag_tensor *most, int k, ag_tensor *change) {
    ag_tensor *y = c->end[k], *size = c->t[SIZE];
    if (!most) most = ag_zeros_like(size);
    if (!y->count) return most;
    ag_tensor *tolerance =
        ag_affine(ag_abs(y), ag_ode_rtol(c->ode, y->dtype), ag_ode_atol(c->ode, y->dtype));
    ag_tensor *effect = ag_max(ag_div(ag_abs(change), tolerance), AG_ALL_AXES);
    return ag_maximum(most, ag_mul(size, ag_convert(effect, size->dtype)));
}

static ag_tensor *gap_between(const course *c, ag_tensor *const *a, ag_tensor *const *b) {
    ag_tensor *gap = NULL;
    for (int k = 0; a && b && k < rates_of(c); k++)
        gap = most_effect(c, gap, k, ag_sub(a[k], b[k]));
    return gap;
}

static double rounding_of(const course *c) {
    double most = 0;
    for (int k = 0; k < c->states; k++)
        most = fmax(most, ag_epsilon_of(ag_real_dtype(c->end[k]->dtype)));
    return most;
}

static ag_tensor *way_to_target(const course *c) {
    return ag_abs(ag_sub(c->t[TARGET], c->start.at[c->states]));
}

/* Sets the positions that lie `widths` times their distance before and after these two. */
static void widen(ag_tensor *const *bracket, double widths, ag_tensor **wider) {
    ag_tensor *more = ag_mul(widths, ag_sub(bracket[1], bracket[0]));
    wider[0] = ag_maximum(ag_sub(bracket[0], more), 0),
    wider[1] = ag_minimum(ag_add(bracket[1], more), 1);
}

/* Runs a while loop on `state`, whose functions also get the course, and `option` as an integer. */
static bool repeat(const course *c, const ag_fn_kind *condition, const ag_fn_kind *step,
                   bool option, ag_tensor **state, int count) {
    ag_ctx *ctx = c->ctx;
    ag_fn *rate = c->ode->base.fn.inner;
    ag_ints ints = AG_INTS(c->all.count, option);
    ag_tensor **x = ag_extended_list(ctx, (ag_list){state, count}, c->all.count);
    ag_fn *loop = ag_while(ag_ode_part(ctx, condition, c->ode, rate, 1, ints),
                           ag_ode_part(ctx, step, c->ode, rate, count, ints), MOST_HALVINGS);
    if (ctx->status) return false;
    memcpy(x + count, c->all.at, sizeof *x * (size_t)c->all.count);
    return ag_invoke(loop, ctx, (ag_list){x, count + c->all.count}, state);
}

/* Bisection stops well above the rounding, which could put a point on the wrong side. */
static void is_wide(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    course c = course_of(f, ctx, in);
    ag_tensor *least =
        ag_maximum(ag_mul(pow(rounding_of(&c), 2.0 / 3), way_to_target(&c)), ag_least_step(*c.t));
    out[0] = ag_gt(ag_mul(ag_sub(in.at[1], in.at[0]), ag_abs(c.length)), least);
}

/* Keeps the half in which a switch first flips, or with the option that in which the rate changes
 * more. */
static void halve(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    course c = course_of(f, ctx, in);
    ag_tensor *low = in.at[0], *high = in.at[1], *middle = ag_mul(0.5, ag_add(low, high)), *first;
    if (f->ints.at[1]) {
        ag_tensor **rate = rates_at(&c, point_at(&c, middle));
        first = ag_gt(gap_between(&c, rate, rates_at(&c, point_at(&c, low))),
                      gap_between(&c, rate, rates_at(&c, point_at(&c, high))));
    } else {
        first = ag_ne(sides_at(&c, middle), sides_at(&c, low));
    }
    out[0] = ag_where(first, low, middle), out[1] = ag_where(first, middle, high);
}

/* Sets a narrow bracket between `from` and the end, with a margin on each side. */
static bool bisect(const course *c, ag_tensor *from, bool by_rate, ag_tensor **bracket) {
    static const ag_fn_kind condition = {"ode", .invoke = is_wide, .clear = ag_clear_labelled};
    static const ag_fn_kind step = {"ode", .invoke = halve, .clear = ag_clear_labelled};
    ag_tensor *narrow[] = {from, ag_ones_like(from)};
    if (repeat(c, &condition, &step, by_rate, narrow, 2)) widen(narrow, 1, bracket);
    return !c->ctx->status;
}

/* The effect of the jump in a bracket. It is 0 if the rate changes as much beside the bracket. */
static ag_tensor *height_in(const course *c, ag_tensor *const *bracket) {
    ag_tensor *wider[2], **inner[2], **outer[2], *height = NULL;
    widen(bracket, 1, wider);
    for (int s = 0; s < 2; s++)
        inner[s] = rates_at(c, point_at(c, bracket[s])),
        outer[s] = rates_at(c, point_at(c, wider[s]));
    for (int k = 0; !c->ctx->status && k < rates_of(c); k++) {
        ag_tensor *change = ag_abs(ag_sub(inner[1][k], inner[0][k])), *smooth = NULL;
        for (int s = 0; s < 2; s++)
            smooth = ag_accumulate(smooth, ag_add(ag_abs(ag_sub(outer[s][k], inner[s][k])),
                                                  ag_mul(rounding_of(c), ag_abs(inner[s][k]))));
        height = most_effect(c, height, k, ag_where(ag_gt(change, ag_mul(8, smooth)), change, 0));
    }
    return height;
}

/* The state of the search through a step's switches. */
enum { BEFORE, AFTER, FOUND, TRIES, SEARCH };

static void has_more_switches(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    course c = course_of(f, ctx, in);
    ag_tensor *goes_on =
        ag_logical_and(ag_logical_not(in.at[FOUND]), ag_lt(in.at[TRIES], MOST_IDLE_SWITCHES));
    out[0] = ag_logical_and(goes_on,
                            ag_ne(sides_at(&c, in.at[AFTER]), sides_at(&c, ag_ones_like(*c.t))));
}

/* A jump of height 0 still counts in a higher derivative, in which its height may vary. */
static void try_next_switch(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    course c = course_of(f, ctx, in);
    if (!bisect(&c, in.at[AFTER], false, out)) return;
    out[FOUND] = c.ode->order > 1 ? ag_ones_like(in.at[FOUND]) : ag_gt(height_in(&c, out), 0);
    out[TRIES] = ag_add(in.at[TRIES], 1);
}

/* Brackets the first jump at a switch, or else the largest change of the rate. */
static bool search(const course *c, ag_tensor **state) {
    static const ag_fn_kind condition = {"ode", .invoke = has_more_switches,
                                         .clear = ag_clear_labelled};
    static const ag_fn_kind step = {"ode", .invoke = try_next_switch, .clear = ag_clear_labelled};
    state[BEFORE] = state[AFTER] = state[TRIES] = ag_zeros_like(*c->t);
    state[FOUND] = ag_zeros_like(c->t[IS_ROUGH]);
    if (!repeat(c, &condition, &step, false, state, SEARCH)) return false;
    ag_tensor *by_rate = ag_logical_and(c->t[IS_ROUGH], ag_logical_not(state[FOUND]));
    ag_tensor *bracket[2] = {0};
    if (!bisect(c, ag_convert(ag_logical_not(by_rate), (*c->t)->dtype), true, bracket))
        return false;
    for (int s = 0; s < 2; s++) state[s] = ag_where(state[FOUND], state[s], bracket[s]);
    return !c->ctx->status;
}

/* The two sides of a jump, and directions for the inputs in `point`. */
typedef struct {
    ag_tensor **point[2], **rate[2];
    ag_tensor **chord, **flow[2]; /* from one side to the other; as time passes on each */
    ag_tensor **probe;            /* an arbitrary change of all that is differentiated */
} sides;

static ag_tensor *arbitrary_change(const course *c, ag_tensor *x, ag_tensor *size, int64_t *used) {
    ag_tensor *factor = ag_add(ag_irregular(c->ctx, *used, x->count), 2);
    *used += x->count;
    return ag_convert(ag_mul(ag_reshape(factor, (ag_ints){x->shape, x->rank}), size), x->dtype);
}

static bool find_sides(const course *c, ag_tensor *const *bracket, sides *j) {
    ag_ctx *ctx = c->ctx;
    int n = c->states, count = c->start.count, user = c->ode->base.held[AG_USER_RATE]->results;
    j->chord = ag_extended_list(ctx, AG_EMPTY, count),
    j->probe = ag_extended_list(ctx, AG_EMPTY, count);
    for (int s = 0; s < 2; s++) {
        j->rate[s] = rates_at(c, j->point[s] = point_at(c, bracket[s]));
        if (ctx->status ||
            !(j->flow[s] = ag_extended_list(ctx, (ag_list){j->rate[s], user}, count)))
            return false;
        j->flow[s][n] = ag_ones_like(*c->t);
    }
    int64_t used = 0;
    for (int k = 0; k < n + c->ode->others[AG_USER_RATE] && !ctx->status; k++) {
        ag_tensor *x = j->point[0][k];
        if (k <= n) j->chord[k] = ag_sub(j->point[1][k], x);
        if (k < user)
            j->probe[k] = arbitrary_change(
                c, x, ag_add(ag_abs(x), ag_scaled_by(ag_abs(j->rate[0][k]), way_to_target(c))),
                &used);
        else if (k > n && c->ode->varied & AG_INPUT_BIT(k - n) && ag_is_floating(x->dtype))
            j->probe[k] = arbitrary_change(c, x, ag_where(x, ag_abs(x), 1), &used);
    }
    return !ctx->status;
}

/* Whether the probe, in one direction or the other, takes the rate across the jump. */
static ag_tensor *moves_with_probe(const course *c, const sides *j) {
    ag_tensor **rate[2], *bend = NULL;
    for (int s = 0; s < 2; s++) {
        ag_tensor **x = ag_extended_list(c->ctx, (ag_list){j->point[0], c->start.count}, 0);
        for (int k = 0; x && k < c->start.count; k++)
            if (j->probe[k])
                x[k] = ag_add(x[k], ag_mul((s ? 1 : -1) * cbrt(rounding_of(c)), j->probe[k]));
        rate[s] = rates_at(c, x);
    }
    for (int k = 0; !c->ctx->status && k < rates_of(c); k++)
        bend = most_effect(c, bend, k,
                           ag_sub(ag_add(rate[0][k], rate[1][k]), ag_mul(2, j->rate[0][k])));
    return ag_gt(ag_mul(2, bend), gap_between(c, j->rate[0], j->rate[1]));
}

static ag_tensor *slopes_along(const course *c, const sides *j, ag_tensor *const *direction) {
    ag_list in = user_inputs(c, j->point[0]), along = user_inputs(c, direction);
    return c->ctx->status ? NULL
                          : ag_switch_slopes(c->ctx, c->ode->base.held[AG_USER_RATE], in,
                                             c->ode->order > 1, along.at);
}

static ag_tensor *element(ag_tensor *x, ag_tensor *position) {
    return ag_at(ag_index_select(x, position, 0), 0);
}

/* Gives the position of the switch that makes the jump, and sets the ag_ode_failure or 0. The
 * position is 0 if there is none, or if the state only grazes it and the jump does not matter. */
static ag_tensor *find_switch(const course *c, const sides *j, ag_tensor *matters,
                              ag_tensor **failure) {
    ag_tensor *chord = slopes_along(c, j, j->chord), *speed = slopes_along(c, j, j->flow[0]);
    ag_tensor *is_head_on =
        ag_gt(ag_abs(ag_mul(speed, j->chord[c->states])), ag_div(ag_abs(chord), 1024));
    /* How far each switch is from the middle of the bracket, in widths of that. */
    ag_tensor *off = ag_abs(ag_add(ag_div(switches_at(c, j->point[0]).distance, chord), 0.5));
    off = ag_where(ag_isfinite(off), ag_where(is_head_on, off, ag_add(off, 4)), INFINITY);
    ag_tensor *nearest = ag_argmin(off, 0, true), *is_seen = ag_lt(element(off, nearest), 16);

    ag_tensor *delay = ag_div(slopes_along(c, j, j->probe), speed), *own = element(delay, nearest);
    ag_tensor *differs = ag_gt(ag_abs(ag_sub(delay, own)), ag_div(ag_abs(own), 256));
    ag_tensor *is_tied = ag_gt(ag_sum(ag_logical_and(ag_lt(off, 1), differs), AG_ALL_AXES), 0);
    ag_tensor *turns_back =
        ag_lt(element(ag_mul(speed, slopes_along(c, j, j->flow[1])), nearest), 0);
    ag_tensor *cause = ag_where(
        is_seen,
        ag_where(turns_back, (int)AG_ODE_SLIDES, ag_mul(is_tied, (int)AG_ODE_TIED_SWITCHES)),
        ag_mul(moves_with_probe(c, j), (int)AG_ODE_HIDDEN_SWITCH));
    *failure = ag_mul(matters, cause);
    ag_tensor *is_regular = ag_logical_and(element(is_head_on, nearest), ag_eq(cause, 0));
    /* A state that rests on a switch does not cross it, though the curve may. */
    ag_tensor *is_crossed = ag_logical_and(is_seen, ag_ne(element(speed, nearest), 0));
    return ag_mul(ag_at(nearest, 0),
                  ag_logical_and(is_crossed, ag_logical_or(matters, is_regular)));
}

/* Gives whether there is a jump, its place, and the states and the time with which the step ends.
 */
static void locate(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    course c = course_of(f, ctx, in);
    ag_tensor *state[SEARCH], *failure, *start = c.start.at[c.states];
    int place = ag_place_count(c.ode);
    sides j;
    if (!search(&c, state) || !find_sides(&c, state, &j)) return;
    ag_tensor *matters = ag_gt(height_in(&c, state), LEAST_HEIGHT);
    out[0] = ag_logical_or(state[FOUND], ag_logical_and(matters, c.t[IS_ROUGH]));
    ag_tensor *position = find_switch(&c, &j, ag_logical_and(out[0], matters), &failure);
    out[1] = ag_mul(position,
                    ag_check_arrival(c.ode, start, ag_where(failure, c.t[TARGET], start), failure));
    for (int k = 0; k < place - 1; k++) out[2 + k] = ag_neg(j.chord[k < place - 2 ? k : c.states]);
    for (int k = 0; k <= c.states; k++)
        out[1 + place + k] = ag_where(out[0], j.point[1][k], c.end[k]);
}

ag_tensor **ag_end_at_jump(ag_ctx *ctx, const ag_ode_fn *ode, const ag_tried_step *step,
                           ag_tensor **end) {
    static const ag_fn_kind kind = {"ode", .invoke = locate, .clear = ag_clear_labelled};
    int n = ode->base.fn.inner->results, place = ag_place_count(ode), terms = AG_CURVE_TERMS * n;
    int count = n + TERMS + terms + step->start.count, results = 1 + place + n + 1;
    ag_tensor **x = ag_extended_list(ctx, AG_EMPTY, 2 + place + count + results);
    ag_tensor **last = ag_extended_list(ctx, step->start, 0);
    ag_fn *f = ag_ode_part(ctx, &kind, ode, ode->base.fn.inner, results, AG_INTS(count));
    if (ctx->status) return NULL;
    ag_tensor **all = x + 2 + place, **found = all + count;
    x[1] = ag_zeros(ctx, AG_BOOL, AG_SCALAR), x[2] = ag_zeros(ctx, AG_I64, AG_SCALAR);
    for (int k = 0; k < place - 1; k++) x[3 + k] = ag_zeros_like(end[k < place - 2 ? k : n]);
    for (int k = 0; k <= n; k++) all[k] = last[k] = end[k];
    all[n + SIZE] = step->size, all[n + TARGET] = step->target, all[n + IS_ROUGH] = step->is_rough;
    memcpy(all + n + TERMS, step->term, sizeof *x * (size_t)terms);
    memcpy(all + n + TERMS + terms, step->start.at, sizeof *x * (size_t)step->start.count);
    course c = {.ode = ode, .ctx = ctx};
    ag_tensor *flips = ag_ne(switches_at(&c, step->start.at).sides, switches_at(&c, last).sides);
    x[0] = ag_logical_and(step->accepted, ag_logical_or(flips, step->is_rough));
    if (!ag_ode_run_if(ctx, f, (ag_list){x, 2 + place + count}, found)) return NULL;
    memcpy(end, found + 1 + place, sizeof *end * ((size_t)n + 1));
    return found;
}
