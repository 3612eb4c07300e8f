/* Plans the function of a higher-order op during the recording of another. */
#include "control/inner_plan.h"

ag_tensor *ag_stand_in(ag_ctx *ctx, ag_type type, const int64_t *stride, bool weak) {
    int64_t dense[AG_RANK_CAPACITY];
    ag_row_major_strides(type, dense);
    ag_tensor *x = ag_tensor_on(ctx, type, stride ? stride : dense, NULL, NULL);
    if (x) x->weak = weak;
    return x;
}

ag_plan *ag_inner_plan(ag_ctx *ctx, ag_fn *f, ag_list in) {
    ag_plan *plan = ag_plan_of(ctx, f, in, NULL);
    if (plan) ag_record_dependencies(ctx, plan->captures, plan->live);
    return ag_own(ctx, plan);
}
