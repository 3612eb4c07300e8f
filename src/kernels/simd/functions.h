/* The functions of math.h on vectors: exp_f32, log_f64 and so on, each within 4 ULP.
 *
 * A call shares nothing between a value and its slopes, and overlaps with no other vector. So the
 * functions that need either are inlined, and the others call SLEEF. In ns per element, on one
 * Zen 3 core with AVX2 and data in L1, against SLEEF 3.5's fastest variant within 3.5 ULP:
 *
 *               exp   expm1  tanh  erf    erfc   sin
 *   f32 SLEEF   0.65  1.94   1.00  4.00   5.45   0.58
 *       here    0.32  0.41   0.47  0.58   0.61   0.41
 *   f64 SLEEF   1.84  4.15   2.94  12.12  15.68  1.52
 *       here    0.95  1.16   1.20  1.82   2.08   1.26
 *
 * sin and cos are here for their jets. By SLEEF's two calls, the JVP of sin in f32 costs 2.24 times
 * its value; by its sincos, the value runs at 0.78 times PyTorch's speed. Its sin and its sincos
 * round differently, so with one for each a value would change when it is differentiated. */
#ifndef AG_KERNELS_SIMD_FUNCTIONS_H
#define AG_KERNELS_SIMD_FUNCTIONS_H

#include "approximations.h"
#include "vector.h"

#include <sleef.h>

/* Nested duals are fast only when inlined whole, which a build for debugging cannot afford. */
#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__)
#define AG_FLAT AG_INLINE
#else
#define AG_FLAT static inline AG_UNUSED
#endif

typedef uint32_t bits_f32 __attribute__((vector_size(AG_VECTOR_BYTES)));
typedef uint64_t bits_f64 __attribute__((vector_size(AG_VECTOR_BYTES)));

#define MASK AG_V(mask)
#define BITS AG_V(bits)
#define NUMBER(x) AG_V(broadcast)((REAL)(x))
#define SLEEF(name, accuracy) AG_V(AG_SLEEF)(name, accuracy)

/* The words of approximations.inc. */
#define PATTERN(bits) ((VEC)((BITS){0} + (__typeof__(((BITS){0})[0]))(bits)))
#define ADD(a, b) ((a) + (b))
#define SUB(a, b) ((a) - (b))
#define MUL(a, b) ((a) * (b))
#define DIV(a, b) ((a) / (b))
#define NEG(x) (-(x))
#define ABS AG_V(magnitude)
#define ROOT AG_V(root)
#define FUSED AG_V(fused)
#define AT_MOST(x, limit) AG_V(smaller)(NUMBER(limit), x)
#define AT_LEAST(x, limit) AG_V(larger)(NUMBER(limit), x)
#define LESS(a, b) ((a) < (b))
#define EQUAL(a, b) ((a) == (b))
#define SELECT AG_V(select)
#define BIT_AND(a, b) ((VEC)((BITS)(a) & (BITS)(b)))
#define BIT_OR(a, b) ((VEC)((BITS)(a) | (BITS)(b)))
#define BIT_XOR(a, b) ((VEC)((BITS)(a) ^ (BITS)(b)))
#define BIT_ADD(a, b) ((VEC)((BITS)(a) + (BITS)(b)))
#define BIT_SUB(a, b) ((VEC)((BITS)(a) - (BITS)(b)))
#define SHIFT_LEFT(x, count) ((VEC)((BITS)(x) << (count)))
#define SHIFT_RIGHT(x, count) ((VEC)((BITS)(x) >> (count)))

#define AG_V(name) name##_f32
#include "functions.inc"
#undef AG_V
#define AG_V(name) name##_f64
#include "functions.inc"
#undef AG_V

#endif
