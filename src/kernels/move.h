/* Copies a plane of elements between two layouts, as in a transposition. */
#ifndef AG_KERNELS_MOVE_H
#define AG_KERNELS_MOVE_H

#include "kernels/array.h"
#include "kernels/isa.h"

/* Memory with strides, in elements, between rows and within a row. */
typedef struct {
    char *data;
    int64_t row, stride;
} ag_plane;

typedef void ag_mover(int64_t rows, int64_t length, const ag_plane *from, const ag_plane *to);

/* Moves AG_NEIGHBOURS adjacent elements of each of `count` items, which lie `stride` elements
 * apart, to or from as many dense arrays. */
#define AG_NEIGHBOURS 4
typedef void ag_item_mover(int64_t count, char *items, int64_t stride, char *const *dense);

typedef struct {
    ag_mover *of[AG_DTYPE_COUNT];
    ag_item_mover *from_items[2], *to_items[2]; /* for elements of 4 and of 8 bytes */
} ag_mover_table;
AG_DECLARE_PER_ISA(ag_mover_table, ag_movers)

/* Rows that indices pick are asked for this many indices early. */
#define AG_ROWS_AHEAD 8

/* The hardware follows a row once it has seen its start. The address need not be valid. */
static inline void ag_prefetch_row(const char *base, int64_t offset, int64_t bytes) {
    for (int64_t at = 0; at < ag_min64(bytes, 512); at += AG_ALIGNMENT)
        __builtin_prefetch(
            (const char *)((uintptr_t)base + (uintptr_t)(offset + at))); // NOLINT(*-int-to-ptr)
}

#endif
