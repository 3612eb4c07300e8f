/* Which kernel serves a product, and the adapters for oneDNN and OpenBLAS. */
#include "kernels/linalg/gemm.h"

#include "kernels/address_space.h"
#include "kernels/move.h"
#include "kernels/vendor/serial.h"

#include <cblas.h>
#include <dnnl.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>

/* The side of the blocks in which an operand is copied when a library cannot read it in place. */
#define COPIED_SIDE ((int64_t)192)

/* OpenBLAS sizes the buffer of a complex gemv as twice the sum of its sides, in an int. */
#define LONGEST_SIDE (1 << 28)

ag_blas_layout ag_blas_layout_of(ag_matrix x, int64_t rows, int64_t columns) {
    for (int transposed = 0; transposed < 2; transposed++) {
        int64_t lines = transposed ? columns : rows, length = transposed ? rows : columns;
        int64_t leading = lines == 1 ? length : x.row_stride;
        if ((x.column_stride == 1 || length == 1) && leading >= length &&
            ag_max64(leading, lines) <= INT_MAX)
            return (ag_blas_layout){transposed, (int)leading};
        x = ag_matrix_transposed(x);
    }
    return (ag_blas_layout){false, 0};
}

ag_matrix ag_matrix_copy(ag_dtype dtype, ag_matrix x, int64_t rows, int64_t columns, char *to) {
    ag_movers()->of[dtype](rows, columns,
                           &(ag_plane){(char *)x.data, x.row_stride, x.column_stride},
                           &(ag_plane){to, columns, 1});
    return (ag_matrix){to, columns, 1};
}

static bool suits_blas(const ag_gemm *p) {
    return ag_blas_layout_of(p->a, p->m, p->k).leading &&
           ag_blas_layout_of(p->b, p->k, p->n).leading && p->c_stride <= INT_MAX &&
           ag_max64(p->n, p->k) <= LONGEST_SIDE;
}

static enum CBLAS_TRANSPOSE flag(bool transposed) { return transposed ? CblasTrans : CblasNoTrans; }

static bool done_by_onednn(const ag_gemm *p) {
    static atomic_bool has_kernels;
    /* Without room to generate its kernels, it crashes. */
    if (!has_kernels && !ag_can_map(64 * AG_MIB)) return false;
    ag_blas_layout a = ag_blas_layout_of(p->a, p->m, p->k), b = ag_blas_layout_of(p->b, p->k, p->n);
    int threads = ag_begin_serial();
    dnnl_status_t status =
        dnnl_sgemm(a.transposed ? 'T' : 'N', b.transposed ? 'T' : 'N', p->m, p->n, p->k,
                   p->negated ? -1 : 1, (const float *)p->a.data, a.leading,
                   (const float *)p->b.data, b.leading, p->add, (float *)p->c, p->c_stride);
    ag_end_serial(threads);
    if (!has_kernels) has_kernels = true;
    return status == dnnl_success;
}

/* It fails, before it writes, if there is no memory for its own buffers. */
static void onednn_f32(const ag_gemm *p, void *scratch) {
    if (!done_by_onednn(p)) ag_products_of(AG_F32)->gemm(p, scratch);
}

static void real_by_blas(ag_dtype dtype, const ag_gemm *p) {
    ag_blas_layout a = ag_blas_layout_of(p->a, p->m, p->k), b = ag_blas_layout_of(p->b, p->k, p->n);
    int m = (int)p->m, n = (int)p->n, k = (int)p->k, threads = ag_begin_serial();
    if (dtype == AG_F32)
        cblas_sgemm(CblasRowMajor, flag(a.transposed), flag(b.transposed), m, n, k,
                    p->negated ? -1 : 1, (const float *)p->a.data, a.leading,
                    (const float *)p->b.data, b.leading, p->add, (float *)p->c, (int)p->c_stride);
    else
        cblas_dgemm(CblasRowMajor, flag(a.transposed), flag(b.transposed), m, n, k,
                    p->negated ? -1 : 1, (const double *)p->a.data, a.leading,
                    (const double *)p->b.data, b.leading, p->add, (double *)p->c, (int)p->c_stride);
    ag_end_serial(threads);
}

