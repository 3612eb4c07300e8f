/* The terms are sorted by their row, so that each row is finished at once, by one thread. */
#include "kernels/index/scatter_rows.h"

#include "kernels/elementwise.h"
#include "kernels/index/add_multiple.h"
#include "kernels/index/lines.h"
#include "kernels/move.h"
#include "kernels/parallel.h"
#include "kernels/reduce.h"

#include <string.h>

#define FEWEST_ROWS 8
#define BLOCK_BYTES 4096

typedef struct {
    ag_dtype dtype;
    ag_kernel *add;
    int64_t width, row_bytes, terms;
    ag_plane base;
    ag_rows source;
    char *out;
    const uint32_t *first; /* the terms of row i are those from first[i] to first[i + 1] */
    const uint32_t *term;  /* the number of its index */
    char *totals;          /* two rows for each thread */
} job;

static int64_t totals_bytes(int64_t row_bytes) { return ag_round_up(2 * row_bytes, AG_ALIGNMENT); }

bool ag_suits_scatter_rows(const ag_array *index, int axis, ag_type out) {
    int last = out.rank - 1;
    int64_t rows = out.shape[axis], width = out.shape[last], terms = index->shape[axis];
    return axis < last && rows * width == ag_elements(out) && rows >= FEWEST_ROWS &&
           width >= AG_SHORTEST_ROW && terms > 0 && terms <= UINT32_MAX && index->stride[last] == 0;
}

int64_t ag_scatter_rows_scratch(const ag_array *index, int axis, ag_type out, int threads) {
    return threads * totals_bytes(out.shape[out.rank - 1] * ag_dtype_size(out.dtype)) +
           (out.shape[axis] + 2 + index->shape[axis]) * (int64_t)sizeof(uint32_t);
}

/* In elements. */
static inline int64_t offset_of(const ag_rows *rows, int64_t term) {
    return (rows->pick ? rows->pick[term] : term) * rows->stride;
}

static inline int64_t term_at(const job *work, int64_t k) {
    return work->term[ag_min64(k, work->terms - 1)];
}

static void add_terms(const job *work, int64_t begin, int64_t end, char *row) {
    const ag_rows from = work->source;
    ag_add_multiple *add_multiple =
        work->dtype == AG_F32 ? ag_add_multiples()->f32 : ag_add_multiples()->f64;
    int64_t size = ag_dtype_size(work->dtype);
    for (int64_t k = begin; k < end; k++) {
        /* A row can be asked for only once its pick has arrived. */
        int64_t term = work->term[k], distant = term_at(work, k + 3L * AG_ROWS_AHEAD);
        if (from.pick) __builtin_prefetch(from.pick + distant);
        if (from.weight) __builtin_prefetch(from.weight + distant * size);
        ag_prefetch_row(from.table, offset_of(&from, term_at(work, k + AG_ROWS_AHEAD)) * size,
                        work->row_bytes);
        char *x = from.table + offset_of(&from, term) * size;
        if (from.weight)
            add_multiple(work->width, from.weight + term * size, from.chain, x, row);
        else
            work->add(work->width, (char *[]){row, x, row}, 0);
    }
}

/* Short sums in single precision, and the sum of those in double. */
static void add_many_terms(const job *work, int64_t begin, int64_t end, char *row, char *totals) {
    const ag_reducer *sum = ag_reducer_for(AG_SUM, AG_F32);
    int64_t numbers = work->row_bytes / (int64_t)sizeof(float);
    sum->start(numbers, totals);
    /* The base goes in alone: a large one would swallow the first terms. */
    sum->fold_columns(1, numbers, row, totals, 1);
    for (int64_t k = begin; k < end; k += AG_SHORT_SUM) {
        memset(row, 0, (size_t)work->row_bytes);
        add_terms(work, k, ag_min64(k + AG_SHORT_SUM, end), row);
        sum->fold_columns(1, numbers, row, totals, 1);
    }
    ag_cast_kernel(AG_F64, AG_F32)(numbers, (char *[]){totals, row}, 0);
}

static void finish_rows(const void *argument, int64_t begin, int64_t end, int thread) {
    const job *work = argument;
    int64_t block = ag_ceil_div(BLOCK_BYTES, work->row_bytes);
    for (int64_t i = begin, copied = begin; i < end; i++) {
        char *row = work->out + i * work->row_bytes;
        if (i == copied) {
            ag_plane base = work->base;
            base.data += i * base.row * ag_dtype_size(work->dtype);
            copied = ag_min64(i + block, end);
            ag_movers()->of[work->dtype](copied - i, work->width, &base,
                                         &(ag_plane){row, work->width, 1});
        }
        int64_t from = work->first[i], to = work->first[i + 1];
        if (to - from > AG_SHORT_SUM && ag_real_dtype(work->dtype) == AG_F32)
            add_many_terms(work, from, to, row,
                           work->totals + thread * totals_bytes(work->row_bytes));
        else
            add_terms(work, from, to, row);
    }
}

/* A counting sort. `first` has room for rows + 2 numbers. */
static bool sort_terms(const ag_array *index, int axis, int64_t rows, uint32_t *restrict first,
                       uint32_t *restrict term, int64_t *bad) {
    const int64_t *at = (const int64_t *)index->data;
    int64_t count = index->shape[axis], stride = index->stride[axis];
    memset(first, 0, sizeof *first * (size_t)(rows + 2));
    for (int64_t j = 0; j < count; j++) {
        int64_t i = at[j * stride];
        if (!ag_resolve_index(&i, rows)) return *bad = i, false;
        first[i + 2]++;
    }
    for (int64_t i = 2; i < rows; i++) first[i + 1] += first[i];
    for (int64_t j = 0; j < count; j++) {
        int64_t i = at[j * stride];
        ag_resolve_index(&i, rows);
        term[first[i + 1]++] = (uint32_t)j;
    }
    return true;
}

bool ag_scatter_rows(const ag_array *base, ag_rows rows, const ag_array *index, int axis,
                     const ag_array *out, void *scratch, int threads, int64_t *bad) {
    int last = out->rank - 1;
    int64_t range = out->shape[axis], width = out->shape[last], terms = index->shape[axis];
    int64_t size = ag_dtype_size(out->dtype);
    uint32_t *first = (uint32_t *)((char *)scratch + threads * totals_bytes(width * size));
    uint32_t *term = first + range + 2;
    if (!sort_terms(index, axis, range, first, term, bad)) return false;
    job work = {.dtype = out->dtype,
                .add = ag_binary_kernel(AG_RULE_add, out->dtype),
                .width = width,
                .row_bytes = width * size,
                .terms = terms,
                .base = {base->data, base->stride[axis], base->stride[last]},
                .source = rows,
                .out = out->data,
                .first = first,
                .term = term,
                .totals = scratch};
    threads = (int)ag_min64(threads, ag_threads_for((range + terms) * width));
    ag_parallel_balanced(range, threads, finish_rows, &work);
    return true;
}
