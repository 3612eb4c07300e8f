/* Foreign code, against the same function in ops. */
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/nestings.h"
#include "support/random.h"

#include <math.h>

SUITE_WITH_CONTEXT(foreign);

/* y = sin(A x) */
enum { M = 2, N = 5 };
static const double A[M][N] = {{0.3, -1.1, 0.7, 0.2, -0.4}, {0.9, 0.5, -0.6, 1.3, 0.1}};

static double row_times(int i, const double *x) {
    double sum = 0;
    for (int j = 0; j < N; j++) sum += A[i][j] * x[j];
    return sum;
}

static int weighted_rows(const double *weight, double *sum) {
    for (int j = 0; j < N; j++) sum[j] = weight[0] * A[0][j] + weight[1] * A[1][j];
    return 0;
}

/* `user` may point to the status to return. */
static int value(const double *x, double *y, void *user) {
    for (int i = 0; i < M; i++) y[i] = sin(row_times(i, x));
    return user ? *(int *)user : 0;
}

static int jvp(const double *x, const double *v, double *product, void *user) {
    (void)user;
    for (int i = 0; i < M; i++) product[i] = cos(row_times(i, x)) * row_times(i, v);
    return 0;
}

static int vjp(const double *x, const double *w, double *product, void *user) {
    (void)user;
    return weighted_rows((double[]){w[0] * cos(row_times(0, x)), w[1] * cos(row_times(1, x))},
                         product);
}

static int jacobian(const double *x, double *rows, void *user) {
    return vjp(x, (double[]){1, 0}, rows, user) || vjp(x, (double[]){0, 1}, rows + N, user);
}

static int joint_runs;

static int value_and_jacobian(const double *x, double *y, double *rows, void *user) {
    joint_runs++;
    return value(x, y, user) || jacobian(x, rows, user);
}

static int hvp(const double *x, const double *w, const double *v, double *product, void *user) {
    (void)user;
    double weight[M];
    for (int i = 0; i < M; i++) weight[i] = -w[i] * sin(row_times(i, x)) * row_times(i, v);
    return weighted_rows(weight, product);
}

static ag_tensor *in_ops(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = ag_cat(AG_LIST(ag_reshape(in.at[0], AG_SHAPE(4)), ag_unsqueeze(in.at[1], 0)), 0);
    return ag_reshape(ag_sin(ag_matmul(ag_from(ctx, AG_F64, AG_SHAPE(M, N), A), x)),
                      AG_SHAPE(M, 1));
}

static ag_fn *wrapped(ag_extern_callbacks code) {
    code.name = "waves";
    code.inputs = N;
    code.shape = AG_SHAPE(M, 1);
    if (!code.value_and_jacobian) code.value = value;
    return ag_extern(ctx, code);
}

Test(foreign, products_or_a_jacobian_give_every_nesting) {
    rng r = {1};
    ag_extern_callbacks codes[] = {
        {.jvp = jvp, .vjp = vjp, .hvp = hvp},
        {.jacobian = jacobian, .hvp = hvp},
        {.vjp = vjp, .jacobian = jacobian},
        {.value_and_jacobian = value_and_jacobian, .hvp = hvp},
        {.value_and_jacobian = value_and_jacobian, .value = value, .jvp = jvp}};
    for (int k = 0; k < 5; k++) {
        ag_list in = AG_LIST(
            random_strides(&r, random_tensor(&r, ctx, AG_F64, AG_SHAPE(2, 2), -1, 1)), SCALAR(0.4));
        EXPECT_NO_DIFFERENCE(any_nesting_difference(wrapped(codes[k]), FN(in_ops), in, AG_WRT(0, 1),
                                                    codes[k].hvp ? 2 : 1, 1e-13));
    }
}

static ag_fn *curvature_along(ag_fn *f) { return ag_jvp(ag_vjp(f, AG_WRT(0)), AG_WRT(0)); }

/* The product is linear in both, so this needs no third derivative. */
Test(foreign, a_hessian_product_varies_with_its_weights_and_its_direction) {
    ag_fn *f = wrapped((ag_extern_callbacks){.jvp = jvp, .vjp = vjp, .hvp = hvp});
    ag_list in = AG_LIST(MATRIX(2, 0.1, -0.7, 0.5, 0.3), SCALAR(0.4), MATRIX(M, 2, -3),
                         MATRIX(2, 1, 0.5, -2, 0.8));
    EXPECT_NO_DIFFERENCE(any_nesting_difference(curvature_along(f), curvature_along(FN(in_ops)), in,
                                                AG_WRT(2, 3), 2, 1e-13));
}

Test(foreign, single_precision_and_strides_are_converted) {
    ag_fn *f = wrapped((ag_extern_callbacks){.jvp = jvp, .vjp = vjp});
    ag_tensor *x = REALS(1, 2, 3, 4, 5);
    EXPECT_NO_DIFFERENCE(any_nesting_difference(
        f, FN(in_ops), AG_LIST(ag_cast(MATRIX(2, 1, 2, 3, 4), AG_F32), SCALAR(5)), AG_WRT(0), 1,
        1e-6));
    EXPECT_SAME(ag_eval(ag_compile(f), AG_LIST(ag_flip(REALS(5, 4, 3, 2, 1), 0))),
                ag_eval(f, AG_LIST(x)));
}

