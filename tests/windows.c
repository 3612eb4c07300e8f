/* Convolution and pooling against plain loops, on small whole numbers, whose sums are exact. */
#include "ops/windows.h"
#include "kernels/image/conv.h"
#include "kernels/image/pool.h"
#include "support/fixture.h"
#include "support/random.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

SUITE_WITH_CONTEXT(windows);

/* Numbers in double for the plain loops, and in the kernel's type, each with no room to spare. */
typedef struct {
    int64_t count;
    double *plain;
    char *typed;
} numbers;

static void set(numbers x, ag_dtype dtype, int64_t i, double value) {
    x.plain[i] = value;
    if (dtype == AG_F32)
        ((float *)x.typed)[i] = (float)value;
    else
        ((double *)x.typed)[i] = value;
}

/* An output starts as 0 for the plain loop, and as NaN for the kernel. */
static numbers numbers_new(rng *r, ag_dtype dtype, int64_t count, bool output) {
    numbers x = {count, calloc(count, sizeof(double)), malloc(count * ag_dtype_size(dtype))};
    cr_assert(x.plain && x.typed);
    memset(x.typed, 0xff, count * ag_dtype_size(dtype));
    for (int64_t i = 0; !output && i < count; i++) set(x, dtype, i, (double)random_int(r, -3, 3));
    return x;
}

static void compare_and_free(numbers x[3], ag_dtype dtype, double tolerance, const ag_window *w,
                             int task) {
    ag_mark mark = ag_mark_now(ctx);
    for (int k = 0; k < 3; k++) {
        EXPECT_CLOSE(ag_cast(ag_from(ctx, dtype, AG_SHAPE(x[k].count), x[k].typed), AG_F64),
                     ag_from(ctx, AG_F64, AG_SHAPE(x[k].count), x[k].plain), 0, tolerance,
                     "%s, task %d, array %d, window %s", dtype_name(dtype), task, k,
                     ints_text((ag_ints){(const int64_t *)w, 18}).text);
        free(x[k].plain), free(x[k].typed);
    }
    ag_collect(mark, AG_EMPTY);
}

static void count_windows(ag_window *w) {
    for (int d = 0; d < AG_WINDOW_AXES; d++) {
        w->in[d] = ag_max64(w->in[d], ag_window_span(w, d, 1) - 2 * w->padding[d]);
        w->out[d] = (w->in[d] + 2 * w->padding[d] - ag_window_span(w, d, 1)) / w->stride[d] + 1;
    }
}

static ag_window random_window(rng *r, int axes, int64_t side, bool pooling) {
    ag_window w = AG_UNIT_WINDOW;
    int64_t only = random_chance(r, 0.2) ? 1 + pooling : 0; /* these have paths of their own */
    for (int d = AG_WINDOW_AXES - axes; d < AG_WINDOW_AXES; d++) {
        w.in[d] = random_int(r, 1, side);
        w.kernel[d] = only ? only : random_int(r, 1, axes == 3 ? 3 : 4);
        w.stride[d] = only ? only : random_chance(r, 0.4) ? 1 : random_int(r, 1, 4);
        w.padding[d] = only ? 0 : random_int(r, 0, pooling ? w.kernel[d] / 2 : 3);
        w.dilation[d] = pooling || random_chance(r, 0.6) ? 1 : random_int(r, 2, axes == 1 ? 40 : 3);
    }
    count_windows(&w);
    return w;
}

static int64_t volume(const int64_t *sizes) { return ag_product(sizes, AG_WINDOW_AXES); }

/* The pixel under a tap of a window; -1 in the padding. */
static int64_t pixel_under(const ag_window *w, int64_t window, int64_t tap) {
    int64_t pixel = 0;
    for (int d = 0; d < AG_WINDOW_AXES; d++) {
        int64_t i = window / ag_product(w->out + d + 1, AG_WIDTH - d) % w->out[d];
        int64_t j = tap / ag_product(w->kernel + d + 1, AG_WIDTH - d) % w->kernel[d];
        int64_t at = i * w->stride[d] + j * w->dilation[d] - w->padding[d];
        if (at < 0 || at >= w->in[d]) return -1;
        pixel = pixel * w->in[d] + at;
    }
    return pixel;
}

