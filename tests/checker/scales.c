/* No step or tolerance is given, so the checker must find them: at every scale, and near edges. */
#include "expect.h"

SUITE_WITH_CONTEXT(scales);

/* An op under a rule that is `factor` times its true one. */
typedef struct {
    ag_tensor *(*op)(ag_tensor *x);
    double factor;
} scaled_rule;

BODY_OF_X(op_body, ((scaled_rule *)user)->op(x))
BODY_OF_X(op_rule, ag_mul(((scaled_rule *)user)->factor,
                          CALL(ag_jvp(ag_function(ctx, op_body, user), AG_WRT(0)), x, in.at[2])))
BODY_OF_X(summed, SUM(CALL(user, x)))

static ag_report checked_rule(ag_tensor *(*op)(ag_tensor *), double factor, ag_tensor *x) {
    scaled_rule rule = {op, factor};
    ag_rules rules = {.name = "rule", .jvp = ag_function(ctx, op_rule, &rule)};
    return checked_around(summed, ag_custom(ag_function(ctx, op_body, &rule), AG_WRT(0), rules), x);
}

static void expect_sharp(ag_tensor *(*op)(ag_tensor *), ag_tensor *x, int line) {
    cr_expect(says(checked_rule(op, 1, x), AG_PASSED, AG_NO_CAUSE, ""), "line %d", line);
    cr_expect(says(checked_rule(op, 1.001, x), AG_FAILED, AG_WRONG_SLOPE, "rule"), "line %d", line);
}
#define EXPECT_SHARP(op, x) expect_sharp(op, x, __LINE__)
#define SINGLES(...) ag_cast(REALS(__VA_ARGS__), AG_F32)

Test(scales, badly_scaled_inputs) {
    ag_tensor *(*ops[])(ag_tensor *) = {ag_square, ag_log,  ag_sqrt, ag_recip, ag_sin,
                                        ag_atan,   ag_cbrt, ag_tanh, ag_log1p, ag_softplus};
    for (size_t k = 0; k < sizeof ops / sizeof *ops; k++) {
        EXPECT_SHARP(ops[k], REALS(1e-8, 1e8));
        EXPECT_SHARP(ops[k], REALS(1e-8, 1, 1e8, 3e-4));
        EXPECT_SHARP(ops[k], SINGLES(1e-8, 1e8));
        EXPECT_SHARP(ops[k], SCALAR(1e-30));
    }
    EXPECT_SHARP(ag_exp, REALS(-600, 1e-20, 600));
    EXPECT_SHARP(ag_log, REALS(1e-100, 1e100));
}

BODY_OF_X(logarithm, ag_log(x))
BODY_OF_X(frozen_rule, ag_div(in.at[2], ag_stop_gradient(x)))

Test(scales, a_curvature_that_underflows_raises_no_alarm_and_hides_no_fault) {
    ag_tensor *(*ops[])(ag_tensor *) = {ag_log, ag_log1p, ag_cbrt, ag_recip, ag_rsqrt};
    for (int64_t n = 2; n <= 32; n *= 4) {
        ag_tensor *x = ag_exp10(ag_linspace(ctx, AG_F64, -100, 200, n));
        for (size_t k = 0; k < sizeof ops / sizeof *ops; k++) {
            ag_report r = checked(ag_function(ctx, op_body, &(scaled_rule){ops[k], 1}), x);
            cr_expect(r.verdict == AG_PASSED || says(r, AG_UNDECIDED, AG_NO_CAUSE, ""), "%zu", k);
        }
    }
    EXPECT_REPORT(checked(with_rules("r", logarithm, frozen_rule, NULL), REALS(1, 1e200)),
                  AG_FAILED, AG_WRONG_SECOND_ORDER, "r");
}

Test(scales, near_the_edge_of_a_domain) {
    for (int digits = 2; digits <= 8; digits += 2) {
        double near = pow(10, -digits);
        EXPECT_SHARP(ag_acos, REALS(1 - near, 0.3, near - 1));
        EXPECT_SHARP(ag_atanh, REALS(1 - near));
        EXPECT_SHARP(ag_acosh, REALS(1 + near, 1e6));
        EXPECT_SHARP(ag_log1p, REALS(near - 1, 2));
        EXPECT_SHARP(ag_tan, REALS(M_PI / 2 - near));
    }
    EXPECT_SHARP(ag_asin, SINGLES(1 - 0x1p-24));
    for (int digits = 9; digits <= 16; digits++) {
        ag_report r = checked_rule(ag_acos, 1, REALS(1 - pow(10, -digits), 0.5));
        cr_expect(r.verdict == AG_PASSED || says(r, AG_UNDECIDED, AG_NO_CAUSE, ""), "%d", digits);
    }
}

