/* The decompositions of one matrix by LAPACK, for a type of each_type.inc. Each says whether it has
 * succeeded. */

/* Complex routines have other names, and a further workspace. */
#if IS_COMPLEX
#define EIGH LETTERED(LAPACKE_, heevd_work)
#define FORM_Q LETTERED(LAPACKE_, ungqr_work)
#define OF_EIGH(c) c->real_work, 2 * c->n * c->n + 5 * c->n + 1,
#define OF_SVD(c) c->real_work,
#else
#define EIGH LETTERED(LAPACKE_, syevd_work)
#define FORM_Q LETTERED(LAPACKE_, orgqr_work)
#define OF_EIGH(c)
#define OF_SVD(c)
#endif

static void TYPED(copy_by_rows)(const void *columns, int64_t m, int64_t n, char *to) {
    ag_matrix_copy(DTYPE, (ag_matrix){columns, 1, m}, m, n, to);
}

static bool TYPED(eigh)(const lapack_call *c) {
    if (EIGH(LAPACK_COL_MAJOR, 'V', 'L', c->n, c->a, c->n, (REAL *)c->result[0], c->work,
             c->work_length, OF_EIGH(c) c->integer_work, 5 * c->n + 3))
        return false;
    TYPED(copy_by_rows)(c->a, c->n, c->n, c->result[1]);
    return true;
}

static bool TYPED(svd)(const lapack_call *c) {
    if (LETTERED(LAPACKE_, gesdd_work)(LAPACK_COL_MAJOR, 'S', c->m, c->n, c->a, c->m,
                                       (REAL *)c->result[1], c->u, c->m, c->vh, c->n, c->work,
                                       c->work_length, OF_SVD(c) c->integer_work))
        return false;
    TYPED(copy_by_rows)(c->u, c->m, c->n, c->result[0]);
    TYPED(copy_by_rows)(c->vh, c->n, c->n, c->result[2]);
    return true;
}

/* LAPACK's reflectors leave a real diagonal, of either sign. */
static bool TYPED(qr)(const lapack_call *c) {
    int64_t m = c->m, n = c->n;
    NUMBER *a = c->a, *r = (NUMBER *)c->result[1];
    if (LETTERED(LAPACKE_, geqrf_work)(LAPACK_COL_MAJOR, c->m, c->n, a, c->m, c->u, c->work,
                                       c->work_length))
        return false;
    ag_matrix_copy(DTYPE, (ag_matrix){c->a, 1, m}, n, n, (char *)r);
    if (FORM_Q(LAPACK_COL_MAJOR, c->m, c->n, c->n, a, c->m, c->u, c->work, c->work_length))
        return false;
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < i; j++) r[i * n + j] = 0;
        if ((REAL)r[i * n + i] >= 0) continue;
        for (int64_t j = i; j < n; j++) r[i * n + j] = -r[i * n + j];
        for (int64_t k = 0; k < m; k++) a[i * m + k] = -a[i * m + k];
    }
    TYPED(copy_by_rows)(a, m, n, c->result[0]);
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
#undef FORM_Q
#undef OF_EIGH
#undef OF_SVD
#include "kernels/linalg/forget_type.inc"