/* The padding is zeros, which meet the other array as any number does. */
static void plain_convolution(const ag_conv *c, const numbers x[3]) {
    const ag_window *w = &c->window;
    int64_t pixels = volume(w->in), windows = volume(w->out), taps = ag_taps(w);
    for (int64_t at = 0; at < windows * taps; at++) {
        int64_t window = at / taps, tap = at % taps, pixel = pixel_under(w, window, tap);
        for (int64_t row = 0; row < c->images * c->groups * c->outputs; row++)
            for (int64_t i = 0; i < c->inputs; i++) {
                double padding = 0;
                double *term[] = {
                    pixel < 0 ? &padding
                              : &x[0].plain[(row / c->outputs * c->inputs + i) * pixels + pixel],
                    &x[1].plain[(row % (c->groups * c->outputs) * c->inputs + i) * taps + tap],
                    &x[2].plain[row * windows + window]};
                *term[c->target] += *term[(c->target + 1) % 3] * *term[(c->target + 2) % 3];
            }
    }
}

static char *scratch_of(int64_t bytes) {
    void *scratch = NULL;
    cr_assert(bytes >= 0 && posix_memalign(&scratch, AG_ALIGNMENT, bytes + 1) == 0);
    return memset(scratch, 0xff, bytes);
}

/* If `wild`, each operand has an infinity. */
static void check_convolution(rng *r, const ag_conv *c, bool wild) {
    const ag_window *w = &c->window;
    int64_t count[] = {c->images * c->inputs * volume(w->in), c->outputs * c->inputs * ag_taps(w),
                       c->images * c->outputs * volume(w->out)};
    numbers x[3];
    for (ag_conv_role role = 0; role < 3; role++) {
        x[role] = numbers_new(r, c->dtype, c->groups * count[role], role == c->target);
        if (wild && role != c->target)
            set(x[role], c->dtype, random_int(r, 0, x[role].count - 1), INFINITY);
    }
    ag_conv_plan plan = {0};
    char *scratch = scratch_of(ag_conv_prepare(&plan, c));
    ag_conv_run(&plan, (char *[]){x[0].typed, x[1].typed, x[2].typed}, scratch);
    plain_convolution(c, x);
    compare_and_free(x, c->dtype, 0, w, c->target);
    free(scratch);
}

/* The largest sizes of a kind of convolution. */
typedef struct {
    int64_t images, groups, inputs, outputs, side[3]; /* for one, two and three axes */
} conv_sizes;

static void check_random_convolutions(uint64_t seed, int trials, conv_sizes most) {
    rng r = {seed};
    for (int trial = 0; trial < trials; trial++) {
        int axes = 1 + trial / 6 % 3;
        ag_conv c = {.target = trial % 3, .dtype = trial / 3 % 2 ? AG_F32 : AG_F64};
        c.images = random_int(&r, 1, most.images), c.groups = random_int(&r, 1, most.groups);
        c.inputs = random_int(&r, 1, most.inputs), c.outputs = random_int(&r, 1, most.outputs);
        c.window = random_window(&r, axes, most.side[axes - 1], false);
        check_convolution(&r, &c, trial % 5 == 0);
    }
}

Test(windows, small_convolutions) {
    check_random_convolutions(1, 900, (conv_sizes){3, 3, 5, 5, {70, 18, 6}});
}

Test(windows, convolutions_of_several_bands) {
    check_random_convolutions(2, 180, (conv_sizes){2, 2, 4, 4, {6000, 100, 24}});
}

Test(windows, convolutions_of_many_small_images) {
    check_random_convolutions(3, 180, (conv_sizes){150, 2, 9, 9, {12, 4, 2}});
}

Test(windows, convolutions_of_many_channels) {
    check_random_convolutions(4, 90, (conv_sizes){3, 1, 150, 45, {20, 6, 3}});
    check_random_convolutions(5, 90, (conv_sizes){3, 1, 45, 150, {20, 6, 3}});
}

/* Outputs that fill whole vectors have a kernel of their own, which stages only if it must. */
Test(windows, kernel_gradients_with_outputs_in_lanes) {
    rng r = {6};
    for (int trial = 0; trial < 60; trial++) {
        int axes = 1 + trial % 3;
        ag_conv c = {.target = AG_CONV_KERNEL, .dtype = trial % 4 ? AG_F32 : AG_F64};
        c.images = random_int(&r, 1, 3), c.groups = random_int(&r, 1, 2);
        c.outputs = 16 * random_int(&r, 1, 2) - random_int(&r, 0, 1);
        c.window = random_window(&r, axes, (const int64_t[]){1500, 44, 12}[axes - 1], false);
        for (int d = 0; trial % 5 < 2 && d < AG_WINDOW_AXES; d++)
            c.window.padding[d] = 0, c.window.stride[d] = 1;
        count_windows(&c.window);
        c.inputs = ag_ceil_div(random_int(&r, 32, 60), ag_taps(&c.window));
        check_convolution(&r, &c, trial % 7 == 0);
    }
}

