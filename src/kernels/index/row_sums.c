/* Implements row_sums.h. */
#include "kernels/index/row_sums.h"

#include "kernels/index/lines.h"
#include "kernels/move.h"
#include "kernels/reduce.h"

bool ag_add_to_row_sums(const ag_array *source, const ag_array *index, int axis, int64_t range,
                        double *sums, int64_t *bad) {
    const ag_reducer *sum = ag_reducer_for(AG_SUM, source->dtype);
    const int64_t *at = (const int64_t *)index->data;
    int64_t count = index->shape[axis], width = ag_elements(index->type) / count;
    int64_t apart = index->stride[axis], row_bytes = width * (int64_t)sizeof *sums;
    const char *row = source->data;
    for (int64_t k = 0; k < count;
         k++, row += source->stride[axis] * ag_dtype_size(source->dtype)) {
        int64_t position = at[k * apart],
                later = at[ag_min64(k + AG_ROWS_AHEAD, count - 1) * apart];
        if (!ag_resolve_index(&position, range)) return *bad = position, false;
        if (ag_resolve_index(&later, range))
            ag_prefetch_row((const char *)sums, later * row_bytes, row_bytes);
        double *to = sums + position * width;
        if (width >= AG_SHORTEST_ROW)
            sum->fold_columns(1, width, row, to, 1);
        else
            for (int64_t j = 0; j < width; j++)
                to[j] +=
                    source->dtype == AG_F32 ? ((const float *)row)[j] : ((const double *)row)[j];
    }
    return true;
}
