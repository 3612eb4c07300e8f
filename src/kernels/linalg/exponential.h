/* The exponential of batches of strided square matrices, and its derivatives along any number of
 * directions, split over threads. Nothing is allocated.
 *
 * The same sums and products give all of them, by running on jets. A jet has a matrix for each
 * subset of the directions, numbered by its bits: the mixed derivative along those. */
#ifndef AG_KERNELS_LINALG_EXPONENTIAL_H
#define AG_KERNELS_LINALG_EXPONENTIAL_H

#include "kernels/linalg/lanes.h"

#define AG_MOST_DIRECTIONS 12

/* Four powers, and two to compute in. */
#define AG_JETS_OF_EXPONENTIAL 6

typedef struct {
    ag_dtype dtype;
    int directions;
    int64_t n, matrix_bytes; /* of one matrix of a jet; a multiple of AG_ALIGNMENT */
    ag_gemm_kernel *gemm;    /* NULL if the matrices are in lanes */
    int capacity;
    int64_t work, thread_bytes;
} ag_exponential_plan;

/* `scratch` holds the jets, of which the first is the argument, and then a product's scratch.
 * Returns the last matrix of the result. */
typedef const char *ag_exponentiator(const ag_exponential_plan *plan, char *scratch);

typedef struct {
    ag_exponentiator *f32, *f64; /* by the type of the real part */
} ag_exponentiator_table;
AG_DECLARE_PER_ISA(ag_exponentiator_table, ag_exponentiators)

/* Returns the bytes of scratch, or -1 if they or the directions are too many. */
int64_t ag_exponential_prepare(ag_exponential_plan *plan, ag_type type, int directions);

/* `in` has the matrices and then the directions, all of one type. False if OpenBLAS has no memory.
 */
bool ag_exponential_run(const ag_exponential_plan *plan, const ag_array *in, char *out,
                        char *scratch);

#endif
