/* The limits that docs/runtime.md states, and sizes past 32 bits that cost nothing: views of one
 * element, and memory that is hardly touched. huge.c has those that cost. */
#include "support/fixture.h"

#include <sys/mman.h>
#include <unistd.h>

#define PAST_INT ((int64_t)1 << 31)

TestSuite(limits, .init = open_context, .fini = close_context, .timeout = 100);

static ag_tensor *ones(ag_ints shape) { return ag_broadcast_to(SCALAR(1), shape); }

static ag_tensor *sine(ag_list in, void *user) { return (void)user, ag_sin(in.at[0]); }

static ag_tensor *recursion(ag_list in, void *left) {
    if (--*(int *)left == 0) return in.at[0];
    return ag_eval(ag_function(ctx, recursion, left), in);
}

static void no_results(ag_list in, ag_tensor **out, void *user) { (void)in, (void)out, (void)user; }

Test(limits, elements) {
    cr_expect_eq(ag_count(ag_sin(ones(AG_SHAPE(1 << 28, 1 << 28)))), 1LL << 56);
    EXPECT_ERROR(ones(AG_SHAPE((1LL << 56) + 1)), AG_ERROR_LIMIT, "2^56");
    EXPECT_ERROR(ones(AG_SHAPE(1LL << 32, 1LL << 32)), AG_ERROR_LIMIT, "2^56");
    EXPECT_ERROR(ones(AG_SHAPE(0, 1LL << 32, 1LL << 32)), AG_ERROR_LIMIT, "2^56");
    EXPECT_ERROR(ag_copy(ones(AG_SHAPE(1LL << 56))), AG_ERROR_MEMORY, "no memory");
    ag_tensor *index = ag_broadcast_to(INTEGERS(0), AG_SHAPE(1LL << 50));
    EXPECT_ERROR(ag_index_select(ones(AG_SHAPE(2, 1 << 20)), index, 0), AG_ERROR_LIMIT, "2^56");
    ag_tensor *parts[256]; /* whose sizes add up to 2^64 */
    for (int k = 0; k < 256; k++) parts[k] = ones(AG_SHAPE(1LL << 56));
    EXPECT_ERROR(ag_cat((ag_list){parts, 256}, 0), AG_ERROR_LIMIT, "2^56");
}

Test(limits, argmax_of_a_long_axis_takes_little_memory) {
    const int64_t size = (5 << 20) + 3;
    ag_tensor *x = ag_zeros(ctx, AG_F32, AG_SHAPE(size, 2)), *one = ag_ones(ctx, AG_F32, AG_SCALAR);
    const int64_t peaks[][2] = {{size - 1, 0}, {size - 2, 1}, {1 << 20, 1}};
    for (int k = 0; k < 3; k++) ag_write(ag_at(ag_at(x, peaks[k][0]), peaks[k][1]), one);
    EXPECT_SAME(ag_argmax(x, 0, false), INTEGERS(size - 1, 1 << 20));
    cr_expect_lt(ag_memory(ctx).peak_bytes, 2 * sizeof(float) * ag_count(x));
}

Test(limits, functions) {
    cr_expect(ag_function_n(ctx, no_results, 1 << 24, NULL));
    EXPECT_ERROR(ag_function_n(ctx, no_results, (1 << 24) + 1, NULL), AG_ERROR_LIMIT, "16777216");
    cr_expect(ag_eval(ag_function(ctx, recursion, &(int){256}), AG_LIST(SCALAR(1))));
    EXPECT_ERROR(ag_eval(ag_function(ctx, recursion, &(int){257}), AG_LIST(SCALAR(1))),
                 AG_ERROR_LIMIT, "limit of 256");
    ag_fn *f = ag_function(ctx, sine, NULL);
    for (int k = 0; k < 64; k++) f = ag_vmap(f, AG_INTS(0));
    cr_expect(f);
    EXPECT_ERROR(ag_vmap(f, AG_INTS(0)), AG_ERROR_LIMIT, "limit of 64");
}

