/* Each cause is told from the others, and placed. */
#include "ops/rules.h"

#include "expect.h"

SUITE_WITH_CONTEXT(diagnoses);

BODY_OF_X(sine, ag_sin(x))
BODY_OF_X(sine_rule, ag_mul(in.at[2], ag_cos(x)))
BODY_OF_X(doubled_rule, ag_mul(2, sine_rule(in, user)))
BODY_OF_X(reversed_rule, ag_flip(sine_rule(in, user), 0))
BODY_OF_X(frozen_rule, ag_mul(in.at[2], ag_stop_gradient(ag_cos(x))))
BODY_OF_X(around, ag_softmax(ag_mul(CALL(user, ag_named(ag_exp(x), "angle")), 3), 0))

Test(diagnoses, a_wrong_slope_is_placed_in_the_op_and_in_the_function) {
    ag_tensor *x = ag_named(REALS(0.1, 0.7, -0.4), "x");
    ag_report r = checked_around(around, with_rules("twice", sine, doubled_rule, NULL), x);
    EXPECT_REPORT(r, AG_FAILED, AG_WRONG_SLOPE, "twice");
    cr_expect_eq(r.op.step, 1);
    cr_expect_eq(r.op.entry.input.index, r.op.entry.output.index);
    double angle = exp(ag_item(ag_at(x, r.op.entry.input.index)));
    cr_expect_float_eq(r.op.entry.expected, cos(angle), 1e-9);
    cr_expect_float_eq(r.op.entry.claimed, 2 * cos(angle), 1e-12);
    cr_expect(strstr(r.op.entry.input.text, "\"angle\"["));
    cr_expect(strstr(r.entry.input.text, "\"x\"["));
    ag_fn *right = ag_function(ctx, around, FN(sine));
    ag_tensor *jacobian = CALL(ag_jacobian(right, AG_WRT(0), AG_AUTO), x);
    cr_expect_float_eq(r.entry.expected,
                       ag_item(ag_at(ag_at(jacobian, r.entry.output.index), r.entry.input.index)),
                       1e-9);
    cr_expect_float_eq(r.entry.claimed, 2 * r.entry.expected, 1e-9);
}

Test(diagnoses, slope_transpose_and_second_order_are_told_apart) {
    ag_tensor *x = REALS(0.1, 0.7, -0.4);
    EXPECT_PASS(checked_around(around, with_rules("r", sine, sine_rule, sine_rule), x));
    EXPECT_REPORT(checked_around(around, with_rules("r", sine, doubled_rule, sine_rule), x),
                  AG_FAILED, AG_WRONG_SLOPE, "r");
    EXPECT_REPORT(checked_around(around, with_rules("r", sine, NULL, doubled_rule), x), AG_FAILED,
                  AG_WRONG_SLOPE, "r");
    ag_report r = checked_around(around, with_rules("r", sine, sine_rule, reversed_rule), x);
    EXPECT_REPORT(r, AG_FAILED, AG_WRONG_TRANSPOSE, "r");
    cr_expect_eq(r.rows[AG_PASS_FORWARD].verdict, AG_PASSED);
    cr_expect_neq(r.op.entry.input.index, 1);
    EXPECT_REPORT(checked_around(around, with_rules("r", sine, frozen_rule, sine_rule), x),
                  AG_FAILED, AG_WRONG_SECOND_ORDER, "r");
    EXPECT_REPORT(checked_around(around, with_rules("r", sine, sine_rule, frozen_rule), x),
                  AG_FAILED, AG_WRONG_SECOND_ORDER, "r");
}

BODY_OF_X(cube, ag_mul(x, ag_square(x)))
BODY_OF_X(cube_jvp, ag_mul(in.at[2], ag_mul(3, ag_square(x))))
BODY_OF_X(cube_vjp, ag_mul(in.at[2], ag_conj(ag_mul(3, ag_square(x)))))
BODY_OF_X(size_of, ag_abs(ag_add(CALL(user, x), 1)))

Test(diagnoses, a_forgotten_conjugate_is_a_wrong_transpose) {
    ag_tensor *z = ag_complex(REALS(0.5, -1), REALS(2, 0.25));
    for (int single = 0; single < 2; single++, z = ag_cast(z, AG_C64)) {
        EXPECT_PASS(checked_around(size_of, with_rules("cube", cube, cube_jvp, cube_vjp), z));
        EXPECT_REPORT(checked_around(size_of, with_rules("cube", cube, cube_jvp, cube_jvp), z),
                      AG_FAILED, AG_WRONG_TRANSPOSE, "cube");
    }
}

