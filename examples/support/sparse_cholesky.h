/* A sparse positive definite matrix of a fixed pattern, by CHOLMOD: solves, the log determinant,
 * and its gradient. The entries are those of the lower triangle, in the order of the pattern. */
#ifndef EXAMPLES_SPARSE_CHOLESKY_H
#define EXAMPLES_SPARSE_CHOLESKY_H

#include <ambigrad/ambigrad.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <suitesparse/cholmod.h>

typedef struct {
    int64_t n, entries;
    cholmod_common common;
    cholmod_sparse *matrix;
    /* L D L' of the permuted matrix, by columns, each with its entry of D first. */
    cholmod_factor *factor;
    bool factored; /* it is the factor of `matrix` as that is now */
    /* For the gradient: the inverse on the pattern of L, and where each entry is in that. */
    double *inverse, *column, *sum;
    int64_t *place;
} sparse_cholesky;

/* The rows of a lower triangle are the columns of an upper one, which is what CHOLMOD takes. */
static inline bool sparse_cholesky_begin(sparse_cholesky *c, ag_pattern lower) {
    *c = (sparse_cholesky){.n = lower.rows, .entries = lower.count};
    size_t n = (size_t)c->n, entries = (size_t)c->entries;
    cholmod_l_start(&c->common);
    c->common.supernodal = CHOLMOD_SIMPLICIAL;
    c->matrix = cholmod_l_allocate_sparse(n, n, entries, 1, 1, 1, CHOLMOD_REAL, &c->common);
    if (!c->matrix || !entries) return false;
    memcpy(c->matrix->p, lower.row_start, (n + 1) * sizeof(int64_t));
    memcpy(c->matrix->i, lower.column, entries * sizeof(int64_t));
    c->factor = cholmod_l_analyze(c->matrix, &c->common);
    return c->factor;
}

static inline void sparse_cholesky_free(sparse_cholesky *c) {
    free(c->inverse);
    free(c->place);
    cholmod_l_free_factor(&c->factor, &c->common);
    cholmod_l_free_sparse(&c->matrix, &c->common);
    cholmod_l_finish(&c->common);
}

static inline double sparse_pivot(const sparse_cholesky *c, int64_t j) {
    return ((const double *)c->factor->x)[((const int64_t *)c->factor->p)[j]];
}

/* False unless the matrix is positive definite. It costs nothing if the entries are the last. */
static inline bool sparse_factorise(sparse_cholesky *c, const double *entries) {
    size_t bytes = (size_t)c->entries * sizeof *entries;
    if (!entries) return false;
    if (c->factored && memcmp(c->matrix->x, entries, bytes) == 0) return true;
    memcpy(c->matrix->x, entries, bytes);
    c->factored = cholmod_l_factorize(c->matrix, c->factor, &c->common) && !c->common.status;
    for (int64_t j = 0; c->factored && j < c->n; j++) c->factored = sparse_pivot(c, j) > 0;
    return c->factored;
}

/* The solution for the last factor, as a tensor of the context of `b`. */
static inline ag_tensor *sparse_solve(sparse_cholesky *c, ag_tensor *b) {
    size_t n = (size_t)c->n;
    cholmod_dense side = {
        .nrow = n, .ncol = 1, .nzmax = n, .d = n, .x = (void *)ag_data(b), .xtype = CHOLMOD_REAL};
    cholmod_dense *x = side.x ? cholmod_l_solve(CHOLMOD_A, c->factor, &side, &c->common) : NULL;
    ag_ctx *ctx = ag_context_of(b);
    ag_tensor *solution = x ? ag_from(ctx, AG_F64, AG_SHAPE(c->n), x->x) : ag_fail(ctx, "no solve");
    cholmod_l_free_dense(&x, &c->common);
    return solution;
}

static inline int sparse_logdet_value(const double *entries, double *logdet, void *user) {
    sparse_cholesky *c = user;
    if (!sparse_factorise(c, entries)) return 1;
    *logdet = 0;
    for (int64_t j = 0; j < c->n; j++) *logdet += log(sparse_pivot(c, j));
    return 0;
}

/* Finds each entry of the matrix in the factor, whose pattern never changes. */
static inline bool sparse_find_places(sparse_cholesky *c) {
    const int64_t *start = c->matrix->p, *row = c->matrix->i, *order = c->factor->Perm;
    const int64_t *factor_start = c->factor->p, *factor_row = c->factor->i;
    c->inverse = calloc(c->factor->nzmax + 2 * (size_t)c->n, sizeof *c->inverse);
    c->place = c->inverse ? calloc((size_t)(c->entries + c->n), sizeof *c->place) : NULL;
    if (!c->place) return false;
    c->column = c->inverse + c->factor->nzmax, c->sum = c->column + c->n;
    int64_t *position = c->place + c->entries;
    for (int64_t j = 0; j < c->n; j++) position[order[j]] = j;
    for (int64_t j = 0; j < c->n; j++)
        for (int64_t k = start[j]; k < start[j + 1]; k++) {
            int64_t a = position[row[k]], b = position[j], at = factor_start[a < b ? a : b];
            while (factor_row[at] != (a < b ? b : a)) at++;
            c->place[k] = at;
        }
    return true;
}

/* Takahashi's recurrence, from the last column back. Below the diagonal, column j of the inverse Z
 * is -Z l, where l is that of L. It reads Z only on the pattern of L. */
static inline void sparse_invert_column(sparse_cholesky *c, int64_t j) {
    const int64_t *start = c->factor->p, *row = c->factor->i, *length = c->factor->nz;
    const double *l = c->factor->x;
    double *restrict z = c->inverse, *restrict column = c->column, *restrict sum = c->sum;
    int64_t first = start[j] + 1, end = start[j] + length[j];
    for (int64_t a = first; a < end; a++) column[row[a]] = l[a], sum[row[a]] = 0;
    for (int64_t a = first; a < end; a++) {
        int64_t k = row[a];
        double below = z[start[k]] * l[a];
        for (int64_t b = start[k] + 1; b < start[k] + length[k] && row[b] <= row[end - 1]; b++) {
            below += z[b] * column[row[b]];
            sum[row[b]] += z[b] * l[a];
        }
        sum[k] += below;
    }
    z[start[j]] = 1 / l[start[j]];
    for (int64_t a = first; a < end; a++) {
        z[a] = -sum[row[a]];
        z[start[j]] -= l[a] * z[a];
        column[row[a]] = 0;
    }
}

/* The gradient is the inverse, in which an entry off the diagonal stands for two. */
static inline int sparse_logdet_gradient(const double *entries, double *gradient, void *user) {
    sparse_cholesky *c = user;
    if (!sparse_factorise(c, entries) || (!c->place && !sparse_find_places(c))) return 1;
    for (int64_t j = c->n - 1; j >= 0; j--) sparse_invert_column(c, j);
    const int64_t *start = c->matrix->p, *row = c->matrix->i;
    for (int64_t j = 0; j < c->n; j++)
        for (int64_t k = start[j]; k < start[j + 1]; k++)
            gradient[k] = (row[k] == j ? 1 : 2) * c->inverse[c->place[k]];
    return 0;
}

/* The entries -> the log determinant. */
static inline ag_fn *sparse_logdet(ag_ctx *ctx, sparse_cholesky *c) {
    return ag_extern(ctx, (ag_extern_callbacks){.name = "sparse logdet",
                                                .inputs = c->entries,
                                                .value = sparse_logdet_value,
                                                .jacobian = sparse_logdet_gradient,
                                                .user = c});
}

#endif
