/* With floating-point traps enabled, none fires in the library, and the user's code keeps them. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for feenableexcept
#include "support/fixture.h"
#include "support/subjects.h"

#include <fenv.h>
#include <math.h>
#include <omp.h>
#include <stdatomic.h>

#define TRAPS (FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW)

SUITE_WITH_CONTEXT(traps);

static void enable_traps(void) {
    if (feenableexcept(TRAPS) < 0) cr_skip_test("this processor has no traps");
}

Test(traps, every_transform_of_every_subject) {
    enable_traps();
    for (int k = 0; k < subject_count * driver_count; k++) {
        ag_mark mark = ag_mark_now(ctx);
        ag_tensor *x = subject_point(ctx);
        driven eager = drivers[k % driver_count].apply(subjects[k / driver_count].make(ctx), x);
        cr_expect(isfinite(total_at(eager, x)));
        cr_expect(isfinite(total_at((driven){ag_compile(eager.f), eager.inputs}, x)));
        ag_collect(mark, AG_EMPTY);
    }
    cr_expect_eq(fegetexcept(), TRAPS);
}

static ag_tensor *sum_of_logs(ag_list in, void *user) {
    return (void)user, ag_sum(ag_log(in.at[0]), AG_ALL_AXES);
}

Test(traps, eager_ops_threads_and_the_checker) {
    enable_traps();
    omp_set_num_threads(2);
    cr_expect(isinf(ag_item(ag_log(SCALAR(0)))) && isinf(ag_item(ag_cast(SCALAR(1e300), AG_F32))));
    ag_tensor *x = ag_linspace(ctx, AG_F64, 0.5, 1.5, 3), *y = ag_copy(x);
    EXPECT_SAME(ag_div(ag_into(y, x), x), REALS(1, 1, 1));
    cr_expect(isnan(ag_item(ag_at(ag_log(ag_full(ctx, AG_F64, AG_SHAPE(99999), -1)), -1))));
    ag_report report;
    ag_check(ag_function(ctx, sum_of_logs, NULL), AG_WRT(0), AG_LIST(x), &report);
    cr_expect_eq(report.verdict, AG_PASSED);
    cr_expect_eq(fegetexcept(), TRAPS);
    cr_expect_eq(fetestexcept(TRAPS), 0);
}

static atomic_int visits, visits_without_traps;

static void visit(void) {
    visits++;
    visits_without_traps += fegetexcept() != TRAPS;
}

static double identity(double x) { return visit(), x; }
static double one(double x, double y) { return (void)x, (void)y, visit(), 1; }
static int copy(const double *x, double *y, void *user) { return (void)user, visit(), *y = *x, 0; }
static double first(const double *x, void *user) { return (void)user, visit(), *x; }
static void slope(const double *x, double *y, void *user) { (void)x, (void)user, visit(), *y = 1; }
static ag_tensor *body(ag_list in, void *user) {
    visit();
    ag_tensor *y = sum_of_logs(in, user);
    return visit(), y;
}

#define EXPECT_VISITS(call)                                                                        \
    do {                                                                                           \
        visits = visits_without_traps = 0;                                                         \
        (void)(call);                                                                              \
        cr_expect(visits > 0 && visits_without_traps == 0, "%s", #call);                           \
    } while (0)

Test(traps, callbacks_run_with_the_callers_traps) {
    enable_traps();
    omp_set_num_threads(2);
    ag_tensor *x = REALS(2), *many = ag_ones(ctx, AG_F64, AG_SHAPE(20000));
    ag_fn *unary = ag_custom_unary(ctx, (ag_unary_callbacks){.value = identity, .slope = one});
    ag_fn *foreign = ag_extern(ctx, (ag_extern_callbacks){.inputs = 1, .value = copy});
    EXPECT_VISITS(ag_eval(ag_grad(ag_function(ctx, body, NULL), AG_WRT(0)), AG_LIST(x)));
    EXPECT_VISITS(ag_eval(ag_compile(foreign), AG_LIST(x)));
    EXPECT_VISITS(ag_eval(ag_jvp(unary, AG_WRT(0)), AG_LIST(many, many)));
    EXPECT_VISITS(ag_check_gradient(first, slope, 1, (double[]){1}, NULL, &(ag_report){0}));
}
