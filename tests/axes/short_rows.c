/* Reductions, copies and indexing on rows of every short length, against loops in C. The elements
 * are small integers, so that every order of summing gives the same result. */
#include "support/fixture.h"
#include "support/random.h"

#include <math.h>
#include <stdlib.h>

SUITE_WITH_CONTEXT(short_rows);

static ag_tensor *whole_numbers(rng *r, ag_dtype dtype, int64_t rows, int64_t length, double low,
                                double high) {
    return ag_cast(random_tensor(r, ctx, AG_I64, AG_SHAPE(rows, length), low, high), dtype);
}

static const double *doubles_of(ag_tensor *x) { return ag_data(ag_copy(ag_cast(x, AG_F64))); }

/* A matrix of zeros, for a test to fill in. */
typedef struct {
    double *at;
    int64_t rows, length;
} table;

static table new_table(int64_t rows, int64_t length) {
    return (table){calloc((size_t)(rows * length), sizeof(double)), rows, length};
}

static ag_tensor *finished(table t, ag_dtype dtype) {
    ag_tensor *x = ag_from(ctx, AG_F64, AG_SHAPE(t.rows, t.length), t.at);
    free(t.at);
    return ag_cast(x, dtype);
}

enum { SUM, PROD, MAX, MIN, REDUCTIONS };

static ag_tensor *reduced_by_hand(int how, ag_tensor *x) {
    const int64_t length = ag_size(x, 1);
    const double *element = doubles_of(x);
    table y = new_table(ag_size(x, 0), 1);
    for (int64_t k = 0; k < ag_count(x); k++) {
        double *total = &y.at[k / length], next = element[k];
        if (k % length == 0) *total = how == SUM ? 0 : how == PROD ? 1 : next;
        if (how == SUM) *total += next;
        if (how == PROD) *total *= next;
        if (how >= MAX && (isnan(next) || (how == MAX ? next > *total : next < *total)))
            *total = next;
    }
    return finished(y, ag_dtype_of(x));
}

Test(short_rows, reductions_at_every_length) {
    ag_tensor *(*const ops[])(ag_tensor *, ag_axes) = {ag_sum, ag_prod, ag_max, ag_min};
    rng r = {1};
    for (int64_t length = 2; length < 140; length += length < 34 ? 1 : 19)
        for (int k = 0; k < 2 * REDUCTIONS; k++) {
            ag_mark mark = ag_mark_now(ctx);
            int how = k / 2;
            ag_tensor *x = whole_numbers(&r, k % 2 ? AG_F32 : AG_F64, 83, length, -50, 50);
            if (how == PROD)
                x = ag_where(ag_gt(x, 40), -2, ag_where(ag_lt(x, -40), 0.5, ag_ones_like(x)));
            if (how >= MAX) x = ag_add(x, how == MAX ? -100 : 100);
            x = ag_where(ag_eq(whole_numbers(&r, AG_I64, 83, length, 0, 900), 0), NAN, x);
            EXPECT_CLOSE(ops[how](x, AG_KEEP_AXES(1)), reduced_by_hand(how, x), 0, 0,
                         "rows of %s, op %d", tensor_type(x).text, how);
            EXPECT_CLOSE(ag_unsqueeze(ops[how](x, AG_AXES(0)), 1),
                         reduced_by_hand(how, ag_transpose(x, 0, 1)), 0, 0, "columns of %s, op %d",
                         tensor_type(x).text, how);
            ag_collect(mark, AG_EMPTY);
        }
}

Test(short_rows, a_sum_does_not_depend_on_the_rows_beside_it_and_is_never_negative_zero) {
    rng r = {2};
    for (int64_t length = 5; length < 40; length++) {
        ag_tensor *x = random_tensor(&r, ctx, AG_F32, AG_SHAPE(19, length), -1, 1);
        ag_tensor *sums = ag_sum(x, AG_AXES(1));
        for (int row = 0; row < 19; row += 3)
            EXPECT_CLOSE(ag_sum(ag_at(x, row), AG_ALL_AXES), ag_at(sums, row), 0, 0, "%d", row);
        EXPECT_CLOSE(ag_recip(ag_sum(ag_copy(ag_full_like(x, -0.0)), AG_AXES(1))),
                     ag_full_like(sums, INFINITY), 0, 0, "length %d", (int)length);
    }
}

Test(short_rows, running_sums_go_both_ways) {
    rng r = {8};
    for (int64_t length = 1; length < 40; length++) {
        ag_tensor *x = whole_numbers(&r, AG_F32, 600, length, -50, 50);
        ag_tensor *upper = ag_triu(ag_ones(ctx, AG_F32, AG_SHAPE(length, length)), 0);
        ag_tape *tape = ag_tape_begin(ctx);
        ag_tensor *watched = ag_watch(tape, x), *sums = ag_cumsum(watched, 1);
        ag_backward(tape, sums, x);
        EXPECT_SAME(sums, ag_matmul(x, upper));
        EXPECT_SAME(ag_gradient(tape, watched), ag_matmul(x, ag_transpose(upper, 0, 1)));
    }
}

