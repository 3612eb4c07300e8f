/* Implements lines.h: chooses how to walk the arrays and split them over threads. The inner loops
 * are in lines.inc. */
#include "kernels/index/lines.h"

#include "kernels/index/scatter_rows.h"
#include "kernels/move.h"
#include "kernels/parallel.h"
#include "kernels/reduce.h"

#include <complex.h>
#include <stdatomic.h>
#include <string.h>

#define CUMSUM_WIDTH 512

/* A scatter looks at a sample from the front of each stretch of its indices, to see if they come in
 * runs. For runs shorter than SHORTEST_RUN, a missed branch at each end costs more than it saves.
 */
#define STRETCH 2048
#define SAMPLE 64
#define SHORTEST_RUN 12

enum { VALUES, INDICES, OUT, ARRAYS };

/* The work is cut into panels: all of `axis`, by up to `width` elements of one other axis. */
typedef struct job {
    const ag_array *array[ARRAYS];
    int axis, across; /* `across` is -1 if panels are single lines */
    int64_t width;
    ag_range_task *share;  /* if not NULL, how threads share the indices of a single panel */
    int64_t length, range; /* of the axis in the indices, and in what they point into */
    int64_t along[ARRAYS], sideways[ARRAYS]; /* the strides of `axis` and `across` */
    void (*visit)(const struct job *, char *const *panel, int64_t width, void *scratch);
    char *scratch;
    int64_t scratch_bytes;
    atomic_llong *bad; /* stays 0, which is in range, unless an index is not */
} job;

static inline bool resolve(const job *work, int64_t *index) {
    if (ag_resolve_index(index, work->range)) return true;
    atomic_store_explicit(work->bad, *index, memory_order_relaxed);
    return false;
}

static inline bool moves_whole_rows(const job *work) {
    return work->width >= AG_SHORTEST_ROW && work->sideways[INDICES] == 0 &&
           work->sideways[VALUES] == 1 && work->sideways[OUT] == 1;
}

/* Asks for the row of `array` that an index a little after number j points at. */
static inline void prefetch_row(const job *work, char *const *panel, int64_t j, int array,
                                int64_t width) {
    int64_t later = ag_min64(j + AG_ROWS_AHEAD, work->length - 1);
    int64_t size = ag_dtype_size(work->array[OUT]->dtype);
    int64_t i = ((const int64_t *)panel[INDICES])[later * work->along[INDICES]];
    if (ag_resolve_index(&i, work->range))
        ag_prefetch_row(panel[array], i * work->along[array] * size, width * size);
}

