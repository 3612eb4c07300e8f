/* Copies between dense and strided memory by permutations, where the instruction set has them. */
#ifndef AG_KERNELS_SIMD_PERMUTE_H
#define AG_KERNELS_SIMD_PERMUTE_H

#include "kernels/move.h"
#include "vector.h"

#if AG_VECTOR_BYTES == 64
#define LONGEST_PERMUTED_STRIDE 6

/* Moves whole vectors between dense memory and memory with a short stride, by one permutation for
 * each vector that the strided elements span. Its masks touch no other element. Returns how many it
 * has moved. */
AG_INLINE int64_t permute_line(int size, int stride, bool gathers, int64_t length, const char *from,
                               char *to) {
    const int words = size / 4, lanes = 16 / words;
    int32_t pick[LONGEST_PERMUTED_STRIDE][16] = {{0}};
    __mmask16 spread[LONGEST_PERMUTED_STRIDE] = {0}, dense[LONGEST_PERMUTED_STRIDE] = {0};
#pragma GCC unroll 16
    for (int word = 0; word < 16; word++) {
        int far = word / words * stride * words + word % words, part = far / 16;
        pick[part][gathers ? word : far % 16] = gathers ? far % 16 : word;
        spread[part] |= 1U << far % 16, dense[part] |= 1U << word;
    }
    int64_t k = 0;
    for (; k + lanes <= length; k += lanes) {
        __m512i v = gathers ? _mm512_setzero_si512() : _mm512_loadu_si512(from + k * size);
#pragma GCC unroll 8
        for (int part = 0; part < stride; part++) {
            int64_t at = k * size * stride + 64L * part;
            __m512i order = _mm512_loadu_si512(pick[part]);
            if (gathers)
                v = _mm512_mask_permutexvar_epi32(
                    v, dense[part], order, _mm512_maskz_loadu_epi32(spread[part], from + at));
            else
                _mm512_mask_storeu_epi32(to + at, spread[part], _mm512_permutexvar_epi32(order, v));
        }
        if (gathers) _mm512_storeu_si512(to + k * size, v);
    }
    return k;
}

AG_INLINE int64_t permute(int size, int64_t length, const ag_plane *from, const ag_plane *to) {
#define STRIDE(stride)                                                                             \
    case stride:                                                                                   \
        return gathers ? permute_line(size, stride, true, length, from->data, to->data)            \
                       : permute_line(size, stride, false, length, from->data, to->data);
    bool gathers = to->stride == 1;
    switch (gathers ? from->stride : from->stride == 1 ? to->stride : 0) {
        STRIDE(2) STRIDE(3) STRIDE(4) STRIDE(5) STRIDE(6) default : return 0;
    }
}
#else
AG_INLINE int64_t permute(int size, int64_t length, const ag_plane *from, const ag_plane *to) {
    (void)size, (void)length, (void)from, (void)to;
    return 0;
}
#endif

#endif
