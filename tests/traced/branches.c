/* A branch of traced code is never frozen, wherever the function is called. */
#include "expect.h"

#include <math.h>
#include <pthread.h>

SUITE_WITH_CONTEXT(traced_branches);

static int runs;
AG_BODY(kinked, {
    runs++;
    AG_S z = ag_gt(x[0], 0) ? ag_sin(x[1]) : ag_mul(x[0], x[1]);
    if (!ag_lt(z, 0.25)) z = ag_exp(z);
    y[0] = ag_mul(z, x[0]), y[1] = ag_where(ag_lt(x[1], 0), 2, 3) == 2 ? z : x[1];
})

static const double points[][2] = {{1, 1}, {-1, 1}, {1, -1}, {-1, -1}, {1, 0.1}};
enum { PATHS = sizeof points / sizeof *points };

static ag_tensor *point(int k) { return ag_from(ctx, AG_F64, AG_SHAPE(2), points[k % PATHS]); }

static void expect_same_everywhere(ag_fn *f, ag_fn *reference) {
    ag_fn *compiled = ag_compile(f);
    for (int k = 0; k < 2 * PATHS; k++) {
        ag_tensor *expected = ag_eval(reference, AG_LIST(point(k)));
        EXPECT_CLOSE(ag_eval(f, AG_LIST(point(k))), expected, 1e-12, 1e-14, "eager %d", k);
        EXPECT_CLOSE(ag_eval(compiled, AG_LIST(point(k))), expected, 1e-12, 1e-14, "compiled %d",
                     k);
    }
}

static ag_fn *jacobian(ag_fn *f, ag_mode mode) { return ag_jacobian(f, AG_WRT(0), mode); }

/* Compares `around` the traced function with it around the taped one, up to second order. */
static void expect_same_inside(ag_body *around) {
    ag_fn *f = ag_function(ctx, around, TRACED(kinked, 2, 2, NULL));
    ag_fn *g = ag_function(ctx, around, TAPED(kinked, 2, 2, NULL));
    expect_same_everywhere(f, g);
    expect_same_everywhere(jacobian(f, AG_FORWARD), jacobian(g, AG_FORWARD));
    expect_same_everywhere(jacobian(jacobian(f, AG_REVERSE), AG_FORWARD),
                           jacobian(jacobian(g, AG_REVERSE), AG_FORWARD));
}

static ag_tensor *alone(ag_list in, void *f) { return ag_eval(f, in); }

static ag_tensor *after_ops_and_itself(ag_list in, void *f) {
    ag_tensor *x = ag_sub(ag_matmul(MATRIX(2, 1, 0.5, -0.5, 1), ag_tanh(in.at[0])), 0.125);
    return ag_eval(f, AG_LIST(ag_sub(ag_eval(f, AG_LIST(ag_flip(x, 0))), 0.3)));
}

static ag_tensor *in_a_checkpoint(ag_list in, void *f) { return ag_eval(ag_checkpoint(f), in); }

static ag_tensor *damped(ag_list in, void *f) { return ag_sub(0.3, ag_tanh(ag_eval(f, in))); }

static ag_tensor *in_a_scan(ag_list in, void *f) {
    return ag_eval(
        ag_scan(ag_function(ctx, damped, f), (ag_scan_options){.carried = 1, .steps = 5}), in);
}

static ag_tensor *after_c_code(ag_list in, void *f) {
    return ag_eval(f, AG_LIST(ag_sub(ag_eval(TAPED(kinked, 2, 2, NULL), in), 0.3)));
}

Test(traced_branches, alone) { expect_same_inside(alone); }
Test(traced_branches, after_ops_and_itself) { expect_same_inside(after_ops_and_itself); }
Test(traced_branches, in_a_checkpoint) { expect_same_inside(in_a_checkpoint); }
Test(traced_branches, in_a_scan) { expect_same_inside(in_a_scan); }
Test(traced_branches, after_c_code) { expect_same_inside(after_c_code); }

