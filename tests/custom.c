/* Custom rules, against the derivatives of the same body. */
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/nestings.h"
#include "support/random.h"

#include <math.h>

SUITE_WITH_CONTEXT(custom);

/* (x, index, s) -> (exp(s x), the sum of sin(x)[index], argmax x), for a matrix x and a row s. */
static void wave(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *x = in.at[0];
    out[0] = ag_exp(ag_mul(in.at[2], x));
    out[1] = ag_sum(ag_index_select(ag_sin(x), in.at[1], 0), AG_ALL_AXES);
    out[2] = ag_argmax(ag_abs(x), 0, false);
}

static void wave_jvp(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *s = in.at[2], *y = in.at[3], *dx = in.at[6], *ds = in.at[7];
    out[0] = ag_mul(y, ag_add(ag_mul(s, dx), ag_mul(ds, x)));
    out[1] = ag_sum(ag_index_select(ag_mul(ag_cos(x), dx), in.at[1], 0), AG_ALL_AXES);
    out[2] = ag_zeros_like(in.at[5]);
}

static void wave_vjp(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *scaled = ag_mul(in.at[3], in.at[6]);
    ag_tensor *uses =
        ag_index_add(ag_zeros_like(x), in.at[1], ag_ones_like(ag_index_select(x, in.at[1], 0)), 0);
    out[0] = ag_add(ag_mul(scaled, in.at[2]), ag_mul(ag_mul(uses, in.at[7]), ag_cos(x)));
    out[1] = ag_sum(ag_mul(scaled, x), AG_AXES(0));
}

Test(custom, either_rule_or_both_give_every_nesting) {
    rng r = {1};
    ag_fn *f = ag_function_n(ctx, wave, 3, NULL), *jvp = ag_function_n(ctx, wave_jvp, 3, NULL);
    ag_fn *vjp = ag_function_n(ctx, wave_vjp, 2, NULL);
    ag_rules rules[] = {{"wave", jvp, vjp}, {"wave", jvp, NULL}, {NULL, NULL, vjp}};
    for (int k = 0; k < 3; k++) {
        ag_list in = AG_LIST(random_tensor(&r, ctx, AG_F64, AG_SHAPE(3, 2), -1, 1),
                             INTEGERS(2, 0, 2), random_tensor(&r, ctx, AG_F64, AG_SHAPE(2), -1, 1));
        ag_fn *custom = ag_custom(f, AG_WRT(0, 2), rules[k]);
        EXPECT_NO_DIFFERENCE(any_nesting_difference(custom, f, in, AG_WRT(0, 2), 3, 1e-13));
        EXPECT_NO_DIFFERENCE(any_nesting_difference(custom, f, in, AG_WRT(2), 2, 1e-13));
    }
}

BODY(exponential, ag_exp(in.at[0]))
BODY(times_result, ag_mul(in.at[1], in.at[2]))
BODY(times_conjugate, ag_mul(ag_conj(in.at[1]), in.at[2]))

Test(custom, transposing_conjugates_complex_slopes) {
    rng r = {2};
    ag_list in = AG_LIST(random_tensor(&r, ctx, AG_C128, AG_SHAPE(3), -1, 1));
    ag_rules rules[] = {{.jvp = FN(times_result)}, {.vjp = FN(times_conjugate)}};
    for (int k = 0; k < 2; k++)
        EXPECT_NO_DIFFERENCE(any_nesting_difference(ag_custom(FN(exponential), AG_WRT(0), rules[k]),
                                                    FN(exponential), in, AG_WRT(0), 2, 1e-13));
}

BODY(rounded, ag_round(in.at[0]))
BODY(straight_through, in.at[2])
BODY(branching, ag_item(in.at[0]) > 0 ? ag_exp(in.at[0]) : in.at[0])

Test(custom, the_rule_replaces_the_derivative_of_the_body) {
    ag_fn *f = ag_custom(FN(rounded), AG_WRT(0), (ag_rules){.jvp = FN(straight_through)});
    ag_tensor *x = REALS(0.2, 1.7), *v = REALS(3, 4);
    ag_fn *routes[] = {ag_jvp(f, AG_WRT(0)), ag_vjp(f, AG_WRT(0)),
                       ag_vjp(ag_vmap(f, AG_INTS(0)), AG_WRT(0)),
                       ag_jvp(ag_vmap(ag_compile(f), AG_INTS(0)), AG_WRT(0))};
    for (int k = 0; k < 4; k++) {
        EXPECT_SAME(ag_eval(routes[k], AG_LIST(x, v)), v);
        EXPECT_SAME(ag_eval(ag_compile(routes[k]), AG_LIST(x, v)), v);
    }
    f = ag_custom(FN(branching), AG_WRT(0), (ag_rules){.jvp = FN(times_result)});
    EXPECT_SAME(ag_eval(ag_grad(f, AG_WRT(0)), AG_LIST(SCALAR(2))), ag_exp(SCALAR(2)));
}

