/* What foreign code and scalar code share: each is a user's C from a vector of doubles to a tensor
 * of them, which a plan calls each time that it runs. */
#ifndef AG_CONTROL_C_CODE_H
#define AG_CONTROL_C_CODE_H

#include "control/higher_order.h"

/* Checks the sizes that a user gives for code from a vector of doubles to a tensor of them. */
bool ag_check_flat_sizes(ag_ctx *ctx, const char *op, int64_t inputs, ag_type result);

/* Each input of a step as an f64 vector, in an array that the context owns. Fails unless they have
 * `n` elements in all. */
ag_tensor **ag_flat_operands(const ag_step *step, int64_t n);

/* The elements of a step's inputs in order, as one f64 vector. Fails unless there are `n`. */
ag_tensor *ag_flat_operand(const ag_step *step, int64_t n);

/* A new function with the fields of `f`, an ag_labelled_fn of `bytes`. NULL on failure. */
void *ag_copy_of_code(ag_ctx *ctx, const ag_fn *f, size_t bytes);

/* The payload for the steps of one call of `f`, an ag_labelled_fn of `bytes`. In a recording it is
 * a copy, which remembers the present state of the user's data. NULL on failure. */
void *ag_with_user_state(ag_ctx *ctx, ag_fn *f, size_t bytes);

/* Whether a step on x may find its first derivative in the run that gives its value. Nothing then
 * differentiates that derivative by x, and nothing looks at the step or compares the bits of its
 * value with those of a plain run. */
bool ag_may_run_once(const ag_step *step);

/* Matrices times vectors, or their transposes, with the same leading axes. An exact zero wins. */
ag_tensor *ag_slopes_times(ag_tensor *matrix, ag_tensor *v, bool transposed);

/* One of a step's siblings at `x`: the value, or with a seed some first derivative. */
typedef ag_tensor *ag_sibling(const ag_step *step, ag_tensor *x, ag_tensor *seed);

/* For the `digest` hook of C code whose first operand is x. `value` is NULL if it is unknown, and
 * `seeds` is the length of a seed. */
uint64_t ag_code_digest(const ag_step *step, ag_tensor *value, ag_sibling *sibling, int64_t seeds);

#endif
