/* Checking small functions, and expectations about the report. */
#ifndef TESTS_CHECKER_EXPECT_H
#define TESTS_CHECKER_EXPECT_H

#include "support/fixture.h"

#include <math.h>

/* A body of x, the first input, and of `in` and `user`. */
#define BODY_OF_X(name, result)                                                                    \
    static ag_tensor *name(ag_list in, void *user) {                                               \
        ag_tensor *x = in.at[0];                                                                   \
        return (void)x, (void)user, (result);                                                      \
    }
#define FN(body) ag_function(ctx, body, NULL)
#define SUM(x) ag_sum(x, AG_ALL_AXES)
#define CALL(f, ...) ag_eval(f, AG_LIST(__VA_ARGS__))

static inline ag_report checked(ag_fn *f, ag_tensor *x) {
    ag_report report;
    cr_expect_eq(ag_check(f, AG_WRT(0), AG_LIST(x), &report), AG_OK, "%s", report.detail);
    return report;
}

/* Checks `outer`, whose user data is the function `inner`. */
static inline ag_report checked_around(ag_body *outer, ag_fn *inner, ag_tensor *x) {
    return checked(ag_function(ctx, outer, inner), x);
}

static inline ag_fn *with_rules(const char *name, ag_body *body, ag_body *jvp, ag_body *vjp) {
    return ag_custom(FN(body), AG_WRT(0),
                     (ag_rules){name, jvp ? FN(jvp) : NULL, vjp ? FN(vjp) : NULL});
}

static inline bool says(ag_report report, ag_verdict verdict, ag_cause cause, const char *op) {
    bool right = report.verdict == verdict && report.cause == cause && !strcmp(report.op.name, op);
    if (!right) ag_print_report(stderr, &report);
    return right;
}

#define EXPECT_REPORT(report, verdict, cause, op) cr_expect(says(report, verdict, cause, op))
#define EXPECT_PASS(report) EXPECT_REPORT(report, AG_PASSED, AG_NO_CAUSE, "")
#define EXPECT_UNDECIDED(report) EXPECT_REPORT(report, AG_UNDECIDED, AG_NO_CAUSE, "")

#endif
