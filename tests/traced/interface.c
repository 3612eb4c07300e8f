/* Traced functions without branches: their ops, their modes, their data and their errors. */
#include "expect.h"

#include <math.h>
#include <pthread.h>

SUITE_WITH_CONTEXT(traced);

AG_BODY(mixed, {
    AG_S radius = ag_hypot(x[0], x[1]), sum = ag_exp(ag_as(AG_S, 0));
    for (int k = 1; k < 3; k++) sum = ag_add(sum, ag_pow(radius, k));
    y[0] = ag_where(ag_logical_and(ag_lt(x[0], x[1]), ag_isfinite(sum)), sum, ag_elu(x[2], 0.5));
    y[1] = ag_mul(ag_clamp(x[2], -0.5, 0.5), ag_stop_gradient(x[2]));
    y[2] = ag_where(ag_logical_not(ag_ge(x[2], 0)), 4, x[1]);
    y[3] = x[0];
})

static ag_tensor *mixed_in_tensors(ag_list in, AG_UNUSED void *user) {
    ag_tensor *a = ag_at(in.at[0], 0), *b = ag_at(in.at[0], 1), *c = in.at[1];
    ag_tensor *radius = ag_hypot(a, b);
    return ag_stack(
        AG_LIST(ag_where(ag_lt(a, b), ag_add(ag_add(1, radius), ag_square(radius)), ag_elu(c, 0.5)),
                ag_mul(ag_clamp(c, -0.5, 0.5), ag_stop_gradient(c)), ag_where(ag_lt(c, 0), 4, b), a,
                ag_zeros_like(a)),
        0);
}

Test(traced, every_nesting_agrees_with_tensors_to_third_order) {
    ag_fn *f = TRACED(mixed, 3, 5, NULL), *reference = ag_function(ctx, mixed_in_tensors, NULL);
    EXPECT_NO_DIFFERENCE(any_nesting_difference(
        f, reference, AG_LIST(REALS(0.3, 0.8), SCALAR(-0.2)), AG_WRT(0, 1), 3, 1e-12));
    cr_expect_eq(count_in_plan(f, AG_LIST(REALS(0.3, 0.8), SCALAR(-0.2)), "guard("), 0);
}

#define UNARY(name, ...) *y++ = ag_##name(x[0]);
#define BINARY(name, ...) *y++ = ag_##name(x[0], x[1]), *y++ = ag_##name(0.75, x[1]);
#define INCOMPLETE                                                                                 \
    *y++ = ag_gammainc(x[0], x[1]), *y++ = ag_gammaincc(2, x[1]), *y++ = ag_betainc(x[1], 2, x[0]);
#define PARAMETRIC(name, ...) *y++ = ag_##name(x[2], 0.25);
static void every_op_ag_traced(const ag_traced *x, ag_traced *y, AG_UNUSED void *user) {
    AG_UNARY_OPS(UNARY) AG_BINARY_OPS(BINARY) AG_PARAMETRIC_OPS(PARAMETRIC) INCOMPLETE
}

enum { MOST_OPS = 256 };
static ag_tensor *every_op_in_tensors(ag_list in, AG_UNUSED void *user) {
    ag_tensor *x[] = {ag_at(in.at[0], 0), ag_at(in.at[0], 1), ag_at(in.at[0], 2)};
    ag_tensor *all[MOST_OPS], **y = all;
    AG_UNARY_OPS(UNARY)
    AG_BINARY_OPS(BINARY)
    AG_PARAMETRIC_OPS(PARAMETRIC) INCOMPLETE while (y < all + MOST_OPS) *y++ = ag_zeros_like(x[0]);
    return ag_stack((ag_list){all, MOST_OPS}, 0);
}

Test(traced, every_op_is_that_of_tensors) {
    ag_fn *f = TRACED(every_op, 3, MOST_OPS, NULL),
          *g = ag_function(ctx, every_op_in_tensors, NULL);
    ag_list in = AG_LIST(REALS(0.4, 1.3, -0.6));
    EXPECT_SAME(ag_eval(f, in), ag_eval(g, in));
    EXPECT_SAME(ag_eval(ag_jacobian(f, AG_WRT(0), AG_FORWARD), in),
                ag_eval(ag_jacobian(g, AG_WRT(0), AG_FORWARD), in));
}

