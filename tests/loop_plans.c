/* What plans make of loops and branches. Each rewrite is pinned by the printed plan, and checked
 * against the eager result. */
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/nestings.h"
#include "support/plan_text.h"
#include "support/random.h"

#include <stdlib.h>

SUITE_WITH_CONTEXT(loop_plans);

/* How often the words stand in the lines of the plan, or with `inner` of the plans inside it. */
static int count_in_plan(ag_fn *f, ag_list in, bool inner, const char *words) {
    char *text = plan_text(ag_compile(f), in, AG_PLAN_TEXT);
    int count = 0;
    for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
        count += (strspn(line, " ") > 4) == inner && strstr(line, words);
    free(text);
    return count;
}

static ag_fn *scan_of(ag_body *step, ag_scan_options options) {
    return ag_scan(ag_function(ctx, step, NULL), options);
}

/* (x; index; table), in ways whose gradient is a scatter, a slice, and both under a transposition.
 */
BODY(looking_up, ag_sin(ag_add(in.at[0], ag_at(ag_index_select(in.at[2], in.at[1], 0), 0))))
BODY(slicing, ag_sin(ag_sub(ag_mul(in.at[0], ag_at(in.at[2], 3)), ag_at(in.at[2], 500))))

static ag_tensor *following_the_state(ag_list in, void *user) {
    ag_tensor *columns = ag_transpose(ag_reshape(in.at[2], AG_SHAPE(2, -1)), 0, 1);
    ag_tensor *index = ag_add(in.at[1], ag_gt(in.at[0], 0.5));
    return ag_add(slicing(in, user), ag_prod(ag_index_select(columns, index, 0), AG_ALL_AXES));
}

Test(loop_plans, no_step_works_on_a_whole_table) {
    ag_body *const steps[] = {looking_up, slicing, following_the_state};
    rng r = {1};
    for (int k = 0; k < 6; k++) {
        ag_dtype dtype = k % 2 ? AG_F32 : AG_F64;
        ag_list in = AG_LIST(ag_ones(ctx, dtype, AG_SCALAR),
                             random_tensor(&r, ctx, AG_I64, AG_SHAPE(70, 1), -9, 9),
                             random_tensor(&r, ctx, dtype, AG_SHAPE(2026), 0, 0.9));
        ag_fn *f = scan_of(steps[k / 2], (ag_scan_options){1, 1, .segment = k == 4 ? 7 : 0});
        ag_fn *gradient = ag_grad(f, AG_WRT(2));
        cr_expect_eq(count_in_plan(gradient, in, true, "): f64[2026]"), 0, "step %d", k);
        cr_expect_eq(count_in_plan(gradient, in, true, "): f64[1013, 2]"), 0, "step %d", k);
        cr_expect_eq(count_in_plan(gradient, in, true, "loop over [2026]"), 0, "step %d", k);
        cr_expect_eq(count_in_plan(ag_hvp(f, AG_WRT(2)),
                                   AG_LIST(in.at[0], in.at[1], in.at[2], in.at[2]), true,
                                   "loop over [2026]"),
                     0, "step %d", k);
        static const char *const stages[] = {"rc", "rrc", "rfc", "rmc"};
        for (int s = 0; s < 4; s++)
            EXPECT_NO_DIFFERENCE(
                nesting_difference(f, f, in, AG_WRT(0, 2), stages[s], k % 2 ? 1e-4 : 1e-11));
    }
}

Test(loop_plans, a_lookup_by_scanned_indices_leaves_the_loop_and_keeps_its_error) {
    ag_fn *f = scan_of(looking_up, (ag_scan_options){1, .scanned = 1});
    ag_list in = AG_LIST(SCALAR(1), INTEGERS(0, 1, 2), REALS(1, 2));
    cr_expect_eq(count_in_plan(f, in, true, "gather"), 0);
    EXPECT_ERROR(ag_eval(ag_compile(f), in), AG_ERROR_INDEX, "index 2 is out of range");
}

/* (x, unread; rate) */
static void decaying(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] = ag_mul(in.at[0], ag_exp(in.at[2]));
    out[1] = ag_cos(in.at[1]);
}

static ag_tensor *first_state(ag_list in, void *user) {
    ag_tensor *out[2] = {0};
    ag_call(user, in, AG_OUT(out));
    return out[0];
}

