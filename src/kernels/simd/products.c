/* Matrix products in f32 and f64, for the shapes on which oneDNN and OpenBLAS are far from peak. */
#include "kernels/gemm.h"

#include "shuffle.h"
#include "typed.h"

/* A tile of AG_GEMM_ROWS by this many vectors fills the registers. */
#define TILE_VECTORS (AG_VECTOR_BYTES == 64 ? 4 : 2)
#define L1_BYTES ((int64_t)32 << 10)

#define AG_V(name) name##_f32
#include "gemv.inc"

#include "gemm.inc"
#undef AG_V

#define AG_V(name) name##_f64
#include "gemv.inc" /* NOLINT(readability-duplicate-include) */

#include "gemm.inc" /* NOLINT(readability-duplicate-include) */
#undef AG_V

const ag_product_table AG_ISA_NAME(ag_product_kernels) = {
    {gemm_f32, gemv_f32, add_gemv_transposed_f32},
    {gemm_f64, gemv_f64, add_gemv_transposed_f64},
};
