/* Samples the hierarchical model of Rubin's eight schools by Hamiltonian Monte Carlo. The whole
 * chain is one plan: a scan of transitions, each a scan of leapfrog steps. */
#include "support/verdict.h"

#include <math.h>

enum { SCHOOLS = 8, MU = SCHOOLS, LOG_TAU, PARAMETERS };
enum { LEAPFROG_STEPS = 12, WARM_UP = 500, DRAWS = 20000 };

/* The effect of coaching as measured in each school, and its standard error. */
static const double measured[SCHOOLS] = {28, 8, -3, 7, -1, 1, 18, 12};
static const double error[SCHOOLS] = {15, 10, 16, 11, 9, 11, 10, 18};

/* The negative log posterior. A school's true effect is mu + tau z, with z ~ normal(0, 1),
 * mu ~ normal(0, 5) and tau ~ Cauchy(0, 5). tau must be positive, so the sampler moves its
 * logarithm, and the density gains the Jacobian tau. It moves mu in units of its prior's scale. */
static ag_tensor *potential(ag_list in, void *user) {
    (void)user;
    ag_tensor *q = in.at[0], *z = ag_narrow(q, 0, 0, SCHOOLS);
    ag_tensor *mu = ag_mul(5, ag_at(q, MU)), *tau = ag_exp(ag_at(q, LOG_TAU));
    ag_tensor *y = ag_from(ag_context_of(q), AG_F64, AG_SHAPE(SCHOOLS), measured);
    ag_tensor *sigma = ag_from(ag_context_of(q), AG_F64, AG_SHAPE(SCHOOLS), error);
    ag_tensor *data = AG_MATH(sum(square((y - mu - tau * z) / sigma)) / 2, y, mu, tau, z, sigma);
    ag_tensor *prior =
        AG_MATH((sum(z * z) + square(mu / 5)) / 2 + log1p(square(tau / 5)), z, mu, tau);
    return ag_sub(ag_add(data, prior), ag_at(q, LOG_TAU));
}

/* (position, momentum, step size) -> (position, momentum) */
static void leapfrog(ag_list in, ag_tensor **out, void *gradient) {
    ag_tensor *q = in.at[0], *p = in.at[1], *h = in.at[2];
    q = AG_MATH(q + h / 2 * p, q, h, p);
    out[1] = p = ag_sub(p, ag_mul(h, ag_eval(gradient, AG_LIST(q))));
    out[0] = AG_MATH(q + h / 2 * p, q, h, p);
}

static ag_tensor *energy(ag_tensor *q, ag_tensor *p) {
    return ag_add(potential(AG_LIST(q), NULL), AG_MATH(sum(p * p) / 2, p));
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
