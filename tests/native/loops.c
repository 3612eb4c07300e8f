/* Loops in machine code, on seeded random steps, against the interpreter. */
#include "pages.h"
#include "plan/flow/flow.h"
#include "support/routes.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_STATES = 20, SLICES = 2, PARAMETERS = 2, OUTPUTS = 2, MOST_VALUES = 80 };

static ag_ctx *ctx;
static void close_context(void) { ag_ctx_free(ctx); }
TestSuite(loops, .fini = close_context);

/* A step on (reals, a counter, a sum; slices; parameters). The reals are packed into one tensor. */
typedef struct {
    uint64_t seed;
    int states, ops, slices, outputs;
    int64_t lanes; /* the last axis of the state, or 0 */
} recipe;

/* Each op keeps its result within about 2, and does not magnify an error much. */
static ag_tensor *random_op(rng *r, ag_tensor *a, ag_tensor *b) {
    switch (random_int(r, 0, 9)) {
    case 0: return ag_mul(0.5, ag_sin(a));
    case 1: return ag_mul(0.3, ag_tanh(ag_mul(a, b)));
    case 2: return ag_mul(0.5, ag_maximum(a, ag_add(b, 0.01)));
    case 3: return ag_minimum(ag_mul(0.8, a), 0.3);
    case 4: return ag_div(a, ag_add(2, ag_square(b)));
    case 5: return ag_mul(0.3, ag_logaddexp(a, b));
    case 6: return ag_mul(0.3, ag_sqrt(ag_add(1, ag_square(a))));
    case 7: return ag_mul(0.4, ag_sub(a, ag_count(b) < 8 ? ag_max(b, AG_ALL_AXES) : b));
    default: return ag_add(ag_mul(0.4, a), ag_mul(0.2, b));
    }
}

static void random_step(ag_list in, ag_tensor **out, void *user) {
    const recipe *how = user;
    rng r = {how->seed};
    ag_tensor *value[MOST_VALUES], *next[MOST_STATES];
    int count = 0;
    for (int k = 0; k < how->states; k++) value[count++] = ag_at(in.at[0], k);
    for (int k = 0; k < how->slices + PARAMETERS; k++) value[count++] = in.at[3 + k];
    value[count++] = ag_mul(1e-3, ag_cast(in.at[1], ag_dtype_of(in.at[0])));
    for (int k = 0; k < how->ops; k++, count++) {
        ag_tensor *a = value[random_int(&r, 0, count - 1)];
        value[count] = random_op(&r, a, value[random_int(&r, 0, count - 1)]);
    }
    /* A state may also become another one, a slice or a parameter, or stay as it is. */
    for (int k = 0; k < how->states; k++) {
        int64_t pick = random_int(&r, random_chance(&r, 0.3) ? 0 : count - how->ops, count - 1);
        next[k] = ag_broadcast_to(value[pick], ag_shape_of(value[0]));
    }
    out[0] = ag_stack((ag_list){next, how->states}, 0);
    out[1] = ag_add(in.at[1], 1);
    out[2] = ag_add(in.at[2], ag_sum(value[count - 1], AG_ALL_AXES));
    for (int k = 0; k < how->outputs; k++) out[3 + k] = value[random_int(&r, 0, count - 1)];
}

static ag_tensor *has_steps_left(ag_list in, void *user) { return (void)user, ag_lt(in.at[1], 0); }

/* A loop falls back on the plan of its step if a guard fails. Without that plan's steps, a right
 * result can come only from the machine code. Returns the number of loops that have it. */
static int remove_fallbacks(const ag_plan *plan) {
    int found = 0;
    for (int s = 0; s < plan->steps; s++) {
        const ag_frame *frame = &plan->step[s].frame;
        ag_flow *flow = frame->op ? ag_flow_of_call(frame) : NULL;
        if (flow && flow->machine) flow->plan[0]->steps = 0, flow->plan[0]->unrolled = NULL;
        if (flow) found += flow->machine ? 1 : remove_fallbacks(flow->plan[0]);
    }
    return found;
}

