/** @file
 * Products and linear algebra, real and complex, batched over the leading axes, which broadcast.
 *
 * Each result belongs to the operands' context. An op fails on shapes that do not fit. A value or
 * a derivative that does not exist, such as the inverse of a singular matrix or the Cholesky factor
 * of an indefinite one, is NaN or inf, and no error.
 * A prime is the conjugate transpose. An op that reads one triangle gives only that a gradient.
 *
 * An op with several results sets those whose place is not NULL; to NULL if it fails.
 */
#ifndef AMBIGRAD_LINALG_H
#define AMBIGRAD_LINALG_H

#include "types.h"

/** The matrix product, with NumPy's rules for vectors. */
AG_API ag_tensor *ag_matmul(ag_tensor *a, ag_tensor *b);
/** Sums of products in Einstein's notation, as in `ag_einsum("ij,jk->ik", AG_LIST(a, b))`. `spec`
 * has a letter for each axis, and needs the arrow; `...` stands for axes that broadcast. The result
 * may be a view of a sole operand. Fails on a `spec` that does not fit the operands; an empty list
 * has no context, and just gives NULL. */
AG_API ag_tensor *ag_einsum(const char *spec, ag_list operands);
/** softmax(q k' / sqrt(d)) v, for real `q` of shape [..., m, d], `k` [..., n, d] and `v`
 * [..., n, e]. If `causal`, query i sees the keys 0 to i. */
AG_API ag_tensor *ag_attention(ag_tensor *q, ag_tensor *k, ag_tensor *v, bool causal);

/** Solves a x = b, for `a` of shape [..., n, n] and `b` of shape [..., n, k] or [n]. */
AG_API ag_tensor *ag_solve(ag_tensor *a, ag_tensor *b);
/** As ag_solve(), reading only the lower or the upper triangle of `a`. */
AG_API ag_tensor *ag_solve_triangular(ag_tensor *a, ag_tensor *b, bool lower);
/** The x that minimises |a x - b|, for `a` of shape [..., m, n] with full column rank, and `b` as
 * in ag_solve(). Fails if m < n. */
AG_API ag_tensor *ag_lstsq(ag_tensor *a, ag_tensor *b);
/** The inverse. */
AG_API ag_tensor *ag_inv(ag_tensor *a);

/** The determinant, whose derivatives are right at a singular matrix too. */
AG_API ag_tensor *ag_det(ag_tensor *a);
/** log |det a|, which is finite for an indefinite matrix too. Fails on a complex matrix; see
 * ag_slogdet(). */
AG_API ag_tensor *ag_logdet(ag_tensor *a);
/** The determinant as a sign (of size 1, or 0) and the logarithm of its size. */
AG_API ag_code ag_slogdet(ag_tensor *a, ag_tensor **sign, ag_tensor **logarithm);

/** The lower triangle l with l l' = a. Reads only the lower triangle of `a`, so the gradient is
 * lower triangular too. */
AG_API ag_tensor *ag_cholesky(ag_tensor *a);
/** Ascending eigenvalues, and eigenvectors in columns, of the Hermitian matrix that has the lower
 * triangle of `a`. The vectors of a repeated value have no derivative. */
AG_API ag_code ag_eigh(ag_tensor *a, ag_tensor **values, ag_tensor **vectors);
/** a = u diag(s) vh, with min(m, n) descending values for `a` of shape [..., m, n]. The vectors of
 * a repeated value have no derivative. */
AG_API ag_code ag_svd(ag_tensor *a, ag_tensor **u, ag_tensor **s, ag_tensor **vh);
/** a = q r, with min(m, n) orthonormal columns in `q`, and an upper triangular `r` whose diagonal
 * is real and not negative. Derivatives need those first columns of `a` to be independent. */
AG_API ag_code ag_qr(ag_tensor *a, ag_tensor **q, ag_tensor **r);

/** @name Functions of matrices, whose derivatives are right at repeated eigenvalues too. @{ */
/** The exponential. A derivative past order 12 fails. */
AG_API ag_tensor *ag_expm(ag_tensor *a);
/** The root and the logarithm of the positive definite matrix with the lower triangle of `a`. */
AG_API ag_tensor *ag_sqrtm(ag_tensor *a);
AG_API ag_tensor *ag_logm(ag_tensor *a);
/** The nearest matrix with orthonormal columns or rows, u vh of ag_svd(), for full rank. */
AG_API ag_tensor *ag_polar(ag_tensor *a);
/** @} */

#endif
