/* Ops said in other ops, for Taylor mode. It is cheap where the forward rules, followed from op to
 * op, soon come back to the same ops on the same operands. These pass NULL on. */
#ifndef AG_DUAL_RESTATED_H
#define AG_DUAL_RESTATED_H

#include "core/level.h"

/* For the derivative of a unary rule, such as tanh'': the same function, from the formula of the
 * rule's slope. Its shape broadcasts to the step's. */
ag_tensor *ag_derivative_formula(const ag_step *step);

/* Whether the rule of `op` would branch into ever more ops, if the inputs in the mask vary. */
bool ag_is_restated(const ag_op *op, unsigned varied);

/* For such a step with the result `y`, on wrappers of `level`: a tensor that has the same
 * derivatives there. */
ag_tensor *ag_restated(const ag_level *level, const ag_step *step, ag_tensor *y);

#endif
