/* mean, var, std and norm by the kernel of moments, against sums in
 * long double and against the formulas. */
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/nestings.h"
#include "support/plan_text.h"
#include "support/random.h"

#include <math.h>
#include <stdlib.h>

SUITE_WITH_CONTEXT(moments);

typedef enum { MEAN, VAR, STD, NORM, STATISTICS } statistic;

/* Axes 1 and 3 of [matrices, rows, lines, run] are reduced. */
static ag_tensor *statistic_of(ag_list in, void *which) {
    const ag_axes axes = AG_KEEP_AXES(1, 3);
    switch (*(const statistic *)which) {
    case MEAN: return ag_mean(in.at[0], axes);
    case VAR: return ag_var(in.at[0], axes, 1);
    case STD: return ag_std(in.at[0], axes, 1);
    default: return ag_norm(in.at[0], axes);
    }
}

static ag_fn *function_of(statistic which) {
    static statistic all[] = {MEAN, VAR, STD, NORM};
    return ag_function(ctx, statistic_of, &all[which]);
}

/* One line's statistic, and its slopes in place of its elements. */
static double by_hand(statistic which, double *x, int64_t n) {
    long double mean = 0, squares = 0, first = which == NORM ? 0 : x[0];
    for (int64_t k = 0; k < n && which != NORM; k++) mean += x[k] - first;
    mean /= n;
    for (int64_t k = 0; k < n; k++) squares += (x[k] - first - mean) * (x[k] - first - mean);
    long double divisor = which == NORM ? 1 : n - 1, root = sqrtl(squares / divisor);
    for (int64_t k = 0; k < n; k++) {
        long double half_slope = (x[k] - first - mean) / divisor;
        x[k] = (double)(which == MEAN  ? 1.0L / n
                        : which == VAR ? 2 * half_slope
                                       : half_slope / root);
    }
    return (double)(which == MEAN ? first + mean : which == VAR ? squares / divisor : root);
}

static void expect_by_hand(statistic which, ag_tensor *x, const char *what) {
    ag_dtype dtype = ag_dtype_of(x);
    ag_tensor *lines = ag_copy(ag_cast(ag_transpose(x, 1, 2), AG_F64));
    int64_t n = ag_size(x, 1) * ag_size(x, 3), count = ag_count(x) / n;
    double *slopes = malloc(sizeof(double) * (size_t)(count * (n + 1))),
           *values = slopes + count * n;
    memcpy(slopes, ag_data(lines), sizeof(double) * (size_t)(count * n));
    for (int64_t k = 0; k < count; k++) values[k] = by_hand(which, slopes + k * n, n);
    ag_tensor *y = ag_from(ctx, AG_F64, AG_SHAPE(ag_size(x, 0), 1, ag_size(x, 2), 1), values);
    ag_tensor *gradient = ag_transpose(ag_from(ctx, AG_F64, ag_shape_of(lines), slopes), 1, 2);
    free(slopes);

    double precision = dtype == AG_F32 ? 4e-7 : 4e-15;
    ag_fn *both = ag_vjp(function_of(which), AG_WRT(0));
    for (int compiled = 0; compiled < 2; compiled++) {
        ag_tensor *out[2] = {0};
        ag_call(compiled ? ag_compile(both) : both, AG_LIST(x, ag_cast(ag_ones_like(y), dtype)),
                AG_OUT(out));
        phrase name =
            say("%s, statistic %d of %s, compiled %d", what, which, tensor_type(x).text, compiled);
        EXPECT_CLOSE(out[0], ag_cast(y, dtype), precision,
                     which == MEAN ? precision * largest_part(x) : 0, "%s", name.text);
        EXPECT_CLOSE(out[1], ag_cast(gradient, dtype), 0, precision * largest_part(gradient),
                     "gradient: %s", name.text);
    }
}

/* Whole rows, pieces of a row, runs with a tail, short runs, wide and narrow columns, and a small
 * tensor. */
