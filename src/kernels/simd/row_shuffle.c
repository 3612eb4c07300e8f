/* Compiles the task of kernels/row_shuffle.h for one instruction set. */
#include "kernels/row_shuffle.h"

#include "vector.h"

#if AG_VECTOR_BYTES == 64
#define ROWS_AHEAD 48

AG_INLINE __m512 added(const ag_row_shuffle *job, __mmask16 words, __m512 sum, __m512 term) {
    if (!job->adds_doubles) return _mm512_mask_add_ps(term, words, sum, term);
    return _mm512_mask_mov_ps(term, words, (__m512)((__m512d)sum + (__m512d)term));
}

AG_INLINE void shuffle_rows_by(int shuffles, const ag_row_shuffle *shared, int64_t begin,
                               int64_t end) {
    const ag_row_shuffle job = *shared;
    for (int64_t r = begin; r < end; r++) {
        __m512 row = _mm512_setzero_ps();
#pragma GCC unroll 4
        for (int k = 0; k < shuffles; k++) {
            const ag_shuffle *s = &job.shuffle[k];
            __builtin_prefetch(s->window + (r + ROWS_AHEAD) * s->row_bytes);
            __m512 window = _mm512_maskz_loadu_ps(s->reads, s->window + r * s->row_bytes);
            __m512 picked =
                _mm512_mask_permutexvar_ps(row, s->writes, _mm512_loadu_si512(s->pick), window);
            row = k && s->adds ? added(&job, s->adds, row, picked) : picked;
        }
        __builtin_prefetch((float *)job.out + (r + ROWS_AHEAD) * job.words, 1);
        store_part_f32((float *)job.out + r * job.words, row, job.words);
    }
}

static void shuffle_rows(const void *opaque, int64_t begin, int64_t end, int thread) {
    const ag_row_shuffle *job = opaque;
    (void)thread;
    switch (job->shuffles) {
    case 0: shuffle_rows_by(0, job, begin, end); break;
    case 1: shuffle_rows_by(1, job, begin, end); break;
    case 2: shuffle_rows_by(2, job, begin, end); break;
    default: shuffle_rows_by(AG_MOST_SHUFFLES, job, begin, end);
    }
}

const ag_row_shuffler AG_ISA_NAME(ag_row_shufflers) = {shuffle_rows};
#else
const ag_row_shuffler AG_ISA_NAME(ag_row_shufflers) = {NULL};
#endif
