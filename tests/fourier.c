/* The Fourier transforms against their definition, by each of the kernel's ways. */
#include "support/matrices.h"

SUITE_WITH_CONTEXT(fourier);

/* The rows `picked` of the matrix of the forward transform. */
static ag_tensor *roots(ag_tensor *picked, int64_t n) {
    ag_tensor *turns = ag_mul(ag_unsqueeze(picked, 1), ag_arange(ctx, AG_I64, 0, (double)n, 1));
    ag_tensor *angle = ag_mul(ag_cast(ag_remainder(turns, n), AG_F64), -8 * atan(1) / (double)n);
    return ag_exp(ag_complex(0, angle));
}

static void expect_transforms(rng *r, ag_dtype dtype, int64_t outer, int64_t n, int64_t inner) {
    ag_mark mark = ag_mark_now(ctx);
    phrase what = say("%s[%d, %d, %d]", dtype_name(dtype), (int)outer, (int)n, (int)inner);
    double tolerance = 30 * rounding_of(dtype), scale = sqrt((double)n);
    ag_tensor *x = random_tensor(r, ctx, dtype, AG_SHAPE(outer, n, inner), -1, 1);
    ag_tensor *y = ag_fft(laid_out(r, x), 1), *real = ag_copy(ag_real(x)), *half = ag_rfft(real, 1);
    ag_tensor *picked = n <= 64 ? ag_arange(ctx, AG_I64, 0, (double)n, 1)
                                : random_tensor(r, ctx, AG_I64, AG_SHAPE(12), 0, (double)n);
    EXPECT_CLOSE(ag_index_select(y, picked, 1), ag_cast(ag_matmul(roots(picked, n), x), dtype), 0,
                 tolerance * scale, "fft of %s", what.text);
    EXPECT_CLOSE(ag_ifft(y, 1), x, 0, tolerance, "ifft of %s", what.text);
    EXPECT_CLOSE(half, ag_narrow(ag_fft(real, 1), 1, 0, n / 2 + 1), 0, tolerance * scale,
                 "rfft of %s", what.text);
    EXPECT_CLOSE(ag_irfft(half, 1, n), real, 0, tolerance, "irfft of %s", what.text);
    ag_collect(mark, AG_EMPTY);
}

Test(fourier, every_short_length) {
    rng r = {1};
    for (int64_t n = 1; n <= 140; n++) {
        expect_transforms(&r, n % 3 ? AG_C128 : AG_C64, 1, n, 1);
        expect_transforms(&r, n % 3 ? AG_C64 : AG_C128, n % 2 ? 19 : 2, n, n % 2 ? 1 : 2 + n % 19);
    }
}

Test(fourier, long_lines) {
    static const int64_t lengths[] = {256, 257, 1000, 1024, 262, 2310, 4096, 5003, 16129};
    rng r = {2};
    for (size_t k = 0; k < sizeof lengths / sizeof *lengths; k++) {
        expect_transforms(&r, AG_C128, 2, lengths[k], k % 2 ? 1 : 5);
        expect_transforms(&r, AG_C64, k < 5 ? 17 : 1, lengths[k], 1);
    }
}

static ag_tensor *filtered(ag_list in, void *user) {
    (void)user;
    ag_tensor *spectrum = ag_sin(ag_div(ag_rfft(in.at[0], -1), 30));
    return real_sum(ag_square(ag_fft(ag_sin(ag_irfft(spectrum, -1, ag_size(in.at[0], -1))), 0)));
}

Test(fourier, derivatives_of_long_lines) {
    static const int64_t lengths[] = {131, 262, 300, 315};
    rng r = {3};
    for (int k = 0; k < 4; k++)
        expect_two_derivatives(&r, ag_function(ctx, filtered, NULL),
                               random_tensor(&r, ctx, AG_F64, AG_SHAPE(2, lengths[k]), -1, 1),
                               say("length %d", (int)lengths[k]).text);
}

static ag_tensor *smoothed(ag_list in, void *user) {
    (void)user;
    return ag_irfft(ag_square(ag_rfft(in.at[0], 0)), 0, 3);
}

Test(fourier, lines_stay_apart) {
    ag_tensor *x = MATRIX(3, 1, 2, 3, 4, 5, NAN);
    ag_fn *f = ag_function(ctx, smoothed, NULL);
    EXPECT_SAME(ag_at(transposed(ag_eval(f, AG_LIST(x))), 0), REALS(31, 31, 19));
    ag_fn *sparse = ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), (ag_sparse_options){0});
    cr_expect_eq(ag_count(ag_eval(sparse, AG_LIST(x))), 2L * 9);
}

Test(fourier, a_length_out_of_range_is_refused) {
    EXPECT_ERROR(ag_irfft(REALS(1), 0, 0), AG_ERROR_SHAPE, "ag_irfft: the length is 0");
    EXPECT_ERROR(ag_irfft(REALS(1), 0, INT64_MAX), AG_ERROR_LIMIT, "from 1 to 2^30");
}
