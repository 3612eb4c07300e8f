/* The log of the C data that a recording meets. */
#include "core/user_data.h"

#include "core/key.h"

#include <string.h>

static void release_dependency(ag_ctx *ctx, void *block) {
    ag_dependency *d = block;
    ag_release(ctx, d->known);
    ag_release(ctx, d->next);
}

/* Gives one reference. Bytes that the caller has changed get a new copy. */
static ag_known_bytes *known_bytes(ag_ctx *ctx, const void *data, size_t bytes) {
    ag_key key;
    key.count = 0;
    ag_key_add_all(&key, AG_INTS((intptr_t)release_dependency, (intptr_t)data, (int64_t)bytes));
    ag_known_bytes *known = ag_cache_find(ctx, &key);
    if (known && memcmp(known->copy, data, bytes) == 0) return known;
    ag_release(ctx, known);
    if (!(known = ag_block_new(ctx, sizeof *known + bytes, NULL))) return NULL;
    known->data = data, known->bytes = bytes;
    atomic_init(&known->rewrites, 0);
    memcpy(known->copy, data, bytes);
    ag_cache_store(ctx, &key, known);
    return known;
}

/* Gives the bytes as they were when the recording first met them, or NULL. */
static const char *depend_on(ag_ctx *ctx, const void *data, size_t bytes, bool wrapped) {
    ag_user_log *log = ctx->user_log;
    for (ag_dependency *d = log->dependencies; d; d = d->next)
        if (d->known->data == data && d->known->bytes == bytes && d->wrapped == wrapped)
            return d->known->copy;
    ag_known_bytes *known = bytes ? known_bytes(ctx, data, bytes) : NULL;
    ag_dependency *d = known ? ag_block_new(ctx, sizeof *d, release_dependency) : NULL;
    if (!d) {
        ag_release(ctx, known);
        return NULL;
    }
    *d = (ag_dependency){log->dependencies, known, known->rewrites, wrapped};
    log->dependencies = d;
    return known->copy;
}

/* The data of a function that a body has made may be in that body's stack frame. */
void ag_log_body(ag_ctx *ctx, const void *f, ag_user user) {
    ctx->user_log->needed = true;
    if (!ag_born_after(&ctx->pool, ctx->user_log->epoch, f))
        depend_on(ctx, user.data, user.bytes, false);
}

void ag_log_wrapped(ag_ctx *ctx, const void *data, size_t bytes) {
    ctx->user_log->needed = true;
    depend_on(ctx, data, bytes, true);
}

ag_user_state *ag_log_call(ag_ctx *ctx, ag_user user) {
    ag_user_log *log = ctx->user_log;
    const char *before = depend_on(ctx, user.data, user.bytes, false);
    if (!before) return NULL;
    ag_user_state *state = log->states;
    while (state && (state->data != user.data || state->bytes != user.bytes)) state = state->next;
    if (state && memcmp(state->copies, user.data, user.bytes) == 0) return ag_retain(state);
    if (!(state = ag_block_new(ctx, sizeof *state + 2 * user.bytes, NULL))) return NULL;
    *state = (ag_user_state){log->states, user.data, user.bytes, 0, false};
    memcpy(state->copies, user.data, user.bytes);
    for (size_t k = 0; k < user.bytes; k++)
        if (state->copies[k] != before[k])
            state->digest = ag_hash_words(state->digest, AG_INTS((int64_t)k + 1, state->copies[k]));
    return ag_retain(log->states = state);
}

bool ag_accept_scratch(ag_known_bytes *known) {
    bool changed = memcmp(known->copy, known->data, known->bytes) != 0;
    if (changed) memcpy(known->copy, known->data, known->bytes);
    return changed;
}

void ag_user_log_begin(ag_ctx *ctx, ag_user_log *log) {
    *log = (ag_user_log){.outer = ctx->user_log, .epoch = ctx->pool.birth.epoch++};
    ctx->user_log = log;
}

ag_dependency *ag_user_log_end(ag_ctx *ctx, ag_user_log *log) {
    ctx->user_log = log->outer;
    for (ag_user_state *state = log->states, *next; state; state = next) {
        next = state->next;
        memcpy(state->copies + state->bytes, state->data, state->bytes);
        state->differs = memcmp(state->copies, state->data, state->bytes) != 0;
        ag_release(ctx, state);
    }
    for (ag_dependency *d = log->dependencies; d; d = d->next)
        if (ag_accept_scratch(d->known)) d->known->rewrites++;
    if (log->needed) return log->dependencies;
    ag_release(ctx, log->dependencies);
    return NULL;
}

/* A second copy follows the first, to tell what the code has written. */
void *ag_lend_user_data(ag_ctx *ctx, ag_user user) {
    if (!user.state || !user.state->differs) return user.data;
    const char *at_call = user.state->copies, *at_end = at_call + user.bytes, *now = user.data;
    char *lent = ag_block_new(ctx, 2 * user.bytes, NULL);
    for (size_t k = 0; lent && k < user.bytes; k++)
        lent[k] = lent[user.bytes + k] = (at_call[k] == at_end[k] ? now : at_call)[k];
    return lent;
}

void ag_return_user_data(ag_ctx *ctx, ag_user user, void *lent) {
    if (!lent || lent == user.data) return;
    const char *at_call = user.state->copies, *at_end = at_call + user.bytes, *copy = lent;
    for (size_t k = 0; k < user.bytes; k++)
        if (at_call[k] == at_end[k] && copy[k] != copy[user.bytes + k])
            ((char *)user.data)[k] = copy[k];
    ag_release(ctx, lent);
}
