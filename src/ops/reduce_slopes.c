/* Reductions whose derivative is stated as slopes: max and min, sums of squares, and logsumexp.
 * An attribute is the mask of axes, the kind, and for squares the divisor. */
#include "ops/elementwise.h"
#include "ops/reduce_ops.h"
#include "ops/steep.h"
#include "ops/tensor_instance.h"

#include <float.h>
#include <math.h>

typedef enum { EXTREME, SQUARES, ROOT_OF_SQUARES, EXPONENTIALS } kind;

static uint32_t mask_of(ag_ints attr) { return (uint32_t)attr.at[0]; }
static double divisor_of(ag_ints attr) { return ag_number_of(attr.at[2]); }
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

/* An element's slope is its weight times the factor of its result. */
typedef struct {
    ag_tensor *weight, *factor;
} slopes;

/* x / |x|. `y` may have overflowed or lost bits, so it only brings x near 1. The bound lies far
 * beyond every finite element, and lets infinite ones share the slope. */
static slopes direction(ag_tensor *x, ag_tensor *y, ag_ints attr) {
    double bound = is_single(x) ? 0x1p40 : 0x1p400;
    ag_tensor *u = within(ag_mul(x, ag_inverse_scale(y, 0)), -bound, bound);
    ag_tensor *size = total(ag_square(u), attr);
    return (slopes){u, ag_where(ag_eq(size, 0), 0,
                                ag_div(ag_off_pole(AG_RULE_rsqrt, size), sqrt(divisor_of(attr))))};
}

static slopes slopes_of(ag_tensor *x, ag_tensor *y, ag_ints attr) {
    y = ag_with_axes(y, x->type, mask_of(attr));
    if (attr.at[1] == ROOT_OF_SQUARES) return direction(x, y, attr);
    if (attr.at[1] == SQUARES)
        return (slopes){ag_mul(x, 2 / divisor_of(attr)), ag_scalar_like(x, 1)};
    ag_tensor *share =
        attr.at[1] == EXTREME ? ag_convert(ag_ties(x, y), x->dtype) : powers(x, attr);
    return (slopes){share, ag_off_pole(AG_RULE_recip, total(share, attr))};
}

/* Whether the slopes of a norm are differentiated again where it may be 0. */
static bool at_cusp(ag_tensor *y, ag_ints attr) {
    return attr.at[1] == ROOT_OF_SQUARES && ag_shows_cusp(y);
}

/* `product` is chain, or carry for a tangent that may be infinite. */
static ag_tensor *tangent_of(ag_binary_rule product, ag_list in, ag_ints attr) {
    ag_tensor *y = in.at[1];
    slopes s = slopes_of(in.at[0], y, attr);
    ag_tensor *sum = total(ag_binary(product, in.at[2], s.weight), attr);
    ag_tensor *tangent = ag_binary(product, sum, s.factor);
    return ag_reshaped(at_cusp(y, attr) ? ag_cusp(y, sum, tangent) : tangent, y->type);
}

/* Both take x, the result, and a tangent or cotangent. */
static ag_tensor *weighted_sum(ag_list in, ag_ints attr) {
    return tangent_of(AG_RULE_chain, in, attr);
}

static ag_tensor *weighted_spread(ag_list in, ag_ints attr) {
    slopes s = slopes_of(in.at[0], in.at[1], attr);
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
    slopes s = slopes_of(p->step.in.at[0], p->out[0], p->step.attr);
    ag_tensor *factor = ag_where(p->out[0], s.factor, INFINITY);
    gradient[0] = ag_chain(ag_chain_at_pole(p->cotangent[0], factor, reach), s.weight);
}

static const ag_steep_rules steep = {at_pole, push_steep, pull_at_cusp,
                                     .reach = ag_reach_of_reduction};

static ag_tensor *plain_squares(ag_list in, ag_ints attr) {
    ag_tensor *y = total(ag_square(in.at[0]), attr);
    if (divisor_of(attr) != 1) y = ag_div(y, divisor_of(attr));
    return attr.at[1] == ROOT_OF_SQUARES ? ag_sqrt(y) : y;
}

/* Squares of f32 cannot leave the range of f64. Extreme f64 are scaled by a power of two. */
static ag_tensor *careful_squares(ag_list in, ag_ints attr) {
    ag_tensor *x = in.at[0];
    if (is_single(x))
        return ag_convert(plain_squares(AG_LIST(ag_convert(x, AG_F64)), attr), AG_F32);
    ag_tensor *size = ag_peak(ag_abs(x), mask_of(attr));
    ag_tensor *scale =
        ag_where(ag_gt(size, 0x1p400), 0x1p-600, ag_where(ag_lt(size, 0x1p-400), 0x1p600, 1.0));
    ag_tensor *y = ag_div(plain_squares(AG_LIST(ag_mul(x, scale)), attr), scale);
    return attr.at[1] == ROOT_OF_SQUARES ? y : ag_div(y, scale);
}

/* Whether no square behind `y` can have overflowed, or lost bits that matter. */
static bool is_moderate(ag_tensor *y) {
    if (!y || y->level || !y->row_major) return false;
    for (int64_t k = 0; k < y->count; k++) {
        double size = is_single(y) ? ((const float *)y->data)[k] : ((const double *)y->data)[k];
        if (!(size > (is_single(y) ? 1e-15 : 1e-140) && size < INFINITY)) return false;
    }
    return true;
}

/* A plan cannot look at its result and try again. */
static void expand_squares(const ag_step *step, ag_tensor **out) {
    if (!step->in.at[0]->level) out[0] = ag_fused(plain_squares, step->in, step->attr);
    if (!is_moderate(out[0])) out[0] = ag_fused(careful_squares, step->in, step->attr);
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

ag_tensor *ag_reduce_squares(ag_tensor *x, uint32_t mask, double divisor, bool root) {
    static const ag_op ops[] = {OP("var", expand_squares), OP("norm", expand_squares)};
    return apply(&ops[root], x,
                 AG_INTS(mask, root ? ROOT_OF_SQUARES : SQUARES, ag_word_of(divisor)));
}

ag_tensor *ag_reduce_exponentials(ag_tensor *x, uint32_t mask) {
    static const ag_op op = OP("logsumexp", expand_exponentials);
    return apply(&op, x, AG_INTS(mask, EXPONENTIALS));
}
