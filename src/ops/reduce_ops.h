/* The primitive reductions. Axes are a mask in which bit 0 is the last axis. They pass NULL on. */
#ifndef AG_OPS_REDUCE_OPS_H
#define AG_OPS_REDUCE_OPS_H

#include "ops/fused.h"

/* One for each ag_reduction. */
extern const ag_op ag_reduction_ops[];

/* The differentiable product, along the last axis but one. */
extern const ag_op ag_product_op;

/* The type of a reduction of `type`; `shape` is room for AG_RANK_CAPACITY sizes. */
ag_type ag_reduced_type(ag_type type, uint32_t mask, bool keepdims, int64_t *shape);

/* How many elements meet in each result. */
int64_t ag_reduced_count(ag_type type, uint32_t mask);

/* Whether the axes are the last ones, and make rows that a fused loop can reduce and then use. */
bool ag_reduces_short_rows(ag_type type, uint32_t mask);

/* Takes no bools, and complex numbers only in a sum. A product is not differentiable this way. */
ag_tensor *ag_reduce(ag_reduction how, ag_tensor *x, uint32_t mask, bool keepdims);

/* These leave the range only where the result does, and are differentiable. A mean takes floating
 * tensors, and a product real ones and i64. */
ag_tensor *ag_reduce_mean(ag_tensor *x, uint32_t mask, bool keepdims);
ag_tensor *ag_reduce_product(ag_tensor *x, uint32_t mask, bool keepdims);

/* The largest power of two that is at most 1 / n. */
double ag_exact_share(double n);

/* The transpose of a sum of `source`. */
ag_tensor *ag_spread(ag_tensor *y, ag_type source, uint32_t mask);

/* A result, or its cotangent, with the reduced axes of `source` put back. */
ag_tensor *ag_with_axes(ag_tensor *y, ag_type source, uint32_t mask);

/* The hooks of a reduction that states one thing for both modes: each element's slope. */
void ag_push_slopes(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                    ag_tensor **out_tangent);
void ag_pull_slopes(const ag_pull *p, ag_tensor **gradient);
#define AG_BY_SLOPES .push = ag_push_slopes, .pull = ag_pull_slopes, .reads = ag_reads_all

/* The `reach` hook of a reduction on which every element has an effect. */
void ag_reach_of_reduction(const ag_pull *p, const ag_steepness *steepness, ag_tensor **reach);

/* These keep the axes. The sum of squares, the variance, their roots and all their slopes overflow
 * and underflow only where the result does. */
ag_tensor *ag_reduce_squares(ag_tensor *x, uint32_t mask, bool root);
ag_tensor *ag_reduce_variance(ag_tensor *x, uint32_t mask, int64_t ddof, bool root);
ag_tensor *ag_reduce_exponentials(ag_tensor *x, uint32_t mask); /* logsumexp */

/* The first element of each line, as a constant. Measuring from it loses nothing to a large offset,
 * and gives exact zeros for equal elements. */
ag_tensor *ag_first_of(ag_tensor *x, uint32_t mask);

/* The maximum as a constant, for a formula out of which it cancels; 0 if there is none. */
ag_tensor *ag_peak(ag_tensor *x, uint32_t mask);

/* 1 / size as a constant, with the size kept between `least` and the ends of the normal numbers. */
ag_tensor *ag_inverse_scale(ag_tensor *size, double least);

/* Where `x` equals its maximum or minimum `best`, or is NaN. */
ag_tensor *ag_ties(ag_tensor *x, ag_tensor *best);

#endif
