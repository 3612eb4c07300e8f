/** @file
 * Ops that combine the elements along axes.
 *
 * Each result belongs to the operand's context. An op fails on an axis that is out of range or
 * repeated; negative axes count from the end. Only sum and mean take complex tensors.
 */
#ifndef AMBIGRAD_REDUCTIONS_H
#define AMBIGRAD_REDUCTIONS_H

#include "types.h"

/** The axes to reduce (all, if the count is -1), and whether they stay, with size 1. */
typedef struct {
    ag_ints axes;
    bool keepdims;
} ag_axes;
/** These axes, dropped from the result; the same, kept; and all axes, dropped. */
#define AG_AXES(...) AG_STRUCT_(ag_axes, AG_INTS(__VA_ARGS__), false)
#define AG_KEEP_AXES(...) AG_STRUCT_(ag_axes, AG_INTS(__VA_ARGS__), true)
#define AG_ALL_AXES AG_STRUCT_(ag_axes, {NULL, -1}, false)

/** @name Reductions. Sums of f32 are kept in f64. @{ */
AG_API ag_tensor *ag_sum(ag_tensor *x, ag_axes axes);
AG_API ag_tensor *ag_mean(ag_tensor *x, ag_axes axes);
AG_API ag_tensor *ag_prod(ag_tensor *x, ag_axes axes);
AG_API ag_tensor *ag_logsumexp(ag_tensor *x, ag_axes axes);
AG_API ag_tensor *ag_norm(ag_tensor *x, ag_axes axes); /**< Euclidean */
/** The sum of squared deviations over n - ddof. */
AG_API ag_tensor *ag_var(ag_tensor *x, ag_axes axes, int64_t ddof);
AG_API ag_tensor *ag_std(ag_tensor *x, ag_axes axes, int64_t ddof);
/** @} */

/** @name Extremes. NaN wins. Ties share the slope evenly; argmax and argmin take the first.
 * They fail on an empty axis. @{ */
AG_API ag_tensor *ag_max(ag_tensor *x, ag_axes axes);
AG_API ag_tensor *ag_min(ag_tensor *x, ag_axes axes);
AG_API ag_tensor *ag_argmax(ag_tensor *x, int axis, bool keepdims);
AG_API ag_tensor *ag_argmin(ag_tensor *x, int axis, bool keepdims);
/** @} */

/** @name Ops along one axis that keep the shape. @{ */
AG_API ag_tensor *ag_cumsum(ag_tensor *x, int axis);
AG_API ag_tensor *ag_cumprod(ag_tensor *x, int axis);
/** The running maximum. NaN wins, and the slope goes to the first of equals. */
AG_API ag_tensor *ag_cummax(ag_tensor *x, int axis);
/** log(cumsum(exp(x))), without overflow. */
AG_API ag_tensor *ag_logcumsumexp(ag_tensor *x, int axis);
AG_API ag_tensor *ag_softmax(ag_tensor *x, int axis);
AG_API ag_tensor *ag_log_softmax(ag_tensor *x, int axis);
/** (x - mean) / sqrt(biased variance + eps) over the last axis, without gain or bias. */
AG_API ag_tensor *ag_layer_norm(ag_tensor *x, double eps);
/** x / sqrt(mean square + eps) over the last axis, without gain. */
AG_API ag_tensor *ag_rms_norm(ag_tensor *x, double eps);
/** @} */

/** The mean over the rows of `logits` [N, C] of -log_softmax at each row's label, an i64 [N].
 * Fails on other shapes, or on a label that is not from 0 to C - 1. */
AG_API ag_tensor *ag_cross_entropy(ag_tensor *logits, ag_tensor *labels);
/** The same mean over the rows whose label is not `ignored`, which may be any integer. NaN if no
 * row is left. */
AG_API ag_tensor *ag_cross_entropy_ignoring(ag_tensor *logits, ag_tensor *labels, int64_t ignored);

#endif