static const int64_t layouts[][4] = {{1, 1, 131, 131}, {1, 1, 1, 40001},  {2, 9, 20, 49},
                                     {1, 45, 130, 3},  {1, 130, 1061, 1}, {2, 3001, 3, 1},
                                     {1, 17001, 2, 1}, {2, 3, 5, 2}};
enum { LAYOUTS = sizeof layouts / sizeof *layouts };

Test(moments, every_layout_keeps_its_accuracy_far_from_zero) {
    rng r = {1};
    for (int k = 0; k < 4 * LAYOUTS; k++) {
        ag_mark mark = ag_mark_now(ctx);
        ag_dtype dtype = k % 2 ? AG_F32 : AG_F64;
        double middle = k / 2 % 2 ? (dtype == AG_F32 ? 1e6 : 1e14) : 0;
        ag_tensor *x =
            random_tensor(&r, ctx, dtype, (ag_ints){layouts[k / 4], 4}, middle - 1, middle + 1);
        for (statistic which = MEAN; which < STATISTICS; which++)
            expect_by_hand(which, x, middle ? "offset" : "around 0");
        ag_collect(mark, AG_EMPTY);
    }
}

/* A long line whose elements repeat a short one has the same mean and std, and slopes in
 * proportion. The short one takes the formulas, since it is transposed. */
BODY(line_means, ag_mean(in.at[0], AG_KEEP_AXES(0)))
BODY(line_variances, ag_var(in.at[0], AG_KEEP_AXES(0), 0))
BODY(line_deviations, ag_std(in.at[0], AG_KEEP_AXES(0), 0))
BODY(line_norms, ag_norm(in.at[0], AG_KEEP_AXES(0)))

Test(moments, extreme_lines_give_what_the_formulas_give) {
    enum { LINES = 13, REPEATS = 1024 };
    ag_body *const bodies[] = {line_means, line_variances, line_deviations, line_norms};
    for (int k = 0; k < 2 * STATISTICS; k++) {
        statistic which = k / 2;
        ag_dtype dtype = k % 2 ? AG_F32 : AG_F64;
        const double huge = k % 2 ? 0x1p127 : 0x1p1023, tiny = k % 2 ? 0x1p-100 : 0x1p-1000;
        const double line[LINES][4] = {{0, 0, 0, 0},
                                       {0.1, 0.1, 0.1, 0.1},
                                       {tiny, tiny, tiny, tiny},
                                       {huge, huge, huge, huge},
                                       {huge, -huge, huge, 0},
                                       {huge / 1024, 0, -huge / 512, 0},
                                       {tiny, 2 * tiny, 0, 5 * tiny},
                                       {sqrt(huge), 0, 0, 0},
                                       {INFINITY, 1, 2, 0},
                                       {INFINITY, -INFINITY, 0, 1},
                                       {NAN, 0, 1, 2},
                                       {NAN, INFINITY, 1, 0},
                                       {1, 2, 3, 4}};
        ag_tensor *few =
            ag_transpose(ag_cast(ag_from(ctx, AG_F64, AG_SHAPE(LINES, 4), line), dtype), 0, 1);
        ag_tensor *many = ag_copy(
            ag_reshape(ag_broadcast_to(few, AG_SHAPE(REPEATS, 4, LINES)), AG_SHAPE(-1, LINES)));
        ag_tensor *seed = ag_ones(ctx, dtype, AG_SHAPE(1, LINES)), *expected[2] = {0};
        ag_fn *both = ag_vjp(FN(bodies[which]), AG_WRT(0));
        ag_call(both, AG_LIST(few, seed), AG_OUT(expected));
        double growth = which == NORM ? sqrt(REPEATS) : 1, precision = k % 2 ? 1e-6 : 1e-14;
        for (int compiled = 0; compiled < 2; compiled++) {
            ag_tensor *out[2] = {0};
            ag_call(compiled ? ag_compile(both) : both, AG_LIST(many, seed), AG_OUT(out));
            EXPECT_CLOSE(out[0], ag_mul(expected[0], growth), precision, 0, "case %d, compiled %d",
                         k, compiled);
            EXPECT_CLOSE(ag_narrow(out[1], 0, 0, 4), ag_mul(expected[1], growth / REPEATS),
                         precision, k % 2 ? 1e-37 : 1e-300, "gradient: case %d, compiled %d", k,
                         compiled);
        }
    }
}

