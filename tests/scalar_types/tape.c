/* The scalar tape's life cycle and errors, and nesting. */
#include "support/fixture.h"

#include <ambigrad/scalar.h>
#include <pthread.h>
#include <stdlib.h>

/* Duals with two lanes over ag_dual, as a user would add them. */
#define AG_S pair
#define AG_INNER_S ag_dual
#define AG_LANES 2
#include <ambigrad/scalar/forward.inc>
#undef AG_OWN_SCALARS
#define AG_OWN_SCALARS(X, name) X(pair, name)

SUITE_WITH_CONTEXT(scalar_tape);

/* The slope of x^n at 1, by n - 1 products that each take an entry. */
static double slope_of_power(ag_scalar_tape *tape, int n) {
    ag_taped_begin(tape);
    ag_taped x = ag_taped_watch(tape, 1), y = ag_taped_watch(tape, 1);
    for (int k = 0; k < n; k++) y = ag_mul(y, x);
    ag_taped_backward(tape, y);
    return ag_taped_gradient(tape, x);
}

Test(scalar_tape, allocates_nothing_once_warm) {
    ag_scalar_tape *tape = ag_scalar_tape_new(ctx);
    cr_expect_eq(slope_of_power(tape, 100000), 100000);
    ag_usage warm = ag_memory(ctx);
    for (int n = 100000; n > 0; n /= 3) cr_expect_eq(slope_of_power(tape, n), n);
    cr_expect_eq(ag_memory(ctx).allocations, warm.allocations);
    cr_expect_eq(ag_memory(ctx).live_bytes, warm.live_bytes);
}

Test(scalar_tape, ops_on_constants_or_on_one_value_take_no_memory) {
    ag_scalar_tape *tape = ag_scalar_tape_new(ctx);
    ag_taped_begin(tape);
    ag_taped x = ag_taped_watch(tape, 0), y = x, c = ag_as(ag_taped, 1);
    size_t before = ag_memory(ctx).live_bytes;
    for (int k = 0; k < 100000; k++) y = ag_add(ag_mul(ag_mul(c, c), y), ag_sin(x));
    cr_expect_eq(ag_memory(ctx).live_bytes, before);
    ag_taped_backward(tape, y);
    cr_expect_eq(ag_taped_gradient(tape, x), 100001);
}

Test(scalar_tape, sweeps_again_and_watches_late) {
    ag_scalar_tape *tape = ag_scalar_tape_new(ctx);
    ag_taped_begin(tape);
    ag_taped a = ag_taped_watch(tape, 2), b = ag_taped_watch(tape, 3), ab = ag_mul(a, b);
    ag_taped c = ag_taped_watch(tape, 5), y[] = {ag_mul(ab, c), ag_sub(a, c), ag_as(ag_taped, 7)};
    for (int round = 0; round < 2; round++) {
        cr_expect_eq(ag_taped_backward_n(tape, 3, y, (double[]){1, 10, 100}), AG_OK);
        cr_expect_eq(ag_taped_gradient(tape, a), 25);
        cr_expect_eq(ag_taped_gradient(tape, b), 10);
        cr_expect_eq(ag_taped_gradient(tape, c), -4);
        ag_taped_backward(tape, ab);
        cr_expect_eq(ag_taped_gradient(tape, a), 3);
        cr_expect_eq(ag_taped_gradient(tape, c), 0);
    }
}

Test(scalar_tape, a_zero_wins_over_an_infinite_slope) {
    ag_scalar_tape *tape = ag_scalar_tape_new(ctx);
    ag_taped_begin(tape);
    ag_taped a = ag_taped_watch(tape, 0), b = ag_taped_watch(tape, 0);
    ag_taped norm = ag_sqrt(ag_add(ag_square(a), ag_square(b)));
    ag_taped_backward(tape, ag_add(norm, ag_where(ag_gt(a, 0), ag_log(a), ag_mul(3, b))));
    cr_expect_eq(ag_taped_gradient(tape, a), 0);
    cr_expect_eq(ag_taped_gradient(tape, b), 3);

    ag_jet root = ag_add(ag_sqrt(ag_jet_seed(0, 1)), ag_mul(0, ag_log(ag_jet_seed(0, 2))));
    cr_expect(root.tangent[0] == 0 && root.tangent[1] == INFINITY && root.tangent[2] == 0);
}

