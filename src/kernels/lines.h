/* Kernels that work along one axis: gather, scatter and running sums. Arrays have one rank, and
 * the output is row-major. */
#ifndef AG_KERNELS_LINES_H
#define AG_KERNELS_LINES_H

#include "kernels/array.h"

/* `out` and `index` have one shape, and `x` differs from it only on `axis`. If an index is out of
 * range, sets `*bad` to it and returns false. */
bool ag_gather_array(const ag_array *x, const ag_array *index, int axis, const ag_array *out,
                     int64_t *bad);

/* The scratch memory of each thread of a scatter. */
int64_t ag_scatter_scratch(const ag_array *index, int axis, const ag_array *out);

/* The transpose of a gather: adds `source`, of the shape of `index`, to `out`. */
bool ag_scatter_array(const ag_array *source, const ag_array *index, int axis, const ag_array *out,
                      void *scratch, int threads, int64_t *bad);

/* For i64, f32 and f64. */
void ag_cumsum_array(const ag_array *x, int axis, bool backwards, const ag_array *out);

#endif
