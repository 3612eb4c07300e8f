/* Measures the peak rate of floating-point operations on all threads, in f32 and f64, with the
 * instruction set that ambigrad uses. Prints one JSON line. */
#include "support/peak.h"
#include "kernels/parallel.h"
#include "support/timing.h"

#include <ambigrad/ambigrad.h>

#include <math.h>
#include <omp.h>

enum { ROUNDS = 1000000, TRIALS = 40 };

typedef struct {
    ag_dtype dtype;
    double *operations; /* of one thread */
} job;

static void run_chains(const void *argument, int64_t begin, int64_t end, int thread) {
    const job *j = argument;
    (void)begin, (void)end;
    double operations = run_at_peak(j->dtype, ROUNDS);
    if (thread == 0) *j->operations = operations;
}

static double best_rate(ag_dtype dtype) {
    int threads = omp_get_max_threads();
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double operations, start = seconds_now();
        ag_parallel_for(threads, threads, run_chains, &(job){dtype, &operations});
        best = fmax(best, threads * operations / (seconds_now() - start));
    }
    return best;
}

int main(void) {
    printf("{\"peak\": {\"f32\": %.4g, \"f64\": %.4g}, \"threads\": %d, \"isa\": \"%s\"}\n",
           best_rate(AG_F32), best_rate(AG_F64), omp_get_max_threads(), ag_instruction_set());
    return 0;
}
