/* Ops that carry C code or a function: foreign code, checkpoints, scans and implicit functions. */
#include "expect.h"

SUITE_WITH_CONTEXT(higher_order);

/* (x0 x1, sin x0, x1^2). The callback whose number `user` holds is wrong in one entry. */
enum { NONE, JVP, VJP, JACOBIAN, HVP };
static double slip(void *user, int which) { return *(int *)user == which ? 1.001 : 1; }

static int value(const double *x, double *y, void *user) {
    y[0] = x[0] * x[1], y[1] = sin(x[0]), y[2] = x[1] * x[1];
    return (void)user, 0;
}
static int jvp(const double *x, const double *v, double *out, void *user) {
    out[0] = v[0] * x[1] + x[0] * v[1], out[1] = cos(x[0]) * v[0];
    out[2] = 2 * x[1] * v[1] * slip(user, JVP);
    return 0;
}
static int vjp(const double *x, const double *w, double *out, void *user) {
    out[0] = w[0] * x[1] + w[1] * cos(x[0]);
    out[1] = w[0] * x[0] + 2 * x[1] * w[2] * slip(user, VJP);
    return 0;
}
static int jacobian(const double *x, double *out, void *user) {
    double rows[] = {x[1], x[0], cos(x[0]), 0, 0, 2 * x[1] * slip(user, JACOBIAN)};
    return !memcpy(out, rows, sizeof rows);
}
static int hvp(const double *x, const double *w, const double *v, double *out, void *user) {
    out[0] = w[0] * v[1] - w[1] * sin(x[0]) * v[0];
    out[1] = w[0] * v[0] + 2 * w[2] * v[1] * slip(user, HVP);
    return 0;
}

BODY_OF_X(around, ag_softmax(CALL(user, ag_exp(x)), 0))

static ag_report checked_code(ag_extern_callbacks code, int fault) {
    code.name = "model", code.inputs = 2, code.shape = AG_SHAPE(3);
    code.value = value, code.user = &fault;
    return checked_around(around, ag_extern(ctx, code), REALS(0.3, -0.2));
}

Test(higher_order, foreign_code_is_checked_as_far_as_its_derivatives_reach) {
    ag_extern_callbacks all = {.jvp = jvp, .vjp = vjp, .hvp = hvp};
    ag_extern_callbacks alone[] = {{.jvp = jvp}, {.vjp = vjp}, {.jacobian = jacobian}};
    EXPECT_PASS(checked_code(all, NONE));
    EXPECT_REPORT(checked_code(all, VJP), AG_FAILED, AG_WRONG_TRANSPOSE, "model");
    EXPECT_REPORT(checked_code(all, HVP), AG_FAILED, AG_WRONG_SECOND_ORDER, "model");
    for (int k = 0; k < 3; k++) {
        ag_report r = checked_code(alone[k], NONE);
        EXPECT_PASS(r);
        cr_expect(r.rows[AG_PASS_SECOND].verdict == AG_SKIPPED && strstr(r.detail, "needs"));
        r = checked_code(alone[k], JVP + k);
        EXPECT_REPORT(r, AG_FAILED, AG_WRONG_SLOPE, "model");
        cr_expect(r.op.entry.input.index == 1 && r.op.entry.output.index == 2);
    }
    ag_report r = checked_code((ag_extern_callbacks){0}, NONE);
    EXPECT_UNDECIDED(r);
    cr_expect(strstr(r.detail, "neither"));
}

static double log_slope(double x, double y) { return (void)y, 1 / x; }
static double log_curvature(double x, double y) { return (void)y, -1 / (x * x); }
static double exp_slope(double x, double y) { return (void)x, y; }
static double zero(double x, double y) { return (void)x, (void)y, 0; }
BODY_OF_X(summed, SUM(CALL(user, x)))

static ag_fn *unary(double (*f)(double), double (*slope)(double, double),
                    double (*curvature)(double, double)) {
    return ag_custom_unary(ctx, (ag_unary_callbacks){"mine", f, slope, curvature});
}

Test(higher_order, an_elementwise_op_in_c) {
    ag_tensor *x = REALS(0.5, 2);
    EXPECT_PASS(checked(unary(log, log_slope, log_curvature), x));
    EXPECT_REPORT(checked(unary(log, zero, NULL), x), AG_FAILED, AG_WRONG_SLOPE, "mine");
    EXPECT_REPORT(checked(unary(log, log_slope, zero), x), AG_FAILED, AG_WRONG_SECOND_ORDER,
                  "mine");
    EXPECT_REPORT(checked(unary(log, log_slope, NULL), ag_neg(x)), AG_FAILED, AG_NOT_FINITE,
                  "mine");
    /* This slope reads the value, which is an operand of its own in a gradient. */
    ag_fn *sum = ag_function(ctx, summed, unary(exp, exp_slope, exp_slope));
    EXPECT_PASS(checked(ag_grad(sum, AG_WRT(0)), x));
}

