/** @file
 * Matrix products and linear algebra, batched over the leading axes, which broadcast.
 *
 * Each result belongs to the operands' context. An op fails on shapes that do not fit; only matmul
 * takes complex tensors. A singular or indefinite matrix gives NaN or inf, and is no error.
 */
#ifndef AMBIGRAD_LINALG_H
#define AMBIGRAD_LINALG_H

#include "types.h"

/** The matrix product, with NumPy's rules for vectors. */
AG_API ag_tensor *ag_matmul(ag_tensor *a, ag_tensor *b);
/** Solves a x = b, for `a` of shape [..., n, n] and `b` of shape [..., n, k]. */
AG_API ag_tensor *ag_solve(ag_tensor *a, ag_tensor *b);
/** As ag_solve(), reading only the lower or the upper triangle of `a`. */
AG_API ag_tensor *ag_solve_triangular(ag_tensor *a, ag_tensor *b, bool lower);
/** The lower triangle l with l l' = a. Reads only the lower triangle of `a`. */
AG_API ag_tensor *ag_cholesky(ag_tensor *a);
/** The logarithm of the absolute determinant. */
AG_API ag_tensor *ag_logdet(ag_tensor *a);

#endif
