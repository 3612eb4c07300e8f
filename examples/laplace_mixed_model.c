/* libraries: cholmod */
/* Fits a spatial mixed model of 1,800 random effects, which Laplace's approximation integrates out.
 * The model is in support/spatial_counts.h, and the method in support/laplace.h. */
#include "support/laplace.h"
#include "support/spatial_counts.h"
#include "support/verdict.h"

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

/* The Hessian of the approximation, from differences of its gradient. */
static ag_tensor *curvature(ag_fn *f, ag_tensor *p, ag_tensor *gradient) {
    const double h = 1e-4;
    ag_tensor *steps = ag_mul(h, ag_eye(ag_context_of(p), AG_F64, PARAMETERS)), *row[PARAMETERS];
    for (int k = 0; k < PARAMETERS; k++)
        row[k] = ag_div(ag_sub(ag_eval(f, AG_LIST(ag_add(p, ag_at(steps, k)))), gradient), h);
    return ag_stack((ag_list){row, PARAMETERS}, 0);
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    spatial_counts counts = grid_of_counts(ctx);
    ag_tensor *p = ag_from(ctx, AG_F64, AG_SHAPE(PARAMETERS), (double[]){2, -0.3, 0});
    laplace method;
    ag_fn *marginal = laplace_marginal(&method, ag_function(ctx, spatial_joint, &counts),
                                       ag_zeros(ctx, AG_F64, AG_SHAPE(2L * REGIONS)), p);
    ag_fn *f = ag_compile(ag_value_and_grad(marginal, AG_WRT(0)));

    /* Newton's method, whose last Hessian also gives the standard errors. */
    ag_tensor *out[2] = {0}, *covariance = NULL;
    for (int step = 0; step < 20 && !ag_call(f, AG_LIST(p), AG_OUT(out)); step++) {
        covariance = ag_inv(curvature(f, p, out[1]));
        if (laplace_largest(out[1]) < 1e-5) break;
        p = ag_sub(p, ag_matmul(covariance, out[1]));
    }
    laplace_free(&method);
    printf("the level, the log scale and the logit share, with their standard errors:\n");
    ag_print(stdout, ag_stack(AG_LIST(p, ag_sqrt(ag_diagonal(covariance))), 0));

    /* What TMB 1.9.2 and R's nlminb find for the same model and counts. */
    const double known[] = {1.969793, -0.486980, 0.464054}, known_minimum = -10325.691967;
    return verdict(ctx,
                   ag_allclose(p, ag_from(ctx, AG_F64, AG_SHAPE(PARAMETERS), known), 0, 1e-5) &&
                       fabs(ag_item(out[0]) - known_minimum) < 1e-5);
}
