/* Squares of roots. At 0 the chain rule cannot differentiate norm(x)^2, though it is smooth. So a
 * root that may be 0 remembers its radicand, whose derivatives its square then takes. */
#ifndef AG_OPS_ROOTS_H
#define AG_OPS_ROOTS_H

#include "ops/fused.h"

/* Returns `root`, which may be NULL, and notes that its square is `radicand`(in, attr), of one or
 * two operands and up to three words. The two may differ in axes of size 1. */
ag_tensor *ag_note_radicand(ag_tensor *root, ag_formula *radicand, ag_list in, ag_ints attr);

/* ag_fused for a formula that ends in a root. Where that is 0, the levels see its ops. */
ag_tensor *ag_fused_root(ag_formula *formula, ag_list in, ag_ints attr);

/* The radicands of sqrt, and of abs and hypot. */
ag_tensor *ag_radicand_of_sqrt(ag_list in, ag_ints attr);
ag_tensor *ag_sum_of_squares(ag_list in, ag_ints attr);

/* `square`, which was computed from a root that has a radicand, with the derivatives of that. */
ag_tensor *ag_as_radicand(ag_tensor *square, ag_tensor *root);

/* Its op has the value of its first input, to the bit, and the derivatives of its second. That is
 * right only while the two are equal. */
extern const ag_op ag_as_radicand_op;

#endif
