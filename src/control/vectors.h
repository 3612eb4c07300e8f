/* Arithmetic on the vectors of an iterative solver. It uses the library's own kernels, because a
 * BLAS may split a long vector over threads, and its sums would then depend on their number. */
#ifndef AG_CONTROL_VECTORS_H
#define AG_CONTROL_VECTORS_H

#include "control/vector_map.h"
#include "kernels/linalg/gemm.h"

static inline double ag_dot_vectors(int n, const double *x, const double *y) {
    double sum;
    ag_products_of(AG_F64)->gemv(1, n, x, n, y, &sum);
    return sum;
}

/* y += weight x */
static inline void ag_add_to_vector(int n, double weight, const double *x, double *y) {
    ag_products_of(AG_F64)->add_gemv_transposed(1, n, x, n, &weight, y);
}

/* The Euclidean norm. It is scaled if the squares overflow, or may have lost digits. */
static inline double ag_vector_norm(int n, const double *x) {
    double squares = ag_dot_vectors(n, x, x);
    if (isnan(squares) || (squares > 1e-280 && squares < INFINITY)) return sqrt(squares);
    double largest = ag_largest_entry(n, x);
    if (largest == 0 || isinf(largest)) return largest;
    squares = 0;
    for (int i = 0; i < n; i++) squares += (x[i] / largest) * (x[i] / largest);
    return largest * sqrt(squares);
}

#endif
