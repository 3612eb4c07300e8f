/* Attention in blocks against its formula, and the ops that are made of others at larger sizes. */
#include "support/matrices.h"

#include <omp.h>

SUITE_WITH_CONTEXT(networks);

static ag_tensor *attention(ag_list in, void *causal) {
    return ag_attention(in.at[0], in.at[1], in.at[2], *(bool *)causal);
}

static ag_tensor *written_out(ag_list in, void *causal) {
    ag_tensor *scores = ag_matmul(in.at[0], transposed(in.at[1]));
    scores = ag_div(scores, sqrt((double)ag_size(in.at[0], -1)));
    if (*(bool *)causal) scores = ag_where(ag_tril(ag_ones_like(scores), 0), scores, -INFINITY);
    return ag_matmul(ag_softmax(scores, -1), in.at[2]);
}

static ag_tensor *loss(ag_list in, void *inner) { return real_sum(ag_sin(ag_eval(inner, in))); }

Test(networks, attention_in_blocks_equals_its_formula) {
    static const int64_t lengths[] = {8, 9, 33, 64, 97, 200}, sizes[] = {1, 3, 16, 70};
    rng r = {1};
    for (int trial = 0; trial < 24; trial++) {
        ag_mark mark = ag_mark_now(ctx);
        ag_dtype dtype = trial % 2 ? AG_F32 : AG_F64;
        bool causal = trial & 2;
        int64_t m = RANDOM_ITEM(&r, lengths), n = trial % 7 ? RANDOM_ITEM(&r, lengths) : 1;
        int64_t d = RANDOM_ITEM(&r, sizes), e = RANDOM_ITEM(&r, sizes);
        ag_list in =
            AG_LIST(laid_out(&r, random_tensor(&r, ctx, dtype, AG_SHAPE(2, m, d), -2, 2)),
                    laid_out(&r, random_tensor(&r, ctx, dtype, AG_SHAPE(n, d), -2, 2)),
                    random_tensor(&r, ctx, dtype, AG_SHAPE(1 + trial % 3 / 2, 1, n, e), -1, 1));
        ag_tensor *found[2][4] = {{0}};
        for (int side = 0; side < 2; side++) {
            ag_fn *f = ag_function(ctx, side ? written_out : attention, &causal);
            ag_fn *g = ag_value_and_grad(ag_function(ctx, loss, f), AG_WRT(0, 1, 2));
            ag_call(trial & 4 && !side ? ag_compile(g) : g, in, AG_OUT(found[side]));
            found[side][0] = ag_eval(f, in);
        }
        for (int k = 0; k < 4; k++)
            EXPECT_CLOSE(found[0][k], found[1][k], 0,
                         200 * rounding_of(dtype) *
                             (1 + (double)m / 20 + largest_part(found[1][k])),
                         "trial %d, result %d", trial, k);
        ag_collect(mark, AG_EMPTY);
    }
}

static ag_tensor *self_attention(ag_list in, void *user) {
    (void)user;
    return real_sum(ag_sin(ag_attention(in.at[0], ag_cos(in.at[0]), in.at[0], true)));
}

Test(networks, attention_in_blocks_works_in_every_mode) {
    rng r = {2};
    ag_report report;
    ag_tensor *x = random_tensor(&r, ctx, AG_F64, AG_SHAPE(2, 8, 1), -1, 1);
    ag_fn *f = ag_function(ctx, self_attention, NULL);
    ag_check(ag_vmap(f, AG_INTS(0)), AG_WRT(0), AG_LIST(x), &report);
    cr_expect_eq(report.verdict, AG_PASSED);
    ag_fn *sparse = ag_sparse_hessian(f, AG_WRT(0), AG_LIST(x), (ag_sparse_options){0});
    cr_expect_eq(ag_count(ag_eval(sparse, AG_LIST(x))), 2L * 8 * 8);
}

