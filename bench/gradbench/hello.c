/* The square, and its derivative. */
#include "job.h"

static ag_tensor *square(ag_list in, void *user) { return (void)user, ag_square(in.at[0]); }

static void set_up(job *j) {
    ag_fn *f = ag_function(j->ctx, square, NULL);
    run_as_plan(j, wants_derivative(j) ? ag_grad(f, AG_WRT(0)) : f,
                AG_LIST(read_tensor(j, "", 0, NULL)));
}

const eval hello_eval = {"hello", {"square", "double"}, set_up};
