/* Memory for many small records that are freed together. */
#ifndef AG_CORE_ARENA_H
#define AG_CORE_ARENA_H

#include "core/tensor.h"
#include "ir/allocator.h"

/* Starts zeroed. */
typedef struct {
    void *chunk;
    size_t used, capacity;
} ag_arena;

bool ag_arena_extend(ag_ctx *ctx, ag_arena *arena, size_t bytes);

/* Uninitialised memory aligned to 8, or NULL with an error. */
static inline void *ag_arena_take(ag_ctx *ctx, ag_arena *arena, size_t bytes) {
    bytes = (bytes + 7) & ~(size_t)7;
    if (arena->used + bytes >= arena->capacity && !ag_arena_extend(ctx, arena, bytes)) return NULL;
    arena->used += bytes;
    return (char *)arena->chunk + arena->used - bytes;
}

void *ag_arena_zeroed(ag_ctx *ctx, ag_arena *arena, size_t bytes);

/* A copy of `count` words, or NULL with an error. */
static inline int64_t *ag_arena_words(ag_ctx *ctx, ag_arena *arena, const int64_t *words,
                                      int count) {
    int64_t *copy = ag_arena_take(ctx, arena, sizeof *copy * (size_t)count);
    for (int k = 0; copy && k < count; k++) copy[k] = words[k];
    return copy;
}

/* `type` with its shape in the arena. */
static inline ag_type ag_arena_type(ag_ctx *ctx, ag_arena *arena, ag_type type) {
    type.shape = ag_arena_words(ctx, arena, type.shape, type.rank);
    return type;
}

/* An arena as the compiler's allocator, which is valid for as long as this struct is. */
typedef struct {
    ag_ctx *ctx;
    ag_arena *arena;
} ag_arena_user;
ag_bump_allocator ag_arena_allocator(ag_arena_user *user);

void ag_arena_clear(ag_ctx *ctx, ag_arena *arena);

#endif
