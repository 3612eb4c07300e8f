/* Half the squared error of a polynomial against the sign function, at n points of [-1, 1]. */
#include "job.h"

enum { MOST_POINTS = 1 << 28 };

static ag_tensor *misfit(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *i = in.at[1];
    ag_tensor *t = ag_sub(ag_div(ag_mul(i, 2), ag_count(i) - 1), 1), *y = ag_zeros_like(t);
    for (int64_t k = ag_count(x); k-- > 0;) y = ag_add(ag_mul(y, t), ag_at(x, k));
    return ag_mul(0.5, ag_sum(ag_square(ag_sub(ag_sign(t), y)), AG_ALL_AXES));
}

static void set_up(job *j) {
    ag_tensor *x = read_tensor(j, "x", 1, (int64_t[]){ANY});
    /* As an input, so that the plan cannot work out the points beforehand. */
    ag_tensor *i = ag_arange(j->ctx, AG_F64, 0, (double)read_integer(j, "n", 2, MOST_POINTS), 1);
    ag_fn *f = ag_function(j->ctx, misfit, NULL);
    run_as_plan(j, wants_derivative(j) ? ag_grad(f, AG_WRT(0)) : f, AG_LIST(x, i));
}

const eval llsq_eval = {"llsq", {"primal", "gradient"}, set_up};
