/* Results that are in range though something on the way to them is not, and the signs of zeros. */
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/nestings.h"
#include "support/random.h"

#include <math.h>

SUITE_WITH_CONTEXT(extremes);

static void expect_both_ways(ag_fn *f, ag_list in, ag_tensor *expected, double precision) {
    for (int compiled = 0; compiled < 2; compiled++)
        EXPECT_CLOSE(ag_eval(compiled ? ag_compile(f) : f, in), expected, precision, 0,
                     "%s, compiled %d", tensor_type(in.at[0]).text, compiled);
}

BODY(column_products, ag_prod(in.at[0], AG_AXES(0)))
BODY(all_column_products, ag_sum(ag_prod(in.at[0], AG_AXES(0)), AG_ALL_AXES))

Test(extremes, a_product_may_leave_the_range_and_come_back) {
    const int64_t shapes[][2] = {{600, 1}, {600, 3}, {40, 1100}, {70000, 1}};
    for (int k = 0; k < 16; k++) {
        int64_t n = shapes[k % 4][0], columns = shapes[k % 4][1];
        ag_dtype dtype = k / 4 % 2 ? AG_F32 : AG_F64;
        double size = ldexp(1, k < 8 ? 100 : -100);
        ag_tensor *half = ag_full(ctx, dtype, AG_SHAPE(n / 2, columns), size);
        ag_tensor *x = ag_cat(AG_LIST(half, ag_recip(half)), 0);
        ag_fn *grad = ag_grad(FN(all_column_products), AG_WRT(0));
        for (int flipped = 0; flipped < 2; flipped++, x = ag_flip(x, 0)) {
            expect_both_ways(FN(column_products), AG_LIST(x), ag_ones_like(ag_at(x, 0)), 0);
            expect_both_ways(grad, AG_LIST(x), ag_recip(x), 0);
        }
    }
}

Test(extremes, so_may_its_second_derivative) {
    ag_fn *hvp = ag_hvp(FN(all_column_products), AG_WRT(0));
    expect_both_ways(hvp, AG_LIST(REALS(1e200, 1e200, 1e-300, 1e-50, 0), REALS(0, 0, 0, 0, 1)),
                     REALS(1e-150, 1e-150, INFINITY, 1e100, 0), 1e-15);
}

BODY(outer_products, ag_prod(in.at[0], AG_AXES(0, 2)))

static ag_tensor *unrolled_products(ag_list in, void *user) {
    ag_tensor *y = SCALAR(1);
    (void)user;
    for (int k = 0; k < 6; k++)
        y = ag_mul(y, ag_at(ag_transpose(ag_at(in.at[0], k / 3), 0, 1), k % 3));
    return y;
}

Test(extremes, a_product_with_zeros_is_right_in_every_nesting) {
    ag_tensor *x =
        MATRIX(2, 1, 2, 3, 0, 2, 3, 0, 0, 3, 0, 0, 0, 4, 5, 6, 4, 5, 6, 4, 5, 6, 4, 5, 6);
    EXPECT_NO_DIFFERENCE(any_nesting_difference(FN(outer_products), FN(unrolled_products),
                                                AG_LIST(ag_reshape(x, AG_SHAPE(2, 4, 3))),
                                                AG_WRT(0), 3, 1e-13));
}

BODY(mean_of_all, ag_mean(in.at[0], AG_ALL_AXES))
BODY(column_means, ag_mean(in.at[0], AG_AXES(0)))
BODY(loss, ag_cross_entropy(in.at[0], in.at[1]))
BODY(last_running_sum, ag_at(ag_cumsum(in.at[0], 0), -1))

Test(extremes, a_mean_is_finite_though_its_sum_is_not) {
    const ag_dtype dtypes[] = {AG_F32, AG_F64, AG_C64, AG_C128};
    for (int k = 0; k < 8; k++) {
        double huge = k % 2 ? 0x1p1023 : 0x1p127;
        ag_tensor *x = ag_full(ctx, dtypes[k % 4], AG_SHAPE(k < 4 ? 4 : 4096, 16), huge);
        expect_both_ways(FN(column_means), AG_LIST(x), ag_at(x, 0), 0);
        expect_both_ways(FN(mean_of_all), AG_LIST(x), ag_at(ag_at(x, 0), 0), 0);
    }
    expect_both_ways(FN(loss), AG_LIST(MATRIX(2, 1e308, 0, 1e308, 0), INTEGERS(1, 1)),
                     SCALAR(1e308), 0);
    ag_tensor *x = VECTOR_OF(AG_F32, float, 3e38F, 3e38F, -3e38F);
    expect_both_ways(FN(last_running_sum), AG_LIST(x), ag_at(x, 0), 0);
}

