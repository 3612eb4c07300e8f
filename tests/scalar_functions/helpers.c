/* What a body can do besides ops: call helpers, and fail. */
#include "support/fixture.h"

#include <ambigrad/scalar.h>

#define AG_SOURCE "scalar_functions/chain.inc"
#include <ambigrad/scalar/instances.inc>

SUITE_WITH_CONTEXT(scalar_helpers);

AG_FUNCTION(AG_S, power, (AG_S x, int n),
            { return n ? ag_mul(x, AG_NAME(power)(x, n - 1)) : ag_as(AG_S, 1); })

AG_FUNCTION(void, scaled_cubes, (const AG_S *x, const double *by, AG_S y[2]), {
    for (int i = 0; i < 2; i++) y[i] = ag_mul(by[i], AG_NAME(power)(x[i], 3));
})

AG_BODY(with_helpers, {
    static const double by[] = {1, 10};
    AG_NAME(scaled_cubes)(x, by, y);
    AG_NAME(chain)(x, y + 2, &(int){2});
})

Test(scalar_helpers, a_body_calls_helpers_from_a_macro_and_from_a_file) {
    ag_fn *f = ag_scalar_function(ctx, AG_BODIES(with_helpers), 2, AG_SHAPE(3), NULL);
    ag_list in = AG_LIST(REALS(2, 3));
    EXPECT_SAME(ag_eval(f, in), REALS(8, 270, 9 * sin(2)));
    for (ag_mode mode = AG_FORWARD; mode <= AG_REVERSE; mode++)
        EXPECT_SAME(ag_eval(ag_jacobian(f, AG_WRT(0), mode), in),
                    MATRIX(3, 12, 0, 0, 270, 9 * cos(2), 6 * sin(2)));
}

AG_BODY(guarded, {
    if (ag_lt(x[0], 0)) {
        ag_fail_body("100% out of range");
        return;
    }
    *y = ag_mul(ag_sqrt(x[0]), x[1]);
})

Test(scalar_helpers, a_failure_reaches_the_call_in_every_mode) {
    ag_fn *f = ag_scalar_function(ctx, AG_BODIES(guarded), 2, AG_SCALAR, NULL);
    ag_fn *ways[] = {f, ag_grad(f, AG_WRT(0)), ag_jacobian(f, AG_WRT(0), AG_FORWARD),
                     ag_hessian(f, AG_WRT(0))};
    for (int k = 0; k < 8; k++) {
        ag_fn *g = k % 2 ? ag_compile(ways[k / 2]) : ways[k / 2];
        cr_expect(ag_eval(g, AG_LIST(REALS(4, 1))));
        EXPECT_ERROR(ag_eval(g, AG_LIST(REALS(-4, 1))), AG_ERROR_EXTERNAL,
                     "ag_scalar_function: \"guarded\": 100% out of range");
        cr_expect(ag_eval(g, AG_LIST(REALS(4, 1))));
    }
    cr_expect_null(ag_take_body_failure());
}

Test(scalar_helpers, a_failure_waits_for_whoever_called_by_hand) {
    double y;
    guarded_double((double[]){-1, 1}, &y, NULL);
    ag_fail_body("a later one");
    cr_expect_str_eq(ag_take_body_failure(), "100% out of range");
    cr_expect_null(ag_take_body_failure());
}
