/* Implements blocked.h. The tasks of Cholesky work on the upper triangle u = l', since then every
 * solve is from the left, and runs along rows. With a = u' u in blocks,
 *
 *     a11 = u11' u11        a12 = u11' u12        a22 = u12' u12 + u22' u22
 *
 * The tangent differentiates these three, and the cotangent transposes that. Either takes twice the
 * work of the factorisation, 2 n^3 / 3, as the inverse in an analytic formula does. */
#include "kernels/linalg/blocked.h"

#include <string.h>

/* Up to this side, a block is substituted row by row, and a triangle of a product is done whole. */
#define LEAF_SIDE 32

typedef struct {
    ag_dtype dtype;
    char *scratch;
} workspace;

/* A matrix in blocks, of which the first has `side` rows and columns. */
typedef struct {
    ag_matrix b11, b12, b21, b22;
} quarters;

static quarters quartered(workspace w, ag_matrix x, int64_t side) {
    int64_t size = ag_dtype_size(w.dtype);
    return (quarters){x, ag_matrix_from(x, 0, side, size), ag_matrix_from(x, side, 0, size),
                      ag_matrix_from(x, side, side, size)};
}

/* About half of more than AG_SMALL_SIDE, in whole vectors. */
static int64_t first_half(int64_t n) { return ag_round_up(n / 2, n > 64 ? 32 : n > 16 ? 16 : 8); }

static ag_plane plane_of(ag_matrix x) {
    return (ag_plane){(char *)x.data, x.row_stride, x.column_stride};
}

static ag_matrix matrix_of(ag_plane x) { return (ag_matrix){x.data, x.row, x.stride}; }

/* c[m, n] -= a[m, k] b[k, n] */
static void subtract_product(workspace w, int64_t m, int64_t n, int64_t k, ag_matrix a, ag_matrix b,
                             ag_matrix c) {
    ag_gemm product = {m, n, k, a, b, (char *)c.data, c.row_stride, true, .negated = true};
    ag_gemm_choose(w.dtype, &product)(&product, w.scratch);
}

/* The same for the upper triangle of a square c. It spoils some of the lower one. */
static void subtract_upper_product(workspace w, int64_t n, int64_t k, ag_matrix a, ag_matrix b,
                                   ag_matrix c) {
    if (n <= LEAF_SIDE) {
        subtract_product(w, n, n, k, a, b, c);
        return;
    }
    int64_t h = first_half(n), size = ag_dtype_size(w.dtype);
    ag_matrix right = ag_matrix_from(b, 0, h, size);
    quarters q = quartered(w, c, h);
    subtract_upper_product(w, h, k, a, b, q.b11);
    subtract_product(w, h, n - h, k, a, right, q.b12);
    subtract_upper_product(w, n - h, k, ag_matrix_from(a, h, 0, size), right, q.b22);
}

static void substitute(workspace w, ag_triangular triangle, int64_t n, int64_t count, ag_matrix t,
                       ag_matrix x) {
    if (n <= LEAF_SIDE) {
        ag_elimination_of(w.dtype)->substitute(triangle,
                                               (ag_system){n, count, t, plane_of(x), NULL});
        return;
    }
    int64_t h = first_half(n);
    quarters q = quartered(w, t, h);
    ag_matrix below = ag_matrix_from(x, h, 0, ag_dtype_size(w.dtype));
    if (triangle.lower) {
        substitute(w, triangle, h, count, q.b11, x);
        subtract_product(w, n - h, count, h, q.b21, x, below);
    }
    substitute(w, triangle, n - h, count, q.b22, below);
    if (!triangle.lower) {
        subtract_product(w, h, count, n - h, q.b12, below, x);
        substitute(w, triangle, h, count, q.b11, x);
    }
}

static void copy_transposed(workspace w, int64_t rows, int64_t columns, ag_matrix from,
                            ag_matrix to) {
    ag_plane source = plane_of(ag_matrix_transposed(from)), target = plane_of(to);
    ag_movers()->of[w.dtype](columns, rows, &source, &target);
}

static void clear(workspace w, int64_t rows, int64_t columns, ag_matrix x) {
    int64_t size = ag_dtype_size(w.dtype);
    for (int64_t i = 0; i < rows; i++)
        memset((char *)x.data + i * x.row_stride * size, 0, columns * size);
}

/* Copies the upper triangle into the lower. */
static void mirror(workspace w, int64_t n, ag_matrix x) {
    if (n <= AG_SMALL_SIDE) {
        int64_t size = ag_dtype_size(w.dtype);
        for (int64_t i = 1; i < n; i++)
            copy_transposed(w, i, 1, ag_matrix_from(x, 0, i, size), ag_matrix_from(x, i, 0, size));
        return;
    }
    int64_t h = first_half(n);
    quarters q = quartered(w, x, h);
    mirror(w, h, q.b11);
    copy_transposed(w, h, n - h, q.b12, q.b21);
    mirror(w, n - h, q.b22);
}

