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

AG_INLINE bool add_rows(const bool single, const int64_t width, const ag_array *source,
                        const ag_array *index, int axis, const ag_array *sums, int64_t *bad) {
    const int64_t *at = (const int64_t *)index->data, apart = index->stride[axis];
    const int64_t count = index->shape[axis], range = sums->shape[axis];
    const int64_t row_bytes = width * (int64_t)sizeof(double);
    const int64_t source_bytes = source->stride[axis] * ag_dtype_size(source->dtype);
    const char *row = source->data;
    double *table = (double *)sums->data;
    for (int64_t k = 0; k < count; k++, row += source_bytes) {
        int64_t position = at[k * apart];
        if (!ag_resolve_index(&position, range)) return *bad = position, false;
        if (width >= AG_SHORTEST_ROW && range * row_bytes >= PREFETCH_FROM &&
            k + AG_ROWS_AHEAD < count) {
            int64_t later = at[(k + AG_ROWS_AHEAD) * apart];
            if (ag_resolve_index(&later, range))
                ag_prefetch_row(sums->data, later * row_bytes, row_bytes);
        }
        add_row(single, width, row, table + position * width);
    }
    return true;
}

/* A loop would cost more than the elements of a short row do, so those widths are constants. */
AG_INLINE bool add_any_rows(const bool single, const ag_array *source, const ag_array *index,
                            int axis, const ag_array *sums, int64_t *bad) {
    int64_t width = ag_elements(sums->type) / sums->shape[axis];
    switch (width) {
    case 1: return add_rows(single, 1, source, index, axis, sums, bad);
    case 2: return add_rows(single, 2, source, index, axis, sums, bad);
    case 3: return add_rows(single, 3, source, index, axis, sums, bad);
    case 4: return add_rows(single, 4, source, index, axis, sums, bad);
    default: return add_rows(single, width, source, index, axis, sums, bad);
    }
}

static bool add(const ag_array *source, const ag_array *index, int axis, const ag_array *sums,
                int64_t *bad) {
    return source->dtype == AG_F32 ? add_any_rows(true, source, index, axis, sums, bad)
                                   : add_any_rows(false, source, index, axis, sums, bad);
}

const ag_row_sum_table AG_ISA_NAME(ag_row_sums) = {add};
