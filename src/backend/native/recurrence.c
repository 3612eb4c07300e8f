/* Compiles a loop: chooses its tile, gives its values slots and rows, and compiles its kernels. */
#include "backend/native/recurrence_parts.h"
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
/* Without lanes: of all copies of a step, whose largest kernel then stays in the cache. */
#define CACHED_INSTRUCTIONS 8000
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

/* A processor overlaps the rounds of a short body by itself, unless they wait for each other. */
static int vectors_in_round(const compiler *c, int64_t lanes) {
    int64_t count = c->p->code.count, steps = ag_min64(c->source->most_steps, MOST_STEPS_IN_TILE);
    bool has_lanes = c->code->lanes > 1;
    if (!has_lanes && (count < ROUND_INSTRUCTIONS || c->source->stops)) return 1;
    int64_t most = (has_lanes ? ROUND_INSTRUCTIONS : CACHED_INSTRUCTIONS) / count;
    return (int)ag_even_part(ag_ceil_div(has_lanes ? c->code->lanes : steps, lanes),
                             ag_min64(ag_max64(most, 1), MOST_VECTORS), 1);
}

static void choose_sizes(compiler *c, const ag_target *target) {
    ag_recurrence *code = c->code;
    int64_t lanes = ag_lanes_of(target, code->dtype), steps = c->source->most_steps;
    int64_t rows = 1 + count_role(c, AG_READS_SLICE) + count_role(c, AG_WRITES_OUTPUT);
    for (ag_value v = 0; v < c->p->code.count; v++) rows += c->note[v].crosses;
    c->vectors = vectors_in_round(c, lanes);
    code->width = c->vectors * lanes;
    code->groups = ag_ceil_div(code->lanes, code->width);
    int64_t unit = code->lanes > 1 ? 1 : code->width; /* of steps */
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

static ag_step_layout layout_for_kernels(compiler *c) {
    ag_walk *memory = ag_allocate(c->memory, c->p->code.count, 2 * sizeof *memory);
    c->failed = c->failed || !memory;
    if (c->failed) return (ag_step_layout){.p = NULL};
    ag_walk *row = memory + c->p->code.count;
    for (ag_value v = 0; v < c->p->code.count; v++)
        memory[v] = memory_of(c, v), row[v] = row_at(c->row[v]);
    return (ag_step_layout){c->p, c->note, memory, row, row_at(c->code->mask)};
}

/* Returns the bytes that the kernel spills. */
static int64_t compile_part(compiler *c, ag_module *module, const ag_step_layout *step,
                            ag_part part) {
    ag_recurrence *code = c->code;
    ag_program kernel;
    c->failed = c->failed || !ag_outline_part(step, part, c->memory, &kernel);
    if (c->failed || !kernel.code.count) return 0;
    bool is_scalar = part == AG_DURING && code->lanes == 1;
    ag_kernel_source source = {
        &kernel,
        code->dtype,
        is_scalar ? AG_EACH_ELEMENT : AG_WHOLE_VECTORS,
        {AG_BASE_OF_ROWS, c->bytes},
        &code->kernel[part],
        .carries = {AG_BASE_OF_SLOTS, is_scalar ? 1 : c->vectors, code->stops, c->walk_stride}};
    int64_t spilled = ag_compile_kernel(module, &source);
    c->failed = spilled < 0;
    return spilled;
}

const ag_recurrence *ag_compile_recurrence(const ag_recurrence_source *source, ag_module *module,
                                           ag_bump_allocator kept) {
    ag_recurrence_source shortened = *source;
    ag_bump_allocator memory = module->scratch;
    int lanes = ag_lanes_of(module->assembler.target, shortened.dtype);
    ag_step_note *note = shortened.step->code.count <= MOST_INSTRUCTIONS
                             ? ag_divide_step(&shortened, lanes, memory)
                             : NULL;
    if (!note || !(shortened.step = ag_shorten_affine_step(source, note, lanes, memory)))
        return NULL;
    if (shortened.step != source->step && !(note = ag_divide_step(&shortened, lanes, memory)))
        return NULL;
    const ag_program *p = shortened.step;
    compiler c = {&shortened,
                  p,
                  note,
                  memory,
                  kept,
                  ag_allocate(kept, 1, sizeof *c.code),
                  ag_dtype_size(shortened.dtype),
                  .place = ag_allocate_zeroed(memory, p->code.count, 2 * sizeof *c.place)};
    if (!c.code || !c.place) return NULL;
    c.row = c.place + p->code.count;
    ag_recurrence *code = c.code;
    *code = (ag_recurrence){shortened.dtype, shortened.stops, shortened.backwards,
                            .lanes = p->shape[0]};
    for (ag_value v = 0; v < p->code.count; v++)
        note[v].is_direct = note[v].is_direct && (c.place[v] = walk_of(&c, v)) >= 0;
    choose_sizes(&c, module->assembler.target);
    lay_out(&c);
    ag_step_layout step = layout_for_kernels(&c);
    int64_t spilled = 0;
    for (ag_part part = 0; part < AG_PARTS; part++)
        spilled = ag_max64(spilled, compile_part(&c, module, &step, part));
    code->totals = c.bytes + ag_round_up(spilled, AG_ALIGNMENT);
    code->thread_bytes = ag_round_up(
        code->totals + code->sums.count * code->width * (int64_t)sizeof(double), AG_ALIGNMENT);
    return c.failed ? NULL : code;
}
