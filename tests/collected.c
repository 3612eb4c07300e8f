/* Using what has been collected is an error, as long as it is in quarantine. */
#include "support/fixture.h"

#include <ambigrad/scalar.h>
#include <math.h>

SUITE_WITH_CONTEXT(collected);

#define EXPECT_COLLECTED(call) EXPECT_ERROR(call, AG_ERROR_STATE, "has been collected")

static ag_tensor *twice(ag_list in, void *user) { return (void)user, ag_mul(in.at[0], 2); }
static ag_tensor *from_user(ag_list in, void *user) { return (void)in, user; }

static void expect_each_use_refused(ag_tensor *gone, ag_mark mark) {
    ag_tensor *x = SCALAR(1), *slot[] = {gone};
    ag_fn *f = ag_function(ctx, twice, NULL);
    EXPECT_COLLECTED(ag_exp(gone));
    EXPECT_COLLECTED(ag_add(x, gone));
    EXPECT_COLLECTED(ag_mul(0.9, gone));
    EXPECT_COLLECTED(ag_at(gone, 0));
    EXPECT_COLLECTED(ag_stack(AG_LIST(x, gone), 0));
    EXPECT_COLLECTED(ag_sum(gone, AG_ALL_AXES));
    EXPECT_COLLECTED(ag_item(gone));
    EXPECT_COLLECTED(ag_data(gone));
    EXPECT_COLLECTED(ag_count(gone));
    EXPECT_COLLECTED(ag_zeros_like(gone));
    EXPECT_COLLECTED(ag_share(ctx, gone));
    EXPECT_COLLECTED(ag_write(gone, x));
    EXPECT_COLLECTED(ag_watch(ag_tape_begin(ctx), gone));
    EXPECT_COLLECTED(ag_eval(ag_compile(f), AG_LIST(gone)));
    EXPECT_COLLECTED(ag_call(f, AG_LIST(x), AG_OUT(slot)));
    EXPECT_COLLECTED(ag_eval(ag_function(ctx, from_user, gone), AG_LIST(x)));
    EXPECT_COLLECTED(ag_collect(mark, AG_LIST(gone)));
}

Test(collected, tensors_of_every_kind) {
    ag_mark mark = ag_mark_now(ctx);
    for (int kind = 0; kind < 4; kind++) {
        ag_tensor *x = ag_ones(ctx, AG_F64, AG_SHAPE(kind == 1 ? 100000 : 3));
        if (kind == 2) x = ag_flip(x, 0);
        if (kind == 3) x = ag_watch(ag_tape_begin(ctx), x);
        ag_collect(mark, AG_EMPTY);
        for (int k = 0; k < 10000; k++) REALS(7, 7, 7);
        expect_each_use_refused(x, mark);
    }
}

Test(collected, inner_loops_and_calls_do_not_end_the_quarantine) {
    ag_fn *f = ag_function(ctx, twice, NULL);
    ag_mark outer = ag_mark_now(ctx);
    ag_tensor *forgotten = SCALAR(1), *kept = SCALAR(2);
    ag_collect(outer, AG_LIST(kept));
    ag_mark inner = ag_mark_now(ctx);
    for (int k = 0; k < 10000; k++) ag_eval(f, AG_LIST(kept)), ag_collect(inner, AG_EMPTY);
    EXPECT_COLLECTED(ag_add(forgotten, kept));
}

static ag_tensor *caches_a_constant(ag_list in, void *user) {
    ag_tensor **cached = user;
    if (!*cached) *cached = SCALAR(3);
    return ag_mul(ag_square(in.at[0]), *cached);
}

Test(collected, what_a_body_made_is_gone_in_its_next_run) {
    for (int taped = 0; taped < 2; taped++) {
        ag_tensor *cached = NULL, *x = SCALAR(1);
        ag_fn *f = ag_function(ctx, caches_a_constant, &cached);
        if (taped) f = ag_grad(f, AG_WRT(0));
        ag_mark mark = ag_mark_now(ctx);
        cr_expect_eq(ag_item(ag_eval(f, AG_LIST(x))), taped ? 6 : 3);
        ag_collect(mark, AG_EMPTY);
        EXPECT_COLLECTED(ag_eval(f, AG_LIST(x)));
    }
}

Test(collected, functions_and_tapes) {
    ag_tensor *x = SCALAR(1);
    ag_mark mark = ag_mark_now(ctx);
    ag_fn *f = ag_compile(ag_function(ctx, twice, NULL));
    ag_tape *tape = ag_tape_begin(ctx);
    ag_duals *duals = ag_duals_begin(ctx);
    ag_scalar_tape *scalars = ag_scalar_tape_new(ctx);
    ag_collect(mark, AG_EMPTY);
    double y = 1;
    EXPECT_COLLECTED(ag_eval(f, AG_LIST(x)));
    EXPECT_COLLECTED(ag_call_arrays(f, AG_INPUTS(AG_0D(&y)), AG_OUTPUTS(AG_0D(NULL))));
    EXPECT_COLLECTED(ag_grad(f, AG_WRT(0)));
    EXPECT_COLLECTED(ag_check(f, AG_WRT(0), AG_LIST(x), &(ag_report){0}));
    EXPECT_COLLECTED(ag_watch(tape, x));
    EXPECT_COLLECTED(ag_make_dual(duals, x, x));
    ag_taped_begin(scalars);
    EXPECT_COLLECTED(ag_taped_backward(scalars, ag_taped_watch(scalars, 1)));
}

Test(collected, the_quarantine_is_bounded_and_spares_large_memory) {
    ag_mark mark = ag_mark_now(ctx);
    uint64_t allocations[3];
    for (int round = 0; round < 3; round++) {
        for (int k = 0; k < 20000; k++) ag_number(ctx, k);
        ag_collect(mark, AG_EMPTY);
        allocations[round] = ag_memory(ctx).allocations;
    }
    cr_expect_leq(allocations[1] - allocations[0], 4096);
    cr_expect_eq(allocations[2], allocations[1]);

    const void *first = ag_data(ag_ones(ctx, AG_F64, AG_SHAPE(1000)));
    ag_collect(mark, AG_EMPTY);
    cr_expect_eq(ag_data(ag_ones(ctx, AG_F64, AG_SHAPE(1000))), first);
}
