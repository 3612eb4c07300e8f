/* Derivatives across a jump of the rate.
 *
 * If a jump from the rate f to the rate g comes later by dt, the state gains (f - g) dt. No
 * sensitivity equation has that term. So a solve for derivatives ends a step just after each jump
 * (jumps.c), and there passes the state through a crossing (crossing.c): a function whose value is
 * the state itself, and whose derivative adds the term. At a kink the sensitivity equation has a
 * jump, so from the second derivative on, kinks count too.
 *
 * dt follows from the switch that flips (switches.h). A jump that no one switch explains makes the
 * solve fail, unless it stays where it is. A rate that cannot jump pays for none of this. */
#ifndef AG_CONTROL_ODE_JUMPS_H
#define AG_CONTROL_ODE_JUMPS_H

#include "control/ode/ode.h"

/* What an ag_ode_fn of a derivative holds: the user's rate, the rate that was last differentiated,
 * and the crossing. That takes the states, t, a place, and the parameters, and gives the states. */
enum { AG_USER_RATE, AG_LAST_RATE, AG_CROSSING };

/* A place is the position of the switch among the distances, then what to add to each of the user's
 * states and to t to be just before the jump. */
static inline int ag_place_count(const ag_ode_fn *ode) {
    const ag_fn *rate = ode->order ? ode->base.held[AG_USER_RATE] : ode->base.fn.inner;
    return rate->results + 2;
}

/* The crossing of `ode`, for duals to differentiate once, or else a tape. `ctx` owns it. */
ag_fn *ag_moving_crossing(ag_ctx *ctx, const ag_ode_fn *ode, bool on_duals);

/* Makes the new `self` the derivative of `ode`, whose rate has so many inputs, by those in `wrt`.
 */
void ag_ode_derive(ag_ode_fn *self, const ag_ode_fn *ode, int inputs, ag_ints wrt, ag_fn *crossing);

/* From the inputs `x` of the rate of `ode`, those of AG_USER_RATE or AG_LAST_RATE. */
ag_list ag_inputs_of_rate(ag_ctx *ctx, const ag_ode_fn *ode, int which, ag_tensor *const *x);

/* A step that has been tried. */
typedef struct {
    ag_list start;    /* the rate's inputs */
    ag_tensor **term; /* of its curve */
    ag_tensor *size;  /* what its length would be without the target */
    ag_tensor *target, *accepted;
    ag_tensor *is_rough; /* its error is large beside the change of the rate, as at a jump */
} ag_tried_step;

/* Moves the step's last states and time, in `end`, back to just after its first jump. Gives whether
 * there is one, then its place; NULL on failure. */
ag_tensor **ag_end_at_jump(ag_ctx *ctx, const ag_ode_fn *ode, const ag_tried_step *step,
                           ag_tensor **end);

/* Crosses the `jump` of ag_end_at_jump, if it is one. `rate` has the rates, the states and t, and
 * gets the first two anew. */
void ag_cross_jump(ag_ctx *ctx, const ag_ode_fn *ode, ag_tensor *const *jump, ag_list parameters,
                   ag_tensor **rate);

/* Runs `f` on the inputs after the first if that holds, and otherwise gives the first of those. */
bool ag_ode_run_if(ag_ctx *ctx, ag_fn *f, ag_list in, ag_tensor **out);

#endif
