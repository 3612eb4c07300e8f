/* The part of vector.h for the baseline of a processor: SSE2 on x86-64, NEON on 64-bit Arm. */
#include "quad.h"

#ifdef __x86_64__
#include <emmintrin.h>

#define AG_HAS_FMA 0
#define AG_SLEEF_f32(name, accuracy) Sleef_cinz_##name##f4_##accuracy##sse2
#define AG_SLEEF_f64(name, accuracy) Sleef_cinz_##name##d2_##accuracy##sse2

AG_INLINE vec_f32 fused_f32(vec_f32 a, vec_f32 b, vec_f32 c) { return a * b + c; }
AG_INLINE vec_f64 fused_f64(vec_f64 a, vec_f64 b, vec_f64 c) { return a * b + c; }
AG_INLINE vec_f32 larger_f32(vec_f32 a, vec_f32 b) { return _mm_max_ps(a, b); }
AG_INLINE vec_f64 larger_f64(vec_f64 a, vec_f64 b) { return _mm_max_pd(a, b); }
AG_INLINE vec_f32 smaller_f32(vec_f32 a, vec_f32 b) { return _mm_min_ps(a, b); }
AG_INLINE vec_f64 smaller_f64(vec_f64 a, vec_f64 b) { return _mm_min_pd(a, b); }
AG_INLINE vec_f32 root_f32(vec_f32 x) { return _mm_sqrt_ps(x); }
AG_INLINE vec_f64 root_f64(vec_f64 x) { return _mm_sqrt_pd(x); }
AG_INLINE bool any_word(mask_f32 mask) { return _mm_movemask_ps((__m128)mask) != 0; }
#else
#include <arm_neon.h>

#define AG_HAS_FMA 1
#define AG_SLEEF_f32(name, accuracy) Sleef_finz_##name##f4_##accuracy##advsimd
#define AG_SLEEF_f64(name, accuracy) Sleef_finz_##name##d2_##accuracy##advsimd

AG_INLINE vec_f32 fused_f32(vec_f32 a, vec_f32 b, vec_f32 c) { return vfmaq_f32(c, a, b); }
AG_INLINE vec_f64 fused_f64(vec_f64 a, vec_f64 b, vec_f64 c) { return vfmaq_f64(c, a, b); }
AG_INLINE vec_f32 larger_f32(vec_f32 a, vec_f32 b) { return vbslq_f32(vcgtq_f32(a, b), a, b); }
AG_INLINE vec_f64 larger_f64(vec_f64 a, vec_f64 b) { return vbslq_f64(vcgtq_f64(a, b), a, b); }
AG_INLINE vec_f32 smaller_f32(vec_f32 a, vec_f32 b) { return vbslq_f32(vcltq_f32(a, b), a, b); }
AG_INLINE vec_f64 smaller_f64(vec_f64 a, vec_f64 b) { return vbslq_f64(vcltq_f64(a, b), a, b); }
AG_INLINE vec_f32 root_f32(vec_f32 x) { return vsqrtq_f32(x); }
AG_INLINE vec_f64 root_f64(vec_f64 x) { return vsqrtq_f64(x); }
AG_INLINE bool any_word(mask_f32 mask) { return vmaxvq_u32((uint32x4_t)mask) != 0; }
#endif

AG_INLINE mask_f32 load_words(const char *from, int64_t words) { return load_quad(from, words); }
AG_INLINE void store_words(char *to, mask_f32 v, int64_t words) { store_quad(to, v, words); }
