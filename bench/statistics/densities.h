/* What the models share: reading a vector of parameters through Stan's transforms, and log
 * densities without their constants. */
#ifndef BENCH_STATISTICS_DENSITIES_H
#define BENCH_STATISTICS_DENSITIES_H

#include <ambigrad/ambigrad.h>

static inline ag_tensor *total(ag_tensor *x) { return ag_sum(x, AG_ALL_AXES); }

static inline ag_tensor *total_of_all(ag_list terms) {
    ag_tensor *sum = total(terms.at[0]);
    for (int k = 1; k < terms.count; k++) sum = ag_add(sum, total(terms.at[k]));
    return sum;
}
#define TOTAL(...) total_of_all(AG_LIST(__VA_ARGS__))

typedef struct {
    ag_tensor *q;
    int64_t next;
    ag_tensor *log_jacobian; /* of the transforms so far */
} reader;

static inline reader reading(ag_tensor *q) {
    return (reader){q, 0, ag_number(ag_context_of(q), 0)};
}

static inline ag_tensor *real(reader *r) { return ag_at(r->q, r->next++); }

static inline ag_tensor *vector(reader *r, int64_t n) {
    r->next += n;
    return ag_narrow(r->q, 0, r->next - n, n);
}

static inline ag_tensor *positive(reader *r, ag_tensor *u) {
    r->log_jacobian = TOTAL(r->log_jacobian, u);
    return ag_exp(u);
}

static inline ag_tensor *in_unit_interval(reader *r, ag_tensor *u) {
    r->log_jacobian = TOTAL(r->log_jacobian, ag_add(ag_log_sigmoid(u), ag_log_sigmoid(ag_neg(u))));
    return ag_sigmoid(u);
}

static inline ag_tensor *ascending(reader *r, int64_t n) {
    ag_tensor *first = vector(r, 1), *gaps = positive(r, vector(r, n - 1));
    return ag_cumsum(ag_cat(AG_LIST(first, gaps), 0), 0);
}

/* The Cholesky factor of a k x k correlation matrix, for k up to 8. Its LKJ density joins the
 * Jacobian. */
static inline ag_tensor *lkj_factor(reader *r, int64_t k, double eta) {
    ag_ctx *ctx = ag_context_of(r->q);
    int64_t place[28], n = 0;
    for (int64_t i = 0; i < k; i++)
        for (int64_t j = 0; j < i; j++) place[n++] = i * k + j;
    ag_tensor *flat =
        ag_index_add(ag_zeros(ctx, AG_F64, AG_SHAPE(k * k)),
                     ag_from(ctx, AG_I64, AG_SHAPE(n), place), ag_tanh(vector(r, n)), 0);
    ag_tensor *z = ag_reshape(flat, AG_SHAPE(k, k)), *rest = ag_log1p(ag_neg(ag_square(z)));
    ag_tensor *half = ag_mul(0.5, ag_sub(ag_cumsum(rest, 1), rest));
    ag_tensor *power = ag_add(ag_arange(ctx, AG_F64, (double)k - 1, -1, -1), 2 * (eta - 1));
    r->log_jacobian =
        TOTAL(r->log_jacobian, rest, ag_tril(half, -1), ag_mul(power, ag_diagonal(half)));
    return ag_mul(ag_add(z, ag_eye(ctx, AG_F64, k)), ag_exp(half));
}

static inline ag_tensor *normal_prior(ag_tensor *x, double mean, double sd) {
    return ag_mul(-0.5 / (sd * sd), total(ag_square(ag_sub(x, mean))));
}

static inline ag_tensor *normal(ag_tensor *x, ag_tensor *mean, ag_tensor *sd) {
    ag_tensor *z = ag_div(ag_sub(x, mean), sd);
    double repeats = (double)ag_count(z) / (double)ag_count(sd);
    return ag_sub(ag_mul(-0.5, total(ag_square(z))), ag_mul(repeats, total(ag_log(sd))));
}

/* Of rows with mean 0, whose covariance has this Cholesky factor. */
static inline ag_tensor *multi_normal(ag_tensor *rows, ag_tensor *factor) {
    ag_tensor *z = ag_solve_triangular(factor, ag_transpose(rows, 0, 1), true);
    return ag_sub(ag_mul(-0.5, total(ag_square(z))),
                  ag_mul(ag_size(rows, 0), total(ag_log(ag_diagonal(factor)))));
}

#endif
