/** @file
 * Derivatives of a solution by the implicit function theorem, whatever solver found it.
 *
 * The new function belongs to the context of the equation, and keeps the given ones alive. It maps
 * (guess, parameters) to the solution x, which has the shape and the type, f32 or f64, of the
 * guess. Derivatives with respect to the guess are zero.
 *
 * `solver` maps the same inputs to x. It always gets plain tensors, also under a transform or in a
 * plan, so it may read values, branch and call any library. It runs at each call of a plan, which
 * its `user` data and the tensors that it captures must therefore outlive. It reports a failure by
 * ag_fail().
 *
 * A call fails if a function gives another shape or type than the guess has, if one captures a
 * tracked tensor, with AG_ERROR_EXTERNAL if the solver's answer does not solve the equation, or
 * with AG_ERROR_DERIVATIVE if a linear solve does not converge.
 */
#ifndef AMBIGRAD_IMPLICIT_H
#define AMBIGRAD_IMPLICIT_H

#include "types.h"

/** How a derivative solves its linear system. */
typedef enum {
    AG_SOLVE_AUTO,  /**< dense up to 256 unknowns, else band LU or GMRES, as the Jacobian needs */
    AG_SOLVE_DENSE, /**< forms the Jacobian; a singular one gives NaN or inf */
    AG_SOLVE_MATRIX_FREE, /**< restarted GMRES on products with the Jacobian */
} ag_solve_method;

/** A field that is zero takes its default. */
typedef struct {
    const char *name; /**< for messages and the checker; copied */
    ag_solve_method method;
    /** The relative residual of a linear solve that is not dense; default: 1e-10, or 1e-5 in f32.
     */
    double tolerance;
    int max_products; /**< of GMRES; default: 10,000 */
    int restart;      /**< the vectors that GMRES keeps; default: 100 */
    /** The relative residual above which the solver's answer is refused; default: 1e-4, or 1e-3 in
     * f32. INFINITY takes any answer. */
    double max_residual;
    /** Optional, in place of `method`: (b, x, parameters) -> the u with J u = b, for forward mode.
     * J is the Jacobian by x of the residual, or of map(x) - x. It is called as `solver` is, and
     * again for the residual if its answer is not within `tolerance`. */
    ag_fn *linear_solver;
    /** The same for the transpose of J, and reverse mode. If J is symmetric, give one for both. */
    ag_fn *transposed_solver;
} ag_implicit_options;

/** The x at which `residual`: (x, parameters) -> (a tensor like x) is zero. Fails unless each
 * function has one result, or if an option is negative, unknown, or a `tolerance` of 1 or more. */
AG_API ag_fn *ag_root(ag_fn *residual, ag_fn *solver, ag_implicit_options options);

/** As ag_root(), for the x that `map`: (x, parameters) -> (a tensor like x) leaves as it is. */
AG_API ag_fn *ag_fixed_point(ag_fn *map, ag_fn *solver, ag_implicit_options options);

#endif
