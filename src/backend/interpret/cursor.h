/* What the interpreter of loops shares with the actions that are no kernels. */
#ifndef AG_BACKEND_INTERPRET_CURSOR_H
#define AG_BACKEND_INTERPRET_CURSOR_H

#include "backend/interpret/layout.h"

/* One thread's place in the loop. */
typedef struct {
    const ag_loop *loop;
    char *const *bases;
    uintptr_t *slot;
    int64_t block[AG_RANK_CAPACITY], extent[AG_RANK_CAPACITY];
    int64_t elements, rows, tile, chunk;
    int64_t first; /* the row-major index of the tile's first element */
    int seams; /* the aims that keep the seamless kernels from this tile; never 0 without those */
} ag_cursor;

static inline char *ag_pointer_at(const ag_cursor *at, ag_pointer pointer) {
    return (char *)(at->slot[pointer.slot] + (uintptr_t)pointer.offset); // NOLINT(*-int-to-ptr)
}

static inline char *ag_stream_at(const ag_cursor *at, int stream) {
    return ag_pointer_at(at, (ag_pointer){AG_SLOT_STREAMS + stream, 0});
}

static inline int64_t ag_first_tile(const ag_loop *loop, int64_t chunk) {
    if (chunk == 0 || loop->chunks == loop->tiles) return chunk;
    return chunk * (loop->tiles / loop->chunks) + ag_min64(chunk, loop->tiles % loop->chunks);
}

void ag_run_action(const ag_cursor *at, const ag_operation *op, char *const *argument);

#endif
