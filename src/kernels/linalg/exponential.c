/* Implements exponential.h: walks the batch, and makes each matrix or group a jet. */
#include "kernels/linalg/exponential.h"

#include "kernels/capacity.h"
#include "kernels/vendor/blas_buffers.h"

#include <string.h>

/* Past this side, a product on its own fills the vectors better than one in lanes. */
#define LONGEST_SIDE_IN_LANES 8

int64_t ag_exponential_prepare(ag_exponential_plan *plan, ag_type type, int directions) {
    int64_t n = type.shape[type.rank - 1], count = ag_product(type.shape, type.rank - 2);
    if (directions > AG_MOST_DIRECTIONS || n > 1 << 18) return -1;
    *plan = (ag_exponential_plan){type.dtype, directions, n, .matrix_bytes = ag_group_bytes(n * n)};
    if (n > LONGEST_SIDE_IN_LANES || !ag_suits_lanes(type.dtype, n, count)) {
        ag_gemm product = {n, n, n, {NULL, n, 1}, {NULL, n, 1}, .c_stride = n};
        plan->gemm = ag_gemm_choose(type.dtype, &product);
        plan->matrix_bytes = ag_round_up(n * n * ag_dtype_size(type.dtype), AG_ALIGNMENT);
        plan->thread_bytes = ag_gemm_scratch(type.dtype, &product);
    }
    plan->thread_bytes += AG_JETS_OF_EXPONENTIAL * plan->matrix_bytes << directions;
    double each = 8.0 * (double)((n + 16) * n * n) * (1 << directions);
    plan->work = ag_work_of_flops(each * (double)count, type.dtype);
    plan->capacity = (int)ag_min64(count, ag_thread_capacity(plan->work));
    int64_t bytes;
    return __builtin_mul_overflow(plan->capacity, plan->thread_bytes, &bytes) ? -1 : bytes;
}

typedef struct {
    const ag_exponential_plan *plan;
    const ag_matrices *in;
    int64_t group; /* the matrices of an item */
    char *out, *scratch;
} job;

static void exponentiate_items(const void *opaque, int64_t begin, int64_t end, int thread) {
    const job *work = opaque;
    const ag_exponential_plan *plan = work->plan;
    ag_exponentiator *exponentiate =
        ag_real_dtype(plan->dtype) == AG_F32 ? ag_exponentiators()->f32 : ag_exponentiators()->f64;
    int64_t n = plan->n, bytes = n * n * ag_dtype_size(plan->dtype), count = 1;
    char *jet = work->scratch + thread * plan->thread_bytes;
    for (int64_t first = begin * work->group; first < end * work->group; first += work->group) {
        memset(jet, 0, plan->matrix_bytes << plan->directions);
        for (int k = 0; k <= plan->directions; k++) {
            char *matrix = jet + (1 << k) / 2 * plan->matrix_bytes;
            if (plan->gemm)
                ag_matrix_copy(plan->dtype, ag_matrix_at(&work->in[k], first), n, n, matrix);
            else
                count = ag_load_group(&work->in[k], first, matrix);
        }
        const char *result = exponentiate(plan, jet);
        if (plan->gemm)
            memcpy(work->out + first * bytes, result, bytes);
        else
            ag_store_group(plan->dtype, result, n * n, count, work->out + first * bytes);
    }
}

bool ag_exponential_run(const ag_exponential_plan *plan, const ag_array *in, char *out,
                        char *scratch) {
    ag_matrices matrices[AG_MOST_DIRECTIONS + 1];
    ag_matrices_init(matrices, in, in);
    for (int k = 1; k <= plan->directions; k++) ag_matrices_init(&matrices[k], &in[k], in);
    job work = {plan, matrices, plan->gemm ? 1 : ag_group_size(plan->dtype), out, scratch};
    return ag_parallel_blas(
        ag_gemm_calls_blas(plan->gemm), ag_ceil_div(matrices->batch.count, work.group),
        ag_threads_within(plan->capacity, plan->work), exponentiate_items, &work);
}
