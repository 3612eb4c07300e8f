/* Implements decompose.h: walks the batch, and lays out the workspaces of decompose.inc. */
#include "kernels/linalg/decompose.h"

#include "kernels/capacity.h"
#include "kernels/vendor/blas_buffers.h"
#include "kernels/vendor/serial.h"

#include <lapacke.h>
#include <string.h>
#include <tgmath.h>

#define REFLECTORS_AT_ONCE 32

/* One matrix for LAPACK. Its copy `a`, and `u` and `vh`, are column-major. QR keeps q in `u`,
 * and the triangles of its block reflectors in `vh`. */
typedef struct {
    lapack_int m, n, work_length;
    void *a, *u, *vh, *work, *real_work, *integer_work;
    char *result[3];
} lapack_call;

#define TEMPLATE "kernels/linalg/decompose.inc"
#include "kernels/linalg/each_type.inc"

/* The least workspace that syevd, heevd or gesdd documents, and room for reflectors in blocks. */
static double work_length(ag_decomposition kind, double m, double n) {
    double blocks = 64 * (2 * n + (kind == AG_SVD ? m : 0) + 65);
    return blocks + (kind == AG_EIGH ? 2 * n * n : kind == AG_SVD ? 4 * n * n : 0);
}

/* Lays a call's arrays out from `scratch` on, if that is not NULL. Returns their bytes. */
static int64_t lay_out(lapack_call *call, ag_decomposition kind, ag_dtype dtype, int64_t m,
                       int64_t n, char *scratch) {
    *call =
        (lapack_call){(lapack_int)m, (lapack_int)n, (lapack_int)work_length(kind, m, n), .a = NULL};
    bool svd = kind == AG_SVD, real_work = ag_is_complex(dtype) && kind != AG_QR;
    void **array[] = {&call->a,    &call->u,         &call->vh,
                      &call->work, &call->real_work, &call->integer_work};
    const int64_t elements[] = {m * n,
                                kind == AG_EIGH ? 0 : m * n,
                                svd ? n * n : REFLECTORS_AT_ONCE * n,
                                call->work_length,
                                real_work ? (svd ? (m + 3 * n) * n : n * n) + 4 * n + 1 : 0,
                                2 * (8 * n + 3)};
    int64_t bytes = 0;
    for (int k = 0; k < 6; k++) {
        if (scratch) *array[k] = scratch + bytes;
        bytes += ag_round_up(elements[k] * ag_dtype_size(dtype), AG_ALIGNMENT);
    }
    return bytes;
}

int64_t ag_decomposition_prepare(ag_decomposition_plan *plan, ag_decomposition kind,
                                 const ag_array *a) {
    int64_t m = a->shape[a->rank - 2], n = a->shape[a->rank - 1];
    int64_t count = ag_product(a->shape, a->rank - 2);
    if (2 * work_length(kind, m, n) + 2.0 * m * n > INT32_MAX) return -1;
    plan->kind = kind;
    /* Even one lane is done with a small matrix before LAPACK is. */
    plan->in_lanes = ag_suits_lanes(a->dtype, m, m <= 6 ? INT64_MAX : count);
    double each = (double)(m + 32) * (double)(n * n) * (kind == AG_QR ? 2 : 16);
    plan->work = ag_work_of_flops(each * (double)count, a->dtype);
    plan->capacity = (int)ag_min64(count, ag_thread_capacity(plan->work));
    plan->thread_bytes = plan->in_lanes ? ag_group_bytes(4 * m * n)
                                        : lay_out(&(lapack_call){0}, kind, a->dtype, m, n, NULL);
    return plan->capacity * plan->thread_bytes;
}

typedef struct {
    const ag_decomposition_plan *plan;
    ag_matrices a;
    const ag_array *out;
    int64_t elements[3]; /* of each result of one matrix */
    char *scratch;
} job;

static char *result_of(const job *work, int k, int64_t member) {
    return work->out[k].data + member * work->elements[k] * ag_dtype_size(work->out[k].dtype);
}

static void decompose_matrices(const void *opaque, int64_t begin, int64_t end, int thread) {
    static void (*const decompose[])(ag_decomposition, const lapack_call *) = {
        [AG_F32] = decompose_f32, decompose_f64, decompose_c64, decompose_c128};
    const job *work = opaque;
    const ag_matrices *a = &work->a;
    ag_decomposition kind = work->plan->kind;
    lapack_call call;
    lay_out(&call, kind, a->dtype, a->rows, a->columns,
            work->scratch + thread * work->plan->thread_bytes);
    int threads = ag_begin_serial();
    for (int64_t member = begin; member < end; member++) {
        ag_matrix_copy(a->dtype, ag_matrix_transposed(ag_matrix_at(a, member)), a->columns, a->rows,
                       call.a);
        for (int k = 0; k < ag_results_of(kind); k++) call.result[k] = result_of(work, k, member);
        decompose[a->dtype](kind, &call);
    }
    ag_end_serial(threads);
}

static void decompose_groups(const void *opaque, int64_t begin, int64_t end, int thread) {
    const job *work = opaque;
    const ag_matrices *a = &work->a;
    ag_decomposition kind = work->plan->kind;
    ag_lane_decomposer *decompose =
        a->dtype == AG_F32 ? ag_lane_decomposers()->f32 : ag_lane_decomposers()->f64;
    int64_t lanes = ag_group_size(a->dtype), bytes = ag_group_bytes(a->rows * a->columns);
    char *vectors = work->scratch + thread * work->plan->thread_bytes;
    char *result[] = {vectors + bytes, vectors + 2 * bytes, vectors + 3 * bytes};
    for (int64_t first = begin * lanes; first < end * lanes; first += lanes) {
        int64_t count = ag_load_group(a, first, vectors);
        decompose(kind, a->rows, a->columns, vectors, result);
        for (int k = 0; k < ag_results_of(kind); k++)
            ag_store_group(a->dtype, result[k], work->elements[k], count,
                           result_of(work, k, first));
    }
}

bool ag_decomposition_run(const ag_decomposition_plan *plan, const ag_array *a, const ag_array *out,
                          char *scratch) {
    job work = {plan, .out = out, .scratch = scratch};
    ag_matrices_init(&work.a, a, a);
    for (int k = 0; k < ag_results_of(plan->kind); k++)
        work.elements[k] = ag_elements(ag_inner_type(out[k].type, a->rank - 2));
    int threads = ag_threads_within(plan->capacity, plan->work);
    int64_t count = work.a.batch.count;
    if (!plan->in_lanes) return ag_parallel_blas(true, count, threads, decompose_matrices, &work);
    ag_parallel_for(ag_ceil_div(count, ag_group_size(a->dtype)), threads, decompose_groups, &work);
    return true;
}
