/* The least-squares fit of a polynomial, by Horner's rule over all points at once. */
#include "models.h"

ag_tensor *polynomial_misfit(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *i = in.at[1];
    ag_tensor *t = ag_sub(ag_div(ag_mul(i, 2), ag_count(i) - 1), 1), *y = ag_zeros_like(t);
    for (int64_t k = ag_count(x); k-- > 0;) y = ag_add(ag_mul(y, t), ag_at(x, k));
    return ag_mul(0.5, ag_sum(ag_square(ag_sub(ag_sign(t), y)), AG_ALL_AXES));
}