enum { ZEROS, EDGE, REFLECT, WRAP, PADDINGS };

/* The column that a padded one repeats, or -1 for a zero. */
static int64_t source_column(int how, int64_t column, int64_t length) {
    if (column >= 0 && column < length) return column;
    if (how == ZEROS) return -1;
    if (how == EDGE) return column < 0 ? 0 : length - 1;
    if (how == REFLECT) return column < 0 ? -column : 2 * (length - 1) - column;
    return (column + length) % length;
}

/* There are enough rows for several blocks, and for threads. */
Test(short_rows, pads_and_their_gradients) {
    ag_tensor *(*const ops[])(ag_tensor *, int, int64_t, int64_t) = {ag_pad, ag_pad_edge,
                                                                     ag_pad_reflect, ag_pad_wrap};
    rng r = {3};
    for (int k = 0; k < 12 * PADDINGS; k++) {
        ag_mark mark = ag_mark_now(ctx);
        const int how = k % PADDINGS;
        const ag_dtype dtype = random_chance(&r, 0.6) ? AG_F32 : AG_F64;
        const int64_t length = random_int(&r, 2, k % 3 ? 10 : 40), rows = 33001 / length + 1;
        const int64_t before = random_int(&r, 0, length - 1), after = random_int(&r, 1, length - 1);
        const int64_t padded = before + length + after;
        ag_tensor *x = whole_numbers(&r, dtype, rows, length, 1, 99);
        ag_tensor *seed = whole_numbers(&r, dtype, rows, padded, 1, 99);
        const double *element = doubles_of(x), *cotangent = doubles_of(seed);
        table y = new_table(rows, padded), gradient = new_table(rows, length);
        for (int64_t at = 0; at < rows * padded; at++) {
            int64_t column = source_column(how, at % padded - before, length);
            if (column < 0) continue;
            y.at[at] = element[at / padded * length + column];
            gradient.at[at / padded * length + column] += cotangent[at];
        }
        ag_tape *tape = ag_tape_begin(ctx);
        ag_tensor *watched = ag_watch(tape, x), *result = ops[how](watched, 1, before, after);
        ag_backward(tape, result, seed);
        EXPECT_CLOSE(result, finished(y, dtype), 0, 0, "case %d", k);
        EXPECT_CLOSE(ag_gradient(tape, watched), finished(gradient, dtype), 0, 0, "case %d", k);
        ag_collect(mark, AG_EMPTY);
    }
}

/* Parts of one tensor and of several, flipped, broadcast and with gaps. */
Test(short_rows, joined_parts_of_every_type_stay_as_they_are) {
    enum { MOST_PARTS = 4 };
    rng r = {7};
    for (int k = 0; k < 90; k++) {
        ag_mark mark = ag_mark_now(ctx);
        ag_tensor *part[MOST_PARTS], *x = NULL;
        const int count = (int)random_int(&r, 2, MOST_PARTS);
        for (int j = 0; j < count; j++) {
            if (!x || random_chance(&r, 0.4))
                x = random_tensor(&r, ctx, k % (AG_C128 + 1), AG_SHAPE(3, 90, 20), -9, 9);
            ag_tensor *some = ag_narrow(x, 2, random_int(&r, 0, 15), random_int(&r, 0, 5));
            ag_tensor *views[] = {some, ag_flip(some, 2), ag_slice(some, 2, 0, 5, 2),
                                  ag_zeros_like(some),
                                  ag_broadcast_to(ag_at(ag_at(some, 0), 0), ag_shape_of(some))};
            part[j] = RANDOM_ITEM(&r, views);
        }
        ag_tensor *whole = ag_cat((ag_list){part, count}, 2);
        for (int64_t j = 0, start = 0; j < count; start += ag_size(part[j++], 2))
            EXPECT_CLOSE(ag_narrow(whole, 2, start, ag_size(part[j], 2)), part[j], 0, 0, "%d", k);
        ag_collect(mark, AG_EMPTY);
    }
}

Test(short_rows, a_column_fills_rows_of_every_size) {
    rng r = {4};
    for (ag_dtype dtype = AG_BOOL; dtype <= AG_C128; dtype++)
        for (int64_t length = 1; length < 140; length += length < 34 ? 1 : 15) {
            ag_tensor *column = random_tensor(&r, ctx, dtype, AG_SHAPE(5, 1), -9, 9);
            ag_tensor *rows = ag_copy(ag_broadcast_to(column, AG_SHAPE(5, length)));
            ag_tensor *firsts = ag_zeros(ctx, AG_I64, AG_SHAPE(length));
            EXPECT_CLOSE(rows, ag_index_select(column, firsts, 1), 0, 0, "%s",
                         tensor_type(rows).text);
        }
}

