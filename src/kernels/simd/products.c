/* Matrix products in f32 and f64: compiles gemm.inc and gemv.inc for one instruction set. */
#include "kernels/linalg/gemm.h"

#include "kernels/prefetch.h"
#include "shuffle.h"
#include "typed.h"

#include <stdlib.h>

/* A tile of AG_GEMM_ROWS by this many vectors fills the registers. */
#define TILE_VECTORS (AG_VECTOR_BYTES == 64 ? 4 : 2)
/* The rows of a tile that is at most half as wide. */
#define NARROW_ROWS 8

#define L1_BYTES ((int64_t)AG_GEMM_L1_BYTES)

/* What a tile does besides its sums: each step stores its row of b at `at`, or fetches a cache line
 * from there. */
typedef struct {
    enum { IDLE, PACKS, FETCHES } kind;
    char *at;
    int64_t stride;
} side_job;

/* The rows or the columns of a matrix, whichever are contiguous. */
static inline ag_upcoming upcoming_matrix(ag_matrix x, int64_t rows, int64_t columns,
                                          int64_t size) {
    if (x.column_stride == 1)
        return (ag_upcoming){x.data, rows, x.row_stride * size, columns * size, 0};
    if (x.row_stride != 1) return (ag_upcoming){0};
    return (ag_upcoming){x.data, columns, x.column_stride * size, rows * size, 0};
}

static inline bool has_fetches(const ag_gemm *p, const ag_upcoming *next) {
    return (next && next->done < next->bytes) || (p->later && (*p->later)->bytes);
}

/* What one whole tile fetches. The product's own next block comes first, a line of each run. */
static inline side_job take_fetch(const ag_gemm *p, ag_upcoming *next) {
    if (next && next->done < next->bytes) {
        next->done += AG_ALIGNMENT;
        return (side_job){FETCHES, (char *)next->data + next->done - AG_ALIGNMENT, next->stride};
    }
    const int64_t pace =
        ag_bytes_fetched_in((int64_t)AG_GEMM_ROWS * TILE_VECTORS * AG_VECTOR_BYTES) / 64;
    ag_later_memory *later = *p->later;
    side_job side = {FETCHES, later->data, pace};
    if ((later->bytes -= p->k * pace) > 0)
        later->data += p->k * pace;
    else
        ++*p->later;
    return side;
}

#define AG_V(name) name##_f32
#include "gemv.inc"

#include "gemm.inc"
#undef AG_V

#define AG_V(name) name##_f64
#include "gemv.inc" /* NOLINT(readability-duplicate-include) */

#include "gemm.inc" /* NOLINT(readability-duplicate-include) */
#undef AG_V

const ag_product_table AG_ISA_NAME(ag_product_kernels) = {
    {gemm_f32, gemv_f32, add_gemv_transposed_f32, gemm_in_lanes_f32, pack_f32},
    {gemm_f64, gemv_f64, add_gemv_transposed_f64, gemm_in_lanes_f64, pack_f64},
};