/* An op of the library's own kind, 3 x, whose attribute says what is wrong with it. */
enum { SOUND, BAD_PUSH, BAD_PULL, BAD_IN_SINGLE, BAD_IN_PLANS };

static double factor(const ag_step *step, int64_t fault) {
    bool in_single = step->attr.at[0] == BAD_IN_SINGLE && step->type->dtype == AG_F32;
    return in_single ? 4 : step->attr.at[0] == fault ? 3.003 : 3;
}
static void triple_expand(const ag_step *step, ag_tensor **out) {
    out[0] =
        ag_mul(step->in.at[0], step->ctx->recorder && step->attr.at[0] == BAD_IN_PLANS ? 4 : 3);
}
static void triple_push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                        ag_tensor **out_tangent) {
    if (ag_dispatch(step, out)) out_tangent[0] = ag_mul(tangent[0], factor(step, BAD_PUSH));
}
static void triple_pull(const ag_pull *p, ag_tensor **gradient) {
    gradient[0] = ag_mul(p->cotangent[0], factor(&p->step, BAD_PULL));
}
static ag_tensor *tripled(ag_list in, void *fault) {
    static const ag_op op = {
        .name = "triple", .expand = triple_expand, .push = triple_push, .pull = triple_pull};
    ag_tensor *x = ag_tanh(in.at[0]);
    return x ? SUM(ag_sin(ag_apply(&op, AG_LIST(x), x->type, AG_INTS(*(int *)fault)))) : NULL;
}

Test(diagnoses, a_faulty_op_of_the_library_is_named) {
    ag_tensor *x = ag_linspace(ctx, AG_F32, -1, 2, 50);
    int fault = SOUND;
    ag_fn *f = ag_function(ctx, tripled, &fault);
    EXPECT_PASS(checked(f, x));
    ag_cause causes[] = {0, AG_WRONG_SLOPE, AG_WRONG_TRANSPOSE, AG_WRONG_SLOPE, AG_WRONG_PLAN};
    ag_pass passes[] = {0, AG_PASS_FORWARD, AG_PASS_REVERSE, AG_PASS_SINGLE, AG_PASS_COMPILED};
    for (fault = BAD_PUSH; fault <= BAD_IN_PLANS; fault++) {
        ag_report r = checked(f, x);
        EXPECT_REPORT(r, AG_FAILED, causes[fault], "triple");
        cr_expect_eq(r.pass, passes[fault]);
    }
}

/* The first relu and the maximum inside softmax have kinks too, which do not reach the result. */
BODY_OF_X(kinked, SUM(ag_mul(ag_softmax(ag_mul(0, ag_relu(x)), 0), ag_abs(ag_sub(x, 2)))))
BODY_OF_X(largest, ag_max(ag_square(x), AG_ALL_AXES))
BODY_OF_X(stepped, ag_mul(x, ag_floor(x)))
BODY_OF_X(signed_, ag_mul(x, ag_sign(x)))
BODY_OF_X(chosen, ag_where(ag_gt(x, 1), ag_square(x), x))
BODY_OF_X(bent, ag_square(ag_relu(x)))

Test(diagnoses, kinks_ties_and_jumps_are_no_faults) {
    ag_report r = checked(FN(kinked), REALS(0, 1, 2, 3));
    EXPECT_REPORT(r, AG_EXPLAINED, AG_KINK, "abs");
    cr_expect(r.entry.input.index == 2 && r.op.entry.output.index == 2);
    cr_expect_float_eq(r.entry.left, -0.25, 1e-9);
    cr_expect_float_eq(r.entry.expected, 0.25, 1e-9);
    EXPECT_PASS(checked(FN(kinked), REALS(0, 1, 2 + 1e-9, 3)));
    EXPECT_REPORT(checked(FN(largest), REALS(1, -3, 3)), AG_EXPLAINED, AG_KINK, "max");
    EXPECT_PASS(checked(FN(largest), REALS(1, 1, 3)));
    EXPECT_REPORT(checked(FN(stepped), REALS(0.5, 3)), AG_EXPLAINED, AG_KINK, "floor");
    EXPECT_REPORT(checked(FN(signed_), REALS(0.5, 0)), AG_EXPLAINED, AG_KINK, "sign");
    EXPECT_REPORT(checked(FN(chosen), REALS(0.5, 1)), AG_EXPLAINED, AG_KINK, "where");
    r = checked(FN(bent), REALS(0, 1));
    EXPECT_REPORT(r, AG_EXPLAINED, AG_KINK, "relu");
    cr_expect_eq(r.pass, AG_PASS_SECOND);
}