Test(scalar_tape, a_scalar_of_an_ended_recording_is_a_constant) {
    ag_scalar_tape *tape = ag_scalar_tape_new(ctx);
    ag_taped_begin(tape);
    ag_taped old = ag_taped_watch(tape, 4), older = ag_taped_watch(tape, 1);
    ag_scalar_tape_end(tape);
    old = ag_mul(old, older);
    ag_taped_begin(tape);
    ag_taped x = ag_taped_watch(tape, 3);
    ag_taped_backward(tape, ag_add(ag_mul(old, x), ag_mul(x, older)));
    cr_expect_eq(ag_taped_gradient(tape, x), 5);
    EXPECT_ERROR(ag_taped_gradient(tape, old), AG_ERROR_STATE, "watched");
}

/* d/dx (x d/dy (x + y)) is 1; confusing the two perturbations gives 2. */
Test(scalar_tape, nested_perturbations_stay_apart) {
    ag_scalar_tape *outer = ag_scalar_tape_new(ctx), *inner = ag_scalar_tape_new(ctx);
    ag_dual x = ag_dual_make(1, 1), one = ag_as(ag_dual, 1);
    ag_dual_dual sum = ag_add(ag_dual_dual_lift(x), ag_dual_dual_make(x, one));
    cr_expect_eq(ag_mul(x, sum.tangent[0]).tangent[0], 1);

    ag_taped_dual_begin(inner);
    ag_taped_dual y = ag_taped_dual_watch(inner, x);
    ag_taped_dual_backward(inner, ag_add(ag_taped_dual_lift(x), y));
    cr_expect_eq(ag_mul(x, ag_taped_dual_gradient(inner, y)).tangent[0], 1);

    ag_taped_begin(outer);
    ag_taped t = ag_taped_watch(outer, 1);
    ag_taped forward =
        ag_add(ag_dual_taped_lift(t), ag_dual_taped_make(t, ag_as(ag_taped, 1))).tangent[0];
    ag_taped_taped_begin(inner);
    ag_taped_taped z = ag_taped_taped_watch(inner, t);
    ag_taped_taped_backward(inner, ag_add(ag_taped_taped_lift(t), z));
    ag_taped results[] = {ag_mul(t, forward), ag_mul(t, ag_taped_taped_gradient(inner, z))};
    for (int k = 0; k < 2; k++) {
        ag_taped_backward(outer, results[k]);
        cr_expect_eq(ag_taped_gradient(outer, t), 1);
    }
}

Test(scalar_tape, a_type_of_the_users_own_takes_the_ops) {
    pair x = pair_lift(ag_dual_make(2, 1)), y = ag_as(pair, 5);
    x.tangent[0] = y.tangent[1] = ag_dual_lift(1);
    pair z = ag_mul(ag_pow(x, 3), y);
    cr_expect(ag_item(z) == 40 && z.tangent[0].tangent[0] == 60 && z.tangent[1].tangent[0] == 12);
}

Test(scalar_tape, tapes_of_one_type_nest_only_if_they_share_nothing) {
    ag_scalar_tape *outer = ag_scalar_tape_new(ctx), *inner = ag_scalar_tape_new(ctx);
    ag_taped_begin(outer);
    ag_taped x = ag_taped_watch(outer, 2), w = ag_taped_watch(outer, 3);
    ag_taped_backward(outer, ag_mul(ag_mul(x, slope_of_power(inner, 7)), w));
    cr_expect_eq(ag_taped_gradient(outer, x), 21);

    ag_taped_begin(outer);
    x = ag_taped_watch(outer, 2);
    ag_taped_begin(inner);
    ag_taped y = ag_taped_watch(inner, 3);
    EXPECT_ERROR(y = ag_mul(x, y), AG_ERROR_STATE, "enclosing tape");
    EXPECT_ERROR(ag_taped_backward(inner, y), AG_ERROR_STATE, "the recording failed");
}

