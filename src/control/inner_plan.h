/* A plan that one step of another plan runs many times. */
#ifndef AG_CONTROL_INNER_PLAN_H
#define AG_CONTROL_INNER_PLAN_H

#include "plan/flow/flow.h"

/* Plans `f` during a recording, which then depends on all that `f` captures. `ctx` owns the plan.
 */
ag_plan *ag_inner_plan(ag_ctx *ctx, ag_fn *f, ag_list in);

#endif
