/* The ops along an axis against plain loops, on sizes and layouts that reach every kernel's paths.
 */
#include "support/fixture.h"
#include "support/random.h"

#include <math.h>
#include <stdlib.h>

SUITE_WITH_CONTEXT(lines);

enum { LONGEST = 5000 };

/* Fills `out` from one line, and gives its length. */
typedef int64_t line_reference(const double *x, int64_t length, double *out);

static bool comes_before(double a, double b) { return a < b || (isnan(b) && !isnan(a)); }

static const double *keys;
static int ascending(const void *a, const void *b) {
    int64_t i = (int64_t) * (const double *)a, j = (int64_t) * (const double *)b;
    return comes_before(keys[i], keys[j])   ? -1
           : comes_before(keys[j], keys[i]) ? 1
           : i < j                          ? -1
                                            : 1;
}
static int descending(const void *a, const void *b) {
    int64_t i = (int64_t) * (const double *)a, j = (int64_t) * (const double *)b;
    return comes_before(keys[j], keys[i])   ? -1
           : comes_before(keys[i], keys[j]) ? 1
           : i < j                          ? -1
                                            : 1;
}

static int64_t order_by(int (*compare)(const void *, const void *), const double *x, int64_t length,
                        double *out) {
    for (int64_t j = 0; j < length; j++) out[j] = (double)j;
    keys = x;
    qsort(out, (size_t)length, sizeof *out, compare);
    return length;
}

static int64_t argsort_line(const double *x, int64_t length, double *out) {
    return order_by(ascending, x, length, out);
}
static int64_t top_tenth_line(const double *x, int64_t length, double *out) {
    return order_by(descending, x, length, out) / 10 + 1;
}

static int64_t extreme_line(double sign, const double *x, int64_t length, double *out) {
    int64_t best = 0;
    for (int64_t j = 1; j < length; j++)
        if (comes_before(sign * x[best], sign * x[j])) best = j;
    *out = (double)best;
    return 1;
}
static int64_t argmax_line(const double *x, int64_t length, double *out) {
    return extreme_line(1, x, length, out);
}
static int64_t argmin_line(const double *x, int64_t length, double *out) {
    return extreme_line(-1, x, length, out);
}
static int64_t min_line(const double *x, int64_t length, double *out) {
    argmin_line(x, length, out);
    *out = x[(int64_t)*out];
    return 1;
}

static int64_t cummax_line(const double *x, int64_t length, double *out) {
    for (int64_t j = 0; j < length; j++)
        out[j] = j && !comes_before(out[j - 1], x[j]) ? out[j - 1] : x[j];
    return length;
}

static int64_t logcumsumexp_line(const double *x, int64_t length, double *out) {
    for (int64_t j = 0; j < length; j++) {
        double before = j ? out[j - 1] : -INFINITY;
        out[j] =
            before == x[j] ? x[j] + log(2) : fmax(before, x[j]) + log1p(exp(-fabs(before - x[j])));
    }
    return length;
}

static int64_t cumprod_of_signs_line(const double *x, int64_t length, double *out) {
    for (int64_t j = 0; j < length; j++) out[j] = (j ? out[j - 1] : 1) * (x[j] < 0 ? -1 : 1);
    return length;
}

/* Both scatter the mirrored line into the line, at these places. */
static int64_t place_of(int64_t j, int64_t length) { return j * j % length; }
static int64_t scatter_line(const double *x, int64_t length, double *out) {
    memcpy(out, x, sizeof *x * (size_t)length);
    for (int64_t j = 0; j < length; j++) out[place_of(j, length)] = x[length - 1 - j];
    return length;
}
static int64_t scatter_max_line(const double *x, int64_t length, double *out) {
    memcpy(out, x, sizeof *x * (size_t)length);
    for (int64_t j = 0; j < length; j++)
        if (comes_before(out[place_of(j, length)], x[length - 1 - j]))
            out[place_of(j, length)] = x[length - 1 - j];
    return length;
}

/* The same, as negative indices for all lines of the matrix. */
static ag_tensor *places(ag_tensor *x, int axis) {
    int64_t length = ag_size(x, axis);
    ag_tensor *j = ag_cumsum(ag_ones(ctx, AG_I64, ag_shape_of(x)), axis);
    return ag_sub(ag_remainder(ag_square(ag_sub(j, 1)), length), length);
}

