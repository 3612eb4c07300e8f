/* Forms that a plan runs in a way of its own: shifts, searches along rows, gradients of loops. */
#include "support/fixture.h"

#include <math.h>

SUITE_WITH_CONTEXT(plan_rewrites);

static ag_tensor *noise(ag_ints shape) {
    return ag_uniform(ag_integer(ctx, shape.at[0]), AG_F64, shape, -1, 1);
}

static void expect_plan_matches_eager(ag_fn *f, ag_tensor *x) {
    EXPECT_CLOSE(ag_eval(ag_compile(f), AG_LIST(x)), ag_eval(f, AG_LIST(x)), 1e-12, 1e-12, "%s",
                 tensor_type(x).text);
}

static ag_tensor *shifts(ag_list in, void *user) {
    int64_t by = *(const int64_t *)user, n = ag_size(in.at[0], 0);
    ag_tensor *x = in.at[0], *edge = ag_narrow(x, 0, 1, by);
    ag_tensor *y = ag_cat(AG_LIST(edge, ag_narrow(ag_sin(x), 0, 0, n - by)), 0);
    y = ag_cat(AG_LIST(ag_narrow(ag_mul(x, y), 0, by, n - by), edge), 0);
    y = ag_add(y, ag_mul(x, ag_pad(ag_narrow(y, 0, 0, n - by), 0, by, 0)));
    y = ag_roll(ag_add(x, y), by, 0);
    y = ag_roll(ag_mul(x, y), -by, 0);
    y = ag_pad(ag_narrow(ag_add(x, y), 0, by, n - by), 0, by, 0); /* no shift: the ends collide */
    y = ag_pad(ag_narrow(ag_add(x, y), 0, 0, n - by), 0, by, 0);
    return ag_cat(AG_LIST(ag_narrow(ag_mul(x, y), 0, by, n - 2 * by)), 0);
}

static ag_tensor *sum_of_shifts(ag_list in, void *user) {
    return ag_sum(ag_square(shifts(in, user)), AG_ALL_AXES);
}

Test(plan_rewrites, shifted_results_are_right) {
    const ag_ints shapes[] = {AG_SHAPE(7), AG_SHAPE(40), AG_SHAPE(30, 3), AG_SHAPE(70001)};
    for (int k = 0; k < 4; k++)
        for (int64_t by = 1; by <= 3; by += 2) {
            expect_plan_matches_eager(ag_function(ctx, shifts, &by), noise(shapes[k]));
            expect_plan_matches_eager(ag_grad(ag_function(ctx, sum_of_shifts, &by), AG_WRT(0)),
                                      noise(shapes[k]));
        }
}

static ag_tensor *first_extreme(ag_list in, void *largest) {
    return (largest ? ag_argmax : ag_argmin)(in.at[0], -1, false);
}

static int64_t search(const double *row, int64_t length, bool largest) {
    int64_t best = 0;
    for (int64_t k = 1; k < length && !isnan(row[best]); k++)
        if (isnan(row[k]) || (largest ? row[k] > row[best] : row[k] < row[best])) best = k;
    return best;
}

static void expect_searches(ag_tensor *x, bool largest) {
    int64_t rows = ag_size(x, 0), length = ag_size(x, 1), expected[128];
    const double *numbers = ag_data(ag_cast(x, AG_F64));
    for (int64_t r = 0; r < rows; r++) expected[r] = search(numbers + r * length, length, largest);
    ag_fn *f = ag_function(ctx, first_extreme, largest ? x : NULL);
    ag_tensor *strided = ag_transpose(ag_copy(ag_transpose(x, 0, 1)), 0, 1);
    ag_fn *routes[] = {f, ag_compile(f), ag_vmap(f, AG_INTS(0))};
    for (int k = 0; k < 6; k++)
        EXPECT_CLOSE(ag_eval(routes[k / 2], AG_LIST(k % 2 ? strided : x)),
                     ag_from(ctx, AG_I64, AG_SHAPE(rows), expected), 0, 0, "%s, route %d",
                     tensor_type(x).text, k);
}

Test(plan_rewrites, a_search_finds_the_first_tie_or_nan) {
    const int64_t sizes[][2] = {{1, 2},    {5, 1},     {3, 10},  {37, 10},
                                {1, 1024}, {101, 999}, {2, 1025}};
    for (size_t k = 0; k < sizeof sizes / sizeof *sizes; k++) {
        ag_tensor *x = noise((ag_ints){sizes[k], 2}), *ties = ag_round(ag_mul(x, 3));
        ag_tensor *spoilt = ag_where(ag_gt(x, 1 - 2.0 / (double)sizes[k][1]), NAN, ties);
        for (int largest = 0; largest < 2; largest++) {
            expect_searches(x, largest);
            expect_searches(spoilt, largest);
            expect_searches(ag_cast(spoilt, AG_F32), largest);
            expect_searches(ag_cast(ties, AG_I64), largest);
        }
    }
}

/* -(sum of (k + 1) x[order(k)] t), for as many k as x has elements. */
static ag_tensor *weighted_elements(ag_list in, void *user) {
    int64_t n = ag_count(in.at[0]), stride = *(const int64_t *)user;
    ag_tensor *y = ag_zeros_like(in.at[1]);
    for (int64_t k = 0; k < n; k++) y = ag_add(y, ag_mul(k + 1, ag_at(in.at[0], k * stride % n)));
    return ag_sum(ag_mul(ag_neg(y), in.at[1]), AG_ALL_AXES);
}

