/* Mapped kernels, against the same formula on tensors and on scalars. */
#include "support/fixture.h"
#include "support/random.h"

#include <ambigrad/scalar.h>
#include <stdlib.h>

SUITE_WITH_CONTEXT(scalar_kernels);

AG_KERNEL(polar, {
    AG_S radius = ag_hypot(x[0], x[1]), sum = ag_exp(ag_as(AG_S, 0));
    for (int k = 1; k < 3; k++) sum = ag_add(sum, ag_pow(radius, k));
    y[0] = ag_where(ag_logical_and(ag_lt(x[0], x[1]), ag_isfinite(sum)), sum, ag_elu(x[2], 0.5));
    y[1] = ag_mul(ag_clamp(x[2], -0.5, 0.5), ag_stop_gradient(x[2]));
    y[2] = ag_full_like(x[0], 4);
})

static void polar_of_tensors(ag_list in, ag_tensor **out, AG_UNUSED void *user) {
    ag_tensor *a = in.at[0], *b = in.at[1], *c = in.at[2], *radius = ag_hypot(a, b);
    out[0] = ag_where(ag_lt(a, b), ag_add(ag_add(1, radius), ag_square(radius)), ag_elu(c, 0.5));
    out[1] = ag_add(ag_zeros_like(out[0]), ag_mul(ag_clamp(c, -0.5, 0.5), ag_stop_gradient(c)));
    out[2] = ag_full_like(out[0], 4);
}

static ag_tensor *loss(ag_list in, void *f) {
    ag_tensor *y[3] = {0};
    ag_call(f, in, AG_OUT(y));
    return ag_sum(ag_add(ag_mul(y[0], y[2]), ag_sin(y[1])), AG_ALL_AXES);
}

static ag_tensor *sum_of_gradients(ag_list in, void *f) {
    ag_tensor *g[3] = {0};
    ag_call(ag_grad(f, AG_WRT(0, 1, 2)), in, AG_OUT(g));
    return ag_add(ag_sum(ag_mul(g[0], g[1]), AG_ALL_AXES), ag_sum(g[2], AG_ALL_AXES));
}

static ag_tensor *tangent(ag_list in, void *f) {
    return ag_eval(ag_jvp(f, AG_WRT(0, 2)),
                   AG_LIST(in.at[0], in.at[1], in.at[2], in.at[0], in.at[2]));
}

Test(scalar_kernels, every_mode_agrees_with_tensors_to_third_order) {
    rng r = {3};
    for (ag_dtype dtype = AG_F32; dtype <= AG_F64; dtype++) {
        ag_list in = AG_LIST(random_tensor(&r, ctx, dtype, AG_SHAPE(5, 37), 0.5, 2),
                             random_tensor(&r, ctx, dtype, AG_SHAPE(37), 0.5, 2),
                             random_tensor(&r, ctx, dtype, AG_SHAPE(5, 1), -1, 1));
        double rtol = dtype == AG_F32 ? 1e-4 : 1e-12;
        for (int ways = 0; ways < 8; ways++) {
            ag_fn *f = ag_function(ctx, loss, ag_map(ctx, AG_MAPPED(polar), 3, 3));
            ag_fn *g = ag_function(ctx, loss, ag_function_n(ctx, polar_of_tensors, 3, NULL));
            for (int order = 0; order <= 3; order++) {
                ag_tensor *expected = ag_eval(g, in);
                EXPECT_CLOSE(ag_eval(f, in), expected, rtol, 0, "ways %d, order %d", ways, order);
                EXPECT_CLOSE(ag_eval(ag_compile(f), in), expected, rtol, 0, "compiled, %d", order);
                f = ag_function(ctx, ways >> order & 1 ? tangent : sum_of_gradients, f);
                g = ag_function(ctx, ways >> order & 1 ? tangent : sum_of_gradients, g);
            }
        }
    }
}

Test(scalar_kernels, the_same_source_runs_on_scalars_and_under_vmap) {
    ag_dual x[] = {ag_dual_make(3, 1), ag_dual_lift(4), ag_dual_lift(0)}, y[3];
    polar_ag_dual(x, y);
    cr_expect_float_eq(y[0].tangent[0], 0.6 + 6, 1e-14);
    ag_fn *slope = ag_grad(ag_function(ctx, loss, ag_map(ctx, AG_MAPPED(polar), 3, 3)), AG_WRT(0));
    ag_fn *batched = ag_vmap(slope, AG_INTS(0, AG_UNMAPPED, AG_UNMAPPED));
    EXPECT_SAME(ag_eval(batched, AG_LIST(REALS(3, 5), ag_integer(ctx, 4), SCALAR(0))),
                REALS(4 * y[0].tangent[0], 0));
}

Test(scalar_kernels, an_eager_call_keeps_no_intermediates) {
    enum { count = 1 << 18 };
    ag_tensor *x = ag_linspace(ctx, AG_F64, 1, 2, count), *y[3] = {0};
    size_t before = ag_memory(ctx).live_bytes;
    ag_reset_peak(ctx);
    ag_call(ag_map(ctx, AG_MAPPED(polar), 3, 3), AG_LIST(x, x, x), AG_OUT(y));
    cr_expect_lt(ag_memory(ctx).peak_bytes - before, sizeof(double) * count * 4);
}

AG_KERNEL(varying_parameter, { *y = ag_elu(x[0], x[0]); })

Test(scalar_kernels, bad_arguments_are_errors) {
    ag_fn *f = ag_map(ctx, AG_MAPPED(polar), 3, 3);
    ag_tensor *x = REALS(1, 2);
    EXPECT_ERROR(ag_eval(f, AG_LIST(x, x)), AG_ERROR_ARGUMENT, "takes 3 operands, not 2");
    EXPECT_ERROR(ag_eval(f, AG_LIST(x, x, REALS(1, 2, 3))), AG_ERROR_SHAPE, "do not broadcast");
    EXPECT_ERROR(ag_map(ctx, NULL, 1, 1), AG_ERROR_ARGUMENT, "NULL");
    EXPECT_ERROR(ag_map(ctx, AG_MAPPED(polar), 0, 1), AG_ERROR_ARGUMENT, "one operand");
    EXPECT_ERROR(ag_map(ctx, AG_MAPPED(polar), 1, 0), AG_ERROR_ARGUMENT, "results");
    EXPECT_ERROR(ag_eval(ag_map(ctx, AG_MAPPED(varying_parameter), 1, 1), AG_LIST(x)),
                 AG_ERROR_EXTERNAL, "must be a C number");
}
