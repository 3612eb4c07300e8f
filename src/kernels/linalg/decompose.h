/* Decompositions into orthogonal factors, of batches of strided m by n matrices with m >= n > 0,
 * split over threads. Small real matrices go in lanes, and the others to LAPACK. Nothing is
 * allocated. A matrix that is not finite gives NaN in all its results. */
#ifndef AG_KERNELS_LINALG_DECOMPOSE_H
#define AG_KERNELS_LINALG_DECOMPOSE_H

#include "kernels/linalg/lanes.h"

/* The results are row-major, and the vectors among them real. */
typedef enum {
    AG_EIGH, /* ascending w[n] and v[n, n], from the lower triangle */
    AG_SVD,  /* u[m, n], descending s[n] and vh[n, n] */
    AG_QR,   /* q[m, n] and r[n, n], whose diagonal is real and not negative */
} ag_decomposition;

static inline int ag_results_of(ag_decomposition kind) { return kind == AG_SVD ? 3 : 2; }

/* The work on a matrix of vectors `a`, which it overwrites. */
typedef void ag_lane_decomposer(ag_decomposition kind, int64_t m, int64_t n, char *a,
                                char *const *result);

typedef struct {
    ag_lane_decomposer *f32, *f64;
} ag_decomposer_table;
AG_DECLARE_PER_ISA(ag_decomposer_table, ag_lane_decomposers)

typedef struct {
    ag_decomposition kind;
    bool in_lanes;
    int capacity;
    int64_t work, thread_bytes;
} ag_decomposition_plan;

/* Returns the bytes of scratch, or -1 if the matrices are too large for LAPACK's integers. */
int64_t ag_decomposition_prepare(ag_decomposition_plan *plan, ag_decomposition kind,
                                 const ag_array *a);

/* False if OpenBLAS has no memory. */
bool ag_decomposition_run(const ag_decomposition_plan *plan, const ag_array *a, const ag_array *out,
                          char *scratch);

#endif