static void plain_window(ag_pooling pooling, const ag_window *w, double *image, int64_t window,
                         double *value, double *position) {
    bool first = true;
    for (int64_t tap = 0; tap < ag_taps(w); tap++) {
        if (pixel_under(w, window, tap) < 0) continue;
        double *pixel = &image[pixel_under(w, window, tap)];
        if (pooling == AG_POOL_MAX &&
            (first || *pixel > *value || (isnan(*pixel) && !isnan(*value))))
            *value = *pixel, *position = (double)tap;
        if (pooling == AG_POOL_PICK && *position == (double)tap) *value = *pixel;
        if (pooling == AG_POOL_PLACE && *position == (double)tap) *pixel += *value;
        if (pooling == AG_POOL_MEAN) *value += *pixel / (double)ag_taps(w);
        if (pooling == AG_POOL_SPREAD) *pixel += *value / (double)ag_taps(w);
        first = false;
    }
}

Test(windows, pooling) {
    rng r = {3};
    for (int trial = 0; trial < 1500; trial++) {
        ag_pooling pooling = trial % 5;
        ag_dtype dtype = trial % 2 ? AG_F32 : AG_F64;
        ag_window w = random_window(&r, 2, trial % 31 ? 40 : 200, true);
        int64_t planes = random_int(&r, 1, 9), pixels = volume(w.in), windows = volume(w.out);
        numbers x[] = {numbers_new(&r, dtype, planes * pixels, pooling >= AG_POOL_PLACE),
                       numbers_new(&r, dtype, planes * windows, pooling < AG_POOL_PLACE),
                       numbers_new(&r, dtype, planes * windows, true)};
        for (int64_t i = 0; pooling != AG_POOL_MAX && i < x[2].count; i++)
            set(x[2], dtype, i, (double)random_int(&r, 0, ag_taps(&w) - 1));
        for (int64_t i = 0; pooling <= AG_POOL_PICK && i < x[0].count; i++)
            if (random_chance(&r, 0.5))
                set(x[0], dtype, i, random_chance(&r, 0.1) ? NAN : -INFINITY);
        ag_pool_plan plan = {0};
        char *scratch = scratch_of(ag_pool_prepare(&plan, pooling, dtype, planes, &w));
        ag_pool_run(&plan, x[0].typed, x[1].typed, x[2].typed, scratch);
        for (int64_t i = 0; i < x[1].count; i++)
            plain_window(pooling, &w, x[0].plain + i / windows * pixels, i % windows,
                         &x[1].plain[i], &x[2].plain[i]);
        compare_and_free(x, dtype, 2e-6, &w, pooling);
        free(scratch);
    }
}

static ag_tensor *convolved(ag_list in, void *transposed) {
    ag_conv_options options = {.stride = {2, 1}, .padding = {1, 0}, .groups = 2};
    return ag_sum(
        ag_square((transposed ? ag_conv_transpose2d : ag_conv2d)(in.at[0], in.at[1], options)),
        AG_ALL_AXES);
}

Test(windows, vmap_of_each_convolution_equals_a_loop) {
    rng r = {4};
    for (int trial = 0; trial < 12; trial++) {
        int mapped = 1 + trial % 3;
        bool transposed = trial / 3 % 2;
        ag_fn *f =
            ag_grad(ag_function(ctx, convolved, transposed ? ctx : NULL), AG_INTS(trial / 6));
        ag_tensor *x =
            random_tensor(&r, ctx, AG_F64, AG_SHAPE(3, 2, transposed ? 6 : 4, 5, 4), -1, 1);
        ag_tensor *k = random_tensor(&r, ctx, AG_F64, AG_SHAPE(3, 6, 2, 3, 2), -1, 1), *each[3];
        for (int64_t i = 0; i < 3; i++)
            each[i] =
                ag_eval(f, AG_LIST(ag_at(x, mapped & 1 ? i : 0), ag_at(k, mapped & 2 ? i : 0)));
        ag_fn *all =
            ag_vmap(f, AG_INTS(mapped & 1 ? 0 : AG_UNMAPPED, mapped & 2 ? 0 : AG_UNMAPPED));
        EXPECT_CLOSE(
            ag_eval(all, AG_LIST(mapped & 1 ? x : ag_at(x, 0), mapped & 2 ? k : ag_at(k, 0))),
            ag_stack((ag_list){each, 3}, 0), 1e-12, 1e-12, "trial %d", trial);
    }
}

