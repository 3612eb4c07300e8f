/* How a loop's shape is cut into tiles, and its tiles into chunks for threads. */
#include "backend/interpret/layout.h"
#include "kernels/parallel.h"

#include <stdlib.h>
#include <string.h>

/* A run this long pays for its own tile, and lets more streams be used in place. */
#define LONG_RUN_BYTES 1024
#define MOST_CHUNKS 64
#define TILE_WITHOUT_REGISTERS 32768

/* The axis along which some stream is contiguous while it leaps along the last one, or -1. */
static int transposed_axis(const ag_loop *loop) {
    int last = loop->rank - 1;
    if (loop->row_axis <= last || loop->shape[last] < 128) return -1;
    for (int s = 0; s < loop->streams; s++) {
        const int64_t *stride = loop->stream[s].stride;
        for (int d = 0; d < last && llabs(stride[last]) >= 16; d++)
            if (llabs(stride[d]) == 1 && loop->shape[d] >= 16) return d;
    }
    return -1;
}

/* A bare reduction of dense memory keeps nothing in L1, and gains from folding many rows at once.
 */
static bool reduces_in_place(const ag_loop *loop, const ag_tile_program *program) {
    const ag_tile_instruction *code = program->code;
    bool bare = program->length == 2 ? code[1].action == AG_FOLD
                                     : program->length == 3 && code[1].action == AG_REDUCE_ROWS &&
                                           code[2].action == AG_WRITE;
    ag_array source = {.type = {AG_F64, loop->rank, loop->shape}, loop->stream[0].stride};
    return bare && code[0].action == AG_READ && ag_is_row_major(&source);
}

/* A native kernel adds doubles to the accumulators of their columns, if its tile is one row. */
static bool folds_across_rows(const ag_loop *loop) {
    for (const ag_stream *s = loop->stream; s < loop->stream + loop->streams; s++)
        if (s->totals && s->dtype == AG_F64 && s->stride[loop->rank - 1]) return true;
    return false;
}

/* Whether tiles of one row are worth their number, since more streams are then used in place. With
 * pieces to aim at in each tile, a broadcast is better copied. */
static bool gains_by_rows(const ag_loop *loop, int axis) {
    int64_t length = ag_product(loop->shape + axis, loop->rank - axis);
    for (const ag_stream *s = loop->stream; axis && s < loop->stream + loop->streams; s++)
        if (s->stride[loop->rank - 1] && s->stride[axis - 1] && s->stride[axis - 1] != length)
            return true;
    return !loop->piecewise;
}

void ag_choose_tile(ag_loop *loop, const ag_tile_program *program, int64_t elements,
                    int64_t widest) {
    bool wide = reduces_in_place(loop, program);
    if (wide) elements = TILE_WITHOUT_REGISTERS;
    int last = loop->rank - 1, across = wide || loop->piecewise ? -1 : transposed_axis(loop);
    for (int d = 0; d <= last; d++) loop->tile[d] = 1;
    if (across >= 0) {
        /* A squarish tile uses the whole of each cache line that it loads. */
        loop->tile[across] = 16;
        loop->tile[last] = ag_min64(ag_max64(elements / 16, 1), 64);
    } else {
        int64_t inner = 1;
        for (int d = last; d >= 0; d--) {
            if (d < loop->row_axis && inner * loop->shape[d] > elements) {
                int64_t most = ag_max64(elements / inner, 1), unit = d == last ? 16 : 1;
                loop->tile[d] = ag_min64(loop->shape[d], ag_even_part(loop->shape[d], most, unit));
                break;
            }
            inner *= loop->tile[d] = loop->shape[d];
            bool may_end = d < loop->row_axis || (d == loop->row_axis && folds_across_rows(loop));
            if (!wide && may_end && inner * widest >= LONG_RUN_BYTES && gains_by_rows(loop, d))
                break;
        }
    }
    loop->tiles = 1;
    loop->first_tiled = last;
    for (int d = last; d >= 0; d--) {
        loop->tiles *= loop->blocks[d] = ag_ceil_div(loop->shape[d], loop->tile[d]);
        if (loop->tile[d] > 1) loop->first_tiled = d;
    }
}

/* An axis with several blocks that no fold reduces, or -1. */
static int axis_kept_by_all(const ag_loop *loop) {
    for (int d = 0; d < loop->rank; d++) {
        bool kept = loop->blocks[d] > 1;
        for (int s = 0; s < loop->streams; s++)
            kept = kept && (!loop->stream[s].totals || loop->stream[s].stride[d]);
        if (kept) return d;
    }
    return -1;
}

