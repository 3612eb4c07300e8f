/* Forward mode: a level whose wrappers carry a tangent as their partner. */
#include "dual/push.h"
#include "ops/steep.h"

#include <ambigrad/modes.h>

struct ag_duals {
    ag_level level;
};

void ag_mark_infinite(ag_ctx *ctx, ag_list tangents) {
    for (int k = 0; ag_runs_eagerly(ctx) && k < tangents.count; k++) {
        if (!tangents.at[k] || !ag_may_be_non_finite(tangents.at[k])) continue;
        /* A vmap unwraps the tangent on its way into the function, so each layer needs the mark. */
        for (ag_tensor *x = tangents.at[k]; x; x = x->value) x->steepness = AG_STEEP;
    }
}

bool ag_push(const ag_step *tracked, const ag_step *step, ag_tensor *const *tangent,
             ag_tensor **out, ag_tensor **out_tangent) {
    const ag_steep_rules *rules = step->op->steep;
    ag_list in = tracked->in;
    bool steep = false;
    for (int k = 0; k < in.count; k++) steep |= in.at[k]->steepness;
    if (steep && step->payload) ag_mark_infinite(step->ctx, (ag_list){tangent, in.count});
    if (steep && rules && rules->push)
        rules->push(step, (ag_steepness[]){in.at[0]->steepness, in.at[in.count > 1]->steepness},
                    tangent, out, out_tangent);
    else
        step->op->push(step, tangent, out, out_tangent);
    return steep;
}

static void apply(ag_level *level, const ag_step *step, ag_tensor **out) {
    ag_ctx *ctx = level->ctx;
    size_t height = ctx->height;
    AG_TEMPORARY(ctx, ag_tensor *, primal, step->in.count);
    AG_TEMPORARY(ctx, ag_tensor *, tangent, step->in.count);
    AG_TEMPORARY(ctx, ag_tensor *, out_tangent, step->outputs);
    if (!primal || !tangent || !out_tangent) return;
    unsigned varied = 0;
    for (int k = 0; k < step->in.count; k++) {
        ag_tensor *x = step->in.at[k];
        primal[k] = ag_unwrap(level, x);
        tangent[k] = x->level == level ? x->partner : NULL;
        if (tangent[k]) varied |= AG_INPUT_BIT(k);
    }
    ag_step lower = ag_step_on(step, primal);
    if (!ag_has_derivative(step)) {
        ag_dispatch(&lower, out);
        return;
    }
    bool steep =
        ag_push(step, &lower, tangent, out, out_tangent) || ag_is_at_pole(&lower, varied, out);
    for (int k = 0; k < step->outputs && !ctx->status; k++) {
        if (!out_tangent[k] || !ag_is_floating(out[k]->dtype)) continue;
        out[k] = ag_wrapped_result(level, height, out[k], out_tangent[k]);
        if (out[k] && (steep || (step->payload && ag_may_be_non_finite(out_tangent[k]))))
            ag_mark_steep(out[k], step);
    }
    ag_unwind_to_results(ctx, height, out, step->outputs);
}

ag_duals *ag_duals_begin(ag_ctx *ctx) {
    static const ag_level_kind kind = {.name = "set of duals", .apply = apply};
    return ag_level_begin(ctx, &kind, sizeof(ag_duals));
}

void ag_duals_end(ag_duals *duals) {
    if (duals) duals->level.ended = true;
}

ag_tensor *ag_make_dual(ag_duals *duals, ag_tensor *x, ag_tensor *tangent) {
    AG_HOLD_OR_RETURN(duals ? duals->level.ctx : NULL, NULL);
    if (!duals) return NULL;
    ag_level *level = &duals->level;
    x = ag_trackable(level, "make_dual", x);
    tangent = ag_seen_by(level, "make_dual", tangent);
    if (!x || !tangent || !ag_check_partner("make_dual", "tangent", x, tangent)) return NULL;
    if (x->level == level || tangent->level == level)
        return ag_error(level->ctx, AG_ERROR_STATE, "make_dual", AG_LIST(x, tangent),
                        "a tensor is a dual of this set already; begin another to nest");
    ag_tensor *dual = ag_wrapper(level, x->type, x, tangent);
    if (dual && !dual->steepness) dual->steepness = tangent->steepness;
    return dual;
}

/* The context takes a reference, so that the part outlives the dual if it is kept. */
static ag_tensor *part(ag_level *level, ag_tensor *x) { return ag_own(level->ctx, ag_retain(x)); }

ag_tensor *ag_primal(ag_duals *duals, ag_tensor *y) {
    AG_HOLD_OR_RETURN(duals ? duals->level.ctx : NULL, NULL);
    y = duals ? ag_seen_by(&duals->level, "primal", y) : NULL;
    return y ? part(&duals->level, ag_unwrap(&duals->level, y)) : NULL;
}

ag_tensor *ag_tangent(ag_duals *duals, ag_tensor *y) {
    AG_HOLD_OR_RETURN(duals ? duals->level.ctx : NULL, NULL);
    y = duals ? ag_seen_by(&duals->level, "tangent", y) : NULL;
    if (!y) return NULL;
    if (y->level == &duals->level) return part(&duals->level, y->partner);
    if (duals->level.ended)
        return ag_error(y->ctx, AG_ERROR_STATE, "tangent", AG_LIST(y),
                        "these duals have ended, so what was computed since has no tangent");
    return ag_constant(y->ctx, y->type, 0);
}
