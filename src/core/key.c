/* Implements the set-associative cache of key.h. */
#include "core/key.h"

#include <string.h>

#define WAYS 4
/* A transform, its inverse and their transposes must stay, however long they are. */
#define FEWEST_LARGE_ENTRIES 4

typedef struct {
    void *block;
    int64_t held_bytes;
    uint64_t time;
    int count;
    int64_t word[];
} entry;

static void release_entry(ag_ctx *ctx, void *block) { ag_release(ctx, ((entry *)block)->block); }

static void **set_of(ag_ctx *ctx, const ag_key *key) {
    uint64_t hash = ag_hash_words(0, (ag_ints){key->word, key->count});
    return ctx->cache + hash % (AG_CACHE_SLOTS / WAYS) * WAYS;
}

void *ag_cache_find(ag_ctx *ctx, const ag_key *key) {
    if (key->count > AG_KEY_WORDS) return NULL;
    void **set = set_of(ctx, key);
    for (int way = 0; way < WAYS && set[way]; way++) {
        const entry *found = set[way];
        if (ag_same_words((ag_ints){found->word, found->count}, (ag_ints){key->word, key->count}))
            return ag_retain(found->block);
    }
    return NULL;
}

/* Returns whether the large entries were too large, and the oldest has gone. */
static bool drop_a_large_entry(ag_ctx *ctx) {
    int64_t total = 0;
    int count = 0, oldest = 0;
    for (int k = 0; k < AG_CACHE_SLOTS; k++) {
        const entry *e = ctx->cache[k];
        if (!e || !e->held_bytes) continue;
        total += e->held_bytes;
        if (!count++ || e->time < ((entry *)ctx->cache[oldest])->time) oldest = k;
    }
    if (total <= AG_CACHED_BYTES || count <= FEWEST_LARGE_ENTRIES) return false;
    ag_release(ctx, ctx->cache[oldest]);
    for (; (oldest + 1) % WAYS; oldest++) ctx->cache[oldest] = ctx->cache[oldest + 1];
    ctx->cache[oldest] = NULL;
    return true;
}

void ag_cache_store(ag_ctx *ctx, const ag_key *key, void *block) {
    ag_cache_store_large(ctx, key, block, 0);
}

void ag_cache_store_large(ag_ctx *ctx, const ag_key *key, void *block, int64_t held_bytes) {
    if (key->count > AG_KEY_WORDS) return;
    size_t bytes = sizeof(int64_t) * (size_t)key->count;
    entry *newest = ag_block_new(ctx, sizeof *newest + bytes, release_entry);
    if (!newest) return;
    newest->block = ag_retain(block);
    newest->held_bytes = held_bytes;
    newest->time = ++ctx->serial;
    newest->count = key->count;
    memcpy(newest->word, key->word, bytes);
    void **set = set_of(ctx, key);
    ag_release(ctx, set[WAYS - 1]);
    memmove(set + 1, set, (WAYS - 1) * sizeof *set);
    set[0] = newest;
    while (held_bytes && drop_a_large_entry(ctx)) {
    }
}
