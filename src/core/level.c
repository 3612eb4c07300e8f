/* How levels begin, and the checks that they share. */
#include "core/level.h"

#include <limits.h>

/* Wrappers keep a level's block alive, so the end of its scope is a block of its own. */
static void leave_scope(ag_ctx *ctx, void *block) {
    ag_level *level = *(ag_level **)block;
    level->ended = level->collected = true;
    ag_header_of(level)->quarantine = ag_header_of(block)->quarantine;
    if (level->kind->clear) level->kind->clear(level);
    ag_release(ctx, level);
}

void *ag_level_begin(ag_ctx *ctx, const ag_level_kind *kind, size_t bytes) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    if (!ag_usable(ctx)) return NULL;
    ag_level *level = ag_block_zeroed(ctx, bytes, NULL);
    ag_level **scope = level ? ag_block_new(ctx, sizeof *scope, leave_scope) : NULL;
    if (!scope) {
        ag_release(ctx, level);
        return NULL;
    }
    *level = (ag_level){kind, ctx, ++ctx->serial, false, false};
    *scope = level;
    return ag_own(ctx, scope) ? level : NULL;
}

ag_tensor *ag_seen_by(const ag_level *level, const char *op, ag_tensor *x) {
    ag_ctx *ctx = level->ctx;
    if (ctx->status) return NULL;
    if (!x) return ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY, "a tensor is NULL");
    if (level->collected) return ag_refuse_collected(ctx, op, "the tape or set of duals"), NULL;
    if (!ag_check_alive(ctx, op, "a tensor", x)) return NULL;
    if (x->ctx != ctx)
        return ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_LIST(x),
                        "a tensor belongs to another context");
    while (x->level && x->level != level && x->level->ended && !x->level->kind->hides_value)
        x = x->value;
    if (x->level && x->level->number > level->number)
        return ag_error(ctx, AG_ERROR_STATE, op, AG_LIST(x),
                        "a tensor is tracked by a later %s, which must end first",
                        x->level->kind->name);
    return x;
}

ag_tensor *ag_trackable(const ag_level *level, const char *op, ag_tensor *x) {
    x = ag_seen_by(level, op, x);
    if (!x) return NULL;
    if (level->ended)
        return ag_error(level->ctx, AG_ERROR_STATE, op, AG_LIST(x), "this %s has ended",
                        level->kind->name);
    if (!ag_is_floating(x->dtype))
        return ag_error(level->ctx, AG_ERROR_TYPE, op, AG_LIST(x),
                        "only floating tensors have derivatives");
    return x;
}

bool ag_check_partner(const char *op, const char *role, ag_tensor *x, ag_tensor *partner) {
    return ag_same_type(x->type, partner->type) ||
           ag_error(x->ctx, ag_mismatch(x->type, partner->type), op, AG_LIST(x, partner),
                    "a %s must have the shape and type of its tensor", role);
}

ag_tensor *ag_plain_value(const char *op, ag_tensor *x) {
    ag_ctx *ctx = ag_enter(op, AG_LIST(x));
    if (!ctx) return NULL;
    ag_tensor *plain = x;
    for (; plain->level; plain = plain->value) {
        if (plain->level->kind->hides_value)
            return ag_error(ctx, AG_ERROR_STATE, op, AG_LIST(x),
                            "a tensor under ag_%s has no one value to read in C; use ag_where "
                            "instead of a branch",
                            plain->level->kind->name);
        if (plain->level->kind->notice) plain->level->kind->notice(plain->level, plain);
    }
    ag_note_use(plain);
    if (ctx->recorder) ctx->recorder->kind->notice(ctx->recorder, plain);
    return ctx->status ? NULL : plain;
}

static bool views_memory(const ag_tensor *x, const void *memory) {
    if (!x) return false;
    if (!x->level) return x->memory == memory;
    return views_memory(x->value, memory) || views_memory(x->partner, memory);
}

bool ag_views_memory(ag_list tensors, const void *memory) {
    for (int k = 0; k < tensors.count; k++)
        if (views_memory(tensors.at[k], memory)) return true;
    return false;
}

int ag_trial_begin(ag_ctx *ctx) {
    return ctx->recorder ? ctx->recorder->kind->drop_unused(ctx->recorder, INT_MAX) : 0;
}

void ag_trial_end(ag_ctx *ctx, int begun) {
    if (ctx->recorder) ctx->recorder->kind->drop_unused(ctx->recorder, begun);
}

bool ag_would_be_frozen(const ag_tensor *x) {
    while (x->value) x = x->value;
    return x->ctx->recorder && x->level != x->ctx->recorder && !ag_is_live_memory(x);
}
