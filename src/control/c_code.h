/* What foreign code and scalar code share: each is a user's C from a vector of doubles to a tensor
 * of them, which a plan calls each time that it runs. */
#ifndef AG_CONTROL_C_CODE_H
#define AG_CONTROL_C_CODE_H

#include "control/higher_order.h"

/* Checks the sizes that a user gives for code from a vector of doubles to a tensor of them. */
bool ag_check_flat_sizes(ag_ctx *ctx, const char *op, int64_t inputs, ag_type result);

/* The elements of a step's inputs in order, as one f64 vector. Fails unless there are `n`. */
ag_tensor *ag_flat_operand(const ag_step *step, int64_t n);

/* The payload for the steps of one call of `f`, an ag_labelled_fn of `bytes`. In a recording it is
 * a copy, which remembers the present state of the user's data. NULL on failure. */
void *ag_with_user_state(ag_ctx *ctx, ag_fn *f, size_t bytes);

/* One of a step's siblings at `x`: the value, or with a seed some first derivative. */
typedef ag_tensor *ag_sibling(const ag_step *step, ag_tensor *x, ag_tensor *seed);

/* For the `digest` hook of C code whose first operand is x. `value` is NULL if it is unknown, and
 * `seeds` is the length of a seed. */
uint64_t ag_code_digest(const ag_step *step, ag_tensor *value, ag_sibling *sibling, int64_t seeds);

#endif
