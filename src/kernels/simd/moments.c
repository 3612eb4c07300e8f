/* Compiles the inner loops of kernels/moments.h for one instruction set. */
#include "kernels/moments.h"

#include "typed.h"
#include "widen.h"

/* The vectors that are summed side by side, to hide the latency of an addition. */
#define CHAINS 4
/* Rounding errors pile up in a long chain of doubles, so it is emptied after so many terms. */
#define TERMS_IN_CHAIN 16
/* The rows over which the totals of some columns stay in registers. */
#define ROWS_AT_ONCE 8
/* Converting leaves the processor too few loads in flight to keep up with L3. */
#define BYTES_AHEAD 2048

typedef struct {
    vec_f64 sum, squares;
} totals;

AG_INLINE void add_term(bool centred, vec_f64 x, vec_f64 shift, totals *to) {
    if (centred) x -= shift, to->sum += x;
    to->squares = fused_f64(x, x, to->squares);
}

AG_INLINE void add_one_term(bool centred, double x, double shift, double *sum, double *squares) {
    if (centred) x -= shift, *sum += x;
    *squares += x * x;
}

AG_INLINE void empty_chains(totals *chain, totals *all) {
    all->sum += (chain[0].sum + chain[1].sum) + (chain[2].sum + chain[3].sum);
    all->squares += (chain[0].squares + chain[1].squares) + (chain[2].squares + chain[3].squares);
    UNROLLED
    for (int u = 0; u < CHAINS; u++) chain[u] = (totals){0};
}

AG_INLINE double across_lanes(vec_f64 v) {
    double total = v[0];
    UNROLLED
    for (int k = 1; k < lanes_f64; k++) total += v[k];
    return total;
}

#define AG_V(name) name##_f32
#include "moments.inc"
#define AG_V(name) name##_f64
#include "moments.inc"

const ag_moment_loop_table AG_ISA_NAME(ag_moment_loops) = {{whole_f32, columns_f32},
                                                           {whole_f64, columns_f64}};
