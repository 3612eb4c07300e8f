/* The matrix product against a plain loop. Operands are small whole numbers, so results are exact.
 */
#include "kernels/linalg/matmul.h"
#include "support/fixture.h"
#include "support/random.h"

#include <complex.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <sys/mman.h>

SUITE_WITH_CONTEXT(products);

static ag_tensor *whole_numbers(rng *r, ag_dtype dtype, ag_ints shape) {
    ag_tensor *x = ag_cast(random_tensor(r, ctx, AG_I64, shape, -3, 4), dtype);
    if (!is_complex(dtype)) return x;
    return ag_complex(ag_real(x), whole_numbers(r, dtype == AG_C64 ? AG_F32 : AG_F64, shape));
}

/* Row-major, transposed, with any strides, or the same along one axis. */
static ag_tensor *laid_out(rng *r, ag_tensor *x) {
    int axis = (int)random_int(r, 0, ag_rank(x) - 1);
    switch (random_int(r, 0, 6)) {
    case 0:
    case 1: return ag_transpose(ag_copy(ag_transpose(x, -1, -2)), -1, -2);
    case 2: return random_strides(r, x);
    case 3: return ag_broadcast_to(ag_slice(x, axis, 0, 1, 1), ag_shape_of(x));
    default: return x;
    }
}

static double complex *numbers(ag_tensor *x) {
    double complex *all = calloc(ag_count(x) + 1, sizeof *all);
    cr_assert(all && ag_read(x, AG_C128, all) == AG_OK, "%s", ag_message(ctx));
    return all;
}

/* For operands with two batch axes. */
static ag_tensor *plain_product(ag_tensor *a, ag_tensor *b, ag_ints batch) {
    int64_t m = ag_size(a, 2), k = ag_size(a, 3), n = ag_size(b, 3);
    double complex *x = numbers(ag_broadcast_to(a, AG_SHAPE(batch.at[0], batch.at[1], m, k)));
    double complex *y = numbers(ag_broadcast_to(b, AG_SHAPE(batch.at[0], batch.at[1], k, n)));
    int64_t rows = batch.at[0] * batch.at[1] * m;
    double complex *z = calloc(rows * n + 1, sizeof *z);
    for (int64_t i = 0; i < rows; i++)
        for (int64_t l = 0; l < k; l++)
            for (int64_t j = 0; j < n; j++)
                z[i * n + j] += x[i * k + l] * y[(i / m * k + l) * n + j];
    ag_tensor *c = ag_from(ctx, AG_C128, AG_SHAPE(batch.at[0], batch.at[1], m, n), z);
    free(x), free(y), free(z);
    return ag_cast(is_complex(ag_dtype_of(a)) ? c : ag_real(c), ag_dtype_of(a));
}

static void check_product(rng *r, ag_dtype dtype, ag_ints batch, int64_t m, int64_t k, int64_t n) {
    ag_mark mark = ag_mark_now(ctx);
    int64_t shape[2][4] = {{batch.at[0], batch.at[1], m, k}, {batch.at[0], batch.at[1], k, n}};
    for (int d = 0; d < 2; d++)
        if (random_chance(r, 0.6)) shape[random_int(r, 0, 1)][d] = 1;
    ag_tensor *a = laid_out(r, whole_numbers(r, dtype, (ag_ints){shape[0], 4}));
    ag_tensor *b = laid_out(r, whole_numbers(r, dtype, (ag_ints){shape[1], 4}));
    EXPECT_CLOSE(ag_matmul(a, b), plain_product(a, b, batch), 0, 0, "%s times %s",
                 tensor_type(a).text, tensor_type(b).text);
    ag_collect(mark, AG_EMPTY);
}

static const ag_dtype dtypes[] = {AG_F32, AG_F64, AG_F32, AG_F64, AG_C64, AG_C128, AG_I64};

Test(products, small_shapes_and_strides) {
    rng r = {1};
    for (int trial = 0; trial < 2000; trial++) {
        int64_t side[3];
        for (int d = 0; d < 3; d++)
            side[d] =
                random_chance(&r, 0.2) ? 1 : random_int(&r, 0, random_chance(&r, 0.3) ? 80 : 18);
        check_product(&r, RANDOM_ITEM(&r, dtypes),
                      AG_INTS(random_int(&r, 1, 3), random_int(&r, trial % 50 > 0, 3)), side[0],
                      side[1], side[2]);
    }
}

Test(products, shapes_that_are_blocked_or_split) {
    static const int64_t sides[][3] = {
        {131, 270, 67}, {15, 300, 700}, {700, 260, 35}, {1, 5000, 101}, {101, 5000, 1},
        {3001, 70, 1},  {1, 100000, 1}, {20, 4100, 19}, {3, 600, 900},  {200, 200, 200}};
    rng r = {2};
    for (int trial = 0; trial < 70; trial++) {
        const int64_t *side = sides[trial % 10];
        check_product(&r, dtypes[trial % 7], AG_INTS(1, random_int(&r, 1, 3)), side[0], side[1],
                      side[2]);
    }
}

