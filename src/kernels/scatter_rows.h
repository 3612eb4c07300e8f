/* A scatter of whole rows into a matrix, as in the gradient of an embedding. The arguments are
 * those of ag_scatter_array. */
#ifndef AG_KERNELS_SCATTER_ROWS_H
#define AG_KERNELS_SCATTER_ROWS_H

#include "kernels/array.h"

/* The scratch memory that it needs, or 0 if the arrays do not suit it. */
int64_t ag_scatter_rows_scratch(const ag_array *source, const ag_array *index, int axis,
                                const ag_array *out, int threads);

/* Sets `out` to the sum of `base` and what is scattered. */
bool ag_scatter_rows(const ag_array *base, const ag_array *source, const ag_array *index, int axis,
                     const ag_array *out, void *scratch, int threads, int64_t *bad);

#endif
