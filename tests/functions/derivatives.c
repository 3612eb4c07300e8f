/* What the reference cases do not reach: high orders, the ends of domains, infinite slopes, large
 * operands, and sparse patterns. */
#include "sparse/expect.h"
#include "support/bodies.h"

#include <ambigrad/scalar.h>

#include <math.h>

SUITE_WITH_CONTEXT(derivatives);

/* Derivative `order` of an elementwise function. */
static ag_tensor *derivative(ag_body *body, int order, ag_tensor *x) {
    return ag_eval(ag_taylor(FN(body), AG_WRT(0), order), AG_LIST(x, ag_ones_like(x)));
}

static ag_tensor *gradient(ag_body *body, ag_tensor *x) {
    ag_tensor *seed = ag_ones_like(ag_eval(FN(body), AG_LIST(x)));
    return ag_eval(ag_vjp(FN(body), AG_WRT(0)), AG_LIST(x, seed));
}

/* Each pair is one function, written with and without an incomplete one. */
BODY(power_by_beta, ag_betainc(X, 1, ag_sigmoid(X)))
BODY(power, ag_exp(ag_mul(X, ag_log_sigmoid(X))))
BODY(step_by_gamma, ag_sub(ag_gammainc(X, ag_sqrt(X)), ag_gammainc(ag_add(X, 1), ag_sqrt(X))))
BODY(step, ag_exp(ag_sub(ag_sub(ag_xlogy(X, ag_sqrt(X)), ag_sqrt(X)), ag_lgamma(ag_add(X, 1)))))
BODY(both_sides,
     ag_add(ag_add(ag_betainc(X, ag_square(X), 0.3), ag_betainc(ag_square(X), X, 0.7)), X))

Test(derivatives, incomplete_functions_up_to_their_highest_order) {
    ag_tensor *x = REALS(0.4, 1, 2.5, 9);
    for (int order = 1; order <= 9; order += 4) {
        EXPECT_CLOSE(derivative(power_by_beta, order, x), derivative(power, order, x), 1e-8, 1e-10,
                     "%d", order);
        EXPECT_CLOSE(derivative(step_by_gamma, order, x), derivative(step, order, x), 1e-8, 1e-10,
                     "%d", order);
    }
    EXPECT_CLOSE(derivative(both_sides, 3, x), ag_zeros_like(x), 0, 1e-12, "a sum that is 1");
    EXPECT_ERROR(derivative(power_by_beta, 10, x), AG_ERROR_ARGUMENT, "past order 9");
}

BODY(erlang, ag_gammainc(2, X))
BODY(cubic, ag_betainc(2, 2, X))
BODY(arcsine, ag_betainc(0.5, 0.5, X))

Test(derivatives, incomplete_functions_at_the_ends) {
    const double of_erlang[] = {0, 1, -2, 3}, of_cubic[][2] = {{0, 0}, {6, -6}, {-12, -12}, {0, 0}};
    for (int k = 0; k < 4; k++) {
        EXPECT_SAME(derivative(erlang, k + 1, REALS(0, INFINITY)), REALS(of_erlang[k], 0));
        EXPECT_SAME(derivative(cubic, k + 1, REALS(0, 1)), REALS(of_cubic[k][0], of_cubic[k][1]));
    }
    EXPECT_SAME(gradient(arcsine, REALS(0, 1, 1.5)), REALS(INFINITY, INFINITY, NAN));
    EXPECT_SAME(ag_gammaincc(REALS(0, 0, INFINITY, INFINITY, 1e300, 3),
                             REALS(0, 2, 2, INFINITY, 1e300, 1e300)),
                REALS(NAN, 0, 1, NAN, 0.5, 0));
    EXPECT_SAME(ag_betainc(REALS(0, 2, 1e30, 1e-300, -1), REALS(2, 0, 1e30, 1e-300, 1), 0.5),
                REALS(1, 0, 0.5, 0.5, NAN));
}

