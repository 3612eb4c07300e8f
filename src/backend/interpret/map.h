/* Single elementwise ops on strided arrays. They allocate nothing, and use threads if that pays. */
#ifndef AG_BACKEND_INTERPRET_MAP_H
#define AG_BACKEND_INTERPRET_MAP_H

#include "kernels/elementwise.h"

/* Runs a kernel on `count` arrays, of which the first `inputs` broadcast to the shape of the last.
 * A NULL array is a NULL argument. An output overlaps an input only if it is the same array. */
void ag_map_arrays(ag_kernel *kernel, bool heavy, const ag_array *const *array, int inputs,
                   int count);

/* Copies, with broadcasting and a cast. */
void ag_copy_array(const ag_array *from, const ag_array *to);

/* Sets every element to zero. */
void ag_clear_array(const ag_array *to);

/* The stride that `x` has on `axis` when it is broadcast to `rank` axes. */
static inline int64_t ag_broadcast_stride(const ag_array *x, int rank, int axis) {
    int own = axis - (rank - x->rank);
    return own < 0 || x->shape[own] == 1 ? 0 : x->stride[own];
}

/* Lists the axes of `x` from the largest stride to the smallest; broadcast ones stay in place. */
void ag_memory_order(const ag_array *x, int *order);

/* Whether `x` walks through the axes [first, end) of `type` as through one, by `*run_stride`. */
bool ag_walks_as_one(const ag_array *x, ag_type type, int first, int end, int64_t *run_stride);

#endif