static ag_tensor *top_tenth(ag_tensor *x, int axis) {
    ag_tensor *indices;
    ag_topk(x, ag_size(x, axis) / 10 + 1, axis, NULL, &indices);
    return indices;
}

#define OP(name, ...)                                                                              \
    static ag_tensor *name(ag_tensor *x, int axis) { return __VA_ARGS__; }
OP(argsort, ag_argsort(x, axis, false))
OP(argmax, ag_argmax(x, axis, true))
OP(argmin, ag_argmin(x, axis, true))
OP(min, ag_min(x, AG_KEEP_AXES(axis)))
OP(cummax, ag_cummax(x, axis))
OP(logcumsumexp, ag_logcumsumexp(x, axis))
OP(cumprod_of_signs, ag_cumprod(ag_cast(ag_where(ag_lt(x, 0), -1, 1), ag_dtype_of(x)), axis))
OP(scatter, ag_scatter(x, places(x, axis), ag_flip(x, axis), axis))
OP(scatter_max, ag_scatter_max(x, places(x, axis), ag_flip(x, axis), axis))

typedef struct {
    const char *name;
    ag_tensor *(*op)(ag_tensor *x, int axis);
    line_reference *reference;
    int axis;
} subject;

static ag_tensor *body(ag_list in, void *user) {
    const subject *s = user;
    return s->op(in.at[0], s->axis);
}

/* Lines with many ties, and a few with zeros of both signs, infinities and NaN. */
static ag_tensor *drawn_rows(rng *r, ag_dtype dtype, int64_t rows, int64_t length) {
    static const double special[] = {NAN, INFINITY, -INFINITY, 0, -0.0};
    double *x = malloc(sizeof *x * (size_t)(rows * length)),
           spread = random_chance(r, 0.5) ? 5 : 1e4;
    cr_assert_not_null(x);
    for (int64_t k = 0; k < rows * length; k++)
        x[k] = dtype != AG_I64 && random_chance(r, 1.0 / (double)length)
                   ? RANDOM_ITEM(r, special)
                   : round(random_real(r, -spread, spread)) / 2;
    ag_tensor *drawn = ag_cast(ag_from(ctx, AG_F64, AG_SHAPE(rows, length), x), dtype);
    free(x);
    return drawn;
}

static ag_tensor *expected_rows(const subject *s, ag_tensor *x) {
    int64_t rows = ag_size(x, 0), length = ag_size(x, 1), kept = 0;
    const double *in = ag_data(ag_cast(x, AG_F64));
    double *out = malloc(sizeof *out * (size_t)(rows * length));
    cr_assert(in && out, "%s", ag_message(ctx));
    for (int64_t k = 0; k < rows; k++)
        kept = s->reference(in + k * length, length, out + k * length);
    ag_tensor *y = ag_narrow(ag_from(ctx, AG_F64, AG_SHAPE(rows, length), out), 1, 0, kept);
    free(out);
    return y;
}

static void check(subject s, rng *r, ag_dtype dtype, int64_t rows, int64_t length) {
    ag_mark mark = ag_mark_now(ctx);
    ag_tensor *x = drawn_rows(r, dtype, rows, length), *expected = expected_rows(&s, x);
    if (s.axis == 0) x = ag_copy(ag_transpose(x, 0, 1)), expected = ag_transpose(expected, 0, 1);
    if (random_chance(r, 0.3)) x = random_strides(r, x);
    ag_fn *f = ag_function(ctx, body, &s);
    ag_tensor *got = ag_eval(random_chance(r, 0.3) ? ag_compile(f) : f, AG_LIST(x));
    double rounding = s.op != logcumsumexp ? 0 : dtype == AG_F32 ? 1e-6 : 1e-13;
    EXPECT_CLOSE(ag_cast(got, AG_F64), expected, rounding, rounding, "%s of %s along %d", s.name,
                 tensor_type(x).text, s.axis);
    ag_collect(mark, AG_EMPTY);
}

