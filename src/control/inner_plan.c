/* Plans the function of a higher-order op during the recording of another. */
#include "control/inner_plan.h"

ag_plan *ag_inner_plan(ag_ctx *ctx, ag_fn *f, ag_list in) {
    ag_plan *plan = ag_plan_of(ctx, f, in, NULL);
    if (plan) ag_record_dependencies(ctx, plan->captures, plan->live);
    return ag_own(ctx, plan);
}
