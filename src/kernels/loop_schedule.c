/* Turns a program into a loop: merges axes, and gives each value a place, which is its stream's
 * own memory wherever a tile is contiguous there, and a register otherwise. */
#include "kernels/loop_layout.h"

#include <stdlib.h>

/* For all live values of a tile. Not all are touched at once, so it may pass the size of L1. */
#define TILE_BUDGET 40960
#define SHORTEST_REGISTER 2048
#define LONGEST_REGISTER 8192
/* The rows of a matrix that one tile reads must still be in L2 for the transposed product. */
#define MATRIX_BUDGET 65536
/* Streams that together fit in L3 ran up to 20 % faster without prefetching. */
#define PREFETCH_FROM (8 << 20)
/* A few operations touch their streams often enough for the hardware to keep up for longer. */
#define SHORT_BODY 3
#define SHORT_BODY_PREFETCH_FROM (24 << 20)
#define MOST_FETCHES 32

typedef struct {
    ag_pointer at;
    int first_use, last_use;
    int size; /* of an element */
    bool placed, splat;
    bool reusable; /* in a register that is free after the last use */
    bool whole;    /* something other than a kernel takes it, so it cannot be a splat */
} value;

typedef struct {
    ag_loop *loop;
    const ag_program *program;
    value *value;
    int32_t *spare; /* offsets of free registers */
    int spares;
    int64_t register_size;
} scheduler;

static int count_streams(const ag_program *program) {
    int streams = 0;
    for (int i = 0; i < program->length; i++) streams += ag_streams_of(program->code[i].action);
    return streams;
}

/* What scheduling needs only while it runs. */
static size_t temporary_bytes(const ag_program *program) {
    return (size_t)program->values * (sizeof(value) + sizeof(int64_t));
}

size_t ag_loop_bytes(const ag_program *program) {
    size_t axes = sizeof(int64_t) * (size_t)(program->rank + 1);
    size_t stream = sizeof(ag_stream) + axes + 2 * sizeof(int) + sizeof(ag_operation);
    return sizeof(ag_loop) + 3 * axes + (size_t)count_streams(program) * stream +
           (size_t)program->length * sizeof(ag_operation) + temporary_bytes(program);
}

size_t ag_loop_size(const ag_loop *loop) {
    return (size_t)((const char *)(loop->body + loop->length) - (const char *)loop);
}

static void *take(char **memory, size_t bytes) {
    *memory += bytes;
    return *memory - bytes;
}

static void list_streams(ag_loop *loop, const ag_program *program, char **memory) {
    loop->streams = count_streams(program);
    ag_stream *stream = loop->stream = take(memory, sizeof(ag_stream) * (size_t)loop->streams);
    for (const ag_instruction *in = program->code; in < program->code + program->length; in++)
        for (int k = 0; k < ag_streams_of(in->action); k++, stream++) {
            *stream = (ag_stream){.at = k ? in->vector : in->memory, .dtype = in->dtype};
            if (k && in->action == AG_READ_ROWS) stream->dtype = AG_I64;
            const int64_t *stride = k ? in->vector_stride : in->stride;
            stream->stride = take(memory, sizeof(int64_t) * (size_t)(program->rank + 1));
            stream->reduction = in->reduction;
            stream->totals = in->action == AG_FOLD ? 1 : 0;
            for (int d = 0; d < program->rank; d++) {
                stream->stride[d] = stride ? stride[d] : 0;
                if (stream->stride[d]) stream->totals *= program->shape[d];
            }
            if (k && in->action == AG_FOLD_MATVEC) stream->totals = in->columns;
            stream->size = ag_dtype_size(stream->totals ? AG_F64 : stream->dtype);
        }
}

