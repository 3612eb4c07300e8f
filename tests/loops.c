/* Checkpoints and scans, against the plain and the unrolled function. */
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/nestings.h"
#include "support/program.h"

SUITE_WITH_CONTEXT(loops);

Test(loops, a_checkpoint_of_a_random_program_changes_no_result) {
    static const char *const stages[] = {"r", "rc", "f", "rfc", "frc", "rr", "rrc", "mrc", "rm"};
    for (uint64_t seed = 0; seed < 40; seed++) {
        ag_mark mark = ag_mark_now(ctx);
        program p = random_program(ctx, seed, (program_options){AG_F64, 8, .smooth = true});
        ag_fn *f = program_function(&p);
        for (size_t k = 0; k < sizeof stages / sizeof *stages; k++)
            EXPECT_NO_DIFFERENCE(nesting_difference(ag_checkpoint(f), f, program_inputs(&p),
                                                    program_wrt(&p), stages[k], 1e-10));
        program_free(&p);
        ag_collect(mark, AG_EMPTY);
    }
}

/* (h, late, count; u, index; w, rate) -> (h, late, count; energy, sign). `late` depends on the
 * first h only from the second step on. */
enum { CARRIED = 3, SCANNED = 2, INPUTS = 7, RESULTS = 5 };
static void cell(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *h = in.at[0], *late = in.at[1], *count = in.at[2];
    ag_tensor *drive = ag_mul(in.at[3], ag_index_select(h, in.at[4], 0));
    out[0] = ag_tanh(ag_add(ag_matmul(in.at[5], h), ag_mul(drive, in.at[6])));
    out[1] = ag_add(ag_mul(0.5, late), ag_sum(ag_square(h), AG_ALL_AXES));
    out[2] = ag_add(count, 1);
    out[3] = ag_div(ag_mul(late, drive), out[2]);
    out[4] = ag_gt(count, 2);
}

static void unrolled(ag_list in, ag_tensor **out, void *user) {
    ag_tensor *x[INPUTS], *rows[2][128];
    int steps = (int)ag_size(in.at[CARRIED], 0);
    memcpy(x, in.at, sizeof x);
    for (int t = 0; t < steps; t++) {
        for (int k = CARRIED; k < CARRIED + SCANNED; k++) x[k] = ag_at(in.at[k], t);
        cell((ag_list){x, INPUTS}, out, user);
        memcpy(x, out, CARRIED * sizeof *x);
        for (int k = 0; k < 2; k++) rows[k][t] = out[CARRIED + k];
    }
    for (int k = 0; k < 2; k++) out[CARRIED + k] = ag_stack((ag_list){rows[k], steps}, 0);
}

static ag_list cell_inputs(rng *r, ag_dtype dtype, int64_t steps, ag_tensor **in) {
    in[0] = random_tensor(r, ctx, dtype, AG_SHAPE(3), -1, 1);
    in[1] = random_tensor(r, ctx, dtype, AG_SCALAR, -1, 1);
    in[2] = ag_integer(ctx, 0);
    in[3] = random_tensor(r, ctx, dtype, AG_SHAPE(steps, 3), -1, 1);
    in[4] = random_tensor(r, ctx, AG_I64, AG_SHAPE(steps, 1), 0, 3);
    in[5] = random_tensor(r, ctx, dtype, AG_SHAPE(3, 3), -0.6, 0.6);
    in[6] = ag_number(ctx, 0.7);
    for (int k = 0; k < 6; k += 1 + (k == 1)) in[k] = random_strides(r, in[k]);
    return (ag_list){in, INPUTS};
}

static ag_fn *scanned_cell(int64_t segment) {
    return ag_scan(ag_function_n(ctx, cell, RESULTS, NULL),
                   (ag_scan_options){CARRIED, SCANNED, .segment = segment});
}

Test(loops, a_scan_is_its_unrolled_loop_in_every_nesting) {
    rng r = {1};
    ag_tensor *in[INPUTS];
    ag_fn *plain = ag_function_n(ctx, unrolled, RESULTS, NULL);
    EXPECT_NO_DIFFERENCE(any_nesting_difference(
        scanned_cell(0), plain, cell_inputs(&r, AG_F64, 7, in), AG_WRT(0, 1, 3, 5), 3, 1e-12));
    EXPECT_NO_DIFFERENCE(any_nesting_difference(ag_checkpoint(scanned_cell(2)), plain,
                                                cell_inputs(&r, AG_F64, 4, in), AG_WRT(6), 2,
                                                1e-12));
}

Test(loops, any_length_segment_and_varied_input) {
    static const char *const stages[] = {"r", "rc", "fc", "rfc"};
    rng r = {2};
    ag_tensor *in[INPUTS];
    ag_fn *plain = ag_function_n(ctx, unrolled, RESULTS, NULL);
    for (int round = 0; round < 40; round++) {
        bool single = round % 4 == 0;
        ag_list x = cell_inputs(&r, single ? AG_F32 : AG_F64, round < 36 ? 1 + round / 2 : 100, in);
        ag_fn *f = scanned_cell(RANDOM_ITEM(&r, ((int64_t[]){0, 0, 1, 3, 70, 1000})));
        ag_ints wrt = AG_WRT(RANDOM_ITEM(&r, ((int64_t[]){0, 1, 3, 5})));
        for (int k = 0; k < 4; k++)
            EXPECT_NO_DIFFERENCE(
                nesting_difference(f, plain, x, wrt, stages[k], single ? 1e-4 : 1e-12));
    }
}

