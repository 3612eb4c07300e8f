/* The rarer findings, and the words in which each is printed. */
#include "expect.h"

SUITE_WITH_CONTEXT(reports);

static void expect_words(ag_report report, const char *words) {
    char text[2000] = "";
    FILE *stream = fmemopen(text, sizeof text - 1, "w");
    cr_expect_eq(ag_print_report(stream, &report), AG_OK);
    fclose(stream);
    cr_expect(strstr(text, words), "no \"%s\" in\n%s", words, text);
}

BODY_OF_X(rectified, ag_relu(x))
BODY_OF_X(root, ag_sqrt(x))

Test(reports, a_kink_shows_both_slopes_and_an_infinity_its_sign) {
    expect_words(checked(FN(rectified), SCALAR(0)),
                 "is given as 0; it is 0 to the left and 1 to the right");
    expect_words(checked(FN(root), SCALAR(0)), " is inf\n");
}

static int drifting(const double *x, double *y, void *calls) {
    *y = *x + ++*(int *)calls;
    return 0;
}
static int unit_slope(const double *x, double *slope, void *user) {
    (void)x, (void)user;
    *slope = 1;
    return 0;
}
BODY_OF_X(sine_of_call, ag_sin(CALL(user, x)))

Test(reports, an_op_that_does_not_repeat_is_found_inside_a_checkpoint) {
    int calls = 0;
    ag_fn *counter = ag_extern(ctx, (ag_extern_callbacks){.name = "counter",
                                                          .inputs = 1,
                                                          .value = drifting,
                                                          .jacobian = unit_slope,
                                                          .user = &calls});
    ag_fn *inner = ag_function(ctx, sine_of_call, counter);
    EXPECT_REPORT(checked(inner, SCALAR(1)), AG_FAILED, AG_NOT_DETERMINISTIC, "counter");
    ag_report r = checked_around(sine_of_call, ag_checkpoint(inner), SCALAR(1));
    EXPECT_REPORT(r, AG_FAILED, AG_NOT_DETERMINISTIC, "counter");
    expect_words(r, " inside checkpoint\n");
}

BODY_OF_X(count_of_calls, SCALAR(++*(int *)user))

Test(reports, a_constant_result_that_does_not_repeat_blames_no_op) {
    ag_report r = checked(ag_function(ctx, count_of_calls, &(int){0}), SCALAR(1));
    EXPECT_REPORT(r, AG_FAILED, AG_NOT_DETERMINISTIC, "");
    expect_words(r, "and before as");
}

static int square(const double *x, double *y, void *user) {
    (void)user;
    *y = x[0] * x[0] + x[1];
    return 0;
}
static int halved_vjp(const double *x, const double *w, double *product, void *user) {
    (void)user;
    product[0] = *w * x[0], product[1] = *w;
    return 0;
}

Test(reports, reverse_mode_alone_gives_slopes_without_the_weight_of_the_result) {
    ag_extern_callbacks code = {.name = "square", .inputs = 2, .value = square, .vjp = halved_vjp};
    ag_report r = checked(ag_extern(ctx, code), REALS(3, 1));
    EXPECT_REPORT(r, AG_FAILED, AG_WRONG_SLOPE, "square");
    cr_expect(r.reverse_alone && r.entry.input.index == 0);
    cr_expect_float_eq(r.entry.claimed, 3, 1e-9);
    cr_expect_float_eq(r.entry.expected, 6, 1e-6);
}

/* In f32 the sum rounds x to a multiple of 1/16, and so moves the point at which sin is taken. */
BODY_OF_X(rounded_sine, ag_sin(ag_sub(ag_add(x, 1e6), 1e6)))

Test(reports, rounding_between_right_ops_is_no_fault_of_single_precision) {
    ag_report r = checked(FN(rounded_sine), ag_cast(REALS(1.03, 2.02), AG_F32));
    EXPECT_PASS(r);
    cr_expect_gt(r.rows[AG_PASS_SINGLE].difference, 1e-3);
}

enum { MANY = 300000 };

static void multiples(const double *x, double *y, void *user) {
    (void)user;
    for (int i = 0; i < MANY; i++) y[i] = (i + 1) * *x;
}
static void doubled_slopes(const double *x, double *slope, void *user) {
    (void)x, (void)user;
    for (int i = 0; i < MANY; i++) slope[i] = 2 * (i + 1);
}

Test(reports, more_wrong_results_than_the_checker_can_follow) {
    ag_report r;
    cr_expect_eq(ag_check_jacobian(multiples, doubled_slopes, MANY, 1, (double[]){1}, NULL, &r),
                 AG_OK);
    EXPECT_REPORT(r, AG_FAILED, AG_WRONG_SLOPE, "");
    double slope = (double)r.entry.output.index + 1;
    cr_expect_float_eq(r.entry.claimed / slope, 2, 1e-9);
    cr_expect_float_eq(r.entry.expected / slope, 1, 1e-6);
}