/* Drops axes of size 1, and joins neighbours that every stream walks through as one. */
static void merge_axes(ag_loop *loop, const ag_program *program) {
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

/* Finds each value's last use, and returns the most elements that a tile should have. */
static int64_t survey_values(scheduler *s, int64_t *widest) {
    const ag_program *program = s->program;
    int64_t most = INT64_MAX, live = 0, peak = 1;
    for (int i = 0; i < program->length; i++) {
        const ag_instruction *in = &program->code[i];
        int size = (int)ag_dtype_size(in->dtype);
        *widest = ag_max64(*widest, size);
        if (ag_is_matrix_action(in->action))
            most = ag_min64(most, ag_max64(MATRIX_BUDGET / (in->columns * size), 16));
        for (int k = 0; k < in->inputs + in->outputs; k++) {
            if (in->value[k] == AG_NO_VALUE) continue;
            value *v = &s->value[in->value[k]];
            if (k >= in->inputs) *v = (value){.first_use = i, .size = size};
            v->last_use = i;
            v->whole = v->whole || (k < in->inputs && in->action != AG_COMPUTE);
        }
    }
    for (int i = 0; program->values > 4 && i < program->length; i++) {
        const ag_instruction *in = &program->code[i];
        for (int k = 0; k < in->inputs + in->outputs; k++) {
            if (in->value[k] == AG_NO_VALUE) continue;
            bool repeated = k > 0 && in->value[k] == in->value[k - 1];
            live += (k >= in->inputs) - (s->value[in->value[k]].last_use == i && !repeated);
        }
        peak = ag_max64(peak, live);
    }
    int64_t bytes =
        ag_min64(ag_max64(TILE_BUDGET / (peak + 2), SHORTEST_REGISTER), LONGEST_REGISTER);
    return ag_min64(most, bytes / 256 * 256 / *widest);
}

typedef enum { SCATTERED, CONTIGUOUS, UNIFORM, INVARIANT } pattern;

static pattern pattern_in_tile(const ag_loop *loop, const int64_t *stride, bool per_row) {
    bool contiguous = true, uniform = true, ragged = false;
    bool invariant = loop->tiles > 1 && stride[loop->fastest] == 0;
    int64_t inner = 1;
    for (int d = (per_row ? loop->row_axis : loop->rank) - 1; d >= 0; d--) {
        if (loop->tile[d] == 1) continue;
        contiguous = contiguous && stride[d] == inner && !ragged;
        uniform = uniform && stride[d] == 0;
        invariant = invariant && !ragged;
        inner *= loop->tile[d];
        ragged = ragged || loop->blocks[d] > 1;
    }
    return contiguous ? CONTIGUOUS : uniform ? UNIFORM : invariant ? INVARIANT : SCATTERED;
}

static ag_pointer stream_pointer(int stream) { return (ag_pointer){AG_SLOT_STREAMS + stream, 0}; }

static ag_pointer new_register(scheduler *s) {
    s->loop->register_bytes += s->register_size;
    return (ag_pointer){AG_SLOT_REGISTERS, (int32_t)(s->loop->register_bytes - s->register_size)};
}

static void place(scheduler *s, value *v) {
    if (v->placed) return;
    v->at = s->spares ? (ag_pointer){AG_SLOT_REGISTERS, s->spare[--s->spares]} : new_register(s);
    v->placed = v->reusable = true;
}

/* The last use of the memory that instruction `write` overwrites. Reads that are still needed after
 * the write lose their place in that memory. */
static int vacate_for(scheduler *s, int write) {
    const ag_instruction *code = s->program->code;
    int last = 0;
    for (int i = 0; i < write; i++) {
        if (code[i].action != AG_READ || code[i].memory.base != code[write].memory.base ||
            code[i].memory.offset != code[write].memory.offset)
            continue;
        value *old = &s->value[code[i].value[0]];
        if (old->last_use > write) old->placed = false;
        last = (int)ag_max64(last, old->last_use);
    }
    return last;
}

/* Values that are read or written contiguously need no register and no copy. */
static void place_in_streams(scheduler *s) {
    const ag_instruction *code = s->program->code;
    for (int i = 0, stream = 0; i < s->program->length; stream += ag_streams_of(code[i++].action)) {
        const ag_instruction *in = &code[i];
        if (in->action != AG_READ && in->action != AG_WRITE) continue;
        value *v = &s->value[in->value[0]];
        pattern found = pattern_in_tile(s->loop, s->loop->stream[stream].stride, in->per_row);
        bool splat = in->action == AG_READ && found == UNIFORM && !v->whole;
        /* Shared memory must change in program order, and not under a value that is still used. */
        bool in_order = !in->shared || (v->last_use == i && code[i - 1].outputs == 1 &&
                                        code[i - 1].value[code[i - 1].inputs] == in->value[0]);
        if (in->in_place && vacate_for(s, i) > v->first_use) in_order = false;
        if (!v->placed && (splat || (found == CONTIGUOUS && in_order))) {
            v->at = stream_pointer(stream);
            v->placed = true;
            v->splat = splat;
        }
    }
}

/* Frees the registers of the arguments [first, end) that are last used here and have this size,
 * or any size if it is 0. */
static void free_registers(scheduler *s, int i, int first, int end, int size) {
    const ag_instruction *in = &s->program->code[i];
    for (int k = first; k < end; k++) {
        if (in->value[k] == AG_NO_VALUE) continue;
        value *v = &s->value[in->value[k]];
        if (!v->reusable || v->last_use != i || (size && v->size != size)) continue;
        s->spare[s->spares++] = v->at.offset;
        v->reusable = false;
    }
}

static void schedule_instruction(scheduler *s, int i, int stream) {
    ag_loop *loop = s->loop;
    const ag_instruction *in = &s->program->code[i];
    int arguments = in->inputs + in->outputs;
    bool invariant = false;
    if (in->action == AG_READ || in->action == AG_WRITE) {
        value *v = &s->value[in->value[0]];
        if (v->placed && v->at.slot == AG_SLOT_STREAMS + stream) return;
        invariant = !v->placed &&
                    pattern_in_tile(loop, loop->stream[stream].stride, in->per_row) == INVARIANT;
        if (invariant) v->at = new_register(s), v->placed = true;
    }
    ag_operation *op = invariant ? &loop->setup[loop->setups++] : &loop->body[loop->length++];
    *op = (ag_operation){.action = in->action,
                         .dtype = in->dtype,
                         .per_row = in->per_row,
                         .arguments = (uint8_t)arguments,
                         .stream = stream,
                         .kernel = in->kernel};
    if (in->action == AG_FOLD || in->action == AG_REDUCE_ROWS)
        op->reducer = ag_reducer_for(in->reduction, in->dtype);
    if (in->columns) op->columns = in->columns;
    /* A kernel may work in place, if the elements have one size. */
    if (in->action == AG_COMPUTE)
        free_registers(s, i, 0, in->inputs, (int)ag_dtype_size(in->dtype));
    for (int k = 0; k < arguments; k++) {
        if (in->value[k] == AG_NO_VALUE) continue;
        value *v = &s->value[in->value[k]];
        place(s, v);
        op->argument[k] = v->at;
        op->splat |= (uint8_t)(v->splat << k);
    }
    free_registers(s, i, 0, arguments, 0);
}

static void list_moving_streams(ag_loop *loop) {
    loop->movers = 0;
    for (int s = 0; s < loop->streams && loop->tiles > 1; s++) {
        bool moves = loop->stream[s].totals;
        for (int d = 0; d < loop->rank; d++) moves = moves || loop->stream[s].stride[d];
        if (moves) loop->moving[loop->movers++] = s;
        loop->stream[s].tile_step = loop->tile[loop->fastest] *
                                    loop->stream[s].stride[loop->fastest] * loop->stream[s].size;
    }
}

/* Hardware prefetchers lose a stream that is touched in bursts, once for each tile. */
static void list_fetched_streams(ag_loop *loop) {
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

const ag_loop *ag_loop_schedule(const ag_program *program, void *memory) {
    char *rest = memory;
    ag_loop *loop = take(&rest, sizeof *loop);
    size_t axes = (size_t)program->rank + 1;
    loop->shape = take(&rest, 3 * sizeof(int64_t) * axes);
    loop->tile = loop->shape + axes;
    loop->blocks = loop->tile + axes;
    list_streams(loop, program, &rest);
    merge_axes(loop, program);
    loop->length = loop->setups = 0;
    loop->register_bytes = 0;
    loop->work = ag_product(loop->shape, loop->rank) * program->cost;

    scheduler s = {.loop = loop, .program = program};
    s.value = (value *)((char *)memory + ag_loop_bytes(program) - temporary_bytes(program));
    s.spare = (int32_t *)(s.value + program->values);
    int64_t widest = 1;
    int64_t elements = survey_values(&s, &widest);
    ag_choose_tile(loop, program, elements, widest);
    ag_choose_chunks(loop, program);
    loop->moving = take(&rest, 2 * sizeof(int) * (size_t)loop->streams);
    loop->fetched = loop->moving + loop->streams;
    list_moving_streams(loop);
    loop->setup = take(&rest, sizeof(ag_operation) * (size_t)(loop->tiles > 1 ? loop->streams : 0));
    loop->body = (ag_operation *)rest;
    s.register_size = ag_round_up(ag_product(loop->tile, loop->rank) * widest, AG_ALIGNMENT);
    /* Registers a multiple of 4 KiB apart would look alike to the store buffer. */
    if (s.register_size % 1024 == 0) s.register_size += 2L * AG_ALIGNMENT;

    place_in_streams(&s);
    for (int i = 0, stream = 0; i < program->length; i++) {
        schedule_instruction(&s, i, stream);
        stream += ag_streams_of(program->code[i].action);
    }
    list_fetched_streams(loop);
    int64_t table = (int64_t)sizeof(char *) * (AG_SLOT_STREAMS + loop->streams);
    loop->thread_bytes = loop->register_bytes + ag_round_up(table, AG_ALIGNMENT);
    return loop;
}
