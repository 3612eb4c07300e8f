/* Implements pieces.h. */
#include "backend/interpret/pieces.h"

#include "kernels/move.h"

#include <assert.h>
#include <stdlib.h>

/* A kernel's offsets from a pointer are below 2^30. */
#define FARTHEST_OFFSET (1 << 29)

/* Whether every piece goes through axis `d` and the one before it as through one. */
static bool continues(const ag_pieces *from, int d, const ag_piecewise_read *read) {
    int last = read->rank - 1;
    for (int k = 0; k < from->count; k++) {
        const ag_piece *piece = &from->piece[k];
        const ag_located_piece *outer = &read->piece[k];
        if (piece->end[d] - piece->start[d] < from->shape[d] ||
            (outer->end[last] - outer->start[last] > 1 &&
             outer->stride[last] != piece->memory.stride[d] * from->shape[d]))
            return false;
    }
    return true;
}

static void add_axis(ag_piecewise_read *read, const ag_pieces *from, int d) {
    bool joins = read->rank && continues(from, d, read);
    int axis = joins ? read->rank - 1 : read->rank++;
    int64_t size = from->shape[d];
    for (int outer = 0; outer < axis; outer++) read->unit[outer] *= size;
    read->unit[axis] = 1;
    for (int k = 0; k < from->count; k++) {
        ag_located_piece *piece = &read->piece[k];
        piece->start[axis] = joins ? piece->start[axis] * size : from->piece[k].start[d];
        piece->end[axis] = joins ? piece->end[axis] * size : from->piece[k].end[d];
        piece->stride[axis] = from->piece[k].memory.stride[d];
    }
}

static void classify(const ag_piecewise_read *read, ag_located_piece *piece) {
    bool flat = true, uniform = true;
    piece->first = 0, piece->past = 1;
    for (int d = 0; d < read->rank; d++) {
        piece->first += piece->start[d] * read->unit[d];
        piece->past += (piece->end[d] - 1) * read->unit[d];
        if (piece->end[d] - piece->start[d] == 1) continue;
        flat = flat && piece->stride[d] == read->unit[d];
        uniform = uniform && piece->stride[d] == 0;
    }
    piece->pattern = uniform ? AG_PIECE_UNIFORM : flat ? AG_PIECE_FLAT : AG_PIECE_STRIDED;
}

ag_piecewise_read *ag_locate_pieces(const ag_program *p, const ag_instruction *load,
                                    ag_bump_allocator kept) {
    const ag_pieces *from = p->access.at[load->access].pieces;
    int64_t rank = from->rank;
    ag_piecewise_read *read = ag_allocate(kept, 1, sizeof *read);
    ag_located_piece *piece = ag_allocate(kept, from->count, sizeof *piece);
    int64_t *words = ag_allocate(kept, (3 * from->count + 1) * rank, sizeof *words);
    if (!read || !piece || !words) return NULL;
    *read = (ag_piecewise_read){.dtype = load->dtype,
                                .per_row = load->extent == AG_PER_ROW,
                                .period = from->period,
                                .count = from->count,
                                .unit = words,
                                .piece = piece};
    for (int k = 0; k < from->count; k++) {
        int64_t *own = words + (3 * k + 1) * rank;
        piece[k] = (ag_located_piece){ag_linked(p, &from->piece[k].memory), own, own + rank,
                                      .stride = own + 2 * rank};
    }
    for (int d = 0; d < rank; d++)
        if (from->shape[d] > 1) add_axis(read, from, d);
    for (int k = 0; k < from->count; k++) classify(read, &piece[k]);
    return read;
}

/* Where a flat piece would have index 0. */
static ag_address origin_of(const ag_piecewise_read *read, const ag_located_piece *piece) {
    return (ag_address){piece->at.base,
                        piece->at.offset - piece->first * ag_dtype_size(read->dtype)};
}

/* Sets `*place` to `wanted`, as seen from a slot that points at `known`. False if too far. */
static bool reach(int slot, ag_address known, ag_address wanted, int64_t farthest,
                  ag_pointer *place) {
    bool near = known.base == wanted.base &&
                llabs(wanted.offset - known.offset) < ag_min64(farthest, FARTHEST_OFFSET);
    if (near) *place = (ag_pointer){slot, (int32_t)(wanted.offset - known.offset)};
    return near;
}

