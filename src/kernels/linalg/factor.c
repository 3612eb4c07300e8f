/* Implements factor.h: walks the batch and splits it over threads. The work on one matrix is in
 * factor.inc. */
#include "kernels/linalg/factor.h"

#include "kernels/capacity.h"
#include "kernels/linalg/batch.h"
#include "kernels/linalg/gemm.h"
#include "kernels/move.h"
#include "kernels/vendor/blas_buffers.h"
#include "kernels/vendor/serial.h"

#include <cblas.h>
#include <lapacke.h>
#include <tgmath.h>

/* Up to this side, plain loops are done before LAPACK has begun. */
#define SMALL_SIDE 8

/* The right sides of a solve are shared among threads in blocks of about this many. */
#define BLOCK_COLUMNS 128

/* `count` columns of n rows, which start `stride` elements apart. */
typedef struct {
    int64_t n, count, stride;
    char *data;
} right_sides;

static bool needs_copy(ag_matrix a, int64_t n) {
    return n > SMALL_SIDE && !ag_blas_layout_of(a, n, n).leading;
}

#define REAL float
#define DTYPE AG_F32
#define TYPED(name) name##_f32
#define LETTERED(prefix, name) prefix##s##name
#include "kernels/linalg/factor.inc"

#define REAL double
#define DTYPE AG_F64
#define TYPED(name) name##_f64
#define LETTERED(prefix, name) prefix##d##name
#include "kernels/linalg/factor.inc"

int64_t ag_factor_prepare(ag_factor_plan *plan, ag_factor_task task, const ag_array *a,
                          const ag_array *b) {
    int64_t n = a->shape[a->rank - 1], columns = task == AG_LOGDET ? 1 : b->shape[b->rank - 1];
    ag_matrix_batch batch;
    ag_matrix_batch_init(&batch, a, b);
    /* A small matrix is bound by the latency of its divisions. */
    double each = (double)n * (double)(n + 64) * (double)(columns + 2) / 2;
    plan->task = task;
    plan->work = ag_work_of_flops(each * (double)batch.count, a->dtype);
    plan->capacity = ag_thread_capacity(plan->work);
    int64_t bytes = task == AG_LU ? n * (int64_t)sizeof(lapack_int) : 0;
    if (task >= AG_SOLVE_UPPER && needs_copy(ag_first_matrix(a), n))
        bytes = n * n * ag_dtype_size(a->dtype);
    plan->thread_bytes = ag_round_up(bytes, AG_ALIGNMENT);
    return __builtin_mul_overflow(plan->capacity, plan->thread_bytes, &bytes) ? -1 : bytes;
}

/* An item is a matrix of the batch, or a block of its right sides. */
typedef struct {
    const ag_factor_plan *plan;
    ag_dtype dtype;
    ag_matrix a, b;
    right_sides out;
    int64_t out_elements, blocks;
    char *scratch;
    ag_matrix_batch batch;
} job;

static void perform_items(const void *opaque, int64_t begin, int64_t end, int thread) {
    const job *work = opaque;
    const ag_factor_plan *plan = work->plan;
    int64_t size = ag_dtype_size(work->dtype), offset[2];
    for (int64_t item = begin; item < end; item++) {
        int64_t member = item / work->blocks, column = item % work->blocks * work->out.count;
        ag_matrix_batch_offsets(&work->batch, member, offset);
        ag_matrix a = work->a, b = ag_matrix_from(work->b, 0, column, size);
        a.data += offset[0] * size;
        right_sides x = work->out;
        x.data += (member * work->out_elements + column) * size;
        x.count = ag_min64(x.count, x.stride - column);
        if (plan->task >= AG_SOLVE_UPPER)
            ag_movers()->of[work->dtype](
                x.n, x.count,
                &(ag_plane){(char *)b.data + offset[1] * size, b.row_stride, b.column_stride},
                &(ag_plane){x.data, x.stride, 1});
        (work->dtype == AG_F32 ? perform_f32 : perform_f64)(
            plan->task, a, &x, work->scratch + thread * plan->thread_bytes);
    }
}

bool ag_factor_run(const ag_factor_plan *plan, const ag_array *a, const ag_array *b, char *out,
                   char *scratch) {
    int64_t n = a->shape[a->rank - 1], columns = b->shape[b->rank - 1];
    job work;
    work.plan = plan, work.dtype = a->dtype, work.scratch = scratch;
    work.a = ag_first_matrix(a), work.b = ag_first_matrix(b);
    work.out = (right_sides){n, columns, columns, out};
    work.out_elements = plan->task == AG_LOGDET ? 1 : (n + (plan->task == AG_LU)) * columns;
    work.blocks = 1;
    if (plan->task >= AG_SOLVE_UPPER && columns > BLOCK_COLUMNS) {
        int64_t even_count = ag_round_up(ag_ceil_div(columns, BLOCK_COLUMNS), 2);
        work.out.count = ag_round_up(ag_ceil_div(columns, even_count), 8);
        work.blocks = ag_ceil_div(columns, work.out.count);
    }
    ag_matrix_batch_init(&work.batch, a, b);
    return ag_parallel_blas(n > SMALL_SIDE && plan->task != AG_LOGDET,
                            work.batch.count * work.blocks,
                            ag_threads_within(plan->capacity, plan->work), perform_items, &work);
}
