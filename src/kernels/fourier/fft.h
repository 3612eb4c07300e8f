/* Discrete Fourier transforms of any length, along the middle axis of row-major [outer, n, inner].
 *
 * Everything is made of sweeps. A sweep transforms one line in each lane of the vectors, with real
 * and imaginary parts apart, so its butterflies need no shuffle. There are three ways to fill the
 * lanes:
 * - Short lines that are many go side by side.
 * - A long line of n1 n2 elements is a matrix. One sweep transforms its columns and multiplies them
 *   by twiddle factors, and another transforms its rows.
 * - A length with a large prime factor becomes a convolution with a chirp (Bluestein), which is two
 *   long transforms of a convenient length. */
#ifndef AG_KERNELS_FOURIER_FFT_H
#define AG_KERNELS_FOURIER_FFT_H

#include "kernels/array.h"
#include "kernels/isa.h"

#define AG_LONGEST_TRANSFORM ((int64_t)1 << 30)
#define AG_LARGEST_RADIX 127

/* A half is the first n / 2 + 1 elements of a spectrum. From a half, the transform takes the others
 * for 0, and keeps the real part of the result. */
typedef enum { AG_COMPLEX_TO_COMPLEX, AG_REAL_TO_HALF, AG_HALF_TO_REAL } ag_fourier_kind;

/* y[k] = scale times the sum of x[j] exp(sign 2 pi i j k / n). No size is 0. */
typedef struct {
    ag_fourier_kind kind;
    ag_dtype real_dtype;
    int64_t outer, n, inner;
    int sign;
    double scale;
    /* A further factor on those elements of a half that are their own mirror images: number 0, and
     * number n / 2 if n is even. They are real. */
    double end_weight;
} ag_fourier;

typedef struct {
    int64_t n;
    int stages;
    uint8_t radix[32];
    void *roots; /* the n complex powers of the first */
} ag_fourier_sweep;

/* The tables are complex, and in the transform's precision. */
typedef struct {
    ag_fourier transform;
    bool side_by_side; /* then only the first sweep is used */
    ag_fourier_sweep columns, rows;
    /* The twiddle factor of row k and column g lanes + l is coarse[g][k] times lane l of fine[k].
     */
    void *coarse, *fine;
    void *chirp, *filter; /* for Bluestein: of length n, and the spectrum to multiply by */
    int capacity;
    int64_t lanes, work, thread_bytes, table_bytes;
} ag_fourier_plan;

typedef struct {
    /* An item is a line, or a group of lines that go side by side. */
    void (*run)(const ag_fourier_plan *plan, int64_t begin, int64_t end, const char *x, char *y,
                char *scratch);
    /* The two sweeps on one contiguous complex line, in place and without a scale. */
    void (*transform_long)(const ag_fourier_plan *plan, void *line, char *scratch);
} ag_real_fourier;

typedef struct {
    ag_real_fourier f32, f64;
} ag_fourier_table;
AG_DECLARE_PER_ISA(ag_fourier_table, ag_fourier_kernels)

/* Fills a zeroed plan. Returns the bytes of scratch, or -1 if there is no memory for the tables. */
int64_t ag_fourier_prepare(ag_fourier_plan *plan, const ag_fourier *transform);
void ag_fourier_discard(ag_fourier_plan *plan);

void ag_fourier_run(const ag_fourier_plan *plan, const char *x, char *y, char *scratch);

/* The lines that lie next to each other, and so can share a sweep. */
static inline int64_t ag_adjacent_lines(const ag_fourier *t) {
    return t->inner > 1 ? t->inner : t->outer;
}

/* Scratch holds two arrays of complex vectors for a sweep, and then two long lines. */
static inline int64_t ag_sweep_bytes(const ag_fourier_plan *plan) {
    return ag_max64(plan->columns.n, plan->rows.n) * 4 * AG_ALIGNMENT;
}
static inline int64_t ag_long_line_bytes(const ag_fourier_plan *plan) {
    int64_t reals = 2 * plan->columns.n * plan->rows.n;
    return ag_round_up(reals * ag_dtype_size(plan->transform.real_dtype), AG_ALIGNMENT);
}

#endif
