/* The functions of math.h on vectors: exp_f32, log_f64 and so on, each within 4 ULP.
 *
 * The ones that activations and their derivatives are made of are inlined, so that the compiler
 * computes what a value and its slopes have in common only once. The others call SLEEF. */
#ifndef AG_KERNELS_SIMD_FUNCTIONS_H
#define AG_KERNELS_SIMD_FUNCTIONS_H

#include "coefficients.h"
#include "typed.h"
#include "vector.h"

#include <ambigrad/scalar/instance.h>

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
#define BY_TYPE(f32, f64) (sizeof(REAL) == 4 ? (f32) : (f64))
#define NUMBER(x) AG_V(broadcast)((REAL)(x))
#define FRACTION_BITS BY_TYPE(23, 52)
#define EXPONENT_BIAS BY_TYPE(127, 1023)
/* Adding this to a small number rounds it to an integer, which the low bits then hold. */
#define ROUNDER BY_TYPE(0x1.8p23, 0x1.8p52)
#define POLYNOMIAL(terms, x) AG_V(polynomial)(AG_V(terms), sizeof AG_V(terms) / sizeof(REAL), x)
#define SLEEF(name, accuracy) AG_V(AG_SLEEF)(name, accuracy)

#define AG_V(name) name##_f32
#include "functions.inc"
#undef AG_V
#define AG_V(name) name##_f64
#include "functions.inc"
#undef AG_V

#endif
