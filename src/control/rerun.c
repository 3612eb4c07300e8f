#include "control/rerun.h"

#include "control/carrier.h"
#include "control/reach.h"
#include "core/digest.h"
#include "plan/graph.h"

uint64_t ag_results_digest(const ag_step *step, ag_tensor *const *out) {
    if (out) return ag_digest((ag_list){out, step->outputs});
    AG_TEMPORARY(step->ctx, ag_tensor *, again, step->outputs);
    return again && ag_dispatch(step, again) ? ag_results_digest(step, again) : 0;
}

static ag_level *ended_duals(ag_list in) {
    for (int k = 0; k < in.count; k++)
        for (const ag_tensor *x = in.at[k]; x && x->level; x = x->value)
            if (x->partner && x->level->ended) return x->level;
    return NULL;
}

/* Duals that have ended since are open again meanwhile, so that the same kernels run. */
static uint64_t digest_as_taped(const ag_step *step) {
    ag_level *duals = ended_duals(step->in);
    if (!duals) return step->op->digest(step, NULL);
    duals->ended = false;
    uint64_t digest = digest_as_taped(step);
    duals->ended = true;
    return digest;
}

bool ag_check_rerun(const ag_pull *p) {
    ag_ctx *ctx = p->step.ctx;
    if (ctx->status) return false;
    size_t height = ctx->height;
    ag_reach_again(ctx, p->step.payload, p->first);
    int trial = ag_trial_begin(ctx);
    uint64_t digest = digest_as_taped(&p->step);
    ag_trial_end(ctx, trial);
    ag_unwind(ctx, height, AG_EMPTY);
    if (digest != p->first->digest)
        ag_step_error(&p->step, AG_ERROR_STATE, AG_EMPTY,
                      "the function gives other results in the backward pass than in the call; it "
                      "must be deterministic, and what it reaches through `user` must not change");
    return !ctx->status;
}

static void invoke_echo(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    ag_echo *self = (ag_echo *)f;
    if (!ag_invoke(f->inner, ctx, in, out) || self->ran) return;
    self->digest = ag_digest((ag_list){out, f->results});
    self->ran = true;
}

ag_echo *ag_echo_new(ag_ctx *ctx, ag_fn *f) {
    static const ag_fn_kind kind = {.name = "checkpoint", .invoke = invoke_echo};
    return ag_fn_new(ctx, &kind, sizeof(ag_echo), f->results, f, AG_NO_ATTR);
}