BODY_OF_X(sine, ag_sin(x))
BODY_OF_X(sine_rule, ag_mul(in.at[2], ag_cos(x)))
BODY_OF_X(wrong_rule, ag_mul(1.001, sine_rule(in, user)))
BODY_OF_X(layer, ag_add(x, ag_mul(0.01, CALL(user, ag_tanh(x)))))
BODY_OF_X(stopping, ag_mul(x, ag_stop_gradient(x)))
BODY_OF_X(absolute, ag_abs(x))
BODY_OF_X(root, ag_sqrt(x))

static ag_fn *nested(ag_fn *f, bool scans) {
    ag_fn *step = ag_function(ctx, layer, f);
    return scans ? ag_scan(step, (ag_scan_options){.carried = 1, .steps = 100})
                 : ag_checkpoint(step);
}

Test(higher_order, checkpoints_and_scans_are_seen_through) {
    ag_tensor *x = REALS(0, 0.7);
    for (int scans = 0; scans < 2; scans++) {
        EXPECT_PASS(checked(nested(with_rules("r", sine, sine_rule, NULL), scans), x));
        ag_report r = checked(nested(with_rules("r", sine, wrong_rule, NULL), scans), x);
        EXPECT_REPORT(r, AG_FAILED, AG_WRONG_SLOPE, "r");
        cr_expect_str_eq(r.op.inside, scans ? "scan" : "checkpoint");
        EXPECT_REPORT(checked(nested(with_rules("r", sine, sine_rule, wrong_rule), scans), x),
                      AG_FAILED, AG_WRONG_TRANSPOSE, "r");
        EXPECT_REPORT(checked(nested(FN(stopping), scans), x), AG_EXPLAINED, AG_STOPPED_GRADIENT,
                      "stop_gradient");
        EXPECT_REPORT(checked(nested(FN(absolute), scans), x), AG_EXPLAINED, AG_KINK, "abs");
        EXPECT_REPORT(checked(nested(FN(root), scans), ag_neg(x)), AG_FAILED, AG_NOT_FINITE,
                      "sqrt");
    }
}

/* x = p cos(x) / 2, by iteration to the tolerance that `user` points at. */
BODY_OF_X(contraction, ag_mul(ag_mul(in.at[1], 0.5), ag_cos(x)))
BODY_OF_X(other_map, ag_mul(contraction(in, user), 1.01))

static ag_tensor *iterate(ag_list in, void *tolerance) {
    ag_tensor *x = in.at[0], *last = NULL;
    while (!ag_status(ctx) && !(last && ag_allclose(x, last, 0, *(double *)tolerance)))
        x = contraction(AG_LIST(last = x, in.at[1]), NULL);
    return x;
}

BODY_OF_X(solved, SUM(ag_square(CALL(user, ag_zeros_like(x), x))))

Test(higher_order, an_implicit_function_holds_to_its_solvers_tolerance) {
    ag_tensor *p = ag_linspace(ctx, AG_F64, 0.2, 1.5, 6);
    double tolerances[] = {1e-14, 1e-8};
    for (int k = 0; k < 4; k++) {
        ag_fn *solver = ag_function(ctx, iterate, &tolerances[k % 2]);
        ag_implicit_options options = {.name = "balance",
                                       .method = k / 2 ? AG_SOLVE_MATRIX_FREE : AG_SOLVE_DENSE};
        EXPECT_PASS(checked_around(solved, ag_fixed_point(FN(contraction), solver, options), p));
        options.max_residual = INFINITY;
        EXPECT_REPORT(checked_around(solved, ag_fixed_point(FN(other_map), solver, options), p),
                      AG_FAILED, AG_WRONG_SLOPE, "balance");
    }
}

/* The value comes from a stopped copy of the first input, as it does from a matrix's factors. */
BODY_OF_X(of_copy, ag_sin(in.at[1]))
BODY_OF_X(copy_rule, ag_mul(ag_mul(in.at[3], ag_cos(x)), *(double *)user))
BODY_OF_X(with_copy, ag_exp(CALL(user, x, ag_stop_gradient(x))))

Test(higher_order, a_rule_may_take_its_value_from_a_stopped_operand) {
    double factor = 1;
    ag_rules rules = {.name = "r", .jvp = ag_function(ctx, copy_rule, &factor)};
    ag_fn *f = ag_custom(FN(of_copy), AG_WRT(0), rules);
    EXPECT_PASS(checked_around(with_copy, f, REALS(0.5, 2)));
    factor = 1.001;
    EXPECT_REPORT(checked_around(with_copy, f, REALS(0.5, 2)), AG_FAILED, AG_WRONG_SLOPE, "r");
}