/* The derivative of `f` along a direction that depends on the input, or its gradient. */
static ag_tensor *along(ag_list in, void *f) {
    return ag_eval(f, AG_LIST(in.at[0], ag_cos(in.at[0])));
}

static ag_tensor *over_two(ag_list in, void *f) {
    return ag_eval(ag_vmap(f, AG_INTS(0)),
                   AG_LIST(ag_stack(AG_LIST(in.at[0], ag_sin(in.at[0])), 0)));
}

/* Applies to a function of one input: g for a gradient, j for a JVP, t for Taylor mode and v for
 * vmap, from left to right. */
static ag_fn *nested(ag_ctx *in_ctx, ag_fn *f, const char *modes) {
    for (; *modes; modes++)
        if (*modes == 'g')
            f = ag_grad(ag_function(in_ctx, loss, f), AG_WRT(0));
        else if (*modes == 'v')
            f = ag_function(in_ctx, over_two, f);
        else
            f = ag_function(in_ctx, along,
                            *modes == 'j' ? ag_jvp(f, AG_WRT(0)) : ag_taylor(f, AG_WRT(0), 3));
    return f;
}

static const char *const nestings[] = {"g",  "j",  "t",  "gj", "jg",  "gg", "jj",
                                       "tg", "gt", "jv", "vj", "gjv", "ggj"};

typedef struct {
    ag_body *attend;
    bool causal;
    int64_t queries, keys;
} heads;

/* Takes the queries, keys and values from the rows of one input. */
static ag_tensor *of_rows(ag_list in, void *user) {
    heads *h = user;
    ag_tensor *x = in.at[0], *keys = ag_narrow(x, -2, 0, h->keys);
    ag_tensor *queries = ag_narrow(ag_flip(x, -2), -2, 0, h->queries);
    return h->attend(AG_LIST(queries, keys, ag_narrow(ag_cos(keys), -1, 1, 2)), &h->causal);
}

Test(networks, every_derivative_of_a_long_attention_equals_that_of_its_formula) {
    static const int64_t lengths[] = {65, 100, 128, 150};
    rng r = {4};
    for (size_t trial = 0; trial < 2 * sizeof nestings / sizeof *nestings; trial++) {
        ag_mark mark = ag_mark_now(ctx);
        ag_dtype dtype = trial % 5 ? AG_F64 : AG_F32;
        heads h = {NULL, trial % 3, RANDOM_ITEM(&r, lengths), RANDOM_ITEM(&r, lengths)};
        ag_tensor *x = random_tensor(&r, ctx, dtype, AG_SHAPE(2, 150, 3), -1.5, 1.5), *found[2];
        for (int side = 0; side < 2; side++) {
            h.attend = side ? written_out : attention;
            ag_fn *f = nested(ctx, ag_function(ctx, of_rows, &h), nestings[trial / 2]);
            found[side] = ag_eval(trial % 2 && !side ? ag_compile(f) : f, AG_LIST(x));
        }
        EXPECT_CLOSE(found[0], found[1], 0, 2000 * rounding_of(dtype) * largest_part(found[1]),
                     "trial %zu", trial);
        ag_collect(mark, AG_EMPTY);
    }
}

static size_t peak_bytes_of(const char *modes, bool compiled, int64_t length) {
    ag_ctx *own = ag_ctx_new(NULL);
    heads h = {attention, true, length, length};
    ag_fn *f = nested(own, ag_function(own, of_rows, &h), modes);
    ag_eval(compiled ? ag_compile(f) : f, AG_LIST(ag_ones(own, AG_F32, AG_SHAPE(length, 3))));
    cr_expect_eq(ag_status(own), AG_OK, "%s", ag_message(own));
    size_t peak = ag_memory(own).peak_bytes;
    ag_ctx_free(own);
    return peak;
}

