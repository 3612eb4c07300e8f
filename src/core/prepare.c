/* Runs an op's `prepare` hook, and keeps the state in the context's cache for like steps. */
#include "core/prepare.h"

#include "core/key.h"
#include "kernels/capacity.h"

static void discard(ag_ctx *ctx, void *block) {
    ag_prepared *prepared = block;
    (void)ctx;
    if (prepared->op->discard) prepared->op->discard(prepared->state);
}

static ag_prepared *prepare(const ag_frame *frame) {
    const ag_op *op = frame->op;
    ag_prepared *prepared =
        ag_block_zeroed(frame->ctx, sizeof *prepared + op->state_bytes, discard);
    if (!prepared) return NULL;
    prepared->op = op;
    if (op->prepare) prepared->scratch_bytes = op->prepare(frame, prepared->state);
    if (prepared->scratch_bytes >= 0) return prepared;
    ag_release(frame->ctx, prepared);
    return NULL;
}

ag_prepared *ag_prepare_for_one_thread(const ag_frame *frame) {
    ag_prepares_for_one_thread = true;
    ag_prepared *prepared = prepare(frame);
    ag_prepares_for_one_thread = false;
    return prepared;
}

ag_prepared *ag_prepare_cached(const ag_frame *frame) {
    if (frame->payload) return prepare(frame);
    ag_key key;
    key.count = 0;
    ag_key_add(&key, (intptr_t)frame->op);
    ag_key_add(&key, ag_present_isa());
    ag_key_add_all(&key, frame->attr);
    for (int k = 0; k < frame->inputs; k++) {
        ag_key_add_type(&key, frame->in[k].type);
        ag_key_add_all(&key, (ag_ints){frame->in[k].stride, frame->in[k].rank});
    }
    for (int k = 0; k < frame->outputs; k++) ag_key_add_type(&key, frame->out[k].type);
    ag_prepared *prepared = ag_cache_find(frame->ctx, &key);
    if (prepared || !(prepared = prepare(frame))) return prepared;
    int64_t held = frame->op->held_bytes ? frame->op->held_bytes(prepared->state) : 0;
    ag_cache_store_large(frame->ctx, &key, prepared, held);
    return prepared;
}
