/* Kernels whose operands differ in width, or that have no derivative: scalar loops that the
 * compiler vectorises. Each pattern of splat inputs is a loop of its own. */
#ifndef AG_KERNELS_SIMD_SIMPLE_LOOPS_H
#define AG_KERNELS_SIMD_SIMPLE_LOOPS_H

#include "kernels/elementwise_tables.h"
#include "vector.h"

typedef uint8_t element_byte; /* a bool */
typedef int64_t element_i64;
typedef float element_f32;
typedef double element_f64;
typedef struct {
    float re, im;
} element_c64;
typedef struct {
    double re, im;
} element_c128;

/* An output may be an input, but no iteration reads what another writes. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define KERNEL(name) static void name(int64_t n, char *const *arg, unsigned splat)

/* y = value, an expression of x. */
#define UNARY_LOOP(name, from, to, value)                                                          \
    KERNEL(name) {                                                                                 \
        const element_##from *xs = (const element_##from *)arg[0];                                 \
        element_##to *y = (element_##to *)arg[1];                                                  \
        if (splat & 1 && n > 0) {                                                                  \
            const element_##from x = *xs;                                                          \
            const element_##to only = value;                                                       \
            for (int64_t i = 0; i < n; i++) y[i] = only;                                           \
            return;                                                                                \
        }                                                                                          \
        INDEPENDENT                                                                                \
        for (int64_t i = 0; i < n; i++) {                                                          \
            const element_##from x = xs[i];                                                        \
            y[i] = value;                                                                          \
        }                                                                                          \
    }

/* The loops over the inputs arg[0] and arg[1]: y = value, an expression of a, b and the index i. */
#define PAIR_LOOP(from, a_at_i, b_at_i, value)                                                     \
    INDEPENDENT                                                                                    \
    for (int64_t i = 0; i < n; i++) {                                                              \
        const element_##from a = a_at_i, b = b_at_i;                                               \
        y[i] = value;                                                                              \
    }
#define PAIR_LOOPS(from, to, value)                                                                \
    if (n == 0) return;                                                                            \
    const element_##from *as = (const element_##from *)arg[0], a0 = *as;                           \
    const element_##from *bs = (const element_##from *)arg[1], b0 = *bs;                           \
    element_##to *y = (element_##to *)arg[2];                                                      \
    switch (splat & 3) {                                                                           \
    case 0: PAIR_LOOP(from, as[i], bs[i], value) break;                                            \
    case 1: PAIR_LOOP(from, a0, bs[i], value) break;                                               \
    case 2: PAIR_LOOP(from, as[i], b0, value) break;                                               \
    default: PAIR_LOOP(from, a0, b0, value)                                                        \
    }

#define BINARY_LOOP(name, from, to, value)                                                         \
    KERNEL(name) { PAIR_LOOPS(from, to, value) }

#endif