BODY(erlang_of_root, ag_gammainc(2, ag_sqrt(X)))
BODY(product_of_roots, ag_at(ag_cumprod(ag_sqrt(X), 0), -1))
BODY(masked_poles,
     ag_where(ag_gt(X, 0), ag_add(ag_add(ag_gammainc(0.5, X), ag_ndtri(X)), ag_xlogy(2, X)), 0))

Test(derivatives, only_a_mask_hides_an_infinite_slope) {
    ag_tensor *zeros = REALS(0, 0);
    for (int k = 0; k < 2; k++) {
        ag_body *body = k ? erlang_of_root : product_of_roots;
        EXPECT_SAME(ag_isfinite(gradient(body, zeros)), ag_ne(zeros, 0));
        cr_expect_not(isfinite(ag_item(ag_sum(derivative(body, 1, zeros), AG_ALL_AXES))));
    }
    cr_expect_not(isfinite(ag_gammainc(2, ag_sqrt(ag_dual_make(0, 1))).tangent[0]));
    EXPECT_SAME(gradient(masked_poles, zeros), zeros);
    EXPECT_SAME(derivative(masked_poles, 2, zeros), zeros);
}

AG_BODY(tails, {
    y[0] = ag_mul(ag_betainc(x[0], x[1], x[2]),
                  ag_sub(ag_gammainc(x[0], x[2]), ag_gammaincc(x[1], 2)));
})
BODY(tensor_tails,
     ag_mul(ag_betainc(ag_at(X, 0), ag_at(X, 1), ag_at(X, 2)),
            ag_sub(ag_gammainc(ag_at(X, 0), ag_at(X, 2)), ag_gammaincc(ag_at(X, 1), 2))))

Test(derivatives, incomplete_functions_on_scalars) {
    ag_list in = AG_LIST(REALS(1.5, 3, 0.4));
    ag_fn *scalar = ag_scalar_function(ctx, AG_BODIES(tails), 3, AG_SCALAR, NULL);
    for (ag_mode mode = AG_FORWARD; mode <= AG_REVERSE; mode++) {
        EXPECT_SAME(ag_eval(ag_jacobian(scalar, AG_WRT(0), mode), in),
                    gradient(tensor_tails, in.at[0]));
        EXPECT_SAME(ag_eval(ag_jacobian(ag_grad(scalar, AG_WRT(0)), AG_WRT(0), mode), in),
                    ag_eval(ag_hessian(FN(tensor_tails), AG_WRT(0)), in));
    }
}

Test(derivatives, remainders_are_exact) {
    rng r = {3};
    for (int k = 0; k < 4000; k++) {
        double b = random_real(&r, -1, 1) * exp2(random_real(&r, -100, 30));
        double a =
            b * (k % 2 ? round : fabs)(random_real(&r, -1, 1) * exp2(random_real(&r, -3, 60)));
        ag_dtype dtype = k / 2 % 2 ? AG_F32 : AG_F64;
        ag_tensor *top = ag_full(ctx, dtype, AG_SCALAR, a),
                  *bottom = ag_full(ctx, dtype, AG_SCALAR, b);
        if (ag_item(ag_fmod(top, bottom)) != fmod(ag_item(top), ag_item(bottom)))
            cr_expect_fail("%s: %a, %a", dtype_name(dtype), a, b);
    }
    EXPECT_SAME(ag_remainder(INTEGERS(INT64_MIN, 7, -7, 7), INTEGERS(-1, 0, 3, -3)),
                INTEGERS(0, 0, 2, -2));
}

static ag_tensor *knots(int64_t count) {
    return ag_square(ag_linspace(ctx, AG_F64, 0.7, 1.25, count));
}
static ag_tensor *triples(ag_tensor *x) { return ag_reshape(x, AG_SHAPE(-1, 3)); }

