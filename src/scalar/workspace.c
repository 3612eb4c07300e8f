/* The memory that runs of scalar code share in one context, with the recordings that it keeps. */
#include "core/key.h"
#include "scalar/code.h"

/* Gives one reference, or NULL with an error. */
static ag_scalar_tape *tape_new(ag_ctx *ctx) {
    size_t height = ctx->height;
    ag_scalar_tape *tape = ag_retain(ag_scalar_tape_new(ctx));
    ag_unwind(ctx, height, AG_EMPTY);
    return tape;
}

static void release_parts(ag_ctx *ctx, void *block) {
    ag_code_workspace *w = block;
    void *parts[] = {w->outer, w->inner, w->scalars, w->tangents, w->sweep.block};
    for (size_t k = 0; k < sizeof parts / sizeof *parts; k++) ag_release(ctx, parts[k]);
    for (int k = 0; k < AG_KEPT_RECORDINGS; k++) ag_release(ctx, w->kept[k]);
}

static ag_code_workspace *workspace_new(ag_ctx *ctx) {
    ag_code_workspace *w = ag_block_zeroed(ctx, sizeof *w, release_parts);
    if (!w) return NULL;
    w->ctx = ctx;
    w->outer = tape_new(ctx);
    w->inner = tape_new(ctx);
    return w;
}

ag_code_workspace *ag_code_workspace_for(ag_ctx *ctx, const ag_scalar_code *code) {
    ag_key key;
    key.count = 0;
    ag_key_add(&key, (intptr_t)release_parts);
    ag_code_workspace *w = ag_cache_find(ctx, &key);
    /* A third reference is that of a body which is running, and has called this one. */
    if (!w || ag_header_of(w)->references > 2) {
        bool first = !w;
        ag_release(ctx, w);
        w = workspace_new(ctx);
        if (first && !ctx->status) ag_cache_store(ctx, &key, w);
    }
    size_t each = sizeof(ag_taped_taped) + 3 * sizeof(ag_taped);
    if (!ctx->status && ag_block_grow(ctx, &w->scalars, each * (size_t)(code->n + code->m))) {
        w->code = code;
        w->user = code->base.fn.user.data;
        return w;
    }
    ag_release(ctx, w);
    return NULL;
}

static void release_recording(ag_ctx *ctx, void *block) {
    ag_kept_recording *kept = block;
    ag_release(ctx, kept->tape);
    ag_release(ctx, kept->results);
}

static ag_kept_recording *recording_new(ag_ctx *ctx) {
    ag_kept_recording *kept = ag_block_zeroed(ctx, sizeof *kept, release_recording);
    if (!kept) return NULL;
    kept->ctx = ctx;
    if ((kept->tape = tape_new(ctx))) return kept;
    ag_release(ctx, kept);
    return NULL;
}

ag_kept_recording *ag_place_for_recording(ag_code_workspace *w) {
    ag_ctx *ctx = w->ctx;
    uint64_t ticket = ++ctx->serial;
    int k = 0;
    while (k < AG_KEPT_RECORDINGS && w->kept[k] &&
           (w->kept[k]->awaited || !ag_is_unique(w->kept[k])))
        k++;
    ag_kept_recording **place =
        &w->kept[k < AG_KEPT_RECORDINGS ? k : (int)(ticket % AG_KEPT_RECORDINGS)];
    if (!*place || !ag_is_unique(*place)) {
        ag_release(ctx, *place);
        if (!(*place = recording_new(ctx))) return NULL;
    }
    (*place)->ticket = (double)ticket;
    (*place)->awaited = false;
    return ag_block_grow(ctx, &(*place)->results, sizeof(ag_taped) * (size_t)w->code->m) ? *place
                                                                                         : NULL;
}

ag_kept_recording *ag_claim_recording(ag_code_workspace *w, double ticket) {
    for (int k = 0; ticket != 0 && k < AG_KEPT_RECORDINGS; k++) {
        if (!w->kept[k] || w->kept[k]->ticket != ticket) continue;
        w->kept[k]->awaited = false;
        return w->kept[k];
    }
    return NULL;
}
