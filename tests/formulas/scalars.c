/* Formulas in scalar code, against the same ops written out. */
#include "support/fixture.h"
#include "support/nestings.h"

#include <ambigrad/scalar.h>

SUITE_WITH_CONTEXT(formula_scalars);

AG_BODY(in_formulas, {
    const double k = 0.3;
    for (int i = 0; i < 2; i++) {
        AG_S s = AG_MATH(sin(x[i]) * x[i + 1] / (k + pow(x[2], 2)), x, i, k);
        y[i] = AG_MATH(s > 0 && !isnan(s) ? clamp(s, 0, x[1]) : elu(s, k) * (x[0] < 9), s, x, k);
    }
})

AG_BODY(in_ops, {
    for (int i = 0; i < 2; i++) {
        AG_S s = ag_div(ag_mul(ag_sin(x[i]), x[i + 1]), ag_add(0.3, ag_pow(x[2], 2)));
        y[i] = ag_where(ag_gt(s, 0), ag_clamp(s, 0, x[1]), ag_elu(s, 0.3));
    }
})

Test(formula_scalars, every_type_agrees_with_the_ops) {
    ag_fn *reference = ag_scalar_function(ctx, AG_BODIES(in_ops), 3, AG_SHAPE(2), NULL);
    ag_list in = AG_LIST(REALS(0.5, 2, -1.5));
    EXPECT_NO_DIFFERENCE(any_nesting_difference(
        ag_scalar_function(ctx, AG_BODIES(in_formulas), 3, AG_SHAPE(2), NULL), reference, in,
        AG_WRT(0), 2, 1e-14));

    EXPECT_NO_DIFFERENCE(any_nesting_difference(
        ag_traced_function(ctx, AG_TRACED(in_formulas), 3, AG_SHAPE(2), NULL), reference, in,
        AG_WRT(0), 2, 1e-13));

    ag_jet x[3], y[2][2];
    for (int i = 0; i < 3; i++) x[i] = ag_jet_seed(i - 0.5, i);
    in_formulas_ag_jet(x, y[0], NULL), in_ops_ag_jet(x, y[1], NULL);
    for (int i = 0; i < 3; i++) cr_expect_float_eq(y[0][1].tangent[i], y[1][1].tangent[i], 1e-15);
}

Test(formula_scalars, a_choice_on_traced_scalars_is_no_branch) {
    ag_list batch = AG_LIST(MATRIX(2, 0.5, 2, -1.5, -0.5, -2, 1));
    ag_fn *traced = ag_traced_function(ctx, AG_TRACED(in_formulas), 3, AG_SHAPE(2), NULL);
    ag_fn *reference = ag_scalar_function(ctx, AG_BODIES(in_ops), 3, AG_SHAPE(2), NULL);
    EXPECT_SAME(ag_eval(ag_vmap(traced, AG_INTS(0)), batch),
                ag_eval(ag_vmap(reference, AG_INTS(0)), batch));
}

AG_KERNEL(huber, {
    *y = AG_MATH(abs(x[0]) <= x[1] ? square(x[0]) / 2 : x[1] * (abs(x[0]) - x[1] / 2), x);
})

Test(formula_scalars, a_kernel_may_be_a_formula) {
    ag_fn *f = ag_map(ctx, AG_MAPPED(huber), 2, 1);
    EXPECT_SAME(ag_eval(f, AG_LIST(REALS(-3, 1), SCALAR(2))), REALS(4, 0.5));
}

AG_BODY(slip, { *y = AG_MATH(x[0] + sum(x[0]), x); })

Test(formula_scalars, a_fault_fails_the_call_or_waits) {
    EXPECT_ERROR(
        ag_eval(ag_scalar_function(ctx, AG_BODIES(slip), 1, AG_SCALAR, NULL), AG_LIST(SCALAR(1))),
        AG_ERROR_TYPE,
        "\"slip\": sum takes (tensor, axes), at column 8 of\n    x[0] + sum(x[0])\n           ^");
    EXPECT_ERROR(
        ag_eval(ag_traced_function(ctx, AG_TRACED(slip), 1, AG_SCALAR, NULL), AG_LIST(SCALAR(1))),
        AG_ERROR_TYPE, "at column 8");
    double a = 1;
    cr_expect(isnan(AG_MATH(a + b, a)));
    cr_expect(strstr(ag_take_body_failure(), "`b` is not among the operands"));
}