/* Whole panels of b are packed by the first strip, and a transposed a in bands of rows. */
Test(products, operands_that_are_packed_on_the_way) {
    rng r = {7};
    for (int trial = 0; trial < 16; trial++) {
        ag_dtype dtype = dtypes[trial % 2];
        int64_t m = random_int(&r, 11, 63), k = random_int(&r, 130, 300);
        int64_t n = 64 * random_int(&r, 2, 6) + (trial & 8 ? random_int(&r, 1, 63) : 0);
        ag_tensor *a = whole_numbers(&r, dtype, AG_SHAPE(1, 1, k, 128));
        ag_tensor *b = whole_numbers(&r, dtype, AG_SHAPE(1, 1, k, n));
        a = ag_transpose(ag_narrow(a, 3, 128 - m, m), 2, 3);
        if (trial & 2) a = ag_copy(a);
        if (trial & 4) b = ag_flip(b, 2);
        EXPECT_CLOSE(ag_matmul(a, b), plain_product(a, b, AG_SHAPE(1, 1)), 0, 0, "trial %d", trial);
    }
}

Test(products, no_bit_depends_on_the_number_of_threads) {
    static const int64_t sides[][3] = {
        {21, 2100, 17}, {1, 1000, 290}, {97, 300, 97}, {1, 9000, 40}};
    rng r = {6};
    for (int trial = 0; trial < 32; trial++) {
        const int64_t *side = sides[trial % 4];
        ag_dtype dtype = dtypes[trial / 4 % 2];
        ag_tensor *a =
            laid_out(&r, random_tensor(&r, ctx, dtype, AG_SHAPE(side[0], side[1]), -1, 1));
        ag_tensor *b = random_tensor(&r, ctx, dtype, AG_SHAPE(side[1], 300), -1, 1);
        b = ag_narrow(laid_out(&r, b), 1, 0, side[2]);
        omp_set_num_threads(1);
        ag_tensor *expected = ag_matmul(a, b);
        for (int threads = 2; threads < 12; threads += 3) {
            omp_set_num_threads(threads);
            EXPECT_CLOSE(ag_matmul(a, b), expected, 0, 0, "trial %d, %d threads", trial, threads);
        }
    }
}

Test(products, libraries_agree_with_own_kernels) {
    rng r = {3};
    for (int trial = 0; trial < 8; trial++) {
        ag_dtype dtype = dtypes[trial % 2];
        ag_tensor *a = whole_numbers(&r, dtype, AG_SHAPE(330, 330)), *b = ag_flip(a, 0);
        a = trial & 2 ? ag_transpose(a, 0, 1) : a;
        b = trial & 4 ? ag_transpose(ag_copy(b), 0, 1) : ag_copy(b);
        /* No library reads a negative stride. */
        ag_tensor *own = ag_matmul(ag_flip(ag_narrow(a, 0, 300, 30), 1), ag_flip(b, 0));
        EXPECT_CLOSE(ag_narrow(ag_matmul(a, b), 0, 300, 30), own, 0, 0, "trial %d", trial);
    }
}

Test(products, zero_times_infinity_is_nan_on_every_path) {
    static const int64_t sides[][3] = {
        {1, 1, 1}, {1, 40, 40}, {40, 40, 1}, {7, 5, 3}, {128, 300, 128}};
    for (ag_dtype dtype = AG_F32; dtype <= AG_C128; dtype++)
        for (int trial = 0; trial < (is_complex(dtype) ? 8 : 10); trial++) {
            const int64_t *side = sides[trial / 2];
            ag_tensor *a =
                ag_copy(ag_full(ctx, dtype, AG_SHAPE(side[0], side[1]), trial % 2 ? 0 : INFINITY));
            ag_tensor *b =
                ag_copy(ag_full(ctx, dtype, AG_SHAPE(side[1], side[2]), trial % 2 ? INFINITY : 0));
            ag_tensor *c = ag_real(ag_matmul(a, b));
            EXPECT_CLOSE(c, ag_full_like(c, NAN), 0, 0, "%s, trial %d", dtype_name(dtype), trial);
        }
}

Test(products, rows_further_apart_than_an_int_counts) {
    const int64_t apart = ((int64_t)1 << 31) + 8;
    const size_t bytes = (apart + 2) * sizeof(float complex);
    float complex *x = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (x == MAP_FAILED) cr_skip_test("no address space");
    x[0] = 1, x[1] = 2, x[apart] = 3, x[apart + 1] = 4 * I;
    ag_array a = {.type = {AG_C64, 2, (int64_t[]){2, 2}}, .stride = (int64_t[]){apart, 1}};
    ag_matmul_plan plan = {0};
    ag_matmul_prepare(&plan, &a, &a, false, false);
    float complex c[4];
    char *scratch = aligned_alloc(AG_ALIGNMENT, plan.scratch_bytes);
    ag_matmul_run(&plan, (char *)x, (char *)x, (char *)c, scratch, NULL);
    cr_expect(c[0] == 7 && c[1] == 2 + 8 * I && c[2] == 3 + 12 * I && c[3] == -10);
    free(scratch), munmap(x, bytes);
}

