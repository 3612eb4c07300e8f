/* A result that shrinks at any one of the checker's calls is never read past its end. */
#include "support/bodies.h"
#include "support/fixture.h"

SUITE_WITH_CONTEXT(impure);

static int calls_left;

static ag_tensor *shrinking(ag_list in, void *user) {
    (void)user;
    return ag_log(calls_left-- > 0 ? in.at[0] : ag_at(in.at[0], 0));
}

BODY(wrong_slope, ag_mul(in.at[0], in.at[2]))

static void expect_never_passed(ag_fn *f, ag_tensor *x) {
    int calls = 1;
    do {
        ag_report report;
        calls_left = calls++;
        cr_assert_eq(ag_check(f, AG_WRT(0), AG_LIST(x), &report), AG_OK, "%s", ag_message(ctx));
        cr_expect_neq(report.verdict, AG_PASSED, "after %d calls", calls);
    } while (calls_left < 0);
}

Test(impure, while_a_nan_is_traced) { expect_never_passed(FN(shrinking), REALS(1, 2, -1)); }

Test(impure, while_a_rule_is_audited) {
    ag_fn *f = ag_custom(FN(shrinking), AG_WRT(0), (ag_rules){.vjp = FN(wrong_slope)});
    expect_never_passed(f, REALS(1, 2, 3));
}
