/* Compiled functions: what they never freeze, how they use memory, and the shapes of their loops.
 */
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/plan_text.h"
#include "support/random.h"

#include <dirent.h>
#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

SUITE_WITH_CONTEXT(plans);

static ag_fn *compiled(ag_body *body, void *user) {
    return ag_compile(ag_function(ctx, body, user));
}

static ag_tensor *branch(ag_list in, void *user) {
    return (void)user, ag_item(in.at[0]) > 0 ? in.at[0] : ag_neg(in.at[0]);
}

static ag_tensor *plus_twice_captured(ag_list in, void *user) {
    return ag_add(in.at[0], ag_mul(user, 2));
}
static ag_tensor *plus_captured_item(ag_list in, void *user) {
    return ag_add(in.at[0], ag_item(user));
}

static ag_tensor *draw(ag_list in, void *user) {
    return ag_uniform(user ? user : in.at[0], AG_F64, AG_SHAPE(3), 0, 1);
}

Test(plans, nothing_is_frozen_silently) {
    double data = 1;
    ag_tensor *x = SCALAR(1), *wrapped = ag_wrap(ctx, AG_F64, AG_SCALAR, &data),
              *seed = ag_integer(ctx, 1);
    EXPECT_ERROR(ag_eval(compiled(branch, NULL), AG_LIST(x)), AG_ERROR_STATE, "under ag_compile");
    EXPECT_ERROR(ag_eval(compiled(plus_captured_item, wrapped), AG_LIST(x)), AG_ERROR_STATE,
                 "wrapped memory");
    EXPECT_ERROR(ag_eval(compiled(draw, seed), AG_LIST(x)), AG_ERROR_STATE,
                 "make the seed an input");
    ag_tensor *watched = ag_watch(ag_tape_begin(ctx), x);
    EXPECT_ERROR(ag_eval(compiled(plus_twice_captured, watched), AG_LIST(x)), AG_ERROR_STATE,
                 "captures a tracked");

    ag_fn *random = compiled(draw, NULL);
    for (int k = 0; k < 2; k++)
        EXPECT_SAME(ag_eval(random, AG_LIST(ag_integer(ctx, k))),
                    draw(AG_LIST(ag_integer(ctx, k)), NULL));
}

Test(plans, a_write_into_a_captured_tensor_is_seen) {
    ag_tensor *captured = SCALAR(1), *x = SCALAR(10);
    ag_fn *derived = compiled(plus_twice_captured, captured),
          *read = compiled(plus_captured_item, captured);
    for (int k = 0; k < 3; k++) {
        ag_write(captured, SCALAR(k));
        EXPECT_SAME(ag_eval(derived, AG_LIST(x)), SCALAR(10 + 2 * k));
        EXPECT_SAME(ag_eval(read, AG_LIST(x)), SCALAR(10 + k));
    }
}

static ag_tensor *counted_cube(ag_list in, void *user) {
    ++*(int *)user;
    return ag_sum(ag_pow(in.at[0], 3), AG_ALL_AXES);
}

Test(plans, one_recording_for_each_signature) {
    int recordings = 0;
    ag_fn *f = compiled(counted_cube, &recordings);
    ag_tensor *x = MATRIX(2, 1, 2, 3, 4);
    ag_tensor *inputs[] = {x, ag_transpose(x, 0, 1), ag_reshape(x, AG_SHAPE(4)),
                           ag_cast(x, AG_F32)};
    for (int k = 0; k < 12; k++) cr_expect_eq(ag_item(ag_eval(f, AG_LIST(inputs[k % 4]))), 100);
    cr_expect_eq(recordings, 4);
    EXPECT_SAME(ag_eval(ag_grad(f, AG_WRT(0)), AG_LIST(x)), MATRIX(2, 3, 12, 27, 48));
    EXPECT_SAME(ag_eval(ag_compile(ag_vmap(f, AG_INTS(0))), AG_LIST(x)), REALS(9, 91));
}

static void swap_and_pick(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] = ag_flip(in.at[1], 0);
    out[1] = in.at[0];
    out[2] = ag_gather(in.at[0], in.at[2], 0);
}