/* Tables with one period are at one phase, so they share an aim. */
ag_pointer ag_add_piecewise_read(ag_loop *loop, ag_piecewise_read *read) {
    ag_piecewise_read **end = &loop->piecewise;
    ag_pointer place;
    for (int k = 0; k < loop->aims; k++, end = &(*end)->next) {
        const ag_piecewise_read *other = *end;
        if (read->period && other->period == read->period && other->dtype == read->dtype &&
            other->per_row == read->per_row &&
            reach(ag_slot_of_aim(loop, k), other->piece->at, read->piece->at, INT64_MAX, &place))
            return place;
    }
    *end = read;
    return (ag_pointer){ag_slot_of_aim(loop, loop->aims++), 0};
}

/* A flat piece that spans most of the loop, or NULL. */
static const ag_located_piece *bulk_of(const ag_piecewise_read *read, int64_t elements) {
    for (const ag_located_piece *piece = read->piece; piece < read->piece + read->count; piece++)
        if (!read->period && !read->per_row && piece->pattern == AG_PIECE_FLAT &&
            piece->past - piece->first > elements / 2)
            return piece;
    return NULL;
}

/* Looks for a stream, or an earlier read, that walks through the same array as the read's bulk. */
static bool find_leader(const ag_loop *loop, ag_piecewise_read *read) {
    ag_address wanted = origin_of(read, read->bulk);
    int64_t farthest = ag_product(loop->shape, loop->rank) * ag_dtype_size(read->dtype) / 2;
    for (int s = 0; s < loop->streams; s++) {
        const ag_stream *stream = &loop->stream[s];
        ag_array layout = {.type = {stream->dtype, loop->rank, loop->shape}, stream->stride};
        if (!stream->totals && stream->dtype == read->dtype && ag_is_row_major(&layout) &&
            reach(AG_SLOT_STREAMS + s, stream->at, wanted, farthest, &read->seamless))
            return true;
    }
    for (const ag_piecewise_read *other = loop->piecewise; other != read; other = other->next)
        if (other->bulk && !other->seamless.offset && other->dtype == read->dtype &&
            reach(other->seamless.slot, origin_of(other, other->bulk), wanted, farthest,
                  &read->seamless))
            return true;
    return false;
}

int ag_find_bulks(ag_loop *loop) {
    int saved = 0, k = 0;
    for (ag_piecewise_read *read = loop->piecewise; read; read = read->next) {
        read->seamless = (ag_pointer){ag_slot_of_aim(loop, k++), 0};
        read->bulk = bulk_of(read, ag_product(loop->shape, loop->rank));
        saved += read->bulk && find_leader(loop, read);
    }
    return saved;
}

/* The least index of a piece that is not before the one with these coordinates, or INT64_MAX. */
static int64_t next_within(const ag_piecewise_read *read, const ag_located_piece *piece,
                           const int64_t *coordinate) {
    int64_t outer = 0, corner = piece->first, next = INT64_MAX;
    for (int d = 0; d < read->rank; d++) {
        if (coordinate[d] < piece->start[d]) return outer + corner;
        if (coordinate[d] >= piece->end[d]) return next;
        outer += coordinate[d] * read->unit[d];
        corner -= piece->start[d] * read->unit[d];
        if (coordinate[d] + 1 < piece->end[d]) next = outer + read->unit[d] + corner;
    }
    return outer;
}

/* Copies what a piece has of the indices from `first` to `past` into a register. */
typedef struct {
    const ag_piecewise_read *read;
    const ag_located_piece *piece;
    int64_t first, past, size;
    char *canvas;
    ag_mover *move;
} painter;

