/* The memory that a loop walks through, and the axes on which it does. */
#include "backend/interpret/layout.h"

#include <stdlib.h>

/* Streams that together fit in L3 ran up to 20 % faster without prefetching. */
#define PREFETCH_FROM (8 << 20)
/* A few operations touch their streams often enough for the hardware to keep up for longer. */
#define SHORT_BODY 3
#define SHORT_BODY_PREFETCH_FROM (24 << 20)
#define MOST_FETCHES 32

int ag_count_streams(const ag_tile_program *program) {
    int streams = 0;
    for (int i = 0; i < program->length; i++) streams += ag_streams_of(program->code[i].action);
    return streams;
}

/* An instruction's first or second stream. `stride` is room for its strides. */
static ag_stream stream_of(const ag_tile_program *program, const ag_tile_instruction *in,
                           bool second, int64_t *stride) {
    bool positions = second && in->action == AG_READ_ROWS;
    const ag_access *access = &in->access;
    const ag_walk *walk = !second     ? &access->memory
                          : positions ? &access->lookup.positions
                                      : &access->matrix.vector;
    ag_dtype dtype = positions ? AG_I64 : in->dtype;
    int64_t totals = in->action == AG_FOLD;
    for (int d = 0; d < program->rank; d++)
        if ((stride[d] = walk->stride ? walk->stride[d] : 0)) totals *= program->shape[d];
    if (second && in->action == AG_FOLD_MATVEC) totals = access->matrix.columns;
    return (ag_stream){.at = walk->at,
                       .dtype = dtype,
                       .stride = stride,
                       .size = ag_dtype_size(totals ? AG_F64 : dtype),
                       .totals = totals,
                       .reduction = in->reduction};
}

void ag_list_streams(ag_loop *loop, const ag_tile_program *program, char **memory) {
    size_t stride_bytes = sizeof(int64_t) * (size_t)(program->rank + 1);
    loop->streams = ag_count_streams(program);
    ag_stream *stream = loop->stream = ag_carve(memory, sizeof(ag_stream) * (size_t)loop->streams);
    for (const ag_tile_instruction *in = program->code; in < program->code + program->length; in++)
        for (int k = 0; k < ag_streams_of(in->action); k++)
            *stream++ = stream_of(program, in, k, ag_carve(memory, stride_bytes));
}

void ag_merge_axes(ag_loop *loop, const ag_tile_program *program) {
    int rank = 0, row_start = program->rank - program->row_rank;
    loop->row_axis = -1;
    for (int d = 0; d < program->rank; d++) {
        if (d == row_start) loop->row_axis = rank;
        int64_t size = program->shape[d];
        if (size == 1) continue;
        bool joins = rank > 0 && rank != loop->row_axis;
        for (int s = 0; joins && s < loop->streams; s++)
            joins = loop->stream[s].stride[rank - 1] == loop->stream[s].stride[d] * size;
        if (!joins) loop->shape[rank++] = 1;
        loop->shape[rank - 1] *= size;
        for (int s = 0; s < loop->streams; s++)
            loop->stream[s].stride[rank - 1] = loop->stream[s].stride[d];
    }
    if (rank == 0) {
        loop->shape[rank++] = 1;
        for (int s = 0; s < loop->streams; s++) loop->stream[s].stride[0] = 0;
    }
    if (loop->row_axis < 0) loop->row_axis = rank;
    loop->rank = rank;
}

void ag_list_moving_streams(ag_loop *loop) {
    loop->movers = 0;
    for (int s = 0; s < loop->streams && loop->tiles > 1; s++) {
        bool moves = loop->stream[s].totals;
        for (int d = 0; d < loop->rank; d++) moves = moves || loop->stream[s].stride[d];
        if (moves) loop->moving[loop->movers++] = s;
        loop->stream[s].tile_stride = loop->tile[loop->fastest] *
                                      loop->stream[s].stride[loop->fastest] * loop->stream[s].size;
    }
}

/* Hardware prefetchers lose a stream that is touched in bursts, once for each tile. */
void ag_list_fetched_streams(ag_loop *loop) {
    loop->fetches = 0;
    int64_t bytes = 0;
    for (int m = 0; m < loop->movers && loop->length > 1 && loop->fetches < MOST_FETCHES; m++) {
        const ag_stream *stream = &loop->stream[loop->moving[m]];
        bool wanted =
            !stream->totals &&
            ag_is_row_major(&(ag_array){.type = {AG_F64, loop->rank, loop->shape}, stream->stride});
        for (int k = 0; wanted && k < loop->fetches; k++) {
            ag_address other = loop->stream[loop->fetched[k]].at;
            wanted = other.base != stream->at.base ||
                     llabs(other.offset - stream->at.offset) > AG_ALIGNMENT;
        }
        if (wanted) loop->fetched[loop->fetches++] = loop->moving[m];
        if (wanted) bytes += ag_product(loop->shape, loop->rank) * stream->size;
    }
    if (bytes < (loop->length > SHORT_BODY ? PREFETCH_FROM : SHORT_BODY_PREFETCH_FROM))
        loop->fetches = 0;
}