Test(plans, slots_may_be_strided_or_overlap_the_inputs) {
    ag_fn *eager = ag_function_n(ctx, swap_and_pick, 3, NULL), *both[] = {eager, ag_compile(eager)};
    for (int k = 0; k < 2; k++) {
        ag_tensor *a = REALS(1, 2), *b = REALS(3, 4), *index = INTEGERS(1),
                  *swapped[] = {a, b, NULL};
        ag_call(both[k], AG_LIST(a, b, index), AG_OUT(swapped));
        EXPECT_SAME(ag_cat((ag_list){swapped, 3}, 0), REALS(4, 3, 1, 2, 2));
        ag_tensor *matrix = MATRIX(2, 0, 0, 0, 0), *columns = ag_transpose(matrix, 0, 1);
        ag_tensor *strided[] = {ag_at(columns, 0), ag_at(columns, 1), AG_SKIP};
        ag_call(both[k], AG_LIST(a, b, index), AG_OUT(strided));
        EXPECT_SAME(matrix, MATRIX(2, 2, 4, 1, 3));
        EXPECT_ERROR(ag_call(both[k], AG_LIST(a, b, INTEGERS(2)), AG_OUT(strided)), AG_ERROR_INDEX,
                     "index 2");
        EXPECT_SAME(matrix, MATRIX(2, NAN, NAN, NAN, NAN));
        ag_tensor *twice[] = {a, a, NULL};
        EXPECT_ERROR(ag_call(both[k], AG_LIST(b, b, index), AG_OUT(twice)), AG_ERROR_ARGUMENT,
                     "overlap");
    }
}

/* Differences of neighbours along each axis, whose gradient adds shifted parts into one buffer. */
static ag_tensor *roughness(ag_list in, void *user) {
    ag_tensor *x = in.at[0], *total = SCALAR(0);
    int64_t shift = *(int64_t *)user;
    for (int d = 0; d < ag_rank(x); d++) {
        ag_tensor *step =
            ag_sub(ag_slice(x, d, shift, INT64_MAX, 1), ag_sin(ag_slice(x, d, 0, -shift, 1)));
        total = ag_add(total, ag_sum(ag_square(step), AG_ALL_AXES));
    }
    return total;
}

static ag_tensor *regression(ag_list in, void *user) {
    (void)user;
    return ag_mean(ag_softplus(ag_matmul(in.at[1], in.at[0])), AG_ALL_AXES);
}

static void expect_plan_equals_eager(ag_fn *f, ag_list in, const char *what) {
    ag_tensor *expected = ag_eval(f, in);
    double tolerance = ag_dtype_of(expected) == AG_F32 ? 2e-5 : 1e-12;
    EXPECT_CLOSE(ag_eval(ag_compile(f), in), expected, 0, tolerance * largest_part(expected), "%s",
                 what);
}

Test(plans, overlapping_writes_and_matrix_loops_on_threads) {
    rng r = {1};
    ag_ints shapes[] = {AG_SHAPE(300001), AG_SHAPE(701, 503), AG_SHAPE(50, 60, 70)};
    for (int k = 0; k < 3; k++)
        for (int64_t shift = 1; shift < shapes[k].at[0] && shift < 200000; shift *= 47) {
            ag_tensor *x = random_tensor(&r, ctx, AG_F64, shapes[k], -1, 1);
            ag_fn *f = ag_grad(ag_function(ctx, roughness, &shift), AG_WRT(0));
            expect_plan_equals_eager(f, AG_LIST(x), say("shape %d, shift %ld", k, shift).text);
        }
    for (ag_dtype dtype = AG_F32; dtype <= AG_F64; dtype++) {
        ag_tensor *w = random_tensor(&r, ctx, dtype, AG_SHAPE(37), -1, 1);
        ag_tensor *x =
            ag_narrow(random_tensor(&r, ctx, dtype, AG_SHAPE(9001, 40), -1, 1), 1, 2, 37);
        expect_plan_equals_eager(ag_hvp(ag_function(ctx, regression, NULL), AG_WRT(0)),
                                 AG_LIST(w, x, w), "hvp");
    }
}

static void weighted_sums(ag_list in, ag_tensor **out, void *user) {
    ag_tensor *weights = ag_full(ctx, AG_F32, AG_SHAPE(2), *(double *)user);
    out[0] = ag_matmul(weights, in.at[0]);
    out[1] = ag_matmul(ag_transpose(in.at[0], 0, 1), weights);
}

Test(plans, a_constant_factor_of_a_product_stays_inside_its_sum) {
    ag_tensor *x = ag_cast(MATRIX(2, 0x1p127, 0, 0x1p127, 2), AG_F32);
    double weights[] = {0.5, 0, INFINITY};
    ag_tensor *expected[] = {REALS(0x1p127, 1), REALS(0, 0), REALS(INFINITY, NAN)};
    for (int k = 0; k < 3; k++) {
        ag_tensor *out[2] = {0};
        ag_call(ag_compile(ag_function_n(ctx, weighted_sums, 2, &weights[k])), AG_LIST(x),
                AG_OUT(out));
        for (int j = 0; j < 2; j++) EXPECT_SAME(out[j], ag_cast(expected[k], AG_F32));
    }
}

static ag_tensor *angle(ag_list in, void *user) { return (void)user, ag_atan2(in.at[0], in.at[1]); }

