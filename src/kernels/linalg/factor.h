/* Factorisations and solves on batches of strided f32 or f64 matrices, split over threads. Results
 * are row-major and not empty. Nothing is allocated; a singular matrix gives inf or NaN. */
#ifndef AG_KERNELS_LINALG_FACTOR_H
#define AG_KERNELS_LINALG_FACTOR_H

#include "kernels/array.h"

typedef enum {
    /* [..., n + 1, n] from a: the transpose of L and U, where P a = L U, and then the row that each
     * transposition of P exchanged with its own. */
    AG_LU,
    AG_CHOLESKY, /* a matrix that is not positive definite gives NaN in the lower triangle */
    AG_LOGDET,   /* [...] from the result of AG_LU */
    /* x from a and b, which have one rank and broadcast. */
    AG_SOLVE_UPPER,
    AG_SOLVE_LOWER,
    /* The same from the result of AG_LU, for a x = b and for a' x = b. */
    AG_SOLVE_LU,
    AG_SOLVE_LU_TRANSPOSED,
} ag_factor_task;

typedef struct {
    ag_factor_task task;
    int capacity;
    int64_t work, thread_bytes;
} ag_factor_plan;

/* Returns the bytes of scratch, or -1 if they are too many. `b` is `a` but in a solve, and its
 * sides fit in an int. */
int64_t ag_factor_prepare(ag_factor_plan *plan, ag_factor_task task, const ag_array *a,
                          const ag_array *b);

/* False if OpenBLAS has no memory. */
bool ag_factor_run(const ag_factor_plan *plan, const ag_array *a, const ag_array *b, char *out,
                   char *scratch);

#endif
