/* The three ops whose forward rule applies the op to two new sets of operands, so that order k
 * would take 2^k of them. Each gets its higher derivatives from an identity instead. */
#include "dual/restated.h"

#include "ops/reduce_ops.h"
#include "ops/view_ops.h"

#include <math.h>

bool ag_is_restated(const ag_op *op, unsigned varied) {
    if (op->family != AG_BINARY) return op == &ag_product_op;
    return op->rule == AG_RULE_hypot || (op->rule == AG_RULE_pow && varied == 3);
}

/* a^b is a^c exp((b - c) log a), where c is the value of b. */
static ag_tensor *power(ag_tensor *a, ag_tensor *b, ag_tensor *c) {
    ag_tensor *change = ag_where(ag_isfinite(c), ag_sub(b, c), 0);
    return ag_chain(ag_pow(a, c), ag_exp(ag_chain(change, ag_log(a))));
}

/* The scale keeps the squares in range. An infinite radius has constant slopes. */
static ag_tensor *radius(ag_tensor *a, ag_tensor *b, ag_tensor *y) {
    ag_tensor *scale = ag_inverse_scale(ag_where(ag_eq(y, 0), 1, y), 0);
    ag_tensor *root = ag_sqrt(ag_add(ag_square(ag_mul(a, scale)), ag_square(ag_mul(b, scale))));
    return ag_where(ag_eq(y, INFINITY), 0, ag_div(root, scale));
}

/* Of the factors on the last axis but one, by halves. */
static ag_tensor *product(ag_tensor *x) {
    if (!x) return NULL;
    int axis = x->rank - 2;
    if (x->shape[axis] == 1) return x;
    int64_t half = x->shape[axis] / 2;
    ag_tensor *y = product(ag_mul(ag_narrowed(x, axis, 0, half), ag_narrowed(x, axis, half, half)));
    return x->shape[axis] % 2 ? ag_mul(y, ag_narrowed(x, axis, 2 * half, 1)) : y;
}

ag_tensor *ag_restated(const ag_level *level, const ag_step *step, ag_tensor *y) {
    ag_tensor *const *x = step->in.at;
    if (step->op == &ag_product_op) return product(x[0]);
    return step->op->rule == AG_RULE_pow ? power(x[0], x[1], ag_unwrap(level, x[1]))
                                         : radius(x[0], x[1], y);
}
