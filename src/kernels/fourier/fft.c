/* Implements fft.h: chooses a way, makes its tables, and shares the lines among threads. */
#include "kernels/fourier/fft.h"

#include "kernels/capacity.h"
#include "kernels/linalg/lanes.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define QUARTER_TURN 1.57079632679489661923

/* exp(sign 2 pi i k / n). Whole quarter turns come off in integers, and so are exact. */
static double complex root_of_unity(int sign, int64_t k, int64_t n) {
    int64_t quarters = (4 * (k % n) + n / 2) / n;
    double angle = QUARTER_TURN * (double)(4 * (k % n) - quarters * n) / (double)n;
    double c = cos(angle), s = sin(angle), turned[] = {c, -s, -c, s};
    return turned[quarters % 4] + sign * turned[(quarters + 3) % 4] * I;
}

static void *new_table(ag_fourier_plan *plan, int64_t numbers) {
    int64_t bytes = 2 * numbers * ag_dtype_size(plan->transform.real_dtype);
    plan->table_bytes += bytes;
    return aligned_alloc(AG_ALIGNMENT, (size_t)ag_round_up(bytes, AG_ALIGNMENT));
}

/* Sets real number `at` of a table, and the one `apart` from it to the imaginary part. */
static void set(const ag_fourier_plan *plan, void *table, int64_t at, int64_t apart,
                double complex z) {
    if (plan->transform.real_dtype == AG_F32)
        ((float *)table)[at] = (float)creal(z), ((float *)table)[at + apart] = (float)cimag(z);
    else
        ((double *)table)[at] = creal(z), ((double *)table)[at + apart] = cimag(z);
}

/* False if a factor is left that no radix takes. Sixteen is two fours, not eight and two. */
static bool choose_radices(ag_fourier_sweep *sweep, int64_t n) {
    *sweep = (ag_fourier_sweep){.n = n};
    for (int radix = 3; radix <= AG_LARGEST_RADIX; radix += 2)
        for (; n % radix == 0; n /= radix) sweep->radix[sweep->stages++] = (uint8_t)radix;
    while (n % 2 == 0) {
        int radix = n % 4 ? 2 : n % 8 || n == 16 ? 4 : 8;
        sweep->radix[sweep->stages++] = (uint8_t)radix, n /= radix;
    }
    return n == 1;
}

static bool make_sweep(ag_fourier_plan *plan, ag_fourier_sweep *sweep, int64_t n) {
    choose_radices(sweep, n);
    if (!(sweep->roots = new_table(plan, n))) return false;
    for (int64_t k = 0; k < n; k++)
        set(plan, sweep->roots, 2 * k, 1, root_of_unity(plan->transform.sign, k, n));
    return true;
}

static int64_t divisor_near_root(int64_t n) {
    int64_t divisor = (int64_t)sqrt((double)n);
    while (n % divisor) divisor--;
    return divisor;
}

static bool make_long_tables(ag_fourier_plan *plan, int64_t n) {
    int64_t height = divisor_near_root(n), width = n / height, lanes = plan->lanes;
    int sign = plan->transform.sign;
    plan->coarse = new_table(plan, ag_ceil_div(width, lanes) * height);
    plan->fine = new_table(plan, height * lanes);
    if (!make_sweep(plan, &plan->columns, height) || !make_sweep(plan, &plan->rows, width) ||
        !plan->coarse || !plan->fine)
        return false;
    for (int64_t k = 0; k < height; k++) {
        for (int64_t g = 0; g * lanes < width; g++)
            set(plan, plan->coarse, 2 * (g * height + k), 1, root_of_unity(sign, k * g * lanes, n));
        for (int64_t l = 0; l < lanes; l++)
            set(plan, plan->fine, 2 * k * lanes + l, lanes, root_of_unity(sign, k * l, n));
    }
    return true;
}

static const ag_real_fourier *kernels_of(const ag_fourier_plan *plan) {
    return plan->transform.real_dtype == AG_F32 ? &ag_fourier_kernels()->f32
                                                : &ag_fourier_kernels()->f64;
}

