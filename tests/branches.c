/* ag_cond and ag_while, against the same functions written with ag_where. */
#include "sparse/expect.h"
#include "support/bodies.h"
#include "support/nestings.h"

#include <math.h>

SUITE_WITH_CONTEXT(branches);

/* (x, w) -> (y, its size, a tag) */
static void rising(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] = ag_tanh(ag_matmul(in.at[1], in.at[0]));
    out[1] = ag_sum(ag_square(out[0]), AG_ALL_AXES);
    out[2] = ag_integer(ctx, 1);
}

static void falling(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] = ag_sin(ag_mul(3, in.at[0]));
    out[1] = SCALAR(2);
    out[2] = ag_integer(ctx, 2);
}

/* With a cond as `user`, or else by selection. */
static void by_first_sign(ag_list in, ag_tensor **out, void *user) {
    ag_tensor *positive = ag_gt(ag_at(in.at[0], 0), 0), *other[3];
    if (user) {
        ag_call(user, AG_LIST(positive, in.at[0], in.at[1]), (ag_slots){out, 3});
        return;
    }
    rising(in, out, NULL);
    falling(in, other, NULL);
    for (int k = 0; k < 3; k++) out[k] = ag_where(positive, out[k], other[k]);
}

Test(branches, a_cond_is_a_selection_in_every_nesting) {
    rng r = {1};
    ag_fn *cond =
        ag_cond(ag_function_n(ctx, rising, 3, NULL), ag_function_n(ctx, falling, 3, NULL));
    ag_fn *f = ag_function_n(ctx, by_first_sign, 3, cond);
    ag_fn *plain = ag_function_n(ctx, by_first_sign, 3, NULL);
    ag_tensor *w = random_tensor(&r, ctx, AG_F64, AG_SHAPE(3, 3), -1, 1);
    /* Under vmap, the lanes near the first point disagree. */
    const double first[] = {-0.001, 0.5, -0.5};
    for (int k = 0; k < 3; k++)
        EXPECT_NO_DIFFERENCE(any_nesting_difference(f, plain, AG_LIST(REALS(first[k], 0.3, -1), w),
                                                    AG_WRT(0, 1), k ? 1 : 3, 1e-12));
}

static int counted_double(const double *x, double *y, void *user) {
    ++*(int *)user;
    *y = 2 * *x;
    return 0;
}

BODY(one_more, ag_add(in.at[0], 1))

Test(branches, only_the_branch_taken_runs) {
    int calls = 0;
    ag_fn *counted =
        ag_extern(ctx, (ag_extern_callbacks){.inputs = 1, .value = counted_double, .user = &calls});
    ag_fn *f = ag_cond(counted, FN(one_more));
    for (int compiled = 0; compiled < 2; compiled++) {
        if (compiled) f = ag_compile(f);
        calls = 0;
        EXPECT_SAME(ag_eval(f, AG_LIST(SCALAR(0), SCALAR(0))), SCALAR(1));
        EXPECT_SAME(ag_eval(ag_vmap(f, AG_INTS(0, 0)), AG_LIST(REALS(0, 0), REALS(0, 0))),
                    REALS(1, 1));
        cr_expect_eq(calls, 0);
        EXPECT_SAME(ag_eval(f, AG_LIST(SCALAR(7), SCALAR(3))), SCALAR(6));
        cr_expect_eq(calls, 1);
    }
}

/* (index, table) */
BODY(entry, ag_at(ag_index_select(in.at[1], ag_reshape(in.at[0], AG_SHAPE(1)), 0), 0))
BODY(minus_one, SCALAR(-1))
BODY(if_in_range, ag_eval(user, AG_LIST(ag_lt(in.at[0], 3), in.at[0], in.at[1])))

Test(branches, a_lane_does_not_fail_in_the_branch_that_it_does_not_take) {
    ag_fn *f = ag_function(ctx, if_in_range, ag_cond(FN(entry), FN(minus_one)));
    f = ag_vmap(ag_vmap(f, AG_INTS(0, AG_UNMAPPED)), AG_INTS(0, AG_UNMAPPED));
    ag_tensor *index = ag_reshape(INTEGERS(9, 8, 7, 2, 0, 5), AG_SHAPE(3, 2));
    for (int compiled = 0; compiled < 2; compiled++) {
        if (compiled) f = ag_compile(f);
        EXPECT_SAME(ag_eval(f, AG_LIST(index, REALS(10, 11, 12))),
                    MATRIX(3, -1, -1, -1, 12, 10, -1));
        EXPECT_SAME(ag_eval(f, AG_LIST(ag_add(index, 3), REALS(10, 11, 12))),
                    MATRIX(3, -1, -1, -1, -1, -1, -1));
        EXPECT_SAME(ag_eval(f, AG_LIST(ag_narrow(index, 1, 0, 0), REALS(10, 11, 12))),
                    ag_zeros(ctx, AG_F64, AG_SHAPE(3, 0)));
    }
}

