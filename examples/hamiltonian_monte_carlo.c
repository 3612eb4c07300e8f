/* Samples the hierarchical model of Rubin's eight schools by Hamiltonian Monte Carlo. The whole
 * chain is one plan: a scan of transitions, each a scan of leapfrog steps. */
#include "support/verdict.h"

#include <math.h>

enum { SCHOOLS = 8, MU = SCHOOLS, LOG_TAU, PARAMETERS };
enum { LEAPFROG_STEPS = 12, WARM_UP = 500, DRAWS = 20000 };

/* The effect of coaching as measured in each school, and its standard error. */
static const double measured[SCHOOLS] = {28, 8, -3, 7, -1, 1, 18, 12};
static const double error[SCHOOLS] = {15, 10, 16, 11, 9, 11, 10, 18};

static ag_tensor *half_squares(ag_tensor *x) {
    return ag_mul(0.5, ag_sum(ag_square(x), AG_ALL_AXES));
}

/* The negative log posterior. A school's true effect is mu + tau z, with z ~ normal(0, 1),
 * mu ~ normal(0, 5) and tau ~ Cauchy(0, 5). tau must be positive, so the sampler moves its
 * logarithm, and the density gains the Jacobian tau. It moves mu in units of its prior's scale. */
static ag_tensor *potential(ag_list in, void *user) {
    (void)user;
    ag_tensor *q = in.at[0], *z = ag_narrow(q, 0, 0, SCHOOLS), *log_tau = ag_at(q, LOG_TAU);
    ag_tensor *mu = ag_mul(5, ag_at(q, MU)), *tau = ag_exp(log_tau);
    ag_ctx *ctx = ag_context_of(q);
    ag_tensor *miss =
        ag_sub(ag_from(ctx, AG_F64, AG_SHAPE(SCHOOLS), measured), ag_add(mu, ag_mul(tau, z)));
    ag_tensor *data = half_squares(ag_div(miss, ag_from(ctx, AG_F64, AG_SHAPE(SCHOOLS), error)));
    ag_tensor *prior =
        ag_add(half_squares(ag_narrow(q, 0, 0, SCHOOLS + 1)), ag_log1p(ag_square(ag_div(tau, 5))));
    return ag_sub(ag_add(data, prior), log_tau);
}

/* (position, momentum, step size) -> (position, momentum) */
static void leapfrog(ag_list in, ag_tensor **out, void *gradient) {
    ag_tensor *half = ag_mul(0.5, in.at[2]), *middle = ag_add(in.at[0], ag_mul(half, in.at[1]));
    out[1] = ag_sub(in.at[1], ag_mul(in.at[2], ag_eval(gradient, AG_LIST(middle))));
    out[0] = ag_add(middle, ag_mul(half, out[1]));
}

static ag_tensor *energy(ag_tensor *position, ag_tensor *momentum) {
    return ag_add(potential(AG_LIST(position), NULL), half_squares(momentum));
}

/* (position; a momentum, a step size, a uniform number) -> (the next position; the same, whether
 * it is new). A trajectory that diverges to NaN fails the comparison, and is rejected. */
static void transition(ag_list in, ag_tensor **out, void *trajectory) {
    ag_tensor *end[2] = {0};
    ag_call(trajectory, AG_LIST(in.at[0], in.at[1], in.at[2]), AG_OUT(end));
    ag_tensor *loss = ag_sub(energy(in.at[0], in.at[1]), energy(end[0], end[1]));
    ag_tensor *accepted = ag_lt(ag_log(in.at[3]), loss);
    out[0] = out[1] = ag_where(accepted, end[0], in.at[0]);
    out[2] = ag_cast(accepted, AG_F64);
}

/* Given tau, all else is normal. So the exact means of mu and tau are integrals over tau alone. */
static void exact_means(double *mean_mu, double *mean_tau) {
    double mass = *mean_mu = *mean_tau = 0;
    for (int point = 0; point < 20000; point++) {
        double tau = 0.01 * (point + 0.5), precision = 1.0 / 25, pull = 0, deviance = 0;
        for (int k = 0; k < SCHOOLS; k++) {
            double variance = error[k] * error[k] + tau * tau;
            precision += 1 / variance;
            pull += measured[k] / variance;
            deviance += measured[k] * measured[k] / variance + log(variance);
        }
        deviance += log(precision) - pull * pull / precision;
        double density = exp(-0.5 * deviance) / (25 + tau * tau);
        mass += density, *mean_mu += density * pull / precision, *mean_tau += density * tau;
    }
    *mean_mu /= mass, *mean_tau /= mass;
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_fn *gradient = ag_grad(ag_function(ctx, potential, NULL), AG_WRT(0));
    ag_fn *trajectory = ag_scan(ag_function_n(ctx, leapfrog, 2, gradient),
                                (ag_scan_options){.carried = 2, .steps = LEAPFROG_STEPS});
    ag_fn *chain = ag_compile(ag_scan(ag_function_n(ctx, transition, 3, trajectory),
                                      (ag_scan_options){.carried = 1, .scanned = 3}));

    /* Step sizes vary, so that no trajectory keeps coming back to where it began. */
    const int64_t n = WARM_UP + DRAWS;
    ag_tensor *momenta = ag_normal(ag_integer(ctx, 1), AG_F64, AG_SHAPE(n, PARAMETERS), 0, 1);
    ag_tensor *sizes = ag_uniform(ag_integer(ctx, 2), AG_F64, AG_SHAPE(n), 0.05, 0.3);
    ag_tensor *uniform = ag_uniform(ag_integer(ctx, 3), AG_F64, AG_SHAPE(n), 0, 1);
    ag_tensor *out[3] = {0}, *start = ag_zeros(ctx, AG_F64, AG_SHAPE(PARAMETERS));
    ag_call(chain, AG_LIST(start, momenta, sizes, uniform), AG_OUT(out));

    ag_tensor *draws = ag_transpose(ag_narrow(out[1], 0, WARM_UP, DRAWS), 0, 1);
    double mu = 5 * ag_item(ag_mean(ag_at(draws, MU), AG_ALL_AXES)), exact_mu, exact_tau;
    double tau = ag_item(ag_mean(ag_exp(ag_at(draws, LOG_TAU)), AG_ALL_AXES));
    exact_means(&exact_mu, &exact_tau);
    printf("means of mu and tau: %.2f and %.2f (exactly %.2f and %.2f), with %.0f %% accepted\n",
           mu, tau, exact_mu, exact_tau, 100 * ag_item(ag_mean(out[2], AG_ALL_AXES)));
    /* Each has a standard deviation of 3.3, so its mean is off by about 0.03. */
    return verdict(ctx, fabs(mu - exact_mu) < 0.12 && fabs(tau - exact_tau) < 0.12);
}