BODY(summed_seed, ag_sum(in.at[2], AG_ALL_AXES))
BODY(single_seed, ag_cast(in.at[2], AG_F32))
BODY(giving_up, ag_fail(ag_context_of(in.at[0]), "no table"))
BODY(product, ag_mul(in.at[0], in.at[1]))

static ag_tensor *derivative(bool reverse, ag_rules rules) {
    ag_fn *f = ag_custom(FN(exponential), AG_WRT(0), rules);
    return ag_eval((reverse ? ag_vjp : ag_jvp)(f, AG_WRT(0)), AG_LIST(REALS(1, 2), REALS(3, 4)));
}

Test(custom, a_faulty_rule_is_named) {
    for (int reverse = 0; reverse < 2; reverse++) {
        EXPECT_ERROR(
            derivative(reverse, (ag_rules){"growth", .jvp = FN(summed_seed)}), AG_ERROR_SHAPE,
            "ag_custom: \"growth\": the JVP rule gives f64[] for result 0, which is f64[2]");
        EXPECT_ERROR(derivative(reverse, (ag_rules){.vjp = FN(single_seed)}), AG_ERROR_TYPE,
                     "ag_custom: the VJP rule gives f32[2] for input 0, which is f64[2]");
        EXPECT_ERROR(derivative(reverse, (ag_rules){"growth", .vjp = FN(giving_up)}),
                     AG_ERROR_EXTERNAL, "no table (in the VJP rule of \"growth\")");
    }
}

Test(custom, bad_arguments) {
    ag_fn *f = FN(product), *rule = FN(straight_through);
    EXPECT_ERROR(ag_custom(f, AG_WRT(0), (ag_rules){0}), AG_ERROR_ARGUMENT, "neither rule");
    EXPECT_ERROR(ag_custom(f, AG_WRT(0, 1), (ag_rules){.vjp = rule}), AG_ERROR_ARGUMENT,
                 "the VJP rule has 1 results, but needs 2");
    EXPECT_ERROR(ag_custom(f, AG_WRT(0, 0), (ag_rules){.jvp = rule}), AG_ERROR_ARGUMENT,
                 "repeated");
    ag_list in = AG_LIST(SCALAR(1), SCALAR(2), SCALAR(3));
    EXPECT_ERROR(ag_eval(ag_custom(f, AG_WRT(3), (ag_rules){.jvp = rule}), in), AG_ERROR_ARGUMENT,
                 "input 3 is to vary");
    ag_fn *partial = ag_custom(f, AG_WRT(0), (ag_rules){"scale", .jvp = rule});
    for (int reverse = 0; reverse < 2; reverse++)
        EXPECT_ERROR(ag_eval((reverse ? ag_vjp : ag_jvp)(partial, AG_WRT(1)), in),
                     AG_ERROR_DERIVATIVE, "no rule for the derivative with respect to input 1");
}

BODY(times_captured, ag_mul(in.at[in.count - 1], *(ag_tensor **)user))

/* `user` says whether the body captures the input, or else the rule. */
static ag_tensor *capturing(ag_list in, void *user) {
    ag_tensor *captured = in.at[0];
    ag_fn *leak = ag_function(ctx, times_captured, &captured);
    return ag_eval(user ? ag_custom(leak, AG_WRT(0), (ag_rules){.jvp = FN(straight_through)})
                        : ag_custom(FN(exponential), AG_WRT(0), (ag_rules){.jvp = leak}),
                   in);
}

