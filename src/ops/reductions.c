/* The public reductions and row ops. A formula's attribute is a mask of axes, then its own word. */
#include "backend/interpret/map.h"
#include "kernels/normalise.h"
#include "kernels/parallel.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/order.h"
#include "ops/recorded.h"
#include "ops/reduce_ops.h"
#include "ops/roots.h"
#include "ops/view_ops.h"

#include <math.h>

enum { TAKES_COMPLEX = 1, KEEPS_INTEGERS = 2, NEEDS_ELEMENTS = 4 };

/* Checks a reduction, and returns the operand in the dtype to compute in. */
static ag_tensor *begin(const char *op, ag_tensor *x, ag_ints axes, int traits, uint32_t *mask) {
    ag_list operands = AG_LIST(x);
    ag_ctx *ctx = ag_enter(op, operands);
    if (!ctx || (!(traits & TAKES_COMPLEX) && !ag_check_real(op, operands))) return NULL;
    if (axes.count < -1 || (axes.count > 0 && !axes.at))
        return ag_error(ctx, AG_ERROR_ARGUMENT, op, operands, "the list of axes is malformed");
    *mask = axes.count == -1 ? (1U << x->rank) - 1 : 0;
    for (int k = 0; k < axes.count; k++) {
        int64_t axis = axes.at[k];
        if (!ag_check_axis(op, operands, x->rank, &axis)) return NULL;
        if (ag_reduces(*mask, x->rank, (int)axis))
            return ag_error(ctx, AG_ERROR_SHAPE, op, operands, "%s repeats an axis",
                            ag_ints_text(axes).text);
        *mask |= 1U << (x->rank - 1 - axis);
    }
    if (traits & NEEDS_ELEMENTS && ag_reduced_count(x->type, *mask) == 0)
        return ag_error(ctx, AG_ERROR_SHAPE, op, operands, "an empty axis has no extreme");
    if (ag_is_floating(x->dtype)) return x;
    return ag_convert(x, traits & KEEPS_INTEGERS ? AG_I64 : AG_F64);
}

/* A reduction of one element each is a view inside the library, which would change with its
 * operand. */
static ag_tensor *unshared(ag_tensor *y, const ag_tensor *x) {
    return y && y->count == x->count && ag_allows_writes(y->ctx) ? ag_copy(y) : y;
}

static ag_tensor *primitive(const char *op, ag_reduction how, ag_tensor *x, ag_axes axes,
                            int traits) {
    uint32_t mask = 0;
    ag_tensor *operand = begin(op, x, axes.axes, traits | KEEPS_INTEGERS, &mask);
    return unshared(ag_reduce(how, operand, mask, axes.keepdims), x);
}

ag_tensor *ag_sum(ag_tensor *x, ag_axes axes) {
    AG_HOLD_FOR_OP(x);
    return primitive("sum", AG_SUM, x, axes, TAKES_COMPLEX);
}

ag_tensor *ag_max(ag_tensor *x, ag_axes axes) {
    AG_HOLD_FOR_OP(x);
    return ag_convert(primitive("max", AG_MAX, x, axes, NEEDS_ELEMENTS), ag_dtype_of(x));
}

ag_tensor *ag_min(ag_tensor *x, ag_axes axes) {
    AG_HOLD_FOR_OP(x);
    return ag_convert(primitive("min", AG_MIN, x, axes, NEEDS_ELEMENTS), ag_dtype_of(x));
}

ag_tensor *ag_mean(ag_tensor *x, ag_axes axes) {
    AG_HOLD_FOR_OP(x);
    uint32_t mask = 0;
    ag_tensor *operand = begin("mean", x, axes.axes, TAKES_COMPLEX, &mask);
    return ag_reduce_mean(operand, mask, axes.keepdims);
}

/* Drops the reduced axes of `y` if asked. */
static ag_tensor *finish(const char *op, ag_tensor *x, ag_axes axes, uint32_t mask, ag_tensor *y) {
    int64_t shape[AG_RANK_CAPACITY];
    if (!axes.keepdims) y = ag_reshaped(y, ag_reduced_type(x->type, mask, false, shape));
    return ag_blame(op, AG_LIST(x), y);
}

/* Runs a formula that keeps the reduced axes. */
static ag_tensor *composite(const char *op, ag_formula *formula, ag_tensor *x, ag_axes axes,
                            int traits, int64_t word) {
    AG_HOLD_FOR_OP(x);
    uint32_t mask = 0;
    ag_tensor *operand = begin(op, x, axes.axes, traits, &mask);
    if (!operand) return NULL;
    return finish(op, x, axes, mask, ag_fused(formula, AG_LIST(operand), AG_INTS(mask, word)));
}

static uint32_t mask_of(ag_ints attr) { return (uint32_t)attr.at[0]; }

ag_tensor *ag_prod(ag_tensor *x, ag_axes axes) {
    AG_HOLD_FOR_OP(x);
    uint32_t mask = 0;
    ag_tensor *operand = begin("prod", x, axes.axes, KEEPS_INTEGERS, &mask);
    return operand ? ag_blame("prod", AG_LIST(x),
                              unshared(ag_reduce_product(operand, mask, axes.keepdims), x))
                   : NULL;
}

