/* Compiles a loop: gives its values slots and rows, and copies each part of the step into a kernel.
 */
#include "backend/native/recurrence_parts.h"
#include "ir/build.h"
#include "kernels/capacity.h"

#include <stdlib.h>

/* The rows of a tile stay in the first cache. */
#define TILE_BYTES 32768
#define MOST_STEPS_IN_TILE 256
/* Rows that lie a multiple of this apart would compete for a few lines of the cache. */
#define CACHE_PERIOD 512
/* With lanes, a round works on several vectors, with about so many instructions in all. */
#define ROUND_INSTRUCTIONS 320
#define MOST_VECTORS 4
/* A longer step gains nothing from a loop around it. */
#define MOST_INSTRUCTIONS 32768
/* In elements. A kernel has offsets of 32 bits. */
#define FURTHEST_STRIDE (1 << 27)

typedef struct {
    const ag_recurrence_source *source;
    const ag_program *p;
    ag_step_note *note;
    ag_bump_allocator memory, kept;
    ag_recurrence *code;
    int64_t size;
    int vectors;
    int32_t *place; /* of each load and store; for a direct one, its walk */
    int32_t *row;   /* of each value that crosses */
    int32_t bytes, walk_stride[AG_MOST_WALKS];
    bool failed;
} compiler;

static ag_port port_of(const compiler *c, ag_value v) {
    const ag_instruction *in = &c->p->code.at[v];
    const ag_walk *memory = &c->p->access.at[in->access].memory;
    int first = AG_BASE_INPUTS + (in->opcode == AG_OP_STORE ? c->source->inputs : 0);
    return (ag_port){memory->at.base - first, memory->at.offset / c->size,
                     memory->stride ? memory->stride[0] : 0, .is_share = c->note[v].is_share};
}

static int by_element(const void *first, const void *second) {
    const ag_port *a = first, *b = second;
    int64_t order = a->operand != b->operand ? a->operand - b->operand
                    : a->offset != b->offset ? a->offset - b->offset
                                             : a->lane_stride - b->lane_stride;
    return (order > 0) - (order < 0);
}

static ag_port table_of(compiler *c, ag_value v) {
    ag_operands x = ag_operands_of(c->p, v);
    char *table = ag_allocate(c->kept, x.count, (size_t)c->size);
    for (int k = 0; table && k < x.count; k++) {
        uint64_t bits = ag_lane_bits(c->p, &c->p->code.at[x.at[k]]);
        memcpy(table + k * c->size, &bits, (size_t)c->size);
    }
    c->failed = c->failed || !table;
    return (ag_port){.lane_stride = 1, .table = table};
}

static int32_t take(compiler *c, int64_t bytes) {
    return (c->bytes += (int32_t)bytes) - (int32_t)bytes;
}

static void add_ports(compiler *c, ag_step_role role, ag_ports *ports, int64_t bytes) {
    for (ag_value v = 0; v < c->p->code.count && !c->failed; v++) {
        if (c->note[v].role != role || c->note[v].is_direct) continue;
        ag_port port = role == AG_READS_TABLE ? table_of(c, v) : port_of(c, v);
        port.place = c->place[v] = take(c, bytes);
        c->failed = c->failed || !AG_APPEND(c->kept, *ports, port);
    }
}

/* The slots of the state are in the order of its elements, so that state 0 has the first. Fails if
 * the step reads the state with other lanes than it writes it with. */
static void place_state(compiler *c, int64_t slot_bytes) {
    ag_ports *states = &c->code->states;
    add_ports(c, AG_WRITES_STATE, states, slot_bytes);
    if (c->failed) return;
    if (states->count) qsort(states->at, (size_t)states->count, sizeof *states->at, by_element);
    for (int32_t k = 0; k < states->count; k++) states->at[k].place = k * (int32_t)slot_bytes;
    for (ag_value v = 0; v < c->p->code.count && !c->failed; v++) {
        if (c->note[v].role != AG_READS_STATE && c->note[v].role != AG_WRITES_STATE) continue;
        ag_port wanted = port_of(c, v);
        const ag_port *found =
            bsearch(&wanted, states->at, (size_t)states->count, sizeof wanted, by_element);
        c->failed = !found;
        if (found) c->place[v] = found->place;
    }
}

/* The walk through the operand of a slice or an output, which is begun if it is new. -1 if there
 * can be none. */