/* One square of scores at the longer length would add 3.75 MiB. */
Test(networks, the_memory_of_attention_is_linear_in_the_context) {
    for (size_t trial = 0; trial < 2 * sizeof nestings / sizeof *nestings; trial++) {
        const char *modes = nestings[trial / 2];
        size_t shorter = peak_bytes_of(modes, trial % 2, 256);
        size_t longer = peak_bytes_of(modes, trial % 2, 1024);
        cr_expect(longer <= 4 * shorter && longer < shorter + (3 << 20), "%s: %zu, then %zu bytes",
                  modes, shorter, longer);
    }
}

Test(networks, a_long_attention_does_not_depend_on_the_threads) {
    rng r = {6};
    heads h = {attention, false, 300, 260};
    ag_tensor *x = random_tensor(&r, ctx, AG_F32, AG_SHAPE(300, 3), -1, 1), *found[2];
    for (int k = 0; k < 2; k++) {
        omp_set_num_threads(1 + 2 * k);
        found[k] = ag_eval(nested(ctx, ag_function(ctx, of_rows, &h), "gj"), AG_LIST(x));
    }
    EXPECT_CLOSE(found[0], found[1], 0, 0, "on one thread and on three");
}

Test(networks, the_pattern_of_a_long_attention_keeps_its_heads_apart) {
    rng r = {5};
    ag_tensor *x = random_tensor(&r, ctx, AG_F64, AG_SHAPE(2, 66, 1), -1, 1);
    ag_fn *f = ag_function(ctx, self_attention, NULL);
    ag_fn *sparse = ag_sparse_hessian(f, AG_WRT(0), AG_LIST(x), (ag_sparse_options){0});
    cr_expect_eq(ag_count(ag_eval(sparse, AG_LIST(x))), 2L * 66 * 66);
    ag_report report;
    ag_check(f, AG_WRT(0), AG_LIST(ag_at(x, 0)), &report);
    cr_expect_eq(report.verdict, AG_PASSED);
}

Test(networks, rms_norm_stays_in_range) {
    ag_tensor *rows = MATRIX(2, 3e200, -4e200, 3e-200, -4e-200);
    EXPECT_SAME(ag_rms_norm(rows, 0), ag_mul(MATRIX(2, 0.6, -0.8, 0.6, -0.8), sqrt(2)));
}

Test(networks, a_convolution_names_the_axis_that_does_not_fit) {
    ag_tensor *x = ag_ones(ctx, AG_F32, AG_SHAPE(1, 1, 2, 3, 3)), *line = ag_at(ag_at(x, 0), 0);
    EXPECT_ERROR(ag_conv3d(x, x, (ag_conv3d_options){.dilation = {2}}), AG_ERROR_SHAPE,
                 "ag_conv3d: the window's depth (3) exceeds");
    EXPECT_ERROR(ag_conv1d(line, line, (ag_conv1d_options){.stride = -2}), AG_ERROR_ARGUMENT,
                 "ag_conv1d: the stride is [-2]");
}

static ag_tensor *normalised(ag_list in, void *eps) {
    return ag_rms_norm(in.at[0], *(double *)eps);
}

Test(networks, the_kernel_of_rms_norm_equals_its_formula) {
    static const double scales[] = {1, 1e-30, 1e30, 0};
    rng r = {3};
    for (int trial = 0; trial < 32; trial++) {
        ag_dtype dtype = trial & 4 ? AG_F32 : AG_F64;
        double eps = trial & 8 ? 1e-5 : 0, scale = pow(scales[trial % 4], dtype == AG_F32 ? 1 : 9);
        ag_ints shape = AG_SHAPE(3, random_int(&r, 1, trial & 16 ? 1000 : 20));
        ag_tensor *x = ag_mul(random_tensor(&r, ctx, dtype, shape, -1, 1), scale);
        ag_fn *f = ag_function(ctx, normalised, &eps);
        EXPECT_CLOSE(ag_eval(f, AG_LIST(x)), ag_eval(ag_compile(f), AG_LIST(x)),
                     8 * rounding_of(dtype), 0, "trial %d", trial);
    }
}
