/* GSL's Levenberg-Marquardt recovers a Gaussian peak on a baseline from its samples.
 * pkg-config: gsl */
#include "support/verdict.h"

#include <gsl/gsl_multifit_nlinear.h>

enum { SAMPLES = 60, PARAMETERS = 4 };

typedef struct {
    ag_tensor *t, *samples;
    ag_fn *residuals, *jacobian;
} fit;

/* p is the height, the centre, the width and the baseline. */
static ag_tensor *peak(ag_tensor *p, ag_tensor *t) {
    return AG_MATH(p[0] * exp(-square((t - p[1]) / p[2]) / 2) + p[3], p, t);
}

static ag_tensor *misfit(ag_list in, void *user) {
    const fit *problem = user;
    return ag_sub(peak(in.at[0], problem->t), problem->samples);
}

/* The solver's own vectors and matrices have no gaps. */
static int residuals(const gsl_vector *p, void *problem, gsl_vector *r) {
    return ag_call_arrays(((fit *)problem)->residuals, AG_INPUTS(AG_1D(p->data, p->size)),
                          AG_OUTPUTS(AG_1D(r->data, r->size)));
}

static int jacobian(const gsl_vector *p, void *problem, gsl_matrix *j) {
    return ag_call_arrays(((fit *)problem)->jacobian, AG_INPUTS(AG_1D(p->data, p->size)),
                          AG_OUTPUTS(AG_2D(j->data, j->size1, j->size2)));
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_tensor *truth = ag_from(ctx, AG_F64, AG_SHAPE(PARAMETERS), (double[]){5, 0.4, 0.15, 1});
    fit problem = {.t = ag_linspace(ctx, AG_F64, 0, 1, SAMPLES)};
    problem.samples = peak(truth, problem.t);
    ag_fn *f = ag_function(ctx, misfit, &problem);
    problem.residuals = ag_compile(f);
    problem.jacobian = ag_compile(ag_jacobian(f, AG_WRT(0), AG_AUTO));

    gsl_multifit_nlinear_fdf callbacks = {
        .f = residuals, .df = jacobian, .n = SAMPLES, .p = PARAMETERS, .params = &problem};
    gsl_multifit_nlinear_parameters settings = gsl_multifit_nlinear_default_parameters();
    gsl_multifit_nlinear_workspace *solver =
        gsl_multifit_nlinear_alloc(gsl_multifit_nlinear_trust, &settings, SAMPLES, PARAMETERS);
    gsl_vector_view guess = gsl_vector_view_array((double[]){2, 0.5, 0.3, 0}, PARAMETERS);
    int reason;
    bool failed = gsl_multifit_nlinear_init(&guess.vector, &callbacks, solver) ||
                  gsl_multifit_nlinear_driver(100, 1e-12, 1e-12, 0, NULL, NULL, &reason, solver);

    ag_tensor *p = ag_from(ctx, AG_F64, AG_SHAPE(PARAMETERS), solver->x->data);
    printf("%zu Jacobians\n", callbacks.nevaldf);
    ag_print(stdout, ag_named(p, "height, centre, width, baseline"));
    gsl_multifit_nlinear_free(solver);
    return verdict(ctx, !failed && ag_allclose(p, truth, 1e-9, 0));
}