BODY(total, ag_sum(ag_eval(user, in), AG_ALL_AXES))

static ag_fn *summed(ag_extern_callbacks code) { return ag_function(ctx, total, wrapped(code)); }

Test(foreign, one_callback_serves_a_value_and_its_derivative) {
    ag_fn *f =
        summed((ag_extern_callbacks){.value = value, .value_and_jacobian = value_and_jacobian});
    ag_fn *ways[] = {ag_value_and_grad(f, AG_WRT(0)), ag_jacobian(f, AG_WRT(0), AG_FORWARD)};
    ag_list in = AG_LIST(REALS(1, 2, 3, 4, 5));
    ag_tensor *expected =
        ag_eval(ag_grad(summed((ag_extern_callbacks){.vjp = vjp}), AG_WRT(0)), in);
    for (int k = 0; k < 4; k++) {
        joint_runs = 0;
        EXPECT_SAME(ag_eval(k % 2 ? ag_compile(ways[k / 2]) : ways[k / 2], in), expected);
        cr_expect_eq(joint_runs, 1);
    }
    ag_tensor *only_the_value[] = {NULL, AG_SKIP};
    ag_call(ag_compile(ways[0]), in, AG_OUT(only_the_value));
    EXPECT_SAME(only_the_value[0], ag_eval(f, in));
    cr_expect_eq(joint_runs, 1);
}

Test(foreign, a_missing_derivative_is_an_error) {
    ag_tensor *x = REALS(1, 2, 3, 4, 5);
    ag_fn *hessian =
        ag_hessian(summed((ag_extern_callbacks){.jacobian = jacobian, .hvp = hvp}), AG_WRT(0));
    const struct {
        ag_fn *f;
        int inputs;
        const char *words;
    } cases[] = {{ag_grad(summed((ag_extern_callbacks){.jvp = jvp}), AG_WRT(0)), 1,
                  "ag_extern: \"waves\": reverse mode needs `vjp` or `jacobian`"},
                 {ag_jvp(summed((ag_extern_callbacks){.vjp = vjp}), AG_WRT(0)), 2,
                  "forward mode needs `jvp`"},
                 {ag_hvp(summed((ag_extern_callbacks){.jvp = jvp, .vjp = vjp}), AG_WRT(0)), 2,
                  "needs `hvp`"},
                 {ag_jvp(hessian, AG_WRT(0)), 2, "no derivatives past the second"},
                 {ag_grad(ag_function(ctx, total, hessian), AG_WRT(0)), 1,
                  "no derivatives past the second"}};
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        ag_list in = {AG_LIST(x, x).at, cases[k].inputs};
        EXPECT_ERROR(ag_eval(cases[k].f, in), AG_ERROR_DERIVATIVE, cases[k].words);
        EXPECT_ERROR(ag_eval(ag_compile(cases[k].f), in), AG_ERROR_DERIVATIVE, cases[k].words);
    }
}

Test(foreign, a_callback_that_fails_spoils_the_results) {
    int status = 0;
    ag_fn *eager = ag_grad(summed((ag_extern_callbacks){.vjp = vjp, .user = &status}), AG_WRT(0));
    ag_fn *both[] = {eager, ag_compile(eager)};
    ag_tensor *x = REALS(1, 2, 3, 4, 5), *out[] = {ag_copy(x)};
    for (int k = 0; k < 2; k++) {
        status = 0;
        cr_expect_eq(ag_call(both[k], AG_LIST(x), AG_OUT(out)), AG_OK);
        status = 7;
        EXPECT_ERROR(ag_call(both[k], AG_LIST(x), AG_OUT(out)), AG_ERROR_EXTERNAL,
                     "ag_extern: \"waves\": the callback `value` returned 7");
        EXPECT_SAME(out[0], ag_full_like(x, NAN));
    }
}

Test(foreign, bad_arguments) {
    ag_fn *f = wrapped((ag_extern_callbacks){0});
    EXPECT_ERROR(ag_eval(f, AG_LIST(REALS(1, 2))), AG_ERROR_SHAPE, "it takes 5 numbers, not 2");
    EXPECT_ERROR(ag_eval(f, AG_EMPTY), AG_ERROR_SHAPE, "it takes 5 numbers, not 0");
    EXPECT_ERROR(ag_eval(f, AG_LIST(ag_ones(ctx, AG_C64, AG_SHAPE(N)))), AG_ERROR_TYPE, "complex");
    EXPECT_ERROR(ag_extern(ctx, (ag_extern_callbacks){.inputs = 1}), AG_ERROR_ARGUMENT,
                 "`value` is NULL");
    EXPECT_ERROR(ag_extern(ctx, (ag_extern_callbacks){.value = value}), AG_ERROR_ARGUMENT,
                 "at least 1");
    EXPECT_ERROR(
        ag_extern(ctx, (ag_extern_callbacks){.inputs = 1, .shape = AG_SHAPE(-1), .value = value}),
        AG_ERROR_SHAPE, "negative size");
}
