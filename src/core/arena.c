/* Implements the arenas of arena.h, which grow by ever larger blocks. */
#include "core/arena.h"

#include <string.h>

#define FIRST_CHUNK 4096
#define LARGEST_CHUNK ((size_t)1 << 20)

/* Each chunk starts with a pointer to the one before. */
bool ag_arena_extend(ag_ctx *ctx, ag_arena *arena, size_t bytes) {
    size_t size = arena->capacity ? 2 * arena->capacity : FIRST_CHUNK;
    if (size > LARGEST_CHUNK) size = LARGEST_CHUNK;
    /* So without a pool each record is a block, which a sanitizer bounds and a test can fail. */
    if (size > ctx->pool.limit) size = ctx->pool.limit;
    void **chunk = ag_block_new(ctx, sizeof *chunk + (bytes > size ? bytes : size), NULL);
    if (!chunk) return false;
    *chunk = arena->chunk;
    *arena = (ag_arena){chunk, sizeof *chunk, ag_block_capacity(chunk)};
    return true;
}

void *ag_arena_zeroed(ag_ctx *ctx, ag_arena *arena, size_t bytes) {
    void *memory = ag_arena_take(ctx, arena, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

static void *allocate(void *owner, size_t bytes) {
    const ag_arena_user *user = owner;
    return user->ctx->status ? NULL : ag_arena_take(user->ctx, user->arena, bytes);
}

ag_bump_allocator ag_arena_allocator(ag_arena_user *user) {
    return (ag_bump_allocator){allocate, user};
}

void ag_arena_clear(ag_ctx *ctx, ag_arena *arena) {
    while (arena->chunk) {
        void **chunk = arena->chunk;
        arena->chunk = *chunk;
        ag_release(ctx, chunk);
    }
    *arena = (ag_arena){0};
}