static tensors planned(ag_fn *f, ag_list in, int *machine_loops) {
    tensors out = {.count = ag_result_count(f)};
    ag_plan *plan = ag_own(ctx, ag_plan_of(ctx, f, in, NULL));
    cr_assert(plan, "%s", ag_message(ctx));
    if (machine_loops) *machine_loops += remove_fallbacks(plan);
    for (int k = 0; k < out.count; k++) out.at[k] = ag_tensor_new(ctx, plan->result[k]);
    ag_plan_run(plan, ctx, in.at, out.at);
    return out;
}

/* With `machine_loops`, no guard may fail. */
static void expect_as_interpreted(ag_fn *f, ag_list in, uint64_t seed, int *machine_loops) {
    cr_assert(setenv("AG_BACKEND", "interpreter", 1) == 0);
    tensors expected = planned(f, in, NULL);
    cr_assert(unsetenv("AG_BACKEND") == 0);
    tensors got = planned(f, in, machine_loops);
    double tolerance = ag_dtype_of(in.at[0]) == AG_F32 ? 2e-4 : 1e-12;
    for (int k = 0; k < got.count; k++)
        EXPECT_CLOSE(got.at[k], expected.at[k], tolerance, tolerance, "seed %d, result %d",
                     (int)seed, k);
}

static ag_tensor *random_operand(rng *r, ag_dtype dtype, int64_t first, int64_t lanes) {
    int64_t shape[] = {first, lanes};
    ag_ints axes = {shape + !first, (first > 0) + (lanes > 0)};
    return random_strides(r, random_tensor(r, ctx, dtype, axes, -1, 1));
}

/* Checks the value and the pullback of a scan or a while loop. */
static void check_seed(uint64_t seed, bool special, int *machine_loops) {
    rng r = {seed};
    ag_dtype dtype = seed % 2 ? AG_F32 : AG_F64;
    bool stops = seed % 5 == 0;
    recipe how = {seed, (int)RANDOM_ITEM(&r, ((int64_t[]){1, 1, 2, 3, 5, MOST_STATES})),
                  (int)random_int(&r, 1, 12), .lanes = 0};
    if (!stops) {
        how.slices = (int)random_int(&r, 0, SLICES);
        how.outputs = (int)random_int(&r, 0, OUTPUTS);
    }
    how.lanes = RANDOM_ITEM(&r, ((int64_t[]){0, 0, 0, 4, 7, 16, 37, 150}));
    int64_t steps = RANDOM_ITEM(&r, ((int64_t[]){1, 3, 8, 21, 70, how.lanes ? 40 : 300}));
    tensors in = joined(AG_LIST(random_operand(&r, dtype, how.states, how.lanes),
                                ag_integer(ctx, -steps), ag_ones(ctx, dtype, AG_SCALAR)),
                        AG_EMPTY);
    for (int k = 0; k < how.slices + PARAMETERS; k++)
        in.at[in.count++] =
            random_operand(&r, dtype, k < how.slices ? steps : 0, k % 2 ? 0 : how.lanes);
    if (special)
        in.at[3] =
            ag_where(ag_gt(in.at[3], 0.5), random_chance(&r, 0.5) ? NAN : INFINITY, in.at[3]);
    ag_fn *step = ag_function_n(ctx, random_step, 3 + how.outputs, &how);
    ag_fn *loop =
        stops ? ag_while(ag_function(ctx, has_steps_left, NULL), step, seed % 2 ? 1000 : INT64_MAX)
              : ag_scan(step, (ag_scan_options){3, how.slices, .steps = steps});
    expect_as_interpreted(loop, list_of(&in), seed, machine_loops);
    ag_ints wrt = AG_WRT(0, 3, in.count - 1);
    tensors results = call_all(loop, list_of(&in));
    for (int k = 0; k < results.count; k++) in.at[in.count++] = random_like(&r, results.at[k]);
    expect_as_interpreted(ag_vjp(loop, wrt), list_of(&in), seed, machine_loops);
}

