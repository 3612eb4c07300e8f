/* Moves between the lanes of vector.h's vectors, which are made of blocks of 16 bytes. Shuffles
 * within a block are the cheap ones on every instruction set.
 *
 * Every name ends in _f32 or _f64:
 *   block, block_lanes        a block, and its number of lanes
 *   zip_low, zip_high         in each block, the lower or upper halves of a and b, interleaved
 *   weave_low, weave_high     the same across whole vectors
 *   evens, odds               every other lane of a, then of b
 *   load_blocks               a vector whose blocks lie `stride` elements apart
 *   sum_blocks                the sum of a vector's blocks
 *   first_lanes(n)            what load_first needs to read 1 <= n <= lanes elements
 *   load_first                as load_part, for a loop in which n stays the same
 *   get, put                  1 <= n <= lanes elements; put can add them to what is there */
#ifndef AG_KERNELS_SIMD_SHUFFLE_H
#define AG_KERNELS_SIMD_SHUFFLE_H

#include "vector.h"

/* The listed lanes of a and b, as many as each has. gcc before 12 has only an older form. */
#if __has_builtin(__builtin_shufflevector)
#define AG_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define AG_INDICES_OF(a) __typeof__(((a) == (a))[0]) __attribute__((vector_size(sizeof(a))))
#define AG_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (AG_INDICES_OF(a)){__VA_ARGS__})
#endif

typedef float block_f32 __attribute__((vector_size(16)));
typedef double block_f64 __attribute__((vector_size(16)));
enum { block_lanes_f32 = 4, block_lanes_f64 = 2 };

AG_INLINE block_f32 load_block(const char *from) {
    block_f32 block;
    memcpy(&block, from, sizeof block);
    return block;
}

#if AG_VECTOR_BYTES == 64
#define AG_EACH_BLOCK(lanes) lanes(0), lanes(1), lanes(2), lanes(3)
typedef __mmask16 lane_count;
AG_INLINE lane_count first_words(int64_t n) { return (__mmask16)((1U << n) - 1); }
AG_INLINE vec_f32 load_first_words(const float *from, lane_count n) {
    return _mm512_maskz_loadu_ps(n, from);
}
AG_INLINE vec_f32 join_blocks(const char *from, int64_t bytes) {
    __m512 v = _mm512_castps128_ps512(load_block(from));
    v = _mm512_insertf32x4(v, load_block(from + bytes), 1);
    v = _mm512_insertf32x4(v, load_block(from + 2 * bytes), 2);
    return _mm512_insertf32x4(v, load_block(from + 3 * bytes), 3);
}
#define AG_SUM_BLOCKS(v, block) ((block(v, 0) + block(v, 2)) + (block(v, 1) + block(v, 3)))
#elif AG_VECTOR_BYTES == 32
#define AG_EACH_BLOCK(lanes) lanes(0), lanes(1)
typedef mask_f32 lane_count;
AG_INLINE lane_count first_words(int64_t n) {
    return (mask_f32){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)n;
}
AG_INLINE vec_f32 load_first_words(const float *from, lane_count n) {
    return _mm256_maskload_ps(from, (__m256i)n);
}
AG_INLINE vec_f32 join_blocks(const char *from, int64_t bytes) {
    return _mm256_set_m128(load_block(from + bytes), load_block(from));
}
#define AG_SUM_BLOCKS(v, block) (block(v, 0) + block(v, 1))
#else
#define AG_EACH_BLOCK(lanes) lanes(0)
typedef int64_t lane_count;
AG_INLINE lane_count first_words(int64_t n) { return n; }
AG_INLINE vec_f32 load_first_words(const float *from, lane_count n) {
    return load_part_f32(from, n);
}
AG_INLINE vec_f32 join_blocks(const char *from, int64_t bytes) {
    (void)bytes;
    return load_block(from);
}
#define AG_SUM_BLOCKS(v, block) block(v, 0)
#endif

/* The lanes of block `i` of a shuffle's result. */
#define AG_PAIR(lane, type) lane, lanes_##type + lane
#define AG_ZIP_LOW_f32(i) AG_PAIR(4 * i, f32), AG_PAIR(4 * i + 1, f32)
#define AG_ZIP_LOW_f64(i) AG_PAIR(2 * i, f64)
#define AG_ZIP_HIGH_f32(i) AG_PAIR(4 * i + 2, f32), AG_PAIR(4 * i + 2 + 1, f32)
#define AG_ZIP_HIGH_f64(i) AG_PAIR(2 * i + 1, f64)
#define AG_WEAVE_LOW_f32(i) AG_PAIR(2 * i, f32), AG_PAIR(2 * i + 1, f32)
#define AG_WEAVE_LOW_f64(i) AG_PAIR(i, f64)
#define AG_WEAVE_HIGH_f32(i)                                                                       \
    AG_PAIR(2 * i + lanes_f32 / 2, f32), AG_PAIR(2 * i + lanes_f32 / 2 + 1, f32)
#define AG_WEAVE_HIGH_f64(i) AG_PAIR(i + lanes_f64 / 2, f64)
#define AG_EVENS_f32(i) 8 * i, 8 * i + 2, 8 * i + 4, 8 * i + 6
#define AG_EVENS_f64(i) 4 * i, 4 * i + 2
#define AG_ODDS_f32(i) 8 * i + 1, 8 * i + 3, 8 * i + 5, 8 * i + 7
#define AG_ODDS_f64(i) 4 * i + 1, 4 * i + 3
#if __has_builtin(__builtin_shufflevector)
#define AG_BLOCK_f32(v, i) __builtin_shufflevector(v, v, 4 * i, 4 * i + 1, 4 * i + 2, 4 * i + 3)
#define AG_BLOCK_f64(v, i) __builtin_shufflevector(v, v, 2 * i, 2 * i + 1)
#else
#define AG_BLOCK_f32(v, i) ((block_f32){v[4 * i], v[4 * i + 1], v[4 * i + 2], v[4 * i + 3]})
#define AG_BLOCK_f64(v, i) ((block_f64){v[2 * i], v[2 * i + 1]})
#endif

#define AG_TYPED(name) name##_f32
#include "shuffle.inc"
#define AG_TYPED(name) name##_f64
#include "shuffle.inc"

/* Transposes the square that each block forms across block_lanes vectors. */
AG_INLINE void transpose_blocks_f32(vec_f32 *v) {
    vec_f32 a = zip_low_f32(v[0], v[2]), b = zip_high_f32(v[0], v[2]);
    vec_f32 c = zip_low_f32(v[1], v[3]), d = zip_high_f32(v[1], v[3]);
    v[0] = zip_low_f32(a, c), v[1] = zip_high_f32(a, c);
    v[2] = zip_low_f32(b, d), v[3] = zip_high_f32(b, d);
}
AG_INLINE void transpose_blocks_f64(vec_f64 *v) {
    vec_f64 low = zip_low_f64(v[0], v[1]);
    v[1] = zip_high_f64(v[0], v[1]), v[0] = low;
}

#endif
