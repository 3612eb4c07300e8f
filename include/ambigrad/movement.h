/** @file
 * Ops that move elements without changing them: views, copies and indexing.
 *
 * Each result belongs to the operands' context. Negative axes and indices count from the end. An
 * op fails on an axis or index out of range, on shapes that do not fit, or past AG_MAX_RANK.
 */
#ifndef AMBIGRAD_MOVEMENT_H
#define AMBIGRAD_MOVEMENT_H

#include "types.h"

/** @name Views, which share the memory of `x`. @{ */
/** One size may be -1. Copies only if strides cannot express the new shape. */
AG_API ag_tensor *ag_reshape(ag_tensor *x, ag_ints shape);
AG_API ag_tensor *ag_broadcast_to(ag_tensor *x, ag_ints shape);
/** Axis k of the result is axis `axes[k]` of `x`. */
AG_API ag_tensor *ag_permute(ag_tensor *x, ag_ints axes);
AG_API ag_tensor *ag_transpose(ag_tensor *x, int axis0, int axis1);
/** Fails unless the axis has size 1. */
AG_API ag_tensor *ag_squeeze(ag_tensor *x, int axis);
AG_API ag_tensor *ag_unsqueeze(ag_tensor *x, int axis);
AG_API ag_tensor *ag_flip(ag_tensor *x, int axis);
/** Fails unless all `length` elements from `start` on exist. */
AG_API ag_tensor *ag_narrow(ag_tensor *x, int axis, int64_t start, int64_t length);
/** Python's x[start:stop:step]; bounds past either end are clipped, so INT64_MAX is "the end".
 * Fails if `step` is 0. */
AG_API ag_tensor *ag_slice(ag_tensor *x, int axis, int64_t start, int64_t stop, int64_t step);
/** x[index] on the first axis. */
AG_API ag_tensor *ag_at(ag_tensor *x, int64_t index);
/** The diagonal of the last two axes. */
AG_API ag_tensor *ag_diagonal(ag_tensor *x);
/** @} */

/** @name Copies. @{ */
/** The same value in new, row-major memory. */
AG_API ag_tensor *ag_copy(ag_tensor *x);
/** Joins tensors along an existing axis. An empty list has no context, and just gives NULL. */
AG_API ag_tensor *ag_cat(ag_list parts, int axis);
/** Joins tensors of one shape along a new axis. */
AG_API ag_tensor *ag_stack(ag_list parts, int axis);
AG_API ag_tensor *ag_roll(ag_tensor *x, int64_t shift, int axis);
/** Adds zeros at both ends of an axis. Fails on a negative width. */
AG_API ag_tensor *ag_pad(ag_tensor *x, int axis, int64_t before, int64_t after);
/** Zeros above (tril) or below (triu) diagonal `k` of the last two axes. */
AG_API ag_tensor *ag_tril(ag_tensor *x, int64_t k);
AG_API ag_tensor *ag_triu(ag_tensor *x, int64_t k);
/** Matrices with the last axis of `x` on their diagonals. */
AG_API ag_tensor *ag_diag_embed(ag_tensor *x);
/** @} */

/** @name Indexing by i64 tensors. Repeated indices add up. @{ */
/** result[i][j] = x[i][index[i][j]] for axis 1, and so on. `index` has the rank of `x`, and is no
 * larger on the other axes. */
AG_API ag_tensor *ag_gather(ag_tensor *x, ag_tensor *index, int axis);
/** The slices of `x` that the vector `index` lists. */
AG_API ag_tensor *ag_index_select(ag_tensor *x, ag_tensor *index, int axis);
/** `x` with each element of `source` added where ag_gather() would read it. */
AG_API ag_tensor *ag_scatter_add(ag_tensor *x, ag_tensor *index, ag_tensor *source, int axis);
/** `x` with each slice of `source` added where ag_index_select() would read it. */
AG_API ag_tensor *ag_index_add(ag_tensor *x, ag_tensor *index, ag_tensor *source, int axis);
/** @} */

#endif