Test(traced_branches, a_plan_is_kept_for_each_path) {
    ag_fn *compiled = ag_compile(TRACED(kinked, 2, 2, NULL));
    for (int k = 0; k < 4 * PATHS; k++) {
        double got[2], expected[2];
        ag_call_arrays(compiled, AG_INPUTS(AG_1D(points[k % PATHS], 2)), AG_OUTPUTS(AG_1D(got, 2)));
        kinked_double(points[k % PATHS], expected, NULL), runs--;
        for (int i = 0; i < 2; i++) cr_expect_float_eq(got[i], expected[i], 1e-14);
    }
    cr_expect_eq(runs, PATHS);
    cr_expect_str_eq(ag_message(ctx), "");
}

AG_BODY(halved, {
    *y = x[0];
    while (ag_gt(*y, 1)) *y = ag_div(*y, 2);
})

enum { BITS = 9 };
AG_BODY(from_bits, {
    runs++;
    for (int k = 0; k < BITS; k++)
        *y = ag_add(ag_mul(2, *y), ag_gt(x[k], 0.5) ? x[k] : ag_sin(x[k]));
})

static void expect_number(ag_fn *f, int number) {
    double x[BITS], y;
    for (int k = 0; k < BITS; k++) x[k] = number >> (BITS - 1 - k) & 1;
    ag_call_arrays(f, AG_INPUTS(AG_1D(x, BITS)), AG_OUTPUTS(AG_1D(&y, 1)));
    cr_expect_eq(y, number);
}

Test(traced_branches, ever_new_paths_take_bounded_memory_and_spare_one_in_use) {
    ag_fn *compiled = ag_compile(TRACED(from_bits, BITS, 1, NULL));
    size_t early = 0;
    for (int number = 0; number < 1 << BITS; number++) {
        expect_number(compiled, number);
        if (number % 10 == 0) expect_number(compiled, 0);
        if (number == 64) early = ag_memory(ctx).live_bytes;
    }
    cr_expect_lt(ag_memory(ctx).live_bytes, 2 * early);
    cr_expect_eq(runs, 1 << BITS);
}

static ag_tensor *of_live_memory(ag_list in, void *parameter) {
    return ag_add(in.at[0], ag_eval(TRACED(halved, 1, 1, NULL), AG_LIST(parameter)));
}

Test(traced_branches, wrapped_memory_is_guarded_too) {
    double parameter = 3;
    ag_fn *f = ag_function(ctx, of_live_memory, ag_wrap(ctx, AG_F64, AG_SCALAR, &parameter));
    ag_fn *plans[] = {ag_compile(f),
                      ag_compile(ag_scan(f, (ag_scan_options){.carried = 1, .steps = 2}))};
    for (int k = 0; k < 2; k++) {
        parameter = 3;
        EXPECT_SAME(ag_eval(plans[k], AG_LIST(REALS(0))), REALS(0.75 * (k + 1)));
        parameter = 7;
        EXPECT_SAME(ag_eval(plans[k], AG_LIST(REALS(0))), REALS(0.875 * (k + 1)));
    }
}

/* Gives NULL if every result is right. */
static void *halve_many(void *compiled) {
    ag_ctx *own = ag_ctx_new(NULL);
    bool right = true;
    for (int k = 0; k < 100; k++) {
        ag_tensor *x = ag_full(own, AG_F64, AG_SCALAR, ldexp(0.75, k * 7 % 20));
        right = right && ag_item(ag_eval(compiled, AG_LIST(x))) == 0.75;
    }
    ag_ctx_free(own);
    return right ? NULL : compiled;
}

Test(traced_branches, threads_share_the_plans_of_all_paths) {
    ag_fn *compiled = ag_compile(TRACED(halved, 1, 1, NULL));
    pthread_t thread[3];
    for (int k = 0; k < 3; k++)
        cr_assert_eq(pthread_create(&thread[k], NULL, halve_many, compiled), 0);
    for (int k = 0; k < 3; k++) {
        void *wrong = compiled;
        pthread_join(thread[k], &wrong);
        cr_expect_null(wrong);
    }
}

