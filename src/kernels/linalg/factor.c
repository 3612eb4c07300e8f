/* Implements factor.h: walks the batch and splits it over threads. The work on one matrix is in
 * factor.inc, and that on a group in lanes in elimination.inc. */
#include "kernels/linalg/factor.h"

#include "kernels/capacity.h"
#include "kernels/linalg/blocked.h"
#include "kernels/vendor/blas_buffers.h"
#include "kernels/vendor/serial.h"

#include <cblas.h>
#include <lapacke.h>
#include <tgmath.h>

/* The right sides of a solve are shared among threads in blocks of about this many. */
#define BLOCK_COLUMNS 128

#define LOG_OF_TWO 0.693147180559945309

static bool substitutes_in_blocks(ag_dtype dtype, int64_t columns) {
    return ag_is_real_float(dtype) && columns > 1;
}

static bool needs_copy(ag_matrix a, int64_t n) { return !ag_blas_layout_of(a, n, n).leading; }

#define TEMPLATE "kernels/linalg/factor.inc"
#include "kernels/linalg/each_type.inc"

#define ROW(type)                                                                                  \
    { eliminate_##type, perform_##type, spoil_if_indefinite_##type }
static const struct {
    void (*eliminate)(ag_factor_task task, ag_system s);
    void (*perform)(ag_factor_task task, ag_system s);
    void (*spoil_if_indefinite)(int64_t n, char *factor);
} typed[] = {[AG_F32] = ROW(f32), ROW(f64), ROW(c64), ROW(c128)};

void ag_eliminate(ag_dtype dtype, ag_factor_task task, ag_system system) {
    typed[dtype].eliminate(task, system);
}

static int64_t scratch_of_one(ag_factor_task task, const ag_array *a, int64_t n, int64_t columns) {
    if (n <= AG_SMALL_SIDE || ag_gives_number(task)) return 0;
    if (task == AG_LU) return n * (int64_t)sizeof(lapack_int);
    if (substitutes_in_blocks(a->dtype, columns)) return ag_blocks_scratch(a->dtype, n, columns);
    return needs_copy(ag_first_matrix(a), n) ? n * n * ag_dtype_size(a->dtype) : 0;
}

int64_t ag_factor_prepare(ag_factor_plan *plan, ag_factor_task task, const ag_array *a,
                          const ag_array *b) {
    int64_t n = a->shape[a->rank - 1], columns = ag_gives_number(task) ? 0 : b->shape[b->rank - 1];
    ag_matrix_batch batch;
    ag_matrix_batch_init(&batch, a, b);
    /* A small matrix is bound by the latency of its divisions. */
    double each = (double)n * (double)(n + 64) * (double)(columns + 2) / 2;
    plan->task = task;
    plan->in_lanes = columns && ag_suits_lanes(a->dtype, ag_max64(n, columns), batch.count);
    plan->work = ag_work_of_flops(each * (double)batch.count, a->dtype);
    plan->capacity = ag_thread_capacity(plan->work);
    int64_t bytes = plan->in_lanes ? ag_group_bytes((n + 1) * (n + columns))
                                   : scratch_of_one(task, a, n, columns);
    plan->thread_bytes = ag_round_up(bytes, AG_ALIGNMENT);
    return __builtin_mul_overflow(plan->capacity, plan->thread_bytes, &bytes) ? -1 : bytes;
}

typedef struct {
    const ag_factor_plan *plan;
    ag_matrices a, b; /* x begins as b */
    int64_t n, out_elements;
    int64_t blocks, block_columns;
    char *out, *scratch;
} job;

static bool starts_from_b(ag_factor_task task) {
    return ag_has_right_side(task) || !ag_reads_lu(task);
}

static char *result_of(const job *work, int64_t member) {
    return work->out + member * work->out_elements * ag_dtype_size(work->a.dtype);
}

/* An item is a matrix of the batch, or a block of its right sides. */
static void perform_items(const void *opaque, int64_t begin, int64_t end, int thread) {
    const job *work = opaque;
    ag_factor_task task = work->plan->task;
    ag_dtype dtype = work->a.dtype;
    int64_t size = ag_dtype_size(dtype), columns = work->b.columns;
    for (int64_t item = begin; item < end; item++) {
        int64_t member = item, column = 0;
        if (work->blocks > 1)
            member = item / work->blocks, column = item % work->blocks * work->block_columns;
        ag_system s = {work->n,
                       ag_min64(work->block_columns, columns - column),
                       ag_matrix_at(&work->a, member),
                       {result_of(work, member) + column * size, columns, 1},
                       work->scratch + thread * work->plan->thread_bytes};
        if (starts_from_b(task)) {
            ag_matrix b = ag_matrix_from(ag_matrix_at(&work->b, member), 0, column, size);
            if (s.n > AG_SMALL_SIDE && ag_is_of_cholesky(task)) b = ag_matrix_transposed(b);
            ag_movers()->of[dtype](
                s.n, s.count, &(ag_plane){(char *)b.data, b.row_stride, b.column_stride}, &s.x);
        }
        typed[dtype].perform(task, s);
        if (task == AG_CHOLESKY) typed[dtype].spoil_if_indefinite(s.n, s.x.data);
    }
}

static void perform_groups(const void *opaque, int64_t begin, int64_t end, int thread) {
    const job *work = opaque;
    ag_factor_task task = work->plan->task;
    ag_dtype dtype = work->a.dtype;
    int64_t n = work->n, columns = work->b.columns, lanes = ag_group_size(dtype);
    char *a = work->scratch + thread * work->plan->thread_bytes;
    char *x = a + ag_group_bytes((n + 1) * n);
    for (int64_t first = begin * lanes, count = 0; first < end * lanes; first += lanes) {
        if (task > AG_CHOLESKY) count = ag_load_group(&work->a, first, a);
        if (starts_from_b(task)) count = ag_load_group(&work->b, first, x);
        ag_elimination_of(dtype)->in_lanes(
            task, (ag_system){n, columns, {a, n, 1}, {x, columns, 1}, NULL});
        ag_store_group(dtype, x, work->out_elements, count, result_of(work, first));
        for (int64_t k = 0; task == AG_CHOLESKY && k < count; k++)
            typed[dtype].spoil_if_indefinite(n, result_of(work, first + k));
    }
}

bool ag_factor_run(const ag_factor_plan *plan, const ag_array *a, const ag_array *b, char *out,
                   char *scratch) {
    ag_factor_task task = plan->task;
    job work;
    work.plan = plan, work.out = out, work.scratch = scratch;
    ag_matrices_init(&work.a, a, b);
    ag_matrices_init(&work.b, b, a);
    if (task == AG_LU) ag_transpose_matrices(&work.b);
    int64_t n = work.n = work.a.columns, columns = work.b.columns, count = work.a.batch.count;
    work.out_elements = ag_gives_number(task) ? 1 : (n + (task == AG_LU)) * columns;
    int threads = ag_threads_within(plan->capacity, plan->work);
    if (plan->in_lanes) {
        ag_parallel_for(ag_ceil_div(count, ag_group_size(a->dtype)), threads, perform_groups,
                        &work);
        return true;
    }
    work.blocks = 1, work.block_columns = columns;
    if (task >= AG_SOLVE_UPPER && columns > BLOCK_COLUMNS) {
        int64_t even_count = ag_round_up(ag_ceil_div(columns, BLOCK_COLUMNS), 2);
        work.block_columns = ag_round_up(ag_ceil_div(columns, even_count), 16);
        work.blocks = ag_ceil_div(columns, work.block_columns);
    }
    return ag_parallel_blas(n > AG_SMALL_SIDE && !ag_gives_number(task), count * work.blocks,
                            threads, perform_items, &work);
}
