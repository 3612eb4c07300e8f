/* Measures the peak rate of floating-point operations on all threads, in f32 and f64, with the
 * instruction set that ambigrad uses. Prints one JSON line. */
#include "kernels/parallel.h"
#include "support/timing.h"

#include <ambigrad/ambigrad.h>

#include <math.h>
#include <omp.h>
#include <string.h>

/* Enough independent multiply-adds to fill the pipelines, and few enough for 16 registers. */
enum { CHAINS = 12, ROUNDS = 1000000, TRIALS = 40 };

/* Defines name(), which runs the chains and gives its number of operations. */
#define DEFINE_CHAINS(name, real, bytes, ...)                                                      \
    __VA_ARGS__ static double name(void) {                                                         \
        typedef real vector __attribute__((vector_size(bytes)));                                   \
        volatile real seed = 0.5;                                                                  \
        vector half = (vector){0} + seed, x[CHAINS];                                               \
        for (int k = 0; k < CHAINS; k++) x[k] = half + seed * (real)k;                             \
        for (int round = 0; round < ROUNDS; round++)                                               \
            _Pragma("GCC unroll 12") for (int k = 0; k < CHAINS; k++) x[k] = x[k] * half + half;   \
        for (int k = 1; k < CHAINS; k++) x[0] += x[k];                                             \
        volatile vector sink = x[0];                                                               \
        (void)sink;                                                                                \
        return 2.0 * ROUNDS * CHAINS * (bytes) / sizeof(real);                                     \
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
    const char *name;
    double (*f32)(void), (*f64)(void);
} sets[] = {
    {"portable", portable_f32, portable_f64},
#ifdef __x86_64__
    {"avx2", avx2_f32, avx2_f64},
    {"avx512", avx512_f32, avx512_f64},
#endif
};

typedef struct {
    double (*chains)(void);
    double *operations; /* of one thread */
} job;

static void run_chains(const void *argument, int64_t begin, int64_t end, int thread) {
    const job *j = argument;
    (void)begin, (void)end;
    double operations = j->chains();
    if (thread == 0) *j->operations = operations;
}

static double best_rate(double (*chains)(void)) {
    int threads = omp_get_max_threads();
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double operations, start = seconds_now();
        ag_parallel_for(threads, threads, run_chains, &(job){chains, &operations});
        best = fmax(best, threads * operations / (seconds_now() - start));
    }
    return best;
}

int main(void) {
    for (size_t k = 0; k < sizeof sets / sizeof *sets; k++)
        if (strcmp(sets[k].name, ag_instruction_set()) == 0)
            printf("{\"peak\": {\"f32\": %.4g, \"f64\": %.4g}, \"threads\": %d, \"isa\": \"%s\"}\n",
                   best_rate(sets[k].f32), best_rate(sets[k].f64), omp_get_max_threads(),
                   sets[k].name);
    return 0;
}