static ag_tensor *statistics(ag_list in, void *user) {
    return ag_add(ag_add(line_means(in, user), line_variances(in, user)),
                  ag_mul(line_deviations(in, user), line_norms(in, user)));
}

static ag_tensor *statistics_by_sums(ag_list in, void *user) {
    const ag_axes axes = AG_KEEP_AXES(0);
    ag_tensor *x = in.at[0], *mean = ag_div(ag_sum(x, axes), ag_size(x, 0));
    ag_tensor *variance = ag_div(ag_sum(ag_square(ag_sub(x, mean)), axes), ag_size(x, 0));
    (void)user;
    return ag_add(ag_add(mean, variance), ag_sqrt(ag_mul(variance, ag_sum(ag_square(x), axes))));
}

/* The kernel has no derivative, so it must stay out of slopes that are differentiated again. */
Test(moments, higher_derivatives_and_batches_agree_with_plain_sums) {
    const char *const nestings[] = {"f", "fc", "ff", "rf", "frc", "rr", "rrc", "rm", "mrc"};
    ag_list in = AG_LIST(random_tensor(&(rng){4}, ctx, AG_F64, AG_SHAPE(512, 32), -1, 2));
    for (size_t k = 0; k < sizeof nestings / sizeof *nestings; k++)
        EXPECT_NO_DIFFERENCE(nesting_difference(FN(statistics), FN(statistics_by_sums), in,
                                                AG_WRT(0), nestings[k], 1e-11));
}

BODY(total_of, ag_sum(ag_sin(ag_eval(user, in)), AG_ALL_AXES))
BODY(normalised, ag_rms_norm(in.at[0], 1e-5))
BODY(crossed, ag_cross(in.at[0], ag_cos(in.at[0])))

/* A checkpoint fails unless its two runs compute alike, though only one may take a kernel. */
Test(moments, a_checkpoint_may_take_kernels_in_one_run_and_formulas_in_the_other) {
    ag_fn *const inside[] = {FN(statistics), FN(normalised), FN(crossed),
                             ag_grad(ag_function(ctx, total_of, FN(statistics)), AG_WRT(0))};
    for (int k = 0; k < 16; k++) {
        ag_tensor *x = random_tensor(&(rng){6}, ctx, AG_F64, AG_SHAPE(k % 2 ? 5500 : 4, 3), -1, 1);
        ag_fn *plain = ag_grad(ag_function(ctx, total_of, inside[k / 4]), AG_WRT(0));
        ag_fn *kept = ag_grad(ag_function(ctx, total_of, ag_checkpoint(inside[k / 4])), AG_WRT(0));
        EXPECT_CLOSE(ag_eval(k / 2 % 2 ? ag_compile(kept) : kept, AG_LIST(x)),
                     ag_eval(plain, AG_LIST(x)), 1e-9, 1e-11, "case %d", k);
    }
}

BODY(normalised_view, ag_rms_norm(ag_transpose(in.at[0], 0, 1), 1e-5))

Test(moments, a_plan_normalises_stored_rows_by_the_kernel) {
    ag_tensor *x = random_tensor(&(rng){5}, ctx, AG_F64, AG_SHAPE(150, 200), -1, 1);
    for (int dense = 0; dense < 2; dense++) {
        ag_list in = AG_LIST(dense ? ag_transpose(x, 0, 1) : x);
        char *text = plan_text(ag_compile(FN(normalised_view)), in, AG_PLAN_TEXT);
        cr_expect_eq(strstr(text, "rms_norm(in0") != NULL, dense, "%s", text);
        free(text);
        EXPECT_SAME(ag_eval(ag_compile(FN(normalised_view)), in), normalised_view(in, NULL));
    }
}

