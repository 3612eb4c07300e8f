/* A loop that runs at the peak rate of the instruction set that ambigrad uses. */
#ifndef BENCH_PEAK_H
#define BENCH_PEAK_H

#include <ambigrad/types.h>

/* In f32 or f64; a round takes a few cycles. Gives the number of floating-point operations. */
double run_at_peak(ag_dtype dtype, int rounds);

#endif
