/** @file
 * Ordinary differential equations that are not stiff, with derivatives of every order.
 */
#ifndef AMBIGRAD_ODE_H
#define AMBIGRAD_ODE_H

#include "types.h"

/** A field that is zero takes its default. */
typedef struct {
    const char *name; /**< for messages and the checker; copied */
    /** A step's error in an element y stays below atol + rtol |y|. The same holds for each
     * derivative that is asked for. Default: 1e-8 each, or rtol 1e-5 and atol 1e-6 in f32. */
    double rtol, atol;
    /** The longest step, which a short pulse in the rate may need to be seen; default: any. */
    double max_step;
    int64_t max_steps; /**< tried from one time to the next; default: 100,000 */
} ag_ode_options;

/** Solves y' = rate(y, t, parameters) by the adaptive Runge-Kutta method of Dormand and Prince.
 * From `rate`: (states, t, parameters) -> (a rate for each state) it makes
 * (first states, times, parameters) -> (each state at those times, stacked on axis 0).
 * `times` is a real vector, in any order, whose first element is the start; t is a scalar.
 *
 * The new function belongs to the context of `rate`, and keeps that alive. `rate` runs again in the
 * backward pass, as the step of ag_scan() does. Fails if an option is negative or not a number.
 * A call fails if inputs are missing, if a state is not floating, if a rate lacks the shape of its
 * state, if `rate` captures a tracked tensor, or if `rtol` is below the rounding of the states. It
 * fails with AG_ERROR_LIMIT, and gives the time reached, if the steps run out or shrink to nothing.
 * A derivative fails with AG_ERROR_DERIVATIVE at a jump of the rate whose motion it cannot follow.
 */
AG_API ag_fn *ag_ode(ag_fn *rate, ag_ode_options options);

#endif
