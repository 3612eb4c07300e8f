/* y_0' = x_0 and y_i' = x_i y_(i-1), from y = 0 over two units of time, by classical Runge-Kutta.
 */
#include "job.h"

/* A plan unrolls the steps. */
enum { MOST_STEPS = 100000 };

static ag_tensor *velocity(ag_tensor *x, ag_tensor *y) {
    ag_tensor *one = ag_ones(ag_context_of(x), AG_F64, AG_SHAPE(1));
    return ag_mul(x, ag_cat(AG_LIST(one, ag_slice(y, 0, 0, -1, 1)), 0));
}

static ag_tensor *solution(ag_list in, void *user) {
    int64_t steps = *(const int64_t *)user;
    double h = 2 / (double)steps;
    ag_tensor *x = in.at[0], *y = ag_zeros_like(x);
    for (int64_t step = 0; step < steps; step++) {
        ag_tensor *k1 = velocity(x, y);
        ag_tensor *k2 = velocity(x, ag_add(y, ag_mul(h / 2, k1)));
        ag_tensor *k3 = velocity(x, ag_add(y, ag_mul(h / 2, k2)));
        ag_tensor *k4 = velocity(x, ag_add(y, ag_mul(h, k3)));
        y = ag_add(y, ag_mul(h / 6, ag_add(ag_add(k1, k4), ag_mul(2, ag_add(k2, k3)))));
    }
    return y;
}

static ag_tensor *last_of_solution(ag_list in, void *user) { return ag_at(solution(in, user), -1); }

static void set_up(job *j) {
    ag_tensor *x = read_tensor(j, "x", 1, (int64_t[]){ANY});
    if (!ag_count(x)) refuse(j, "\"x\" is empty");
    int64_t *steps = read_integers(j, "s", 0, NULL, 1, MOST_STEPS);
    run_as_plan(j,
                wants_derivative(j)
                    ? ag_grad(ag_function(j->ctx, last_of_solution, steps), AG_WRT(0))
                    : ag_function(j->ctx, solution, steps),
                AG_LIST(x));
}

const eval ode_eval = {"ode", {"primal", "gradient"}, set_up};
