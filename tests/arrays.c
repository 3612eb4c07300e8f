#include "support/fixture.h"

#include <math.h>

SUITE_WITH_CONTEXT(arrays);

static ag_tensor *form(ag_list in, void *user) {
    (void)user;
    return ag_matmul(in.at[0], ag_matmul(in.at[1], in.at[0]));
}

Test(arrays, results_skips_and_failures) {
    const double x[] = {1, 2}, a[] = {1, 2, 3, 4};
    double value, gradient[2];
    ag_fn *f = ag_compile(ag_value_and_grad(ag_function(ctx, form, NULL), AG_WRT(0)));
    ag_inputs in = AG_INPUTS(AG_1D(x, 2), AG_2D(a, 2, 2));
    ag_outputs out = AG_OUTPUTS(AG_0D(&value), AG_1D(gradient, 2));
    cr_expect_eq(ag_call_arrays(f, in, out), AG_OK);
    cr_expect(value == 27 && gradient[0] == 12 && gradient[1] == 21);

    ag_usage before = ag_memory(ctx);
    for (int k = 0; k < 100; k++) ag_call_arrays(f, in, out);
    cr_expect_eq(ag_memory(ctx).live_bytes, before.live_bytes);
    cr_expect_eq(ag_memory(ctx).allocations, before.allocations);

    EXPECT_ERROR(ag_call_arrays(f, AG_INPUTS(AG_1D(NULL, 2)), out), AG_ERROR_ARGUMENT, "NULL");
    cr_expect(isnan(value) && isnan(gradient[1]));
    cr_expect_eq(ag_call_arrays(f, in, AG_OUTPUTS(AG_0D(&value), AG_1D(NULL, 2))), AG_OK);
    cr_expect_eq(value, 27);
    EXPECT_ERROR(ag_call_arrays(f, in, AG_OUTPUTS(AG_0D(&value), AG_1D(gradient, 1))),
                 AG_ERROR_SHAPE, "result 1");
}

static ag_tensor *reversed_multiple(ag_list in, void *factor) {
    return ag_mul(*(double *)factor, ag_flip(in.at[0], 0));
}

Test(arrays, a_warm_call_notices_whatever_a_first_call_does) {
    double factor = 2, x[] = {1, 2, 3, 4}, y[4];
    ag_fn *f = ag_compile(ag_function(ctx, reversed_multiple, &factor));
    for (int round = 0; round < 2; round++)
        for (int n = 1; n <= 4; n++, factor++)
            for (int warm = 0; warm < 2; warm++) {
                cr_assert(!ag_call_arrays(f, AG_INPUTS(AG_1D(x, n)), AG_OUTPUTS(AG_1D(y, n))));
                cr_expect(y[0] == factor * n && y[n - 1] == factor, "%d numbers", n);
            }
    factor = 10;
    cr_assert(!ag_call_arrays(f, AG_INPUTS(AG_1D(x, 3)), AG_OUTPUTS(AG_1D(y, 3))));
    cr_assert(!ag_call_arrays(f, AG_INPUTS(AG_1D(x, 3)), AG_OUTPUTS(AG_1D(x + 1, 3))));
    cr_expect(x[1] == 30 && x[2] == 20 && x[3] == 10);
    EXPECT_ERROR(ag_call_arrays(f, AG_INPUTS(AG_1D(x, 3)), AG_OUTPUTS(AG_2D(y, 3, 1))),
                 AG_ERROR_SHAPE, "result 0");
    EXPECT_ERROR(
        ag_call_arrays(f, AG_INPUTS(AG_1D((double *)((char *)x + 1), 3)), AG_OUTPUTS(AG_1D(y, 3))),
        AG_ERROR_ARGUMENT, "not aligned");
}

enum { MANY = 40 };

static void rotate(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    for (int k = 0; k < MANY; k++) out[k] = ag_neg(in.at[(k + 1) % MANY]);
}

