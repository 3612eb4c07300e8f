/* The interpreter of scheduled loops. */
#include "kernels/gemm.h"
#include "kernels/loop_layout.h"
#include "kernels/move.h"
#include "kernels/parallel.h"

#include <string.h>

/* The work of one thread from which balancing costs nothing beside it. */
#define BALANCE_FROM (8L * AG_PARALLEL_WORK)

typedef struct {
    const ag_loop *loop;
    char *const *bases;
    char *totals, *thread_memory;
    int phase;
} job;

/* One thread's place in the loop. */
typedef struct {
    const ag_loop *loop;
    uintptr_t *slot;
    int64_t block[AG_RANK_CAPACITY], extent[AG_RANK_CAPACITY];
    int64_t elements, rows, tile, chunk;
} cursor;

static inline char *resolve(const cursor *at, ag_pointer pointer) {
    return (char *)(at->slot[pointer.slot] + (uintptr_t)pointer.offset); // NOLINT(*-int-to-ptr)
}

static inline char *stream_at(const cursor *at, int stream) {
    return resolve(at, (ag_pointer){AG_SLOT_STREAMS + stream, 0});
}

/* The tile as planes: `rows` runs of `length` elements, repeated along the axes before `outer`. */
typedef struct {
    const ag_operation *op;
    const int64_t *extent, *stride;
    int outer;
    int64_t rows, length, row, step, memory_size;
    char *dense; /* advances from plane to plane */
} planes;

