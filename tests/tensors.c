/* Making, reading and writing tensors. */
#include "support/fixture.h"

#include <math.h>
#include <stdlib.h>

SUITE_WITH_CONTEXT(tensors);

Test(tensors, sequences_and_fills) {
    EXPECT_SAME(ag_arange(ctx, AG_I64, 5, -1, -2), INTEGERS(5, 3, 1));
    cr_expect_eq(ag_count(ag_arange(ctx, AG_F32, 1, 0, 1)), 0);
    EXPECT_SAME(ag_linspace(ctx, AG_F64, 1, 2, 5), REALS(1, 1.25, 1.5, 1.75, 2));
    EXPECT_SAME(ag_linspace(ctx, AG_F64, 1, 2, 1), REALS(1));
    EXPECT_SAME(ag_eye(ctx, AG_F64, 2), MATRIX(2, 1, 0, 0, 1));
    EXPECT_SAME(ag_full_like(INTEGERS(1, 2), 7), INTEGERS(7, 7));
    EXPECT_SAME(ag_ones_like(REALS(3, 4)), ag_ones(ctx, AG_F64, AG_SHAPE(2)));
    EXPECT_SAME(ag_zeros_like(REALS(3, 4)), REALS(0, 0));
    EXPECT_SAME(ag_at(MATRIX(2, 1, 2, 3, 4), -1), REALS(3, 4));
    cr_expect_eq(ag_size(MATRIX(1, 1, 2, 3), -1), 3);
}

Test(tensors, wrapped_memory_of_any_layout) {
    double data[] = {1, 2, 3, 4, 5, 6};
    ag_tensor *columns =
        ag_wrap_as(ctx, AG_F64, AG_SHAPE(2, 3), data, (ag_layout){.column_major = true});
    ag_tensor *backwards =
        ag_wrap_as(ctx, AG_F64, AG_SHAPE(3), data + 5, (ag_layout){.strides = (int64_t[]){-2}});
    EXPECT_SAME(ag_add(columns, backwards), MATRIX(2, 7, 7, 7, 8, 8, 8));
    cr_expect_arr_eq(ag_data(columns), ((double[]){1, 3, 5, 2, 4, 6}), sizeof data);
    ag_write(backwards, ag_number(ctx, 0));
    cr_expect_arr_eq(data, ((double[]){1, 0, 3, 0, 5, 0}), sizeof data);
    float narrow[6];
    ag_read(columns, AG_F32, narrow);
    cr_expect_arr_eq(narrow, ((float[]){1, 3, 5, 0, 0, 0}), sizeof narrow);
}

Test(tensors, c_numbers_take_the_type_beside_them) {
    ag_tensor *single = ag_ones(ctx, AG_F32, AG_SHAPE(2)), *mask = ag_gt(REALS(1, -1), 0);
    cr_expect_eq(ag_dtype_of(ag_mul(0.1, single)), AG_F32);
    EXPECT_SAME(ag_sub(10, INTEGERS(1, 2)), INTEGERS(9, 8));
    EXPECT_SAME(ag_add(mask, 1), INTEGERS(2, 1));
    EXPECT_SAME(ag_where(mask, 0.5, 2), REALS(0.5, 2));
    EXPECT_SAME(ag_add(INTEGERS(1LL << 62), 1), INTEGERS((1LL << 62) + 1));
    cr_expect_eq(ag_dtype_of(ag_mul(ag_complex(single, 0), REALS(1))), AG_C128);
    cr_expect_eq(ag_dtype_of(ag_max(mask, AG_ALL_AXES)), AG_BOOL);
}

Test(tensors, tests_of_values) {
    ag_tensor *x = REALS(1, NAN, -INFINITY);
    EXPECT_SAME(ag_cast(ag_isnan(x), AG_I64), INTEGERS(0, 1, 0));
    EXPECT_SAME(ag_cast(ag_isfinite(x), AG_I64), INTEGERS(1, 0, 0));
    cr_expect(ag_allclose(REALS(1, INFINITY), REALS(1.001, INFINITY), 0.01, 0));
    cr_expect_not(ag_allclose(REALS(1, 2), REALS(1, 2.1), 0.01, 0));
    cr_expect_not(ag_allclose(REALS(1), REALS(INFINITY), 0.01, 0));
    cr_expect_not(ag_allclose(x, x, 1, 1));
}

