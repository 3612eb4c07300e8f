/* Derivatives by the operands, and through the ops, that the reference cases leave constant. */
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/nestings.h"

SUITE_WITH_CONTEXT(operands);

BODY(sine, ag_sin(in.at[0]))
BODY(sine_of_copy, ag_sin(ag_copy(in.at[0])))

Test(operands, a_copy_passes_derivatives_on) {
    EXPECT_NO_DIFFERENCE(any_nesting_difference(FN(sine_of_copy), FN(sine),
                                                AG_LIST(REALS(0.3, -1.2)), AG_WRT(0), 2, 1e-13));
}

BODY(clamped, ag_clamp(in.at[0], in.at[1], in.at[2]))
BODY(bounded, ag_minimum(ag_maximum(in.at[0], in.at[1]), in.at[2]))

Test(operands, the_bounds_of_a_clamp_so_large_that_it_runs_fused) {
    ag_list in = AG_LIST(ag_linspace(ctx, AG_F64, -2, 2, 20000), SCALAR(-0.7), SCALAR(1.1));
    const char *stages[] = {"f", "r"};
    for (int k = 0; k < 2; k++)
        EXPECT_NO_DIFFERENCE(
            nesting_difference(FN(clamped), FN(bounded), in, AG_WRT(1, 2), stages[k], 1e-13));
}

BODY(product, ag_mul(in.at[0], in.at[1]))
BODY(product_jvp, ag_add(ag_mul(in.at[3], in.at[1]), ag_mul(in.at[0], in.at[4])))

Test(operands, both_operands_of_a_custom_rule) {
    ag_fn *f = ag_custom(FN(product), AG_WRT(0, 1), (ag_rules){.jvp = FN(product_jvp)});
    EXPECT_NO_DIFFERENCE(any_nesting_difference(
        f, FN(product), AG_LIST(REALS(0.3, -1.2), REALS(2, 5)), AG_WRT(0, 1), 2, 1e-13));
}