Test(plans, an_infinite_side_hides_no_nan_from_the_slope_of_atan2) {
    ag_tensor *a = REALS(NAN, -INFINITY, INFINITY, 0), *b = REALS(INFINITY, NAN, 1, 0);
    for (int k = 0; k < 2; k++) {
        ag_fn *eager = ag_jvp(ag_function(ctx, angle, NULL), AG_WRT(k));
        ag_list in = AG_LIST(a, b, ag_ones_like(a));
        EXPECT_SAME(ag_eval(eager, in), REALS(NAN, NAN, 0, 0));
        EXPECT_SAME(ag_eval(ag_compile(eager), in), REALS(NAN, NAN, 0, 0));
    }
}

Test(plans, a_fused_run_needs_a_few_tiles_and_no_allocation) {
    ag_tensor *x = ag_linspace(ctx, AG_F64, 0, 1, 1000000), *out[] = {SCALAR(0), ag_zeros_like(x)};
    ag_fn *f = ag_compile(ag_value_and_grad(ag_function(ctx, roughness, &(int64_t){1}), AG_WRT(0)));
    ag_reset_peak(ctx);
    size_t before = ag_memory(ctx).live_bytes;
    ag_call(f, AG_LIST(x), AG_OUT(out));
    ag_usage first = ag_memory(ctx);
    cr_expect_lt(first.peak_bytes - before, 200000);
    ag_call(f, AG_LIST(x), AG_OUT(out));
    cr_expect_eq(ag_memory(ctx).allocations, first.allocations);
    cr_expect_eq(ag_memory(ctx).live_bytes, first.live_bytes);
}

static ag_tensor *unrolled(ag_list in, void *user) {
    (void)user;
    ag_tensor *y = ag_at(in.at[0], 0);
    for (int64_t i = 0; i < ag_count(in.at[0]); i++)
        y = ag_add(ag_sin(y), ag_mul(ag_at(in.at[0], i), y));
    return y;
}

/* Quadratic planning would take minutes at this size. */
Test(plans, a_long_unrolled_loop, .timeout = 60) {
    ag_fn *f = ag_grad(ag_function(ctx, unrolled, NULL), AG_WRT(0));
    expect_plan_equals_eager(f, AG_LIST(ag_linspace(ctx, AG_F64, 0.1, 0.2, 40000)), "unrolled");
}

typedef struct {
    ag_fn *f;
    ag_tensor *w, *x, *expected;
    int wrong;
} worker;

static void *work(void *argument) {
    worker *self = argument;
    ag_ctx *own = ag_ctx_new(NULL);
    ag_tensor *w = ag_share(own, self->w), *x = ag_share(own, self->x),
              *expected = ag_share(own, self->expected);
    ag_mark mark = ag_mark_now(own);
    for (int k = 0; k < 300; k++) {
        self->wrong += !ag_allclose(ag_eval(self->f, AG_LIST(w, x)), expected, 1e-12, 1e-14);
        ag_collect(mark, AG_EMPTY);
    }
    ag_ctx_free(own);
    return NULL;
}

Test(plans, threads_share_a_plan_and_its_inputs) {
    rng r = {2};
    ag_fn *eager = ag_grad(ag_function(ctx, regression, NULL), AG_WRT(0)), *f = ag_compile(eager);
    ag_tensor *x = random_tensor(&r, ctx, AG_F64, AG_SHAPE(100, 8), -1, 1);
    worker workers[8];
    pthread_t threads[8];
    for (int k = 0; k < 8; k++) {
        ag_tensor *w = random_tensor(&r, ctx, AG_F64, AG_SHAPE(8), -1, 1);
        workers[k] = (worker){f, w, x, ag_eval(eager, AG_LIST(w, x)), 0};
    }
    for (int k = 0; k < 8; k++) pthread_create(&threads[k], NULL, work, &workers[k]);
    for (int k = 0; k < 8; k++) {
        pthread_join(threads[k], NULL);
        cr_expect_eq(workers[k].wrong, 0);
    }
}

static void expect_plan_text(ag_fn *f, ag_tensor *x, ag_plan_format format, const char *words) {
    char *text = plan_text(f, AG_LIST(x), format);
    cr_expect_eq(ag_status(ctx), AG_OK);
    cr_expect(strstr(text, words), "no %s in\n%s", words, text);
    free(text);
}

Test(plans, printing) {
    ag_fn *f = ag_compile(ag_value_and_grad(ag_function(ctx, roughness, &(int64_t){1}), AG_WRT(0)));
    ag_tensor *x = ag_named(ag_linspace(ctx, AG_F64, 0, 1, 5), "a\"b\\&");
    expect_plan_text(f, x, AG_PLAN_TEXT, "in0: f64[5] a\"b\\&\n");
    expect_plan_text(f, x, AG_PLAN_TEXT, "= sin, sin'(in0): f64[4]");
    expect_plan_text(f, x, AG_PLAN_GRAPHVIZ, "f64[5] a\\\"b\\\\&amp;\"];");
    expect_plan_text(f, x, AG_PLAN_GRAPHVIZ, "in0 -> v0;");
    EXPECT_ERROR(ag_print_plan(stdout, ag_function(ctx, branch, NULL), AG_LIST(x), AG_PLAN_TEXT),
                 AG_ERROR_ARGUMENT, "not from ag_compile");
}

