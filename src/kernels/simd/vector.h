/* SIMD vectors of the instruction set that this file is compiled for. C's operators work on them,
 * also with a number on one side, and a comparison gives a mask: all ones in a lane where it holds.
 *
 * Every name ends in _f32 or _f64:
 *   real, vec, mask, lanes    the element, the vector, its mask, and the number of lanes
 *   load, store               a whole vector, at any address
 *   load_part, store_part     the first 0 <= n <= lanes elements; the other lanes load as 0
 *   broadcast, select, magnitude
 *   fused(a, b, c)            a b + c, rounded once if AG_HAS_FMA, else twice
 *   larger, smaller           a > b ? a : b and a < b ? a : b, so b if either is NaN
 *   root                      the square root
 *   any                       whether a mask holds in some lane */
#ifndef AG_KERNELS_SIMD_VECTOR_H
#define AG_KERNELS_SIMD_VECTOR_H

#include "kernels/isa.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define AG_INLINE static inline __attribute__((always_inline, unused))

#if defined(__AVX512F__)
#define AG_VECTOR_BYTES 64
#define AG_ISA_HEADER "avx512.h"
#elif defined(__AVX2__) && defined(__FMA__)
#define AG_VECTOR_BYTES 32
#define AG_ISA_HEADER "avx2.h"
#else
#define AG_VECTOR_BYTES 16
#define AG_ISA_HEADER "portable.h"
#endif

typedef float real_f32;
typedef double real_f64;
typedef float vec_f32 __attribute__((vector_size(AG_VECTOR_BYTES)));
typedef double vec_f64 __attribute__((vector_size(AG_VECTOR_BYTES)));
typedef int32_t mask_f32 __attribute__((vector_size(AG_VECTOR_BYTES)));
typedef int64_t mask_f64 __attribute__((vector_size(AG_VECTOR_BYTES)));
enum { lanes_f32 = AG_VECTOR_BYTES / 4, lanes_f64 = AG_VECTOR_BYTES / 8 };

#include AG_ISA_HEADER

#define AG_V(name) name##_f32
#include "vector.inc"
#define AG_V(name) name##_f64
#include "vector.inc"

#endif