BODY(root, ag_sqrt(in.at[0]))
BODY(negated, ag_neg(in.at[0]))
BODY(if_positive, ag_eval(user, AG_LIST(ag_gt(in.at[0], 0), in.at[0])))

Test(branches, no_nan_of_the_other_branch_reaches_a_derivative) {
    ag_fn *f = ag_grad(ag_function(ctx, if_positive, ag_cond(FN(root), FN(negated))), AG_WRT(0));
    EXPECT_SAME(ag_eval(ag_compile(f), AG_LIST(SCALAR(-4))), SCALAR(-1));
    f = ag_vmap(f, AG_INTS(0));
    EXPECT_SAME(ag_eval(f, AG_LIST(REALS(-4, 0, 4))), REALS(-1, -1, 0.25));
    EXPECT_SAME(ag_eval(ag_compile(f), AG_LIST(REALS(-4, 0, 4))), REALS(-1, -1, 0.25));
}

/* (x, time; w, end) -> (x, time) */
static void wander(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] = ag_add(in.at[0], ag_mul(0.2, ag_sin(ag_matmul(in.at[2], in.at[0]))));
    out[1] = ag_add(in.at[1], ag_add(0.25, ag_mul(1e-4, ag_at(in.at[0], 0))));
}
BODY(before_the_end, ag_lt(in.at[1], in.at[3]))

static void masked_wander(ag_list in, ag_tensor **out, void *user) {
    ag_tensor *x[] = {in.at[0], in.at[1], in.at[2], in.at[3]};
    for (int step = 0; step < 5; step++) {
        ag_tensor *goes_on = before_the_end((ag_list){x, 4}, user);
        wander((ag_list){x, 4}, out, user);
        for (int k = 0; k < 2; k++) out[k] = x[k] = ag_where(goes_on, out[k], x[k]);
    }
}

static ag_fn *wandering(int64_t most_steps) {
    return ag_while(FN(before_the_end), ag_function_n(ctx, wander, 2, NULL), most_steps);
}

Test(branches, a_while_is_its_masked_steps_in_every_nesting) {
    ag_fn *plain = ag_function_n(ctx, masked_wander, 2, NULL);
    ag_tensor *x = REALS(0.3, -0.8), *w = MATRIX(2, 0.5, -1, 0.7, 0.2);
    /* Under vmap, some lanes take three steps and some four; then, none and one. */
    EXPECT_NO_DIFFERENCE(any_nesting_difference(
        wandering(5), plain, AG_LIST(x, SCALAR(0), w, SCALAR(0.752)), AG_WRT(0, 2), 3, 1e-12));
    EXPECT_NO_DIFFERENCE(any_nesting_difference(
        wandering(INT64_MAX), plain, AG_LIST(x, SCALAR(0), w, SCALAR(0)), AG_WRT(1, 2), 1, 1e-12));
}

/* (x, steps left; rate) */
static void drift(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] = ag_add(in.at[0], ag_mul(1e-3, ag_sin(ag_mul(in.at[0], in.at[2]))));
    out[1] = ag_sub(in.at[1], 1);
}
BODY(has_steps_left, ag_gt(in.at[1], 0))

static ag_tensor *first_result(ag_list in, void *user) {
    ag_tensor *out[3] = {0};
    ag_call(user, in, (ag_slots){out, ag_result_count(user)});
    return out[0];
}
BODY(sum_of_first, ag_sum(first_result(in, user), AG_ALL_AXES))

static ag_fn *drift_gradient(int64_t most_steps) {
    ag_fn *f = ag_while(FN(has_steps_left), ag_function_n(ctx, drift, 2, NULL), most_steps);
    return ag_grad(ag_function(ctx, sum_of_first, f), AG_WRT(2));
}

