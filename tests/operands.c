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

/* sin(a b) + c d */
BODY(mixed, ag_add(ag_sin(ag_mul(in.at[0], in.at[1])), ag_mul(in.at[2], in.at[3])))

static ag_tensor *mixed_jvp(ag_list in, void *user) {
    (void)user;
    ag_tensor *const *x = in.at, *const *dx = in.at + 5;
    ag_tensor *first = ag_add(ag_mul(dx[0], x[1]), ag_mul(x[0], dx[1]));
    ag_tensor *second = ag_add(ag_mul(dx[2], x[3]), ag_mul(x[2], dx[3]));
    return ag_add(ag_mul(ag_cos(ag_mul(x[0], x[1])), first), second);
}

static void expect_alike_in_four_operands(ag_fn *f, ag_fn *reference) {
    ag_list in = AG_LIST(REALS(0.3, -1.2), REALS(2, 0.5), REALS(-0.7, 0.4), REALS(1.5, 3));
    EXPECT_NO_DIFFERENCE(any_nesting_difference(f, reference, in, AG_WRT(0, 1, 2, 3), 1, 1e-13));
}

Test(operands, each_operand_of_a_custom_rule) {
    expect_alike_in_four_operands(
        ag_custom(FN(mixed), AG_WRT(0, 1, 2, 3), (ag_rules){.jvp = FN(mixed_jvp)}), FN(mixed));
}

static ag_tensor *mixed_four_times(ag_list in, void *user) {
    ag_tensor *state = in.at[0];
    for (int k = 0; k < 4; k++) state = mixed(AG_LIST(state, in.at[1], in.at[2], in.at[3]), user);
    return state;
}

Test(operands, each_parameter_of_a_scan_in_segments) {
    ag_scan_options options = {.carried = 1, .steps = 4, .segment = 2};
    expect_alike_in_four_operands(ag_scan(FN(mixed), options), FN(mixed_four_times));
}
