/* The primitive reductions. Axes are a mask in which bit 0 is the last axis. They pass NULL on. */
#ifndef AG_OPS_REDUCE_OPS_H
#define AG_OPS_REDUCE_OPS_H

#include "ops/fused.h"

/* The type of a reduction of `type`; `shape` is room for AG_RANK_CAPACITY sizes. */
ag_type ag_reduced_type(ag_type type, uint32_t mask, bool keepdims, int64_t *shape);

/* How many elements meet in each result. */
int64_t ag_reduced_count(ag_type type, uint32_t mask);

/* Takes no bools, and complex numbers only in a sum. A product is not differentiable this way. */
ag_tensor *ag_reduce(ag_reduction how, ag_tensor *x, uint32_t mask, bool keepdims);

/* The Euclidean norm, keeping the axes. */
ag_tensor *ag_reduce_norm(ag_tensor *x, uint32_t mask);

/* Where `x` equals its maximum or minimum `best`, or is NaN. */
ag_tensor *ag_ties(ag_tensor *x, ag_tensor *best);

#endif