/* Paints the slab that begins at `index`, whose first element of the piece is at `memory`. */
static void paint(const painter *p, int axis, int64_t index, char *memory) {
    const ag_located_piece *piece = p->piece;
    int last = p->read->rank - 1;
    int64_t unit = p->read->unit[axis], stride = piece->stride[axis];
    int64_t begin = ag_max64(piece->start[axis], (p->first - index) / unit);
    int64_t end = ag_min64(piece->end[axis], (p->past - index + unit - 1) / unit);
    for (int64_t k = begin, done; k < end; k += done) {
        char *from = memory + (k - piece->start[axis]) * stride * p->size;
        int64_t at = index + k * unit;
        int64_t whole = at < p->first ? 0 : end - k - (index + end * unit > p->past);
        done = axis >= last - 1 && whole ? whole : 1;
        if (axis == last) {
            p->move(1, done, &(ag_plane){from, 0, stride},
                    &(ag_plane){p->canvas + (at - p->first) * p->size, 0, 1});
        } else if (axis == last - 1 && whole) {
            char *to = p->canvas + (at + piece->start[last] - p->first) * p->size;
            p->move(done, piece->end[last] - piece->start[last],
                    &(ag_plane){from, stride, piece->stride[last]}, &(ag_plane){to, unit, 1});
        } else {
            paint(p, axis + 1, at, from);
        }
    }
}

/* The aim for `count` elements from index `first` on. */
static ag_aim aim_for(const ag_cursor *at, const ag_piecewise_read *read, int64_t first,
                      int64_t count) {
    int64_t size = ag_dtype_size(read->dtype), past = first + count;
    if (read->period) {
        uintptr_t table = (uintptr_t)ag_resolve(at->bases, read->piece->at);
        assert(count <= AG_PERIOD_OVERHANG);
        return (ag_aim){.origin = table, size, 0, UINTPTR_MAX, read->period};
    }
    int64_t coordinate[AG_RANK_CAPACITY], rest = first;
    for (int d = 0; d < read->rank; rest %= read->unit[d++]) coordinate[d] = rest / read->unit[d];
    /* The pieces that the tile meets, and a range around it that has none of the others. */
    uint64_t met = 0;
    int64_t begin = 0, end = INT64_MAX;
    for (int k = 0; k < read->count; k++) {
        const ag_located_piece *piece = &read->piece[k];
        int64_t next = next_within(read, piece, coordinate);
        if (next < past) {
            met |= 1ULL << k;
            continue;
        }
        if (piece->first < first) begin = ag_max64(begin, ag_min64(piece->past, first));
        end = ag_min64(end, next);
    }
    const ag_located_piece *only =
        met & (met - 1) || !met ? NULL : &read->piece[__builtin_ctzll(met)];
    if (only && only->pattern == AG_PIECE_FLAT && only->first <= first && past <= only->past) {
        uintptr_t origin = (uintptr_t)ag_resolve(at->bases, origin_of(read, only));
        return (ag_aim){
            .origin = origin, size, ag_max64(begin, only->first), ag_min64(end, only->past), 0};
    }
    painter p = {read,
                 NULL,
                 first,
                 past,
                 size,
                 ag_pointer_at(at, read->canvas),
                 ag_movers()->of[read->dtype]};
    if (!met || (only && only->pattern == AG_PIECE_UNIFORM)) {
        static _Alignas(16) const char zero[16];
        char *element = only ? ag_resolve(at->bases, only->at) : (char *)zero;
        /* The tiles that follow keep this, and may be longer. */
        int64_t longest = ag_product(at->loop->tile, at->loop->rank);
        p.move(1, longest, &(ag_plane){element, 0, 0}, &(ag_plane){p.canvas, 0, 1});
        return (ag_aim){.origin = (uintptr_t)p.canvas, .begin = begin, .end = end};
    }
    for (; met; met &= met - 1) {
        p.piece = &read->piece[__builtin_ctzll(met)];
        paint(&p, 0, 0, ag_resolve(at->bases, p.piece->at));
    }
    return (ag_aim){.origin = (uintptr_t)p.canvas};
}

void ag_aim_anew(ag_cursor *at, ag_aim *aim) {
    const ag_piecewise_read *read = aim->read;
    at->seams -= aim->at_seam;
    if (read->per_row) {
        /* The loop's index counts elements, so this aim holds for no other tile. */
        int64_t row = at->first / (at->elements / at->rows);
        ag_aim rows = aim_for(at, read, row, at->rows);
        *aim =
            (ag_aim){.origin = rows.origin + (read->period ? row % read->period : row) * rows.step};
    } else {
        *aim = aim_for(at, read, at->first, at->elements);
    }
    aim->read = read;
    aim->at_seam = read->bulk &&
                   (!aim->step ||
                    aim->origin != (uintptr_t)ag_resolve(at->bases, origin_of(read, read->bulk)));
    at->seams += aim->at_seam;
}
