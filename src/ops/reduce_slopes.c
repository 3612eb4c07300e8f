/* Reductions whose derivative is stated as slopes: max and min, sums of squares, and logsumexp.
 * An attribute is the mask of axes, the kind, and for squares the divisor and whether they are
 * centred. */
#include "ops/elementwise.h"
#include "ops/moments.h"
#include "ops/reduce_ops.h"
#include "ops/steep.h"
#include "ops/tensor_instance.h"
#include "ops/view_ops.h"

#include <float.h>
#include <math.h>

typedef enum { EXTREME, SQUARES, ROOT_OF_SQUARES, EXPONENTIALS } kind;

static uint32_t mask_of(ag_ints attr) { return (uint32_t)attr.at[0]; }
static double divisor_of(ag_ints attr) { return ag_number_of(attr.at[2]); }
static bool is_centred(ag_ints attr) { return attr.count > 3 && attr.at[3]; }
static bool is_single(const ag_tensor *x) { return ag_dtype_of(x) == AG_F32; }

static ag_tensor *total(ag_tensor *x, ag_ints attr) {
    return ag_reduce(AG_SUM, x, mask_of(attr), true);
}

ag_tensor *ag_ties(ag_tensor *x, ag_tensor *best) {
    return ag_logical_or(ag_eq(x, best), ag_ne(x, x));
}

ag_tensor *ag_peak(ag_tensor *x, uint32_t mask) {
    return ag_count(x) ? ag_reduce(AG_MAX, ag_stop_gradient(x), mask, true) : ag_scalar_like(x, 0);
}

ag_tensor *ag_first_of(ag_tensor *x, uint32_t mask) {
    ag_tensor *first = ag_stop_gradient(x);
    for (int d = 0; first && x->count && d < x->rank; d++)
        if (ag_reduces(mask, x->rank, d)) first = ag_narrowed(first, d, 0, 1);
    return first;
}

static ag_tensor *within(ag_tensor *x, double low, double high) {
    return ag_minimum(ag_maximum(x, low), high);
}

ag_tensor *ag_inverse_scale(ag_tensor *size, double least) {
    double tiny = is_single(size) ? FLT_MIN : DBL_MIN;
    return ag_recip(within(ag_stop_gradient(size), fmin(fmax(least, tiny), 1 / tiny), 1 / tiny));
}

/* exp(x - peak). The limit only touches elements of +inf, which then share the slope. */
static ag_tensor *powers(ag_tensor *x, ag_ints attr) {
    double largest = is_single(x) ? FLT_MAX : DBL_MAX;
    return ag_exp(ag_minimum(ag_sub(x, within(ag_peak(x, mask_of(attr)), -largest, largest)), 1));
}

static bool suits_moments(const ag_tensor *x, ag_ints attr) {
    return ag_suits_moments(x, mask_of(attr), is_centred(attr));
}

static ag_moments moments_of(ag_tensor *x, ag_ints attr) {
    return ag_reduce_moments(x, mask_of(attr), is_centred(attr));
}

/* What is squared: the elements, or half their deviations from the mean. Neither the differences of
 * halves nor the sum of their exact shares can overflow. */
static ag_tensor *terms_of(ag_tensor *x, ag_ints attr) {
    if (!is_centred(attr)) return x;
    ag_tensor *half = ag_mul(x, 0.5);
    if (suits_moments(x, attr)) {
        ag_moments m = moments_of(x, attr);
        return ag_sub(ag_sub(half, ag_mul(m.at[AG_MEAN], 0.5)),
                      ag_mul(m.at[AG_MEAN_RESIDUAL], 0.5));
    }
    double n = (double)ag_reduced_count(x->type, mask_of(attr)), share = ag_exact_share(n);
    half = ag_sub(half, ag_mul(ag_first_of(x, mask_of(attr)), 0.5));
    ag_tensor *middle = ag_div(total(ag_mul(half, share), attr), n * share);
    /* One infinite element makes every term NaN. */
    ag_tensor *fixed = ag_stop_gradient(middle);
    return ag_sub(half, ag_add(middle, ag_sub(fixed, fixed)));
}