static int walk_of(compiler *c, ag_value v) {
    ag_recurrence *code = c->code;
    ag_direct_operand wanted = {port_of(c, v).operand, c->note[v].role == AG_WRITES_OUTPUT};
    for (int k = 0; k < code->walks; k++)
        if (code->walk[k].operand == wanted.operand && code->walk[k].is_output == wanted.is_output)
            return k;
    const ag_array *x = &(wanted.is_output ? c->source->out : c->source->in)[wanted.operand];
    if (code->lanes > 1 || code->walks == AG_MOST_WALKS || x->dtype != code->dtype ||
        llabs(x->stride[0]) > FURTHEST_STRIDE)
        return -1;
    c->walk_stride[code->walks] = (int32_t)(x->stride[0] * (code->backwards ? -c->size : c->size));
    code->walk[code->walks] = wanted;
    return code->walks++;
}

static int32_t add_crossing_rows(compiler *c, ag_part from) {
    int32_t rows = 0;
    for (ag_value v = 0; v < c->p->code.count; v++)
        if (c->note[v].crosses && c->note[v].part == from)
            c->row[v] = take(c, c->code->row_bytes), rows++;
    return rows;
}

static int64_t count_role(const compiler *c, ag_step_role role) {
    int64_t count = 0;
    for (ag_value v = 0; v < c->p->code.count; v++)
        count += c->note[v].role == role && !c->note[v].is_direct;
    return count;
}

static void choose_sizes(compiler *c, const ag_target *target) {
    ag_recurrence *code = c->code;
    int64_t lanes = ag_lanes_of(target, code->dtype), steps = c->source->most_steps;
    int64_t rows = 1 + count_role(c, AG_READS_SLICE) + count_role(c, AG_WRITES_OUTPUT);
    for (ag_value v = 0; v < c->p->code.count; v++) rows += c->note[v].crosses;
    int64_t most_vectors =
        ag_min64(ag_max64(ROUND_INSTRUCTIONS / c->p->code.count, 1), MOST_VECTORS);
    c->vectors = (int)ag_even_part(ag_ceil_div(code->lanes, lanes), most_vectors, 1);
    code->width = c->vectors * lanes;
    code->groups = ag_ceil_div(code->lanes, code->width);
    int64_t unit = code->lanes > 1 ? 1 : lanes; /* of steps */
    int64_t step_bytes = code->lanes > 1 ? code->width * c->size : c->size;
    int64_t most = ag_min64(TILE_BYTES / (rows * step_bytes), MOST_STEPS_IN_TILE);
    /* A sum has the program's own precision within a tile. */
    if (code->dtype == AG_F32 && count_role(c, AG_WRITES_TERM)) most = ag_min64(most, AG_SHORT_SUM);
    most = ag_max64(most / unit, 1) * unit;
    code->tile = code->stops ? ag_min64(steps, INT64_MAX / code->width)
                             : ag_round_up(ag_min64(steps, most), unit);
    code->row_bytes = code->stops ? 0 : ag_round_up(code->tile * step_bytes, AG_ALIGNMENT);
    if (code->row_bytes % CACHE_PERIOD == 0) code->row_bytes += AG_ALIGNMENT;
    double work =
        (double)c->p->code.count * (double)ag_ceil_div(code->lanes, lanes) * (double)steps;
    code->work = work < 0x1p60 ? (int64_t)work : (int64_t)1 << 60;
    code->capacity = (int)ag_min64(ag_thread_capacity(code->work), code->groups);
}

static void lay_out(compiler *c) {
    ag_recurrence *code = c->code;
    int64_t slot_bytes = code->width * c->size;
    place_state(c, slot_bytes);
    add_ports(c, AG_READS_PARAMETER, &code->parameters, slot_bytes);
    add_ports(c, AG_READS_TABLE, &code->parameters, slot_bytes);
    add_ports(c, AG_WRITES_TERM, &code->sums, slot_bytes);
    c->bytes = (int32_t)ag_round_up(c->bytes, AG_ALIGNMENT);
    add_ports(c, AG_READS_SLICE, &code->slices, code->row_bytes);
    add_ports(c, AG_WRITES_OUTPUT, &code->outputs, code->row_bytes);
    add_crossing_rows(c, AG_BEFORE);
    code->first_crossing = c->bytes;
    code->crossings = add_crossing_rows(c, AG_DURING);
    code->mask = take(c, code->row_bytes);
    for (ag_value v = 0; v < c->p->code.count; v++)
        if (c->p->code.at[v].opcode == AG_OP_LANE) take(c, AG_ALIGNMENT);
}

typedef struct {
    const compiler *c;
    ag_part part;
    ag_builder b;
    ag_value *copy; /* of each value of the step, or AG_NO_VALUE */
} kernel_builder;

