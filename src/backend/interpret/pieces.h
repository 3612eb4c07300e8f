/* Loads of pieces (ir/program.h), such as the shifted reads of a stencil.
 *
 * A tile is a range of the loop's row-major index. Nearly every tile meets just one piece, which
 * lies in memory as the loop's indices do, and kernels then read that memory itself. Only a tile at
 * a seam is put together in a register. */
#ifndef AG_BACKEND_INTERPRET_PIECES_H
#define AG_BACKEND_INTERPRET_PIECES_H

#include "backend/interpret/cursor.h"

typedef struct {
    ag_address at;
    int64_t *start, *end, *stride;
    int64_t first, past; /* the range of the loop's index that its box spans */
    enum { AG_PIECE_STRIDED, AG_PIECE_FLAT, AG_PIECE_UNIFORM } pattern;
} ag_located_piece;

struct ag_piecewise_read {
    ag_piecewise_read *next;
    ag_dtype dtype;
    bool per_row;
    int64_t period;
    int rank, count;
    int64_t *unit; /* how far the loop's index is from one element to the next, on each axis */
    ag_located_piece *piece;
    int slot;          /* of its ag_aim */
    ag_pointer canvas; /* a register of its own */
};

/* Where a thread finds a read's elements. It takes several of its slots. */
typedef struct {
    uintptr_t tile;
    /* The tile at index i is at origin + i step, if it lies between `begin` and `end`. */
    uintptr_t origin, step, begin, end;
} ag_aim;
enum { AG_SLOTS_OF_AIM = sizeof(ag_aim) / sizeof(uintptr_t) };

static inline ag_aim *ag_aim_of(const ag_cursor *at, const ag_piecewise_read *read) {
    return (ag_aim *)(at->slot + read->slot);
}

/* The read of a LOAD_PIECES, in `kept` memory; NULL if there is none. */
ag_piecewise_read *ag_locate_pieces(const ag_program *p, const ag_instruction *load,
                                    ag_bump_allocator kept);

/* Sets the aim for a tile of `count` elements from index `first` on. */
void ag_aim_anew(const ag_cursor *at, const ag_piecewise_read *read, int64_t first, int64_t count);

static inline void ag_aim_at_tile(const ag_cursor *at, const ag_piecewise_read *read) {
    int64_t count = read->per_row ? at->rows : at->elements;
    uintptr_t first = (uintptr_t)(read->per_row ? at->first / (at->elements / count) : at->first);
    ag_aim *aim = ag_aim_of(at, read);
    if (first < aim->begin || first + (uintptr_t)count > aim->end)
        ag_aim_anew(at, read, (int64_t)first, count);
    aim->tile = aim->origin + (read->period ? first % (uintptr_t)read->period : first) * aim->step;
}

#endif