static void scale_diagonal(workspace w, int64_t n, ag_matrix x, float factor) {
    for (int64_t i = 0, step = x.row_stride + 1; i < n; i++)
        if (w.dtype == AG_F32)
            ((float *)x.data)[i * step] *= factor;
        else
            ((double *)x.data)[i * step] *= factor;
}

/* Does a task by plain loops if the matrix is small, and says whether. */
static bool done_plainly(workspace w, ag_factor_task task, int64_t n, ag_matrix u, ag_matrix x) {
    if (n > AG_SMALL_SIDE) return false;
    ag_eliminate(
        w.dtype, task,
        (ag_system){n, n, ag_matrix_transposed(u), plane_of(ag_matrix_transposed(x)), NULL});
    return true;
}

static const ag_triangular lower = {.lower = true}, upper = {.lower = false};

static void factor(workspace w, int64_t n, ag_matrix matrix) {
    if (done_plainly(w, AG_CHOLESKY, n, matrix, matrix)) return;
    int64_t h = first_half(n);
    quarters u = quartered(w, matrix, h);
    factor(w, h, u.b11);
    substitute(w, lower, h, n - h, ag_matrix_transposed(u.b11), u.b12);
    subtract_upper_product(w, n - h, h, ag_matrix_transposed(u.b12), u.b12, u.b22);
    factor(w, n - h, u.b22);
}

/* Leaves zeros below the diagonal. */
static void tangent(workspace w, int64_t n, ag_matrix factors, ag_matrix matrix) {
    if (done_plainly(w, AG_CHOLESKY_TANGENT, n, factors, matrix)) return;
    int64_t h = first_half(n);
    quarters u = quartered(w, factors, h), x = quartered(w, matrix, h);
    tangent(w, h, u.b11, x.b11);
    subtract_product(w, h, n - h, h, ag_matrix_transposed(x.b11), u.b12, x.b12);
    substitute(w, lower, h, n - h, ag_matrix_transposed(u.b11), x.b12);
    subtract_upper_product(w, n - h, h, ag_matrix_transposed(u.b12), x.b12, x.b22);
    subtract_upper_product(w, n - h, h, ag_matrix_transposed(x.b12), u.b12, x.b22);
    tangent(w, n - h, u.b22, x.b22);
    clear(w, n - h, h, x.b21);
}

/* Leaves the solution plus its transpose. */
static void cotangent(workspace w, int64_t n, ag_matrix factors, ag_matrix matrix) {
    if (done_plainly(w, AG_CHOLESKY_COTANGENT, n, factors, matrix)) {
        mirror(w, n, matrix);
        scale_diagonal(w, n, matrix, 2);
        return;
    }
    int64_t h = first_half(n);
    quarters u = quartered(w, factors, h), x = quartered(w, matrix, h);
    cotangent(w, n - h, u.b22, x.b22);
    subtract_product(w, h, n - h, n - h, u.b12, x.b22, x.b12);
    substitute(w, upper, h, n - h, u.b11, x.b12);
    copy_transposed(w, h, n - h, x.b12, x.b21);
    subtract_upper_product(w, h, n - h, u.b12, x.b21, x.b11);
    cotangent(w, h, u.b11, x.b11);
}

int64_t ag_blocks_scratch(ag_dtype dtype, int64_t n, int64_t columns) {
    return ag_gemm_scratch(dtype, &(ag_gemm){.m = n, .n = columns, .k = n, .c_stride = columns});
}

void ag_substitute_in_blocks(ag_dtype dtype, ag_triangular triangle, ag_system s) {
    substitute((workspace){dtype, s.helper}, triangle, s.n, s.count, s.a, matrix_of(s.x));
}

void ag_cholesky_in_blocks(ag_dtype dtype, ag_factor_task task, ag_system s) {
    workspace w = {dtype, s.helper};
    ag_matrix x = matrix_of(s.x);
    if (task == AG_CHOLESKY_COTANGENT) {
        cotangent(w, s.n, ag_matrix_transposed(s.a), x);
        scale_diagonal(w, s.n, x, 0.5F);
    } else {
        if (task == AG_CHOLESKY)
            factor(w, s.n, x);
        else
            tangent(w, s.n, ag_matrix_transposed(s.a), x);
        mirror(w, s.n, x);
    }
    for (int64_t i = 0; i < s.n; i++)
        clear(w, 1, s.n - 1 - i, ag_matrix_from(x, i, i + 1, ag_dtype_size(dtype)));
}