static double divisor_of_terms(ag_ints attr) {
    return is_centred(attr) ? divisor_of(attr) / 4 : divisor_of(attr);
}

/* A term's slope is its weight times the factor of its result. */
typedef struct {
    ag_tensor *weight, *factor;
} slopes;

/* The terms over their norm. `y` may be inexact or infinite, so it only brings them near 1. */
static slopes direction(ag_tensor *x, ag_tensor *y, ag_ints attr) {
    bool by_kernel = suits_moments(x, attr);
    ag_moments m = by_kernel ? moments_of(x, attr) : (ag_moments){0};
    ag_tensor *scale =
        by_kernel ? ag_mul(m.at[AG_SCALE], is_centred(attr) ? 2 : 1) : ag_inverse_scale(y, 0);
    ag_tensor *u = ag_mul(terms_of(x, attr), scale);
    /* Centred terms are never infinite. Two choices cost less than a maximum and a minimum. */
    if (!is_centred(attr)) {
        double bound = ag_scaled_infinity(x->dtype);
        u = ag_where(ag_gt(u, bound), bound, ag_where(ag_lt(u, -bound), -bound, u));
    }
    ag_tensor *size = by_kernel ? m.at[AG_SCALED_SQUARES] : total(ag_square(u), attr);
    ag_tensor *factor = ag_div(ag_off_pole(AG_RULE_rsqrt, size), sqrt(divisor_of_terms(attr)));
    return (slopes){u, ag_where(ag_eq(size, 0), 0, factor)};
}

static slopes slopes_of(ag_tensor *x, ag_tensor *y, ag_ints attr) {
    y = ag_with_axes(y, x->type, mask_of(attr));
    if (attr.at[1] == ROOT_OF_SQUARES) return direction(x, y, attr);
    if (attr.at[1] == SQUARES)
        return (slopes){ag_mul(terms_of(x, attr), 2 / divisor_of_terms(attr)),
                        ag_scalar_like(x, 1)};
    ag_tensor *share =
        attr.at[1] == EXTREME ? ag_convert(ag_ties(x, y), x->dtype) : powers(x, attr);
    return (slopes){share, ag_off_pole(AG_RULE_recip, total(share, attr))};
}

/* The slopes of centred terms add up to 0, so nothing flows back through the mean. */
static slopes slopes_of_elements(ag_tensor *x, ag_tensor *y, ag_ints attr) {
    slopes s = slopes_of(x, y, attr);
    if (is_centred(attr)) s.factor = ag_mul(s.factor, 0.5);
    return s;
}

/* Whether the slopes of a norm are differentiated again where it may be 0. */
static bool at_cusp(ag_tensor *y, ag_ints attr) {
    return attr.at[1] == ROOT_OF_SQUARES && ag_shows_cusp(y);
}

/* `product` is chain, or carry for a tangent that may be infinite. */
static ag_tensor *tangent_of(ag_binary_rule product, ag_list in, ag_ints attr) {
    ag_tensor *y = in.at[1];
    slopes s = slopes_of(in.at[0], y, attr);
    ag_tensor *sum = total(ag_binary(product, terms_of(in.at[2], attr), s.weight), attr);
    ag_tensor *tangent = ag_binary(product, sum, s.factor);
    return ag_reshaped(at_cusp(y, attr) ? ag_cusp(y, sum, tangent) : tangent, y->type);
}

/* Both take x, the result, and a tangent or cotangent. */
static ag_tensor *weighted_sum(ag_list in, ag_ints attr) {
    return tangent_of(AG_RULE_chain, in, attr);
}

static ag_tensor *weighted_spread(ag_list in, ag_ints attr) {
    slopes s = slopes_of_elements(in.at[0], in.at[1], attr);
    ag_tensor *cotangent = ag_with_axes(in.at[2], in.at[0]->type, mask_of(attr));
    return ag_chain(ag_chain(cotangent, s.factor), s.weight);
}