Test(loops, no_steps_give_the_first_state_and_empty_outputs) {
    rng r = {3};
    ag_tensor *in[INPUTS];
    ag_fn *both[] = {scanned_cell(0), ag_compile(scanned_cell(0))};
    for (int k = 0; k < 2; k++) {
        ag_tensor *out[RESULTS] = {0};
        ag_call(both[k], cell_inputs(&r, AG_F64, 0, in), AG_OUT(out));
        EXPECT_SAME(out[0], in[0]);
        EXPECT_SAME(out[3], ag_zeros(ctx, AG_F64, AG_SHAPE(0, 3)));
    }
}

BODY(drift, ag_add(in.at[0], ag_mul(1e-5, ag_sin(ag_mul(in.at[0], in.at[1])))))
BODY(summed, ag_sum(ag_eval(user, in), AG_ALL_AXES))

static ag_fn *gradient_of(ag_fn *f) { return ag_grad(ag_function(ctx, summed, f), AG_WRT(1)); }

/* The most memory that a first call takes, in a context of its own. */
static size_t peak_of(ag_fn *f, ag_list in, ag_tensor **result) {
    ag_ctx *own = ag_ctx_new(NULL);
    ag_tensor *y = ag_eval(f, AG_LIST(ag_share(own, in.at[0]), ag_share(own, in.at[1])));
    cr_expect_not_null(y, "%s", ag_message(own));
    size_t peak = ag_memory(own).peak_bytes;
    *result = ag_share(ctx, y);
    ag_ctx_free(own);
    return peak;
}

Test(loops, memory_grows_as_the_root_of_the_steps) {
    ag_list in = AG_LIST(ag_linspace(ctx, AG_F64, 0.1, 1, 64), SCALAR(1.5));
    ag_tensor *found[2];
    for (int compiled = 0; compiled < 2; compiled++) {
        size_t peak[2];
        for (int k = 0; k < 2; k++) {
            ag_fn *f =
                gradient_of(ag_scan(FN(drift), (ag_scan_options){1, .steps = k ? 100000 : 1000}));
            peak[k] = peak_of(compiled ? ag_compile(f) : f, in, &found[compiled]);
        }
        cr_expect_lt(peak[1], 11 * peak[0]);
        cr_expect_lt(peak[1], sizeof(double) * 100000 * 64 / 25);
    }
    EXPECT_CLOSE(found[1], found[0], 1e-11, 0, "100,000 steps");
}

/* Applies `user` 16 times. */
static ag_tensor *stacked(ag_list in, void *user) {
    ag_tensor *x = in.at[0];
    for (int k = 0; k < 16; k++) x = ag_eval(user, AG_LIST(x, in.at[1]));
    return x;
}

BODY(layer, ag_tanh(ag_matmul(in.at[0], in.at[1])))

Test(loops, checkpoints_save_memory_eagerly_and_in_a_plan) {
    rng r = {4};
    ag_list in =
        AG_LIST(random_tensor(&r, ctx, AG_F64, AG_SHAPE(4096, 4), -1, 1), ag_eye(ctx, AG_F64, 4));
    ag_fn *block = ag_function(ctx, stacked, FN(layer));
    ag_fn *plain = gradient_of(ag_function(ctx, stacked, block));
    ag_fn *saving = gradient_of(ag_function(ctx, stacked, ag_checkpoint(block)));
    for (int compiled = 0; compiled < 2; compiled++) {
        ag_tensor *expected, *got;
        size_t all = peak_of(compiled ? ag_compile(plain) : plain, in, &expected);
        size_t some = peak_of(compiled ? ag_compile(saving) : saving, in, &got);
        cr_expect_lt(some, all / 5, "%zu of %zu bytes", some, all);
        EXPECT_CLOSE(got, expected, 1e-10, 0, "compiled: %d", compiled);
    }
}

BODY(plus_parameter, ag_add(in.at[0], ag_mul(0.1, in.at[1])))

Test(loops, a_long_sum_of_gradients_in_single_precision_stays_accurate) {
    ag_fn *f = gradient_of(ag_scan(FN(plus_parameter), (ag_scan_options){1, .steps = 100000}));
    ag_tensor *one = ag_ones(ctx, AG_F32, AG_SCALAR);
    cr_expect_float_eq(ag_item(ag_eval(f, AG_LIST(one, one))), 1e4, 0.01);
    cr_expect_float_eq(ag_item(ag_eval(ag_compile(f), AG_LIST(one, one))), 1e4, 0.01);
}