static ag_walk row_at(int32_t place) { return ag_run_at(AG_BASE_OF_ROWS, place, true); }
static ag_walk slot_at(int32_t place) { return ag_run_at(AG_BASE_OF_SLOTS, place, false); }

/* Where the kernels find what a load or a store of the step means. */
static ag_walk memory_of(const compiler *c, ag_value v) {
    const ag_step_note *note = &c->note[v];
    if (note->is_direct)
        return ag_run_at(AG_BASE_OF_WALKS + c->place[v], port_of(c, v).offset * c->size, true);
    return (note->role == AG_READS_SLICE || note->role == AG_WRITES_OUTPUT ? row_at
                                                                           : slot_at)(c->place[v]);
}

static ag_value load(kernel_builder *k, ag_dtype dtype, ag_walk from) {
    ag_instruction in = {AG_OP_LOAD, dtype, AG_PER_ELEMENT, .access = 0};
    return ag_emit_access(&k->b, in, &(ag_access){.memory = from});
}

static void store(kernel_builder *k, ag_value x, ag_walk to) {
    ag_instruction in = {AG_OP_STORE, ag_instruction_of(&k->b, x)->dtype, AG_PER_ELEMENT,
                         .operand = {x}};
    ag_emit_access(&k->b, in, &(ag_access){.memory = to});
}

/* A value that this kernel has computed, or that it finds in memory. */
static ag_value value_of(kernel_builder *k, ag_value v) {
    const compiler *c = k->c;
    const ag_instruction *in = &c->p->code.at[v];
    const ag_step_note *note = &c->note[v];
    if (k->copy[v] != AG_NO_VALUE) return k->copy[v];
    if (note->role == AG_STEP_CONSTANT)
        return k->copy[v] = ag_emit_element(&k->b, in->dtype, c->p->number.at[in->number].bytes);
    bool has_crossed = note->crosses && note->part != k->part;
    return k->copy[v] = load(k, in->dtype, has_crossed ? row_at(c->row[v]) : memory_of(c, v));
}

static bool is_instruction(const ag_program *p, ag_value v, ag_opcode opcode, ag_value x,
                           ag_value y) {
    const ag_instruction *in = &p->code.at[v];
    return in->opcode == opcode && in->operand[0] == x && in->operand[1] == y;
}

/* A maximum or a minimum in which NaN wins is two comparisons and a selection. The processor's own
 * takes a quarter of the time, and is right unless its limit is NaN. AG_NO_VALUE for anything else.
 */
static ag_value extreme(kernel_builder *k, const ag_instruction *in) {
    const ag_program *p = k->c->p;
    const ag_instruction *wins = &p->code.at[in->operand[0]];
    ag_value x = in->operand[1], limit = in->operand[2];
    if (in->opcode != AG_OP_SELECT || wins->opcode != AG_OP_OR ||
        !is_instruction(p, wins->operand[1], AG_OP_NE, x, x))
        return AG_NO_VALUE;
    bool greatest = is_instruction(p, wins->operand[0], AG_OP_LE, limit, x);
    if (!greatest && !is_instruction(p, wins->operand[0], AG_OP_LE, x, limit)) return AG_NO_VALUE;
    x = value_of(k, x), limit = value_of(k, limit);
    /* A mask that holds has the bits of a NaN. */
    ag_guard(&k->b, ag_emit2(&k->b, AG_OP_NE, limit, limit));
    return ag_emit_raw(&k->b, (ag_instruction){greatest ? AG_OP_AT_LEAST : AG_OP_AT_MOST, in->dtype,
                                               in->extent, .operand = {limit, x}});
}

static ag_value computed(kernel_builder *k, ag_value v) {
    const compiler *c = k->c;
    ag_instruction in = c->p->code.at[v];
    if (in.opcode == AG_OP_REDUCE_ROWS) return value_of(k, in.operand[0]);
    ag_value quicker = extreme(k, &in);
    if (quicker != AG_NO_VALUE) return quicker;
    bool adds_share = c->note[v].is_share && (in.opcode == AG_OP_ADD || in.opcode == AG_OP_SUB);
    for (int j = 0; j < ag_info_of(&in)->operands; j++) {
        bool is_shared_out = adds_share && !c->note[in.operand[j]].is_share;
        in.operand[j] = value_of(k, in.operand[j]);
        if (is_shared_out)
            in.operand[j] = ag_emit2(&k->b, AG_OP_MUL, in.operand[j],
                                     ag_emit_number(&k->b, in.dtype, 1 / (double)c->code->lanes));
    }
    in.guarded = false;
    return ag_emit_raw(&k->b, in);
}

