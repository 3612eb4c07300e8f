/* Implements lines.h: chooses the panels for each kernel. The inner loops are in lines.inc. */
#include "kernels/index/lines.h"

#include "kernels/elementwise.h"
#include "kernels/index/elements.h"
#include "kernels/index/scatter_rows.h"
#include "kernels/move.h"
#include "kernels/parallel.h"
#include "kernels/reduce.h"

#include <complex.h>
#include <string.h>

#define CUMSUM_WIDTH 512
#define LONG_CHAIN 32
#define WIDE_COPY 4096
#define GATHER_WIDTH 1024
#define L2_BYTES (1 << 19)

/* A scatter looks at a sample from the front of each stretch of its indices, to see if they come in
 * runs. For runs shorter than SHORTEST_RUN, a missed branch at each end costs more than it saves.
 */
#define STRETCH 2048
#define SAMPLE 64
#define SHORTEST_RUN 12

/* Whether the lines of a panel have the same indices, as those of index_select do. */
static inline bool share_indices(const ag_panels *work, int64_t width) {
    return width > 1 && work->sideways[AG_INDICES] == 0;
}

static inline bool has_contiguous_rows(const ag_panels *work) {
    return work->sideways[AG_VALUES] == 1 && work->sideways[AG_RESULTS] == 1;
}

/* Asks for the row of `array` that an index a little after number j points at. */
static inline void prefetch_row(const ag_panels *work, char *const *panel, int64_t j, int array,
                                int64_t width) {
    int64_t later = ag_min64(j + AG_ROWS_AHEAD, work->length - 1);
    int64_t size = ag_dtype_size(work->array[AG_RESULTS]->dtype);
    int64_t i = ((const int64_t *)panel[AG_INDICES])[later * work->along[AG_INDICES]];
    if (ag_resolve_index(&i, work->range))
        ag_prefetch_row(panel[array], i * work->along[array] * size, width * size);
}

/* Whether a panel of whole rows has only short sums. Counting costs little beside adding rows. */
static bool has_few_repeats(const ag_panels *work, char *const *panel, uint8_t *count) {
    if (!share_indices(work, work->width)) return false;
    const int64_t length = work->length, range = work->range, stride = work->along[AG_INDICES];
    if (length > AG_SHORT_SUM * range) return false;
    /* In a long range, a first pass clears only the counts that are hit. */
    const bool clears_all = range <= AG_ALIGNMENT * length;
    if (clears_all) memset(count, 0, (size_t)range);
    for (int counting = clears_all; counting < 2; counting++)
        for (int64_t j = 0; j < length; j++) {
            int64_t i = ((const int64_t *)panel[AG_INDICES])[j * stride];
            if ((uint64_t)i >= (uint64_t)range && !ag_panel_index(work, &i)) return false;
            if ((count[i] = counting ? count[i] + 1 : 0) > AG_SHORT_SUM) return false;
        }
    return true;
}

/* For shared indices and contiguous rows of `width` elements. */
AG_INLINED void visit_rows(ag_element_visitor *visit, const ag_panels *work, char *const *panel,
                           ag_panel p, int64_t width, int pointed) {
    const int64_t length = work->length, range = work->range;
    p.width = width, p.sideways[AG_VALUES] = p.sideways[AG_RESULTS] = 1;
    for (int64_t j = 0; j < length; j++) {
        int64_t i = ((const int64_t *)p.data[AG_INDICES])[j * p.along[AG_INDICES]];
        if (__builtin_expect((uint64_t)i >= (uint64_t)range, 0) && !ag_panel_index(work, &i))
            return;
        if (width >= AG_SHORTEST_ROW) prefetch_row(work, panel, j, pointed, width);
        for (int64_t c = 0; c < width; c++) visit(&p, j, c, i);
    }
}