Test(custom, capturing_a_tracked_tensor_is_an_error) {
    ag_fn *in_body = ag_function(ctx, capturing, ctx), *in_rule = FN(capturing);
    ag_fn *routes[] = {ag_jvp(in_body, AG_WRT(0)), ag_vjp(in_body, AG_WRT(0)),
                       ag_jvp(ag_vmap(in_body, AG_INTS(0)), AG_WRT(0)), ag_jvp(in_rule, AG_WRT(0))};
    ag_list in = AG_LIST(REALS(1, 2), REALS(3, 4));
    for (int k = 0; k < 4; k++) {
        EXPECT_ERROR(ag_eval(routes[k], in), AG_ERROR_STATE, "captures a tracked tensor");
        EXPECT_ERROR(ag_eval(ag_compile(routes[k]), in), AG_ERROR_STATE, "captures a tracked");
    }
}

static double tanh_slope(double x, double value) { return (void)x, 1 - value * value; }
static double tanh_curvature(double x, double value) { return -2 * value * tanh_slope(x, value); }

BODY(builtin_tanh, ag_tanh(in.at[0]))
BODY(inside_a_program, ag_mul(ag_eval(user, AG_LIST(ag_mul(in.at[0], in.at[1]))), in.at[0]))

Test(custom, an_elementwise_op_from_c_functions) {
    rng r = {3};
    ag_fn *f =
        ag_custom_unary(ctx, (ag_unary_callbacks){"squash", tanh, tanh_slope, tanh_curvature});
    ag_fn *ours = ag_function(ctx, inside_a_program, f);
    ag_fn *builtin = ag_function(ctx, inside_a_program, FN(builtin_tanh));
    for (ag_dtype dtype = AG_F32; dtype <= AG_F64; dtype++) {
        double tolerance = dtype == AG_F32 ? 1e-5 : 1e-13;
        ag_tensor *x = random_strides(&r, random_tensor(&r, ctx, dtype, AG_SHAPE(3, 5), -1, 1));
        ag_tensor *many = random_tensor(&r, ctx, dtype, AG_SHAPE(40000, 5), -1, 1);
        EXPECT_NO_DIFFERENCE(
            any_nesting_difference(f, FN(builtin_tanh), AG_LIST(x), AG_WRT(0), 2, tolerance));
        EXPECT_NO_DIFFERENCE(any_nesting_difference(ours, builtin, AG_LIST(x, ag_at(x, 1)),
                                                    AG_WRT(0, 1), 2, tolerance));
        for (int compiled = 0; compiled < 2; compiled++)
            EXPECT_NO_DIFFERENCE(nesting_difference(ours, builtin, AG_LIST(many, ag_at(x, 1)),
                                                    AG_WRT(0), compiled ? "rfc" : "rf", tolerance));
    }
    EXPECT_SAME(ag_eval(f, AG_LIST(INTEGERS(0, 1))), ag_tanh(REALS(0, 1)));
}

static double root_slope(double x, double value) { return (void)x, 0.5 / value; }

Test(custom, an_elementwise_op_keeps_the_conventions_and_names_what_it_lacks) {
    ag_fn *f = ag_custom_unary(ctx, (ag_unary_callbacks){"root", sqrt, root_slope, NULL});
    ag_fn *slope = ag_grad(f, AG_WRT(0));
    EXPECT_SAME(ag_eval(ag_vjp(f, AG_WRT(0)), AG_LIST(REALS(0, 4), REALS(0, 1))), REALS(0, 0.25));
    EXPECT_ERROR(ag_eval(ag_grad(slope, AG_WRT(0)), AG_LIST(SCALAR(1))), AG_ERROR_DERIVATIVE,
                 "ag_custom_unary: \"root\": a second derivative needs `curvature`");
    f = ag_custom_unary(ctx, (ag_unary_callbacks){NULL, tanh, tanh_slope, tanh_curvature});
    EXPECT_ERROR(ag_eval(ag_compile(ag_hvp(ag_grad(f, AG_WRT(0)), AG_WRT(0))),
                         AG_LIST(SCALAR(1), SCALAR(1))),
                 AG_ERROR_DERIVATIVE, "no derivatives past the second");
    EXPECT_ERROR(ag_eval(f, AG_LIST(SCALAR(1), SCALAR(1))), AG_ERROR_ARGUMENT, "1 input, not 2");
    EXPECT_ERROR(ag_eval(f, AG_LIST(ag_cast(SCALAR(1), AG_C128))), AG_ERROR_TYPE, "no complex");
    EXPECT_ERROR(ag_custom_unary(ctx, (ag_unary_callbacks){.value = tanh}), AG_ERROR_ARGUMENT,
                 "NULL");
}
