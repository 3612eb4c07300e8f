/* A scatter of whole rows into a table of doubles, to which many calls add. */
#ifndef AG_KERNELS_INDEX_ROW_SUMS_H
#define AG_KERNELS_INDEX_ROW_SUMS_H

#include "kernels/array.h"

/* Each index along `axis` adds a contiguous row of `source`, f32 or f64, to one of the `range` rows
 * of `sums`. The axes before have size 1. If an index is out of range, sets `*bad` to it and
 * returns false. */
bool ag_add_to_row_sums(const ag_array *source, const ag_array *index, int axis, int64_t range,
                        double *sums, int64_t *bad);

#endif
