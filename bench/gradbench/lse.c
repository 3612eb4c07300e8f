/* Log-sum-exp, from max, exp and sum. */
#include "job.h"

static ag_tensor *log_sum_exp(ag_list in, void *user) {
    (void)user;
    /* Any shift gives the same function, so it is a constant. */
    ag_tensor *x = in.at[0], *shift = ag_max(ag_stop_gradient(x), AG_ALL_AXES);
    return ag_add(shift, ag_log(ag_sum(ag_exp(ag_sub(x, shift)), AG_ALL_AXES)));
}

static void set_up(job *j) {
    ag_fn *f = ag_function(j->ctx, log_sum_exp, NULL);
    run_as_plan(j, wants_derivative(j) ? ag_grad(f, AG_WRT(0)) : f,
                AG_LIST(read_tensor(j, "x", 1, (int64_t[]){ANY})));
}

const eval lse_eval = {"lse", {"primal", "gradient"}, set_up};
