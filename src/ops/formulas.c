/* Elementwise ops that are formulas in others. */
#include "ops/elementwise.h"

static ag_tensor *isnan_formula(ag_list in, ag_ints attr) {
    (void)attr;
    return ag_ne(in.at[0], in.at[0]);
}

/* x - x is NaN for inf and NaN, and 0 otherwise. */
static ag_tensor *isfinite_formula(ag_list in, ag_ints attr) {
    (void)attr;
    ag_tensor *x = ag_stop_gradient(in.at[0]);
    return ag_eq(ag_sub(x, x), 0);
}

static ag_tensor *clamp_formula(ag_list in, ag_ints attr) {
    (void)attr;
    return ag_minimum(ag_maximum(in.at[0], in.at[1]), in.at[2]);
}

static ag_tensor *affine_formula(ag_list in, ag_ints attr) {
    (void)attr;
    return ag_add(ag_mul(in.at[0], in.at[1]), in.at[2]);
}

static ag_tensor *hard_sigmoid_formula(ag_list in, ag_ints attr) {
    if (!ag_check_real("hard_sigmoid", in)) return NULL;
    return ag_unary(AG_RULE_unit_clip, 0, affine_formula(in, attr));
}

static ag_tensor *composite(const char *name, ag_formula *formula, ag_list operands) {
    AG_HOLD_FOR_OP(operands.at[0]);
    ag_mapping m;
    if (!ag_mapping_begin(&m, name, operands)) return NULL;
    return ag_mapping_end(&m, ag_fused(formula, ag_mapping_operands(&m), AG_NO_ATTR));
}

ag_tensor *ag_isnan(ag_tensor *x) { return composite("isnan", isnan_formula, AG_LIST(x)); }
ag_tensor *ag_isfinite(ag_tensor *x) { return composite("isfinite", isfinite_formula, AG_LIST(x)); }

ag_tensor *(ag_clamp)(ag_tensor *x, ag_tensor *low, ag_tensor *high) {
    AG_HOLD_FOR_OP(x);
    ag_mapping m;
    ag_list operands = AG_LIST(x, low, high);
    if (!ag_mapping_begin(&m, "clamp", operands)) return NULL;
    ag_list in = ag_mapping_operands(&m);
    /* Two dual kernels are faster than a plan of the values and four partial derivatives. */
    return ag_mapping_end(&m, ag_is_tracked(in.at[0]) ? clamp_formula(in, AG_NO_ATTR)
                                                      : ag_fused(clamp_formula, in, AG_NO_ATTR));
}

ag_tensor *ag_affine(ag_tensor *x, double scale, double shift) {
    ag_ctx *ctx = ag_context_of(x);
    return composite("affine", affine_formula,
                     AG_LIST(x, ag_number(ctx, scale), ag_number(ctx, shift)));
}

ag_tensor *ag_hard_sigmoid(ag_tensor *x, double alpha, double beta) {
    ag_ctx *ctx = ag_context_of(x);
    return composite("hard_sigmoid", hard_sigmoid_formula,
                     AG_LIST(x, ag_number(ctx, alpha), ag_number(ctx, beta)));
}
