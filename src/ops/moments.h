/* The kernel of kernels/moments.h as an op, through which mean, var, std and norm take their values
 * and their slopes on long lines. A plan shares equal calls, so all those of one tensor cost one
 * pass together. The op has no derivative. */
#ifndef AG_OPS_MOMENTS_H
#define AG_OPS_MOMENTS_H

#include "kernels/moments.h"
#include "ops/rules.h"

extern const ag_op ag_moments_op;

/* With the reduced axes kept; NULL after an error. */
typedef struct {
    ag_tensor *at[AG_MOMENTS];
} ag_moments;

/* Whether no rules will see `x`, and the kernel is faster on it than a formula that can fuse. */
bool ag_suits_moments(const ag_tensor *x, uint32_t mask, bool centred);

ag_moments ag_reduce_moments(ag_tensor *x, uint32_t mask, bool centred);

#endif