static ag_tensor *squares_formula(ag_list in, ag_ints attr) {
    return ag_reduce_squares(in.at[0], mask_of(attr), false);
}

ag_tensor *ag_norm(ag_tensor *x, ag_axes axes) {
    AG_HOLD_FOR_OP(x);
    uint32_t mask = 0;
    ag_tensor *operand = begin("norm", x, axes.axes, 0, &mask);
    if (!operand) return NULL;
    ag_tensor *y = finish("norm", x, axes, mask, ag_reduce_squares(operand, mask, true));
    return ag_note_radicand(y, squares_formula, AG_LIST(operand), AG_INTS(mask));
}

static ag_tensor *logsumexp_formula(ag_list in, ag_ints attr) {
    return ag_reduce_exponentials(in.at[0], mask_of(attr));
}

ag_tensor *ag_logsumexp(ag_tensor *x, ag_axes axes) {
    return composite("logsumexp", logsumexp_formula, x, axes, 0, 0);
}

/* A rule of the sum of a row's powers, which is at least 1 or else NaN. */
static ag_tensor *of_total(ag_unary_rule rule, ag_tensor *powers, uint32_t mask) {
    return ag_off_pole(rule, ag_reduce(AG_SUM, powers, mask, true));
}

static ag_tensor *softmax_formula(ag_list in, ag_ints attr) {
    ag_tensor *powers = ag_exp(ag_sub(in.at[0], ag_peak(in.at[0], mask_of(attr))));
    return ag_mul(powers, of_total(AG_RULE_recip, powers, mask_of(attr)));
}

ag_tensor *ag_softmax(ag_tensor *x, int axis) {
    return composite("softmax", softmax_formula, x, AG_KEEP_AXES(axis), 0, 0);
}

static ag_tensor *log_softmax_formula(ag_list in, ag_ints attr) {
    ag_tensor *shifted = ag_sub(in.at[0], ag_peak(in.at[0], mask_of(attr)));
    return ag_sub(shifted, of_total(AG_RULE_log, ag_exp(shifted), mask_of(attr)));
}

ag_tensor *ag_log_softmax(ag_tensor *x, int axis) {
    return composite("log_softmax", log_softmax_formula, x, AG_KEEP_AXES(axis), 0, 0);
}

/* Of elements that are far from overflow. */
static ag_tensor *row_mean(ag_tensor *x) {
    return x ? ag_div(ag_reduce(AG_SUM, x, 1, true), (double)ag_reduced_count(x->type, 1)) : NULL;
}

/* Each row is first scaled to about 1, so that neither its squares nor a slope leaves the range. */
static ag_tensor *normalised_rows(ag_tensor *x, double eps, bool centred) {
    ag_tensor *scale = ag_inverse_scale(ag_peak(ag_abs(ag_stop_gradient(x)), 1), sqrt(fabs(eps)));
    x = ag_mul(x, scale);
    if (centred) x = ag_sub(x, row_mean(x));
    ag_tensor *square = row_mean(ag_square(x));
    square = ag_add(square, ag_mul(ag_mul(eps, scale), scale));
    return ag_mul(x, ag_off_pole(AG_RULE_rsqrt, square));
}

/* The differences of halves cannot overflow. Without eps even the last bit of a subnormal counts,
 * so only rows that need it are halved. */
static ag_tensor *layer_norm_formula(ag_list in, ag_ints attr) {
    double eps = ag_number_of(attr.at[1]) / 4;
    ag_tensor *x = in.at[0], *first = ag_first_of(x, 1), *half = ag_scalar_like(x, 0.5);
    if (eps == 0) half = ag_where(ag_gt(ag_abs(first), 1), half, 1);
    return normalised_rows(ag_sub(ag_mul(x, half), ag_mul(first, half)), eps, true);
}

ag_tensor *ag_layer_norm(ag_tensor *x, double eps) {
    return composite("layer_norm", layer_norm_formula, x, AG_KEEP_AXES(-1), 0, ag_word_of(eps));
}

static ag_tensor *rms_norm_formula(ag_list in, ag_ints attr) {
    return normalised_rows(in.at[0], ag_number_of(attr.at[1]), false);
}

static bool run_rms_norm(const ag_frame *frame) {
    /* A plan's rewrites may have turned the operand into a view. */
    const ag_array *x = ag_is_row_major(frame->in) ? frame->in : frame->out;
    if (x != frame->in) ag_copy_array(frame->in, x);
    int64_t count = ag_elements(x->type), length = x->shape[x->rank - 1];
    ag_parallel_for(
        count / length, ag_threads_for(count),
        x->dtype == AG_F32 ? ag_normalisers()->f32 : ag_normalisers()->f64,
        &(ag_row_norm){length, ag_number_of(frame->attr.at[0]), x->data, frame->out->data});
    return true;
}

/* The formula scales every row, since a plan cannot see which need it. A kernel can, and takes half
 * the time; it serves where nothing is differentiated, and the operand lies in memory. */
