/* The part of vector.h that is particular to AVX2 with FMA. */
#include "quad.h"

#include <immintrin.h>

#define AG_HAS_FMA 1
#define AG_SLEEF_f32(name, accuracy) Sleef_finz_##name##f8_##accuracy##avx2
#define AG_SLEEF_f64(name, accuracy) Sleef_finz_##name##d4_##accuracy##avx2

AG_INLINE vec_f32 fused_f32(vec_f32 a, vec_f32 b, vec_f32 c) { return _mm256_fmadd_ps(a, b, c); }
AG_INLINE vec_f64 fused_f64(vec_f64 a, vec_f64 b, vec_f64 c) { return _mm256_fmadd_pd(a, b, c); }
AG_INLINE vec_f32 larger_f32(vec_f32 a, vec_f32 b) { return _mm256_max_ps(a, b); }
AG_INLINE vec_f64 larger_f64(vec_f64 a, vec_f64 b) { return _mm256_max_pd(a, b); }
AG_INLINE vec_f32 smaller_f32(vec_f32 a, vec_f32 b) { return _mm256_min_ps(a, b); }
AG_INLINE vec_f64 smaller_f64(vec_f64 a, vec_f64 b) { return _mm256_min_pd(a, b); }
AG_INLINE vec_f32 root_f32(vec_f32 x) { return _mm256_sqrt_ps(x); }
AG_INLINE vec_f64 root_f64(vec_f64 x) { return _mm256_sqrt_pd(x); }
AG_INLINE bool any_word(mask_f32 mask) { return _mm256_movemask_ps((__m256)mask) != 0; }

static inline mask_f32 load_words(const char *from, int64_t words) {
    quad low = load_quad(from, words < 4 ? words : 4);
    quad high = words > 4 ? load_quad(from + 16, words - 4) : (quad){0};
    return (mask_f32)_mm256_set_m128i((__m128i)high, (__m128i)low);
}

static inline void store_words(char *to, mask_f32 v, int64_t words) {
    store_quad(to, (quad)_mm256_castsi256_si128((__m256i)v), words < 4 ? words : 4);
    if (words > 4) store_quad(to + 16, (quad)_mm256_extracti128_si256((__m256i)v, 1), words - 4);
}
