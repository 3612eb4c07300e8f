/* Half the squared error of a polynomial against the sign function, at n points of [-1, 1]. */
#include "job.h"

#include "support/models.h"

enum { MOST_POINTS = 1 << 28 };

static void set_up(job *j) {
    ag_tensor *x = read_tensor(j, "x", 1, (int64_t[]){ANY});
    /* As an input, so that the plan cannot work out the points beforehand. */
    ag_tensor *i = ag_arange(j->ctx, AG_F64, 0, (double)read_integer(j, "n", 2, MOST_POINTS), 1);
    ag_fn *f = ag_function(j->ctx, polynomial_misfit, NULL);
    run_as_plan(j, wants_derivative(j) ? ag_grad(f, AG_WRT(0)) : f, AG_LIST(x, i));
}

const eval llsq_eval = {"llsq", {"primal", "gradient"}, set_up};
