/* The interpreter: runs a scheduled loop tile by tile, with the tiles shared among threads. */
#include "backend/interpret/pieces.h"
#include "kernels/parallel.h"

/* The work of one thread from which balancing costs nothing beside it. */
#define BALANCE_FROM (8L * AG_PARALLEL_WORK)

/* With so many elements for a thread, a good part of a stencil's arrays fits in L2. */
#define TURNS_FROM 16384
#define TURNS_UP_TO (1 << 20)
/* The processor prefetches forwards within each part. */
#define PARTS_BACKWARDS 8

typedef struct {
    const ag_loop *loop;
    char *const *bases;
    char *totals, *thread_memory;
    int phase;
    bool backwards; /* a thread takes the parts of its range from the last to the first */
} job;

static inline void run_operations(const ag_cursor *at, const ag_operation *op, int count) {
    for (const ag_operation *end = op + count; op < end; op++) {
        if (op->action == AG_COMPUTE_NATIVE) {
            op->native[!at->seams](op->per_row ? at->rows : at->elements, (char *const *)at->slot);
            continue;
        }
        char *argument[AG_MOST_ARGUMENTS];
        for (int k = 0; k < 3; k++) argument[k] = ag_pointer_at(at, op->argument[k]);
        if (op->arguments > 3)
            for (int k = 3; k < AG_MOST_ARGUMENTS; k++)
                argument[k] = ag_pointer_at(at, op->argument[k]);
        if (op->action == AG_COMPUTE)
            op->kernel(op->per_row ? at->rows : at->elements, argument, op->splat);
        else
            ag_run_action(at, op, argument);
    }
}

