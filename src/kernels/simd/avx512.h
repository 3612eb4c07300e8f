/* The part of vector.h that is particular to AVX-512. */
#include <immintrin.h>

#define AG_HAS_FMA 1
#define AG_SLEEF_f32(name, accuracy) Sleef_finz_##name##f16_##accuracy##avx512f
#define AG_SLEEF_f64(name, accuracy) Sleef_finz_##name##d8_##accuracy##avx512f

AG_INLINE vec_f32 fused_f32(vec_f32 a, vec_f32 b, vec_f32 c) { return _mm512_fmadd_ps(a, b, c); }
AG_INLINE vec_f64 fused_f64(vec_f64 a, vec_f64 b, vec_f64 c) { return _mm512_fmadd_pd(a, b, c); }
AG_INLINE vec_f32 larger_f32(vec_f32 a, vec_f32 b) { return _mm512_max_ps(a, b); }
AG_INLINE vec_f64 larger_f64(vec_f64 a, vec_f64 b) { return _mm512_max_pd(a, b); }
AG_INLINE vec_f32 smaller_f32(vec_f32 a, vec_f32 b) { return _mm512_min_ps(a, b); }
AG_INLINE vec_f64 smaller_f64(vec_f64 a, vec_f64 b) { return _mm512_min_pd(a, b); }
AG_INLINE vec_f32 root_f32(vec_f32 x) { return _mm512_sqrt_ps(x); }
AG_INLINE vec_f64 root_f64(vec_f64 x) { return _mm512_sqrt_pd(x); }
AG_INLINE bool any_word(mask_f32 mask) { return _mm512_movepi32_mask((__m512i)mask) != 0; }

AG_INLINE mask_f32 load_words(const char *from, int64_t words) {
    return (mask_f32)_mm512_maskz_loadu_epi32((__mmask16)((1U << words) - 1), from);
}

AG_INLINE void store_words(char *to, mask_f32 v, int64_t words) {
    _mm512_mask_storeu_epi32(to, (__mmask16)((1U << words) - 1), (__m512i)v);
}
