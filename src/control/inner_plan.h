/* A plan that one step of another plan runs many times. */
#ifndef AG_CONTROL_INNER_PLAN_H
#define AG_CONTROL_INNER_PLAN_H

#include "plan/plan.h"

/* A tensor without data, for ag_record. It is row-major if `stride` is NULL. */
ag_tensor *ag_stand_in(ag_ctx *ctx, ag_type type, const int64_t *stride, bool weak);

/* Plans `f` during a recording, which then depends on all that `f` captures. `ctx` owns the plan.
 */
ag_plan *ag_inner_plan(ag_ctx *ctx, ag_fn *f, ag_list in);

#endif