static int64_t thread_bytes(const ag_fourier_plan *plan) {
    return ag_sweep_bytes(plan) + 2 * ag_long_line_bytes(plan);
}

/* Since 2 j k = j^2 + k^2 - (k - j)^2, the transform is the chirp times the convolution of its
 * conjugate with the chirp times x. */
static bool make_chirp_tables(ag_fourier_plan *plan) {
    int64_t n = plan->transform.n, padded = 256;
    while (padded < 2 * n - 1) padded *= 2;
    for (int64_t eighths = 5; eighths <= 6; eighths++)
        if (padded / 8 * eighths >= 2 * n - 1 && padded % 3 && padded % 5)
            padded = padded / 8 * eighths;
    plan->chirp = new_table(plan, n), plan->filter = new_table(plan, padded);
    if (!plan->chirp || !plan->filter || !make_long_tables(plan, padded)) return false;
    memset(plan->filter, 0, (size_t)ag_long_line_bytes(plan));
    for (int64_t j = 0; j < n; j++) {
        double complex chirp = root_of_unity(plan->transform.sign, j * j, 2 * n);
        set(plan, plan->chirp, 2 * j, 1, chirp);
        set(plan, plan->filter, 2 * j, 1, conj(chirp) / (double)padded);
        set(plan, plan->filter, 2 * ((padded - j) % padded), 1, conj(chirp) / (double)padded);
    }
    char *scratch = aligned_alloc(AG_ALIGNMENT, (size_t)thread_bytes(plan));
    if (!scratch) return false;
    kernels_of(plan)->transform_long(plan, plan->filter, scratch);
    free(scratch);
    return true;
}

/* Side by side, the lines of a group must fit in the cache, and fill half of the lanes. */
static bool go_side_by_side(const ag_fourier *t, int64_t lanes) {
    if (t->n <= 32 || divisor_near_root(t->n) == 1) return true;
    return 2 * ag_adjacent_lines(t) >= lanes && t->n <= (t->inner > 1 ? 4096 : 1024);
}

int64_t ag_fourier_prepare(ag_fourier_plan *plan, const ag_fourier *t) {
    plan->transform = *t;
    plan->lanes = ag_group_size(t->real_dtype);
    bool smooth = choose_radices(&plan->columns, t->n);
    plan->side_by_side = smooth && go_side_by_side(t, plan->lanes);
    if (!(plan->side_by_side ? make_sweep(plan, &plan->columns, t->n)
          : smooth           ? make_long_tables(plan, t->n)
                             : make_chirp_tables(plan)))
        return -1;
    plan->work = t->outer * t->n * t->inner * (smooth ? 4 : 16);
    plan->capacity = (int)ag_min64(t->outer * t->inner, ag_thread_capacity(plan->work));
    plan->thread_bytes = thread_bytes(plan);
    return plan->capacity * plan->thread_bytes;
}

void ag_fourier_discard(ag_fourier_plan *plan) {
    void *tables[] = {plan->columns.roots, plan->rows.roots, plan->coarse,
                      plan->fine,          plan->chirp,      plan->filter};
    for (size_t k = 0; k < sizeof tables / sizeof *tables; k++) free(tables[k]);
}

typedef struct {
    const ag_fourier_plan *plan;
    const char *x;
    char *y, *scratch;
} job;

static void transform_items(const void *opaque, int64_t begin, int64_t end, int thread) {
    const job *work = opaque;
    kernels_of(work->plan)
        ->run(work->plan, begin, end, work->x, work->y,
              work->scratch + thread * work->plan->thread_bytes);
}

void ag_fourier_run(const ag_fourier_plan *plan, const char *x, char *y, char *scratch) {
    int64_t items = plan->transform.outer * plan->transform.inner;
    int64_t adjacent = ag_adjacent_lines(&plan->transform);
    if (plan->side_by_side) items = items / adjacent * ag_ceil_div(adjacent, plan->lanes);
    ag_parallel_for(items, ag_threads_within(plan->capacity, plan->work), transform_items,
                    &(job){plan, x, y, scratch});
}