static int forcing(const double *t, double *y, void *user) {
    *y = *t + 1;
    return *t > *(double *)user;
}

/* (x, t) -> (x forcing(t), t + 1) */
static void forced(ag_list in, ag_tensor **out, void *user) {
    out[0] = ag_mul(in.at[0], ag_eval(user, AG_LIST(in.at[1])));
    out[1] = ag_add(in.at[1], 1);
}

Test(loops, a_scan_asks_for_no_derivative_of_its_clock_and_stops_at_a_failure) {
    double end = 10;
    ag_fn *table =
        ag_extern(ctx, (ag_extern_callbacks){.inputs = 1, .value = forcing, .user = &end});
    ag_fn *f = ag_scan(ag_function_n(ctx, forced, 2, table), (ag_scan_options){2, .steps = 5});
    ag_list in = AG_LIST(SCALAR(2), SCALAR(0), SCALAR(1));
    for (int compiled = 0; compiled < 2; compiled++) {
        ag_fn *reverse = ag_grad(f, AG_WRT(0)), *forward = ag_jvp(f, AG_WRT(0));
        if (compiled) reverse = ag_compile(reverse), forward = ag_compile(forward);
        ag_tensor *out[4] = {0};
        end = 10;
        EXPECT_SAME(ag_eval(reverse, (ag_list){in.at, 2}), SCALAR(120));
        ag_call(forward, in, AG_OUT(out));
        EXPECT_SAME(out[2], SCALAR(120));
        end = 2;
        EXPECT_ERROR(ag_eval(reverse, (ag_list){in.at, 2}), AG_ERROR_EXTERNAL, "returned 1");
    }
}

BODY(times_captured, ag_mul(in.at[0], user))

/* `user` says whether the capturing body is scanned, or else a checkpoint. */
static ag_tensor *capturing(ag_list in, void *user) {
    ag_fn *f = ag_function(ctx, times_captured, in.at[0]);
    return ag_eval(user ? ag_scan(f, (ag_scan_options){1, .steps = 4}) : ag_checkpoint(f),
                   AG_LIST(SCALAR(1)));
}

Test(loops, a_captured_tensor_is_followed_if_plain_and_refused_if_tracked) {
    ag_tensor *factor = REALS(2, 3), *x = REALS(1, 1);
    ag_fn *f = ag_compile(
        ag_scan(ag_function(ctx, times_captured, factor), (ag_scan_options){1, .steps = 4}));
    EXPECT_SAME(ag_eval(f, AG_LIST(x)), REALS(16, 81));
    ag_write(factor, SCALAR(-1));
    EXPECT_SAME(ag_eval(f, AG_LIST(x)), x);
    for (int scanned = 0; scanned < 2; scanned++) {
        f = ag_grad(ag_function(ctx, capturing, scanned ? ctx : NULL), AG_WRT(0));
        EXPECT_ERROR(ag_eval(f, AG_LIST(SCALAR(2))), AG_ERROR_STATE, "captures a tracked tensor");
        EXPECT_ERROR(ag_eval(ag_compile(f), AG_LIST(SCALAR(2))), AG_ERROR_STATE,
                     "captures a tracked");
    }
}

BODY(doubling, ag_cat(AG_LIST(in.at[0], in.at[0]), 0))
BODY(of_its_own_length, ag_zeros(ctx, AG_F64, AG_SHAPE((int64_t)ag_item(in.at[0]))))

Test(loops, bad_arguments) {
    ag_fn *step = FN(drift);
    ag_tensor *x = REALS(1, 2);
    EXPECT_ERROR(ag_scan(step, (ag_scan_options){.steps = -1}), AG_ERROR_ARGUMENT, "negative");
    EXPECT_ERROR(ag_scan(step, (ag_scan_options){.carried = 2}), AG_ERROR_ARGUMENT,
                 "too few for a state of 2");
    ag_fn *two = ag_scan(step, (ag_scan_options){.scanned = 2});
    EXPECT_ERROR(ag_eval(two, AG_LIST(x)), AG_ERROR_ARGUMENT, "1 inputs are too few");
    EXPECT_ERROR(ag_eval(two, AG_LIST(x, REALS(1, 2, 3))), AG_ERROR_SHAPE, "scanned input 1 needs");
    EXPECT_ERROR(ag_eval(two, AG_LIST(SCALAR(1), x)), AG_ERROR_SHAPE, "scanned input 0 needs");
    ag_fn *growing = ag_scan(FN(doubling), (ag_scan_options){1, .steps = 9});
    const char *words = "ag_scan: the step changes result 0 from f64[2] to f64[4]";
    EXPECT_ERROR(ag_eval(growing, AG_LIST(x)), AG_ERROR_SHAPE, words);
    EXPECT_ERROR(ag_eval(ag_compile(growing), AG_LIST(x)), AG_ERROR_SHAPE, words);
    EXPECT_ERROR(ag_eval(ag_scan(FN(of_its_own_length), (ag_scan_options){.scanned = 1}),
                         AG_LIST(REALS(2, 4))),
                 AG_ERROR_SHAPE, words);
}
