/* Duals, tapes and vmap: how they nest, and what they refuse. */
#include "support/fixture.h"

#include <math.h>

SUITE_WITH_CONTEXT(modes);

/* The derivative of a scalar function, by either mode. */
static ag_tensor *slope(bool forward, ag_body *body, void *user, ag_tensor *x) {
    ag_fn *f = ag_function(ctx, body, user);
    return forward ? ag_eval(ag_jvp(f, AG_WRT(0)), AG_LIST(x, SCALAR(1)))
                   : ag_eval(ag_grad(f, AG_WRT(0)), AG_LIST(x));
}

static ag_tensor *times_captured(ag_list in, void *user) {
    return ag_mul(user, ag_add(user, in.at[0]));
}

static ag_tensor *x_times_inner_slope(ag_list in, void *user) {
    return ag_mul(in.at[0], slope(*(bool *)user, times_captured, in.at[0], in.at[0]));
}

/* d/dx (x d/dy (x (x + y))) = 2x; confusing the two perturbations gives 8x. */
Test(modes, nested_perturbations_stay_apart) {
    for (int modes = 0; modes < 4; modes++)
        EXPECT_SAME(slope(modes & 1, x_times_inner_slope, &(bool){modes & 2}, SCALAR(3)),
                    SCALAR(6));
}

typedef struct {
    int order;
    unsigned modes;
} derivative;

static ag_tensor *derivative_of_tanh(ag_list in, void *user) {
    const derivative *d = user;
    if (d->order == 0) return ag_tanh(in.at[0]);
    return slope(d->modes & 1, derivative_of_tanh, &(derivative){d->order - 1, d->modes >> 1},
                 in.at[0]);
}

Test(modes, any_order_in_any_mix_of_modes) {
    /* Derivative k of tanh is a polynomial in tanh. */
    double t = tanh(0.3), s = 1 - t * t;
    double fifth = 8 * s * (2 - 15 * t * t + 15 * pow(t, 4));
    for (unsigned modes = 0; modes < 32; modes++)
        EXPECT_CLOSE(derivative_of_tanh(AG_LIST(SCALAR(0.3)), &(derivative){5, modes}),
                     SCALAR(fifth), 1e-12, 0, "modes %u", modes);
    EXPECT_CLOSE(derivative_of_tanh(AG_LIST(SCALAR(0)), &(derivative){7, 0x55}), SCALAR(-272),
                 1e-12, 0, "order 7");
}

Test(modes, a_tape_gives_gradients_of_intermediates) {
    ag_tape *tape = ag_tape_begin(ctx);
    ag_tensor *x = ag_watch(tape, REALS(1, 2)), *unused = ag_watch(tape, REALS(5));
    ag_tensor *h = ag_square(x), *y = ag_mul(h, h);
    cr_expect(ag_is_tracked(y));
    EXPECT_ERROR(ag_gradient(tape, x), AG_ERROR_STATE, "has not swept");
    ag_backward(tape, y, NULL);
    EXPECT_SAME(ag_gradient(tape, h), REALS(2, 8));
    EXPECT_SAME(ag_gradient(tape, x), REALS(4, 32));
    EXPECT_SAME(ag_gradient(tape, unused), REALS(0));
    cr_expect_not(ag_is_tracked(y));
    EXPECT_SAME(ag_add(y, 1), REALS(2, 17));
    EXPECT_ERROR(ag_backward(tape, y, NULL), AG_ERROR_STATE, "has been swept");
    EXPECT_ERROR(ag_gradient(tape, REALS(1)), AG_ERROR_STATE, "did not track");
}