Test(limits, windows_and_solves) {
    ag_tensor *pixel = ones(AG_SHAPE(1, 1, 1, 1));
    cr_expect_eq(ag_item(ag_conv2d(pixel, pixel, (ag_conv_options){.stride = {PAST_INT - 1, 1}})),
                 1);
    EXPECT_ERROR(ag_conv2d(pixel, pixel, (ag_conv_options){.stride = {PAST_INT, 1}}),
                 AG_ERROR_LIMIT, "at most 2147483647");
    EXPECT_ERROR(ag_conv2d(ones(AG_SHAPE(1, 1, 1, PAST_INT)), pixel, (ag_conv_options){0}),
                 AG_ERROR_LIMIT, "at most 2147483647");
    EXPECT_ERROR(
        ag_avg_pool2d(ones(AG_SHAPE(1, 1, 4097, 4096)), (ag_pool_options){.kernel = {4097, 4096}}),
        AG_ERROR_LIMIT, "more than 16777216");
    EXPECT_ERROR(ag_solve(ones(AG_SHAPE(9, 9)), ones(AG_SHAPE(9, 1LL << 40))), AG_ERROR_LIMIT,
                 "LAPACK");
}

static ag_tensor *loaded(const char *shape, size_t header_bytes) {
    phrase path = say(BUILD_FOLDER "/limits-%d.npy", getpid());
    FILE *file = fopen(path.text, "wbe");
    cr_assert(file);
    fwrite("\x93NUMPY\2", 1, 8, file);
    for (int k = 0; k < 4; k++) fputc((int)(header_bytes >> 8 * k & 0xff), file);
    fprintf(file, "%-*s\n*", (int)header_bytes - 1,
            say("{'descr': '|u1', 'fortran_order': False, 'shape': (%s)}", shape).text);
    fclose(file);
    ag_tensor *x = ag_load_npy(ctx, path.text);
    unlink(path.text);
    return x;
}

Test(limits, npy_headers) {
    EXPECT_ERROR(loaded("1000000000,", 128), AG_ERROR_EXTERNAL, "cut off");
    EXPECT_ERROR(loaded("4294967296, 4294967296", 128), AG_ERROR_LIMIT, "2^56");
    EXPECT_ERROR(loaded("18446744073709551617,", 128), AG_ERROR_LIMIT, "2^56");
    EXPECT_ERROR(loaded("1,", (1 << 20) + 1), AG_ERROR_EXTERNAL, "limit of 1 MiB");
    cr_expect_lt(ag_memory(ctx).peak_bytes, 1 << 16);
    cr_expect_eq(ag_item(loaded("1,", 1 << 20)), '*');
}

static ag_tensor *scaled_rows(ag_list in, void *user) {
    (void)user;
    return ag_sum(ag_sin(ag_matmul(in.at[0], ag_exp(in.at[0]))), AG_ALL_AXES);
}

/* Each op gives on rows that lie past 2^31 elements apart what it gives on a copy of them. */
Test(limits, offsets_past_32_bits) {
    enum { SIDE = 20 };
    static const int64_t steps[] = {PAST_INT / 8 + 1, PAST_INT - 1, PAST_INT + 1};
    size_t bytes = sizeof(double) * SIDE * (PAST_INT + 1);
    ag_fn *slope = ag_compile(ag_grad(ag_function(ctx, scaled_rows, NULL), AG_WRT(0)));
    for (int trial = 0; trial < 6; trial++) {
        void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED) cr_skip_test("no address space");
        madvise(memory, bytes, MADV_NOHUGEPAGE);
        ag_dtype dtype = trial % 2 ? AG_F32 : AG_F64;
        ag_ints shape = AG_SHAPE(SIDE, SIDE);
        ag_tensor *noise = ag_uniform(ag_integer(ctx, trial), dtype, shape, 0, 0.04);
        ag_tensor *x[] = {ag_add(noise, ag_eye(ctx, dtype, SIDE)),
                          ag_wrap_as(ctx, dtype, shape, memory,
                                     (ag_layout){.strides = (int64_t[]){steps[trial / 2], 1}})};
        ag_write(x[1], x[0]);
        ag_tensor *y[2];
        for (int k = 0; k < 2; k++) {
            ag_tensor *a = x[k], *t = ag_transpose(a, 0, 1),
                      *index = ag_argmax(ag_flip(a, 0), 0, true);
            y[k] = ag_cat(AG_LIST(ag_tanh(t), ag_sum(a, AG_KEEP_AXES(0)), ag_cumsum(a, 0),
                                  ag_softmax(a, 0), ag_gather(a, index, 0), ag_matmul(a, t),
                                  ag_matmul(ag_narrow(t, 0, 0, 1), a), ag_solve(a, t),
                                  ag_solve_triangular(a, t, true), ag_cholesky(t),
                                  ag_solve_triangular(t, a, false), ag_eval(slope, AG_LIST(a))),
                          0);
        }
        EXPECT_CLOSE(y[1], y[0], 1e-5, 1e-5, "trial %d", trial);
        munmap(memory, bytes);
    }
}
