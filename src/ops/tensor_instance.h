/* The generic scalar instantiated on tensors, which makes its slopes differentiable to any order.
 * All tensors given have one floating dtype, real or complex, and the results have it too. A
 * result may have any shape that broadcasts to the op's. */
#ifndef AG_OPS_TENSOR_INSTANCE_H
#define AG_OPS_TENSOR_INSTANCE_H

#include "kernels/elementwise.h"

/* Derivative AG_COMPILED_ORDER + 1 of a unary rule that is no step. */
ag_tensor *ag_expand_unary_order(ag_unary_rule rule, ag_tensor *x);

/* The value of a helper of the rules, such as gaussian, by its number in scalar/instance.h. */
ag_tensor *ag_expand_helper(int id, ag_tensor *x);

/* `t` times the partial derivative of y = rule(a, b) by a, and by b. Those of a, b and y that the
 * op's list entry does not name are NULL. A parametric rule reads a and b, and has only the first.
 */
ag_tensor *ag_binary_da(ag_binary_rule rule, ag_tensor *a, ag_tensor *b, ag_tensor *y,
                        ag_tensor *t);
ag_tensor *ag_binary_db(ag_binary_rule rule, ag_tensor *a, ag_tensor *b, ag_tensor *y,
                        ag_tensor *t);

/* Whether a root or a size, which may be NULL, is being differentiated where it may be 0. */
bool ag_shows_cusp(ag_tensor *size);

/* The `slope` by x of such a size, with an infinite derivative where the size is 0. */
ag_tensor *ag_cusp(ag_tensor *size, ag_tensor *x, ag_tensor *slope);

#endif
