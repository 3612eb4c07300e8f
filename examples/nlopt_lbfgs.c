/* NLopt's L-BFGS on the Rosenbrock function, whose minimum is at (1, ..., 1).
 * pkg-config: nlopt */
#include "support/verdict.h"

#include <math.h>
#include <nlopt.h>

enum { N = 100 };

static ag_tensor *rosenbrock(ag_list in, void *user) {
    (void)user;
    ag_tensor *head = ag_narrow(in.at[0], 0, 0, N - 1), *tail = ag_narrow(in.at[0], 0, 1, N - 1);
    return AG_MATH(sum(100 * square(tail - square(head)) + square(1 - head)), head, tail);
}

typedef struct {
    ag_fn *f;
    nlopt_opt solver;
} problem;

/* NLopt passes NULL when it wants no gradient, which is then not computed. It takes NaN for a
 * number, so an error must stop it. */
static double objective(unsigned n, const double *x, double *gradient, void *user) {
    const problem *p = user;
    double value;
    if (ag_call_arrays(p->f, AG_INPUTS(AG_1D(x, n)), AG_OUTPUTS(AG_0D(&value), AG_1D(gradient, n))))
        nlopt_force_stop(p->solver);
    return value;
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_fn *f = ag_compile(ag_value_and_grad(ag_function(ctx, rosenbrock, NULL), AG_WRT(0)));

    double x[N] = {0}, minimum, error = 0;
    nlopt_opt solver = nlopt_create(NLOPT_LD_LBFGS, N);
    problem p = {f, solver};
    nlopt_set_min_objective(solver, objective, &p);
    nlopt_set_xtol_rel(solver, 1e-12);
    nlopt_result result = nlopt_optimize(solver, x, &minimum);
    for (int k = 0; k < N; k++) error += fabs(x[k] - 1);
    printf("minimum %.1e after %d evaluations, at %.1e from (1, ..., 1)\n", minimum,
           nlopt_get_numevals(solver), error);
    nlopt_destroy(solver);
    return verdict(ctx, result > 0 && error < 1e-6);
}
