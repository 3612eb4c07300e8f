/* What approximations.inc needs beside its words: constants for the type REAL, and coefficients. */
#ifndef AG_KERNELS_SIMD_APPROXIMATIONS_H
#define AG_KERNELS_SIMD_APPROXIMATIONS_H

#include "coefficients.h"
#include "typed.h"

#include <ambigrad/scalar/instance.h>

#include <float.h>

#define BY_TYPE(f32, f64) (sizeof(REAL) == 4 ? (f32) : (f64))
#define FRACTION_BITS BY_TYPE(23, 52)
#define EXPONENT_BIAS BY_TYPE(127, 1023)
/* Adding this to a small number rounds it to an integer, which the low bits then hold. */
#define ROUNDER BY_TYPE(0x1.8p23, 0x1.8p52)
#define POLYNOMIAL(terms, x) AG_V(polynomial)(AG_V(terms), sizeof AG_V(terms) / sizeof(REAL), x)

/* The approximations of sin and cos hold up to this size. */
#define CIRCLE_LIMIT BY_TYPE(6000, 1.6e6)

#endif
