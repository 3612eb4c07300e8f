/** @file
 * Products for solvers: Gauss-Newton, a kept linearization, the Hessian's diagonal, the Laplacian
 * and per-example gradients. Ownership and errors are those of transforms.h.
 */
#ifndef AMBIGRAD_PRODUCTS_H
#define AMBIGRAD_PRODUCTS_H

#include "function.h"
#include "transforms.h"

/** (inputs, a tangent v for each of `wrt`) -> (J'Jv for each of `wrt`), where J is the Jacobian of
 * all results. It runs `f` once. */
AG_API ag_fn *ag_gauss_newton(ag_fn *f, ag_ints wrt);

/** As ag_gauss_newton(), but gives J'HJv, where H is the Hessian of `loss` by the results of `f`.
 * `loss` takes (the results of `f`, the inputs of `f`), and its first result is a real scalar. */
AG_API ag_fn *ag_gauss_newton_with(ag_fn *f, ag_fn *loss, ag_ints wrt);

/** The derivative of a function at one point. Both are ordinary functions, and linear. */
typedef struct {
    ag_fn *jvp; /**< (a tangent for each of `wrt`) -> (a tangent for each result) */
    ag_fn *vjp; /**< (a cotangent for each result) -> (a gradient for each of `wrt`) */
} ag_linear;

/** Calls `f` once, as ag_call() does, and keeps the slopes at that point. The two functions belong
 * to the context of the inputs, and are NULL on failure. They keep a copy of the wrapped memory
 * that they need; a call fails if another tensor that it needs has been overwritten. If `f` lacks
 * one mode, only calls of that mode fail. */
AG_API ag_linear ag_linearize(ag_fn *f, ag_ints wrt, ag_list in, ag_slots out);

/** (inputs) -> (for each of `wrt`, in its shape, the second derivative by each element) of the
 * first result, which must be a real scalar. Elements that never meet in a term share a product.
 * The inputs that vary must be f32 or f64. */
AG_API ag_fn *ag_hessian_diagonal(ag_fn *f, ag_ints wrt);

/** (inputs) -> (for each result, in its shape, the sum of its second derivatives by all elements of
 * `wrt`). Products are shared as in ag_hessian_diagonal(), so a batch of points costs no more of
 * them than one point. The inputs that vary must be f32 or f64. */
AG_API ag_fn *ag_laplacian(ag_fn *f, ag_ints wrt);

/** (inputs) -> (for each of `wrt`, a gradient for each example, stacked on axis 0). `f` is the loss
 * of one example, and every input not in `wrt` has the examples on its first axis. This is
 * ag_vmap() of ag_grad(), and fails as they do. */
AG_API ag_fn *ag_per_example_grad(ag_fn *f, ag_ints wrt);

#endif