Test(modes, duals_around_a_tape_give_a_hessian_product) {
    ag_duals *duals = ag_duals_begin(ctx);
    ag_tape *tape = ag_tape_begin(ctx);
    ag_tensor *x = ag_watch(tape, ag_make_dual(duals, REALS(1, 2), REALS(1, -1)));
    ag_tensor *y = ag_pow(x, 3);
    EXPECT_ERROR(ag_tangent(duals, y), AG_ERROR_STATE, "tracked by a later tape");
    ag_backward(tape, y, REALS(1, 10));
    EXPECT_SAME(ag_primal(duals, ag_gradient(tape, x)), REALS(3, 120));
    EXPECT_SAME(ag_tangent(duals, ag_gradient(tape, x)), REALS(6, -120));
    EXPECT_SAME(ag_tangent(duals, y), REALS(3, -12));
    ag_duals_end(duals);
    EXPECT_ERROR(ag_tangent(duals, ag_neg(y)), AG_ERROR_STATE, "have ended");
}

Test(modes, a_tape_is_safe_from_changes_to_what_it_saved) {
    double data[] = {3, 4};
    ag_tape *tape = ag_tape_begin(ctx);
    ag_tensor *x = ag_watch(tape, REALS(1, 1));
    ag_tensor *y = ag_mul(x, ag_wrap(ctx, AG_F64, AG_SHAPE(2), data));
    data[0] = 99;
    ag_backward(tape, y, NULL);
    EXPECT_SAME(ag_gradient(tape, x), REALS(3, 4));

    ag_tensor *factor = ag_named(REALS(3, 4), "factor");
    tape = ag_tape_begin(ctx);
    y = ag_mul(ag_watch(tape, REALS(1, 1)), factor);
    ag_write(ag_at(factor, 0), SCALAR(99));
    EXPECT_ERROR(ag_backward(tape, y, NULL), AG_ERROR_STATE,
                 "ag_mul needs has been overwritten: \"factor\"");
}

static ag_tensor *weighted_by_a_local_array(ag_list in, void *user) {
    (void)user;
    double weights[] = {3, 4};
    ag_tensor *wrapped = ag_wrap(ctx, AG_F64, AG_SHAPE(2), weights);
    ag_tensor *first = ag_mul(in.at[0], wrapped);
    weights[0] = 30, weights[1] = 40;
    return ag_sum(ag_add(first, ag_mul(ag_square(in.at[0]), wrapped)), AG_ALL_AXES);
}

Test(modes, a_body_may_wrap_and_refill_a_local_array) {
    ag_fn *f = ag_function(ctx, weighted_by_a_local_array, NULL);
    ag_tensor *x = REALS(1, 1);
    EXPECT_SAME(ag_eval(ag_grad(f, AG_WRT(0)), AG_LIST(x)), REALS(63, 84));
    EXPECT_SAME(ag_eval(ag_jacobian(f, AG_WRT(0), AG_REVERSE), AG_LIST(x)), REALS(63, 84));
    EXPECT_SAME(ag_eval(ag_hvp(f, AG_WRT(0)), AG_LIST(x, x)), REALS(60, 80));
}

static ag_tensor *sum_by_elements(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *total = SCALAR(0);
    for (int64_t i = 0; i < ag_count(x); i++) {
        ag_tensor *picked = i % 2 ? ag_at(x, i) : ag_at(ag_gather(x, INTEGERS(i), 0), 0);
        total = ag_add(total, ag_square(picked));
    }
    return total;
}

/* Quadratic work would take minutes at this size. */
Test(modes, a_loop_over_elements_stays_linear, .timeout = 60) {
    ag_tensor *x = ag_linspace(ctx, AG_F64, 1, 2, 200000);
    ag_fn *f = ag_function(ctx, sum_by_elements, NULL);
    EXPECT_SAME(ag_eval(ag_hvp(f, AG_WRT(0)), AG_LIST(x, x)), ag_mul(2, x));
}

static ag_tensor *many_uses(ag_list in, void *user) {
    ag_tensor *total = SCALAR(0);
    for (int i = 0; i < 100000; i++)
        total = ag_add(total, ag_mul(user ? ag_at(in.at[0], 0) : in.at[0], 0.1));
    return total;
}