/* The plan sees that x times 1 is x, which is then no longer row-major. */
BODY(variance_of_view, ag_var(ag_mul(ag_transpose(in.at[0], 0, 1), 1), AG_AXES(0), 0))

Test(moments, a_plan_may_turn_the_operand_into_a_view) {
    ag_list in = AG_LIST(random_tensor(&(rng){2}, ctx, AG_F64, AG_SHAPE(150, 200), -1, 1));
    EXPECT_SAME(ag_eval(ag_compile(FN(variance_of_view)), in), ag_var(in.at[0], AG_AXES(1), 0));
}

static ag_tensor *batch_norm(ag_list in, void *user) {
    const ag_axes axes = AG_KEEP_AXES(0, 2, 3);
    ag_tensor *x = in.at[0], *centred = ag_sub(x, ag_mean(x, axes));
    ag_tensor *scale = ag_mul(in.at[1], ag_rsqrt(ag_add(ag_var(x, axes, 0), *(double *)user)));
    return ag_relu(ag_add(ag_mul(centred, scale), in.at[2]));
}

static int occurrences(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

Test(moments, batch_norm_takes_one_pass_for_its_statistics_and_two_for_its_gradient) {
    rng r = {3};
    ag_tensor *x = random_tensor(&r, ctx, AG_F32, AG_SHAPE(16, 8, 16, 16), -1, 3);
    ag_tensor *gain = random_tensor(&r, ctx, AG_F32, AG_SHAPE(8, 1, 1), 1, 2);
    ag_list in = AG_LIST(x, gain, ag_sub(gain, 1.5), ag_cos(x));
    ag_fn *f = ag_function(ctx, batch_norm, &(double){1e-5}), *both = ag_vjp(f, AG_WRT(0, 1, 2));
    for (int backward = 0; backward < 2; backward++) {
        char *text = plan_text(ag_compile(backward ? both : f), (ag_list){in.at, 3 + backward},
                               AG_PLAN_TEXT);
        cr_expect_eq(occurrences(text, "moments(in0)"), 1, "%s", text);
        cr_expect_eq(occurrences(text, ": call"), 1, "%s", text);
        /* Here the gradient's first pass joins the one that normalises. */
        cr_expect_eq(occurrences(text, "loop over [16, 8, 256]"), 1 + backward, "%s", text);
        /* The epsilon keeps the root off its pole, so no mask guards against that. */
        cr_expect_eq(occurrences(text, "bool["), 0, "%s", text);
        free(text);
    }
    ag_tensor *eager[4] = {0}, *planned[4] = {0};
    ag_call(both, in, AG_OUT(eager));
    ag_call(ag_compile(both), in, AG_OUT(planned));
    for (int k = 0; k < 4; k++)
        EXPECT_CLOSE(planned[k], eager[k], 0, 1e-5 * largest_part(eager[k]), "result %d", k);
}

/* At x = 0, each radicand is 0 by a sum that only looks positive. */
static ag_tensor *cosine_of_root(ag_list in, void *which) {
    ag_tensor *x = in.at[0], *one = ag_add(ag_square(x), 1);
    ag_tensor *radicand[] = {ag_add(ag_sub(x, 1), 1), ag_add(ag_mul(ag_sub(x, 1), one), 1),
                             ag_add(ag_where(ag_lt(x, 1), ag_sub(x, 1), one), 1),
                             ag_add(ag_div(one, ag_sub(x, 1)), 1),
                             ag_add(ag_abs(x), ag_mul(ag_mul(one, 1e-200), 1e-200))};
    return ag_cos(ag_sqrt(radicand[*(int *)which]));
}

Test(moments, a_root_that_can_be_0_keeps_its_pole_in_a_plan) {
    for (int k = 0; k < 5; k++) {
        ag_fn *slope = ag_grad(ag_function(ctx, cosine_of_root, &k), AG_WRT(0));
        EXPECT_CLOSE(ag_eval(ag_compile(slope), AG_LIST(SCALAR(0))),
                     ag_eval(slope, AG_LIST(SCALAR(0))), 0, 0, "radicand %d", k);
    }
}