Test(tensors, an_op_writes_into_the_callers_memory) {
    double data[] = {1, 2, 3, 4};
    ag_tensor *y = ag_wrap(ctx, AG_F64, AG_SHAPE(4), data);
    cr_expect_eq(ag_add(ag_into(y, y), 10), y);
    ag_sub(y, ag_into(y, ag_flip(y, 0)));
    cr_expect_arr_eq(data, ((double[]){-3, -1, 1, 3}), sizeof data);
    ag_clamp(ag_into(y, y), -2, 2);
    ag_abs(ag_into(y, y));
    cr_expect_arr_eq(data, ((double[]){2, 1, 1, 2}), sizeof data);
    ag_cast(ag_into(y, INTEGERS(5, 6, 7, 8)), AG_F64);
    ag_write(ag_narrow(y, 0, 1, 3), ag_narrow(y, 0, 0, 3));
    cr_expect_arr_eq(data, ((double[]){5, 5, 6, 7}), sizeof data);

    EXPECT_ERROR(ag_exp(ag_into(y, REALS(1))), AG_ERROR_SHAPE, "its target is f64[4]");
    EXPECT_ERROR(ag_sum(ag_into(y, y), AG_ALL_AXES), AG_ERROR_STATE, "only an elementwise op");
    EXPECT_ERROR(ag_exp(ag_into(y, ag_watch(ag_tape_begin(ctx), y))), AG_ERROR_STATE, "tracked");
    EXPECT_ERROR(ag_write(ag_broadcast_to(REALS(1), AG_SHAPE(4)), y), AG_ERROR_STATE,
                 "share memory");
}

Test(tensors, random_numbers_follow_their_seed_and_distribution) {
    ag_ints shape = AG_SHAPE(200000);
    ag_tensor *seed = ag_integer(ctx, 7), *u = ag_uniform(seed, AG_F32, shape, 2, 4);
    ag_tensor *n = ag_normal(seed, AG_F64, shape, 1, 3);
    EXPECT_SAME(u, ag_uniform(seed, AG_F32, shape, 2, 4));
    cr_expect_not(ag_allclose(u, ag_uniform(ag_integer(ctx, 8), AG_F32, shape, 2, 4), 0.1, 0));
    cr_expect(ag_item(ag_min(u, AG_ALL_AXES)) >= 2 && ag_item(ag_max(u, AG_ALL_AXES)) < 4);
    cr_expect_float_eq(ag_item(ag_mean(u, AG_ALL_AXES)), 3, 0.01);
    cr_expect_float_eq(ag_item(ag_var(u, AG_ALL_AXES, 0)), 1.0 / 3, 0.01);
    cr_expect_float_eq(ag_item(ag_mean(n, AG_ALL_AXES)), 1, 0.03);
    cr_expect_float_eq(ag_item(ag_std(n, AG_ALL_AXES, 0)), 3, 0.03);
    cr_expect_float_eq(ag_item(ag_mean(ag_gt(n, 7), AG_ALL_AXES)), 0.02275, 0.002);
}

static ag_tensor *draw(ag_list in, void *user) {
    return (void)user, ag_normal(in.at[0], AG_F64, AG_SHAPE(5), 0, 1);
}

Test(tensors, under_vmap_each_seed_draws_what_it_draws_alone) {
    ag_fn *f = ag_function(ctx, draw, NULL);
    ag_tensor *seeds = ag_transpose(ag_reshape(INTEGERS(1, 2, 3, 4, 5, 6), AG_SHAPE(3, 2)), 0, 1);
    ag_tensor *all = ag_eval(ag_vmap(ag_vmap(f, AG_INTS(0)), AG_INTS(0)), AG_LIST(seeds));
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 3; j++)
            EXPECT_SAME(ag_at(ag_at(all, i), j), ag_eval(f, AG_LIST(ag_at(ag_at(seeds, i), j))));
}

