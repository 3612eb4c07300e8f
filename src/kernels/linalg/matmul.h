/* Batches of matrix products on strided arrays, split over threads. */
#ifndef AG_KERNELS_LINALG_MATMUL_H
#define AG_KERNELS_LINALG_MATMUL_H

#include "kernels/linalg/batch.h"
#include "kernels/linalg/gemm.h"

/* What is chosen once for operands of some shapes and strides. */
typedef struct {
    ag_gemm product; /* without its addresses */
    ag_gemm_kernel *kernel;
    bool exchanged; /* the product is b' a' */
    bool whole;     /* one product, on one thread, and not by OpenBLAS */
    ag_dtype dtype;
    int capacity;        /* of threads */
    int shares;          /* if not 0, c is tiled as for this many threads */
    int64_t work;        /* as ag_threads_for() counts it */
    int64_t parts, part; /* a long inner axis is cut into `parts` of length `part` */
    int64_t thread_bytes, scratch_bytes;
    ag_matrix_batch batch;
} ag_matmul_plan;

/* Fills a zeroed plan for a[..., m, k] and b[..., k, n], whose batch axes broadcast. They have one
 * type, which is not bool. If `packed`, b is one matrix, and comes as panels. */
void ag_matmul_prepare(ag_matmul_plan *plan, const ag_array *a, const ag_array *b, bool add,
                       bool packed);

/* Writes or adds the row-major product. `scratch` has plan->scratch_bytes aligned bytes. False if
 * BLAS has no memory. `later` must be NULL unless the plan is for one thread. */
bool ag_matmul_run(const ag_matmul_plan *plan, const char *a, const char *b, char *out,
                   char *scratch, ag_later_memory **later);

#endif
