/* The switches of a rate: the places where one of its ops changes from one formula to another. */
#ifndef AG_CONTROL_ODE_SWITCHES_H
#define AG_CONTROL_ODE_SWITCHES_H

#include "core/function.h"

typedef struct {
    /* A smooth function for each switch, which is 0 where that flips: a - b for a < b. The first is
     * a constant that stands for no switch, and those of kinks come last. */
    ag_tensor *distance;
    ag_tensor *sides; /* a number that changes whenever a switch flips */
    bool may_jump;    /* there is a switch, or code that may hide one */
} ag_switches;

/* Runs `rate` on `in`, whose element `rate->results` is the time. With `kinks`, the switches of
 * abs, maximum and the like count too. The tensors are NULL on failure. */
ag_switches ag_switches_of(ag_ctx *ctx, ag_fn *rate, ag_list in, bool kinks);

/* How fast the distances change as the inputs move along `direction`, in which NULL is zero. */
ag_tensor *ag_switch_slopes(ag_ctx *ctx, ag_fn *rate, ag_list in, bool kinks,
                            ag_tensor *const *direction);

/* A vector of f64 between -1 and 1 without any pattern, from element `first` of one sequence. */
ag_tensor *ag_irregular(ag_ctx *ctx, int64_t first, int64_t count);

#endif