BODY_OF_X(stopped,
          SUM(ag_mul(ag_softmax(x, 0), ag_log_softmax(ag_named(ag_stop_gradient(x), "target"), 0))))
BODY_OF_X(held, ag_softmax(ag_mul(ag_softmax(x, 0), ag_named(ag_stop_gradient(x), "scale")), 0))
BODY_OF_X(straight_through, ag_add(x, ag_stop_gradient(ag_sub(ag_round(x), x))))
BODY_OF_X(with_excuses, ag_add(ag_add(ag_abs(x), ag_stop_gradient(x)), CALL(user, x)))

Test(diagnoses, a_stop_gradient_is_named_unless_it_cancels) {
    ag_report r = checked(FN(stopped), REALS(0.3, 1, -2));
    EXPECT_REPORT(r, AG_EXPLAINED, AG_STOPPED_GRADIENT, "stop_gradient");
    cr_expect(r.pass == AG_PASS_SECOND && !strcmp(r.op.result, "target"));
    r = checked(FN(held), REALS(0.3, 1, -2));
    EXPECT_REPORT(r, AG_EXPLAINED, AG_STOPPED_GRADIENT, "stop_gradient");
    cr_expect(r.pass == AG_PASS_FORWARD && !strcmp(r.op.result, "scale"));
    EXPECT_REPORT(checked(FN(straight_through), REALS(0.3, 1.2)), AG_EXPLAINED, AG_STOPPED_GRADIENT,
                  "stop_gradient");
}

Test(diagnoses, a_kink_or_a_stop_gradient_does_not_excuse_a_wrong_rule) {
    ag_tensor *x = REALS(0, 1);
    EXPECT_REPORT(checked_around(with_excuses, with_rules("r", sine, doubled_rule, NULL), x),
                  AG_FAILED, AG_WRONG_SLOPE, "r");
    EXPECT_REPORT(checked_around(with_excuses, with_rules("r", sine, frozen_rule, NULL), x),
                  AG_FAILED, AG_WRONG_SECOND_ORDER, "r");
}

BODY_OF_X(root_squared, ag_square(ag_sqrt(x)))
BODY_OF_X(root_of_fourth_power, ag_sqrt(ag_square(ag_square(x))))
BODY_OF_X(length, ag_sqrt(SUM(ag_square(x))))
BODY_OF_X(exp_of_log, ag_exp(ag_log(x)))
BODY_OF_X(masked_root, ag_where(ag_gt(x, 0), ag_sqrt(x), 0))

Test(diagnoses, a_zero_that_hid_an_infinite_slope) {
    ag_report r = checked(FN(root_of_fourth_power), REALS(4, 0));
    EXPECT_REPORT(r, AG_EXPLAINED, AG_HIDDEN_INFINITY, "sqrt");
    cr_expect_eq(r.op.entry.output.index, 1);
    cr_expect_neq(checked(FN(root_squared), REALS(4, 0)).verdict, AG_FAILED);
    EXPECT_REPORT(checked(FN(length), REALS(0, 0)), AG_EXPLAINED, AG_HIDDEN_INFINITY, "sqrt");
    EXPECT_REPORT(checked(FN(exp_of_log), REALS(0, 2)), AG_FAILED, AG_NOT_FINITE, "log");
    EXPECT_PASS(checked(FN(masked_root), REALS(-1, 2)));
}

static ag_tensor *dropout(ag_list in, void *calls) {
    ag_tensor *x = ag_tanh(in.at[0]), *seed = ag_integer(ctx, ++*(int *)calls);
    return ag_mul(x, ag_gt(ag_uniform(seed, AG_F64, ag_shape_of(x), 0, 1), 0.5));
}

Test(diagnoses, a_function_that_is_not_deterministic) {
    ag_report r = checked(ag_function(ctx, dropout, &(int){0}), ag_linspace(ctx, AG_F64, 1, 2, 20));
    EXPECT_REPORT(r, AG_FAILED, AG_NOT_DETERMINISTIC, "mul");
    cr_expect(strstr(r.detail, "operand 1"));
}

BODY_OF_X(late_nan,
          SUM(ag_add(masked_root(in, user), ag_tanh(ag_log(ag_named(ag_add(x, 2), "shifted"))))))
