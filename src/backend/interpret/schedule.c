/* Turns a program into a loop: gives each value a place, which is its stream's own memory wherever
 * a tile is contiguous there, and a register otherwise. */
#include "backend/interpret/pieces.h"

/* For all live values of a tile. Not all are touched at once, so it may pass the size of L1. */
#define TILE_BUDGET 40960
#define SHORTEST_REGISTER 2048
#define LONGEST_REGISTER 8192
/* Most values of a stencil are a few arrays at several offsets, which share their cache lines. */
#define PIECEWISE_REGISTER 4096
/* The rows of a matrix that one tile reads must still be in L2 for the transposed product. */
#define MATRIX_BUDGET 65536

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
    const ag_tile_program *program;
    value *value;
    int32_t *spare; /* offsets of free registers */
    int spares;
    int64_t register_size;
} scheduler;

/* What scheduling needs only while it runs. */
static size_t temporary_bytes(const ag_tile_program *program) {
    return (size_t)program->values * (sizeof(value) + sizeof(int64_t));
}

size_t ag_loop_bytes(const ag_tile_program *program) {
    size_t axes = sizeof(int64_t) * (size_t)(program->rank + 1);
    size_t stream = sizeof(ag_stream) + axes + 2 * sizeof(int) + sizeof(ag_operation);
    return sizeof(ag_loop) + 3 * axes + (size_t)ag_count_streams(program) * stream +
           (size_t)program->length * sizeof(ag_operation) + temporary_bytes(program);
}

/* Finds each value's last use, and returns the most elements that a tile should have. */
static int64_t survey_values(scheduler *s, int64_t *widest) {
    const ag_tile_program *program = s->program;
    int64_t most = INT64_MAX, live = 0, peak = 1;
    for (int i = 0; i < program->length; i++) {
        const ag_tile_instruction *in = &program->code[i];
        int size = (int)ag_dtype_size(in->dtype);
        *widest = ag_max64(*widest, size);
        if (ag_is_matrix_action(in->action))
            most = ag_min64(most, ag_max64(MATRIX_BUDGET / (in->access.matrix.columns * size), 16));
        for (int k = 0; k < in->inputs + in->outputs; k++) {
            if (in->value[k] == AG_NO_VALUE) continue;
            value *v = &s->value[in->value[k]];
            if (k >= in->inputs) *v = (value){.first_use = i, .size = size};
            v->last_use = i;
            v->whole = v->whole || (k < in->inputs && !ag_computes(in->action));
        }
    }
    for (int i = 0; program->values > 4 && i < program->length; i++) {
        const ag_tile_instruction *in = &program->code[i];
        for (int k = 0; k < in->inputs + in->outputs; k++) {
            if (in->value[k] == AG_NO_VALUE) continue;
            bool repeated = k > 0 && in->value[k] == in->value[k - 1];
            live += (k >= in->inputs) - (s->value[in->value[k]].last_use == i && !repeated);
        }
        peak = ag_max64(peak, live);
    }
    int64_t bytes =
        ag_min64(ag_max64(TILE_BUDGET / (peak + 2), SHORTEST_REGISTER), LONGEST_REGISTER);
    if (s->loop->piecewise) bytes = PIECEWISE_REGISTER;
    return ag_min64(most, bytes / 256 * 256 / *widest);
}