Test(products, a_complex_vector_may_end_where_memory_does) {
    const size_t bytes = 1 << 16;
    char *memory =
        mmap(NULL, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(memory != MAP_FAILED && !mprotect(memory + bytes, bytes, PROT_NONE));
    for (ag_dtype dtype = AG_C64; dtype <= AG_C128; dtype++)
        for (int64_t k = 1; k < 10; k++)
            for (int64_t stride = 1; stride < 200; stride += 127)
                for (int64_t n = 1; n < 10; n++) {
                    char *first = memory + bytes - ((k - 1) * stride + 1) * ag_dtype_size(dtype);
                    ag_tensor *v =
                        ag_wrap_as(ctx, dtype, AG_SHAPE(k), first, (ag_layout){.strides = &stride});
                    ag_write(v, ag_arange(ctx, AG_F64, 1, (double)k + 1, 1));
                    ag_tensor *sums = ag_full(ctx, dtype, AG_SHAPE(n), (double)(k * (k + 1)) / 2);
                    EXPECT_SAME(ag_matmul(v, ag_ones(ctx, dtype, AG_SHAPE(k, n))), sums);
                    EXPECT_SAME(ag_matmul(ag_ones(ctx, dtype, AG_SHAPE(n, k)), v), sums);
                }
    munmap(memory, 2 * bytes);
}

Test(products, a_shared_matrix_makes_one_product) {
    ag_array matrix = {.type = {AG_F32, 3, (int64_t[]){1, 7, 5}}, .stride = (int64_t[]){0, 5, 1}};
    ag_array vectors = {.type = {AG_F32, 3, (int64_t[]){9, 5, 1}}, .stride = (int64_t[]){5, 1, 1}};
    ag_array rows = {.type = {AG_F32, 3, (int64_t[]){9, 2, 7}}, .stride = (int64_t[]){14, 7, 1}};
    ag_matmul_plan plans[2] = {0};
    ag_matmul_prepare(&plans[0], &matrix, &vectors, false, false);
    ag_matmul_prepare(&plans[1], &rows, &matrix, false, false);
    cr_expect(plans[0].batch.count == 1 && plans[0].product.m == 9 && plans[0].product.n == 7);
    cr_expect(plans[1].batch.count == 1 && plans[1].product.m == 18 && plans[1].product.n == 5);
}

Test(products, serial_matrix_vector_pair) {
    rng r = {4};
    for (int trial = 0; trial < 400; trial++) {
        ag_dtype dtype = dtypes[trial % 2];
        int64_t rows = random_int(&r, 1, 20), columns = random_int(&r, 1, 90),
                step = columns + trial % 3;
        ag_tensor *wide = whole_numbers(&r, dtype, AG_SHAPE(rows, step)),
                  *a = ag_narrow(wide, 1, 0, columns);
        ag_tensor *x = whole_numbers(&r, dtype, AG_SHAPE(columns)),
                  *y = ag_sum(ag_mul(a, x), AG_AXES(1));
        ag_tensor *sum = ag_add(x, ag_sum(ag_mul(ag_transpose(a, 0, 1), y), AG_AXES(1)));
        double first[20], second[90];
        ag_read(x, dtype, second);
        ag_products_of(dtype)->gemv(rows, columns, ag_data(wide), step, second, first);
        ag_products_of(dtype)->add_gemv_transposed(rows, columns, ag_data(wide), step, first,
                                                   second);
        EXPECT_CLOSE(ag_from(ctx, dtype, AG_SHAPE(rows), first), y, 0, 0, "trial %d", trial);
        EXPECT_CLOSE(ag_from(ctx, dtype, AG_SHAPE(columns), second), sum, 0, 0, "trial %d", trial);
    }
}

Test(products, pullback_to_a_shared_operand_sums_the_batch) {
    rng r = {5};
    for (int shared = 0; shared < 16; shared++) {
        int64_t shape[2][6] = {{2, 3, 2, 4, 3, 5}, {2, 3, 2, 4, 5, 2}};
        for (int d = 0; d < 4; d++)
            if (shared >> d & 1) shape[d == 2][d] = 1;
        ag_tensor *g = whole_numbers(&r, AG_F64, AG_SHAPE(2, 3, 2, 4, 3, 2)), *got[2][2];
        ag_tensor *a = whole_numbers(&r, AG_F64, (ag_ints){shape[0], 6});
        ag_tensor *b = whole_numbers(&r, AG_F64, (ag_ints){shape[1], 6});
        for (int plain = 0; plain < 2; plain++) {
            ag_tape *tape = ag_tape_begin(ctx);
            ag_tensor *x = ag_watch(tape, a), *y = ag_watch(tape, b);
            ag_backward(tape,
                        plain
                            ? ag_sum(ag_mul(ag_unsqueeze(x, -1), ag_unsqueeze(y, -3)), AG_AXES(-2))
                            : ag_matmul(x, y),
                        g);
            got[plain][0] = ag_gradient(tape, x), got[plain][1] = ag_gradient(tape, y);
        }
        for (int k = 0; k < 2; k++) EXPECT_CLOSE(got[0][k], got[1][k], 0, 0, "axes %d", shared);
    }
}
