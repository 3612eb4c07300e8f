/* The step of every hash in the library. */
#ifndef AG_IR_HASH_H
#define AG_IR_HASH_H

#include <stdint.h>

static inline uint64_t ag_hash_word(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return hash ^ hash >> 29;
}

#endif
