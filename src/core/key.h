/* Keys made of words, and the context's small cache of blocks by such keys. */
#ifndef AG_CORE_KEY_H
#define AG_CORE_KEY_H

#include "core/context.h"
#include "ir/hash.h"

#define AG_KEY_WORDS 160

static inline uint64_t ag_hash_words(uint64_t hash, ag_ints words) {
    for (int k = 0; k < words.count; k++) hash = ag_hash_word(hash, words.at[k]);
    return hash;
}

static inline bool ag_same_words(ag_ints a, ag_ints b) {
    if (a.count != b.count) return false;
    for (int k = 0; k < a.count; k++)
        if (a.at[k] != b.at[k]) return false;
    return true;
}

/* A key that outgrows its capacity is never cached. Only `count` needs to start at 0. */
typedef struct {
    int count;
    int64_t word[AG_KEY_WORDS];
} ag_key;

static inline void ag_key_add(ag_key *key, int64_t word) {
    if (key->count < AG_KEY_WORDS) key->word[key->count] = word;
    key->count++;
}

static inline void ag_key_add_all(ag_key *key, ag_ints words) {
    ag_key_add(key, words.count);
    for (int k = 0; k < words.count; k++) ag_key_add(key, words.at[k]);
}

static inline void ag_key_add_type(ag_key *key, ag_type type) {
    ag_key_add(key, type.dtype);
    ag_key_add_all(key, (ag_ints){type.shape, type.rank});
}

/* A new reference to the block under `key`, or NULL. */
void *ag_cache_find(ag_ctx *ctx, const ag_key *key);

/* Keeps a reference to `block` until newer entries push it out. */
void ag_cache_store(ag_ctx *ctx, const ag_key *key, void *block);

/* The same for a block that holds so many bytes of tables. Together those take no more than
 * AG_CACHED_BYTES, unless the latest few do by themselves. */
#define AG_CACHED_BYTES ((int64_t)64 << 20)
void ag_cache_store_large(ag_ctx *ctx, const ag_key *key, void *block, int64_t held_bytes);

#endif