Test(branches, a_replay_in_segments_has_the_derivatives_of_the_steps_taken) {
    /* A stack has 1024 rows of the small state, and 8 of the large. */
    const int64_t steps[][7] = {{0, 1, 1023, 1024, 1025, 2048, 2500}, {0, 7, 8, 9, 64, 65, 75}};
    for (int large = 0; large < 2; large++) {
        ag_fn *f = drift_gradient(large ? 600 : 1 << 30);
        ag_fn *both[] = {f, ag_grad(f, AG_WRT(2))};
        ag_tensor *x = ag_linspace(ctx, AG_F64, 0.1, 1, large ? 10000 : 2);
        for (int order = 0; order < 2; order++) {
            ag_fn *compiled = ag_compile(both[order]);
            for (int k = order ? 6 : 0; k < 7; k++) {
                ag_list in = AG_LIST(x, ag_integer(ctx, steps[large][k]), SCALAR(1.5));
                EXPECT_CLOSE(ag_eval(compiled, in), ag_eval(both[order], in), 1e-10, 0, "%d", k);
            }
        }
    }
}

Test(branches, a_huge_bound_costs_little_memory) {
    ag_list in = AG_LIST(ag_ones(ctx, AG_F64, AG_SHAPE(100)), ag_integer(ctx, 10), SCALAR(1.5));
    ag_fn *f = drift_gradient(INT64_MAX);
    EXPECT_SAME(ag_eval(ag_compile(f), in), ag_eval(f, in));
    cr_expect_lt(ag_memory(ctx).peak_bytes, 16 << 20);
}

Test(branches, reaching_the_bound_is_an_error) {
    ag_fn *f = drift_gradient(6), *lanes = ag_vmap(f, AG_INTS(AG_UNMAPPED, 0, AG_UNMAPPED));
    const char *words = "ag_while: the condition still holds after 6 steps";
    for (int compiled = 0; compiled < 2; compiled++) {
        if (compiled) f = ag_compile(f), lanes = ag_compile(lanes);
        cr_expect_not_null(ag_eval(f, AG_LIST(SCALAR(1), ag_integer(ctx, 6), SCALAR(1))));
        EXPECT_ERROR(ag_eval(f, AG_LIST(SCALAR(1), ag_integer(ctx, 7), SCALAR(1))), AG_ERROR_LIMIT,
                     words);
        EXPECT_ERROR(ag_eval(lanes, AG_LIST(SCALAR(1), INTEGERS(2, 7), SCALAR(1))), AG_ERROR_LIMIT,
                     words);
    }
}

/* (product, index; table): a lane that has stopped has an index past the table. */
static void multiply_entry(ag_list in, ag_tensor **out, void *user) {
    out[0] = ag_mul(in.at[0], entry(AG_LIST(in.at[1], in.at[2]), user));
    out[1] = ag_add(in.at[1], 1);
}
BODY(within_table, ag_lt(in.at[1], ag_count(in.at[2])))

Test(branches, a_while_that_looks_up_a_table_stops_each_lane_in_time) {
    ag_fn *f = ag_while(FN(within_table), ag_function_n(ctx, multiply_entry, 2, NULL), 5000);
    ag_fn *lanes = ag_function(ctx, sum_of_first, ag_vmap(f, AG_INTS(AG_UNMAPPED, 0, AG_UNMAPPED)));
    ag_tensor *table = ag_linspace(ctx, AG_F64, 0.9, 1.1, 1500);
    ag_tensor *tail = ag_narrow(table, 0, 200, 1300), *product = ag_prod(tail, AG_ALL_AXES);
    ag_tensor *expected = ag_pad(ag_div(product, tail), 0, 200, 0);
    for (int compiled = 0; compiled < 2; compiled++) {
        ag_fn *one = ag_grad(ag_function(ctx, first_result, f), AG_WRT(2)),
              *many = ag_grad(lanes, AG_WRT(2));
        if (compiled) one = ag_compile(one), many = ag_compile(many);
        EXPECT_CLOSE(ag_eval(one, AG_LIST(SCALAR(1), ag_integer(ctx, 200), table)), expected, 1e-11,
                     0, "one lane");
        EXPECT_CLOSE(ag_eval(many, AG_LIST(SCALAR(1), INTEGERS(1500, 200, 9999), table)), expected,
                     1e-11, 0, "three lanes");
    }
}

