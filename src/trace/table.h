/* A number for each of some hashes, which have 64 bits and are trusted not to collide. */
#ifndef AG_TRACE_TABLE_H
#define AG_TRACE_TABLE_H

#include "core/context.h"
#include "ir/hash.h"

/* ag_hash_word leaves 0 as it is, so small numbers could cancel at the start of a list. */
static inline uint64_t ag_mix(uint64_t hash, uint64_t word) {
    return ag_hash_word(hash + 0x632BE59BD9B4E019U, word);
}

/* Starts zeroed. Its user releases `entry`, which is a block. */
typedef struct {
    struct ag_numbered {
        uint64_t hash;
        int32_t number;
        bool taken;
    } * entry;
    size_t size, used;
} ag_number_table;

/* Where the number of a hash is kept until the next call; a new one is 0. NULL after an error. */
int32_t *ag_number_for(ag_ctx *ctx, ag_number_table *table, uint64_t hash);

#endif