/* Runs the body, and asks for a share of the next tile's memory before each operation. */
static void run_prefetching(const ag_cursor *at) {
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

static inline void run_tile(ag_cursor *at) {
    const ag_loop *loop = at->loop;
    ag_aim_at_tile(at);
    if (loop->fetches)
        run_prefetching(at);
    else
        run_operations(at, loop->body, loop->length);
}

static inline uintptr_t stream_start(const ag_stream *stream, const job *work, char *totals) {
    return (uintptr_t)(stream->totals ? totals + stream->totals_offset
                                      : ag_resolve(work->bases, stream->at));
}

static void enter_tile(ag_cursor *at, const job *work, char *totals) {
    const ag_loop *loop = at->loop;
    int64_t start[AG_RANK_CAPACITY];
    at->elements = at->rows = 1;
    at->first = 0;
    for (int d = 0; d < loop->rank; d++) {
        start[d] = at->block[d] * loop->tile[d];
        at->first = at->first * loop->shape[d] + start[d];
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

/* The streams are at their starts already. */
static inline void enter_only_tile(ag_cursor *at) {
    const ag_loop *loop = at->loop;
    int64_t elements = 1;
    at->tile = at->chunk = at->first = 0, at->rows = 1;
    for (int d = 0; d < loop->rank; d++) {
        at->block[d] = 0;
        elements *= at->extent[d] = loop->shape[d];
        if (d < loop->row_axis) at->rows = elements;
    }
    at->elements = elements;
}

static void seek(ag_cursor *at, int64_t tile) {
    const ag_loop *loop = at->loop;
    for (int d = loop->rank - 1; d >= 0; d--) {
        at->block[d] = 0;
        if (d == loop->lead || !tile) continue;
        at->block[d] = tile % loop->blocks[d];
        tile /= loop->blocks[d];
    }
    at->block[loop->lead] = tile;
}

static void advance(ag_cursor *at) {
    const ag_loop *loop = at->loop;
    for (int d = loop->rank - 1; d >= 0; d--) {
        if (d == loop->lead) continue;
        if (++at->block[d] < loop->blocks[d]) return;
        at->block[d] = 0;
    }
    at->block[loop->lead]++;
}

/* Goes on to the next tile if only the streams' places differ there, which is far cheaper. */
static inline bool slide(ag_cursor *at) {
    const ag_loop *loop = at->loop;

    if (at->block[loop->fastest] + 1 >= loop->whole_blocks) return false;
    at->block[loop->fastest]++;
    at->first += loop->index_stride;
    /* Through the list of moving streams, each store would wait for the load of its address. */
    uintptr_t *slot = at->slot + AG_SLOT_STREAMS;
    for (const ag_stream *s = loop->stream, *end = s + loop->streams; s < end; s++)
        *slot++ += (uintptr_t)s->tile_stride;
    return true;
}

static void run_chunks(const void *argument, int64_t begin, int64_t end, int thread) {
    const job *work = argument;
    const ag_loop *loop = work->loop;
    _Alignas(AG_ALIGNMENT) char stack[AG_STACK_BYTES];
    char *registers = loop->thread_bytes <= AG_STACK_BYTES || !work->thread_memory
                          ? stack
                          : work->thread_memory + thread * loop->thread_bytes;
    ag_cursor at;
    at.loop = loop;
    at.bases = work->bases;
    at.seams = !loop->has_seamless_kernels;
    at.slot = (uintptr_t *)(registers + loop->register_bytes);
    at.slot[AG_SLOT_NULL] = 0;
    at.slot[AG_SLOT_REGISTERS] = (uintptr_t)registers;
    for (int s = 0; s < loop->streams; s++)
        at.slot[AG_SLOT_STREAMS + s] = stream_start(&loop->stream[s], work, work->totals);
    ag_aim *aim = ag_aims_of(&at);
    for (const ag_piecewise_read *read = loop->piecewise; read; read = read->next)
        *aim++ = (ag_aim){.read = read};
    if (loop->tiles == 1) {
        enter_only_tile(&at);
        run_tile(&at);
        return;
    }
    /* Neighbouring chunks of one tile each run as one stretch. */
    int64_t together =
        loop->chunks == loop->tiles && loop->copies == 1 && loop->phases == 1 ? end - begin : 1;
    if (work->backwards) together = ag_ceil_div(together, PARTS_BACKWARDS);
    for (int64_t done = 0; done < end - begin; done += together) {
        together = ag_min64(together, end - begin - done);
        int64_t k = work->backwards ? end - done - together : begin + done;
        int64_t chunk = at.chunk = k * loop->phases + work->phase;
        at.tile = ag_first_tile(loop, chunk);
        char *totals = loop->copies > 1 ? work->totals + chunk * loop->totals_bytes : work->totals;
        bool jumped = !done || work->backwards || loop->phases > 1;
        if (jumped) seek(&at, at.tile);
        for (int64_t stop = ag_first_tile(loop, chunk + together); at.tile < stop; advance(&at)) {
            enter_tile(&at, work, totals);
            if (jumped || at.block[loop->fastest] == 0)
                run_operations(&at, loop->setup, loop->setups);
            jumped = false;
            do {
                run_tile(&at);
            } while (++at.tile < stop && slide(&at));
        }
    }
}

/* The sweeps of a stencil follow each other over the same arrays. If each starts where the last one
 * ended, it finds those still in the cache. No result depends on the order of the chunks. */
static bool turns(const ag_loop *loop, int threads) {
    if (!loop->piecewise) return false;
    int64_t share = ag_product(loop->shape, loop->rank) / threads;
    return share >= TURNS_FROM && share <= TURNS_UP_TO;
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

/* One real sum, as of a loss, costs less than the calls that the others take. */
static inline bool is_lone_sum(const fold *f) {
    return f->stream->totals == 1 && f->work->loop->copies == 1 && f->stream->reduction == AG_SUM &&
           ag_is_real_float(f->stream->dtype);
}

static inline void finish_lone_sum(const fold *f) {
    double total = *(double *)accumulator(f, 0, 0);
    char *out = ag_resolve(f->work->bases, f->stream->at);
    if (f->stream->dtype == AG_F32)
        *(float *)out = (float)total;
    else
        *(double *)out = total;
}

static inline void for_each_fold(const job *work, bool finishes, int threads) {
    const ag_loop *loop = work->loop;
    for (int s = 0; loop->totals_bytes && s < loop->streams; s++) {
        int64_t totals = loop->stream[s].totals;
        fold f = {work, &loop->stream[s]};
        if (!totals) continue;
        if (!is_lone_sum(&f))
            ag_parallel_for(totals, totals * loop->copies < AG_PARALLEL_WORK ? 1 : threads,
                            finishes ? finish_fold : start_fold, &f);
        else if (finishes)
            finish_lone_sum(&f);
        else
            *(double *)accumulator(&f, 0, 0) = 0;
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
    if (loop->is_short_copy) {
        ag_run_short_copy(loop, bases);
        return;
    }
    static AG_THREAD_LOCAL_ bool backwards;
    bool turning = turns(loop, threads);
    job work = {loop, bases, scratch, .backwards = turning && (backwards = !backwards)};
    if (scratch) work.thread_memory = work.totals + loop->copies * loop->totals_bytes;
    for_each_fold(&work, false, threads);
    if (loop->tiles == 1) run_chunks(&work, 0, 1, 0);
    for (; loop->tiles > 1 && work.phase < loop->phases; work.phase++) {
        int64_t count = loop->phases == 1 ? loop->chunks : (loop->chunks + 1 - work.phase) / 2;
        bool long_enough = threads > 1 && loop->work / threads >= BALANCE_FROM;
        (long_enough && !turning ? ag_parallel_balanced : ag_parallel_for)(count, threads,
                                                                           run_chunks, &work);
    }
    for_each_fold(&work, true, threads);
}