static double global_stiffness = 1;
AG_BODY(spring, { *y = ag_mul(global_stiffness * *(double *)user, ag_square(x[0])); })

Test(traced, an_eager_call_sees_all_data_and_a_plan_sees_sized_data) {
    double factor = 1;
    ag_fn *f = TRACED(spring, 1, 1, &factor), *compiled = ag_compile(f);
    ag_list in = AG_LIST(SCALAR(3));
    EXPECT_SAME(ag_eval(compiled, in), REALS(9));
    factor = 2;
    EXPECT_SAME(ag_eval(compiled, in), REALS(18));
    global_stiffness = 10;
    EXPECT_SAME(ag_eval(f, in), REALS(180));
}

static int runs;
AG_BODY(misfit, {
    runs++;
    for (int k = 0; k < 20; k++) *y = ag_add(*y, ag_square(ag_sub(ag_mul(x[0], k), x[1 + k])));
})

Test(traced, data_may_be_an_input_of_any_real_type) {
    ag_fn *slope = ag_compile(
        ag_grad(ag_traced_function(ctx, AG_TRACED(misfit), 21, AG_SCALAR, NULL), AG_WRT(0)));
    for (int scale = 1; scale < 4; scale++) {
        ag_tensor *data = ag_mul(scale, ag_arange(ctx, AG_I64, 0, 20, 1));
        EXPECT_SAME(ag_eval(slope, AG_LIST(SCALAR(5), ag_reshape(data, AG_SHAPE(4, 5)))),
                    SCALAR(2 * 2470 * (5 - scale)));
    }
    cr_expect_eq(runs, 1);
    ag_tensor *single =
        ag_eval(slope, AG_LIST(ag_ones(ctx, AG_F32, AG_SCALAR), ag_zeros(ctx, AG_F32, AG_SHAPE(0)),
                               ag_zeros(ctx, AG_F32, AG_SHAPE(20))));
    EXPECT_SAME(single, ag_full(ctx, AG_F32, AG_SCALAR, 2 * 2470));
}

AG_BODY(length_and_root, {
    y[0] = ag_sqrt(ag_add(ag_square(x[0]), ag_square(x[1])));
    y[1] = ag_where(ag_gt(x[0], 0), ag_sqrt(x[0]), x[1]);
    y[2] = ag_square(ag_sqrt(x[0]));
})

Test(traced, zeros_win_as_they_do_on_tensors) {
    for (ag_mode mode = AG_FORWARD; mode <= AG_REVERSE; mode++) {
        ag_fn *jacobian = ag_jacobian(TRACED(length_and_root, 2, 3, NULL), AG_WRT(0), mode);
        EXPECT_SAME(ag_eval(jacobian, AG_LIST(REALS(0, 0))), MATRIX(3, 0, 0, 0, 1, 1, 0));
        EXPECT_SAME(ag_eval(ag_compile(jacobian), AG_LIST(REALS(0, 0))),
                    MATRIX(3, 0, 0, 0, 1, 1, 0));
    }
}

AG_BODY(times_zero, {
    y[0] = ag_add(ag_mul(0, x[0]), x[1]);
    y[1] = ag_div(1, ag_mul(0, x[1]));
})

Test(traced, a_product_with_zero_keeps_nan_and_a_sign_that_shows) {
    ag_fn *f = TRACED(times_zero, 2, 2, NULL), *compiled = ag_compile(f);
    for (int k = 0; k < 2; k++, f = compiled) {
        EXPECT_SAME(ag_eval(f, AG_LIST(REALS(1, -2))), REALS(-2, -INFINITY));
        EXPECT_SAME(ag_eval(f, AG_LIST(REALS(INFINITY, 2))), REALS(NAN, INFINITY));
        EXPECT_SAME(ag_recip(ag_eval(f, AG_LIST(REALS(-1, -0.0)))), REALS(-INFINITY, 0));
    }
}

/* Enough products with zero for a plan to have a program without them. */
AG_BODY(mostly_zeros, {
    *y = x[0];
    for (int k = 1; k < 24; k++)
        *y = ag_add(ag_mul(*y, k + 0.5), ag_mul(0, k % 3 ? x[k] : ag_square(x[k])));
})

