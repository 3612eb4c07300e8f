/* Compiles the kernel of index/row_sums.h for one instruction set. */
#include "kernels/index/row_sums.h"

#include "kernels/index/lines.h"
#include "kernels/move.h"
#include "widen.h"

/* A smaller table stays in L2, where the rows of neighbouring indices overlap by themselves. */
#define PREFETCH_FROM (512 << 10)

AG_INLINE void add_row(const bool single, int64_t width, const void *row, double *sum) {
    const float *floats = row;
    const double *doubles = row;
    int64_t k = 0;
    for (; k + lanes_f64 <= width; k += lanes_f64)
        store_f64(sum + k, load_f64(sum + k) +
                               (single ? load_widened_f32(floats + k) : load_f64(doubles + k)));
    for (; k < width; k++) sum[k] += single ? floats[k] : doubles[k];
}

AG_INLINE bool add_rows(const bool single, const ag_array *source, const ag_array *index, int axis,
                        const ag_array *sums, int64_t *bad) {
    const int64_t *at = (const int64_t *)index->data, apart = index->stride[axis];
    const int64_t count = index->shape[axis], range = sums->shape[axis];
    const int64_t width = ag_elements(sums->type) / range,
                  row_bytes = width * (int64_t)sizeof(double);
    const int64_t source_bytes = source->stride[axis] * ag_dtype_size(source->dtype);
    const char *row = source->data;
    double *table = (double *)sums->data;
    for (int64_t k = 0; k < count; k++, row += source_bytes) {
        int64_t position = at[k * apart];
        if (!ag_resolve_index(&position, range)) return *bad = position, false;
        if (range * row_bytes >= PREFETCH_FROM && k + AG_ROWS_AHEAD < count) {
            int64_t later = at[(k + AG_ROWS_AHEAD) * apart];
            if (ag_resolve_index(&later, range))
                ag_prefetch_row(sums->data, later * row_bytes, row_bytes);
        }
        add_row(single, width, row, table + position * width);
    }
    return true;
}

static bool add(const ag_array *source, const ag_array *index, int axis, const ag_array *sums,
                int64_t *bad) {
    return source->dtype == AG_F32 ? add_rows(true, source, index, axis, sums, bad)
                                   : add_rows(false, source, index, axis, sums, bad);
}

const ag_row_sum_table AG_ISA_NAME(ag_row_sums) = {add};