Test(modes, many_terms_of_a_single_precision_gradient_lose_nothing) {
    for (int64_t size = 1; size <= 100000; size *= 100000) {
        ag_fn *f = ag_function(ctx, many_uses, size > 1 ? ctx : NULL);
        ag_tensor *gradient =
            ag_eval(ag_grad(f, AG_WRT(0)), AG_LIST(ag_ones(ctx, AG_F32, AG_SHAPE(size))));
        cr_expect_float_eq(ag_item(ag_at(gradient, 0)), 10000, 0.02);
    }
}

static void two_results(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] = ag_sum(ag_mul(ag_square(in.at[0]), in.at[1]), AG_ALL_AXES);
    out[1] = ag_mul(in.at[0], 3);
}

Test(modes, jacobian_blocks_come_by_result_then_input) {
    ag_fn *f = ag_function_n(ctx, two_results, 2, NULL);
    ag_list in = AG_LIST(REALS(1, 2), SCALAR(5));
    for (ag_mode mode = AG_AUTO; mode <= AG_REVERSE; mode++) {
        ag_tensor *block[4] = {0};
        ag_call(ag_jacobian(f, AG_WRT(0, 1), mode), in, AG_OUT(block));
        EXPECT_SAME(block[0], REALS(10, 20));
        EXPECT_SAME(block[1], SCALAR(5));
        EXPECT_SAME(block[2], MATRIX(2, 3, 0, 0, 3));
        EXPECT_SAME(block[3], REALS(0, 0));
    }
    ag_tensor *block[4] = {0};
    ag_call(ag_hessian(f, AG_WRT(0, 1)), in, AG_OUT(block));
    EXPECT_SAME(block[0], MATRIX(2, 10, 0, 0, 10));
    EXPECT_SAME(block[1], REALS(2, 4));
    EXPECT_SAME(block[2], REALS(2, 4));
    EXPECT_SAME(block[3], SCALAR(0));
}

static ag_tensor *with_large_intermediates(ag_list in, void *user) {
    (void)user;
    return ag_sum(ag_mul(ag_square(in.at[0]), in.at[1]), AG_AXES(0));
}

Test(modes, a_jacobian_takes_bounded_memory) {
    /* All 101 lanes at once would take 1.6 GB. */
    ag_tensor *x = ag_linspace(ctx, AG_F64, 1, 2, 101),
              *weights = ag_ones(ctx, AG_F64, AG_SHAPE(20000, 101));
    ag_fn *f = ag_function(ctx, with_large_intermediates, NULL);
    for (ag_mode mode = AG_FORWARD; mode <= AG_REVERSE; mode++)
        EXPECT_CLOSE(ag_eval(ag_jacobian(f, AG_WRT(0), mode), AG_LIST(x, weights)),
                     ag_diag_embed(ag_mul(40000, x)), 1e-11, 0, "mode %d", mode);
    cr_expect_lt(ag_memory(ctx).peak_bytes, 600e6);
}

static ag_tensor *leak_and_scale(ag_list in, void *user) {
    *(double *)user = ag_item(in.at[0]);
    return in.at[0];
}

static ag_tensor *dot(ag_list in, void *user) { return (void)user, ag_matmul(in.at[0], in.at[1]); }

Test(modes, vmap_takes_any_axis_and_nests) {
    ag_tensor *a = MATRIX(2, 1, 2, 3, 4, 5, 6), *b = MATRIX(3, 1, 0, 2, 1, 0, 3);
    ag_fn *row = ag_vmap(ag_function(ctx, dot, NULL), AG_INTS(AG_UNMAPPED, -1));
    EXPECT_SAME(ag_eval(ag_vmap(row, AG_INTS(0, AG_UNMAPPED)), AG_LIST(a, b)),
                MATRIX(2, 5, 11, 14, 23));
    ag_fn *reading = ag_vmap(ag_function(ctx, leak_and_scale, &(double){0}), AG_INTS(0));
    EXPECT_ERROR(ag_eval(reading, AG_LIST(REALS(1, 2))), AG_ERROR_STATE,
                 "under ag_vmap has no one value");
}