BODY(damped, ag_sin(ag_add(in.at[0], in.at[1])))
BODY(scan_of_rows, ag_eval(user, AG_LIST(ag_at(in.at[0], 0), in.at[0])))

Test(plans, the_text_shows_the_step_of_a_scan) {
    ag_fn *scan = ag_scan(FN(damped), (ag_scan_options){1, .scanned = 1});
    ag_tensor *x = ag_zeros(ctx, AG_F64, AG_SHAPE(30, 5000));
    expect_plan_text(compiled(scan_of_rows, scan), x, AG_PLAN_TEXT, "\n        its step: plan of");
    expect_plan_text(compiled(scan_of_rows, scan), x, AG_PLAN_TEXT, " = sin(");
}

BODY(flat_exp, ag_reshape(ag_exp(in.at[0]), AG_SHAPE(-1)))

Test(plans, the_text_shows_shapes_and_times) {
    ag_tensor *x = ag_zeros(ctx, AG_F64, AG_SHAPE(30, 5000));
    expect_plan_text(compiled(flat_exp, NULL), x, AG_PLAN_TEXT, ": f64[150000]\n");
    expect_plan_text(compiled(flat_exp, NULL), x, AG_PLAN_TIMED, " us\n");
    ag_list tracked = AG_LIST(ag_watch(ag_tape_begin(ctx), x));
    EXPECT_ERROR(ag_print_plan(stdout, compiled(flat_exp, NULL), tracked, AG_PLAN_TIMED),
                 AG_ERROR_STATE, "cannot be timed");
}

BODY(selected, ag_sum(ag_index_select(in.at[0], in.at[1], 0), AG_ALL_AXES))
BODY(added_at, ag_sum(ag_index_add(in.at[0], in.at[1], in.at[0], 0), AG_ALL_AXES))
BODY(classified, ag_cross_entropy(in.at[0], in.at[1]))

Test(plans, an_error_reads_as_the_eager_one) {
    ag_tensor *table = ag_named(ag_zeros(ctx, AG_F64, AG_SHAPE(3, 16)), "table");
    ag_list in = AG_LIST(table, ag_named(INTEGERS(0, 99, 1), "rows"));
    ag_body *bodies[] = {selected, added_at, classified};
    for (int k = 0; k < 6; k++) {
        ag_fn *f = k % 2 ? ag_grad(FN(bodies[k / 2]), AG_WRT(0)) : FN(bodies[k / 2]);
        ag_fn *plan = ag_compile(f);
        ag_eval(f, in);
        phrase eager = say("%s", ag_message(ctx));
        cr_expect(strstr(eager.text, "\"rows\" is i64[3]"), "%s", eager.text);
        ag_clear_error(ctx);
        EXPECT_ERROR(ag_eval(plan, in), AG_ERROR_INDEX, eager.text);
    }
}

static int threads_in_process(void) {
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (const struct dirent *task; tasks && (task = readdir(tasks));)
        count += task->d_name[0] != '.';
    if (tasks) closedir(tasks);
    return count;
}

/* OpenMP keeps the threads that it has started, so each test needs its own process. */
static void expect_a_later_call_to_start_threads(ag_body *body, int threads) {
    if (!threads_in_process() || omp_get_thread_limit() < threads)
        cr_skip_test("threads cannot be started and counted");
    omp_set_num_threads(1);
    ag_tensor *index = ag_arange(ctx, AG_I64, 0, 4000, 1);
    ag_list in = AG_LIST(ag_copy(ag_ones(ctx, AG_F64, AG_SHAPE(4000, 64))), index);
    ag_fn *f = compiled(body, NULL);
    ag_tensor *alone = ag_eval(f, in);
    int before = threads_in_process();
    omp_set_num_threads(threads);
    ag_tensor *together = ag_eval(f, in);
    cr_expect_eq(threads_in_process(), before + threads - 1);
    EXPECT_CLOSE(together, alone, 0, 0, "on %d threads", threads);
}

BODY(doubled_rows, ag_index_add(in.at[0], in.at[1], in.at[0], 0))

Test(plans, a_loop_uses_the_threads_of_its_call) {
    expect_a_later_call_to_start_threads(flat_exp, 5);
}

Test(plans, a_scatter_uses_the_threads_of_its_call) {
    if (omp_get_num_procs() < 2) cr_skip_test("there is one processor");
    expect_a_later_call_to_start_threads(doubled_rows, 2);
}