enum { SEEDS = 120 };

Test(loops, machine_code_alone_gives_the_results_of_the_interpreter) {
    ctx = ag_ctx_new(NULL);
    if (!has_back_end()) cr_skip_test("there is no machine code");
    int machine_loops = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        ag_mark mark = ag_mark_now(ctx);
        check_seed(seed, false, &machine_loops);
        ag_collect(mark, AG_EMPTY);
    }
    cr_expect(machine_loops > 2 * SEEDS, "only %d loops became machine code", machine_loops);
}

Test(loops, special_values_give_the_results_of_the_interpreter) {
    ctx = ag_ctx_new(NULL);
    for (uint64_t seed = SEEDS; seed < SEEDS + 40; seed++) check_seed(seed, true, NULL);
}

/* (x, y; u; rate): a long chain that is affine in the state. */
static void damped(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *u = in.at[2], *x = ag_add(in.at[0], ag_mul(0.5, u)), *y = in.at[1];
    for (int k = 0; k < 12; k++) {
        x = ag_sub(x, ag_div(ag_mul(ag_sub(y, u), in.at[3]), ag_add(3, u)));
        y = ag_where(ag_gt(u, 0.1 * k - 0.5), ag_add(ag_mul(0.9, y), ag_mul(in.at[3], x)),
                     ag_neg(y));
        x = ag_mul(x, 0.8);
    }
    out[0] = x, out[1] = out[2] = y;
}

Test(loops, an_affine_step_keeps_its_results_and_its_range) {
    ctx = ag_ctx_new(NULL);
    rng r = {1};
    int machine_loops = 0;
    ag_fn *f = ag_scan(ag_function_n(ctx, damped, 3, NULL), (ag_scan_options){2, .scanned = 1});
    ag_tensor *u = random_operand(&r, AG_F64, 61, 0), *one = ag_ones(ctx, AG_F64, AG_SCALAR);
    ag_tensor *rate = ag_mul(0.1, one), *zero = ag_zeros_like(one);
    int *counted = has_back_end() ? &machine_loops : NULL;
    expect_as_interpreted(f, AG_LIST(one, one, u, rate), 0, counted);
    expect_as_interpreted(ag_vjp(f, AG_WRT(0, 2, 3)), AG_LIST(one, one, u, rate, one, one, u), 1,
                          counted);
    cr_expect(!counted || machine_loops == 3, "%d loops became machine code", machine_loops);
    /* The step's factors overflow, but the state stays 0. */
    expect_as_interpreted(f, AG_LIST(zero, zero, ag_zeros_like(u), ag_mul(1e200, one)), 2, NULL);
}

static void count_up(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] = ag_mul(in.at[0], 0.5);
    out[1] = ag_add(in.at[1], in.at[2]);
    out[2] = ag_gt(in.at[1], 0);
}

Test(loops, integers_stay_exact_past_the_range_of_the_real_type) {
    ctx = ag_ctx_new(NULL);
    ag_fn *f = ag_compile(
        ag_scan(ag_function_n(ctx, count_up, 3, NULL), (ag_scan_options){2, .scanned = 1}));
    const int64_t first[] = {-1, (1 << 24) - 1, ((int64_t)1 << 53) - 1};
    ag_tensor *terms = ag_from(ctx, AG_I64, AG_SHAPE(3), (int64_t[]){1, 1, 2});
    for (int k = 0; k < 6; k++) {
        ag_tensor *one = ag_ones(ctx, k % 2 ? AG_F32 : AG_F64, AG_SCALAR);
        tensors out = call_all(f, AG_LIST(one, ag_integer(ctx, first[k / 2]), terms));
        cr_expect(*(const int64_t *)ag_data(out.at[1]) == first[k / 2] + 4, "case %d", k);
        cr_expect(ag_item(ag_sum(out.at[2], AG_ALL_AXES)) == (k < 2 ? 1 : 3), "case %d", k);
    }
}
