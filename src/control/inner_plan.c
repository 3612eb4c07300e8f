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
    for (const ag_capture *c = plan ? plan->captures : NULL; c; c = c->next)
        ctx->recorder->kind->notice(ctx->recorder, &(ag_tensor){.ctx = ctx, .memory = c->memory});
    for (const ag_live_input *x = plan ? plan->live : NULL; x; x = x->next)
        ag_record_live_input(ctx, x->view);
    return ag_own(ctx, plan);
}
