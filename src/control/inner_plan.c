#include "control/inner_plan.h"

ag_tensor *ag_stand_in(ag_ctx *ctx, ag_type type, const int64_t *stride, bool weak) {
    int64_t dense[AG_RANK_CAPACITY];
    ag_row_major_strides(type, dense);
    ag_tensor *x = ag_tensor_on(ctx, type, stride ? stride : dense, NULL, NULL);
    if (x) x->weak = weak;
    return x;
}

ag_plan *ag_inner_plan(ag_ctx *ctx, ag_fn *f, ag_list in) {
    size_t height = ctx->height;
    ag_graph *graph = ag_record(ctx, f, in, NULL);
    ag_plan *plan = graph ? ag_plan_build(graph, ag_fuse(graph)) : NULL;
    ag_unwind(ctx, height, AG_EMPTY);
    for (const ag_capture *c = plan ? plan->captures : NULL; c; c = c->next)
        ctx->recorder->kind->notice(ctx->recorder, &(ag_tensor){.ctx = ctx, .memory = c->memory});
    return ag_own(ctx, plan);
}
