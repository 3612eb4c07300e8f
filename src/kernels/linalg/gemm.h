/* One matrix product on the calling thread. These functions keep no state, allocate nothing of
 * their own and follow IEEE: no zero is skipped. */
#ifndef AG_KERNELS_LINALG_GEMM_H
#define AG_KERNELS_LINALG_GEMM_H

#include "kernels/array.h"
#include "kernels/isa.h"

/* Strides are in elements, and may be zero or negative. */
typedef struct {
    const char *data;
    int64_t row_stride, column_stride;
} ag_matrix;

/* Memory that the caller needs after a product. The product asks the cache for a list of these, bit
 * by bit while it computes, and shortens the list. That ends with an empty one. */
typedef struct {
    char *data;
    int64_t bytes;
} ag_later_memory;

/* How much a product fetches during this much work, as ag_work_of_flops counts it. */
static inline int64_t ag_bytes_fetched_in(int64_t work) { return work * 2; }

/* c[m, n] = a[m, k] b[k, n], or c += a b if `add`. No size is 0, and c's rows are contiguous. */
typedef struct {
    int64_t m, n, k;
    ag_matrix a, b;
    char *c;
    int64_t c_stride;
    bool add;
    bool negated; /* -a takes the place of a; only for f32 and f64 */
    /* b comes from `pack`, and its column_stride is the number of its rows. Blocks of it have all
     * those, and start at a multiple of AG_GEMM_PANEL_BYTES. */
    bool packed;
    ag_later_memory **later; /* or NULL */
} ag_gemm;

typedef void ag_gemm_kernel(const ag_gemm *product, void *scratch);

/* Between contiguous vectors and a matrix whose contiguous rows start `stride` elements apart. */
typedef void ag_gemv_kernel(int64_t rows, int64_t columns, const void *matrix, int64_t stride,
                            const void *x, void *y);

typedef struct {
    ag_gemm_kernel *gemm;
    ag_gemv_kernel *gemv;                /* y[rows] = A x[columns] */
    ag_gemv_kernel *add_gemv_transposed; /* y[columns] += A' x[rows] */
    /* On row-major matrices of vectors, whose strides it ignores; see lanes.h. */
    ag_gemm_kernel *in_lanes;
    /* Copies b[k, n] into the panels that `gemm` reads, which take k by ag_packed_columns elements.
     */
    void (*pack)(ag_matrix b, int64_t k, int64_t n, void *panels);
} ag_real_products;

typedef struct {
    ag_real_products f32, f64;
} ag_product_table;
AG_DECLARE_PER_ISA(ag_product_table, ag_product_kernels)

/* The library's own kernels, for f32 or f64. */
static inline const ag_real_products *ag_products_of(ag_dtype dtype) {
    return dtype == AG_F32 ? &ag_product_kernels()->f32 : &ag_product_kernels()->f64;
}

enum {
    AG_GEMM_DEPTH = 256,             /* how much of k is packed at a time */
    AG_GEMM_BLOCK_BYTES = 256 << 10, /* the packed block of b, which stays in L2 */
    AG_GEMM_L1_BYTES = 32 << 10,     /* the most of b that needs no packing */
    AG_GEMM_ROWS = 6,                /* of a tile in registers */
    AG_GEMM_BAND_BYTES = 192,  /* of each column of a transposed a, that are packed at a time */
    AG_GEMM_FEW_ROWS = 12,     /* for which packing b does not pay */
    AG_GEMV_FEW_COLUMNS = 64,  /* the most that stay in registers on any instruction set */
    AG_GEMM_PANEL_BYTES = 256, /* a multiple of a tile's width on every instruction set */
};

static inline int64_t ag_packed_columns(ag_dtype dtype, int64_t n) {
    return ag_round_up(n, AG_GEMM_PANEL_BYTES / ag_dtype_size(dtype));
}

/* Whether a product goes to our kernel, and that would spend time on packing b. */
bool ag_gemm_packs(ag_dtype dtype, const ag_gemm *product);

/* The fastest kernel for products of these sizes and strides; it is right for smaller sizes too.
 * Takes every type but bool. */
ag_gemm_kernel *ag_gemm_choose(ag_dtype dtype, const ag_gemm *product);

/* Whether it must run through ag_parallel_blas. */
bool ag_gemm_calls_blas(ag_gemm_kernel *kernel);

/* The bytes of aligned scratch that a kernel needs for these or smaller sizes. */
int64_t ag_gemm_scratch(ag_dtype dtype, const ag_gemm *product);

/* Adds `parts` consecutive arrays of f32 or f64 to another, always in the same order. */
void ag_add_parts(ag_dtype dtype, int64_t parts, int64_t length, const char *from, char *to);

/* How BLAS reads a matrix; `leading` is 0 if it cannot. */
typedef struct {
    bool transposed;
    int leading;
} ag_blas_layout;

ag_blas_layout ag_blas_layout_of(ag_matrix x, int64_t rows, int64_t columns);

/* Copies x to row-major memory, and gives the copy. */
ag_matrix ag_matrix_copy(ag_dtype dtype, ag_matrix x, int64_t rows, int64_t columns, char *to);

/* The first matrix of a batch. The stride of a single row or column is arbitrary, and 1 opens the
 * fast paths. */
static inline ag_matrix ag_first_matrix(const ag_array *x) {
    int d = x->rank - 2;
    return (ag_matrix){x->data, x->shape[d] == 1 ? 1 : x->stride[d],
                       x->shape[d + 1] == 1 ? 1 : x->stride[d + 1]};
}

static inline ag_matrix ag_matrix_transposed(ag_matrix x) {
    return (ag_matrix){x.data, x.column_stride, x.row_stride};
}

/* The part of x from (row, column) on, for elements of `size` bytes. */
static inline ag_matrix ag_matrix_from(ag_matrix x, int64_t row, int64_t column, int64_t size) {
    x.data += (row * x.row_stride + column * x.column_stride) * size;
    return x;
}

/* c' = b' a', for a product whose result is one contiguous column. */
static inline ag_gemm ag_gemm_as_row(const ag_gemm *p) {
    return (ag_gemm){1,    p->m, p->k,   ag_matrix_transposed(p->b), ag_matrix_transposed(p->a),
                     p->c, p->m, p->add, .negated = p->negated};
}

/* The block of up to m by n by k that starts at (i, j, l). Blocks past the first in k add. */
static inline ag_gemm ag_gemm_block(const ag_gemm *p, int64_t size, const int64_t start[3],
                                    const int64_t extent[3]) {
    int64_t i = start[0], j = start[1], l = start[2];
    return (ag_gemm){.m = ag_min64(extent[0], p->m - i),
                     .n = ag_min64(extent[1], p->n - j),
                     .k = ag_min64(extent[2], p->k - l),
                     .a = ag_matrix_from(p->a, i, l, size),
                     .b = ag_matrix_from(p->b, l, j, size),
                     .c = p->c + (i * p->c_stride + j) * size,
                     .c_stride = p->c_stride,
                     .add = p->add || l > 0,
                     .negated = p->negated,
                     .packed = p->packed,
                     .later = p->later};
}

#endif