static void blas_f32(const ag_gemm *p, void *scratch) { (void)scratch, real_by_blas(AG_F32, p); }
static void blas_f64(const ag_gemm *p, void *scratch) { (void)scratch, real_by_blas(AG_F64, p); }

static void openblas_complex(ag_dtype dtype, const ag_gemm *p) {
    static const float singles[2][2] = {{0, 0}, {1, 0}};
    static const double doubles[2][2] = {{0, 0}, {1, 0}};
    bool single = dtype == AG_C64;
    const void *one = single ? (const void *)singles[1] : doubles[1];
    const void *beta = single ? (const void *)singles[p->add] : doubles[p->add];
    ag_blas_layout a = ag_blas_layout_of(p->a, p->m, p->k), b = ag_blas_layout_of(p->b, p->k, p->n);
    int m = (int)p->m, n = (int)p->n, k = (int)p->k, threads = ag_begin_serial();
    /* Before 0.3.24, gemv reads one stride past its vector. So it gets all terms but the last. */
    int done = m == 1 ? k - 1 : 0, a_stride = a.transposed ? a.leading : 1;
    int64_t size = ag_dtype_size(dtype), b_stride = b.transposed ? 1 : b.leading;
    if (done) {
        /* Some versions scale the old contents by a beta of 0, which keeps a NaN. */
        if (!p->add) memset(p->c, 0, n * size);
        (single ? cblas_cgemv : cblas_zgemv)(
            CblasRowMajor, flag(!b.transposed), b.transposed ? n : done, b.transposed ? done : n,
            one, p->b.data, b.leading, p->a.data, a_stride, one, p->c, 1);
    }
    (single ? cblas_cgemm : cblas_zgemm)(CblasRowMajor, flag(a.transposed), flag(b.transposed), m,
                                         n, k - done, one, p->a.data + done * size * a_stride,
                                         a.leading, p->b.data + done * size * b_stride, b.leading,
                                         done ? one : beta, p->c, m == 1 ? n : (int)p->c_stride);
    ag_end_serial(threads);
}

static ag_matrix readable(ag_dtype dtype, ag_matrix x, int64_t rows, int64_t columns, char *copy) {
    return ag_blas_layout_of(x, rows, columns).leading
               ? x
               : ag_matrix_copy(dtype, x, rows, columns, copy);
}

static inline void complex_product(ag_dtype dtype, const ag_gemm *p, char *scratch) {
    if (suits_blas(p)) {
        openblas_complex(dtype, p);
        return;
    }
    int64_t size = ag_dtype_size(dtype), at[3];
    int64_t extent[3] = {p->c_stride > INT_MAX ? 1 : COPIED_SIDE, COPIED_SIDE, COPIED_SIDE};
    for (at[0] = 0; at[0] < p->m; at[0] += extent[0])
        for (at[1] = 0; at[1] < p->n; at[1] += extent[1])
            for (at[2] = 0; at[2] < p->k; at[2] += extent[2]) {
                ag_gemm part = ag_gemm_block(p, size, at, extent);
                part.a = readable(dtype, part.a, part.m, part.k, scratch);
                part.b = readable(dtype, part.b, part.k, part.n, scratch + part.m * part.k * size);
                openblas_complex(dtype, &part);
            }
}

static void product_c64(const ag_gemm *p, void *scratch) { complex_product(AG_C64, p, scratch); }
static void product_c128(const ag_gemm *p, void *scratch) { complex_product(AG_C128, p, scratch); }