BODY_OF_X(cancelling, ag_sub(ag_add(ag_sin(x), 1e9), 1e9))
BODY_OF_X(constant_sum, ag_log(SUM(ag_softmax(x, 0))))
BODY_OF_X(through_single, ag_cast(ag_exp(ag_cast(x, AG_F32)), AG_F64))
BODY_OF_X(rapid, ag_sin(ag_mul(x, 1e6)))
BODY_OF_X(wiggle, ag_add(x, ag_mul(1e-7, ag_sin(ag_mul(x, 1e7)))))
BODY_OF_X(tail, ag_mul(x, ag_add(1, ag_erf(x))))
BODY_OF_X(at_minimum, SUM(ag_square(ag_sub(x, 0.1))))
BODY_OF_X(unused, ag_full_like(x, 3))

Test(scales, noise_and_cancellation_raise_no_alarm) {
    ag_body *bodies[] = {cancelling, constant_sum, through_single, rapid,
                         wiggle,     tail,         at_minimum,     unused};
    for (size_t k = 0; k < sizeof bodies / sizeof *bodies; k++) {
        cr_expect(says(checked(FN(bodies[k]), REALS(0.1, -7, 2.5)), AG_PASSED, 0, ""), "%zu", k);
        /* In single precision, nothing is left of the sine. */
        ag_verdict due = bodies[k] == cancelling ? AG_UNDECIDED : AG_PASSED;
        cr_expect(says(checked(FN(bodies[k]), SINGLES(0.1, 0.1)), due, 0, ""), "%zu", k);
    }
    EXPECT_PASS(checked(FN(rapid), ag_zeros(ctx, AG_F64, AG_SHAPE(0, 3))));
}

static ag_tensor *drowned(ag_tensor *x) { return ag_add(ag_sin(x), 1e20); }

Test(scales, where_differences_cannot_tell_nothing_passes) {
    EXPECT_UNDECIDED(checked_rule(drowned, 2, REALS(0.5, 1)));
    EXPECT_UNDECIDED(checked_rule(ag_sin, 2, REALS(1e17)));
    EXPECT_UNDECIDED(checked_rule(ag_tanh, 2, REALS(30)));
    /* A right rule is the derivative of its body, whose ops can be checked one by one. */
    EXPECT_PASS(checked_rule(drowned, 1, REALS(0.5, 1)));
}

BODY_OF_X(cubed, ag_mul(x, ag_div(ag_square(x), 3)))
BODY_OF_X(rounded_rule, ag_mul(in.at[2], ag_mul(ag_square(x), 3 * (double)(1.0F / 3))))

static ag_tensor *needs_floats(ag_list in, void *user) {
    (void)user;
    return ag_dtype_of(in.at[0]) == AG_F32 ? ag_sin(in.at[0]) : ag_fail(ctx, "f32 only");
}
BODY_OF_X(sine_rule, ag_mul(in.at[2], ag_cos(x)))
BODY_OF_X(wrong_sine_rule, ag_mul(in.at[2], ag_mul(1.01, ag_cos(x))))

Test(scales, single_precision) {
    EXPECT_PASS(checked(with_rules("r", cubed, rounded_rule, NULL), SINGLES(0.5, 3)));
    EXPECT_PASS(checked(with_rules("r", needs_floats, sine_rule, NULL), SINGLES(0.5, 3)));
    EXPECT_REPORT(checked(with_rules("r", needs_floats, wrong_sine_rule, NULL), SINGLES(0.5, 3)),
                  AG_FAILED, AG_WRONG_SLOPE, "r");
}

static ag_tensor *counted(ag_list in, void *calls) {
    ++*(int *)calls;
    return SUM(ag_mul(ag_sin(in.at[0]), ag_roll(in.at[0], 1, 0)));
}

Test(scales, the_number_of_calls_does_not_grow_with_the_inputs) {
    for (int64_t n = 10; n <= 100000; n *= 100) {
        int calls = 0;
        ag_report r =
            checked(ag_function(ctx, counted, &calls), ag_linspace(ctx, AG_F64, -1, 2, n));
        EXPECT_PASS(r);
        cr_expect(calls <= r.evaluations && r.evaluations <= 60, "%d calls for %d", calls, (int)n);
    }
}
