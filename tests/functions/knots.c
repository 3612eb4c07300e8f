/* Knots that do not ascend give NaN on every route, and never a number. */
#include "support/fixture.h"

#include <math.h>

SUITE_WITH_CONTEXT(knots);

static ag_tensor *interpolated(ag_list in, void *cubic) {
    ag_tensor *knots = in.at[0], *x = ag_number(ctx, 0.5), *values = REALS(0, 2, 4, 6);
    return cubic ? ag_interp_cubic(x, knots, values) : ag_interp(x, knots, values);
}

Test(knots, out_of_order_give_nan_in_their_own_lane) {
    ag_tensor *tables = MATRIX(4, 0, 1, 2, 3, 0, 2, 1, 3, 3, 2, 1, 0, 0, 1, 2, NAN);
    ag_tensor *due = REALS(1, NAN, NAN, NAN);
    for (int cubic = 0; cubic < 2; cubic++) {
        ag_fn *f = ag_function(ctx, interpolated, cubic ? ctx : NULL), *compiled = ag_compile(f);
        for (int k = 0; k < 4; k++) {
            EXPECT_SAME(ag_eval(f, AG_LIST(ag_at(tables, k))), ag_at(due, k));
            EXPECT_SAME(ag_eval(compiled, AG_LIST(ag_at(tables, k))), ag_at(due, k));
        }
        EXPECT_SAME(ag_eval(ag_compile(ag_vmap(f, AG_INTS(0))), AG_LIST(tables)), due);
        ag_tensor *slopes = ag_eval(ag_grad(f, AG_WRT(0)), AG_LIST(ag_at(tables, 1)));
        cr_expect(isnan(ag_item(ag_sum(slopes, AG_ALL_AXES))));
    }
}

Test(knots, equal_ones_are_a_jump_but_no_spline) {
    ag_list in = AG_LIST(REALS(0, 1, 1, 2));
    EXPECT_SAME(interpolated(in, NULL), SCALAR(1));
    EXPECT_SAME(interpolated(in, ctx), SCALAR(NAN));
}
