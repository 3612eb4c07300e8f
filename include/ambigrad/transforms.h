/** @file
 * Transforms: each takes a function and gives one, so they nest in any order.
 *
 * The new function belongs to the context of `f`, and keeps `f` alive. `wrt` lists the positions
 * of the inputs that vary, and is copied. A transform fails if that list is empty or holds a
 * negative or repeated position. A call fails if such an input is missing or is not floating, or
 * if a tangent or cotangent lacks the shape and type of its tensor.
 */
#ifndef AMBIGRAD_TRANSFORMS_H
#define AMBIGRAD_TRANSFORMS_H

#include "types.h"

#include <stdio.h>

/** With respect to the inputs at these positions. */
#define AG_WRT(...) AG_INTS(__VA_ARGS__)

/** (inputs, a tangent for each of `wrt`) -> (results, a tangent for each result). */
AG_API ag_fn *ag_jvp(ag_fn *f, ag_ints wrt);
/** The highest order of ag_taylor(). */
#define AG_MAX_TAYLOR_ORDER 100
/** (inputs, a tangent v for each of `wrt`) -> (results, the first derivative of each, ...,
 * derivative number `order` of each) of f(x + t v) by t, at t = 0. They are not divided by
 * factorials. The cost grows with the square of the order. Fails unless that is from 1 to
 * AG_MAX_TAYLOR_ORDER. */
AG_API ag_fn *ag_taylor(ag_fn *f, ag_ints wrt, int order);
/** (inputs, a cotangent for each result) -> (results, a gradient for each of `wrt`). */
AG_API ag_fn *ag_vjp(ag_fn *f, ag_ints wrt);
/** (inputs) -> (a gradient for each of `wrt`) of the first result, which must be a real scalar. */
AG_API ag_fn *ag_grad(ag_fn *f, ag_ints wrt);
/** As ag_grad(), but gives (results, gradients). */
AG_API ag_fn *ag_value_and_grad(ag_fn *f, ag_ints wrt);
/** (inputs, a tangent for each of `wrt`) -> (gradients, Hessian-vector products). */
AG_API ag_fn *ag_hvp(ag_fn *f, ag_ints wrt);

/** How a Jacobian is found. AG_AUTO takes the mode that needs fewer passes. */
typedef enum { AG_AUTO, AG_FORWARD, AG_REVERSE } ag_mode;

/** (inputs) -> (a block for each result and, within that, each of `wrt`). A block has the axes of
 * its result, then those of its input. Both must be real. */
AG_API ag_fn *ag_jacobian(ag_fn *f, ag_ints wrt, ag_mode mode);
/** (inputs) -> (a block for each pair of `wrt`): the Jacobian of ag_grad(). */
AG_API ag_fn *ag_hessian(ag_fn *f, ag_ints wrt);

/** In the axes of ag_vmap(): this input is the same for the whole batch. */
#define AG_UNMAPPED INT64_MAX

/** Maps `f` over axis `axes[k]` of each input k; the results are stacked on axis 0. A call fails
 * unless there is an entry for each input, and the mapped axes exist and have one size. */
AG_API ag_fn *ag_vmap(ag_fn *f, ag_ints axes);

/** The same function as a fused plan, recorded once for each set of input shapes, types and
 * strides. It records again when a captured tensor or the data behind a `user` has changed, and
 * reads wrapped memory in each call; see ag_set_user_size(). A call fails if the body reads in C a
 * value that can change, wraps memory itself, or draws from a fixed seed. */
AG_API ag_fn *ag_compile(ag_fn *f);

/** What ag_print_plan() writes. */
typedef enum {
    AG_PLAN_TEXT,     /**< a list of steps */
    AG_PLAN_GRAPHVIZ, /**< a graph in the DOT language */
    AG_PLAN_TIMED, /**< the list, with each step's time in a few runs on the inputs, which must not
                      be tracked */
    AG_PLAN_PROGRAMS /**< the list, with the instructions of each loop and of an unrolled plan */
} ag_plan_format;

/** Writes the plan that `compiled` runs on such inputs, which it records anew. Fails if the
 * function is not from ag_compile(), as a call would, or if the stream cannot be written. */
AG_API ag_code ag_print_plan(FILE *stream, ag_fn *compiled, ag_list in, ag_plan_format format);

#endif
