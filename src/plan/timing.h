/* Measures the time that each step of a plan takes, for ag_print_plan. */
#ifndef AG_PLAN_TIMING_H
#define AG_PLAN_TIMING_H

#include "plan/plan.h"

/* Runs a plan several times on plain inputs, and gives each step's shortest time in seconds. The
 * context owns the array. NULL with an error, as a call would give. */
const double *ag_time_steps(ag_ctx *ctx, const ag_plan *plan, ag_list in);

#endif
