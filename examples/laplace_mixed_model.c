/* libraries: cholmod nlopt */
/* Fits a spatial mixed model of 1,800 random effects, which Laplace's approximation integrates out.
 * The model is in support/spatial_counts.h, and the method in support/laplace.h. */
#include "support/laplace.h"
#include "support/spatial_counts.h"
#include "support/verdict.h"

#include <nlopt.h>

enum { SIDE = 30, REGIONS = SIDE * SIDE, BORDERS = 2 * SIDE * (SIDE - 1), PARAMETERS = 3 };

/* A square grid, whose counts have a smooth trend and a rough one. */
static spatial_counts grid_of_counts(ag_ctx *ctx) {
    static double y[REGIONS];
    static int64_t first[BORDERS], second[BORDERS];
    for (int k = 0, borders = 0; k < REGIONS; k++) {
        int row = k / SIDE, column = k % SIDE;
        y[k] = floor(exp(2 + sin(0.3 * row) * cos(0.2 * column) + 0.8 * sin(k * k)));
        if (column > 0) first[borders] = k - 1, second[borders++] = k;
        if (row > 0) first[borders] = k - SIDE, second[borders++] = k;
    }
    return (spatial_counts){ag_from(ctx, AG_F64, AG_SHAPE(REGIONS), y), ag_number(ctx, 0),
                            ag_from(ctx, AG_I64, AG_SHAPE(BORDERS), first),
                            ag_from(ctx, AG_I64, AG_SHAPE(BORDERS), second), 0.7};
}

typedef struct {
    ag_fn *f;
    nlopt_opt solver;
} problem;

static double objective(unsigned n, const double *p, double *gradient, void *user) {
    const problem *fit = user;
    double value;
    if (ag_call_arrays(fit->f, AG_INPUTS(AG_1D(p, n)),
                       AG_OUTPUTS(AG_0D(&value), AG_1D(gradient, n))))
        nlopt_force_stop(fit->solver);
    return value;
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    spatial_counts counts = grid_of_counts(ctx);
    double p[PARAMETERS] = {2, 0, 0}, minimum = NAN;
    laplace method;
    ag_fn *marginal = laplace_marginal(&method, ag_function(ctx, spatial_joint, &counts),
                                       ag_zeros(ctx, AG_F64, AG_SHAPE(2 * REGIONS)),
                                       ag_from(ctx, AG_F64, AG_SHAPE(PARAMETERS), p));

    problem fit = {ag_compile(ag_value_and_grad(marginal, AG_WRT(0))),
                   nlopt_create(NLOPT_LD_LBFGS, PARAMETERS)};
    nlopt_set_min_objective(fit.solver, objective, &fit);
    nlopt_set_lower_bounds1(fit.solver, -3);
    nlopt_set_upper_bounds1(fit.solver, 3);
    /* The mode has a tolerance, so a line search could not see much smaller gains. */
    nlopt_set_ftol_abs(fit.solver, 1e-6);
    bool right = nlopt_optimize(fit.solver, p, &minimum) > 0;
    printf("level %.5f, log scale %.5f, logit share %.5f: %.6f after %d evaluations\n", p[0], p[1],
           p[2], minimum, nlopt_get_numevals(fit.solver));
    nlopt_destroy(fit.solver);
    laplace_free(&method);

    /* What TMB 1.9.2 and R's nlminb find for the same model and counts. */
    const double known[PARAMETERS] = {1.969793, -0.486980, 0.464054}, known_minimum = -10325.691967;
    for (int k = 0; k < PARAMETERS; k++) right = right && fabs(p[k] - known[k]) < 1e-4;
    return verdict(ctx, right && fabs(minimum - known_minimum) < 1e-5);
}
