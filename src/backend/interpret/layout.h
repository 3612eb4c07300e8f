/* A scheduled loop: what schedule.c gives run.c. */
#ifndef AG_BACKEND_INTERPRET_LAYOUT_H
#define AG_BACKEND_INTERPRET_LAYOUT_H

#include "backend/interpret/loop.h"

/* A thread's registers are on its stack if they fit in this, as those of one kernel do. */
#define AG_STACK_BYTES 51200

/* Each thread has a table of pointers: NULL, its registers, each stream at the tile, and then the
 * aims of pieces.h. */
enum { AG_SLOT_NULL, AG_SLOT_REGISTERS, AG_SLOT_STREAMS };

typedef struct {
    int32_t slot, offset;
} ag_pointer;

/* Memory that the loop walks through. */
typedef struct {
    ag_address at;
    ag_dtype dtype;
    int64_t *stride;
    int64_t size;        /* of what a stride counts */
    int64_t tile_stride; /* in bytes, along the fastest axis */
    /* A fold walks through accumulators in scratch memory, which end up at `at`. */
    int64_t totals, totals_offset;
    ag_reduction reduction;
    /* The stream of a clear: the lowest and highest offsets, in bytes from `at`, at which the
     * shared writes start. Unless they all ascend with its strides, everything is cleared at once.
     */
    int64_t lowest, highest;
    bool gradual;
} ag_stream;

typedef struct {
    ag_action action;
    ag_dtype dtype;
    bool per_row;
    uint8_t arguments, splat;
    int stream;
    union {
        ag_kernel *kernel;
        ag_native_function *native[2]; /* the second is for a tile without seams; see pieces.h */
        const ag_reducer *reducer;
        int64_t columns, row_stride, cleared;
    };
    ag_pointer argument[AG_MOST_ARGUMENTS];
} ag_operation;

struct ag_loop {
    int rank, row_axis; /* the axes from `row_axis` on make a row */
    int64_t *shape, *tile, *blocks;
    int first_tiled;      /* tiles have size 1 on the axes before this */
    int lead;             /* the axis that changes most slowly from tile to tile */
    int fastest;          /* and the one that changes from each tile to the next */
    int64_t whole_blocks; /* the tiles along that one that are not cut short */
    int64_t index_stride; /* from a tile's row-major index to that of the next along that axis */
    int64_t tiles, work;
    /* Threads take whole chunks of tiles. Unless they own disjoint accumulators, each chunk has a
     * copy of them. If neighbours write the same memory, odd chunks wait for the even ones. */
    int64_t chunks, copies;
    int phases;
    ag_stream *stream;
    int streams;
    int *moving, movers;        /* the streams that are not at the same place in every tile */
    int *fetched, fetches;      /* the streams whose next tile is prefetched during this one */
    ag_operation *setup, *body; /* `setup` reads what stays the same along `fastest` */
    int setups, length;
    ag_piecewise_read *piecewise; /* a list; they are aimed before the body runs */
    int aims;
    bool has_seamless_kernels;
    int64_t register_bytes, thread_bytes, totals_bytes;
    bool is_short_copy;
};

/* Takes bytes from the front of the loop's memory. */
static inline void *ag_carve(char **memory, size_t bytes) {
    *memory += bytes;
    return *memory - bytes;
}

int ag_count_streams(const ag_tile_program *program);
void ag_list_streams(ag_loop *loop, const ag_tile_program *program, char **memory);

/* Drops axes of size 1, and joins neighbours that every stream walks through as one. */
void ag_merge_axes(ag_loop *loop, const ag_tile_program *program);

/* The first needs the chunks, and the second the body. */
void ag_list_moving_streams(ag_loop *loop);
void ag_list_fetched_streams(ag_loop *loop);

/* Sets the tile's shape and what follows from it, for `elements` elements or the nearest, of up to
 * `widest` bytes. */
void ag_choose_tile(ag_loop *loop, const ag_tile_program *program, int64_t elements,
                    int64_t widest);

/* Sets `lead`, `chunks`, `copies`, `phases` and the places of the accumulators. */
void ag_choose_chunks(ag_loop *loop, const ag_tile_program *program);

/* See copies.c. The first needs the work. */
bool ag_is_short_copy(const ag_loop *loop, const ag_tile_program *program);
void ag_run_short_copy(const ag_loop *loop, char *const *bases);

/* How a stream lies in a tile. An invariant one is scattered, but the same in the tiles that
 * follow. */
typedef enum {
    AG_TILE_SCATTERED,
    AG_TILE_CONTIGUOUS,
    AG_TILE_UNIFORM,
    AG_TILE_INVARIANT
} ag_tile_pattern;
ag_tile_pattern ag_pattern_in_tile(const ag_loop *loop, const int64_t *stride, bool per_row);

static inline bool ag_computes(ag_action action) {
    return action == AG_COMPUTE || action == AG_COMPUTE_NATIVE;
}

static inline bool ag_is_matrix_action(ag_action action) {
    return action == AG_MATVEC || action == AG_FOLD_MATVEC;
}

/* A lookup has a second stream for its positions, and a matrix action for its vector. */
static inline int ag_streams_of(ag_action action) {
    if (ag_computes(action) || action == AG_REDUCE_ROWS || action == AG_SPREAD_ROWS ||
        action == AG_READ_PIECES)
        return 0;
    return action == AG_READ_ROWS || ag_is_matrix_action(action) ? 2 : 1;
}

#endif
