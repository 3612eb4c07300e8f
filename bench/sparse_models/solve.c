/* Solves the power flow with Ipopt, whose callbacks are compiled functions.
 * pkg-config: ipopt */
#include "model.h"

#include "support/compare.h"
#include "support/timing.h"

#include <IpStdCInterface.h>

enum { MOST_ITERATIONS = 150 };

typedef struct {
    ag_fn *cost, *gradient, *constraints, *jacobian, *hessian;
    solution found;
} problem;

static Bool call(problem *p, ag_fn *f, ag_inputs in, ag_output out) {
    double start = seconds_now();
    bool failed = ag_call_arrays(f, in, (ag_outputs){&out, 1});
    p->found.callback_seconds += seconds_now() - start;
    return !failed;
}

static Bool eval_f(int n, double *x, Bool fresh, double *cost, UserDataPtr p) {
    (void)fresh;
    return call(p, ((problem *)p)->cost, AG_INPUTS(AG_1D(x, n)), (ag_output)AG_0D(cost));
}

static Bool eval_grad_f(int n, double *x, Bool fresh, double *gradient, UserDataPtr p) {
    (void)fresh;
    return call(p, ((problem *)p)->gradient, AG_INPUTS(AG_1D(x, n)), (ag_output)AG_1D(gradient, n));
}

static Bool eval_g(int n, double *x, Bool fresh, int m, double *g, UserDataPtr p) {
    (void)fresh;
    return call(p, ((problem *)p)->constraints, AG_INPUTS(AG_1D(x, n)), (ag_output)AG_1D(g, m));
}

/* Ipopt first asks where the entries are, by passing no room for values. */
static Bool give_pattern(ag_fn *f, int *row, int *column) {
    ag_pattern p = ag_pattern_of(f);
    for (int64_t k = 0; k < p.count; k++) row[k] = (int)p.row[k], column[k] = (int)p.column[k];
    return true;
}

static Bool eval_jac_g(int n, double *x, Bool fresh, int m, int count, int *row, int *column,
                       double *values, UserDataPtr p) {
    ag_fn *f = ((problem *)p)->jacobian;
    (void)fresh, (void)m;
    if (!values) return give_pattern(f, row, column);
    return call(p, f, AG_INPUTS(AG_1D(x, n)), (ag_output)AG_1D(values, count));
}

static Bool eval_h(int n, double *x, Bool fresh, double sigma, int m, double *lambda,
                   Bool fresh_lambda, int count, int *row, int *column, double *values,
                   UserDataPtr p) {
    ag_fn *f = ((problem *)p)->hessian;
    (void)fresh, (void)fresh_lambda;
    if (!values) return give_pattern(f, row, column);
    return call(p, f, AG_INPUTS(AG_1D(x, n), AG_0D(&sigma), AG_1D(lambda, m)),
                (ag_output)AG_1D(values, count));
}

static Bool count_iteration(int mode, int iteration, double cost, double primal, double dual,
                            double mu, double step, double regularisation, double dual_length,
                            double primal_length, int trials, UserDataPtr p) {
    (void)mode, (void)cost, (void)primal, (void)dual, (void)mu, (void)step, (void)regularisation;
    (void)dual_length, (void)primal_length, (void)trials;
    ((problem *)p)->found.iterations = iteration;
    return true;
}

static double *row_of(ag_tensor *table, int row) { return (double *)ag_data(ag_at(table, row)); }

solution solve_power_flow(grid *g, model_form form) {
    ag_ctx *ctx = ag_context_of(g->loads);
    ag_tensor *x = flat_start(g);
    ag_list all = AG_LIST(x, ag_zeros(ctx, AG_F64, AG_SCALAR),
                          ag_zeros(ctx, AG_F64, AG_SHAPE(g->constraints)));
    power_flow model = power_flow_of(g, form);
    problem p = {ag_compile(model.cost),
                 ag_compile(ag_grad(model.cost, AG_WRT(0))),
                 ag_compile(model.constraints),
                 ag_compile(power_flow_jacobian(&model, AG_LIST(x))),
                 ag_compile(power_flow_hessian(&model, all)),
                 .found = {0}};
    if (ag_status(ctx)) return p.found;
    IpoptProblem solver = CreateIpoptProblem(
        (int)g->unknowns, row_of(g->unknown_bounds, 0), row_of(g->unknown_bounds, 1),
        (int)g->constraints, row_of(g->constraint_bounds, 0), row_of(g->constraint_bounds, 1),
        (int)ag_pattern_of(p.jacobian).count, (int)ag_pattern_of(p.hessian).count, 0, eval_f,
        eval_g, eval_grad_f, eval_jac_g, eval_h);
    AddIpoptIntOption(solver, "print_level", 0);
    AddIpoptIntOption(solver, "max_iter", MOST_ITERATIONS);
    SetIntermediateCallback(solver, count_iteration);
    double start = seconds_now();
    int status =
        IpoptSolve(solver, (double *)ag_data(x), NULL, &p.found.cost, NULL, NULL, NULL, &p);
    p.found.seconds = seconds_now() - start;
    FreeIpoptProblem(solver);
    /* On the large grid, rounding can keep it from its tightest tolerance. */
    if (status != Solve_Succeeded && status != Solved_To_Acceptable_Level)
        ag_fail(ctx, say("Ipopt ended with status %d", status).text);
    return p.found;
}
