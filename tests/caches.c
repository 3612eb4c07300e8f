/* No cache grows without end: memory stops rising while ever new cases come. */
#include "core/key.h"
#include "support/bodies.h"
#include "support/fixture.h"

#include <ambigrad/scalar.h>

SUITE_WITH_CONTEXT(caches);

typedef ag_tensor *new_case(ag_fn *f, int number);

/* `filling` cases fill the cache, so as many again must add next to nothing. */
static void expect_bounded(new_case *run, ag_fn *f, int filling) {
    size_t empty = ag_memory(ctx).live_bytes, full = 0;
    ag_mark mark = ag_mark_now(ctx);
    for (int k = 0; k < 2 * filling; k++) {
        cr_assert_not_null(run(f, k), "%s", ag_message(ctx));
        ag_collect(mark, AG_EMPTY);
        if (k < filling) full = ag_memory(ctx).live_bytes;
    }
    size_t end = ag_memory(ctx).live_bytes;
    cr_expect_leq(end, full + (full - empty) / 8, "%zu, %zu, then %zu bytes", empty, full, end);
}

static ag_tensor *counted_sine(ag_list in, void *recordings) {
    ++*(int *)recordings;
    return ag_sin(in.at[0]);
}

static ag_tensor *with_stride(ag_fn *f, int number) {
    ag_tensor *x = ag_ones(ctx, AG_F64, AG_SHAPE(number + 2));
    return ag_eval(f, AG_LIST(ag_slice(x, 0, 0, INT64_MAX, number + 1)));
}

Test(caches, plans_by_signature) {
    enum { KEPT = 256 };
    int recordings = 0;
    ag_fn *f = ag_compile(ag_function(ctx, counted_sine, (void *)&recordings));
    expect_bounded(with_stride, f, KEPT);
    with_stride(f, KEPT);
    cr_expect_eq(recordings, 2 * KEPT);
    with_stride(f, KEPT - 1);
    cr_expect_eq(recordings, 2 * KEPT + 1);
}

/* Each bit of x[0] is a branch, and all paths are equally long. */
AG_BODY(
    by_bits, y[0] = x[0];
    for (int bit = 64; bit; bit /= 2) { y[0] = ag_sub(y[0], ag_gt(y[0], bit) ? bit : 0.001); })

static ag_tensor *on_path(ag_fn *f, int number) {
    return ag_eval(f, AG_LIST(SCALAR(number + 0.5)));
}

Test(caches, paths_of_a_traced_function) {
    ag_fn *f = ag_traced_function(ctx, AG_TRACED(by_bits), 1, AG_SCALAR, NULL);
    expect_bounded(on_path, f, 32);
    expect_bounded(on_path, ag_compile(f), 32);
}

static ag_tensor *normalised(ag_fn *f, int number) {
    return (void)f, ag_rms_norm(ag_ones(ctx, AG_F32, AG_SHAPE(128, 128)), number + 1);
}

Test(caches, plans_of_eager_composites) { expect_bounded(normalised, NULL, 2 * AG_CACHE_SLOTS); }

static ag_tensor *convolved(ag_fn *f, int number) {
    ag_tensor *x = ag_ones(ctx, AG_F32, AG_SHAPE(1, 16, 2, 2));
    ag_conv_options options = {.stride = {1, number + 1}, .groups = 16};
    return (void)f, ag_conv2d(x, ag_reshape(x, AG_SHAPE(16, 1, 2, 2)), options);
}

Test(caches, prepared_convolutions) { expect_bounded(convolved, NULL, 2 * AG_CACHE_SLOTS); }

static ag_tensor *from_text(ag_fn *f, int number) {
    return (void)f, ag_math(ctx, say("x + %d", number).text, "x", AG_LIST(SCALAR(1)));
}

Test(caches, formulas) { expect_bounded(from_text, NULL, 50); }

static int cached_entries(void) {
    int count = 0;
    for (int k = 0; k < AG_CACHE_SLOTS; k++) count += ctx->cache[k] != NULL;
    return count;
}

/* These lengths are prime, so their tables have over three complex numbers for each element. */
Test(caches, the_tables_of_fourier_transforms_are_bounded_in_bytes) {
    static const int64_t lengths[] = {200003, 200009, 200017, 200023, 200029,
                                      200033, 200041, 200063, 200087};
    ag_mark mark = ag_mark_now(ctx);
    for (size_t k = 0; k < sizeof lengths / sizeof *lengths; k++) {
        ag_tensor *y = ag_fft(ag_ones(ctx, AG_C128, AG_SHAPE(lengths[k])), 0);
        cr_expect_float_eq(ag_item(ag_real(ag_at(y, 0))), lengths[k], 1e-6);
        ag_collect(mark, AG_EMPTY);
    }
    int64_t least_table_bytes = 3 * lengths[0] * ag_dtype_size(AG_C128);
    cr_expect(cached_entries() >= 4 && cached_entries() <= AG_CACHED_BYTES / least_table_bytes,
              "%d entries", cached_entries());
}
