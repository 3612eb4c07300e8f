/* Loads of pieces (ir/program.h), such as the shifted reads of a stencil.
 *
 * A tile is a range of the loop's row-major index. Nearly every tile meets just one piece, which
 * lies in memory as the loop's indices do, and kernels then read that memory itself. Only a tile at
 * a seam is put together in a register.
 *
 * Away from the seams, the reads of one array are at fixed distances from each other. A kernel that
 * is short of pointer registers gets a second, seamless version, with one pointer for all of them.
 */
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
    ag_pointer canvas; /* a register of its own */
    /* The piece that seamless kernels read, or NULL, and where they find it. */
    const ag_located_piece *bulk;
    ag_pointer seamless;
};

/* Where a thread finds the elements of a read. Its aims stand together among its slots. */
typedef struct {
    uintptr_t tile;
    /* The tile at index i is at origin + i step, if it lies between `begin` and `end`. With a
     * period, i is first taken modulo that. */
    uintptr_t origin, step, begin, end, period;
    const ag_piecewise_read *read;
    bool at_seam; /* it has a bulk, and points elsewhere */
} ag_aim;
enum { AG_SLOTS_OF_AIM = sizeof(ag_aim) / sizeof(uintptr_t) };

static inline int ag_slot_of_aim(const ag_loop *loop, int aim) {
    return AG_SLOT_STREAMS + loop->streams + AG_SLOTS_OF_AIM * aim;
}

static inline ag_aim *ag_aims_of(const ag_cursor *at) {
    return (ag_aim *)(at->slot + ag_slot_of_aim(at->loop, 0));
}

/* Adds a read to a loop whose streams are known, and gives the place of its value. */
ag_pointer ag_add_piecewise_read(ag_loop *loop, ag_piecewise_read *read);

/* Sets the bulks for seamless kernels. Returns how many pointers those save. */
int ag_find_bulks(ag_loop *loop);

/* The read of a LOAD_PIECES, in `kept` memory; NULL if there is none. */
ag_piecewise_read *ag_locate_pieces(const ag_program *p, const ag_instruction *load,
                                    ag_bump_allocator kept);

/* Makes an aim hold for the cursor's tile. */
void ag_aim_anew(ag_cursor *at, ag_aim *aim);

static inline void ag_aim_at_tile(ag_cursor *at) {
    uintptr_t first = (uintptr_t)at->first, past = first + (uintptr_t)at->elements;
    for (ag_aim *aim = ag_aims_of(at), *end = aim + at->loop->aims; aim < end; aim++) {
        if (first < aim->begin || past > aim->end) ag_aim_anew(at, aim);
        aim->tile = aim->origin + (aim->period ? first % aim->period : first) * aim->step;
    }
}

#endif
