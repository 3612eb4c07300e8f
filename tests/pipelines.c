/* Steps that run slab by slab: their plans, and their results beside those of eager calls. */
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/plan_text.h"
#include "support/random.h"
#include "support/routes.h"

#include <omp.h>
#include <stdlib.h>

SUITE_WITH_CONTEXT(pipelines);

enum { WIDTH = 32, NODES = 50 };
enum { FEATURES, WEIGHTS, TABLE, INDICES };

static tensors inputs_of(ag_dtype dtype, int64_t rows) {
    rng r = {(uint64_t)rows};
    ag_tensor *indices = ag_floor(random_tensor(&r, ctx, AG_F64, AG_SHAPE(rows), -NODES, NODES));
    return joined(AG_LIST(random_tensor(&r, ctx, dtype, AG_SHAPE(rows, WIDTH), -1, 1),
                          random_tensor(&r, ctx, dtype, AG_SHAPE(WIDTH, WIDTH), -0.3, 0.3),
                          random_tensor(&r, ctx, dtype, AG_SHAPE(NODES, WIDTH), -1, 1),
                          ag_cast(indices, AG_I64)),
                  AG_EMPTY);
}

static int occurrences(ag_fn *f, ag_list in, const char *words) {
    return occurrences_in_plan(ag_compile(f), in, words);
}

static int64_t workspace_of(ag_fn *f, ag_list in) {
    char *text = plan_text(ag_compile(f), in, AG_PLAN_TEXT);
    int64_t bytes = strtoll(strstr(text, "workspace of ") + strlen("workspace of "), NULL, 10);
    free(text);
    return bytes;
}

/* The plan is close to the eager call, and gives the same bits on any number of threads. */
static void expect_as_eager(ag_fn *f, ag_list in, int seed) {
    ag_fn *compiled = ag_compile(f);
    double tolerance = ag_dtype_of(in.at[0]) == AG_F32 ? 2e-4 : 1e-11;
    omp_set_num_threads(5);
    tensors expected = call_all(f, in), got = call_all(compiled, in);
    for (int k = 0; k < got.count; k++)
        EXPECT_CLOSE(got.at[k], expected.at[k], 0, tolerance * largest_part(expected.at[k]),
                     "seed %d, result %d", seed, k);
    for (int threads = 1; threads < 5; threads++) {
        omp_set_num_threads(threads);
        tensors again = call_all(compiled, in);
        for (int k = 0; k < got.count; k++)
            EXPECT_CLOSE(again.at[k], got.at[k], 0, 0, "seed %d, %d threads", seed, threads);
    }
}

static ag_tensor *network(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[FEATURES], *w = in.at[WEIGHTS], *b = ag_at(in.at[TABLE], 0);
    return AG_MATH(mean(square(matmul(tanh(matmul(tanh(matmul(x, w) + b), w) - b), w))), x, w, b);
}

Test(pipelines, a_gradient_over_many_rows_is_one_pipeline_in_little_memory) {
    ag_fn *f = ag_value_and_grad(FN(network), AG_WRT(WEIGHTS, TABLE));
    tensors few = inputs_of(AG_F32, 200), many = inputs_of(AG_F32, 20011);
    tensors more = inputs_of(AG_F32, 200110);
    cr_expect_eq(occurrences(f, list_of(&few), "pipeline of"), 0);
    cr_expect_eq(occurrences(f, list_of(&many), "pipeline of"), 1);
    cr_expect_lt(workspace_of(f, list_of(&more)) / omp_get_num_procs(), 1 << 20);
    expect_as_eager(f, list_of(&many), 0);
}

Test(pipelines, products_share_their_packed_operand) {
    tensors in = inputs_of(AG_F64, 12);
    in.at[FEATURES] = ag_broadcast_to(ag_ones(ctx, AG_F64, AG_SHAPE(1)), AG_SHAPE(12, WIDTH));
    in.at[FEATURES] = ag_cumsum(in.at[FEATURES], 0);
    in.at[WEIGHTS] = ag_transpose(in.at[WEIGHTS], 0, 1);
    cr_expect_eq(occurrences(FN(network), list_of(&in), "= pack("), 1);
    expect_as_eager(FN(network), list_of(&in), 0);
}