static ag_tensor *apply_slopes(ag_formula *formula, const ag_step *step, ag_tensor *y,
                               ag_tensor *t) {
    ag_ints extreme = AG_INTS(step->attr.at[0], EXTREME);
    return ag_fused(formula, AG_LIST(step->in.at[0], y, t),
                    step->op->family == AG_REDUCTION ? extreme : step->attr);
}

void ag_push_slopes(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                    ag_tensor **out_tangent) {
    if (ag_dispatch(step, out))
        out_tangent[0] = apply_slopes(weighted_sum, step, out[0], tangent[0]);
}

void ag_pull_slopes(const ag_pull *p, ag_tensor **gradient) {
    gradient[0] = apply_slopes(weighted_spread, &p->step, p->out[0], p->cotangent[0]);
}

/* Near an infinite derivative nothing is fused, so that the levels below can see it. */
static void push_steep(const ag_step *step, const ag_steepness *steepness,
                       ag_tensor *const *tangent, ag_tensor **out, ag_tensor **out_tangent) {
    if (!ag_dispatch(step, out)) return;
    ag_list in = AG_LIST(step->in.at[0], out[0], tangent[0]);
    out_tangent[0] = steepness[0]                  ? tangent_of(AG_RULE_carry, in, step->attr)
                     : at_cusp(out[0], step->attr) ? weighted_sum(in, step->attr)
                                                   : ag_fused(weighted_sum, in, step->attr);
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    push_steep(step, &(ag_steepness){AG_SMOOTH}, tangent, out, out_tangent);
}

static bool at_pole(const ag_step *step, unsigned varied, ag_tensor *const *out) {
    (void)varied;
    return at_cusp(out[0], step->attr);
}

/* The weights are 0 at the cusp, so an infinite factor shows only in their derivatives. */
static void pull_at_cusp(const ag_pull *p, const ag_steepness *steepness, ag_tensor *reach,
                         ag_tensor **gradient) {
    (void)steepness;
    slopes s = slopes_of_elements(p->step.in.at[0], p->out[0], p->step.attr);
    ag_tensor *factor = ag_where(p->out[0], s.factor, INFINITY);
    gradient[0] = ag_chain(ag_chain_at_pole(p->cotangent[0], factor, reach), s.weight);
}

static const ag_steep_rules steep = {at_pole, push_steep, pull_at_cusp,
                                     .reach = ag_reach_of_reduction};

/* The result for this sum of squares. */
static ag_tensor *finished(ag_tensor *sum, ag_ints attr) {
    ag_tensor *y = divisor_of(attr) == 1 ? sum : ag_div(sum, divisor_of(attr));
    return attr.at[1] == ROOT_OF_SQUARES ? ag_sqrt(y) : y;
}

/* The result for terms that `y` has been computed from `scale` times too large. */
static ag_tensor *unscaled(ag_tensor *y, ag_tensor *scale, ag_ints attr) {
    y = ag_div(y, scale);
    return attr.at[1] == ROOT_OF_SQUARES ? y : ag_div(y, scale);
}

static ag_tensor *plain_squares(ag_list in, ag_ints attr) {
    return finished(total(ag_square(in.at[0]), attr), attr);
}

/* Squares of f32 cannot leave the range of f64. Extreme f64 are scaled by a power of two. */
static ag_tensor *careful_squares(ag_list in, ag_ints attr) {
    ag_tensor *x = in.at[0];
    if (is_single(x))
        return ag_convert(plain_squares(AG_LIST(ag_convert(x, AG_F64)), attr), AG_F32);
    ag_tensor *size = ag_peak(ag_abs(x), mask_of(attr));
    ag_tensor *scale =
        ag_where(ag_gt(size, 0x1p400), 0x1p-600, ag_where(ag_lt(size, 0x1p-400), 0x1p600, 1.0));
    return unscaled(plain_squares(AG_LIST(ag_mul(x, scale)), attr), scale, attr);
}