/* Visits each element of a panel, by the loop that suits it. The indices point into `pointed`. */
AG_INLINED void visit_panel(ag_element_visitor *visit, const ag_panels *work, char *const *panel,
                            ag_panel p, int pointed) {
    if (!share_indices(work, p.width) || !has_contiguous_rows(work)) {
        ag_visit_elements(visit, work, p, pointed == AG_VALUES ? AG_RESULTS : AG_VALUES);
        return;
    }
    /* A loop would cost more than the elements of a point do. */
    switch (p.width) {
    case 2: visit_rows(visit, work, panel, p, 2, pointed); break;
    case 3: visit_rows(visit, work, panel, p, 3, pointed); break;
    case 4: visit_rows(visit, work, panel, p, 4, pointed); break;
    default: visit_rows(visit, work, panel, p, p.width, pointed);
    }
}

/* Copies a panel's results of single precision to its wide sums, or back. Lines that are long
 * enough to have such sums are neighbours in the results. */
static void convert_panel(const ag_panels *work, const ag_panel *p, bool widens) {
    const ag_dtype single = work->array[AG_RESULTS]->dtype;
    const int64_t size = ag_dtype_size(single), along = p->along[AG_RESULTS];
    const int64_t rows = along == p->width ? 1 : work->range,
                  length = work->range / rows * p->width;
    ag_kernel *cast = widens ? ag_cast_kernel(AG_F32, AG_F64) : ag_cast_kernel(AG_F64, AG_F32);
    for (int64_t r = 0; r < rows; r++) {
        char *row[] = {(char *)p->scratch + 2 * r * length * size,
                       p->data[AG_RESULTS] + r * along * size};
        if (rows > 1) ag_prefetch_row(row[1], AG_ROWS_AHEAD * along * size, length * size);
        cast(length * size / (int64_t)sizeof(float), (char *[]){row[widens], row[!widens]}, 0);
    }
}

/* Running sums of short lines of f32 that follow each other without a gap. Converting them all by
 * vectors halves the time. Returns false for any other panel. */
static bool cumsum_in_wide_copy(const ag_panels *work, char *const *panel, int64_t width) {
    const int64_t length = work->length, step = work->along[AG_RESULTS], count = width * length;
    if (work->array[AG_RESULTS]->dtype != AG_F32 || width < AG_SHORTEST_ROW || count > WIDE_COPY ||
        work->along[AG_VALUES] != step || work->sideways[AG_VALUES] != length ||
        work->sideways[AG_RESULTS] != length)
        return false;
    double wide[WIDE_COPY];
    const int64_t start = step < 0 ? length - 1 : 0, back = start * (int64_t)sizeof(float);
    ag_cast_kernel(AG_F32, AG_F64)(count, (char *[]){panel[AG_VALUES] - back, (char *)wide}, 0);
    for (int64_t line = start; line < count; line += length) {
        double sum = 0;
#pragma GCC unroll 4
        for (int64_t j = 0; j < length; j++) wide[line + j * step] = sum += wide[line + j * step];
    }
    ag_cast_kernel(AG_F64, AG_F32)(count, (char *[]){(char *)wide, panel[AG_RESULTS] - back}, 0);
    return true;
}

static bool starts_with_runs(const int64_t *index, int64_t stride, int64_t count) {
    if (count < SAMPLE) return false;
    int changes = 0;
    for (int j = 1; j < SAMPLE && changes * SHORTEST_RUN < SAMPLE; j++)
        changes += index[j * stride] != index[(j - 1) * stride];
    return changes * SHORTEST_RUN < SAMPLE;
}

#define ELEMENT bool
#define TOTAL bool
#define NAME(name) name##_bool
#include "lines.inc"
#define ELEMENT uint64_t
#define TOTAL uint64_t
#define NAME(name) name##_i64
#include "lines.inc"
#define ELEMENT float
#define TOTAL double
#define NAME(name) name##_f32
#include "lines.inc"
#define ELEMENT double
#define TOTAL double
#define NAME(name) name##_f64
#include "lines.inc"
#define ELEMENT float complex
#define TOTAL double complex
#define NAME(name) name##_c64
#include "lines.inc"
#define ELEMENT double complex
#define TOTAL double complex
#define NAME(name) name##_c128
#include "lines.inc"

