/* Matrix products in f32 and f64, for the shapes on which oneDNN and OpenBLAS are far from peak. */
#include "kernels/linalg/gemm.h"

#include "shuffle.h"
#include "typed.h"

#include <stdlib.h>

/* A tile of AG_GEMM_ROWS by this many vectors fills the registers. */
#define TILE_VECTORS (AG_VECTOR_BYTES == 64 ? 4 : 2)
/* The rows of a tile that is at most half as wide. */
#define NARROW_ROWS 8

#define L1_BYTES ((int64_t)AG_GEMM_L1_BYTES)

/* Runs of contiguous memory that are soon needed. */
typedef struct {
    const char *data;
    int64_t runs, stride, bytes;
} upcoming;

static inline upcoming upcoming_panel(ag_gemm p, int64_t size) {
    if (p.b.column_stride == 1) return (upcoming){p.b.data, p.k, p.b.row_stride * size, p.n * size};
    return (upcoming){p.b.data, p.b.row_stride == 1 ? p.n : 0, p.b.column_stride * size,
                      p.k * size};
}

/* Asks for as large a share of what is left as `rows` is of `left`. */
static inline void prefetch_share(upcoming *next, int64_t rows, int64_t left) {
    for (int64_t n = ag_ceil_div(next->runs * rows, left); n > 0;
         n--, next->runs--, next->data += next->stride)
        for (int64_t at = 0; at < next->bytes; at += 64) __builtin_prefetch(next->data + at, 0, 2);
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