ag_tile_pattern ag_pattern_in_tile(const ag_loop *loop, const int64_t *stride, bool per_row) {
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
    return contiguous  ? AG_TILE_CONTIGUOUS
           : uniform   ? AG_TILE_UNIFORM
           : invariant ? AG_TILE_INVARIANT
                       : AG_TILE_SCATTERED;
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

/* An in-place write goes over memory that earlier instructions read. A value that stands there and
 * is still needed after the write gets a register instead. Returns the last use of any of them. */
static int vacate_for(scheduler *s, int write) {
    const ag_tile_instruction *code = s->program->code;
    ag_address target = code[write].access.memory.at;
    int last = 0;
    for (int i = 0; i < write; i++) {
        ag_address source = code[i].access.memory.at;
        bool same = (source.base == target.base && source.offset == target.offset) ||
                    (source.base && source.base == code[write].access.same_as_base);
        if (code[i].action != AG_READ || !same) continue;
        value *old = &s->value[code[i].value[0]];
        if (old->last_use > write) old->placed = false;
        last = (int)ag_max64(last, old->last_use);
    }
    return last;
}

/* A value that is placed in the memory of its write lands there when it is computed, which is
 * earlier than the write stands. That is safe only if nothing in between needs what was there
 * before. */
static bool can_write_early(scheduler *s, int write) {
    const ag_tile_instruction *code = s->program->code;
    const value *v = &s->value[code[write].value[0]];
    if (code[write].access.in_place) return vacate_for(s, write) <= v->first_use;
    if (!code[write].access.shared) return true;
    /* Other shared writes go over the same memory: none may come between, or spoil a later use. */
    for (int i = v->first_use; i < write; i++)
        if (code[i].access.shared) return false;
    return v->last_use == write;
}

/* Values that are read or written contiguously need no register and no copy. */
static void place_in_streams(scheduler *s) {
    const ag_tile_instruction *code = s->program->code;
    for (int i = 0, stream = 0; i < s->program->length; stream += ag_streams_of(code[i++].action)) {
        const ag_tile_instruction *in = &code[i];
        if (in->action != AG_READ && in->action != AG_WRITE) continue;
        value *v = &s->value[in->value[0]];
        ag_tile_pattern found =
            ag_pattern_in_tile(s->loop, s->loop->stream[stream].stride, in->per_row);
        bool splat = in->action == AG_READ && found == AG_TILE_UNIFORM && !v->whole;
        bool safe = in->action == AG_READ || can_write_early(s, i);
        if (!v->placed && (splat || (found == AG_TILE_CONTIGUOUS && safe))) {
            v->at = stream_pointer(stream);
            v->placed = true;
            v->splat = splat;
        }
    }
}

/* The value of a piecewise read is wherever its aim points. */
static void place_at_aims(scheduler *s) {
    for (int i = 0; i < s->program->length; i++) {
        ag_piecewise_read *read = s->program->code[i].piecewise;
        if (!read) continue;
        value *v = &s->value[s->program->code[i].value[0]];
        v->at = ag_add_piecewise_read(s->loop, read), v->placed = true;
        if (!read->period) read->canvas = new_register(s);
    }
}

/* Frees the registers of the arguments [first, end) that are last used here and have this size,
 * or any size if it is 0. */
static void free_registers(scheduler *s, int i, int first, int end, int size) {
    const ag_tile_instruction *in = &s->program->code[i];
    for (int k = first; k < end; k++) {
        if (in->value[k] == AG_NO_VALUE) continue;
        value *v = &s->value[in->value[k]];
        if (!v->reusable || v->last_use != i || (size && v->size != size)) continue;
        s->spare[s->spares++] = v->at.offset;
        v->reusable = false;
    }
}

static ag_operation operation_of(const ag_tile_instruction *in, int stream) {
    ag_operation op = {in->action, in->dtype, in->per_row, (uint8_t)(in->inputs + in->outputs),
                       .stream = stream};
    switch (in->action) {
    case AG_COMPUTE: op.kernel = in->kernel; break;
    case AG_FOLD:
    case AG_REDUCE_ROWS: op.reducer = ag_reducer_for(in->reduction, in->dtype); break;
    case AG_CLEAR: op.cleared = in->access.cleared; break;
    case AG_READ_ROWS: op.row_stride = in->access.lookup.row_stride; break;
    case AG_MATVEC:
    case AG_FOLD_MATVEC: op.columns = in->access.matrix.columns; break;
    default: break;
    }
    return op;
}

static void schedule_instruction(scheduler *s, int i, int stream) {
    ag_loop *loop = s->loop;
    const ag_tile_instruction *in = &s->program->code[i];
    int arguments = in->inputs + in->outputs;
    bool invariant = false;
    if (in->action == AG_READ_PIECES) return;
    if (in->action == AG_READ || in->action == AG_WRITE) {
        value *v = &s->value[in->value[0]];
        if (v->placed && v->at.slot == AG_SLOT_STREAMS + stream) return;
        invariant = !v->placed && ag_pattern_in_tile(loop, loop->stream[stream].stride,
                                                     in->per_row) == AG_TILE_INVARIANT;
        if (invariant) v->at = new_register(s), v->placed = true;
    }
    ag_operation *op = invariant ? &loop->setup[loop->setups++] : &loop->body[loop->length++];
    *op = operation_of(in, stream);
    /* A kernel may work in place, if the elements have one size. */
    if (ag_computes(in->action)) free_registers(s, i, 0, in->inputs, (int)ag_dtype_size(in->dtype));
    for (int k = 0; k < arguments; k++) {
        if (in->value[k] == AG_NO_VALUE) continue;
        value *v = &s->value[in->value[k]];
        place(s, v);
        if (in->action == AG_COMPUTE_NATIVE) {
            s->program->placed[in->value[k]] = ag_run_at(v->at.slot, v->at.offset, !v->splat);
        } else {
            op->argument[k] = v->at;
            op->splat |= (uint8_t)(v->splat << k);
        }
    }
    free_registers(s, i, 0, arguments, 0);
}

ag_loop *ag_loop_schedule(const ag_tile_program *program, void *memory) {
    char *rest = memory;
    ag_loop *loop = ag_carve(&rest, sizeof *loop);
    size_t axes = (size_t)program->rank + 1;
    loop->shape = ag_carve(&rest, 3 * sizeof(int64_t) * axes);
    loop->tile = loop->shape + axes;
    loop->blocks = loop->tile + axes;
    ag_list_streams(loop, program, &rest);
    ag_merge_axes(loop, program);
    loop->length = loop->setups = 0;
    loop->register_bytes = 0;
    loop->piecewise = NULL, loop->aims = 0, loop->has_seamless_kernels = false;
    for (int i = 0; i < program->length && !loop->piecewise; i++)
        loop->piecewise = program->code[i].piecewise;
    loop->work = ag_product(loop->shape, loop->rank) * program->cost;
    loop->is_short_copy = ag_is_short_copy(loop, program);

    scheduler s = {.loop = loop, .program = program};
    s.value = (value *)((char *)memory + ag_loop_bytes(program) - temporary_bytes(program));
    s.spare = (int32_t *)(s.value + program->values);
    int64_t widest = 1;
    int64_t elements = survey_values(&s, &widest);
    ag_choose_tile(loop, program, elements, widest);
    ag_choose_chunks(loop, program);
    loop->moving = ag_carve(&rest, 2 * sizeof(int) * (size_t)loop->streams);
    loop->fetched = loop->moving + loop->streams;
    ag_list_moving_streams(loop);
    loop->setup =
        ag_carve(&rest, sizeof(ag_operation) * (size_t)(loop->tiles > 1 ? loop->streams : 0));
    loop->body = (ag_operation *)rest;
    s.register_size = ag_round_up(ag_product(loop->tile, loop->rank) * widest, AG_ALIGNMENT);
    /* Registers a multiple of 4 KiB apart would look alike to the store buffer. */
    if (s.register_size % 1024 == 0) s.register_size += 2L * AG_ALIGNMENT;

    place_at_aims(&s);
    place_in_streams(&s);
    for (int i = 0, stream = 0; i < program->length; i++) {
        schedule_instruction(&s, i, stream);
        stream += ag_streams_of(program->code[i].action);
    }
    ag_list_fetched_streams(loop);
    int64_t table = (int64_t)sizeof(char *) * ag_slot_of_aim(loop, loop->aims);
    loop->thread_bytes = loop->register_bytes + ag_round_up(table, AG_ALIGNMENT);
    return loop;
}