Test(loop_plans, invariants_leave_and_unread_states_are_dropped) {
    ag_fn *scan = ag_scan(ag_function_n(ctx, decaying, 2, NULL), (ag_scan_options){2, .steps = 9});
    ag_fn *f = ag_function(ctx, first_state, scan);
    ag_list in = AG_LIST(SCALAR(1), SCALAR(2), SCALAR(-0.1));
    cr_expect_eq(count_in_plan(f, in, true, "exp("), 0);
    cr_expect_eq(count_in_plan(f, in, false, "exp("), 1);
    cr_expect_eq(count_in_plan(f, in, true, "cos("), 0);
    cr_expect_eq(count_in_plan(scan, in, true, "cos("), 1);
    EXPECT_SAME(ag_eval(ag_compile(f), in), ag_exp(SCALAR(-0.9)));
}

BODY(plus_entry, ag_add(in.at[0], ag_index_select(in.at[2], in.at[1], 0)))
BODY(is_negative, ag_lt(in.at[0], 0))

Test(loop_plans, what_could_fail_stays_in_a_loop_that_may_take_no_step) {
    ag_fn *f = ag_compile(ag_while(FN(is_negative), FN(plus_entry), 9));
    EXPECT_SAME(ag_eval(f, AG_LIST(REALS(1), INTEGERS(5), REALS(1, 2))), REALS(1));
    EXPECT_ERROR(ag_eval(f, AG_LIST(REALS(-1), INTEGERS(5), REALS(1, 2))), AG_ERROR_INDEX,
                 "index 5");
}

BODY(sine, ag_sin(in.at[0]))
BODY(summed, ag_sum(ag_eval(user, in), AG_ALL_AXES))

Test(loop_plans, checkpoints_start_when_the_states_of_all_lanes_are_large) {
    ag_fn *f = scan_of(sine, (ag_scan_options){1, .steps = 4096});
    ag_fn *both[] = {f, ag_vmap(f, AG_INTS(0))};
    for (int k = 0; k < 4; k++) {
        ag_list in = AG_LIST(ag_ones(ctx, AG_F64, AG_SHAPE(k / 2 ? 2048 : 512)));
        ag_fn *gradient = ag_grad(ag_function(ctx, summed, both[k % 2]), AG_WRT(0));
        cr_expect_eq(count_in_plan(gradient, in, true, "= scan(") > 0, k / 2, "case %d", k);
    }
}

BODY(cosine, ag_cos(in.at[0]))

Test(loop_plans, only_a_cheap_branch_becomes_a_selection) {
    ag_fn *f = ag_cond(FN(sine), FN(cosine));
    for (int large = 0; large < 2; large++) {
        ag_tensor *x = ag_linspace(ctx, AG_F64, 0, 1, large ? 1000 : 3);
        cr_expect_eq(count_in_plan(f, AG_LIST(SCALAR(0), x), false, "= cond("), large);
        EXPECT_SAME(ag_eval(ag_compile(f), AG_LIST(SCALAR(0), x)), ag_cos(x));
        EXPECT_SAME(ag_eval(ag_compile(f), AG_LIST(SCALAR(1), x)), ag_sin(x));
    }
}

typedef struct {
    ag_fn *loop;
    ag_tensor *wrapped;
} surroundings;

static ag_tensor *between_products(ag_list in, void *user) {
    const surroundings *s = user;
    ag_tensor *x = in.at[0];
    for (int k = 0; k < 12; k++) {
        x = ag_mul(0.4, ag_add(ag_matmul(x, in.at[0]), s->wrapped));
        if (k == 5) x = ag_eval(s->loop, AG_LIST(x));
    }
    return x;
}
BODY(plus_captured, ag_sin(ag_add(in.at[0], user)))

Test(loop_plans, small_ops_around_a_loop_are_unrolled_and_see_wrapped_memory) {
    double numbers[] = {0.1, 0.2, 0.3};
    ag_tensor *wrapped = ag_wrap(ctx, AG_F64, AG_SHAPE(3), numbers);
    surroundings s = {
        ag_scan(ag_function(ctx, plus_captured, wrapped), (ag_scan_options){1, .steps = 5}),
        wrapped};
    ag_fn *f = ag_function(ctx, between_products, &s), *compiled = ag_compile(f);
    ag_list in = AG_LIST(ag_transpose(MATRIX(3, 1, 0.2, 0, -0.3, 1, 0.5, 0.1, 0, 1), 0, 1));
    int has_machine_code = count_in_plan(f, in, true, "it is a loop in machine code");
    cr_expect_eq(count_in_plan(f, in, false, "= region("), 2 * has_machine_code);
    for (int round = 0; round < 2; round++, numbers[1] = -1)
        EXPECT_SAME(ag_eval(compiled, in), ag_eval(f, in));
}
