/* A scatter of whole rows into a table of doubles, to which many calls add. */
#ifndef AG_KERNELS_INDEX_ROW_SUMS_H
#define AG_KERNELS_INDEX_ROW_SUMS_H

#include "kernels/array.h"
#include "kernels/isa.h"

/* Each index along `axis` adds a contiguous row of `source`, f32 or f64, to that row of `sums`. The
 * axes before have size 1. If an index is out of range, sets `*bad` to it and returns false. */
typedef bool ag_row_summer(const ag_array *source, const ag_array *index, int axis,
                           const ag_array *sums, int64_t *bad);

typedef struct {
    ag_row_summer *add;
} ag_row_sum_table;
AG_DECLARE_PER_ISA(ag_row_sum_table, ag_row_sums)

#endif
