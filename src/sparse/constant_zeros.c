/* Products in which the zeros of a constant win over inf and NaN; constant_zeros.h says why. */
#include "sparse/constant_zeros.h"

#include "ops/steep.h"

#include <math.h>

/* The step's product, with `constant` as input k and `seeds` as the other. */
static ag_tensor *product(const ag_step *step, int k, ag_tensor *constant, ag_tensor *seeds) {
    return ag_apply(step->op, k ? AG_LIST(seeds, constant) : AG_LIST(constant, seeds), *step->type,
                    step->attr);
}

/* Two more products count each result's terms that are not finite, and add up their signs. */
static ag_tensor *without_zero_terms(const ag_step *step, int k) {
    ag_tensor *constant = step->in.at[k], *seeds = step->in.at[1 - k];
    ag_tensor *finite = ag_isfinite(seeds), *signs = ag_sign(constant);
    ag_tensor *sum = product(step, k, constant, ag_where(finite, seeds, 0));
    ag_tensor *wild = ag_cast(ag_logical_not(finite), seeds->dtype);
    ag_tensor *terms = product(step, k, ag_abs(signs), wild);
    ag_tensor *wild_signs = ag_where(ag_isnan(seeds), 0, ag_mul(wild, ag_sign(seeds)));
    ag_tensor *balance = product(step, k, signs, wild_signs);
    /* Some convolutions round even sums of whole numbers. */
    ag_tensor *agree = ag_lt(ag_sub(terms, ag_abs(balance)), 0.5);
    return ag_where(ag_lt(terms, 0.5), sum, ag_where(agree, ag_mul(balance, INFINITY), NAN));
}

static bool skip_constant_zeros(ag_level *batch, const ag_step *step, ag_tensor **out) {
    if (step->op->push != ag_bilinear_push || !ag_is_real_float(step->type->dtype)) return false;
    int k = step->in.at[0]->level == batch;
    if (step->in.at[k]->level || !ag_may_be_non_finite(step->in.at[1 - k]) ||
        !ag_may_hold(step->in.at[k], 0))
        return false;
    ((ag_batch *)batch)->intercept = NULL;
    out[0] = without_zero_terms(step, k);
    ((ag_batch *)batch)->intercept = skip_constant_zeros;
    return true;
}

ag_batch *ag_begin_seed_lanes(ag_ctx *ctx, int64_t lanes, bool has_poles) {
    ag_batch *batch = ag_batch_begin(ctx, lanes);
    if (batch && (has_poles || ag_runs_eagerly(ctx))) batch->intercept = skip_constant_zeros;
    return batch;
}