static void visit_plane(planes *p, char *memory) {
    const ag_operation *op = p->op;
    if (op->action != AG_FOLD) {
        ag_plane strided = {memory, p->row, p->step}, dense = {p->dense, p->length, 1};
        bool reads = op->action == AG_READ;
        ag_movers()->of[op->dtype](p->rows, p->length, reads ? &strided : &dense,
                                   reads ? &dense : &strided);
    } else if (p->step == 0) {
        op->reducer->fold_rows(p->rows, p->length, p->dense, memory, p->row);
    } else if (p->row == 0) {
        op->reducer->fold_columns(p->rows, p->length, p->dense, memory, p->step);
    } else {
        for (int64_t r = 0; r < p->rows; r++)
            op->reducer->fold_columns(1, p->length,
                                      p->dense + r * p->length * ag_dtype_size(op->dtype),
                                      memory + r * p->row * p->memory_size, p->step);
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
static int64_t take_run(const planes *p, int first, int *axis, int64_t *step) {
    int64_t length = 1;
    *step = 0;
    for (; *axis > first; --*axis) {
        int d = *axis - 1;
        if (p->extent[d] == 1) continue;
        if (length == 1) *step = p->stride[d];
        if (p->stride[d] != *step * length) break;
        length *= p->extent[d];
    }
    return length;
}

/* Moves or folds between a value and its stream. */
static void transfer(const cursor *at, const ag_operation *op) {
    const ag_loop *loop = at->loop;
    planes p = {.op = op, .extent = at->extent, .stride = loop->stream[op->stream].stride};
    p.outer = op->per_row ? loop->row_axis : loop->rank;
    p.length = take_run(&p, loop->first_tiled, &p.outer, &p.step);
    p.rows = take_run(&p, loop->first_tiled, &p.outer, &p.row);
    p.memory_size = loop->stream[op->stream].size;
    p.dense = resolve(at, op->argument[0]);
    visit_planes(&p, loop->first_tiled, stream_at(at, op->stream));
}

/* The accumulators are doubles, so a tile's product in f32 goes through a vector of its own. */
static void fold_matvec(const cursor *at, const ag_operation *op, const char *weights) {
    float single[AG_MOST_COLUMNS];
    char *totals = stream_at(at, op->stream + 1);
    bool is_single = op->dtype == AG_F32;
    if (is_single) memset(single, 0, sizeof(float) * (size_t)op->columns);
    ag_products_of(op->dtype)->add_gemv_transposed(
        at->elements, op->columns, stream_at(at, op->stream),
        at->loop->stream[op->stream].stride[0], weights, is_single ? (char *)single : totals);
    if (is_single) ag_reducer_for(AG_SUM, AG_F32)->fold_columns(1, op->columns, single, totals, 1);
}

static int64_t first_tile(const ag_loop *loop, int64_t chunk) {
    if (chunk == 0 || loop->chunks == loop->tiles) return chunk;
    return chunk * (loop->tiles / loop->chunks) + ag_min64(chunk, loop->tiles % loop->chunks);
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
    return advance_at(loop, stream, first_tile(loop, chunk)) +
           (chunk % 2 ? stream->highest : stream->lowest);
}

static void clear_ahead(const cursor *at, const ag_operation *op) {
    const ag_loop *loop = at->loop;
    const ag_stream *stream = &loop->stream[op->stream];
    int64_t bytes = op->columns * stream->size, begin = 0, end = at->tile ? 0 : bytes;
    char *memory = stream_at(at, op->stream);
    if (stream->gradual) {
        int64_t here = advance_at(loop, stream, at->tile);
        memory -= here;
        begin = at->tile == first_tile(loop, at->chunk)
                    ? share_start(loop, stream, at->chunk, bytes)
                    : here + stream->highest;
        end = share_start(loop, stream, at->chunk + 1, bytes);
        if (at->tile + 1 < first_tile(loop, at->chunk + 1))
            end = ag_min64(end, advance_at(loop, stream, at->tile + 1) + stream->highest);
    }
    if (begin < end) memset(memory + begin, 0, (size_t)(end - begin));
}

static void run_other(const cursor *at, const ag_operation *op, char *const *argument) {
    int64_t length = at->elements / at->rows;
    switch (op->action) {
    case AG_REDUCE_ROWS: op->reducer->rows(at->rows, length, argument[0], argument[1]); break;
    case AG_SPREAD_ROWS:
        ag_movers()->of[op->dtype](at->rows, length, &(ag_plane){argument[0], 1, 0},
                                   &(ag_plane){argument[1], length, 1});
        break;
    case AG_MATVEC:
        ag_products_of(op->dtype)->gemv(at->elements, op->columns, stream_at(at, op->stream),
                                        at->loop->stream[op->stream].stride[0],
                                        stream_at(at, op->stream + 1), argument[0]);
        break;
    case AG_CLEAR: clear_ahead(at, op); break;
    case AG_FOLD_MATVEC: fold_matvec(at, op, argument[0]); break;
    default: transfer(at, op);
    }
}

static inline void run_operations(const cursor *at, const ag_operation *op, int count) {
    for (const ag_operation *end = op + count; op < end; op++) {
        char *argument[AG_MOST_ARGUMENTS];
        for (int k = 0; k < 3; k++) argument[k] = resolve(at, op->argument[k]);
        if (op->arguments > 3)
            for (int k = 3; k < AG_MOST_ARGUMENTS; k++) argument[k] = resolve(at, op->argument[k]);
        if (op->action == AG_COMPUTE)
            op->kernel(op->per_row ? at->rows : at->elements, argument, op->splat);
        else
            run_other(at, op, argument);
    }
}

/* Runs the body, and asks for a share of the next tile's memory before each operation. */
static void run_prefetching(const cursor *at) {
    const ag_loop *loop = at->loop;
    int64_t share = ag_ceil_div(at->elements, loop->length);
    for (int i = 0; i < loop->length; i++) {
        int64_t begin = at->elements + i * share, end = ag_min64(begin + share, 2 * at->elements);
        for (int k = 0; k < loop->fetches; k++) {
            int64_t size = loop->stream[loop->fetched[k]].size;
            uintptr_t tile = at->slot[AG_SLOT_STREAMS + loop->fetched[k]];
            for (int64_t line = (begin * size + 63) & -64; line < end * size; line += 64)
                __builtin_prefetch((const char *)(tile + (uintptr_t)line)); // NOLINT(*-int-to-ptr)
        }
        run_operations(at, loop->body + i, 1);
    }
}

static inline uintptr_t stream_start(const ag_stream *stream, const job *work, char *totals) {
    return (uintptr_t)(stream->totals ? totals + stream->totals_offset
                                      : ag_resolve(work->bases, stream->at));
}

static void enter_tile(cursor *at, const job *work, char *totals) {
    const ag_loop *loop = at->loop;
    int64_t start[AG_RANK_CAPACITY];
    at->elements = at->rows = 1;
    for (int d = 0; d < loop->rank; d++) {
        start[d] = at->block[d] * loop->tile[d];
        at->elements *= at->extent[d] = ag_min64(loop->tile[d], loop->shape[d] - start[d]);
        if (d < loop->row_axis) at->rows = at->elements;
    }
    for (int m = 0; m < loop->movers; m++) {
        const ag_stream *stream = &loop->stream[loop->moving[m]];
        int64_t offset = 0;
        for (int d = 0; d < loop->rank; d++) offset += start[d] * stream->stride[d];
        at->slot[AG_SLOT_STREAMS + loop->moving[m]] =
            stream_start(stream, work, totals) + (uintptr_t)(offset * stream->size);
    }
}

static void seek(cursor *at, int64_t tile) {
    const ag_loop *loop = at->loop;
    for (int d = loop->rank - 1; d >= 0; d--) {
        at->block[d] = 0;
        if (d == loop->lead || !tile) continue;
        at->block[d] = tile % loop->blocks[d];
        tile /= loop->blocks[d];
    }
    at->block[loop->lead] = tile;
}

static void advance(cursor *at) {
    const ag_loop *loop = at->loop;
    for (int d = loop->rank - 1; d >= 0; d--) {
        if (d == loop->lead) continue;
        if (++at->block[d] < loop->blocks[d]) return;
        at->block[d] = 0;
    }
    at->block[loop->lead]++;
}

static void run_chunks(const void *argument, int64_t begin, int64_t end, int thread) {
    const job *work = argument;
    const ag_loop *loop = work->loop;
    _Alignas(AG_ALIGNMENT) char stack[AG_STACK_BYTES];
    char *registers = loop->thread_bytes <= AG_STACK_BYTES || !work->thread_memory
                          ? stack
                          : work->thread_memory + thread * loop->thread_bytes;
    cursor at;
    at.loop = loop;
    at.slot = (uintptr_t *)(registers + loop->register_bytes);
    at.slot[AG_SLOT_NULL] = 0;
    at.slot[AG_SLOT_REGISTERS] = (uintptr_t)registers;
    for (int s = 0; s < loop->streams; s++)
        at.slot[AG_SLOT_STREAMS + s] = stream_start(&loop->stream[s], work, work->totals);
    if (loop->tiles == 1) {
        at.tile = at.chunk = 0;
        for (int d = 0; d < loop->rank; d++) at.block[d] = 0;
        enter_tile(&at, work, work->totals);
        run_operations(&at, loop->body, loop->length);
        return;
    }
    for (int64_t k = begin; k < end; k++) {
        int64_t chunk = at.chunk = k * loop->phases + work->phase;
        at.tile = first_tile(loop, chunk);
        char *totals = loop->copies > 1 ? work->totals + chunk * loop->totals_bytes : work->totals;
        bool jumped = k == begin || loop->phases > 1;
        if (jumped) seek(&at, at.tile);
        for (int64_t stop = first_tile(loop, chunk + 1); at.tile < stop; at.tile++) {
            enter_tile(&at, work, totals);
            if (jumped || at.block[loop->fastest] == 0)
                run_operations(&at, loop->setup, loop->setups);
            jumped = false;
            if (loop->fetches)
                run_prefetching(&at);
            else
                run_operations(&at, loop->body, loop->length);
            advance(&at);
        }
    }
}

typedef struct {
    const job *work;
    const ag_stream *stream;
} fold;

static char *accumulator(const fold *f, int64_t copy, int64_t index) {
    return f->work->totals + copy * f->work->loop->totals_bytes + f->stream->totals_offset +
           index * (int64_t)sizeof(double);
}

static const ag_reducer *accumulator_reducer(const ag_stream *stream) {
    return ag_reducer_for(stream->reduction, ag_accumulator_dtype(stream->dtype));
}

static void start_fold(const void *argument, int64_t begin, int64_t end, int thread) {
    const fold *f = argument;
    (void)thread;
    for (int64_t copy = 0; copy < f->work->loop->copies; copy++)
        accumulator_reducer(f->stream)->start(end - begin, accumulator(f, copy, begin));
}

static void finish_fold(const void *argument, int64_t begin, int64_t end, int thread) {
    const fold *f = argument;
    const ag_stream *stream = f->stream;
    (void)thread;
    char *total = accumulator(f, 0, begin);
    for (int64_t copy = 1; copy < f->work->loop->copies; copy++)
        accumulator_reducer(stream)->fold_columns(1, end - begin, accumulator(f, copy, begin),
                                                  total, 1);
    char *out = ag_resolve(f->work->bases, stream->at);
    ag_cast_kernel(ag_accumulator_dtype(stream->dtype), stream->dtype)(
        end - begin, (char *[]){total, out + begin * ag_dtype_size(stream->dtype)}, 0);
}

static void for_each_fold(const job *work, ag_range_task *task, int threads) {
    const ag_loop *loop = work->loop;
    for (int s = 0; loop->totals_bytes && s < loop->streams; s++) {
        int64_t totals = loop->stream[s].totals;
        if (totals)
            ag_parallel_for(totals, totals * loop->copies < AG_PARALLEL_WORK ? 1 : threads, task,
                            &(fold){work, &loop->stream[s]});
    }
}

int ag_loop_threads(const ag_loop *loop) {
    return loop->chunks > loop->phases ? ag_threads_for(loop->work) : 1;
}

int64_t ag_loop_scratch(const ag_loop *loop, int threads) {
    return loop->copies * loop->totals_bytes +
           (loop->thread_bytes > AG_STACK_BYTES ? threads * loop->thread_bytes : 0);
}

void ag_loop_run(const ag_loop *loop, char *const *bases, void *scratch, int threads) {
    job work = {loop, bases, scratch, NULL, 0};
    if (scratch) work.thread_memory = work.totals + loop->copies * loop->totals_bytes;
    if (loop->tiles == 1 && !loop->totals_bytes) {
        run_chunks(&work, 0, 1, 0);
        return;
    }
    for_each_fold(&work, start_fold, threads);
    for (; work.phase < loop->phases; work.phase++) {
        int64_t count = loop->phases == 1 ? loop->chunks : (loop->chunks + 1 - work.phase) / 2;
        bool long_enough = threads > 1 && loop->work / threads >= BALANCE_FROM;
        (long_enough ? ag_parallel_balanced : ag_parallel_for)(count, threads, run_chunks, &work);
    }
    for_each_fold(&work, finish_fold, threads);
}
