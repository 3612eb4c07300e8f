/* A tile's moves, lookups, folds, clears and matrix products. */
#include "backend/interpret/cursor.h"
#include "kernels/linalg/gemm.h"
#include "kernels/move.h"

#include <string.h>

/* The tile as planes: `rows` runs of `length` elements, repeated along the axes before `outer`. */
typedef struct {
    const ag_operation *op;
    const int64_t *extent, *stride;
    int outer;
    int64_t rows, length, row, run_stride, memory_size;
    char *dense; /* advances from plane to plane */
} planes;

static void visit_plane(planes *p, char *memory) {
    const ag_operation *op = p->op;
    if (op->action != AG_FOLD) {
        ag_plane strided = {memory, p->row, p->run_stride}, dense = {p->dense, p->length, 1};
        bool reads = op->action == AG_READ;
        ag_movers()->of[op->dtype](p->rows, p->length, reads ? &strided : &dense,
                                   reads ? &dense : &strided);
    } else if (p->run_stride == 0) {
        op->reducer->fold_rows(p->rows, p->length, p->dense, memory, p->row);
    } else if (p->row == 0) {
        op->reducer->fold_columns(p->rows, p->length, p->dense, memory, p->run_stride);
    } else {
        for (int64_t r = 0; r < p->rows; r++)
            op->reducer->fold_columns(1, p->length,
                                      p->dense + r * p->length * ag_dtype_size(op->dtype),
                                      memory + r * p->row * p->memory_size, p->run_stride);
    }
    p->dense += p->rows * p->length * ag_dtype_size(op->dtype);
}

static void visit_planes(planes *p, int axis, char *memory) {
    if (axis >= p->outer) {
        visit_plane(p, memory);
        return;
    }
    for (int64_t k = 0; k < p->extent[axis]; k++)
        visit_planes(p, axis + 1, memory + k * p->stride[axis] * p->memory_size);
}

/* Takes from the end of the first `*axis` axes those that the stream walks through as one. */
static int64_t take_run(const planes *p, int first, int *axis, int64_t *run_stride) {
    int64_t length = 1;
    *run_stride = 0;
    for (; *axis > first; --*axis) {
        int d = *axis - 1;
        if (p->extent[d] == 1) continue;
        if (length == 1) *run_stride = p->stride[d];
        if (p->stride[d] != *run_stride * length) break;
        length *= p->extent[d];
    }
    return length;
}

/* How far a stream has come at this tile, in its elements. */
static int64_t offset_of(const ag_cursor *at, const ag_stream *stream) {
    int64_t offset = 0;
    for (int d = 0; d < at->loop->rank; d++)
        offset += at->block[d] * at->loop->tile[d] * stream->stride[d];
    return offset;
}

/* Moves or folds between a value and its stream. */
static void transfer(const ag_cursor *at, const ag_operation *op) {
    const ag_loop *loop = at->loop;
    planes p = {.op = op, .extent = at->extent, .stride = loop->stream[op->stream].stride};
    p.outer = op->per_row ? loop->row_axis : loop->rank;
    p.length = take_run(&p, loop->first_tiled, &p.outer, &p.run_stride);
    p.rows = take_run(&p, loop->first_tiled, &p.outer, &p.row);
    p.memory_size = loop->stream[op->stream].size;
    p.dense = ag_pointer_at(at, op->argument[0]);
    char *memory = ag_stream_at(at, op->stream);
    /* A state that is copied as it is may be given its own memory. */
    if (op->action == AG_WRITE && p.dense == memory) return;
    visit_planes(&p, loop->first_tiled, memory);
}

/* Moves neighbours, along the last axis for each index of those before it. `done` counts the bytes
 * of each value that have been moved. */