Test(extremes, so_is_that_of_a_window) {
    for (int k = 0; k < 4; k++) {
        int64_t side = 2 + k / 2;
        ag_tensor *x = ag_full(ctx, k % 2 ? AG_F64 : AG_F32, AG_SHAPE(1, 1, 6, 60), 1);
        ag_tensor *sizes = MATRIX(2, k % 2 ? 0x1p1023 : 0x1p127, k % 2 ? 0x1p-1074 : 0x1p-149);
        sizes = ag_cast(ag_reshape(sizes, AG_SHAPE(2, 1, 1)), ag_dtype_of(x));
        ag_tensor *y = ag_avg_pool2d(ag_mul(x, sizes), (ag_pool_options){.kernel = {side, side}});
        EXPECT_CLOSE(y, ag_mul(ag_ones_like(y), sizes), 0, 0, "case %d", k);
    }
}

Test(extremes, a_layer_norm_and_a_linspace_span_the_whole_range) {
    EXPECT_SAME(ag_layer_norm(REALS(0x1p-1074, 0), 0), REALS(1, -1));
    EXPECT_SAME(ag_layer_norm(REALS(1.7e308, -1.7e308), 1), REALS(1, -1));
    EXPECT_SAME(ag_linspace(ctx, AG_F64, -1e308, 1e308, 3), REALS(-1e308, 0, 1e308));
}

BODY(power, ag_pow(in.at[0], in.at[1]))

Test(extremes, the_slope_of_a_power_of_a_negative_base_survives_rounding) {
    ag_fn *slope = ag_grad(FN(power), AG_WRT(0));
    expect_both_ways(slope, AG_LIST(SCALAR(-2), SCALAR(1e-30)), SCALAR(NAN), 0);
    expect_both_ways(slope, AG_LIST(SCALAR(-1), SCALAR(0x1p60)), SCALAR(-0x1p60), 0);
    expect_both_ways(slope, AG_LIST(SCALAR(-2), SCALAR(3)), SCALAR(12), 0);
    expect_both_ways(ag_grad(slope, AG_WRT(0)), AG_LIST(SCALAR(-2), SCALAR(1e-30)), SCALAR(NAN), 0);
}

BODY(sum_of_negated, ag_sum(ag_neg(in.at[0]), AG_AXES(0)))
BODY(sum_of_rows, ag_sum(in.at[0], AG_AXES(1)))
BODY(sum_of_columns, ag_sum(in.at[0], AG_AXES(0)))
BODY(product_rule, ag_mul(ag_neg(in.at[0]), ag_mul(2, ag_flip(in.at[0], 0))))
BODY(outer, ag_matmul(ag_narrow(in.at[0], 1, 0, 1), ag_narrow(in.at[0], 0, 0, 1)))
BODY(chain_of_zero, ag_chain(0, in.at[0]))
BODY(reciprocal, ag_recip(ag_eval(user, in)))

Test(extremes, a_plan_keeps_the_signs_of_zeros) {
    ag_body *const bodies[] = {sum_of_negated, sum_of_rows, sum_of_columns,
                               product_rule,   outer,       chain_of_zero};
    rng r = {1};
    for (size_t k = 0; k < 2 * sizeof bodies / sizeof *bodies; k++) {
        ag_tensor *x =
            ag_round(random_tensor(&r, ctx, AG_F64, AG_SHAPE(2, k % 2 ? 20000 : 3), -1, 1));
        ag_fn *f = FN(bodies[k / 2]);
        ag_fn *routes[] = {f, ag_jvp(f, AG_WRT(0)), ag_vjp(f, AG_WRT(0))};
        ag_list in[] = {AG_LIST(x), AG_LIST(x, ag_flip(x, 1)), AG_LIST(x, ag_eval(f, AG_LIST(x)))};
        for (int route = 0; route < 3; route++) {
            ag_fn *shown = ag_function(ctx, reciprocal, routes[route]);
            EXPECT_CLOSE(ag_eval(ag_compile(shown), in[route]), ag_eval(shown, in[route]), 0, 0,
                         "case %zu, route %d", k, route);
        }
    }
}

Test(extremes, functions_through_the_origin_keep_a_negative_zero) {
    ag_tensor *(*const op[])(ag_tensor *) = {ag_sin,  ag_tan,   ag_asin,  ag_atan,  ag_sinh,
                                             ag_tanh, ag_asinh, ag_atanh, ag_expm1, ag_log1p,
                                             ag_erf,  ag_cbrt,  ag_sqrt};
    for (size_t k = 0; k < sizeof op / sizeof *op; k++)
        for (ag_dtype dtype = AG_F32; dtype <= AG_F64; dtype++)
            EXPECT_CLOSE(ag_recip(op[k](ag_cast(REALS(-0.0, 0.0), dtype))),
                         ag_cast(REALS(-INFINITY, INFINITY), dtype), 0, 0, "op %zu", k);
}