static void add_term(kernel_builder *k, ag_value term, ag_walk sum) {
    ag_dtype dtype = k->c->code->dtype;
    if (k->part == AG_AFTER)
        term = ag_emit(&k->b, AG_OP_SELECT, load(k, AG_BOOL, row_at(k->c->code->mask)), term,
                       ag_emit_number(&k->b, dtype, 0));
    store(k, ag_emit2(&k->b, AG_OP_ADD, load(k, dtype, sum), term), sum);
}

/* Returns whether the instruction has added anything to the kernel. */
static bool copy_instruction(kernel_builder *k, ag_value v) {
    const compiler *c = k->c;
    const ag_instruction *in = &c->p->code.at[v];
    const ag_step_note *note = &c->note[v];
    if (note->role == AG_WRITES_TERM)
        add_term(k, value_of(k, in->operand[0]), memory_of(c, v));
    else if (in->opcode == AG_OP_STORE)
        store(k, value_of(k, in->operand[0]), memory_of(c, v));
    else if (note->role == AG_STEP_ARITHMETIC)
        k->copy[v] = computed(k, v);
    else if (!note->crosses && !in->guarded)
        return false;
    if (note->crosses) store(k, value_of(k, v), row_at(c->row[v]));
    if (in->guarded) ag_guard(&k->b, value_of(k, v));
    return true;
}

/* Returns the bytes that the kernel spills. */
static int64_t compile_part(compiler *c, ag_module *module, ag_part part) {
    static const int64_t any_length = 1;
    ag_recurrence *code = c->code;
    kernel_builder k = {c, part, .copy = ag_allocate(c->memory, c->p->code.count, sizeof *k.copy)};
    c->failed = c->failed || !k.copy || !ag_builder_begin(&k.b, c->memory, 1, &any_length);
    if (c->failed) return 0;
    k.b.program.speculative = true;
    bool any = false;
    for (ag_value v = 0; v < c->p->code.count; v++) {
        k.copy[v] = AG_NO_VALUE;
        if (c->note[v].part == part) any |= copy_instruction(&k, v);
    }
    bool is_scalar = part == AG_DURING && code->lanes == 1;
    ag_kernel_source source = {
        &k.b.program,
        code->dtype,
        is_scalar ? AG_EACH_ELEMENT : AG_WHOLE_VECTORS,
        {AG_BASE_OF_ROWS, c->bytes},
        &code->kernel[part],
        .carries = {AG_BASE_OF_SLOTS, c->vectors, code->stops, c->walk_stride}};
    int64_t spilled = k.b.failed || !ag_drop_dead_code(&k.b.program, c->memory) ? -1
                      : any ? ag_compile_kernel(module, &source)
                            : 0;
    c->failed = spilled < 0;
    return spilled;
}

const ag_recurrence *ag_compile_recurrence(const ag_recurrence_source *source, ag_module *module,
                                           ag_bump_allocator kept) {
    const ag_program *p = source->step;
    ag_bump_allocator memory = module->scratch;
    ag_step_note *note =
        p->code.count <= MOST_INSTRUCTIONS
            ? ag_divide_step(source, ag_lanes_of(module->assembler.target, source->dtype), memory)
            : NULL;
    if (!note) return NULL;
    compiler c = {source,
                  p,
                  note,
                  memory,
                  kept,
                  ag_allocate(kept, 1, sizeof *c.code),
                  ag_dtype_size(source->dtype),
                  .place = ag_allocate(memory, p->code.count, 2 * sizeof *c.place)};
    if (!c.code || !c.place) return NULL;
    c.row = c.place + p->code.count;
    ag_recurrence *code = c.code;
    *code = (ag_recurrence){source->dtype, source->stops, source->backwards, .lanes = p->shape[0]};
    for (ag_value v = 0; v < p->code.count; v++)
        note[v].is_direct = note[v].is_direct && (c.place[v] = walk_of(&c, v)) >= 0;
    choose_sizes(&c, module->assembler.target);
    lay_out(&c);
    int64_t spilled = 0;
    for (ag_part part = 0; part < AG_PARTS; part++)
        spilled = ag_max64(spilled, compile_part(&c, module, part));
    code->totals = c.bytes + ag_round_up(spilled, AG_ALIGNMENT);
    code->thread_bytes = ag_round_up(
        code->totals + code->sums.count * code->width * (int64_t)sizeof(double), AG_ALIGNMENT);
    return c.failed ? NULL : code;
}
