/* Short names for code that is included once for f32 and once for f64, with AG_V defined. */
#ifndef AG_KERNELS_SIMD_TYPED_H
#define AG_KERNELS_SIMD_TYPED_H

#define REAL AG_V(real)
#define VEC AG_V(vec)
#define LANES ((int64_t)AG_V(lanes))

/* Before a loop of constant length over an array that is to live in registers. With a sanitizer's
 * check at each access, the unrolled tiles would take minutes to compile. */
#ifdef __SANITIZE_ADDRESS__
#define UNROLLED_BY(count) _Pragma("GCC unroll 1")
#else
#define UNROLLED_BY(count) PRAGMA(GCC unroll count)
#endif
#define PRAGMA(words) _Pragma(#words)
#define UNROLLED UNROLLED_BY(8)
#define UNROLLED_WHOLLY UNROLLED_BY(32)
#define UNROLLED_TWICE UNROLLED_BY(2)

#endif