BODY_OF_X(overflow, ag_div(ag_exp(x), ag_add(1, ag_exp(x))))
BODY_OF_X(steep, SUM(ag_sin(ag_sqrt(ag_sub(x, 1)))))
BODY_OF_X(nan_rule, ag_mul(in.at[2], ag_div(ag_sin(ag_mul(2, x)), ag_mul(2, ag_sin(x)))))
BODY_OF_X(shifted_call, SUM(ag_exp(CALL(user, ag_sub(x, 1)))))
BODY_OF_X(power, ag_pow(x, 1.5))

Test(diagnoses, a_nan_is_followed_to_its_op_pass_and_element) {
    ag_report r = checked(FN(late_nan), MATRIX(2, -1, 1, -5, 3));
    EXPECT_REPORT(r, AG_FAILED, AG_NOT_FINITE, "log");
    cr_expect(r.pass == AG_PASS_VALUE && r.op.entry.output.index == 2);
    cr_expect_str_eq(r.op.operands[0], "\"shifted\" is f64[2, 2], here -3");
    r = checked(FN(overflow), ag_cast(REALS(1, 100), AG_F32));
    EXPECT_REPORT(r, AG_FAILED, AG_NOT_FINITE, "exp");
    r = checked(FN(steep), REALS(2, 3, 1));
    EXPECT_REPORT(r, AG_FAILED, AG_NOT_FINITE, "sqrt");
    cr_expect(r.pass == AG_PASS_FORWARD && r.op.entry.output.index == 2);
    r = checked_around(shifted_call, with_rules("r", sine, sine_rule, nan_rule), REALS(2, 1, 3));
    EXPECT_REPORT(r, AG_FAILED, AG_NOT_FINITE, "r");
    cr_expect(r.pass == AG_PASS_REVERSE && r.op.entry.input.index == 1);
    cr_expect_str_eq(r.op.operands[0], "operand 0 is f64[3], here 0");
    r = checked(FN(power), REALS(0, 1));
    EXPECT_REPORT(r, AG_EXPLAINED, AG_NOT_FINITE, "pow");
    cr_expect_eq(r.pass, AG_PASS_SECOND);
}

BODY_OF_X(branching, ag_item(x) > 1 ? ag_square(x) : x)
BODY_OF_X(leaking, ag_mul(ag_sin(x), ag_item(x)))
BODY_OF_X(sinc, ag_item(x) == 0 ? ag_ones_like(x) : ag_div(ag_expm1(x), x))

Test(diagnoses, c_code_may_branch_on_a_value_but_not_compute_with_it) {
    ag_report r = checked(FN(branching), SCALAR(2));
    EXPECT_PASS(r);
    cr_expect_eq(r.rows[AG_PASS_COMPILED].verdict, AG_SKIPPED);
    r = checked(FN(branching), SCALAR(1));
    cr_expect(r.verdict == AG_EXPLAINED && r.cause == AG_KINK && strstr(r.detail, "branch"));
    r = checked(FN(leaking), SCALAR(2));
    EXPECT_REPORT(r, AG_FAILED, AG_WRONG_SLOPE, "mul");
    cr_expect(strstr(r.detail, "computed in C"));
    r = checked(FN(sinc), SCALAR(0));
    cr_expect(r.verdict == AG_FAILED && strstr(r.detail, "branch"));
}

BODY_OF_X(mapped, SUM(CALL(ag_vmap(user, AG_INTS(0)), ag_exp(x))))
BODY_OF_X(called, CALL(user, x))
BODY_OF_X(called_jvp, ag_eval(ag_jvp(user, AG_WRT(0)), AG_LIST(x, in.at[2])))

Test(diagnoses, a_rule_is_found_under_vmap_in_a_plan_and_inside_another) {
    ag_fn *wrong = with_rules("r", sine, doubled_rule, NULL);
    ag_tensor *x = MATRIX(2, 0.1, 0.2, 0.3, 0.4);
    EXPECT_REPORT(checked_around(mapped, wrong, x), AG_FAILED, AG_WRONG_SLOPE, "r");
    EXPECT_REPORT(checked(ag_compile(wrong), x), AG_FAILED, AG_WRONG_SLOPE, "r");
    ag_rules rules = {.name = "outer", .jvp = ag_function(ctx, called_jvp, wrong)};
    ag_report r = checked(ag_custom(ag_function(ctx, called, wrong), AG_WRT(0), rules), x);
    EXPECT_REPORT(r, AG_FAILED, AG_WRONG_SLOPE, "r");
    cr_expect_str_eq(r.op.inside, "outer");
}