Test(plan_rewrites, a_loop_over_elements_has_its_gradient_in_any_order) {
    enum { N = 20 };
    const int64_t strides[] = {1, N - 1, 3, 2, 0};
    for (int s = 0; s < 5; s++) {
        double expected[N] = {0};
        for (int k = 0; k < N; k++) expected[k * strides[s] % N] -= 6 * (k + 1);
        ag_fn *f = ag_grad(ag_function(ctx, weighted_elements, (void *)&strides[s]), AG_WRT(0));
        ag_list in = AG_LIST(noise(AG_SHAPE(N)), REALS(1, 2, 3));
        EXPECT_SAME(ag_eval(f, in), ag_from(ctx, AG_F64, AG_SHAPE(N), expected));
        EXPECT_SAME(ag_eval(ag_compile(f), in), ag_from(ctx, AG_F64, AG_SHAPE(N), expected));
    }
}

/* Sums of products that nest on either side, pass through a reshape, and share a term. */
static ag_tensor *sums_of_products(ag_list in, void *user) {
    (void)user;
    ag_tensor *p[7];
    for (int k = 0; k < 7; k++) p[k] = ag_matmul(ag_add(in.at[0], k), in.at[1]);
    ag_tensor *left = ag_add(ag_add(p[0], p[1]), p[2]);
    ag_tensor *flat = ag_add(ag_reshape(p[3], AG_SHAPE(-1)), ag_reshape(left, AG_SHAPE(-1)));
    ag_tensor *sum = ag_add(ag_reshape(flat, ag_shape_of(left)), ag_add(p[4], p[5]));
    return ag_sub(ag_add(sum, p[6]), ag_mul(p[6], 3));
}

Test(plan_rewrites, products_add_to_one_buffer) {
    /* Batch, m, k and n: tiny, with vectors, with threads, and with a long or empty inner axis. */
    const int64_t sizes[][4] = {{1, 2, 3, 2},     {1, 1, 70, 5},   {1, 80, 5, 1},
                                {3, 1, 9, 7},     {3, 9, 7, 1},    {2, 5, 300, 17},
                                {1, 90, 70, 130}, {1, 4, 9000, 6}, {1, 3, 0, 2}};
    const ag_dtype dtypes[] = {AG_F32, AG_F64, AG_C128, AG_I64};
    for (size_t k = 0; k < sizeof sizes / sizeof *sizes; k++)
        for (int t = 0; t < 4; t++) {
            const int64_t *n = sizes[k];
            /* Small integers make every sum exact. */
            ag_list in = AG_LIST(ag_cast(ag_round(noise((ag_ints){n, 3})), dtypes[t]),
                                 ag_cast(ag_round(noise((ag_ints){n + 2, 2})), dtypes[t]));
            ag_fn *f = ag_function(ctx, sums_of_products, NULL);
            EXPECT_CLOSE(ag_eval(ag_compile(f), in), ag_eval(f, in), 0, 0, "%s",
                         tensor_type(in.at[0]).text);
        }
}

/* Rolls of an input, of a view, of a loop's result and of its rows, beside a transposed operand. */
static ag_tensor *rolls(ag_list in, void *user) {
    int64_t by = *(const int64_t *)user;
    ag_tensor *x = in.at[0], *y = ag_roll(ag_at(x, 1), by, 0);
    for (int axis = 0; axis < 3; axis++)
        y = ag_add(ag_roll(ag_mul(x, y), -by, axis), ag_roll(x, by, axis));
    ag_tensor *across = ag_transpose(ag_copy(ag_transpose(x, 1, 2)), 1, 2);
    y = ag_mul(ag_roll(y, by, 2), ag_roll(across, by, 1));
    ag_tensor *sums = ag_sum(ag_mul(ag_roll(y, by, 1), across), AG_AXES(2));
    /* Halves that change places unevenly are no roll. */
    ag_tensor *halves =
        ag_cat(AG_LIST(ag_narrow(sums, 1, 1, 1), ag_narrow(sums, 1, 0, ag_size(x, 1) - 1)), 1);
    return ag_sum(ag_sin(ag_mul(ag_add(sums, ag_roll(ag_sum(x, AG_AXES(2)), by, 1)), halves)),
                  AG_ALL_AXES);
}

Test(plan_rewrites, rolls_inside_a_loop_are_right) {
    const ag_ints shapes[] = {AG_SHAPE(2, 2, 1), AG_SHAPE(2, 5, 3), AG_SHAPE(3, 20, 17),
                              AG_SHAPE(2, 33, 129), AG_SHAPE(2, 3, 5000)};
    for (int k = 0; k < 5; k++)
        for (int64_t by = -1; by <= 7; by += 4) {
            ag_fn *f = ag_function(ctx, rolls, &by);
            ag_tensor *x = ag_mul(noise(shapes[k]), 0.3);
            expect_plan_matches_eager(f, x);
            expect_plan_matches_eager(ag_grad(f, AG_WRT(0)), x);
        }
}

/* Every other buffer is freed first, which leaves more holes than a plan keeps track of. */
static ag_tensor *comb(ag_list in, void *user) {
    (void)user;
    enum { TEETH = 200 };
    ag_tensor *tooth[TEETH], *y = in.at[0];
    for (int k = 0; k < TEETH; k++) y = tooth[k] = ag_cumsum(ag_affine(y, 1e-3, k), 0);
    ag_tensor *sums[TEETH];
    for (int k = 0; k < TEETH; k++) {
        ag_tensor *next = tooth[2 * k % TEETH + 2 * k / TEETH];
        y = sums[k] = ag_cumsum(ag_narrow(ag_add(next, ag_at(y, 0)), 0, 0, 2), 0);
    }
    return ag_stack((ag_list){sums, TEETH}, 0);
}

Test(plan_rewrites, memory_with_many_holes) {
    expect_plan_matches_eager(ag_function(ctx, comb, NULL), noise(AG_SHAPE(100)));
}