Test(traced_branches, lanes_may_branch_only_together) {
    ag_fn *batched = ag_vmap(TRACED(halved, 1, 1, NULL), AG_INTS(0));
    ag_fn *in_scan =
        ag_vmap(ag_scan(TRACED(halved, 1, 1, NULL), (ag_scan_options){.carried = 1, .steps = 2}),
                AG_INTS(0));
    ag_fn *ways[] = {batched, ag_compile(batched), ag_compile(in_scan)};
    for (int k = 0; k < 3; k++) {
        EXPECT_SAME(ag_eval(ways[k], AG_LIST(MATRIX(2, 3, 4))), MATRIX(2, 0.75, 1));
        EXPECT_ERROR(ag_eval(ways[k], AG_LIST(MATRIX(2, 3, 5))), AG_ERROR_STATE, "ag_where");
        EXPECT_SAME(ag_eval(ways[k], AG_LIST(MATRIX(2, 6, 5))), MATRIX(2, 0.75, 0.625));
    }
}

/* Each condition of ag_where here is more than a comparison, or was a branch before. */
AG_BODY(not_a_mask, {
    __extension__ __auto_type negative = ag_lt(x[0], 0);
    double offset = negative ? 10 : 20;
    y[0] = ag_add(ag_where(negative, x[0], x[1]), offset);
    y[1] = ag_where(!ag_lt(x[0], 0), x[0], x[1]);
    y[2] = ag_where(ag_lt(x[0], 0) && ag_gt(x[1], 0), x[0], x[1]);
    y[3] = ag_where(ag_lt(ag_as(AG_S, ag_lt(x[1], 0)), 0.5), x[0], x[1]);
    y[4] = ag_mul(ag_gt(x[1], 0), x[0]);
})

Test(traced_branches, only_a_comparison_itself_becomes_a_mask) {
    expect_same_everywhere(TRACED(not_a_mask, 2, 5, NULL), TAPED(not_a_mask, 2, 5, NULL));
}

/* Machine code rounds the product and the difference once, and so does not find 0. */
AG_BODY(borderline, { *y = ag_eq(ag_sub(ag_mul(x[0], x[1]), x[2]), 0) ? x[0] : x[1]; })

Test(traced_branches, the_body_decides_where_rounding_could) {
    ag_fn *compiled = ag_compile(TRACED(borderline, 3, 1, NULL));
    for (int k = 0; k < 2; k++)
        EXPECT_SAME(ag_eval(compiled, AG_LIST(REALS(0.1, 0.3, 0.1 * 0.3))), REALS(0.1));
}

AG_BODY(refusing, {
    if (ag_lt(x[0], 1)) {
        ag_fail_body("too small");
        return;
    }
    *y = ag_add(x[0], 1);
})

Test(traced_branches, a_branch_may_fail_the_call) {
    ag_fn *f = TRACED(refusing, 1, 1, NULL);
    ag_fn *plans[] = {ag_compile(f),
                      ag_compile(ag_scan(f, (ag_scan_options){.carried = 1, .steps = 3}))};
    for (int k = 0; k < 2; k++) {
        EXPECT_SAME(ag_eval(plans[k], AG_LIST(REALS(2))), REALS(k ? 5 : 3));
        EXPECT_ERROR(ag_eval(plans[k], AG_LIST(REALS(0))), AG_ERROR_EXTERNAL, "too small");
        EXPECT_SAME(ag_eval(plans[k], AG_LIST(REALS(1))), REALS(k ? 4 : 2));
    }
}

static ag_tensor *indexed_by(ag_list in, void *f) {
    return ag_index_select(REALS(5, 6), ag_cast(ag_eval(f, in), AG_I64), 0);
}

Test(traced_branches, an_error_on_the_wrong_path_does_not_count) {
    ag_fn *compiled = ag_compile(ag_function(ctx, indexed_by, TRACED(halved, 1, 1, NULL)));
    EXPECT_SAME(ag_eval(compiled, AG_LIST(SCALAR(0.5))), REALS(5));
    EXPECT_SAME(ag_eval(compiled, AG_LIST(SCALAR(64))), REALS(6));
    EXPECT_ERROR(ag_eval(compiled, AG_LIST(SCALAR(-9))), AG_ERROR_INDEX, "out of range");
}

Test(traced_branches, the_checker_passes_each_path) {
    ag_fn *compiled = ag_compile(TRACED(kinked, 2, 2, NULL));
    for (int k = 0; k < PATHS; k++) {
        ag_report report;
        ag_check(compiled, AG_WRT(0), AG_LIST(point(k)), &report);
        cr_expect_eq(report.verdict, AG_PASSED, "path %d", k);
    }
}