Test(traced, many_products_with_zero_keep_nan_and_the_sign_of_a_zero_result) {
    ag_fn *f = TRACED(mostly_zeros, 24, 1, NULL), *compiled = ag_compile(f);
    const double first[] = {1, -0.0, -0.0, 1}, others[] = {2, 2, -2, INFINITY};
    for (int k = 0; k < 4; k++) {
        ag_tensor *x = ag_cat(
            AG_LIST(REALS(first[k]), ag_mul(others[k], ag_ones(ctx, AG_F64, AG_SHAPE(23)))), 0);
        EXPECT_CLOSE(ag_recip(ag_eval(compiled, AG_LIST(x))), ag_recip(ag_eval(f, AG_LIST(x))),
                     1e-14, 0, "case %d", k);
    }
}

AG_BODY(looks_up, {
    static const double table[] = {5, 6, 7};
    *y = ag_mul(table[(int)ag_item(ag_add(x[0], 1))], x[0]);
})
AG_BODY(reads_a_constant, { *y = ag_mul(ag_item(ag_sqrt(ag_as(AG_S, 4))), x[0]); })
AG_BODY(varying_parameter, { *y = ag_elu(x[0], x[0]); })
AG_BODY(remembers, {
    static AG_S earlier;
    *y = earlier = ag_add(earlier, x[0]);
})

static void *compare_elsewhere(void *x) { return ag_gt(*(ag_traced *)x, 0) ? x : NULL; }

static void threaded_ag_traced(const ag_traced *x, ag_traced *y, AG_UNUSED void *user) {
    pthread_t thread;
    void *positive = NULL;
    if (pthread_create(&thread, NULL, compare_elsewhere, (void *)x) == 0)
        pthread_join(thread, &positive);
    *y = positive ? x[0] : ag_neg(x[0]);
}

Test(traced, what_a_trace_would_freeze_is_an_error) {
    ag_list one = AG_LIST(SCALAR(1));
    EXPECT_ERROR(ag_eval(TRACED(looks_up, 1, 1, NULL), one), AG_ERROR_STATE,
                 "\"looks_up\": ag_item");
    EXPECT_ERROR(ag_eval(ag_compile(TRACED(looks_up, 1, 1, NULL)), one), AG_ERROR_STATE,
                 "ag_where");
    EXPECT_SAME(ag_eval(TRACED(reads_a_constant, 1, 1, NULL), one), REALS(2));
    EXPECT_ERROR(ag_eval(TRACED(varying_parameter, 1, 1, NULL), one), AG_ERROR_STATE,
                 "the parameter of ag_elu");
    EXPECT_SAME(ag_eval(TRACED(remembers, 1, 1, NULL), one), REALS(1));
    EXPECT_ERROR(ag_eval(TRACED(remembers, 1, 1, NULL), one), AG_ERROR_STATE, "an earlier run");
    EXPECT_ERROR(ag_eval(TRACED(threaded, 1, 1, NULL), one), AG_ERROR_STATE, "another thread");
}

Test(traced, bad_arguments_are_errors) {
    EXPECT_ERROR(ag_traced_function(ctx, (ag_traced_body){0}, 1, AG_SCALAR, NULL),
                 AG_ERROR_ARGUMENT, "NULL");
    EXPECT_ERROR(TRACED(mixed, 0, 5, NULL), AG_ERROR_ARGUMENT, "at least 1");
    EXPECT_ERROR(TRACED(mixed, 3, -1, NULL), AG_ERROR_SHAPE, "ag_traced_function");
    EXPECT_ERROR(TRACED(mixed, 1 << 27, 5, NULL), AG_ERROR_LIMIT, "2^27");
    ag_fn *f = TRACED(mixed, 3, 5, NULL);
    EXPECT_ERROR(ag_eval(f, AG_LIST(REALS(1, 2))), AG_ERROR_SHAPE, "it takes 3 numbers, not 2");
    EXPECT_ERROR(ag_eval(f, AG_LIST(ag_zeros(ctx, AG_C128, AG_SHAPE(3)))), AG_ERROR_TYPE,
                 "complex");
}