Test(windows, no_bit_of_a_convolution_depends_on_the_number_of_threads) {
    rng r = {7};
    for (int trial = 0; trial < 8; trial++) {
        ag_tensor *x =
            random_tensor(&r, ctx, AG_F32, AG_SHAPE(trial % 2 ? 5 : 1, 24, 45, 40), -1, 1);
        ag_tensor *k =
            random_tensor(&r, ctx, AG_F32, AG_SHAPE(trial & 2 ? 32 : 22, 12, 3, 3), -1, 1);
        ag_fn *f = ag_grad(ag_function(ctx, convolved, NULL), AG_INTS(trial / 4));
        omp_set_num_threads(1);
        ag_tensor *expected = ag_eval(f, AG_LIST(x, k));
        omp_set_num_threads(3);
        EXPECT_CLOSE(ag_eval(f, AG_LIST(x, k)), expected, 0, 0, "trial %d", trial);
    }
}

static void expect_refusal(ag_tensor *result, const char *words) {
    cr_expect(!result && strstr(ag_message(ctx), words), "%s: %s", words, ag_message(ctx));
    ag_clear_error(ctx);
}

Test(windows, refusals_name_their_cause) {
    ag_tensor *x = ag_ones(ctx, AG_F32, AG_SHAPE(1, 4, 3, 3)),
              *k = ag_ones(ctx, AG_F32, AG_SHAPE(4, 4, 2, 2));
    expect_refusal(ag_conv2d(ag_at(x, 0), k, (ag_conv_options){0}), "must have 4 axes");
    expect_refusal(ag_conv2d(x, k, (ag_conv_options){.groups = 3}), "3 groups do not divide");
    expect_refusal(ag_conv2d(x, k, (ag_conv_options){.groups = 2}), "second size must be 2");
    expect_refusal(ag_conv2d(x, k, (ag_conv_options){.groups = -1}), "groups is negative");
    expect_refusal(ag_conv2d(x, k, (ag_conv_options){.dilation = {1, 3}}), "window's width (4)");
    expect_refusal(ag_conv2d(x, k, (ag_conv_options){.stride = {-1, 1}}), "stride is [-1, 1]");
    expect_refusal(ag_conv2d(x, k, (ag_conv_options){.padding = {INT64_MAX, 0}}), "at most");
    expect_refusal(ag_conv2d(x, k, (ag_conv_options){.padding = {INT32_MAX, INT32_MAX}}),
                   "ag_conv2d");
    expect_refusal(ag_conv_transpose2d(x, k, (ag_conv_options){.padding = {2, 0}}),
                   "a height of 0");
    expect_refusal(ag_max_pool2d(x, (ag_pool_options){0}), "kernel's size is [0, 0]");
    expect_refusal(ag_avg_pool2d(x, (ag_pool_options){.kernel = {2, 2}, .padding = {2, 0}}),
                   "exceeds half");
    expect_refusal(ag_max_pool2d(ag_cast(x, AG_C64), (ag_pool_options){.kernel = {1, 1}}),
                   "complex");
}

Test(windows, an_empty_sum_is_zero) {
    ag_tensor *y = ag_conv2d(ag_ones(ctx, AG_F32, AG_SHAPE(2, 0, 3, 3)),
                             ag_ones(ctx, AG_F32, AG_SHAPE(4, 0, 2, 2)), (ag_conv_options){0});
    EXPECT_CLOSE(y, ag_zeros(ctx, AG_F32, AG_SHAPE(2, 4, 2, 2)), 0, 0, "no channels");
}

Test(windows, the_mean_of_a_whole_plane_is_that_of_its_one_window) {
    rng r = {5};
    ag_tensor *x = random_tensor(&r, ctx, AG_I64, AG_SHAPE(2, 3, 5, 4), -9, 9);
    ag_pool_options options = {.kernel = {5, 4}};
    EXPECT_CLOSE(ag_avg_pool2d(x, options), ag_avg_pool2d(ag_pad(x, 3, 0, 1), options), 1e-15, 0,
                 "mean");
}
