/* The decompositions of one matrix by LAPACK, for a type of each_type.inc. Each says whether it has
 * succeeded. */

/* Complex routines have other names, and a further workspace. */
#if IS_COMPLEX
#define EIGH LETTERED(LAPACKE_, heevd_work)
#define OF_EIGH(c) c->real_work, 2 * c->n * c->n + 5 * c->n + 1,
#define OF_SVD(c) c->real_work,
#else
#define EIGH LETTERED(LAPACKE_, syevd_work)
#define OF_EIGH(c)
#define OF_SVD(c)
#endif

static void TYPED(copy_by_rows)(const void *columns, int64_t apart, int64_t m, int64_t n,
                                char *to) {
    ag_matrix_copy(DTYPE, (ag_matrix){columns, 1, apart}, m, n, to);
}

static bool TYPED(eigh)(const lapack_call *c) {
    if (EIGH(LAPACK_COL_MAJOR, 'V', 'L', c->n, c->a, c->n, (REAL *)c->result[0], c->work,
             c->work_length, OF_EIGH(c) c->integer_work, 5 * c->n + 3))
        return false;
    TYPED(copy_by_rows)(c->a, c->n, c->n, c->n, c->result[1]);
    return true;
}

static bool TYPED(svd)(const lapack_call *c) {
    if (LETTERED(LAPACKE_, gesdd_work)(LAPACK_COL_MAJOR, 'S', c->m, c->n, c->a, c->m,
                                       (REAL *)c->result[1], c->u, c->m, c->vh, c->n, c->work,
                                       c->work_length, OF_SVD(c) c->integer_work))
        return false;
    TYPED(copy_by_rows)(c->u, c->m, c->m, c->n, c->result[0]);
    TYPED(copy_by_rows)(c->vh, c->n, c->n, c->n, c->result[2]);
    return true;
}

/* geqrf and orgqr would apply the last 128 reflectors one by one, and these apply all in blocks.
 * They leave a real diagonal of either sign, which q takes over. */
static bool TYPED(qr)(const lapack_call *c) {
    const int64_t m = c->m, n = c->n, block = ag_min64(n, REFLECTORS_AT_ONCE);
    NUMBER *a = c->a, *q = c->u, *t = c->vh, *r = (NUMBER *)c->result[1];
    if (LETTERED(LAPACKE_, geqrt_work)(LAPACK_COL_MAJOR, c->m, c->n, block, a, c->m, t, block,
                                       c->work))
        return false;
    TYPED(copy_by_rows)(a, m, n, n, c->result[1]);
    memset(q, 0, m * n * sizeof *q);
    for (int64_t i = 0; i < n; i++) {
        REAL sign = (REAL)r[i * n + i] < 0 ? -1 : 1;
        q[i * m + i] = sign;
        for (int64_t j = 0; j < i; j++) r[i * n + j] = 0;
        for (int64_t j = i; j < n; j++) r[i * n + j] *= sign;
    }
    for (int64_t j = (n - 1) / block * block; j >= 0; j -= block) {
        int64_t count = ag_min64(block, n - j), corner = j * m + j;
        LETTERED(LAPACKE_, gemqrt_work)
        (LAPACK_COL_MAJOR, 'L', 'N', m - j, n - j, count, count, a + corner, c->m, t + j * block,
         block, q + corner, c->m, c->work);
    }
    TYPED(copy_by_rows)(q, m, m, n, c->result[0]);
    return true;
}

/* On a number that is not finite, LAPACK may print an error or not return. */
static bool TYPED(is_finite)(ag_decomposition kind, const lapack_call *c) {
    int spoilt = 0;
    for (int64_t j = 0; j < c->n; j++) {
        NUMBER *column = (NUMBER *)c->a + j * c->m;
        if (kind == AG_EIGH) column[j] = (REAL)column[j];
        for (int64_t i = kind == AG_EIGH ? j : 0; i < c->m; i++) spoilt |= column[i] * 0 != 0;
    }
    return !spoilt;
}

static void TYPED(decompose)(ag_decomposition kind, const lapack_call *c) {
    static bool (*const routine[])(const lapack_call *) = {TYPED(eigh), TYPED(svd), TYPED(qr)};
    if (TYPED(is_finite)(kind, c) && routine[kind](c)) return;
    int64_t n = c->n, parts = 1 + IS_COMPLEX, tall = c->m * n * parts, square = n * n * parts;
    const int64_t reals[][3] = {{n, square}, {tall, n, square}, {tall, square}};
    for (int k = 0; k < 3; k++)
        for (int64_t i = 0; i < reals[kind][k]; i++) ((REAL *)c->result[k])[i] = NAN;
}

#undef EIGH
#undef OF_EIGH
#undef OF_SVD
#include "kernels/linalg/forget_type.inc"
