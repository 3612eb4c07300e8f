/* Tensors of over 2^31 elements, really. These need 12 GB, so only `make test-huge` runs them. */
#include "support/fixture.h"

#include <sys/resource.h>
#include <unistd.h>

#define N (((int64_t)1 << 31) + 1000)
#define FAR (N - 7)

/* An op that wants much more memory than its operands fails, and spares the machine. */
static void begin(void) {
    const rlim_t bytes = (rlim_t)12 << 30;
    cr_assert(!setrlimit(RLIMIT_DATA, &(struct rlimit){bytes, bytes}));
    open_context();
}

TestSuite(huge, .init = begin, .fini = close_context);

static double at(ag_tensor *x, int64_t index) { return ag_item(ag_at(x, index)); }
static double total(ag_tensor *x) { return ag_item(ag_sum(x, AG_ALL_AXES)); }

/* Zeros, but for 2 at the start and 5 at FAR. */
static ag_tensor *spikes(ag_dtype dtype, int64_t count) {
    ag_tensor *x = ag_zeros(ctx, dtype, AG_SHAPE(count));
    ag_write(ag_at(x, 0), ag_full(ctx, dtype, AG_SCALAR, 2));
    ag_write(ag_at(x, FAR), ag_full(ctx, dtype, AG_SCALAR, 5));
    return x;
}

static ag_tensor *repeated(ag_dtype dtype, ag_ints shape, double value) {
    return ag_broadcast_to(ag_full(ctx, dtype, AG_SCALAR, value), shape);
}

Test(huge, reductions_and_indices) {
    ag_tensor *x = spikes(AG_F32, N);
    cr_expect_eq(total(x), 7);
    cr_expect_eq(ag_item(ag_max(x, AG_ALL_AXES)), 5);
    cr_expect_eq(ag_item(ag_argmax(x, 0, false)), FAR);
    cr_expect_eq(ag_item(ag_argmax(ag_flip(x, 0), 0, false)), N - 1 - FAR);
    cr_expect_eq(total(ag_slice(x, 0, FAR % 3, N, 3)), 5 + 2 * (FAR % 3 == 0));
    cr_expect_eq(at(ag_sum(ag_reshape(x, AG_SHAPE(8, -1)), AG_AXES(1)), 7), 5);
    cr_expect_eq(at(ag_sum(ag_reshape(x, AG_SHAPE(-1, 8)), AG_AXES(0)), FAR % 8), 5);
    EXPECT_SAME(ag_cast(ag_gather(x, INTEGERS(FAR, 0, FAR - N, N - 1), 0), AG_F64),
                REALS(5, 2, 5, 0));
    ag_tensor *rows = ag_reshape(x, AG_SHAPE(-1, 2));
    cr_expect_eq(total(ag_index_select(rows, INTEGERS(FAR / 2), 0)), 5);
    EXPECT_ERROR(ag_gather(x, INTEGERS(N), 0), AG_ERROR_INDEX, "2147484648");
}

Test(huge, elementwise_and_copies) {
    ag_tensor *flags = spikes(AG_BOOL, N);
    ag_mark mark = ag_mark_now(ctx);
    ag_tensor *chosen = ag_where(flags, repeated(AG_F32, AG_SCALAR, 3), 0.5);
    cr_expect(at(chosen, FAR) == 3 && at(chosen, N - 1) == 0.5);
    ag_collect(mark, AG_EMPTY);
    cr_expect(at(ag_roll(flags, 3, 0), FAR + 3));
    ag_tensor *columns = ag_copy(ag_transpose(ag_reshape(flags, AG_SHAPE(8, -1)), 0, 1));
    cr_expect(at(ag_reshape(columns, AG_SHAPE(N)), FAR % (N / 8) * 8 + 7));
}

Test(huge, cumsum) {
    ag_tensor *sums = ag_cumsum(repeated(AG_F32, AG_SHAPE(N), 1), 0);
    cr_expect(at(sums, 9) == 10 && at(sums, FAR) == (float)(FAR + 1));
}

static ag_tensor *picked_squares(ag_list in, void *user) {
    (void)user;
    return ag_sum(ag_square(ag_gather(in.at[0], in.at[1], 0)), AG_ALL_AXES);
}

Test(huge, gradient) {
    ag_fn *slope = ag_grad(ag_function(ctx, picked_squares, NULL), AG_WRT(0));
    ag_tensor *g = ag_eval(slope, AG_LIST(repeated(AG_F32, AG_SHAPE(N), 3), INTEGERS(FAR, 1, FAR)));
    cr_expect(at(g, FAR) == 12 && total(g) == 18);
}

static ag_tensor *scaled_squares(ag_list in, void *user) {
    (void)user;
    return ag_sum(ag_square(ag_mul(in.at[0], in.at[1])), AG_ALL_AXES);
}

Test(huge, plan) {
    ag_fn *f = ag_compile(ag_value_and_grad(ag_function(ctx, scaled_squares, NULL), AG_WRT(0)));
    ag_tensor *out[2] = {0};
    ag_call(f, AG_LIST(repeated(AG_F32, AG_SCALAR, 3), spikes(AG_F32, N)), AG_OUT(out));
    cr_expect(ag_item(out[0]) == 9 * 29 && ag_item(out[1]) == 6 * 29);
}

Test(huge, products_with_a_long_inner_side) {
    ag_tensor *x = spikes(AG_F32, N);
    cr_expect_eq(ag_item(ag_matmul(x, x)), 29);
    ag_tensor *rows = ag_broadcast_to(x, AG_SHAPE(2, N));
    cr_expect_eq(total(ag_matmul(rows, x)), 2 * 29);
    cr_expect_eq(total(ag_matmul(rows, ag_transpose(rows, 0, 1))), 4 * 29);
}

Test(huge, a_product_with_a_long_outer_side) {
    ag_tensor *y = ag_matmul(repeated(AG_F32, AG_SHAPE(N, 2), 2), repeated(AG_F32, AG_SHAPE(2), 3));
    cr_expect(at(y, 0) == 12 && at(y, N - 1) == 12);
}

Test(huge, complex_products_past_the_int_of_blas) {
    ag_tensor *z = repeated(AG_C128, AG_SHAPE(N), 1);
    cr_expect_eq(ag_item(ag_real(ag_matmul(z, z))), N);
}

Test(huge, npy) {
    const char *path = BUILD_FOLDER "/huge.npy";
    ag_save_npy(path, spikes(AG_BOOL, N));
    ag_tensor *flags = ag_load_npy(ctx, path);
    unlink(path);
    cr_expect(ag_count(flags) == N && at(flags, FAR) && !at(flags, N - 1));
}