Test(short_rows, components_move_from_and_to_every_offset) {
    enum { POINTS = 70 };
    for (int k = 0; k < 2 * 5 * 18; k++) {
        ag_mark mark = ag_mark_now(ctx);
        const ag_dtype dtype = k % 2 ? AG_F32 : AG_F64;
        const int64_t stride = 2 + k / 2 % 5, offset = k / 10, count = offset + POINTS * stride;
        ag_tensor *all = ag_arange(ctx, dtype, 0, (double)count, 1), *expected = ag_copy(all);
        ag_tensor *places = ag_arange(ctx, AG_I64, (double)offset, (double)count, (double)stride);
        ag_tensor *component = ag_slice(all, 0, offset, count, stride);
        EXPECT_CLOSE(ag_copy(component), ag_cast(places, dtype), 0, 0, "read %d", k);
        ag_write(component, ag_cast(ag_mul(places, 2), dtype));
        EXPECT_CLOSE(all, ag_index_add(expected, places, ag_cast(places, dtype), 0), 0, 0,
                     "write %d", k);
        ag_collect(mark, AG_EMPTY);
    }
}

/* Short lines and long ones, panels with one line left over, and indices that hit few places. */
Test(short_rows, each_element_is_gathered_and_scattered_by_its_own_index) {
    const int64_t sizes[][3] = {{300, 8, 8},     {300, 5, 2},   {3, 90, 200}, {33, 1100, 100},
                                {33, 1100, 400}, {33, 300, 70}, {8, 70, 90},  {161, 700, 66}};
    rng r = {5};
    for (size_t k = 0; k < 4 * sizeof sizes / sizeof *sizes; k++) {
        ag_mark mark = ag_mark_now(ctx);
        const int64_t lines = sizes[k / 4][0], range = sizes[k / 4][1];
        const int64_t length = sizes[k / 4][2];
        const ag_dtype dtype = k % 2 ? AG_F32 : AG_F64;
        ag_tensor *x = whole_numbers(&r, dtype, lines, range, 0, 99);
        ag_tensor *source = whole_numbers(&r, dtype, lines, length, 0, 99);
        ag_tensor *index = whole_numbers(&r, AG_I64, lines, length, (double)-range, (double)range);
        const double *element = doubles_of(x), *term = doubles_of(source), *to = doubles_of(index);
        table picked = new_table(lines, length), added = new_table(lines, range);
        for (int64_t at = 0; at < lines * length; at++) {
            int64_t place = at / length * range + ((int64_t)to[at] + range) % range;
            picked.at[at] = element[place];
            added.at[place] += term[at];
        }
        ag_tensor *expected[] = {finished(picked, dtype), ag_add(x, finished(added, dtype))};
        for (int axis = 1; axis >= 0; axis--) {
            EXPECT_CLOSE(ag_gather(x, index, axis), expected[0], 0, 0, "%zu, axis %d", k, axis);
            EXPECT_CLOSE(ag_scatter_add(x, index, source, axis), expected[1], 0, 0, "%zu, axis %d",
                         k, axis);
            ag_tensor **turned[] = {&x, &source, &index, &expected[0], &expected[1]};
            for (int j = 0; j < 5; j++) {
                *turned[j] = ag_transpose(*turned[j], 0, 1);
                if (k % 4 < 2) *turned[j] = ag_copy(*turned[j]);
            }
        }
        ag_collect(mark, AG_EMPTY);
    }
}

Test(short_rows, the_slopes_of_a_product_are_the_other_factors) {
    const int64_t shapes[][2] = {{1500, 8}, {3, 3000}, {5, 1100}, {700, 3}};
    rng r = {6};
    for (int k = 0; k < 16; k++) {
        const int axis = k / 2 % 2;
        ag_tensor *x =
            whole_numbers(&r, k % 2 ? AG_F32 : AG_F64, shapes[k / 4][0], shapes[k / 4][1], 0, 2000);
        x = ag_where(ag_lt(x, 12), ag_mul(x, 0.25), ag_where(ag_lt(x, 999), -1, ag_ones_like(x)));
        ag_tape *tape = ag_tape_begin(ctx);
        ag_tensor *watched = ag_watch(tape, x);
        ag_backward(tape, ag_prod(watched, AG_AXES(axis)), NULL);
        ag_tensor *before = ag_narrow(ag_cumprod(x, axis), axis, 0, ag_size(x, axis) - 1);
        ag_tensor *rest = ag_flip(ag_cumprod(ag_flip(x, axis), axis), axis);
        ag_tensor *one = ag_ones_like(ag_narrow(x, axis, 0, 1));
        ag_tensor *expected =
            ag_mul(ag_cat(AG_LIST(one, before), axis),
                   ag_cat(AG_LIST(ag_narrow(rest, axis, 1, ag_size(x, axis) - 1), one), axis));
        EXPECT_CLOSE(ag_gradient(tape, watched), expected, k % 2 ? 1e-6 : 1e-14, 0, "case %d", k);
    }
}
