/* The terms are sorted by their row, so that each row is finished at once, by one thread. */
#include "kernels/scatter_rows.h"

#include "kernels/elementwise.h"
#include "kernels/lines.h"
#include "kernels/move.h"
#include "kernels/parallel.h"
#include "kernels/reduce.h"

#include <string.h>

#define SHORTEST_ROW 8
#define FEWEST_ROWS 8
#define BLOCK_BYTES 4096

typedef struct {
    ag_dtype dtype;
    ag_kernel *add;
    int64_t width, row_bytes, terms;
    ag_plane base;
    char *source, *out;
    const uint32_t *first; /* the terms of row i are those from first[i] to first[i + 1] */
    const uint32_t *term;  /* the row of `source` */
    int64_t source_step;
    char *totals; /* two rows for each thread */
} job;

static int64_t totals_bytes(int64_t row_bytes) { return ag_round_up(2 * row_bytes, AG_ALIGNMENT); }

int64_t ag_scatter_rows_scratch(const ag_array *source, const ag_array *index, int axis,
                                const ag_array *out, int threads) {
    int last = out->rank - 1;
    int64_t rows = out->shape[axis], width = out->shape[last], terms = index->shape[axis];
    bool suits = axis < last && rows * width == ag_elements(out->type) && rows >= FEWEST_ROWS &&
                 width >= SHORTEST_ROW && terms > 0 && terms <= UINT32_MAX &&
                 index->stride[last] == 0 && source->stride[last] == 1;
    if (!suits) return 0;
    return threads * totals_bytes(width * ag_dtype_size(out->dtype)) +
           (rows + 2 + terms) * (int64_t)sizeof(uint32_t);
}

static void add_terms(const job *work, int64_t begin, int64_t end, char *row) {
    for (int64_t k = begin; k < end; k++) {
        int64_t later = work->term[ag_min64(k + AG_ROWS_AHEAD, work->terms - 1)];
        ag_prefetch_row(work->source, later * work->source_step, work->row_bytes);
        work->add(work->width,
                  (char *[]){row, work->source + work->term[k] * work->source_step, row}, 0);
    }
}

/* Short sums in single precision, and the sum of those in double. */
static void add_many_terms(const job *work, int64_t begin, int64_t end, char *row, char *totals) {
    const ag_reducer *sum = ag_reducer_for(AG_SUM, AG_F32);
    int64_t numbers = work->row_bytes / (int64_t)sizeof(float);
    sum->start(numbers, totals);
    for (int64_t k = begin; k < end; k += AG_SHORT_SUM) {
        if (k > begin) memset(row, 0, (size_t)work->row_bytes);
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

/* A counting sort. `first` has room for rows + 2 numbers, and each term serves `uses` indices. */
static bool sort_terms(const ag_array *index, int axis, int64_t uses, int64_t rows,
                       uint32_t *restrict first, uint32_t *restrict term, int64_t *bad) {
    const int64_t *at = (const int64_t *)index->data;
    int64_t count = index->shape[axis], step = index->stride[axis];
    memset(first, 0, sizeof *first * (size_t)(rows + 2));
    for (int64_t j = 0; j < count; j++) {
        int64_t i = at[j * step];
        if (!ag_resolve_index(&i, rows)) return *bad = i, false;
        first[i + 2]++;
    }
    for (int64_t i = 2; i < rows; i++) first[i + 1] += first[i];
    for (int64_t j = 0, source = 0, used = 0; j < count; j++) {
        int64_t i = at[j * step];
        ag_resolve_index(&i, rows);
        term[first[i + 1]++] = (uint32_t)source;
        if (++used == uses) used = 0, source++;
    }
    return true;
}

bool ag_scatter_rows(const ag_array *base, const ag_array *source, const ag_array *index, int axis,
                     const ag_array *out, void *scratch, int threads, int64_t *bad) {
    int last = out->rank - 1;
    int64_t rows = out->shape[axis], width = out->shape[last], terms = index->shape[axis];
    int64_t size = ag_dtype_size(out->dtype);
    uint32_t *first = (uint32_t *)((char *)scratch + threads * totals_bytes(width * size));
    uint32_t *term = first + rows + 2;
    if (!sort_terms(index, axis, terms / source->shape[axis], rows, first, term, bad)) return false;
    job work = {.dtype = out->dtype,
                .add = ag_binary_kernel(AG_RULE_add, out->dtype),
                .width = width,
                .row_bytes = width * size,
                .terms = terms,
                .base = {base->data, base->stride[axis], base->stride[last]},
                .source = source->data,
                .source_step = source->stride[axis] * size,
                .out = out->data,
                .first = first,
                .term = term,
                .totals = scratch};
    threads = (int)ag_min64(threads, ag_threads_for((rows + terms) * width));
    ag_parallel_balanced(rows, threads, finish_rows, &work);
    return true;
}
