/* Ipopt with a sparse Jacobian and a sparse Hessian of the Lagrangian. It steers
 * y' = 2.5 (y u - y - u^2) from y(0) = 1 to the highest y(2), which is 4 / (1 + 3 exp(5)).
 * pkg-config: ipopt */
#include "support/verdict.h"

#include <IpStdCInterface.h>
#include <math.h>

/* The unknowns are y at each of the STEPS + 1 times, then u in each step. */
enum { STEPS = 200, UNKNOWNS = 2 * STEPS + 1 };

static ag_tensor *cost(ag_list in, void *user) {
    (void)user;
    return ag_mul(-100, ag_at(in.at[0], STEPS));
}

/* By how much each step misses the midpoint rule. */
static ag_tensor *defects(ag_list in, void *user) {
    (void)user;
    ag_tensor *from = ag_narrow(in.at[0], 0, 0, STEPS), *to = ag_narrow(in.at[0], 0, 1, STEPS);
    ag_tensor *y = ag_mul(0.5, ag_add(from, to)), *u = ag_narrow(in.at[0], 0, STEPS + 1, STEPS);
    ag_tensor *rate = AG_MATH(2.5 * (u * (y - u) - y), u, y);
    return AG_MATH(to - from - 2 / STEPS * rate, to, from, STEPS, rate);
}

static void cost_and_defects(ag_list in, ag_tensor **out, void *user) {
    out[0] = cost(in, user);
    out[1] = defects(in, user);
}

typedef struct {
    ag_fn *cost, *gradient, *defects, *jacobian, *hessian;
} problem;

static Bool eval_f(int n, double *x, Bool fresh, double *value, UserDataPtr p) {
    (void)fresh;
    return !ag_call_arrays(((problem *)p)->cost, AG_INPUTS(AG_1D(x, n)), AG_OUTPUTS(AG_0D(value)));
}

static Bool eval_grad_f(int n, double *x, Bool fresh, double *gradient, UserDataPtr p) {
    (void)fresh;
    return !ag_call_arrays(((problem *)p)->gradient, AG_INPUTS(AG_1D(x, n)),
                           AG_OUTPUTS(AG_1D(gradient, n)));
}

static Bool eval_g(int n, double *x, Bool fresh, int m, double *g, UserDataPtr p) {
    (void)fresh;
    return !ag_call_arrays(((problem *)p)->defects, AG_INPUTS(AG_1D(x, n)),
                           AG_OUTPUTS(AG_1D(g, m)));
}

/* Ipopt first asks where the entries are, by passing no room for values. */
static Bool entries(ag_fn *f, ag_inputs in, int count, int *row, int *column, double *values) {
    if (values) return !ag_call_arrays(f, in, AG_OUTPUTS(AG_1D(values, count)));
    ag_pattern pattern = ag_pattern_of(f);
    for (int k = 0; k < pattern.count; k++) row[k] = pattern.row[k], column[k] = pattern.column[k];
    return true;
}

static Bool eval_jac_g(int n, double *x, Bool fresh, int m, int count, int *row, int *column,
                       double *values, UserDataPtr p) {
    (void)fresh, (void)m;
    return entries(((problem *)p)->jacobian, AG_INPUTS(AG_1D(x, n)), count, row, column, values);
}

static Bool eval_h(int n, double *x, Bool fresh, double sigma, int m, double *lambda,
                   Bool fresh_lambda, int count, int *row, int *column, double *values,
                   UserDataPtr p) {
    (void)fresh, (void)fresh_lambda;
    ag_inputs in = AG_INPUTS(AG_1D(x, n), AG_0D(&sigma), AG_1D(lambda, m));
    return entries(((problem *)p)->hessian, in, count, row, column, values);
}

static problem differentiate(ag_ctx *ctx) {
    ag_fn *f = ag_function(ctx, cost, NULL), *g = ag_function(ctx, defects, NULL);
    ag_fn *lagrangian = ag_lagrangian(ag_function_n(ctx, cost_and_defects, 2, NULL));
    ag_tensor *x = ag_zeros(ctx, AG_F64, AG_SHAPE(UNKNOWNS));
    ag_list all =
        AG_LIST(x, ag_zeros(ctx, AG_F64, AG_SCALAR), ag_zeros(ctx, AG_F64, AG_SHAPE(STEPS)));
    ag_sparse_options whole = {0}, lower = {.triangle = AG_LOWER_TRIANGLE};
    return (problem){ag_compile(f), ag_compile(ag_grad(f, AG_WRT(0))), ag_compile(g),
                     ag_compile(ag_sparse_jacobian(g, AG_WRT(0), AG_LIST(x), whole)),
                     ag_compile(ag_sparse_hessian(lagrangian, AG_WRT(0), all, lower))};
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    problem p = differentiate(ctx);
    ag_pattern jacobian = ag_pattern_of(p.jacobian), hessian = ag_pattern_of(p.hessian);
    printf("Jacobian: %d entries from %d products; Hessian: %d from %d\n", (int)jacobian.count,
           (int)jacobian.products, (int)hessian.count, (int)hessian.products);

    double x[UNKNOWNS], low[UNKNOWNS], high[UNKNOWNS], zeros[STEPS] = {0};
    for (int k = 0; k < UNKNOWNS; k++) x[k] = 0.5, low[k] = 0, high[k] = 1;
    low[0] = 1;
    IpoptProblem solver =
        CreateIpoptProblem(UNKNOWNS, low, high, STEPS, zeros, zeros, (int)jacobian.count,
                           (int)hessian.count, 0, eval_f, eval_g, eval_grad_f, eval_jac_g, eval_h);
    AddIpoptIntOption(solver, "print_level", 0);
    AddIpoptIntOption(solver, "max_iter", 25); /* enough only with the right Hessian */
    bool solved = IpoptSolve(solver, x, NULL, NULL, NULL, NULL, NULL, &p) == Solve_Succeeded;
    FreeIpoptProblem(solver);

    double exact = 4 / (1 + 3 * exp(5));
    printf("y(2) = %.7f; without discretisation %.7f\n", x[STEPS], exact);
    return verdict(ctx, solved && fabs(x[STEPS] / exact - 1) < 1e-3);
}
