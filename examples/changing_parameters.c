/* NLopt solves one problem again and again as its parameters change, on a plan that is recorded
 * once. A chain of points is drawn to a wave that moves, by springs that stiffen.
 * pkg-config: nlopt */
#include "support/verdict.h"

#include <math.h>
#include <nlopt.h>

enum { POINTS = 30, SOLVES = 20 };

static int recordings;

typedef struct {
    ag_fn *f;
    nlopt_opt solver;
    double wave[POINTS]; /* goes in as one more input */
} problem;

/* A parameter may also be wrapped memory that the function captures, which a plan reads in each
 * call. A plain double behind `user` would work too, but each change of it would record again. */
static ag_tensor *energy(ag_list in, void *wrapped_stiffness) {
    ag_tensor *x = in.at[0], *wave = in.at[1], *k = wrapped_stiffness;
    recordings++;
    return AG_MATH(sum(square(x - wave) + k * square(x - roll(x, 1, 0))), x, wave, k);
}

static double objective(unsigned n, const double *x, double *gradient, void *user) {
    const problem *p = user;
    double value;
    if (ag_call_arrays(p->f, AG_INPUTS(AG_1D(x, n), AG_1D(p->wave, n)),
                       AG_OUTPUTS(AG_0D(&value), AG_1D(gradient, n))))
        nlopt_force_stop(p->solver);
    return value;
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    double stiffness = 0, x[POINTS] = {0}, minimum, error = 0;
    ag_fn *f = ag_function(ctx, energy, ag_wrap(ctx, AG_F64, AG_SCALAR, &stiffness));
    problem p = {.f = ag_compile(ag_value_and_grad(f, AG_WRT(0))),
                 .solver = nlopt_create(NLOPT_LD_LBFGS, POINTS)};
    nlopt_set_min_objective(p.solver, objective, &p);
    nlopt_set_xtol_rel(p.solver, 1e-12);

    const double angle = 2 * M_PI / POINTS;
    bool solved = true;
    for (int solve = 0; solve < SOLVES && solved; solve++) {
        stiffness = solve;
        for (int i = 0; i < POINTS; i++) p.wave[i] = sin(angle * i + 0.1 * solve);
        solved = nlopt_optimize(p.solver, x, &minimum) > 0; /* from the last solution */
        /* Springs only flatten a wave. */
        double gain = 1 / (1 + 2 * stiffness * (1 - cos(angle)));
        for (int i = 0; i < POINTS; i++) error = fmax(error, fabs(x[i] - gain * p.wave[i]));
    }
    printf("%d solves, within %.1e of their solutions; recordings: %d\n", SOLVES, error,
           recordings);
    nlopt_destroy(p.solver);
    return verdict(ctx, solved && error < 1e-6 && recordings == 1);
}
