/* The ways that many indices take: their arithmetic, and the rows that they move. */
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/plan_text.h"
#include "support/random.h"

#include <math.h>
#include <stdlib.h>

SUITE_WITH_CONTEXT(large_indexing);

Test(large_indexing, one_divisor_gives_the_remainders_that_many_do) {
    const int64_t divisors[] = {1,         2,         3, 7, 1024, 99991, (1LL << 50) - 1,
                                1LL << 62, INT64_MAX, 0, -8};
    rng r = {1};
    for (size_t k = 0; k < sizeof divisors / sizeof *divisors; k++)
        for (int bits = 10; bits <= 64; bits += bits == 50 ? 1 : bits == 51 ? 13 : 20) {
            int64_t a[100], b = divisors[k];
            for (int i = 0; i < 100; i++) a[i] = (int64_t)random_bits(&r) >> (64 - bits);
            /* Exact multiples and their neighbours are where a rounded quotient would show. */
            for (int i = 0; i < 30 && b > 0 && bits < 64; i++) a[i] += i % 3 - 1 - a[i] % b;
            ag_tensor *x = ag_from(ctx, AG_I64, AG_SHAPE(100), a);
            ag_tensor *each = ag_copy(ag_broadcast_to(ag_integer(ctx, b), AG_SHAPE(100)));
            EXPECT_CLOSE(ag_remainder(x, b), ag_remainder(x, each), 0, 0, "by %ld", b);
        }
}

Test(large_indexing, a_cast_saturates_in_every_lane) {
    const double reals[] = {NAN,     INFINITY, -INFINITY, 0x1p63, -0x1p63,
                            -0x1p64, 0x1p62,   -2.75,     2.75};
    const int64_t whole[] = {0,         INT64_MAX, INT64_MIN, INT64_MAX, INT64_MIN,
                             INT64_MIN, 1LL << 62, -2,        2};
    ag_tensor *index = ag_remainder(ag_arange(ctx, AG_I64, 0, 200, 1), 9);
    ag_tensor *x = ag_index_select(ag_from(ctx, AG_F64, AG_SHAPE(9), reals), index, 0);
    ag_tensor *expected = ag_index_select(ag_from(ctx, AG_I64, AG_SHAPE(9), whole), index, 0);
    EXPECT_SAME(ag_cast(x, AG_I64), expected);
    EXPECT_SAME(ag_cast(ag_cast(x, AG_F32), AG_I64), expected);
}

/* (table [2, 50, 3, n], weights, index): slices are picked, weighted, and added back. */
BODY(by_slices,
     ag_index_add(in.at[0], in.at[2], ag_mul(in.at[1], ag_index_select(in.at[0], in.at[2], 1)), 1))

static ag_tensor *by_elements(ag_list in, void *user) {
    (void)user;
    ag_tensor *index =
        ag_broadcast_to(ag_reshape(in.at[2], AG_SHAPE(-1, 1, 1)), ag_shape_of(in.at[1]));
    index = ag_copy(index);
    return ag_scatter_add(in.at[0], index, ag_mul(in.at[1], ag_gather(in.at[0], index, 1)), 1);
}

Test(large_indexing, slices_with_several_axes_move_as_their_elements_do) {
    rng r = {2};
    for (int64_t n = 1; n <= 7; n += 3) {
        ag_tensor *table = random_tensor(&r, ctx, AG_F64, AG_SHAPE(2, 50, 3, n), -1, 1);
        ag_tensor *weights = random_tensor(&r, ctx, AG_F64, AG_SHAPE(2, 200, 3, n), -1, 1);
        ag_tensor *index = random_tensor(&r, ctx, AG_I64, AG_SHAPE(200), -50, 50);
        ag_list in = AG_LIST(random_strides(&r, table), weights, index, table);
        ag_tensor *expected[2] = {0};
        ag_call(ag_vjp(FN(by_elements), AG_WRT(0)), in, AG_OUT(expected));
        for (int compiled = 0; compiled < 2; compiled++) {
            ag_fn *f = ag_vjp(FN(by_slices), AG_WRT(0));
            ag_tensor *got[2] = {0};
            ag_call(compiled ? ag_compile(f) : f, in, AG_OUT(got));
            for (int k = 0; k < 2; k++) EXPECT_CLOSE(got[k], expected[k], 0, 1e-13, "result %d", k);
        }
        ag_tensor *bad = ag_full(ctx, AG_I64, AG_SHAPE(200), 50);
        EXPECT_ERROR(ag_index_select(table, bad, 1), AG_ERROR_INDEX, "[2, 50, 3, ");
        EXPECT_ERROR(ag_index_add(table, bad, weights, 1), AG_ERROR_INDEX, "axis of size 50");
    }
}

BODY(from_equal_rows,
     ag_exp(ag_index_select(ag_broadcast_to(in.at[0], AG_SHAPE(9, 3)), in.at[1], 0)))

Test(large_indexing, a_plan_only_checks_the_indices_of_equal_rows) {
    ag_fn *f = ag_compile(FN(from_equal_rows));
    ag_list in = AG_LIST(REALS(1, 2, 3), INTEGERS(8, -9, 0, 4));
    EXPECT_SAME(ag_eval(f, in), ag_eval(FN(from_equal_rows), in));
    char *text = plan_text(f, in, AG_PLAN_TEXT);
    cr_expect(!strstr(text, "gather"), "%s", text);
    free(text);
    EXPECT_ERROR(ag_eval(f, AG_LIST(in.at[0], INTEGERS(8, 9, 0, 4))), AG_ERROR_INDEX, "index 9");
}

/* Indices are clamped by constants, which machine code does in one instruction each. */
BODY(clamped, ag_maximum(-1.5, ag_minimum(ag_index_select(in.at[0], in.at[1], 0), 2)))

Test(large_indexing, constant_bounds_let_nan_through) {
    ag_list in = AG_LIST(REALS(NAN, -INFINITY, -1.5, -0.0, 1, 2, INFINITY),
                         ag_remainder(ag_arange(ctx, AG_I64, 0, 1003, 1), 7));
    EXPECT_SAME(ag_eval(ag_compile(FN(clamped)), in), ag_eval(FN(clamped), in));
}
