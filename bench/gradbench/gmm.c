/* The log posterior of a Gaussian mixture with a Wishart prior on its precisions. */
#include "job.h"

#include <math.h>

enum { ALPHA, MU, Q, L, X, M, GAMMA };

/* The triangular factors [k, d, d], with `diagonal`, and below it `lower` column by column. */
static ag_tensor *factors(ag_tensor *diagonal, ag_tensor *lower) {
    int64_t k = ag_size(diagonal, 0), d = ag_size(diagonal, 1);
    ag_ctx *ctx = ag_context_of(diagonal);
    ag_tensor *column = ag_arange(ctx, AG_F64, 0, (double)d, 1), *row = ag_unsqueeze(column, 1);
    /* Places in the list of a zero, the diagonal and the rest. */
    ag_tensor *before = ag_sub(ag_mul(column, d), ag_mul(0.5, ag_mul(column, ag_add(column, 3))));
    ag_tensor *place =
        ag_add(ag_tril(ag_add(ag_add(before, row), d), -1), ag_diag_embed(ag_add(column, 1)));
    ag_tensor *list = ag_pad(ag_cat(AG_LIST(diagonal, lower), 1), 1, 1, 0);
    return ag_reshape(ag_index_select(list, ag_cast(ag_reshape(place, AG_SHAPE(-1)), AG_I64), 1),
                      AG_SHAPE(k, d, d));
}

static ag_tensor *log_likelihood(ag_list in, ag_tensor *factor, ag_tensor *log_determinant) {
    ag_tensor *x = in.at[X], *alpha = in.at[ALPHA];
    ag_tensor *whitened = ag_sub(ag_matmul(factor, ag_transpose(x, 0, 1)),
                                 ag_matmul(factor, ag_unsqueeze(in.at[MU], 2)));
    ag_tensor *log_weight = ag_add(ag_log_softmax(alpha, 0), log_determinant);
    ag_tensor *terms =
        ag_sub(ag_unsqueeze(log_weight, 1), ag_mul(0.5, ag_sum(ag_square(whitened), AG_AXES(1))));
    return ag_sub(ag_sum(ag_logsumexp(terms, AG_AXES(0)), AG_ALL_AXES),
                  0.5 * log(2 * M_PI) * (double)ag_count(x));
}

static ag_tensor *log_prior(ag_list in, ag_tensor *factor, ag_tensor *log_determinant) {
    int64_t k = ag_size(factor, 0), d = ag_size(factor, 1);
    ag_tensor *m = in.at[M], *gamma = in.at[GAMMA], *freedom = ag_add(m, d + 1);
    ag_tensor *steps = ag_arange(ag_context_of(m), AG_F64, 0, (double)d, 1);
    ag_tensor *log_gamma =
        ag_add(0.25 * log(M_PI) * (double)(d * (d - 1)),
               ag_sum(ag_lgamma(ag_mul(0.5, ag_sub(freedom, steps))), AG_AXES(0)));
    ag_tensor *normaliser =
        ag_sub(ag_mul(ag_mul(freedom, d), ag_log(ag_mul(gamma, M_SQRT1_2))), log_gamma);
    ag_tensor *size = ag_sum(ag_square(factor), AG_ALL_AXES);
    return ag_add(ag_mul(k, normaliser), ag_sub(ag_mul(m, ag_sum(log_determinant, AG_ALL_AXES)),
                                                ag_mul(ag_mul(0.5, ag_square(gamma)), size)));
}

static ag_tensor *log_posterior(ag_list in, void *user) {
    (void)user;
    ag_tensor *factor = factors(ag_exp(in.at[Q]), in.at[L]);
    ag_tensor *log_determinant = ag_sum(in.at[Q], AG_AXES(1));
    return ag_add(log_likelihood(in, factor, log_determinant),
                  log_prior(in, factor, log_determinant));
}

static json_object *gradients(const job *j) {
    json_object *answer = json_object_new_object();
    for (int k = ALPHA; k <= L; k++)
        json_object_object_add(answer, ag_name_of(j->in[k]), tensor_json(j->out[k]));
    return answer;
}

static void set_up(job *j) {
    int64_t d = read_integer(j, "d", 1, INT32_MAX), k = read_integer(j, "k", 1, INT32_MAX);
    int64_t n = read_integer(j, "n", 0, INT32_MAX);
    ag_tensor *in[GAMMA + 1];
    in[ALPHA] = read_tensor(j, "alpha", 1, (int64_t[]){k});
    in[MU] = read_tensor(j, "mu", 2, (int64_t[]){k, d});
    in[Q] = read_tensor(j, "q", 2, (int64_t[]){k, d});
    in[L] = read_tensor(j, "l", 2, (int64_t[]){k, d * (d - 1) / 2});
    in[X] = read_tensor(j, "x", 2, (int64_t[]){n, d});
    in[M] = read_tensor(j, "m", 0, NULL);
    in[GAMMA] = read_tensor(j, "gamma", 0, NULL);
    ag_fn *f = ag_function(j->ctx, log_posterior, NULL);
    if (wants_derivative(j)) {
        f = ag_grad(f, AG_WRT(ALPHA, MU, Q, L));
        j->answer = gradients;
    }
    run_as_plan(j, f, (ag_list){in, GAMMA + 1});
}

const eval gmm_eval = {"gmm", {"objective", "jacobian"}, set_up};
