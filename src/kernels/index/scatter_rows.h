/* A scatter of whole rows into a matrix, as in the gradient of an embedding. */
#ifndef AG_KERNELS_INDEX_SCATTER_ROWS_H
#define AG_KERNELS_INDEX_SCATTER_ROWS_H

#include "kernels/array.h"

/* The contiguous rows that are scattered, one for each index. */
typedef struct {
    char *table;
    int64_t stride;      /* between its rows, in elements */
    const int64_t *pick; /* the row for each index, or NULL for one after the other */
    char *weight;        /* a real factor for each index, or NULL */
    bool chain;          /* the product with it is chain, and not mul */
} ag_rows;

/* Whether `out` is one matrix, and `index` picks whole rows of it that are worth sorting. */
bool ag_suits_scatter_rows(const ag_array *index, int axis, ag_type out);

int64_t ag_scatter_rows_scratch(const ag_array *index, int axis, ag_type out, int threads);

/* As ag_scatter_array, with `rows` for its source. */
bool ag_scatter_rows(const ag_array *base, ag_rows rows, const ag_array *index, int axis,
                     const ag_array *out, void *scratch, int threads, int64_t *bad);

#endif
