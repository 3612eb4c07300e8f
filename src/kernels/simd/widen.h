/* Loads a vector of doubles from elements of either precision. */
#ifndef AG_KERNELS_SIMD_WIDEN_H
#define AG_KERNELS_SIMD_WIDEN_H

#include "vector.h"

/* gcc splits __builtin_convertvector into halves. */
AG_INLINE vec_f64 load_widened_f32(const float *from) {
#if AG_VECTOR_BYTES == 64
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
#elif AG_VECTOR_BYTES == 32
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
    return (vec_f64){from[0], from[1]};
#endif
}

AG_INLINE vec_f64 load_widened_f64(const double *from) { return load_f64(from); }

#endif
