/* Implements row_sums.h. */
#include "kernels/index/row_sums.h"

#include "kernels/index/lines.h"
#include "kernels/move.h"
#include "kernels/reduce.h"

/* A loop or a call would cost more than the elements of so short a row do. */
static inline __attribute__((always_inline)) bool
add_short_rows(bool single, int width, const ag_array *source, const ag_array *index, int axis,
               int64_t range, double *restrict sums, int64_t *bad) {
    const int64_t *at = (const int64_t *)index->data;
    const int64_t count = index->shape[axis], apart = index->stride[axis];
    const int64_t stride = source->stride[axis];
    const void *restrict rows = source->data;
    for (int64_t k = 0; k < count; k++) {
        int64_t position = at[k * apart];
        if ((uint64_t)position >= (uint64_t)range && !ag_resolve_index(&position, range))
            return *bad = position, false;
        for (int j = 0; j < width; j++)
            sums[position * width + j] += single ? ((const float *)rows)[k * stride + j]
                                                 : ((const double *)rows)[k * stride + j];
    }
    return true;
}

#define OF_WIDTH(width)                                                                            \
    (source->dtype == AG_F32                                                                       \
         ? add_short_rows(true, width, source, index, axis, range, sums, bad)                      \
         : add_short_rows(false, width, source, index, axis, range, sums, bad))

bool ag_add_to_row_sums(const ag_array *source, const ag_array *index, int axis, int64_t range,
                        double *sums, int64_t *bad) {
    const ag_reducer *sum = ag_reducer_for(AG_SUM, source->dtype);
    const int64_t *at = (const int64_t *)index->data;
    int64_t count = index->shape[axis], width = ag_elements(index->type) / count;
    switch (width) {
    case 1: return OF_WIDTH(1);
    case 2: return OF_WIDTH(2);
    case 3: return OF_WIDTH(3);
    case 4: return OF_WIDTH(4);
    default:
        if (width < AG_SHORTEST_ROW) return OF_WIDTH((int)width);
    }
    int64_t apart = index->stride[axis], row_bytes = width * (int64_t)sizeof *sums;
    const char *row = source->data;
    for (int64_t k = 0; k < count;
         k++, row += source->stride[axis] * ag_dtype_size(source->dtype)) {
        int64_t position = at[k * apart],
                later = at[ag_min64(k + AG_ROWS_AHEAD, count - 1) * apart];
        if (!ag_resolve_index(&position, range)) return *bad = position, false;
        if (ag_resolve_index(&later, range))
            ag_prefetch_row((const char *)sums, later * row_bytes, row_bytes);
        sum->fold_columns(1, width, row, sums + position * width, 1);
    }
    return true;
}