static void move_neighbours(const ag_cursor *at, const ag_operation *op, int axis, char *memory,
                            int64_t *done) {
    const ag_stream *stream = &at->loop->stream[op->stream];
    if (axis + 1 < at->loop->rank) {
        for (int64_t k = 0; k < at->extent[axis]; k++)
            move_neighbours(at, op, axis + 1, memory + k * stream->stride[axis] * stream->size,
                            done);
        return;
    }
    char *dense[AG_NEIGHBOURS];
    for (int k = 0; k < AG_NEIGHBOURS; k++) dense[k] = ag_pointer_at(at, op->argument[k]) + *done;
    const ag_mover_table *movers = ag_movers();
    (op->action == AG_READ_NEIGHBOURS ? movers->from_items : movers->to_items)[stream->size == 8](
        at->extent[axis], memory, stream->stride[axis], dense);
    *done += at->extent[axis] * stream->size;
}

/* A tile of a lookup, as runs of `bytes` that are repeated along the axes before `outer`. */
typedef struct {
    const int64_t *extent;
    const ag_stream *table, *positions;
    const int64_t *last_position;
    int outer;
    int64_t bytes, row_bytes;
    char *dense; /* advances from run to run */
} runs;

/* The runs along the innermost axis, if they are too short to pay for a call each. It is inlined
 * for each constant size. */
static inline void copy_short_runs(runs *r, int axis, const char *table, const int64_t *position,
                                   size_t bytes) {
    int64_t count = r->extent[axis], row_bytes = r->row_bytes,
            table_stride = r->table->stride[axis] * r->table->size,
            position_stride = r->positions->stride[axis];
    char *to = r->dense;
    r->dense += count * (int64_t)bytes;
    if (!table_stride && position_stride == 1 && row_bytes == (int64_t)bytes) {
#pragma GCC unroll 8
        for (int64_t k = 0; k < count; k++)
            memcpy(to + k * bytes, table + position[k] * bytes, bytes);
        return;
    }
#pragma GCC unroll 4
    for (int64_t k = 0; k < count; k++, to += bytes)
        memcpy(to, table + k * table_stride + position[k * position_stride] * row_bytes, bytes);
}

static void copy_runs(runs *r, int axis, const char *table, const int64_t *position) {
    if (axis + 1 == r->outer) {
        switch (r->bytes) {
        case 4: copy_short_runs(r, axis, table, position, 4); return;
        case 8: copy_short_runs(r, axis, table, position, 8); return;
        case 12: copy_short_runs(r, axis, table, position, 12); return;
        case 16: copy_short_runs(r, axis, table, position, 16); return;
        case 24: copy_short_runs(r, axis, table, position, 24); return;
        default: break;
        }
    }
    int64_t count = axis < r->outer ? r->extent[axis] : 1;
    for (int64_t k = 0; k < count; k++) {
        const char *from = table + k * r->table->stride[axis] * r->table->size;
        const int64_t *at = position + k * r->positions->stride[axis];
        if (axis + 1 < r->outer) {
            copy_runs(r, axis + 1, from, at);
            continue;
        }
        int64_t later = at[ag_min64(AG_ROWS_AHEAD, r->last_position - at)];
        ag_prefetch_row(from, later * r->row_bytes, r->bytes);
        memcpy(r->dense, from + *at * r->row_bytes, (size_t)r->bytes);
        r->dense += r->bytes;
    }
}

static void read_rows(const ag_cursor *at, const ag_operation *op, char *dense) {
    const ag_loop *loop = at->loop;
    const ag_stream *table = &loop->stream[op->stream], *positions = table + 1;
    const int64_t *position = (const int64_t *)ag_stream_at(at, op->stream + 1);
    runs r = {at->extent,
              table,
              positions,
              position - offset_of(at, positions),
              op->per_row ? loop->row_axis : loop->rank,
              table->size,
              op->row_stride * table->size,
              dense};
    for (int d = 0; d < loop->rank; d++)
        r.last_position += (loop->shape[d] - 1) * positions->stride[d];
    for (; r.outer > loop->first_tiled; r.outer--) {
        int d = r.outer - 1;
        bool continues = !positions->stride[d] && table->stride[d] * table->size == r.bytes;
        if (!continues && at->extent[d] > 1) break;
        r.bytes *= at->extent[d];
    }
    copy_runs(&r, loop->first_tiled, ag_stream_at(at, op->stream), position);
}