/* Unsigned, so that an overflow wraps around. */
static void product_i64(const ag_gemm *p, void *scratch) {
    (void)scratch;
    const uint64_t *a = (const uint64_t *)p->a.data, *b = (const uint64_t *)p->b.data;
    int64_t n = p->n, along = p->b.column_stride;
    for (int64_t i = 0; i < p->m; i++) {
        uint64_t *c = (uint64_t *)p->c + i * p->c_stride;
        if (!p->add) memset(c, 0, n * sizeof *c);
        for (int64_t l = 0; l < p->k; l++) {
            uint64_t weight = a[i * p->a.row_stride + l * p->a.column_stride];
            const uint64_t *row = b + l * p->b.row_stride;
            for (int64_t j = 0; j < n; j++) c[j] += weight * row[j * along];
        }
    }
}

/* The shortest side of a product on which the libraries are as fast as the portable kernel. */
#define LIBRARY_SIDE 64

/* Off x86-64, oneDNN's product is a reference loop. */
#ifdef __x86_64__
#define ONEDNN_IS_TUNED true
#else
#define ONEDNN_IS_TUNED false
#endif

/* With the same instructions, the libraries at best about tie with our kernel (bench/products.c).
 * But where we have only the portable one they may have better instructions, so they get the ties.
 */
static bool library_wins(const ag_gemm *p) {
    return ag_present_isa() == AG_ISA_PORTABLE &&
           ag_min64(p->k, ag_min64(p->m, p->n)) >= LIBRARY_SIDE && suits_blas(p);
}

ag_gemm_kernel *ag_gemm_choose(ag_dtype dtype, const ag_gemm *product) {
    if (product->packed) return ag_products_of(dtype)->gemm;
    switch (dtype) {
    case AG_F32:
        if (!library_wins(product)) return ag_products_of(dtype)->gemm;
        return ONEDNN_IS_TUNED ? onednn_f32 : blas_f32;
    case AG_F64: return library_wins(product) ? blas_f64 : ag_products_of(dtype)->gemm;
    case AG_C64: return product_c64;
    case AG_C128: return product_c128;
    default: return product_i64;
    }
}

bool ag_gemm_packs(ag_dtype dtype, const ag_gemm *p) {
    if (!ag_is_real_float(dtype) || p->m == 1 || p->n == 1 || library_wins(p)) return false;
    return p->b.column_stride != 1 ||
           (p->m > AG_GEMM_FEW_ROWS && p->k * p->n * ag_dtype_size(dtype) > AG_GEMM_L1_BYTES);
}

bool ag_gemm_calls_blas(ag_gemm_kernel *kernel) {
    return kernel == blas_f32 || kernel == blas_f64 || kernel == product_c64 ||
           kernel == product_c128;
}

int64_t ag_gemm_scratch(ag_dtype dtype, const ag_gemm *p) {
    int64_t size = ag_dtype_size(dtype);
    if (dtype == AG_I64) return 0;
    if (ag_is_complex(dtype)) {
        int64_t sides = ag_min64(p->m, COPIED_SIDE) + ag_min64(p->n, COPIED_SIDE);
        return ag_round_up(sides * ag_min64(p->k, COPIED_SIDE) * size, AG_ALIGNMENT);
    }
    /* A band of a and a block of b; a single column may be computed as a row. */
    int64_t depth = ag_min64(p->k, AG_GEMM_DEPTH);
    int64_t columns = ag_min64(p->c_stride == 1 ? ag_max64(p->m, p->n) : p->n, AG_GEMM_BLOCK_BYTES);
    return depth * AG_GEMM_BAND_BYTES +
           ag_min64(depth * ag_round_up(columns * size, AG_GEMM_PANEL_BYTES), AG_GEMM_BLOCK_BYTES);
}

void ag_add_parts(ag_dtype dtype, int64_t parts, int64_t length, const char *from, char *to) {
    static const float ones_f32[] = {1, 1, 1, 1, 1, 1, 1, 1};
    static const double ones_f64[] = {1, 1, 1, 1, 1, 1, 1, 1};
    int64_t bytes = length * ag_dtype_size(dtype);
    for (int64_t part = 0; part < parts; part += 8)
        ag_products_of(dtype)->add_gemv_transposed(
            ag_min64(8, parts - part), length, from + part * bytes, length,
            dtype == AG_F32 ? (const void *)ones_f32 : ones_f64, to);
}