/* Whether a panel of whole rows has only short sums. Counting costs little beside adding rows. */
static bool has_few_repeats(const job *work, char *const *panel, uint8_t *count) {
    if (work->width == 1 || work->sideways[INDICES]) return false;
    for (int counting = 0; counting < 2; counting++)
        for (int64_t j = 0; j < work->length; j++) {
            int64_t i = ((const int64_t *)panel[INDICES])[j * work->along[INDICES]];
            if (!resolve(work, &i)) return false;
            count[i] = counting ? count[i] + 1 : 0;
            if (count[i] > AG_SHORT_SUM) return false;
        }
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

static int64_t panels_on(const job *work, int d) {
    int64_t size = work->array[OUT]->shape[d];
    return d == work->axis ? 1 : d == work->across ? ag_ceil_div(size, work->width) : size;
}

static void visit_panels(const void *argument, int64_t begin, int64_t end, int thread) {
    const job *work = argument;
    const ag_array *out = work->array[OUT];
    int64_t at[AG_RANK_CAPACITY], count[AG_RANK_CAPACITY], rest = begin;
    for (int d = out->rank - 1; d >= 0; d--) {
        count[d] = panels_on(work, d);
        at[d] = rest % count[d];
        rest /= count[d];
    }
    for (int64_t k = begin; k < end; k++) {
        char *panel[ARRAYS];
        for (int a = 0; a < ARRAYS; a++) {
            const ag_array *array = work->array[a];
            int64_t offset = 0;
            for (int d = 0; d < out->rank; d++)
                offset += at[d] * array->stride[d] * (d == work->across ? work->width : 1);
            panel[a] = array->data + offset * ag_dtype_size(array->dtype);
        }
        int across = work->across;
        int64_t width =
            across < 0 ? 1 : ag_min64(work->width, out->shape[across] - at[across] * work->width);
        work->visit(work, panel, width,
                    work->scratch ? work->scratch + thread * work->scratch_bytes : NULL);
        for (int d = out->rank - 1; d >= 0 && ++at[d] == count[d]; d--) at[d] = 0;
    }
}

/* Panels run across the last axis after `axis`; short lines are also grouped by one before it. */
static job lay_out(const ag_array *values, const ag_array *indices, int axis, const ag_array *out,
                   int64_t width) {
    job work = {.array = {values, indices, out}, .axis = axis, .across = -1, .width = 1};
    work.length = indices->shape[axis];
    for (int d = work.length < 8 ? 0 : axis + 1; d < out->rank; d++)
        if (d != axis && out->shape[d] > 1) work.across = d;
    if (work.across >= 0) work.width = ag_min64(width, out->shape[work.across]);
    for (int a = 0; a < ARRAYS; a++) {
        work.along[a] = work.array[a]->stride[axis];
        work.sideways[a] = work.across < 0 ? 0 : work.array[a]->stride[work.across];
    }
    return work;
}

static int threads_for(const ag_array *indices) {
    return ag_threads_for(2 * ag_elements(indices->type));
}

/* One panel's stretch of the indices, for a thread. */
static void gather_stretch(const void *argument, int64_t begin, int64_t end, int thread) {
    job work = *(const job *)argument;
    char *panel[ARRAYS];
    (void)thread;
    for (int a = 0; a < ARRAYS; a++)
        panel[a] = work.array[a]->data +
                   (a == VALUES ? 0 : begin * work.along[a] * ag_dtype_size(work.array[a]->dtype));
    work.length = end - begin;
    work.visit(&work, panel, work.width, NULL);
}

static bool run(job *work, int threads, int64_t *bad) {
    int64_t panels = 1;
    for (int d = 0; d < work->array[OUT]->rank; d++) panels *= panels_on(work, d);
    atomic_llong found = 0;
    work->bad = &found;
    if (panels == 1 && work->share)
        ag_parallel_for(work->length, threads, work->share, work);
    else if (work->length)
        ag_parallel_for(panels, threads, visit_panels, work);
    work->bad = NULL;
    *bad = found;
    return found == 0;
}

/* Narrow enough that every thread gets a panel, if the last axis is all there is to share. */
static int64_t shared_width(const ag_array *out, int threads, int64_t most) {
    int64_t share = ag_ceil_div(out->shape[out->rank - 1], threads);
    return threads == 1 ? most : ag_min64(most, ag_max64(ag_round_up(share, 16), 16));
}

bool ag_gather_array(const ag_array *x, const ag_array *index, int axis, const ag_array *out,
                     int64_t *bad) {
    int threads = threads_for(index);
    job work = lay_out(x, index, axis, out, 1024);
    work.range = x->shape[axis];
    work.share = gather_stretch;
    work.visit = FOR_DTYPE(gather, out->dtype);
    return run(&work, threads, bad);
}

/* Keeps the sums of a panel in L2 where it can. */
static int64_t widest_scatter(const ag_array *out, int axis) {
    return ag_max64(32768 / out->shape[axis] / 16 * 16, 32);
}

static int64_t panel_scratch(const ag_array *index, int axis, const ag_array *out) {
    if (ag_real_dtype(out->dtype) != AG_F32 || index->shape[axis] <= AG_SHORT_SUM) return 0;
    int64_t width = lay_out(index, index, axis, out, widest_scatter(out, axis)).width;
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
    job work =
        lay_out(source, index, axis, out, shared_width(out, threads, widest_scatter(out, axis)));
    work.range = out->shape[axis];
    work.scratch_bytes = panel_scratch(index, axis, out);
    work.scratch = work.scratch_bytes ? scratch : NULL;
    work.visit = FOR_DTYPE(scatter, out->dtype);
    return run(&work, threads, bad);
}

void ag_cumsum_array(const ag_array *x, int axis, bool backwards, const ag_array *out) {
    ag_array from = *x, to = *out;
    int threads = threads_for(x);
    job work = lay_out(&from, x, axis, &to, shared_width(out, threads, CUMSUM_WIDTH));
    if (backwards) {
        from.data += (work.length - 1) * work.along[VALUES] * ag_dtype_size(x->dtype);
        to.data += (work.length - 1) * work.along[OUT] * ag_dtype_size(x->dtype);
        work.along[VALUES] *= -1;
        work.along[OUT] *= -1;
    }
    work.visit = FOR_DTYPE(cumsum, out->dtype);
    int64_t unused;
    run(&work, threads, &unused);
}
