/* Interpolation in a table. Both ops make a polynomial for each piece, in the distance from its
 * left knot, with a constant piece at each end; and then look up the piece of each point. */
#include "ops/elementwise.h"
#include "ops/view_ops.h"

#include <math.h>

/* Up to so many comparisons, a plan counts the knots before each point, and so can be unrolled. */
#define FEW_COMPARISONS 2048

/* Each step of cyclic reduction squares couplings that start at a half or less. */
#define MOST_REDUCTIONS 6

static ag_tensor *part(ag_tensor *x, int64_t start, int64_t less) {
    return x ? ag_narrowed(x, 0, start, x->count - less) : NULL;
}

static ag_tensor *differences(ag_tensor *x) { return ag_sub(part(x, 1, 1), part(x, 0, 1)); }

static ag_tensor *inverse(ag_tensor *x) { return ag_off_pole(AG_RULE_recip, x); }

/* Solves y[k] + left[k] y[k - 1] + right[k] y[k + 1] = y0[k], for a diagonally dominant system.
 * Each step eliminates the neighbours of every unknown at once, and leaves ones twice as far away.
 * What a roll brings round from the other end meets a coupling of 0. */
static ag_tensor *solve_tridiagonal(ag_tensor *left, ag_tensor *right, ag_tensor *y) {
    for (int64_t step = 1; y && step < ag_min64(y->count, 1 << MOST_REDUCTIONS); step *= 2) {
        ag_tensor *scale = inverse(ag_sub(
            ag_add(ag_mul(left, ag_roll(right, step, 0)), ag_mul(right, ag_roll(left, -step, 0))),
            1));
        ag_tensor *neighbours =
            ag_add(ag_mul(left, ag_roll(y, step, 0)), ag_mul(right, ag_roll(y, -step, 0)));
        y = ag_mul(ag_sub(neighbours, y), scale);
        left = ag_mul(ag_mul(left, ag_roll(left, step, 0)), scale);
        right = ag_mul(ag_mul(right, ag_roll(right, -step, 0)), scale);
    }
    return y;
}

/* Half the natural spline's second derivative at each knot, from the widths and the chords' slopes.
 */
static ag_tensor *half_curvatures(ag_tensor *widths, ag_tensor *chords) {
    ag_tensor *before = part(widths, 0, 1), *after = part(widths, 1, 1);
    ag_tensor *scale = inverse(ag_mul(ag_add(before, after), 2));
    /* The curvature at the ends is 0, so nothing is coupled to them. */
    ag_tensor *left = ag_pad(part(ag_mul(before, scale), 1, 1), 0, 1, 0);
    ag_tensor *right = ag_pad(part(ag_mul(after, scale), 0, 1), 0, 0, 1);
    return ag_pad(solve_tridiagonal(left, right, ag_mul(ag_mul(differences(chords), 3), scale)), 0,
                  1, 1);
}

/* Sets the coefficients of the pieces between the knots, from the linear one up. Gives their
 * number. */
static int fit_pieces(ag_tensor *knots, ag_tensor *values, bool cubic, ag_tensor **coefficient) {
    ag_tensor *widths = differences(knots), *inverse_widths = inverse(widths);
    ag_tensor *chords = coefficient[0] = ag_mul(differences(values), inverse_widths);
    if (!cubic || knots->count < 3) return 1;
    ag_tensor *bends = half_curvatures(widths, chords), *change = ag_div(differences(bends), 3);
    coefficient[1] = part(bends, 0, 1);
    coefficient[0] = ag_sub(chords, ag_mul(widths, ag_add(coefficient[1], change)));
    coefficient[2] = ag_mul(change, inverse_widths);
    return 3;
}

/* The number of knots at or before each of the points. */
static ag_tensor *pieces_of(ag_tensor *points, ag_tensor *knots) {
    if (ag_runs_eagerly(knots->ctx) || points->count > FEW_COMPARISONS / knots->count)
        return ag_searchsorted(knots, points, true);
    ag_tensor *passed = ag_cast(ag_le(ag_insert_axes(knots, 1, 1), points), knots->dtype);
    return ag_cast(ag_sum(passed, AG_AXES(0)), AG_I64);
}

/* The values, or NaN if the knots do not ascend. That is no error, so that it stays in its lane. */
static ag_tensor *values_if_ordered(ag_tensor *knots, ag_tensor *values, bool strictly) {
    if (knots->count < 2) return values;
    ag_tensor *narrowest = ag_min(differences(ag_stop_gradient(knots)), AG_ALL_AXES);
    ag_tensor *ordered = strictly ? ag_gt(narrowest, 0) : ag_ge(narrowest, 0);
    return ag_mul(values, ag_where(ordered, 1.0, NAN));
}

/* On (x, knots, values). The attribute says whether it is cubic. */
static ag_tensor *interpolated(ag_list in, ag_ints attr) {
    ag_tensor *knots = in.at[1], *coefficient[3];
    ag_tensor *values = values_if_ordered(knots, in.at[2], attr.at[0]);
    ag_tensor *points = ag_reshaped(in.at[0], (ag_type){0, 1, &in.at[0]->count});
    if (!points || !values) return NULL;
    int degree = fit_pieces(knots, values, attr.at[0], coefficient);
    ag_tensor *piece = pieces_of(points, knots), *rise = NULL;
    ag_tensor *distance = ag_sub(points, ag_gather(ag_pad_edge(knots, 0, 1, 0), piece, 0));
    /* By chain, so that the end pieces hold their value at an infinite distance too. */
    for (int k = degree - 1; k >= 0; k--)
        rise = ag_chain(ag_accumulate(rise, ag_gather(ag_pad(coefficient[k], 0, 1, 1), piece, 0)),
                        distance);
    ag_tensor *y = ag_add(ag_gather(ag_pad_edge(values, 0, 1, 0), piece, 0), rise);
    return ag_reshaped(ag_where(ag_eq(points, points), y, points), in.at[0]->type);
}

static ag_tensor *interpolate(const char *op, ag_list operands, bool cubic) {
    AG_HOLD_FOR_OP(operands.at[0]);
    ag_ctx *ctx = ag_enter(op, operands);
    if (!ctx || !ag_check_real(op, operands)) return NULL;
    ag_tensor *knots = operands.at[1], *values = operands.at[2];
    if (knots->rank != 1 || !ag_same_shape(knots->type, values->type) || !knots->count)
        return ag_error(ctx, AG_ERROR_SHAPE, op, operands,
                        "the knots and the values must be vectors of one length, and not empty");
    ag_dtype dtype = ag_floating(ag_promoted(operands));
    ag_tensor *in[3];
    for (int k = 0; k < 3; k++) in[k] = ag_convert(operands.at[k], dtype);
    return ag_blame(op, operands, ag_fused(interpolated, (ag_list){in, 3}, AG_INTS(cubic)));
}

ag_tensor *ag_interp(ag_tensor *x, ag_tensor *knots, ag_tensor *values) {
    return interpolate("interp", AG_LIST(x, knots, values), false);
}

ag_tensor *ag_interp_cubic(ag_tensor *x, ag_tensor *knots, ag_tensor *values) {
    return interpolate("interp_cubic", AG_LIST(x, knots, values), true);
}