#define FOR_DTYPE(name, dtype)                                                                     \
    ((__typeof__(&name##_f32)[]){name##_bool, name##_i64, name##_f32, name##_f64, name##_c64,      \
                                 name##_c128}[dtype])

static int threads_for(const ag_array *indices) {
    return ag_threads_for(2 * ag_elements(indices->type));
}

bool ag_gather_array(const ag_array *x, const ag_array *index, int axis, const ag_array *out,
                     int64_t *bad) {
    int threads = threads_for(index);
    ag_panels work = ag_lay_out_panels(x, index, axis, out, GATHER_WIDTH);
    /* Indices that differ from line to line read their panel at random, so it should stay in L2. */
    int64_t fitting = L2_BYTES / ag_dtype_size(x->dtype) / ag_max64(x->shape[axis], 1) / 16 * 16;
    if (work.across > axis && work.sideways[AG_INDICES] && fitting >= 32)
        work.width = ag_min64(work.width, fitting);
    work.range = x->shape[axis];
    work.splits = true;
    work.visit = FOR_DTYPE(gather, out->dtype);
    return ag_visit_panels(&work, threads, bad);
}

/* Keeps the sums of a panel in L2 where it can. */
static int64_t widest_scatter(const ag_array *out, int axis) {
    return ag_max64(32768 / out->shape[axis] / 16 * 16, 32);
}

static int64_t panel_scratch(const ag_array *index, int axis, const ag_array *out) {
    if (ag_real_dtype(out->dtype) != AG_F32 || index->shape[axis] <= AG_SHORT_SUM) return 0;
    int64_t width = ag_lay_out_panels(index, index, axis, out, widest_scatter(out, axis)).width;
    return ag_round_up(2 * ag_dtype_size(out->dtype) * out->shape[axis] * width, AG_ALIGNMENT);
}

bool ag_scatter_goes_by_rows(const ag_array *source, const ag_array *index, int axis, ag_type out) {
    return ag_suits_scatter_rows(index, axis, out) && source->stride[out.rank - 1] == 1;
}

int64_t ag_scatter_scratch(const ag_array *source, const ag_array *index, int axis,
                           const ag_array *out, int threads) {
    return ag_scatter_goes_by_rows(source, index, axis, out->type)
               ? ag_scatter_rows_scratch(index, axis, out->type, threads)
               : threads * ag_min64(panel_scratch(index, axis, out), INT64_MAX / 2 / threads);
}

bool ag_scatter_array(const ag_array *source, const ag_array *index, int axis, const ag_array *out,
                      void *scratch, int threads, int64_t *bad) {
    threads = (int)ag_min64(threads, threads_for(index));
    ag_panels work = ag_lay_out_panels(source, index, axis, out,
                                       ag_shared_width(out, threads, widest_scatter(out, axis)));
    work.range = out->shape[axis];
    work.scratch_bytes = panel_scratch(index, axis, out);
    work.scratch = work.scratch_bytes ? scratch : NULL;
    work.visit = FOR_DTYPE(scatter, out->dtype);
    return ag_visit_panels(&work, threads, bad);
}

void ag_cumsum_array(const ag_array *x, int axis, bool backwards, const ag_array *out) {
    ag_array from = *x, to = *out;
    int threads = threads_for(x);
    ag_panels work =
        ag_lay_out_panels(&from, x, axis, &to, ag_shared_width(out, threads, CUMSUM_WIDTH));
    if (backwards) {
        from.data += (work.length - 1) * work.along[AG_VALUES] * ag_dtype_size(x->dtype);
        to.data += (work.length - 1) * work.along[AG_RESULTS] * ag_dtype_size(x->dtype);
        work.along[AG_VALUES] *= -1;
        work.along[AG_RESULTS] *= -1;
    }
    work.visit = FOR_DTYPE(cumsum, out->dtype);
    ag_visit_panels(&work, threads, NULL);
}
