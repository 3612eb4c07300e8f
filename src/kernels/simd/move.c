/* Compiles the strided copies of kernels/move.h for one instruction set. */
#include "kernels/move.h"

#include "permute.h"
#include "shuffle.h"

typedef uint8_t word_1;
typedef uint32_t word_4 __attribute__((may_alias));
typedef uint64_t word_8 __attribute__((may_alias, aligned(4)));
typedef struct __attribute__((may_alias)) {
    uint64_t half[2];
} word_16;

/* In each block, across 16 / size vectors of elements of 4 or 8 bytes. */
AG_INLINE void transpose_squares(int64_t size, vec_f32 *v) {
    if (size == 4) {
        transpose_blocks_f32(v);
    } else {
        vec_f64 pair[] = {(vec_f64)v[0], (vec_f64)v[1]};
        transpose_blocks_f64(pair);
        v[0] = (vec_f32)pair[0], v[1] = (vec_f32)pair[1];
    }
}

/* Copies columns that are contiguous in `from` to rows that are so in `to`, a square in each block
 * of a vector at a time, for elements of 4 or 8 bytes. Both sizes are whole numbers of those. */
AG_INLINE void transpose(int64_t size, int64_t rows, int64_t length, ag_plane from, ag_plane to) {
    const int64_t side = 16 / size, lanes = AG_VECTOR_BYTES / size;
    for (int64_t k = 0; k < length; k += lanes) {
        const char *source = from.data + k * from.stride * size;
        /* The next tile's columns lie too far apart for the hardware to foresee. */
        for (int64_t j = 0; j < lanes; j++)
            __builtin_prefetch(source + ((length + j) * from.stride + rows - 1) * size);
        for (int64_t r = 0; r < rows; r += side) {
            vec_f32 v[4];
            for (int64_t j = 0; j < side; j++)
                v[j] =
                    join_blocks(source + (j * from.stride + r) * size, side * from.stride * size);
            transpose_squares(size, v);
            for (int64_t j = 0; j < side; j++)
                memcpy(to.data + ((r + j) * to.row + k) * size, &v[j], sizeof *v);
        }
    }
}

/* Each row is its first and its last `part` bytes, which may overlap. */
AG_INLINE void move_ends(size_t part, int64_t rows, int64_t bytes, const char *from,
                         int64_t from_row, char *to, int64_t to_row) {
    const int64_t last = bytes - (int64_t)part;
#pragma GCC unroll 4
    for (int64_t r = 0; r < rows; r++) {
        memcpy(to + r * to_row, from + r * from_row, part);
        if (last) memcpy(to + r * to_row + last, from + r * from_row + last, part);
    }
}

/* Contiguous rows of 8 to 64 bytes, for which a loop costs more than the moves. */
static void move_short_rows(int64_t rows, int64_t bytes, const char *from, int64_t from_row,
                            char *to, int64_t to_row) {
    if (bytes < 16)
        move_ends(8, rows, bytes, from, from_row, to, to_row);
    else if (bytes < 32)
        move_ends(16, rows, bytes, from, from_row, to, to_row);
    else
        move_ends(32, rows, bytes, from, from_row, to, to_row);
}

/* Contiguous rows of at least a vector. The last vector of each may overlap the one before it. */
static void move_long_rows(int64_t rows, int64_t bytes, const char *from, int64_t from_row,
                           char *to, int64_t to_row) {
    const int64_t last = bytes - AG_VECTOR_BYTES;
    for (int64_t r = 0; r < rows; r++, from += from_row, to += to_row) {
        for (int64_t at = 0; at < last; at += AG_VECTOR_BYTES)
            memcpy(to + at, from + at, AG_VECTOR_BYTES);
        memcpy(to + last, from + last, AG_VECTOR_BYTES);
    }
}

/* The inverse of join_blocks. */
AG_INLINE void part_blocks(vec_f32 v, char *to, int64_t bytes) {
#define STORE_BLOCK(i) memcpy(to + (i)*bytes, (block_f32[]){AG_BLOCK_f32(v, i)}, sizeof(block_f32))
    AG_EACH_BLOCK(STORE_BLOCK);
}

AG_INLINE void move_items(int64_t size, bool reads, int64_t count, char *items, int64_t stride,
                          char *const *dense) {
    const int64_t side = 16 / size, lanes = AG_VECTOR_BYTES / size, apart = stride * size;
    char *const array[AG_NEIGHBOURS] = {dense[0], dense[1], dense[2], dense[3]};
    int64_t k = 0;
    for (; k + lanes <= count; k += lanes)
#pragma GCC unroll 2
        for (int64_t first = 0; first < AG_NEIGHBOURS; first += side) {
            char *square = items + k * apart + first * size;
            vec_f32 v[4];
#pragma GCC unroll 4
            for (int64_t j = 0; j < side; j++)
                v[j] = reads ? join_blocks(square + j * apart, side * apart)
                             : load_f32((const float *)(array[first + j] + k * size));
            transpose_squares(size, v);
#pragma GCC unroll 4
            for (int64_t j = 0; j < side; j++)
                if (reads)
                    memcpy(array[first + j] + k * size, &v[j], sizeof *v);
                else
                    part_blocks(v[j], square + j * apart, side * apart);
        }
    for (; k < count; k++)
        for (int j = 0; j < AG_NEIGHBOURS; j++) {
            char *in_item = items + k * apart + j * size, *in_array = array[j] + k * size;
            memcpy(reads ? in_array : in_item, reads ? in_item : in_array, (size_t)size);
        }
}

#define ITEM_MOVER(name, size, reads)                                                              \
    static void name(int64_t count, char *items, int64_t stride, char *const *dense) {             \
        move_items(size, reads, count, items, stride, dense);                                      \
    }
ITEM_MOVER(from_items_4, 4, true)
ITEM_MOVER(from_items_8, 8, true)
ITEM_MOVER(to_items_4, 4, false)
ITEM_MOVER(to_items_8, 8, false)

#define AG_V(name) name##_1
#include "move.inc"
#define AG_V(name) name##_4
#include "move.inc"
#define AG_V(name) name##_8
#include "move.inc"
#define AG_V(name) name##_16
#include "move.inc"

const ag_mover_table AG_ISA_NAME(ag_movers) = {{move_1, move_8, move_4, move_8, move_8, move_16},
                                               {from_items_4, from_items_8},
                                               {to_items_4, to_items_8}};
