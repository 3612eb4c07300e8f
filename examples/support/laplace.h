/* Laplace's approximation, which integrates the random effects u out of a mixed model.
 *
 * Let f(u, p) be the negative log joint density, m(p) its minimum in u, and H its Hessian by u
 * there. Up to a constant, the negative log marginal likelihood is about f(m, p) + log det H / 2.
 * ag_root gives m its derivative, so the gradient by p comes from ag_grad like any other. */
#ifndef EXAMPLES_LAPLACE_H
#define EXAMPLES_LAPLACE_H

#include "sparse_cholesky.h"

typedef struct {
    ag_fn *joint, *gradient, *hessian, *mode, *logdet;
    sparse_cholesky cholesky;
    ag_tensor *start; /* of the next search: the last mode */
} laplace;

static inline bool laplace_factorise(laplace *l, ag_tensor *u, ag_tensor *p) {
    return sparse_factorise(&l->cholesky, ag_data(ag_eval(l->hessian, AG_LIST(u, p))));
}

static inline double laplace_largest(ag_tensor *x) {
    return ag_item(ag_max(ag_abs(x), AG_ALL_AXES));
}

/* (any guess, p) -> the mode, by Newton's method with steps of at most 1. Near the mode the last
 * factor serves about as well as a new one, so it is kept for as long as it gains fast. */
static inline ag_tensor *laplace_find_mode(ag_list in, void *user) {
    const double tolerance = 1e-8, fast_gain = 0.1;
    laplace *l = user;
    ag_tensor *u = l->start, *p = in.at[1];
    double slope_before = 0;
    for (int step = 0; step < 200; step++) {
        ag_tensor *gradient = ag_eval(l->gradient, AG_LIST(u, p));
        double slope = laplace_largest(gradient);
        if (slope < tolerance) return ag_write(l->start, u) ? NULL : u;
        if (!(slope < fast_gain * slope_before) && !laplace_factorise(l, u, p)) break;
        ag_tensor *change = sparse_solve(&l->cholesky, gradient);
        u = ag_sub(u, ag_div(change, fmax(1, laplace_largest(change))));
        slope_before = slope;
    }
    return ag_fail(ag_context_of(p), "Newton's method found no mode");
}

/* (b, u, p) -> the solution of H x = b. The log determinant has left the factor that this needs. */
static inline ag_tensor *laplace_solve(ag_list in, void *user) {
    laplace *l = user;
    if (laplace_factorise(l, in.at[1], in.at[2])) return sparse_solve(&l->cholesky, in.at[0]);
    return ag_fail(ag_context_of(in.at[0]), "the Hessian is not positive definite");
}

static inline ag_tensor *laplace_value(ag_list in, void *user) {
    const laplace *l = user;
    ag_tensor *p = in.at[0], *guess = ag_zeros(ag_context_of(p), AG_F64, AG_SHAPE(l->cholesky.n));
    ag_list at_mode = AG_LIST(ag_eval(l->mode, AG_LIST(guess, p)), p);
    ag_tensor *logdet = ag_eval(l->logdet, AG_LIST(ag_eval(l->hessian, at_mode)));
    return ag_add(ag_eval(l->joint, at_mode), ag_mul(0.5, logdet));
}

/* From `joint`: (u, p) -> f, the function p -> the approximation. `start` is a vector of effects,
 * which it overwrites. `l` must outlive the function, and then needs laplace_free. */
static inline ag_fn *laplace_marginal(laplace *l, ag_fn *joint, ag_tensor *start, ag_tensor *p) {
    ag_ctx *ctx = ag_context_of(start);
    /* The factor changes from call to call, which is no reason to plan again: as a pointer to void,
     * `l` is not followed. */
    void *user = l;
    *l = (laplace){.joint = joint, .start = start};
    l->gradient = ag_compile(ag_grad(joint, AG_WRT(0)));
    l->hessian = ag_compile(ag_sparse_hessian(joint, AG_WRT(0), AG_LIST(start, p),
                                              (ag_sparse_options){.triangle = AG_LOWER_TRIANGLE}));
    if (!sparse_cholesky_begin(&l->cholesky, ag_pattern_of(l->hessian)))
        ag_fail(ctx, "CHOLMOD cannot take the Hessian");
    l->logdet = sparse_logdet(ctx, &l->cholesky);
    ag_fn *solve = ag_function(ctx, laplace_solve, user);
    l->mode = ag_root(l->gradient, ag_function(ctx, laplace_find_mode, user),
                      (ag_implicit_options){.linear_solver = solve, .transposed_solver = solve});
    return ag_function(ctx, laplace_value, user);
}

static inline void laplace_free(laplace *l) { sparse_cholesky_free(&l->cholesky); }

#endif