static double extreme_of(ag_reduction how, const ag_tensor *y) {
    union {
        float f32;
        double f64;
    } found;
    ag_reducer_for(how, y->dtype)->rows(1, y->count, y->data, &found);
    return is_single(y) ? found.f32 : found.f64;
}

/* Whether no square behind `y` can have overflowed, or lost bits that matter. */
static bool is_moderate(const ag_tensor *y) {
    if (!y || y->level || !y->row_major) return false;
    return !y->count || (extreme_of(AG_MIN, y) > (is_single(y) ? 1e-15 : 1e-140) &&
                         extreme_of(AG_MAX, y) < INFINITY);
}

/* A plan cannot look at its result and try again. */
static ag_tensor *squares_of_terms(ag_list terms, ag_ints attr) {
    ag_tensor *y = terms.at[0] && !terms.at[0]->level ? ag_fused(plain_squares, terms, attr) : NULL;
    return is_moderate(y) ? y : ag_fused(careful_squares, terms, attr);
}

static ag_tensor *centred_squares(ag_list in, ag_ints attr) {
    return squares_of_terms(AG_LIST(terms_of(in.at[0], attr)),
                            AG_INTS(attr.at[0], attr.at[1], ag_word_of(divisor_of_terms(attr))));
}

static void expand_squares(const ag_step *step, ag_tensor **out) {
    ag_ints attr = step->attr;
    if (suits_moments(step->in.at[0], attr)) {
        ag_moments m = moments_of(step->in.at[0], attr);
        out[0] = unscaled(finished(m.at[AG_SCALED_SQUARES], attr), m.at[AG_SCALE], attr);
    } else if (is_centred(attr)) {
        out[0] = ag_fused(centred_squares, step->in, attr);
    } else {
        out[0] = squares_of_terms(step->in, attr);
    }
}

static ag_tensor *log_of_powers(ag_list in, ag_ints attr) {
    return ag_add(ag_log(total(powers(in.at[0], attr), attr)), ag_peak(in.at[0], mask_of(attr)));
}

static void expand_exponentials(const ag_step *step, ag_tensor **out) {
    out[0] = ag_fused(log_of_powers, step->in, step->attr);
}

static ag_tensor *apply(const ag_op *op, ag_tensor *x, ag_ints attr) {
    int64_t shape[AG_RANK_CAPACITY];
    return x ? ag_apply(op, AG_LIST(x), ag_reduced_type(x->type, mask_of(attr), true, shape), attr)
             : NULL;
}

#define OP(text, value)                                                                            \
    {                                                                                              \
        .name = (text), .expand = (value), .push = push, .pull = ag_pull_slopes, .steep = &steep,  \
        .reads = ag_reads_all, .batch = ag_batch_leading                                           \
    }

ag_tensor *ag_reduce_squares(ag_tensor *x, uint32_t mask, bool root) {
    static const ag_op op = OP("norm", expand_squares);
    return apply(&op, x, AG_INTS(mask, root ? ROOT_OF_SQUARES : SQUARES, ag_word_of(1), false));
}

ag_tensor *ag_reduce_variance(ag_tensor *x, uint32_t mask, int64_t ddof, bool root) {
    static const ag_op ops[] = {OP("var", expand_squares), OP("std", expand_squares)};
    double divisor = x ? fmax((double)ag_reduced_count(x->type, mask) - (double)ddof, 0) : 0;
    return apply(&ops[root], x,
                 AG_INTS(mask, root ? ROOT_OF_SQUARES : SQUARES, ag_word_of(divisor), true));
}

ag_tensor *ag_reduce_exponentials(ag_tensor *x, uint32_t mask) {
    static const ag_op op = OP("logsumexp", expand_exponentials);
    return apply(&op, x, AG_INTS(mask, EXPONENTIALS));
}