/* (a, b, c; x): a takes from b, and b from c, so a sees c only from the second step on. */
static void pass_along(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] = ag_add(in.at[0], ag_add(1, ag_square(in.at[1])));
    out[1] = ag_sin(in.at[2]);
    out[2] = ag_mul(in.at[2], 0.5);
}
BODY(is_low, ag_lt(ag_min(in.at[0], AG_ALL_AXES), 5))
BODY(in_thirds,
     first_result(AG_LIST(ag_narrow(X, 0, 0, 4), ag_narrow(X, 0, 4, 4), ag_narrow(X, 0, 8, 4)),
                  user))
BODY(rolled, ag_square(ag_roll(X, 1, 0)))
BODY(on_the_sum, ag_eval(user, AG_LIST(ag_gt(ag_sum(X, AG_ALL_AXES), 1), X)))
BODY(sum_of_sines, ag_sum(ag_sin(ag_eval(user, in)), AG_ALL_AXES))

Test(branches, sparse_patterns_hold_for_either_branch_and_any_number_of_steps) {
    ag_fn *loop = ag_while(FN(is_low), ag_function_n(ctx, pass_along, 3, NULL), 1 << 30);
    const struct {
        ag_fn *f;
        int jacobian, hessian;
    } kinds[] = {{ag_function(ctx, in_thirds, loop), 3 * 4, 9 * 4},
                 {ag_function(ctx, on_the_sum, ag_cond(FN(rolled), FN(negated))), 2 * 12, 3 * 12}};
    for (int k = 0; k < 2; k++) {
        ag_tensor *x = random_reals(AG_SHAPE(12));
        ag_fn *sum = ag_function(ctx, sum_of_sines, kinds[k].f);
        cr_expect_eq(entries(kinds[k].f, AG_LIST(x)), kinds[k].jacobian);
        cr_expect_eq(entries(ag_grad(sum, AG_WRT(0)), AG_LIST(x)), kinds[k].hessian);
        for (int way = 0; way < 8; way++)
            EXPECT_NO_DIFFERENCE(against_dense(way & 1 ? sum : kinds[k].f, way & 1, AG_WRT(0),
                                               AG_LIST(way & 2 ? ag_neg(x) : x), DEFAULTS,
                                               way & 4));
    }
}

BODY(doubling, ag_cat(AG_LIST(in.at[0], in.at[0]), 0))
BODY(always, SCALAR(1))

Test(branches, bad_arguments) {
    ag_fn *two = ag_function_n(ctx, drift, 2, NULL);
    ag_tensor *x = REALS(1, 2);
    EXPECT_ERROR(ag_cond(FN(root), NULL), AG_ERROR_ARGUMENT, "ag_cond: a function is NULL");
    EXPECT_ERROR(ag_cond(FN(root), two), AG_ERROR_ARGUMENT, "have 1 and 2 results");
    EXPECT_ERROR(ag_while(two, two, 1), AG_ERROR_ARGUMENT, "one result, not 2");
    EXPECT_ERROR(ag_while(FN(always), two, 0), AG_ERROR_ARGUMENT, "must be positive");
    ag_fn *uneven = ag_cond(FN(root), FN(doubling));
    EXPECT_ERROR(ag_eval(uneven, AG_EMPTY), AG_ERROR_ARGUMENT, "must be the predicate");
    EXPECT_ERROR(ag_eval(uneven, AG_LIST(x, x)), AG_ERROR_SHAPE, "predicate must have one element");
    const char *words = "ag_cond: result 0 is f64[2] if the predicate holds, and f64[4] if not";
    EXPECT_ERROR(ag_eval(ag_compile(uneven), AG_LIST(SCALAR(1), x)), AG_ERROR_SHAPE, words);
    EXPECT_ERROR(ag_eval(ag_vmap(uneven, AG_INTS(0, AG_UNMAPPED)), AG_LIST(REALS(0, 1), x)),
                 AG_ERROR_SHAPE, words);
    EXPECT_ERROR(ag_eval(ag_while(FN(always), two, 9), AG_LIST(x)), AG_ERROR_ARGUMENT, "too few");
    EXPECT_ERROR(ag_eval(ag_while(FN(root), FN(root), 9), AG_LIST(x)), AG_ERROR_SHAPE,
                 "the condition's result must have one element");
    ag_fn *growing = ag_while(FN(always), FN(doubling), 9);
    words = "ag_while: the step changes result 0 from f64[2] to f64[4]";
    EXPECT_ERROR(ag_eval(growing, AG_LIST(x)), AG_ERROR_SHAPE, words);
    EXPECT_ERROR(ag_eval(ag_compile(growing), AG_LIST(x)), AG_ERROR_SHAPE, words);
}
