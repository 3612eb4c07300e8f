/* Ownership, the pool, and what happens when memory runs out. */
#include "support/allocations.h"

#include <stdlib.h>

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

static ag_tensor *many_families(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *index = in.at[1];
    ag_tensor *wide = ag_broadcast_to(x, AG_SHAPE(6000, 3));
    ag_tensor *parts = ag_cat(AG_LIST(ag_roll(x, 1, 0), ag_index_select(x, index, 0)), 0);
    ag_tensor *rows = ag_mean(ag_square(ag_softmax(wide, 1)), AG_ALL_AXES);
    ag_tensor *product = ag_matmul(ag_tanh(parts), ag_cumsum(parts, 0));
    return ag_add(ag_mul(rows, product), ag_max(ag_where(ag_gt(x, 0), x, 0), AG_ALL_AXES));
}

/* Runs every transform, eagerly and compiled, and returns a sum of all that they give. */
static double run_transforms(ag_ctx *c) {
    ag_tensor *x = ag_linspace(c, AG_F64, -1, 2, 3), *index = ag_arange(c, AG_I64, 0, 2, 1);
    ag_fn *f = ag_function(c, many_families, NULL), *gradient = ag_grad(f, AG_WRT(0));
    ag_tensor *batch = ag_stack(AG_LIST(x, x), 0);
    ag_tensor *all[] = {
        ag_eval(ag_hvp(f, AG_WRT(0)), AG_LIST(x, index, x)),
        ag_eval(ag_compile(ag_hessian(f, AG_WRT(0))), AG_LIST(x, index)),
        ag_eval(ag_jacobian(gradient, AG_WRT(0), AG_REVERSE), AG_LIST(x, index)),
        ag_eval(ag_vmap(gradient, AG_INTS(0, AG_UNMAPPED)), AG_LIST(batch, index)),
    };
    double sum = 0;
    for (int k = 0; k < 4; k++) sum += ag_item(ag_sum(all[k], AG_ALL_AXES));
    return sum;
}

static ag_tensor *bordered(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *image = ag_reshape(x, AG_SHAPE(1, 1, 3, 4));
    ag_tensor *blurred = ag_conv2d(image, ag_ones(ag_context_of(x), AG_F64, AG_SHAPE(1, 1, 1, 2)),
                                   (ag_conv_options){0});
    ag_tensor *terms = ag_mul(ag_reshape(blurred, AG_SHAPE(-1)), ag_at(x, 0));
    return ag_cat(AG_LIST(terms, ag_norm(x, AG_KEEP_AXES(0))), 0);
}

static double run_solver_transforms(ag_ctx *c) {
    ag_tensor *x = ag_linspace(c, AG_F64, -1, 2, 12), *y[1] = {0};
    ag_fn *f = ag_function(c, bordered, NULL), *lagrangian = ag_lagrangian(f);
    ag_linear linear = ag_linearize(f, AG_WRT(0), AG_LIST(x), AG_OUT(y));
    ag_list both = AG_LIST(x, y[0]);
    ag_sparse_options lower = {.triangle = AG_LOWER_TRIANGLE, .dense = true};
    ag_tensor *all[] = {
        ag_eval(linear.vjp, AG_LIST(ag_eval(linear.jvp, AG_LIST(x)))),
        ag_eval(ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), (ag_sparse_options){0}), AG_LIST(x)),
        ag_eval(ag_sparse_hessian(lagrangian, AG_WRT(0), both, lower), both),
        ag_eval(ag_gauss_newton(f, AG_WRT(0)), AG_LIST(x, x)),
        ag_eval(ag_hessian_diagonal(lagrangian, AG_WRT(0)), both),
        ag_eval(ag_laplacian(f, AG_WRT(0)), AG_LIST(x)),
    };
    double sum = 0;
    for (int k = 0; k < 6; k++) sum += ag_item(ag_sum(all[k], AG_ALL_AXES));
    return sum;
}

Test(memory, each_allocation_can_fail) { fail_each_allocation(1000, run_transforms); }
Test(memory, each_allocation_for_solvers_can_fail) {
    fail_each_allocation(1000, run_solver_transforms);
}