ag_tensor *ag_rms_norm(ag_tensor *x, double eps) {
    static const ag_op kernel = {
        .name = "rms_norm", .run = run_rms_norm, .batch = ag_batch_leading};
    AG_HOLD_FOR_OP(x);
    if (!ag_enter(kernel.name, AG_LIST(x))) return NULL;
    if (ag_suits_kernel(x) && x->rank && ag_is_stored(x))
        return ag_apply(&kernel, AG_LIST(x), x->type, AG_INTS(ag_word_of(eps)));
    return composite("rms_norm", rms_norm_formula, x, AG_KEEP_AXES(-1), 0, ag_word_of(eps));
}

static ag_tensor *var_formula(ag_list in, ag_ints attr) {
    return ag_reduce_variance(in.at[0], mask_of(attr), attr.at[1], false);
}

static ag_tensor *dispersion(const char *op, ag_tensor *x, ag_axes axes, int64_t ddof, bool root) {
    AG_HOLD_FOR_OP(x);
    uint32_t mask = 0;
    ag_tensor *operand = begin(op, x, axes.axes, 0, &mask);
    if (!operand) return NULL;
    ag_tensor *y = finish(op, x, axes, mask, ag_reduce_variance(operand, mask, ddof, root));
    return root ? ag_note_radicand(y, var_formula, AG_LIST(operand), AG_INTS(mask, ddof)) : y;
}

ag_tensor *ag_var(ag_tensor *x, ag_axes axes, int64_t ddof) {
    return dispersion("var", x, axes, ddof, false);
}

ag_tensor *ag_std(ag_tensor *x, ag_axes axes, int64_t ddof) {
    return dispersion("std", x, axes, ddof, true);
}

static ag_tensor *first_extreme(const char *op, ag_reduction how, ag_tensor *x, ag_axes axes) {
    AG_HOLD_FOR_OP(x);
    uint32_t mask = 0;
    ag_tensor *operand = begin(op, x, axes.axes, KEEPS_INTEGERS | NEEDS_ELEMENTS, &mask);
    if (!operand) return NULL;
    return finish(op, x, axes, mask, ag_first_extreme(how, operand, -1 - __builtin_ctz(mask)));
}

ag_tensor *ag_argmax(ag_tensor *x, int axis, bool keepdims) {
    return first_extreme("argmax", AG_MAX, x, (ag_axes){AG_INTS(axis), keepdims});
}

ag_tensor *ag_argmin(ag_tensor *x, int axis, bool keepdims) {
    return first_extreme("argmin", AG_MIN, x, (ag_axes){AG_INTS(axis), keepdims});
}

/* The loss of each row, as a column. */
static ag_tensor *row_losses(ag_tensor *logits, ag_tensor *labels) {
    ag_tensor *shifted = ag_sub(logits, ag_peak(logits, 1));
    ag_tensor *normaliser = of_total(AG_RULE_log, ag_exp(shifted), 1);
    return ag_sub(normaliser, ag_at_labels(shifted, labels));
}

/* Its attribute, if it has one, is the label to ignore. */
static ag_tensor *cross_entropy_formula(ag_list in, ag_ints attr) {
    const uint32_t both_axes = 3;
    ag_tensor *labels = ag_insert_axes(in.at[1], 1, 1);
    if (!attr.count) return ag_reduce_mean(row_losses(in.at[0], labels), both_axes, false);
    ag_tensor *counts = ag_ne(labels, attr.at[0]);
    ag_tensor *losses = ag_where(counts, row_losses(in.at[0], ag_where(counts, labels, 0)), 0);
    return ag_div(ag_reduce_mean(losses, both_axes, false),
                  ag_reduce_mean(ag_cast(counts, in.at[0]->dtype), both_axes, false));
}

static ag_tensor *cross_entropy(ag_tensor *logits, ag_tensor *labels, ag_ints ignored) {
    AG_HOLD_FOR_OP(logits);
    ag_list operands = AG_LIST(logits, labels);
    ag_ctx *ctx = ag_enter("cross_entropy", operands);
    if (!ctx || !ag_check_real("cross_entropy", operands)) return NULL;
    if (logits->rank != 2 || labels->rank != 1 || labels->count != logits->shape[0])
        return ag_error(ctx, AG_ERROR_SHAPE, "cross_entropy", operands,
                        "it needs logits of shape [N, C] and labels of shape [N]");
    if (labels->dtype != AG_I64)
        return ag_error(ctx, AG_ERROR_TYPE, "cross_entropy", operands, "indices must be i64");
    ag_list in = AG_LIST(ag_convert(logits, ag_floating(logits->dtype)), labels);
    ag_blame_ahead(operands);
    return ag_blame("cross_entropy", operands, ag_fused(cross_entropy_formula, in, ignored));
}

ag_tensor *ag_cross_entropy(ag_tensor *logits, ag_tensor *labels) {
    return cross_entropy(logits, labels, AG_NO_ATTR);
}

ag_tensor *ag_cross_entropy_ignoring(ag_tensor *logits, ag_tensor *labels, int64_t ignored) {
    return cross_entropy(logits, labels, AG_INTS(ignored));
}