Test(scalar_tape, misuse_is_an_error) {
    ag_scalar_tape *tape = ag_scalar_tape_new(ctx);
    EXPECT_ERROR(ag_taped_watch(tape, 1), AG_ERROR_STATE, "not the one recording");
    ag_taped_begin(tape);
    ag_taped x = ag_taped_watch(tape, 2), y = ag_mul(x, ag_taped_watch(tape, 3));
    EXPECT_ERROR(ag_taped_gradient(tape, x), AG_ERROR_STATE, "before a sweep");
    ag_taped_backward(tape, y);
    EXPECT_ERROR(ag_taped_gradient(tape, y), AG_ERROR_STATE, "watched");
    EXPECT_ERROR(ag_taped_gradient(tape, ag_mul(2, x)), AG_ERROR_STATE, "watched");
    EXPECT_ERROR(ag_taped_dual_backward(tape, ag_as(ag_taped_dual, 1)), AG_ERROR_STATE, "type");
    cr_expect(isnan(slope_of_power(NULL, 3)));

    ag_mark mark = ag_mark_now(ctx);
    ag_taped_begin(ag_scalar_tape_new(ctx));
    ag_collect(mark, AG_EMPTY);
    cr_expect_eq(ag_item(ag_mul(x, y)), 12);
    cr_expect_eq(slope_of_power(tape, 3), 3);
}

static void *allocate_little(size_t bytes, void *user) {
    return bytes > *(size_t *)user ? NULL : aligned_alloc(64, bytes);
}
static void release(void *memory, size_t bytes, void *user) {
    (void)bytes, (void)user, free(memory);
}

Test(scalar_tape, lack_of_memory_gives_an_error_and_nan) {
    size_t limit = 1 << 16;
    ag_ctx *small = ag_ctx_new(&(ag_options){.allocator = {allocate_little, release, &limit}});
    ag_scalar_tape *tape = ag_scalar_tape_new(small);
    cr_expect(isnan(slope_of_power(tape, 100000)));
    cr_expect_eq(ag_status(small), AG_ERROR_MEMORY);
    ag_clear_error(small);
    cr_expect_eq(slope_of_power(tape, 10), 10);
    ag_ctx_free(small);
}

static void *use_own_tape(void *result) {
    ag_ctx *own = ag_ctx_new(NULL);
    *(double *)result = slope_of_power(ag_scalar_tape_new(own), 200000);
    ag_ctx_free(own);
    return NULL;
}

static void *multiply(void *pair_of_scalars) {
    ag_taped *x = pair_of_scalars;
    x[0] = ag_mul(x[0], x[1]);
    return NULL;
}

Test(scalar_tape, each_thread_has_its_own) {
    ag_scalar_tape *tape = ag_scalar_tape_new(ctx);
    pthread_t thread;
    double theirs = 0;
    pthread_create(&thread, NULL, use_own_tape, &theirs);
    cr_expect_eq(slope_of_power(tape, 300000), 300000);
    pthread_join(thread, NULL);
    cr_expect_eq(theirs, 200000);

    ag_taped_begin(tape);
    ag_taped x = ag_taped_watch(tape, 2), operands[] = {x, ag_taped_watch(tape, 3)};
    pthread_create(&thread, NULL, multiply, operands);
    pthread_join(thread, NULL);
    ag_taped_backward(tape, operands[0]);
    cr_expect(isnan(ag_taped_gradient(tape, x)), "an op that no tape saw must not pass unnoticed");
    EXPECT_ERROR(0, AG_ERROR_STATE, "another thread");
}
