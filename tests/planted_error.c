/* A test of the fixture: of these two tests, the one that leaves an error must fail. */
#include "support/fixture.h"

SUITE_WITH_CONTEXT(planted);

Test(planted, cleared_error) {
    EXPECT_ERROR(ag_fail(ctx, "planted"), AG_ERROR_EXTERNAL, "planted");
}

Test(planted, leftover_error) { ag_fail(ctx, "planted"); }