static ag_tensor *softmax_of_columns(ag_list in, void *user) {
    (void)user;
    return ag_softmax(ag_add(ag_transpose(in.at[0], 0, 1), 1), 1);
}

Test(pipelines, slabs_do_not_share_the_cache_lines_of_a_transposed_matrix) {
    ag_tensor *x = ag_zeros(ctx, AG_F32, AG_SHAPE(32768, 64));
    cr_expect_eq(occurrences(FN(softmax_of_columns), AG_LIST(x), "pipeline of"), 0);
}

static ag_tensor *depthwise(ag_list in, void *user) {
    (void)user;
    ag_conv_options options = {.padding = {1, 1}, .groups = ag_size(in.at[0], 1)};
    return ag_tanh(ag_conv2d(in.at[0], in.at[1], options));
}

Test(pipelines, a_slab_gives_each_group_of_a_convolution_many_pixels) {
    ag_tensor *kernel = ag_ones(ctx, AG_F32, AG_SHAPE(128, 1, 3, 3));
    for (int64_t side = 7; side <= 42; side *= 6) {
        ag_tensor *x = ag_ones(ctx, AG_F32, AG_SHAPE(16, 128, side, side));
        cr_expect_eq(occurrences(FN(depthwise), AG_LIST(x, kernel), "pipeline of"), side > 7);
    }
}

/* Each step passes on too little beside the matrices that it reads to be worth a pipeline. */
static ag_tensor *power_iteration(ag_list in, void *steps) {
    ag_tensor *x = in.at[1];
    for (int k = 0; k < *(const int *)steps; k++) x = ag_tanh(ag_matmul(in.at[0], x));
    return x;
}

static size_t memory_for_planning(int steps) {
    ag_ctx *own = ag_ctx_new(NULL);
    ag_list in = AG_LIST(ag_zeros(own, AG_F32, AG_SHAPE(1024, 32, 32)),
                         ag_zeros(own, AG_F32, AG_SHAPE(1024, 32, 1)));
    size_t before = ag_memory(own).peak_bytes;
    free(plan_text(ag_compile(ag_function(own, power_iteration, &steps)), in, AG_PLAN_TEXT));
    size_t bytes = ag_memory(own).peak_bytes - before;
    ag_ctx_free(own);
    return bytes;
}

Test(pipelines, the_search_of_a_long_chain_takes_linear_memory) {
    cr_expect_lt(memory_for_planning(800), 6 * memory_for_planning(200));
}

static ag_tensor *recur(ag_list in, void *user) {
    (void)user;
    return ag_tanh(ag_matmul(in.at[0], ag_transpose(in.at[1], 0, 1)));
}

static ag_tensor *recurrent(ag_list in, void *user) {
    (void)user;
    ag_fn *scan = ag_scan(FN(recur), (ag_scan_options){.carried = 1, .steps = 7, .segment = 3});
    return ag_sum(ag_eval(scan, AG_LIST(in.at[FEATURES], in.at[WEIGHTS])), AG_ALL_AXES);
}

Test(pipelines, a_scan_packs_its_weights_once_in_each_call) {
    tensors in = inputs_of(AG_F64, 40), other = inputs_of(AG_F64, 41);
    ag_fn *f = ag_value_and_grad(FN(recurrent), AG_WRT(WEIGHTS)), *compiled = ag_compile(f);
    cr_expect_gt(occurrences(f, list_of(&in), "once for all steps"), 0);
    for (int call = 0; call < 2; call++, in.at[WEIGHTS] = other.at[WEIGHTS])
        EXPECT_CLOSE(ag_eval(compiled, list_of(&in)), ag_eval(f, list_of(&in)), 0, 1e-11, "call %d",
                     call);
}

static ag_tensor *times_its_root(ag_list in, void *user) {
    (void)user;
    return ag_sum(ag_mul(ag_sqrt(in.at[0]), in.at[0]), AG_ALL_AXES);
}