/* Whether addresses grow from each tile to the next. */
static bool ascends(const ag_loop *loop, const int64_t *stride) {
    int64_t span = 1;
    for (int d = loop->rank - 1; d >= 0; d--) {
        if (stride[d] < span || (d > loop->first_tiled && loop->blocks[d] > 1)) return false;
        span = stride[d] * loop->shape[d];
    }
    return true;
}

/* Sets the range of the shared writes that go with instruction `first`, whose stream is `own`. */
static void survey_shared_writes(const ag_loop *loop, const ag_tile_program *program, int first,
                                 ag_stream *own) {
    const ag_tile_instruction *code = program->code;
    own->gradual = ascends(loop, own->stride);
    own->lowest = INT64_MAX, own->highest = INT64_MIN;
    const ag_stream *other = own;
    for (int i = first; i < program->length; other += ag_streams_of(code[i++].action)) {
        if (code[i].access.shared != code[first].access.shared || code[i].action != AG_WRITE)
            continue;
        own->lowest = ag_min64(own->lowest, other->at.offset - own->at.offset);
        own->highest = ag_max64(own->highest, other->at.offset - own->at.offset);
        for (int d = 0; d < loop->rank; d++)
            own->gradual = own->gradual && other->stride[d] == own->stride[d];
    }
}

/* How far apart, in elements, two shared writes to one buffer can be at one index. */
static int64_t span_of_shared_writes(const ag_loop *loop, const ag_tile_program *program) {
    int64_t span = 0;
    ag_stream *stream = loop->stream;
    for (int i = 0; i < program->length; stream += ag_streams_of(program->code[i++].action)) {
        if (!program->code[i].access.shared) continue;
        survey_shared_writes(loop, program, i, stream);
        span = ag_max64(span, stream->gradual ? (stream->highest - stream->lowest) / stream->size
                                              : INT64_MAX);
    }
    return span;
}

static int64_t power_of_two_below(int64_t n) {
    return n < 1 ? 1 : 1LL << (63 - __builtin_clzll(n));
}

void ag_choose_chunks(ag_loop *loop, const ag_tile_program *program) {
    int64_t totals = 0, elements = ag_product(loop->shape, loop->rank);
    for (int s = 0; s < loop->streams; s++) totals += loop->stream[s].totals;
    int64_t wanted = ag_min64(loop->tiles, loop->work / (AG_PARALLEL_WORK / 2));
    wanted = power_of_two_below(ag_min64(wanted, MOST_CHUNKS));
    int64_t span = loop->tiles > 1 ? span_of_shared_writes(loop, program) : 0;
    bool shares = false;
    for (int i = 0; i < program->length; i++) shares = shares || program->code[i].access.shared;
    loop->lead = 0;
    loop->phases = span ? 2 : 1;
    loop->chunks = totals || span ? wanted : loop->tiles;
    /* A chunk's tiles may be only half full, and there may be half as many as in another. */
    if (span) loop->chunks = ag_min64(loop->chunks, power_of_two_below(elements / 8 / span));
    loop->copies = 1;
    if (totals) {
        int64_t affordable = power_of_two_below(loop->work / (16 * totals));
        int kept = affordable < wanted && !shares ? axis_kept_by_all(loop) : -1;
        if (kept >= 0) {
            loop->lead = kept;
            loop->chunks = loop->blocks[kept];
        } else {
            loop->copies = loop->chunks = ag_min64(loop->chunks, affordable);
        }
    }
    loop->fastest = loop->lead;
    for (int d = 0; d < loop->rank; d++)
        if (d != loop->lead && loop->blocks[d] > 1) loop->fastest = d;
    loop->whole_blocks = loop->shape[loop->fastest] / loop->tile[loop->fastest];
    loop->index_stride = loop->tile[loop->fastest];
    for (int d = loop->fastest + 1; d < loop->rank; d++) loop->index_stride *= loop->shape[d];
    loop->totals_bytes = 0;
    for (int s = 0; s < loop->streams; s++) {
        loop->stream[s].totals_offset = loop->totals_bytes;
        loop->totals_bytes += (int64_t)sizeof(double) * loop->stream[s].totals;
    }
    loop->totals_bytes = ag_round_up(loop->totals_bytes, AG_ALIGNMENT);
}