Test(lines, each_op_along_each_axis) {
#define SUBJECT(name)                                                                              \
    { #name, name, name##_line, 0 }
    const subject subjects[] = {
        SUBJECT(argsort), SUBJECT(top_tenth),  SUBJECT(argmax),       SUBJECT(argmin),
        SUBJECT(min),     SUBJECT(cummax),     SUBJECT(logcumsumexp), SUBJECT(cumprod_of_signs),
        SUBJECT(scatter), SUBJECT(scatter_max)};
    const int64_t shapes[][2] = {{1, 1},  {3, 2},    {70, 7},   {1100, 9},    {150, 23},
                                 {9, 41}, {37, 300}, {1, 1025}, {3, LONGEST}, {2100, 17}};
    rng r = {1};
    for (size_t k = 0; k < 2 * sizeof subjects / sizeof *subjects; k++)
        for (size_t j = 0; j < sizeof shapes / sizeof *shapes; j++)
            for (ag_dtype dtype = AG_I64; dtype <= AG_F64; dtype++) {
                subject s = subjects[k / 2];
                s.axis = (int)(k % 2);
                check(s, &r, dtype, shapes[j][0], shapes[j][1]);
            }
}

Test(lines, searchsorted_counts_the_entries_before) {
    rng r = {2};
    for (int turn = 0; turn < 60; turn++) {
        ag_dtype dtype = (ag_dtype)(AG_I64 + turn % 3);
        bool right = turn / 3 % 2;
        ag_tensor *table =
            ag_sort(ag_at(drawn_rows(&r, dtype, 1, random_int(&r, 1, 40)), 0), 0, false);
        ag_tensor *x = drawn_rows(&r, dtype, turn < 6 ? LONGEST : 9, 5),
                  *each = ag_unsqueeze(x, -1);
        ag_tensor *before = ag_logical_or(
            right ? ag_le(table, each) : ag_lt(table, each),
            ag_logical_and(ag_isnan(each), ag_logical_or(ag_logical_not(ag_isnan(table)), right)));
        if (turn % 4 == 0) table = random_strides(&r, table);
        EXPECT_SAME(ag_searchsorted(table, x, right), ag_sum(before, AG_AXES(-1)));
    }
}

Test(lines, a_scatter_with_a_smaller_index_leaves_the_rest) {
    ag_tensor *x = MATRIX(3, 1, 2, 3, 4, 5, 6), *index = ag_reshape(INTEGERS(1, 0), AG_SHAPE(2, 1));
    EXPECT_SAME(ag_scatter(x, index, SCALAR(2.5), 1), MATRIX(3, 1, 2.5, 2.5, 4, 5, 6));
    EXPECT_SAME(ag_scatter_max(x, index, SCALAR(2.5), 1), MATRIX(3, 1, 2.5, 3, 4, 5, 6));
}

Test(lines, bools_keep_their_type) {
    ag_tensor *x = ag_gt(INTEGERS(0, 1, 0), 0);
    EXPECT_SAME(ag_sort(x, 0, true), ag_gt(INTEGERS(1, 0, 0), 0));
    EXPECT_SAME(ag_cummax(x, 0), ag_gt(INTEGERS(0, 1, 1), 0));
    EXPECT_SAME(ag_scatter(x, INTEGERS(2, 0, 1), x, 0), ag_gt(INTEGERS(1, 0, 0), 0));
    EXPECT_SAME(ag_scatter_max(x, INTEGERS(2, 0, 1), x, 0), ag_gt(INTEGERS(1, 1, 0), 0));
}

Test(lines, margins_of_every_width) {
    for (int64_t n = 1; n <= 4; n++)
        for (int64_t width = 0; width <= 9; width++) {
            ag_tensor *x = ag_sub(ag_cumsum(ag_ones(ctx, AG_I64, AG_SHAPE(n)), 0), 1);
            ag_tensor *at = ag_sub(ag_cumsum(ag_ones(ctx, AG_I64, AG_SHAPE(n + 9)), 0), width + 1);
            ag_tensor *phase = ag_remainder(at, 2 * n - 2);
            EXPECT_SAME(ag_pad_edge(x, 0, width, 9 - width), ag_clamp(at, 0, n - 1));
            EXPECT_SAME(ag_pad_wrap(x, 0, width, 9 - width), ag_remainder(at, n));
            EXPECT_SAME(ag_pad_reflect(x, 0, width, 9 - width),
                        ag_minimum(phase, ag_sub(2 * n - 2, phase)));
        }
    EXPECT_ERROR(ag_pad_wrap(REALS(1, 2), 0, INT64_MAX, 0), AG_ERROR_LIMIT, "ag_pad_wrap");
}