static void expect_printed(ag_tensor *x, const char *expected) {
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    cr_expect_eq(ag_print(stream, x), AG_OK);
    fclose(stream);
    cr_expect_str_eq(text, expected);
    free(text);
}

Test(tensors, printing) {
    expect_printed(ag_named(MATRIX(2, 1, 2.5, -3, 4), "50%s\n"),
                   "50%s\\x0a: f64[2, 2]\n[[1, 2.5],\n [-3, 4]]\n");
    expect_printed(ag_arange(ctx, AG_I64, 0, 1000, 1), "i64[1000] [0, 1, 2, ..., 997, 998, 999]\n");
    expect_printed(ag_complex(SCALAR(1), -2), "c128[] 1-2i\n");
    expect_printed(ag_gt(REALS(1, 0), 0), "bool[2] [true, false]\n");
    expect_printed(ag_zeros(ctx, AG_F32, AG_SHAPE(0)), "f32[0] []\n");
}

Test(tensors, scatters_take_an_index_smaller_than_the_operand) {
    ag_tensor *x = MATRIX(2, 1, 2, 3, 4, 5, 6), *index = ag_reshape(INTEGERS(2, 2), AG_SHAPE(1, 2));
    EXPECT_SAME(ag_gather(x, index, 1), MATRIX(1, 3, 3));
    EXPECT_SAME(ag_scatter_add(x, index, x, 1), MATRIX(2, 1, 2, 6, 4, 5, 6));
}

Test(tensors, rows_are_gathered_and_added_at_any_size) {
    /* Few and many repeats of a row, on one thread and on several. */
    for (int64_t rows = 3; rows <= 3000; rows *= 10)
        for (int64_t picks = 50; picks <= 5000; picks *= 100) {
            ag_tensor *seed = ag_integer(ctx, rows + picks);
            ag_tensor *index =
                ag_cast(ag_uniform(seed, AG_F64, AG_SHAPE(picks), -rows, rows), AG_I64);
            ag_tensor *table = ag_normal(seed, AG_F32, AG_SHAPE(rows, 70), 0, 1);
            ag_tensor *wrapped = ag_where(ag_lt(index, 0), ag_add(index, rows), index);
            ag_tensor *hot = ag_cast(
                ag_eq(ag_unsqueeze(wrapped, 1), ag_arange(ctx, AG_I64, 0, rows, 1)), AG_F64);
            ag_tensor *picked = ag_index_select(table, index, 0);
            EXPECT_SAME(picked, ag_cast(ag_matmul(hot, table), AG_F32));
            EXPECT_CLOSE(ag_index_add(table, index, picked, 0),
                         ag_cast(ag_add(table, ag_matmul(ag_transpose(hot, 0, 1), picked)), AG_F32),
                         2e-6, 0, "%ld rows, %ld picks", rows, picks);
        }
}

Test(tensors, a_mean_with_no_results_reads_none) {
    ag_tensor *none = ag_zeros(ctx, AG_F64, AG_SHAPE(0, 3));
    EXPECT_SAME(ag_mean(none, AG_AXES(1)), ag_zeros(ctx, AG_F64, AG_SHAPE(0)));
}

Test(tensors, copies_to_and_from_every_short_stride_touch_nothing_else) {
    enum { LENGTH = 53 };
    for (ag_dtype dtype = AG_F32; dtype <= AG_C64; dtype++)
        for (int64_t stride = 2; stride <= 7; stride++) {
            ag_tensor *all =
                ag_cast(ag_arange(ctx, AG_F64, 0, (double)(LENGTH * stride), 1), dtype);
            ag_tensor *last_column = ag_slice(all, 0, stride - 1, LENGTH * stride, stride);
            const double *read = ag_data(ag_cast(ag_real(ag_copy(last_column)), AG_F64));
            for (int k = 0; k < LENGTH; k++) cr_assert_eq(read[k], (k + 1) * stride - 1);
            ag_write(last_column, ag_neg(last_column));
            read = ag_data(ag_cast(ag_real(all), AG_F64));
            for (int k = 0; k < LENGTH * stride; k++)
                cr_assert_eq(read[k], (k + 1) % stride ? k : -k);
        }
}
