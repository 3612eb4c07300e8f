/* Implements peak.h. */
#include "support/peak.h"

#include "kernels/isa.h"

/* Enough independent multiply-adds to fill the pipelines, and few enough for 16 registers. */
enum { CHAINS = 12 };

/* Defines name(), which runs the chains and gives its number of operations. */
#define DEFINE_CHAINS(name, real, bytes, ...)                                                      \
    __VA_ARGS__ static double name(int rounds) {                                                   \
        typedef real vector __attribute__((vector_size(bytes)));                                   \
        volatile real seed = 0.5;                                                                  \
        vector half = (vector){0} + seed, x[CHAINS];                                               \
        for (int k = 0; k < CHAINS; k++) x[k] = half + seed * (real)k;                             \
        for (int round = 0; round < rounds; round++)                                               \
            _Pragma("GCC unroll 12") for (int k = 0; k < CHAINS; k++) x[k] = x[k] * half + half;   \
        for (int k = 1; k < CHAINS; k++) x[0] += x[k];                                             \
        volatile vector sink = x[0];                                                               \
        (void)sink;                                                                                \
        return 2.0 * rounds * CHAINS * (bytes) / sizeof(real);                                     \
    }

DEFINE_CHAINS(portable_f32, float, 16, )
DEFINE_CHAINS(portable_f64, double, 16, )
#ifdef __x86_64__
DEFINE_CHAINS(avx2_f32, float, 32, __attribute__((target("avx2,fma"))))
DEFINE_CHAINS(avx2_f64, double, 32, __attribute__((target("avx2,fma"))))
DEFINE_CHAINS(avx512_f32, float, 64, __attribute__((target("avx512f"))))
DEFINE_CHAINS(avx512_f64, double, 64, __attribute__((target("avx512f"))))
#endif

static const struct {
    double (*f32)(int rounds), (*f64)(int rounds);
} sets[] = {
    [AG_ISA_PORTABLE] = {portable_f32, portable_f64},
#ifdef __x86_64__
    [AG_ISA_AVX2] = {avx2_f32, avx2_f64},
    [AG_ISA_AVX512] = {avx512_f32, avx512_f64},
#endif
};

double run_at_peak(ag_dtype dtype, int rounds) {
    return (dtype == AG_F32 ? sets[ag_chosen_isa].f32 : sets[ag_chosen_isa].f64)(rounds);
}
