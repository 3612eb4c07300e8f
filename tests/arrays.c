#include "support/fixture.h"

#include <math.h>

SUITE_WITH_CONTEXT(arrays);

static ag_tensor *form(ag_list in, void *user) {
    (void)user;
    return ag_matmul(in.at[0], ag_matmul(in.at[1], in.at[0]));
}

Test(arrays, results_skips_and_failures) {
    const double x[] = {1, 2}, a[] = {1, 2, 3, 4};
    double value, gradient[2];
    ag_fn *f = ag_compile(ag_value_and_grad(ag_function(ctx, form, NULL), AG_WRT(0)));
    ag_inputs in = AG_INPUTS(AG_1D(x, 2), AG_2D(a, 2, 2));
    ag_outputs out = AG_OUTPUTS(AG_0D(&value), AG_1D(gradient, 2));
    cr_expect_eq(ag_call_arrays(f, in, out), AG_OK);
    cr_expect(value == 27 && gradient[0] == 12 && gradient[1] == 21);

    ag_usage before = ag_memory(ctx);
    for (int k = 0; k < 100; k++) ag_call_arrays(f, in, out);
    cr_expect_eq(ag_memory(ctx).live_bytes, before.live_bytes);
    cr_expect_eq(ag_memory(ctx).allocations, before.allocations);

    EXPECT_ERROR(ag_call_arrays(f, AG_INPUTS(AG_1D(NULL, 2)), out), AG_ERROR_ARGUMENT, "NULL");
    cr_expect(isnan(value) && isnan(gradient[1]));
    cr_expect_eq(ag_call_arrays(f, in, AG_OUTPUTS(AG_0D(&value), AG_1D(NULL, 2))), AG_OK);
    cr_expect_eq(value, 27);
    EXPECT_ERROR(ag_call_arrays(f, in, AG_OUTPUTS(AG_0D(&value), AG_1D(gradient, 1))),
                 AG_ERROR_SHAPE, "result 1");
}
