/** @file
 * Ops that move elements without changing them: views, copies, indexing and sorting.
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
/** As ag_pad(), but with copies of the end elements, with the axis mirrored in those, or with the
 * axis repeated. A margin may be wider than the axis. They also fail if they must pad an empty one.
 */
AG_API ag_tensor *ag_pad_edge(ag_tensor *x, int axis, int64_t before, int64_t after);
AG_API ag_tensor *ag_pad_reflect(ag_tensor *x, int axis, int64_t before, int64_t after);
AG_API ag_tensor *ag_pad_wrap(ag_tensor *x, int axis, int64_t before, int64_t after);
/** Zeros above (tril) or below (triu) diagonal `k` of the last two axes. */
AG_API ag_tensor *ag_tril(ag_tensor *x, int64_t k);
AG_API ag_tensor *ag_triu(ag_tensor *x, int64_t k);
/** Matrices with the last axis of `x` on their diagonals. */
AG_API ag_tensor *ag_diag_embed(ag_tensor *x);
/** @} */

/** @name Indexing by i64 tensors. Repeated indices add up, unless an op says otherwise. @{ */
/** result[i][j] = x[i][index[i][j]] for axis 1, and so on. `index` has the rank of `x`, and is no
 * larger on the other axes. */
AG_API ag_tensor *ag_gather(ag_tensor *x, ag_tensor *index, int axis);
/** The slices of `x` that the vector `index` lists. */
AG_API ag_tensor *ag_index_select(ag_tensor *x, ag_tensor *index, int axis);
/** `x` with each element of `source` added where ag_gather() would read it. */
AG_API ag_tensor *ag_scatter_add(ag_tensor *x, ag_tensor *index, ag_tensor *source, int axis);
/** `x` with each slice of `source` added where ag_index_select() would read it. */
AG_API ag_tensor *ag_index_add(ag_tensor *x, ag_tensor *index, ag_tensor *source, int axis);
/** As ag_scatter_add(), but it overwrites. Of a repeated index, the last wins. */
AG_API ag_tensor *ag_scatter(ag_tensor *x, ag_tensor *index, ag_tensor *source, int axis);
/** As ag_scatter_add(), but it keeps the greatest, of `x` too. NaN wins, and ties share the slope.
 * Fails on complex tensors. */
AG_API ag_tensor *ag_scatter_max(ag_tensor *x, ag_tensor *index, ag_tensor *source, int axis);
/** @} */

/** @name Order. NaN is the greatest number, and among equals the first comes first, in both
 * directions. A slope goes with its element. These fail on complex tensors. @{ */
AG_API ag_tensor *ag_sort(ag_tensor *x, int axis, bool descending);
/** The positions from which ag_sort() takes its elements. */
AG_API ag_tensor *ag_argsort(ag_tensor *x, int axis, bool descending);
/** Sets `*values` to the `k` greatest elements, the greatest first, and `*indices` to their
 * positions. Either pointer may be NULL. Fails unless `k` is from 0 to the size of the axis, and
 * then sets both to NULL. */
AG_API ag_code ag_topk(ag_tensor *x, int64_t k, int axis, ag_tensor **values, ag_tensor **indices);
/** For each element of `x`, the first place in the ascending vector `sorted` at which it could be
 * inserted; if `right`, the last. The order of `sorted` is not checked. */
AG_API ag_tensor *ag_searchsorted(ag_tensor *sorted, ag_tensor *x, bool right);
/** @} */

#endif