/* Its shifts make it worth unrolling. A slice with a zero makes a guard of that code fail. */
static void recur_with_a_pole(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *y = ag_matmul(in.at[0], ag_transpose(in.at[2], 0, 1)), *mixed = y;
    for (int k = 0; k < 6; k++)
        mixed = ag_add(ag_mul(ag_roll(mixed, 1, 1), 0.5),
                       ag_mul(ag_flip(mixed, 1), ag_mean(y, AG_KEEP_AXES(1))));
    out[0] = ag_div(mixed, ag_add(ag_abs(mixed), 1));
    out[1] = ag_eval(ag_grad(FN(times_its_root), AG_WRT(0)), AG_LIST(in.at[1]));
}

Test(pipelines, an_unrolled_step_finds_its_weights_each_time_that_a_guard_fails) {
    rng r = {1};
    ag_list in = AG_LIST(random_tensor(&r, ctx, AG_F64, AG_SHAPE(4, 16), -1, 1),
                         ag_relu(random_tensor(&r, ctx, AG_F64, AG_SHAPE(12, 4), -0.3, 1)),
                         random_tensor(&r, ctx, AG_F64, AG_SHAPE(16, 16), -1, 1));
    ag_fn *step = ag_function_n(ctx, recur_with_a_pole, 2, NULL);
    expect_as_eager(ag_scan(step, (ag_scan_options){.carried = 1, .scanned = 1}), in, 0);
}

static ag_tensor *messages(ag_list in, void *user) {
    (void)user;
    ag_tensor *table = in.at[TABLE], *at = in.at[INDICES];
    ag_tensor *sent =
        ag_mul(ag_index_select(table, at, 0), ag_matmul(in.at[FEATURES], in.at[WEIGHTS]));
    return ag_index_add(table, ag_flip(at, 0), ag_sin(sent), 0);
}

Test(pipelines, gathered_rows_are_used_and_scattered_without_a_copy) {
    tensors in = inputs_of(AG_F32, 100003);
    int64_t copy = ag_count(in.at[FEATURES]) * (int64_t)sizeof(float);
    cr_expect_eq(occurrences(FN(messages), list_of(&in), "pipeline of"), 1);
    cr_expect_lt(workspace_of(FN(messages), list_of(&in)), copy / 8 + (omp_get_num_procs() << 18));
    expect_as_eager(FN(messages), list_of(&in), 0);
}

Test(pipelines, many_terms_of_a_scatter_are_summed_in_double) {
    tensors in = inputs_of(AG_F32, 100003);
    in.at[INDICES] = ag_mul(in.at[INDICES], 0);
    in.at[FEATURES] = ag_add(ag_mul(in.at[FEATURES], 1e-3), 1);
    EXPECT_CLOSE(ag_eval(ag_compile(FN(messages)), list_of(&in)),
                 ag_eval(FN(messages), list_of(&in)), 1e-5, 0, "the sums");
}

static ag_tensor *scattered(ag_list in, void *user) {
    (void)user;
    return ag_index_add(in.at[TABLE], in.at[INDICES], ag_matmul(in.at[FEATURES], in.at[WEIGHTS]),
                        0);
}

Test(pipelines, an_index_out_of_range_in_any_slab_is_named) {
    tensors in = inputs_of(AG_F64, 10007);
    ag_fn *compiled = ag_compile(FN(scattered));
    cr_assert_eq(occurrences(FN(scattered), list_of(&in), "pipeline of"), 1);
    int64_t *index = (int64_t *)ag_data(in.at[INDICES]);
    for (int trial = 0; trial < 12; trial++) {
        omp_set_num_threads(1 + trial % 4);
        index[trial / 4 * 5003L] = 77;
        EXPECT_ERROR(ag_eval(compiled, list_of(&in)), AG_ERROR_INDEX,
                     "ag_index_add: index 77 is out of range for an axis of size 50");
        index[trial / 4 * 5003L] = 0;
    }
    expect_as_eager(FN(scattered), list_of(&in), 0);
}