BODY(sorted, ag_sort(triples(X), 1, true))
BODY(products, ag_cumprod(triples(X), 1))
BODY(maxima, ag_cummax(triples(X), 1))
BODY(log_sums, ag_logcumsumexp(triples(X), 1))
BODY(overwritten, ag_scatter(X, INTEGERS(0, 2, 0), ag_square(ag_narrow(X, 0, 3, 3)), 0))
BODY(greatest, ag_scatter_max(X, INTEGERS(0, 2, 0), ag_square(ag_narrow(X, 0, 3, 3)), 0))
BODY(reflected, ag_pad_reflect(X, 0, 2, 1))
BODY(linear, ag_interp(X, knots(5), ag_sin(knots(5))))
BODY(spline, ag_interp_cubic(X, knots(200), ag_sin(knots(200))))
BODY(crossed, ag_cross(triples(X), ag_sin(triples(X))))
BODY(turned, ag_so3_exp(triples(X)))
BODY(turned_back, ag_so3_log(ag_so3_exp(triples(X))))
BODY(probability, ag_betainc(X, 2, ag_ndtr(ag_roll(X, 1, 0))))

/* With the entries of its Jacobian on 12 numbers. */
static const struct {
    ag_body *body;
    int64_t entries;
} functions[] = {{sorted, 36},      {products, 24}, {maxima, 24},    {log_sums, 24},
                 {overwritten, 12}, {greatest, 15}, {reflected, 15}, {linear, 12},
                 {spline, 12},      {crossed, 24},  {turned, 108},   {turned_back, 36},
                 {probability, 24}};
enum { FUNCTIONS = sizeof functions / sizeof *functions };

BODY(sum_of_sines, ag_sum(ag_sin(ag_eval(user, in)), AG_ALL_AXES))

Test(derivatives, sparse_ones_agree_with_dense_ones) {
    for (int k = 0; k < FUNCTIONS; k++) {
        ag_fn *f = FN(functions[k].body), *total = ag_function(ctx, sum_of_sines, f);
        ag_list in = AG_LIST(random_reals(AG_SHAPE(12)));
        cr_expect_eq(entries(f, in), functions[k].entries, "%d: %d", k, (int)entries(f, in));
        for (int hessian = 0; hessian < 2; hessian++) {
            phrase why =
                against_dense(hessian ? total : f, hessian, AG_WRT(0), in, DEFAULTS, k % 2);
            cr_expect_not(why.text[0], "%d: %s", k, why.text);
        }
    }
}

/* Large operands take cached plans and other kernels. */
Test(derivatives, large_ones_pass_the_checker) {
    for (int k = 0; k < FUNCTIONS; k++) {
        ag_report report;
        ag_check(FN(functions[k].body), AG_WRT(0), AG_LIST(random_reals(AG_SHAPE(17001))), &report);
        cr_expect_neq(report.verdict, AG_FAILED, "%d: %s", k, report.detail);
    }
}

/* Its system is long enough for the solver to stop early. */
Test(derivatives, a_long_spline_is_smooth_at_its_knots) {
    ag_tensor *inner = ag_narrow(knots(200), 0, 1, 198);
    EXPECT_CLOSE(derivative(spline, 1, ag_sub(inner, 1e-13)), derivative(spline, 1, inner), 0,
                 1e-12, "the slope");
    EXPECT_CLOSE(derivative(spline, 2, ag_sub(inner, 1e-13)), derivative(spline, 2, inner), 0, 1e-9,
                 "the curvature");
}

Test(derivatives, so3_log_undoes_so3_exp_about_every_axis) {
    rng r = {4};
    ag_tensor *axes = random_tensor(&r, ctx, AG_F64, AG_SHAPE(500, 3), -1, 1);
    ag_tensor *angles = ag_reshape(ag_linspace(ctx, AG_F64, 0, 3.1415, 500), AG_SHAPE(500, 1));
    ag_tensor *w = ag_mul(axes, ag_div(angles, ag_norm(axes, AG_KEEP_AXES(1))));
    EXPECT_CLOSE(derivative(turned_back, 1, w), ag_ones_like(w), 0, 1e-13, "the slope");
    EXPECT_CLOSE(derivative(turned_back, 3, w), ag_zeros_like(w), 0, 1e-10, "the third derivative");
    EXPECT_CLOSE(ag_so3_log(ag_so3_exp(w)), w, 0, 1e-14, "the value");
}
