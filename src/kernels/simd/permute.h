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
    typedef uint32_t numbers __attribute__((vector_size(64)));
    const numbers word = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const uint32_t words = (uint32_t)size / 4, period = (uint32_t)stride * words,
                   lanes = 16 / words;
    /* For a component of aligned points, the vectors start at the point, so as not to straddle two
     * cache lines. */
    uintptr_t strided = (uintptr_t)(gathers ? from : to);
    const uint32_t lead = strided % 64 / 4 <= period - words ? strided % 64 / 4 : 0;
    strided -= 4 * (uintptr_t)lead;
    const numbers far = word / words * period + word % words + lead;
    __m512i order[LONGEST_PERMUTED_STRIDE];
    __mmask16 spread[LONGEST_PERMUTED_STRIDE], dense[LONGEST_PERMUTED_STRIDE];
#pragma GCC unroll 8
    for (uint32_t part = 0; part < (uint32_t)stride; part++) {
        numbers place = word + 16 * part + period - lead, point = place / period;
        numbers within = place - point * period;
        order[part] = (__m512i)(gathers ? far : (point - 1) * words + within);
        spread[part] = _mm512_movepi32_mask((__m512i)(within < words));
        dense[part] = _mm512_movepi32_mask((__m512i)(far / 16 == part));
    }
    int64_t k = 0;
    for (; k + lanes <= length; k += lanes) {
        __m512i v = gathers ? _mm512_setzero_si512() : _mm512_loadu_si512(from + k * size);
#pragma GCC unroll 8
        for (int part = 0; part < stride; part++, strided += 64) {
            void *at = (void *)strided; // NOLINT(*-int-to-ptr)
            if (gathers)
                v = _mm512_mask_permutexvar_epi32(v, dense[part], order[part],
                                                  _mm512_maskz_loadu_epi32(spread[part], at));
            else
                _mm512_mask_storeu_epi32(at, spread[part],
                                         _mm512_permutexvar_epi32(order[part], v));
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
