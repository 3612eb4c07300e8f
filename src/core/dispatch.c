/* Every op passes through here, to the highest level among its inputs or else to its kernel. */
#include "core/evaluate.h"
#include "core/user_data.h"
#include "core/write.h"

/* A recording computes at once what cannot change from call to call. It takes any other step on
 * plain operands as its own. */
static bool can_fold_constants(const ag_step *step) {
    ag_level *recorder = step->ctx->recorder;
    if (step->op->impure) return false;
    for (int k = 0; k < step->in.count; k++)
        if (ag_is_live_memory(step->in.at[k])) return false;
    for (int k = 0; k < step->in.count; k++) recorder->kind->notice(recorder, step->in.at[k]);
    return true;
}

/* What is computed while a recording is paused, such as a sparsity pattern, holds only for the
 * present contents of wrapped memory. */
static void log_wrapped_operands(const ag_step *step) {
    for (int k = 0; k < step->in.count && !step->op->view; k++) {
        const ag_tensor *x = step->in.at[k];
        if (!ag_is_live_memory(x)) continue;
        ag_span span = ag_span_of(x);
        ag_log_wrapped(step->ctx, x->data - ((uintptr_t)x->data - span.begin),
                       span.end - span.begin);
    }
}

static void dispatch_without_ended_levels(const ag_step *step, ag_tensor **out) {
    AG_TEMPORARY(step->ctx, ag_tensor *, in, step->in.count);
    for (int k = 0; in && k < step->in.count; k++) {
        in[k] = ag_current(step->in.at[k]);
        if (in[k]->level && in[k]->level->ended)
            ag_error(step->ctx, AG_ERROR_STATE, step->op->name, step->in,
                     "operand %d was made inside an ag_%s that has ended", k,
                     in[k]->level->kind->name);
    }
    ag_step current = ag_step_on(step, in);
    if (in) ag_dispatch(&current, out);
}

static void route(const ag_step *step, ag_tensor **out) {
    ag_ctx *ctx = step->ctx;
    ag_level *highest = NULL;
    for (int k = 0; k < step->in.count; k++) {
        if (!step->in.at[k]) {
            ag_error(ctx, AG_ERROR_ARGUMENT, step->op->name, step->in, "operand %d is NULL", k);
            return;
        }
        ag_level *level = step->in.at[k]->level;
        if (!level) continue;
        if (level->ended) {
            dispatch_without_ended_levels(step, out);
            return;
        }
        if (!highest || level->number > highest->number) highest = level;
    }
    if (!highest && ctx->recorder && !can_fold_constants(step)) highest = ctx->recorder;
    if (highest) {
        highest->kind->apply(highest, step, out);
        return;
    }
    if (ctx->user_log && !ctx->recorder) log_wrapped_operands(step);
    ag_evaluate(step, out);
}

/* All that is made inside an op gets the op's stamp, whatever the levels do there. A higher-order
 * op is not closed in this way, since the ops of its function count. */
static void route_watched(const ag_step *step, ag_tensor **out) {
    ag_ctx *ctx = step->ctx;
    ag_watched_run *run = ctx->watched;
    if (!ag_is_higher_order(step->op)) {
        ctx->pool.birth.stamp = ag_stamp_of(step);
        ctx->watched = NULL;
    }
    if (!ctx->status) route(step, out);
    ctx->watched = run;
    ctx->pool.birth.stamp = 0;
}

/* An f64 is weak if all the floating operands that it is made of are. What a user's function gives
 * is weak or not by the ops inside it. */
static inline void pass_weakness_on(const ag_step *step, ag_tensor **out) {
    bool any = false;
    for (int k = 0; k < step->in.count; k++) {
        if (!ag_is_floating(step->in.at[k]->dtype)) continue;
        if (!step->in.at[k]->weak) return;
        any = true;
    }
    if (!any || step->payload || step->op->sets_type) return;
    for (int k = 0; k < step->outputs; k++)
        if (out[k] && out[k]->dtype == AG_F64) ag_weaken(out[k]);
}

bool ag_dispatch(const ag_step *step, ag_tensor **out) {
    /* The loop becomes a call of memset, which is slow for the usual single result. */
    out[0] = NULL;
    for (int k = 1; k < step->outputs; k++) out[k] = NULL;
    if (!step->ctx->status) (step->ctx->watched ? route_watched : route)(step, out);
    if (!step->ctx->status) {
        pass_weakness_on(step, out);
        return true;
    }
    for (int k = 0; k < step->outputs; k++) out[k] = NULL;
    return false;
}
