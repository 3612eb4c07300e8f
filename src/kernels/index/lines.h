/* Kernels that work along one axis: gather, scatter and running sums. Arrays have one rank, and
 * the output is row-major. */
#ifndef AG_KERNELS_INDEX_LINES_H
#define AG_KERNELS_INDEX_LINES_H

#include "kernels/array.h"

/* Rows from this length on are moved one at a time, by whole vectors. */
#define AG_SHORTEST_ROW 8

/* Makes an index count from the front. If it is out of range, leaves it and returns false. */
static inline bool ag_resolve_index(int64_t *index, int64_t range) {
    int64_t position = *index < 0 ? *index + range : *index;
    if ((uint64_t)position >= (uint64_t)range) return false;
    *index = position;
    return true;
}

/* `out` and `index` have one shape, and `x` differs from it only on `axis`. If an index is out of
 * range, sets `*bad` to it and returns false. */
bool ag_gather_array(const ag_array *x, const ag_array *index, int axis, const ag_array *out,
                     int64_t *bad);

int64_t ag_scatter_scratch(const ag_array *source, const ag_array *index, int axis,
                           const ag_array *out, int threads);

/* Whether ag_scatter_rows is to take the place of ag_scatter_array. The scratch serves either. */
bool ag_scatter_goes_by_rows(const ag_array *source, const ag_array *index, int axis, ag_type out);

/* The transpose of a gather: adds `source`, which has the shape of `index`, into `out`. */
bool ag_scatter_array(const ag_array *source, const ag_array *index, int axis, const ag_array *out,
                      void *scratch, int threads, int64_t *bad);

/* As ag_scatter_array, but each element takes the place of what is there, in the order of the
 * indices. If `greatest`, it does so only if it is greater or NaN; that takes i64, f32 and f64. */
bool ag_place_array(const ag_array *source, const ag_array *index, int axis, bool greatest,
                    const ag_array *out, int64_t *bad);

/* For i64, f32 and f64. */
void ag_cumsum_array(const ag_array *x, int axis, bool backwards, const ag_array *out);

#endif
