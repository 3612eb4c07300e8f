/* An unrolled program as it runs: what unrolled.c gives tiles.c. */
#ifndef AG_BACKEND_NATIVE_TILES_H
#define AG_BACKEND_NATIVE_TILES_H

#include "backend/native/clears.h"
#include "backend/native/unrolled.h"

/* The bases of a phase of lanes. A uniform phase has the plan's own. */
enum {
    AG_BASE_SHARED = AG_BASE_WORKSPACE, /* uniform values, and values for all the lanes */
    AG_BASE_KEPT,                       /* the same memory, from this tile's first lane on */
    AG_BASE_TABLES,                     /* constants for all the lanes, likewise */
    AG_BASE_ROWS,                       /* the thread's own values, each for this tile */
    AG_TILE_BASES
};

/* A call of a library kernel on consecutive values of a phase's own memory. */
typedef struct {
    ag_kernel *kernel;
    int64_t count;
    int64_t argument[AG_MOST_ARGUMENTS]; /* offsets, or -1 for NULL */
} ag_batched_call;

typedef struct {
    ag_native_function *kernel; /* NULL if it would be empty */
    const ag_batched_call *call;
    int calls;
} ag_stage;

/* Consecutive rows of a tile, and where they are in the caller's memory. */
typedef struct {
    ag_address memory;
    int64_t row_stride, lane_stride; /* there, in elements */
    int64_t first_row, rows;         /* the first is an offset */
} ag_move;

typedef struct {
    const ag_stage *stage;
    int stages;
    AG_VECTOR_OF(ag_move) loads;
    AG_VECTOR_OF(ag_move) stores;
    /* The rows that are summed over the lanes are followed by as many for their running totals. The
     * sums of each chunk go to shared memory, and end up in those of the first. */
    int64_t sums, first_summed_row, first_sum;
} ag_phase;

struct ag_unrolled {
    ag_dtype dtype;
    int64_t lanes, tile, tiles; /* the last tile is filled up with copies of the last lane */
    int64_t chunk, chunks;      /* threads take whole chunks of tiles */
    int64_t work;
    int capacity; /* the most threads */
    const char *tables;
    int64_t shared_bytes, thread_bytes;
    ag_clears clears; /* come before the phases */
    const ag_phase *phase;
    int phases;
};

#endif
