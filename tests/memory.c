/* Ownership and the pool. */
#include "support/fixture.h"

SUITE_WITH_CONTEXT(memory);

static ag_tensor *logistic_loss(ag_list in, void *user) {
    (void)user;
    ag_tensor *z = ag_matmul(in.at[1], in.at[0]);
    return ag_mean(ag_sub(ag_softplus(z), ag_mul(in.at[2], z)), AG_ALL_AXES);
}

Test(memory, a_training_loop_holds_its_memory_constant) {
    ag_tensor *x = MATRIX(3, 1, 2, -1, 0.5, 0.25, -2), *y = REALS(1, 0, 1);
    ag_fn *eager = ag_value_and_grad(ag_function(ctx, logistic_loss, NULL), AG_WRT(0));
    ag_fn *steps[] = {eager, ag_compile(eager)};
    for (int k = 0; k < 2; k++) {
        ag_tensor *w = REALS(0, 0);
        ag_mark mark = ag_mark_now(ctx);
        ag_usage warm = {0};
        double loss = 0;
        for (int i = 0; i < 100000; i++) {
            ag_tensor *out[2] = {0};
            ag_call(steps[k], AG_LIST(w, x, y), AG_OUT(out));
            w = ag_sub(w, ag_mul(0.1, out[1]));
            loss = ag_item(out[0]);
            ag_collect(mark, AG_LIST(w));
            if (i == 2) warm = ag_memory(ctx);
        }
        cr_expect_lt(loss, 0.01);
        cr_expect_eq(ag_memory(ctx).live_bytes, warm.live_bytes);
        cr_expect_eq(ag_memory(ctx).allocations, warm.allocations);
    }
}

Test(memory, a_tape_of_a_million_ops_sweeps_and_frees) {
    ag_mark mark = ag_mark_now(ctx);
    ag_tape *tape = ag_tape_begin(ctx);
    ag_tensor *x = ag_watch(tape, SCALAR(2)), *y = x, *factor = SCALAR(1.000001);
    ag_mark start = ag_mark_now(ctx);
    for (int i = 0; i < 1000000; i++) {
        y = ag_mul(y, factor);
        ag_collect(start, AG_LIST(y));
    }
    ag_backward(tape, y, NULL);
    cr_expect_float_eq(ag_item(ag_gradient(tape, x)), 2.718280469, 1e-8);
    ag_collect(mark, AG_EMPTY);
    cr_expect_lt(ag_memory(ctx).live_bytes, 4096);
}

Test(memory, collect_keeps_what_a_kept_view_needs) {
    ag_mark mark = ag_mark_now(ctx);
    ag_tensor *view = ag_flip(ag_mul(REALS(1, 2, 3), 2), 0);
    ag_collect(mark, AG_LIST(view));
    for (int k = 0; k < 8; k++) REALS(9, 9, 9);
    EXPECT_SAME(view, REALS(6, 4, 2));
}

static ag_tensor *collect_outer_mark(ag_list in, void *user) {
    ag_collect(*(ag_mark *)user, AG_EMPTY);
    return in.at[0];
}

Test(memory, marks_out_of_order_are_refused) {
    ag_mark first = ag_mark_now(ctx);
    REALS(1);
    ag_mark second = ag_mark_now(ctx);
    ag_collect(first, AG_EMPTY);
    ag_tensor *x = REALS(1), *y = REALS(2);
    EXPECT_ERROR(ag_collect(second, AG_EMPTY), AG_ERROR_STATE, "the mark is gone");
    EXPECT_ERROR(ag_eval(ag_function(ctx, collect_outer_mark, &first), AG_LIST(x)), AG_ERROR_STATE,
                 "outside the function");
    EXPECT_SAME(ag_add(x, y), REALS(3));
}

Test(memory, the_pool_stays_under_its_cap) {
    ag_ctx *small = ag_ctx_new(&(ag_options){.pool_bytes = 100000});
    ag_mark mark = ag_mark_now(small);
    for (int k = 0; k < 100; k++) ag_zeros(small, AG_F64, AG_SHAPE(1000));
    ag_collect(mark, AG_EMPTY);
    cr_expect_leq(ag_memory(small).pooled_bytes, 100000);
    cr_expect_gt(ag_memory(small).pooled_bytes, 80000);
    ag_ctx_free(small);
}

static void count_release(void *user) { ++*(int *)user; }

Test(memory, shared_memory_outlives_its_first_context) {
    int released = 0;
    double data[] = {1, 2};
    ag_ctx *other = ag_ctx_new(NULL);
    ag_mark mark = ag_mark_now(ctx);
    ag_layout layout = {.release = count_release, .user = &released};
    ag_tensor *wrapped = ag_share(ctx, ag_wrap_as(other, AG_F64, AG_SHAPE(2), data, layout));
    ag_tensor *owned = ag_share(ctx, ag_full(other, AG_F64, AG_SHAPE(2), 10));
    ag_ctx_free(other);
    EXPECT_SAME(ag_add(wrapped, owned), REALS(11, 12));
    cr_expect_eq(released, 0);
    ag_collect(mark, AG_EMPTY);
    cr_expect_eq(released, 1);
}

static ag_tensor *known_point(ag_list in, void *user) {
    (void)user;
    return ag_full_like(in.at[0], 0.7390851332151607);
}

/* On a vector it solves for a fixed point of its own compiled form, which on a scalar is a cosine.
 */
static ag_tensor *solves_with_itself(ag_list in, void *compiled) {
    if (!ag_rank(in.at[0])) return ag_cos(in.at[0]);
    ag_fn *solve = ag_fixed_point(*(ag_fn **)compiled, ag_function(ctx, known_point, NULL),
                                  (ag_implicit_options){0});
    return ag_eval(solve, AG_LIST(ag_at(in.at[0], 0)));
}

Test(memory, a_plan_that_holds_its_own_function_is_freed) {
    size_t live[2];
    ag_mark mark = ag_mark_now(ctx);
    /* The first rounds fill the context's caches. */
    for (int round = 0; round < 20; round++) {
        ag_fn *f = NULL;
        f = ag_compile(ag_function(ctx, solves_with_itself, &f));
        EXPECT_CLOSE(ag_eval(f, AG_LIST(REALS(1))), SCALAR(0.7390851332151607), 1e-7, 0,
                     "the point");
        ag_collect(mark, AG_EMPTY);
        live[round % 2] = ag_memory(ctx).live_bytes;
    }
    cr_expect_eq(live[0], live[1], "%zu bytes, then %zu", live[0], live[1]);
}
