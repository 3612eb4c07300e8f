/* The one point that every op passes through. */
#include "core/evaluate.h"
#include "core/level.h"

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
    if (highest) {
        highest->kind->apply(highest, step, out);
        return;
    }
    if (ctx->captures) ag_captures_note_step(step);
    if (ctx->recorder)
        for (int k = 0; k < step->in.count; k++)
            ctx->recorder->kind->notice(ctx->recorder, step->in.at[k]);
    ag_evaluate(step, out);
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
    for (int k = 0; k < step->outputs; k++) out[k] = NULL;
    if (!step->ctx->status) route(step, out);
    if (!step->ctx->status) {
        pass_weakness_on(step, out);
        return true;
    }
    for (int k = 0; k < step->outputs; k++) out[k] = NULL;
    return false;
}
