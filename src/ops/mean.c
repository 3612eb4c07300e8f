/* The mean, which is finite wherever its elements are, though their sum may not be. */
#include "ops/moments.h"
#include "ops/patterns.h"
#include "ops/recorded.h"
#include "ops/reduce_ops.h"

#include <math.h>

double ag_exact_share(double n) { return exp2(-ceil(log2(fmax(n, 1)))); }

static bool is_finite(ag_tensor *y) {
    if (!y || y->count == 0) return true;
    if (y->count > 1) y = ag_reduce(AG_SUM, y, (1U << y->rank) - 1, false);
    for (int k = 0; y && k <= ag_is_complex(y->dtype); k++)
        if (!isfinite(ag_real_dtype(y->dtype) == AG_F32 ? ((const float *)y->data)[k]
                                                        : ((const double *)y->data)[k]))
            return false;
    return true;
}

/* The sum of exact shares cannot overflow, but would lose the bits of tiny elements. A plan cannot
 * look at its result and try again, so it has both sums, or else a kernel that can. */
static void expand(const ag_step *step, ag_tensor **out) {
    ag_tensor *x = step->in.at[0];
    uint32_t mask = (uint32_t)step->attr.at[0];
    if (x->level && ag_is_stored(x) && !ag_reduces_short_rows(x->type, mask) &&
        ag_suits_moments(x, mask, true)) {
        out[0] = ag_reshaped(ag_reduce_moments(x, mask, true).at[AG_MEAN], step->type[0]);
        return;
    }
    bool keepdims = step->type->rank == x->rank;
    double n = (double)ag_reduced_count(x->type, mask);
    ag_tensor *sum = ag_reduce(AG_SUM, x, mask, keepdims);
    ag_tensor *plain = out[0] = ag_is_complex(x->dtype)
                                    ? ag_complex(ag_div(ag_real(sum), n), ag_div(ag_imag(sum), n))
                                    : ag_div(sum, n);
    if (!x->level && is_finite(plain)) return;
    if (ag_is_complex(x->dtype)) {
        out[0] = ag_complex(ag_reduce_mean(ag_real(x), mask, keepdims),
                            ag_reduce_mean(ag_imag(x), mask, keepdims));
        return;
    }
    double share = ag_exact_share(n);
    ag_tensor *careful = ag_div(ag_reduce(AG_SUM, ag_mul(x, share), mask, keepdims), n * share);
    out[0] = ag_where(ag_eq(ag_sub(plain, plain), 0), plain, careful);
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    uint32_t mask = (uint32_t)p->step.attr.at[0];
    ag_tensor *share = ag_div(p->cotangent[0], (double)ag_reduced_count(p->in_type[0], mask));
    gradient[0] = ag_spread(share, p->in_type[0], mask);
}

ag_tensor *ag_reduce_mean(ag_tensor *x, uint32_t mask, bool keepdims) {
    static const ag_op op = {.name = "mean",
                             .rule = AG_SUM,
                             .expand = expand,
                             .push = ag_linear_push,
                             .pull = pull,
                             .pattern = ag_reduction_pattern,
                             .batch = ag_batch_leading};
    if (!x) return NULL;
    /* The mean of nothing is NaN, but its tangent is zero. */
    if (!x->count) return ag_div(ag_reduce(AG_SUM, x, mask, keepdims), 0.0);
    int64_t shape[AG_RANK_CAPACITY];
    return ag_apply(&op, AG_LIST(x), ag_reduced_type(x->type, mask, keepdims, shape),
                    AG_INTS(mask));
}
