/* Each function that carries another, and each family of ops, passes. */
#include "support/subjects.h"
#include "support/fixture.h"

SUITE_WITH_CONTEXT(subjects_checked);

Test(subjects_checked, each_passes) {
    for (const subject *s = subjects; s < subjects + subject_count; s++) {
        ag_report report;
        cr_assert_eq(ag_check(s->make(ctx), AG_WRT(0), AG_LIST(subject_point(ctx)), &report), AG_OK,
                     "%s: %s", s->name, ag_message(ctx));
        cr_expect_eq(report.verdict, AG_PASSED, "%s: cause %d, %s", s->name, report.cause,
                     report.detail);
    }
}