/* The accumulators are doubles, so a tile's product in f32 goes through a vector of its own. */
static void fold_matvec(const ag_cursor *at, const ag_operation *op, const char *weights) {
    float single[AG_MOST_COLUMNS];
    char *totals = ag_stream_at(at, op->stream + 1);
    bool is_single = op->dtype == AG_F32;
    if (is_single) memset(single, 0, sizeof(float) * (size_t)op->columns);
    ag_products_of(op->dtype)->add_gemv_transposed(
        at->elements, op->columns, ag_stream_at(at, op->stream),
        at->loop->stream[op->stream].stride[0], weights, is_single ? (char *)single : totals);
    if (is_single) ag_reducer_for(AG_SUM, AG_F32)->fold_columns(1, op->columns, single, totals, 1);
}

/* The bytes that a stream has advanced by at the start of a tile. */
static int64_t advance_at(const ag_loop *loop, const ag_stream *stream, int64_t tile) {
    int64_t offset = 0;
    for (int d = loop->rank - 1; d > 0; tile /= loop->blocks[d--])
        offset += tile % loop->blocks[d] * loop->tile[d] * stream->stride[d];
    return (offset + tile * loop->tile[0] * stream->stride[0]) * stream->size;
}

/* Where a chunk's share of a clear begins. What two chunks write is cleared by the even one. */
static int64_t share_start(const ag_loop *loop, const ag_stream *stream, int64_t chunk,
                           int64_t bytes) {
    if (chunk == 0 || chunk == loop->chunks) return chunk ? bytes : 0;
    return advance_at(loop, stream, ag_first_tile(loop, chunk)) +
           (chunk % 2 ? stream->highest : stream->lowest);
}

static void clear_ahead(const ag_cursor *at, const ag_operation *op) {
    const ag_loop *loop = at->loop;
    const ag_stream *stream = &loop->stream[op->stream];
    int64_t bytes = op->cleared * stream->size, begin = 0, end = at->tile ? 0 : bytes;
    char *memory = ag_stream_at(at, op->stream);
    if (stream->gradual) {
        int64_t chunk = loop->chunks == loop->tiles ? at->tile : at->chunk;
        int64_t here = offset_of(at, stream) * stream->size;
        memory -= here;
        begin = at->tile == ag_first_tile(loop, chunk) ? share_start(loop, stream, chunk, bytes)
                                                       : here + stream->highest;
        end = share_start(loop, stream, chunk + 1, bytes);
        if (at->tile + 1 < ag_first_tile(loop, chunk + 1))
            end = ag_min64(end, advance_at(loop, stream, at->tile + 1) + stream->highest);
    }
    if (begin < end) memset(memory + begin, 0, (size_t)(end - begin));
}

void ag_run_action(const ag_cursor *at, const ag_operation *op, char *const *argument) {
    int64_t length = at->elements / at->rows;
    switch (op->action) {
    case AG_REDUCE_ROWS: op->reducer->rows(at->rows, length, argument[0], argument[1]); break;
    case AG_SPREAD_ROWS:
        ag_movers()->of[op->dtype](at->rows, length, &(ag_plane){argument[0], 1, 0},
                                   &(ag_plane){argument[1], length, 1});
        break;
    case AG_MATVEC:
        ag_products_of(op->dtype)->gemv(at->elements, op->columns, ag_stream_at(at, op->stream),
                                        at->loop->stream[op->stream].stride[0],
                                        ag_stream_at(at, op->stream + 1), argument[0]);
        break;
    case AG_READ_ROWS: read_rows(at, op, argument[0]); break;
    case AG_READ_NEIGHBOURS:
    case AG_WRITE_NEIGHBOURS:
        move_neighbours(at, op, 0, ag_stream_at(at, op->stream), &(int64_t){0});
        break;
    case AG_CLEAR: clear_ahead(at, op); break;
    case AG_FOLD_MATVEC: fold_matvec(at, op, argument[0]); break;
    default: transfer(at, op);
    }
}