/* Attention within groups of 16 rows, which makes the slabs coarser. */
static ag_tensor *mixed_in_groups(ag_tensor *a, ag_tensor *b) {
    if (ag_size(a, 0) % 16) return ag_softmax(a, 1);
    ag_tensor *q = ag_reshape(a, AG_SHAPE(-1, 16, WIDTH)),
              *k = ag_reshape(b, AG_SHAPE(-1, 16, WIDTH));
    ag_tensor *weights = ag_softmax(ag_matmul(q, ag_transpose(k, 1, 2)), -1);
    return ag_reshape(ag_matmul(weights, k), ag_shape_of(a));
}

/* Steps that stay in their rows, mixed with those that end a pipeline. */
static ag_tensor *random_layer(rng *r, ag_list in, ag_tensor *a, ag_tensor *b) {
    ag_tensor *at = in.at[INDICES], *w = in.at[WEIGHTS];
    double rows = (double)ag_size(a, 0);
    switch (random_int(r, 0, 15)) {
    case 0: return ag_matmul(a, ag_transpose(w, 0, 1));
    case 1: return ag_add(ag_matmul(a, w), ag_matmul(b, ag_square(w)));
    case 2: return ag_matmul(a, ag_div(ag_matmul(ag_transpose(a, 0, 1), b), rows));
    case 3: return ag_mul(a, ag_index_select(in.at[TABLE], at, 0));
    case 4:
        return ag_index_select(ag_index_add(in.at[TABLE], at, ag_div(a, rows / NODES), 0), at, 0);
    case 5: return ag_sub(a, ag_mean(b, AG_KEEP_AXES(random_int(r, 0, 1))));
    case 6: return ag_mul(a, ag_flip(b, random_int(r, 0, 1)));
    case 7: return ag_cat(AG_LIST(ag_narrow(a, 1, 5, 20), ag_narrow(b, 1, 1, WIDTH - 20)), 1);
    case 8: return ag_add(a, ag_pad(ag_narrow(b, 1, 3, WIDTH - 3), 1, 2, 1));
    case 9: return ag_add(a, ag_roll(b, 1, random_int(r, 0, 1)));
    case 10: return ag_add(a, ag_gather(b, ag_unsqueeze(ag_cast(ag_gt(at, 0), AG_I64), 1), 1));
    case 11: return mixed_in_groups(a, b);
    case 12: return ag_sub(ag_layer_norm(a, 0.1), ag_logsumexp(b, AG_KEEP_AXES(0)));
    default: return ag_tanh(ag_add(ag_matmul(a, w), b));
    }
}

static ag_tensor *random_network(ag_list in, void *seed) {
    enum { VALUES = 8 };
    rng r = {*(const uint64_t *)seed};
    ag_tensor *x[VALUES] = {in.at[FEATURES]};
    for (int k = 1; k < VALUES; k++)
        x[k] = random_layer(&r, in, x[k - 1], x[random_int(&r, 0, k - 1)]);
    return ag_mean(ag_square(x[VALUES - 1]), AG_ALL_AXES);
}

Test(pipelines, random_gradients_agree_with_eager_ones) {
    const char *runs = getenv("AG_FUZZ_RUNS");
    int pipelines = 0, count = runs ? atoi(runs) : 24;
    for (uint64_t seed = 0; seed < (uint64_t)count; seed++) {
        ag_mark mark = ag_mark_now(ctx);
        tensors in = inputs_of(seed % 4 ? AG_F64 : AG_F32, seed % 3 ? 2064 : 2311);
        ag_fn *f = ag_value_and_grad(ag_function(ctx, random_network, &seed),
                                     AG_WRT(FEATURES, WEIGHTS, TABLE));
        pipelines += occurrences(f, list_of(&in), "pipeline of");
        expect_as_eager(f, list_of(&in), (int)seed);
        ag_collect(mark, AG_EMPTY);
    }
    cr_expect_gt(pipelines, count);
}
