/* Short names for code that is included once for f32 and once for f64, with AG_V defined. */
#ifndef AG_KERNELS_SIMD_TYPED_H
#define AG_KERNELS_SIMD_TYPED_H

#define REAL AG_V(real)
#define VEC AG_V(vec)
#define LANES ((int64_t)AG_V(lanes))

/* Before a loop of constant length over an array that is to live in registers. */
#define UNROLLED _Pragma("GCC unroll 8")
#define UNROLLED_WHOLLY _Pragma("GCC unroll 32")
#define UNROLLED_TWICE _Pragma("GCC unroll 2")

#endif