Test(arrays, overlaps_are_found_among_many_tensors) {
    for (int compiled = 0; compiled < 2; compiled++) {
        double memory[2 * MANY];
        ag_tensor *x[MANY];
        for (int k = 0; k < MANY; k++) {
            double *pair = &memory[2L * (k * 7 % MANY)];
            pair[0] = pair[1] = k;
            x[k] = ag_wrap(ctx, AG_F64, AG_SHAPE(2), pair);
        }
        ag_fn *f = ag_function_n(ctx, rotate, MANY, NULL);
        if (compiled) f = ag_compile(f);
        cr_assert(!ag_call(f, (ag_list){x, MANY}, (ag_slots){x, MANY}));
        for (int k = 0; k < MANY; k++) cr_expect_eq(ag_item(ag_at(x[k], 1)), -((k + 1) % MANY));
        x[MANY - 1] = ag_wrap(ctx, AG_F64, AG_SHAPE(2), (double *)ag_data(x[0]) + 1);
        EXPECT_ERROR(ag_call(f, (ag_list){x, MANY}, (ag_slots){x, MANY}), AG_ERROR_ARGUMENT,
                     "slots 0 and 39 overlap");
    }
}

static ag_tensor *batched_products(ag_list in, void *user) {
    (void)user;
    return ag_matmul(in.at[0], in.at[1]);
}

/* The larger size is past what the short way to a plan transposes itself. */
Test(arrays, three_axes_in_either_order) {
    enum { BATCH = 2, INNER = 3, COLUMNS = 4, MOST_ROWS = 100 };
    static double a[BATCH * MOST_ROWS * INNER], b[INNER * COLUMNS], c[BATCH * MOST_ROWS * COLUMNS];
    for (int k = 0; k < BATCH * MOST_ROWS * INNER; k++) a[k] = k % 17;
    for (int k = 0; k < INNER * COLUMNS; k++) b[k] = k * k;
    ag_fn *f = ag_compile(ag_function(ctx, batched_products, NULL));
    for (int64_t rows = 5; rows <= MOST_ROWS; rows *= 20)
        for (int call = 0; call < 24; call++) {
            int orders = call / 3;
            ag_input in[] = {AG_3D(a, BATCH, rows, INNER), AG_2D_COLUMN_MAJOR(b, INNER, COLUMNS)};
            ag_output out = AG_3D_COLUMN_MAJOR(c, BATCH, rows, COLUMNS);
            in[0].column_major = orders & 1, in[1].column_major = orders & 2;
            out.column_major = orders & 4;
            memset(c, 0, sizeof c);
            cr_assert(!ag_call_arrays(f, (ag_inputs){in, 2}, (ag_outputs){&out, 1}));
#define TENSOR(x)                                                                                  \
    ag_wrap_as(ctx, AG_F64, (ag_ints){(x).shape, (x).rank}, (void *)(x).data,                      \
               (ag_layout){.column_major = (x).column_major})
            EXPECT_SAME(TENSOR(out), ag_matmul(TENSOR(in[0]), TENSOR(in[1])));
        }
    ag_output four_axes = {.data = c, .rank = 4};
    EXPECT_ERROR(ag_call_arrays(f, AG_INPUTS(AG_0D(a), AG_0D(b)), (ag_outputs){&four_axes, 1}),
                 AG_ERROR_ARGUMENT, "rank 4, not 0 to 3");
}

static void give_up(ag_list in, ag_tensor **out, void *user) {
    (void)in, (void)user;
    out[0] = ag_fail(ctx, "no");
}

Test(arrays, a_failed_call_spares_just_the_inputs_among_many) {
    double memory[2 * MANY];
    ag_input in[MANY];
    ag_output out[MANY];
    ag_tensor *x[MANY], *slot[MANY];
    for (int k = 0; k < MANY; k++) {
        in[k] = (ag_input)AG_0D(&memory[2L * (k * 7 % MANY)]);
        out[k] = (ag_output)AG_0D(&memory[k]);
        x[k] = ag_wrap(ctx, AG_F64, AG_SCALAR, (void *)in[k].data);
        slot[k] = ag_wrap(ctx, AG_F64, AG_SCALAR, out[k].data);
    }
    ag_fn *f = ag_function_n(ctx, give_up, MANY, NULL);
    for (int on_arrays = 0; on_arrays < 2; on_arrays++) {
        memset(memory, 0, sizeof memory);
        EXPECT_ERROR(on_arrays ? ag_call_arrays(f, (ag_inputs){in, MANY}, (ag_outputs){out, MANY})
                               : ag_call(f, (ag_list){x, MANY}, (ag_slots){slot, MANY}),
                     AG_ERROR_EXTERNAL, "no");
        for (int k = 0; k < MANY; k++) cr_expect_eq(!!isnan(memory[k]), k % 2, "element %d", k);
    }
}
