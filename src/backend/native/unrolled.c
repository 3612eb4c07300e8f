/* Compiles an unrolled program: chooses its tile, gives a place to each value that leaves its
 * kernel, gathers calls and moves into batches, and outlines a kernel for each stage. */
#include "backend/native/outline.h"
#include "backend/native/phases.h"
#include "backend/native/segments.h"
#include "backend/native/tiles.h"
#include "ir/rules.h"
#include "kernels/capacity.h"

#include <math.h>
#include <stdlib.h>

/* A tile has about so many vector instructions, which pay for its moves and calls. */
#define TILE_INSTRUCTIONS 2048
#define MOST_VECTORS 32
/* Running totals have the program's own precision, so a chunk is short. */
#define MOST_TILES_IN_CHUNK 32
/* Code of this length takes twice as long to run, since it has to be fetched. */
#define CACHED_INSTRUCTIONS 32768
/* So many uniform values fill enough lanes to pay for one call of their function. */
#define FEWEST_IN_CALL 4
#define NONE (-1)

/* Offsets. A uniform value has only the first, in shared memory; a value with lanes has a row of
 * the tile, or memory for all the lanes if a later phase needs it. */
typedef struct {
    int64_t own, kept;
    int32_t first_export, next; /* the second links the primitives of a stage */
} place;

/* A store that a kernel makes for someone else's sake, or else a guard. */
typedef struct {
    ag_value v;
    int32_t next;
    bool guards;
    ag_walk to;
} export;

typedef struct {
    const ag_program *p;
    ag_bump_allocator memory, kept;
    ag_unrolled *code;
    ag_phase *phase;
    ag_stage *stage;
    ag_phases order;
    int64_t size, vector_lanes;
    place *place;
    AG_VECTOR_OF(export) exports;
    int32_t *first_primitive, *first_export; /* of each stage */
    int64_t table_bytes;
    int32_t phase_at_hand;
    bool failed;
} compiler;

static const ag_instruction *at(const compiler *c, ag_value v) { return &c->p->code.at[v]; }
static bool varies(const compiler *c, ag_value v) { return at(c, v)->extent != AG_UNIFORM; }

static bool is_primitive(const compiler *c, ag_value v) {
    return ag_info_of(at(c, v))->kind == AG_KIND_PRIMITIVE;
}

static bool is_table(const ag_program *p, ag_value v) {
    ag_operands x = ag_operands_of(p, v);
    for (int k = 0; k < x.count; k++)
        if (p->code.at[x.at[k]].opcode != AG_OP_CONSTANT) return false;
    return p->code.at[v].opcode == AG_OP_PACK;
}

static int64_t take(int64_t *used, int64_t bytes, int64_t alignment) {
    *used = ag_round_up(*used, alignment) + bytes;
    return *used - bytes;
}

/* Room for `count` consecutive values in the memory of a phase. */
static int64_t take_own(compiler *c, int32_t phase, int64_t count) {
    if (!ag_has_lanes(phase))
        return take(&c->code->shared_bytes, count * c->size, count > 1 ? AG_ALIGNMENT : c->size);
    return take(&c->code->thread_bytes, count * c->code->tile * c->size, AG_ALIGNMENT);
}

static int64_t own_bytes(const compiler *c, int32_t phase) {
    return ag_has_lanes(phase) ? c->code->tile * c->size : c->size;
}

static ag_walk own_walk(int32_t phase, int64_t offset) {
    return ag_run_at(ag_has_lanes(phase) ? AG_BASE_ROWS : AG_BASE_SHARED, offset,
                     ag_has_lanes(phase));
}

static int64_t bytes_for_all_lanes(const compiler *c) {
    return c->code->tiles * c->code->tile * c->size;
}

/* A primitive is exported as soon as it is computed, and any other value at the given time. */
static void add_export(compiler *c, export next, ag_timing when) {
    bool computed = is_primitive(c, next.v) && c->order.of[next.v].phase == when.phase;
    int32_t *list = computed ? &c->place[next.v].first_export
                             : &c->first_export[ag_stage_number(&c->order, when)];
    next.next = *list;
    c->failed = c->failed || !AG_APPEND(c->memory, c->exports, next);
    if (!c->failed) *list = c->exports.count - 1;
}

static ag_timing end_of_phase(const compiler *c, ag_value v) {
    return ag_last_stage(&c->order, c->order.of[v].phase);
}

/* Makes a value readable for a kernel that does not compute it. */
static void publish(compiler *c, ag_value v, int32_t phase) {
    place *own = &c->place[v];
    ag_opcode opcode = at(c, v)->opcode;
    int32_t own_phase = c->order.of[v].phase;
    if (opcode == AG_OP_CONSTANT || opcode == AG_OP_PACK || opcode == AG_OP_LANE ||
        own->kept != NONE)
        return;
    if (varies(c, v) && phase != own_phase) {
        own->kept = take(&c->code->shared_bytes, bytes_for_all_lanes(c), AG_ALIGNMENT);
        add_export(c, (export){v, .to = ag_run_at(AG_BASE_KEPT, own->kept, true)},
                   end_of_phase(c, v));
    } else if (own->own == NONE && (is_primitive(c, v) || ag_has_lanes(phase))) {
        own->own = take_own(c, own_phase, 1);
        add_export(c, (export){v, .to = own_walk(own_phase, own->own)}, end_of_phase(c, v));
    }
}

static void export_to(compiler *c, ag_value v, ag_walk to, ag_timing when) {
    if (!is_primitive(c, v) || c->order.of[v].phase != when.phase) publish(c, v, when.phase);
    add_export(c, (export){v, .to = to}, when);
}

static ag_walk locate(const void *context, ag_value v) {
    const compiler *c = context;
    const ag_instruction *in = at(c, v);
    const place *own = &c->place[v];
    if (in->opcode == AG_OP_LANE)
        return ag_run_at(AG_BASE_SHARED, c->place[in->operand[0]].kept + in->lane * c->size, false);
    if (in->opcode == AG_OP_LOAD && !ag_has_lanes(c->phase_at_hand))
        return c->p->access.at[in->access].memory;
    if (in->opcode == AG_OP_PACK && own->kept == NONE)
        return ag_run_at(AG_BASE_TABLES, own->own, true);
    bool is_own = own->own != NONE && (!varies(c, v) || c->order.of[v].phase == c->phase_at_hand);
    return is_own ? own_walk(c->order.of[v].phase, own->own)
                  : ag_run_at(AG_BASE_KEPT, own->kept, true);
}

/* Instructions are sorted by these keys, so that those which can share a batch stand together. */
typedef struct {
    int64_t key[4];
    ag_value v;
} sorted;

static int by_keys(const void *first, const void *second) {
    const sorted *a = first, *b = second;
    for (int k = 0; k < 4; k++)
        if (a->key[k] != b->key[k]) return a->key[k] < b->key[k] ? -1 : 1;
    return a->v - b->v;
}

typedef enum { LOADS, STORES, SUMS, CALLS, BATCH_KINDS } batch_kind;
typedef AG_VECTOR_OF(sorted) sorted_list;

/* The keys of a move are its phase, base, lane stride and offset. Those of a call are its stage,
 * its function and its operands, and that of a sum is the phase that it sums in. */
static void list_for_batches(compiler *c, ag_value v, sorted_list *list) {
    const ag_instruction *in = at(c, v);
    ag_timing when = c->order.of[v];
    sorted next = {{when.phase - 1}, v};
    batch_kind kind = SUMS;
    if (ag_info_of(in)->has == AG_HAS_ACCESS && varies(c, v)) {
        const ag_walk *memory = &c->p->access.at[in->access].memory;
        next = (sorted){{when.phase, memory->at.base, memory->stride[0], memory->at.offset}, v};
        kind = in->opcode == AG_OP_LOAD ? LOADS : STORES;
    } else if (ag_info_of(in)->kind == AG_KIND_FUNCTION) {
        next = (sorted){{ag_stage_number(&c->order, when), in->opcode << 8 | in->rule,
                         in->operand[0], in->operand[1]},
                        v};
        kind = CALLS;
    } else if (in->opcode != AG_OP_REDUCE_ROWS) {
        return;
    }
    c->failed = c->failed || !AG_APPEND(c->memory, list[kind], next);
}

static int run_length(const sorted *first, const sorted *end, int keys) {
    int count = 1;
    while (first + count < end &&
           !memcmp(first->key, first[count].key, sizeof(int64_t) * (size_t)keys))
        count++;
    return count;
}

static int operands_in_call(const sorted *first, int count) {
    int rows = 0;
    for (int k = 0; k < count; k += run_length(first + k, first + count, 4)) rows++;
    return rows;
}

/* Each returns how many instructions its batch has taken. */
static int batch_moves(compiler *c, const sorted *first, const sorted *end) {
    int rows = 1, most = run_length(first, end, 3);
    int64_t stride = most > 1 ? first[1].key[3] - first->key[3] : 0;
    while (rows < most && first[rows].key[3] == first->key[3] + rows * stride) rows++;
    int32_t phase = (int32_t)first->key[0];
    ag_move move = {{(int)first->key[1], first->key[3]},
                    stride / c->size,
                    first->key[2],
                    take_own(c, phase, rows),
                    rows};
    bool loads = at(c, first->v)->opcode == AG_OP_LOAD;
    c->failed = c->failed || !(loads ? AG_APPEND(c->kept, c->phase[phase].loads, move)
                                     : AG_APPEND(c->kept, c->phase[phase].stores, move));
    for (int k = 0; k < rows; k++)
        c->place[first[k].v].own = move.first_row + k * own_bytes(c, phase);
    return rows;
}

static int batch_sums(compiler *c, const sorted *first, const sorted *end) {
    int32_t number = (int32_t)first->key[0];
    ag_phase *phase = &c->phase[number];
    phase->sums = run_length(first, end, 1);
    phase->first_summed_row = take_own(c, number, 2 * phase->sums);
    phase->first_sum = take_own(c, number + 1, phase->sums * c->code->chunks);
    for (int k = 0; k < phase->sums; k++) {
        c->place[first[k].v].own = phase->first_sum + k * c->size;
        export_to(c, at(c, first[k].v)->operand[0],
                  own_walk(number, phase->first_summed_row + k * own_bytes(c, number)),
                  ag_last_stage(&c->order, number));
    }
    return (int)phase->sums;
}

/* All orders that any operand needs come from one jet kernel. */
static int batch_calls(compiler *c, const sorted *first, const sorted *end, ag_batched_call *call) {
    int count = run_length(first, end, 2), rows = operands_in_call(first, count);
    ag_timing when = c->order.of[first->v];
    ag_instruction top = *at(c, first->v);
    for (int k = 0; k < count; k++)
        top.order = (uint8_t)ag_max64(top.order, at(c, first[k].v)->order);
    *call =
        (ag_batched_call){ag_kernel_of(c->p, &top), rows * own_bytes(c, when.phase) / c->size, {0}};
    int operands = ag_info_of(&top)->operands;
    for (int k = 0; k < AG_MOST_ARGUMENTS; k++)
        call->argument[k] = k < operands ? take_own(c, when.phase, rows) : NONE;
    int64_t row = -own_bytes(c, when.phase);
    for (int k = 0; k < count; k++) {
        const ag_instruction *in = at(c, first[k].v);
        if (k == 0 || run_length(first + k - 1, first + k + 1, 4) == 1) {
            row += own_bytes(c, when.phase);
            for (int j = 0; j < operands; j++)
                export_to(c, in->operand[j], own_walk(when.phase, call->argument[j] + row), when);
        }
        int64_t *result = &call->argument[ag_result_argument(&top) - top.order + in->order];
        if (*result == NONE) *result = take_own(c, when.phase, rows);
        c->place[first[k].v].own = *result + row;
    }
    return count;
}

/* Loads, sums and calls get their places first, since those must be consecutive. */
static void form_batches(compiler *c) {
    sorted_list list[BATCH_KINDS] = {{0}};
    for (ag_value v = 0; v < c->p->code.count; v++) list_for_batches(c, v, list);
    ag_batched_call *call = ag_allocate(c->kept, list[CALLS].count, sizeof *call);
    c->failed = c->failed || !call;
    for (batch_kind kind = 0; kind < BATCH_KINDS && !c->failed; kind++) {
        if (!list[kind].count) continue;
        const sorted *next = list[kind].at, *end = next + list[kind].count;
        qsort(list[kind].at, (size_t)list[kind].count, sizeof *next, by_keys);
        while (next < end && kind != CALLS)
            next += kind == SUMS ? batch_sums(c, next, end) : batch_moves(c, next, end);
        for (; next < end; next += batch_calls(c, next, end, call++)) {
            ag_stage *stage = &c->stage[next->key[0]];
            if (!stage->calls++) stage->call = call;
        }
    }
}

/* The lanes of a tile past the last one repeat it. */
static ag_value lane_of_pack(const compiler *c, ag_value v, int64_t lane) {
    return ag_operands_of(c->p, v).at[ag_min64(lane, c->code->lanes - 1)];
}

static void place_pack(compiler *c, ag_value v) {
    if (is_table(c->p, v)) {
        c->place[v].own = take(&c->table_bytes, bytes_for_all_lanes(c), AG_ALIGNMENT);
        return;
    }
    int64_t kept = c->place[v].kept =
        take(&c->code->shared_bytes, bytes_for_all_lanes(c), AG_ALIGNMENT);
    for (int64_t lane = c->code->tiles * c->code->tile - 1; lane >= 0; lane--)
        export_to(c, lane_of_pack(c, v, lane),
                  ag_run_at(AG_BASE_SHARED, kept + lane * c->size, false),
                  ag_last_stage(&c->order, c->order.of[v].phase - 1));
}

static void place_value(compiler *c, ag_value v) {
    const ag_instruction *in = at(c, v);
    ag_timing when = c->order.of[v];
    if (in->opcode == AG_OP_PACK) {
        place_pack(c, v);
    } else if (in->opcode == AG_OP_STORE) {
        ag_walk to = varies(c, v) ? own_walk(when.phase, c->place[v].own)
                                  : c->p->access.at[in->access].memory;
        export_to(c, in->operand[0], to, when);
    } else if (in->opcode == AG_OP_LANE || is_primitive(c, v)) {
        for (int k = 0; k < ag_info_of(in)->operands; k++) {
            ag_value x = in->operand[k];
            if (!is_primitive(c, x) ||
                ag_stage_number(&c->order, c->order.of[x]) != ag_stage_number(&c->order, when))
                publish(c, x, when.phase);
        }
    }
    if (in->guarded && !is_primitive(c, v))
        add_export(c, (export){v, .guards = true}, end_of_phase(c, v));
    if (!is_primitive(c, v)) return;
    int32_t *list = &c->first_primitive[ag_stage_number(&c->order, when)];
    c->place[v].next = *list;
    *list = v;
}

static void fill_tables(compiler *c) {
    char *tables = ag_allocate(c->kept, 1, (size_t)c->table_bytes + AG_ALIGNMENT);
    c->failed = c->failed || !tables;
    if (c->failed) return;
    c->code->tables = tables += -(uintptr_t)tables % AG_ALIGNMENT;
    for (ag_value v = 0; v < c->p->code.count; v++) {
        if (at(c, v)->opcode != AG_OP_PACK || c->place[v].kept != NONE) continue;
        for (int64_t lane = 0; lane < c->code->tiles * c->code->tile; lane++) {
            uint64_t bits = ag_lane_bits(c->p, at(c, lane_of_pack(c, v, lane)));
            memcpy(tables + c->place[v].own + lane * c->size, &bits, (size_t)c->size);
        }
    }
}

static void outline_exports(const compiler *c, ag_outliner *outliner, int32_t first) {
    for (int32_t k = first; k != NONE; k = c->exports.at[k].next) {
        const export *next = &c->exports.at[k];
        if (next->guards)
            ag_outline_guard(outliner, next->v);
        else
            ag_outline_store(outliner, next->v, next->to);
    }
}

static void compile_stages(compiler *c, ag_module *module) {
    ag_unrolled *code = c->code;
    ag_outliner outliner = {c->p, c->memory, locate, c, .failed = false};
    code->shared_bytes = ag_round_up(code->shared_bytes, AG_ALIGNMENT);
    int64_t rows = code->thread_bytes = ag_round_up(code->thread_bytes, AG_ALIGNMENT);
    for (int32_t s = 0; s < c->order.first_stage[code->phases] && !c->failed; s++) {
        c->phase_at_hand += s == c->order.first_stage[c->phase_at_hand + 1];
        if (c->first_primitive[s] == NONE && c->first_export[s] == NONE) continue;
        ag_outline_begin(&outliner);
        for (ag_value v = c->first_primitive[s]; v != NONE; v = c->place[v].next) {
            ag_outline_compute(&outliner, v);
            outline_exports(c, &outliner, c->place[v].first_export);
        }
        outline_exports(c, &outliner, c->first_export[s]);
        /* A uniform phase spills where the first thread does. */
        ag_kernel_source source = {
            &outliner.kernel,
            code->dtype,
            AG_ONE_ELEMENT,
            {AG_BASE_SHARED, code->shared_bytes + rows},
            &c->stage[s].kernel,
            .overlaps = c->order.segment
                            ? 0
                            : ag_vectors_to_overlap(code->tile / c->vector_lanes, code->lanes)};
        if (ag_has_lanes(c->phase_at_hand)) {
            source.length = code->tile == c->vector_lanes ? AG_ONE_VECTOR : AG_WHOLE_VECTORS;
            source.spills = (ag_address){AG_BASE_ROWS, rows};
        }
        int64_t spilled = outliner.failed ? -1 : ag_compile_kernel(module, &source);
        c->failed = spilled < 0;
        code->thread_bytes =
            ag_max64(code->thread_bytes, rows + ag_round_up(spilled, AG_ALIGNMENT));
    }
}

static void choose_tile(compiler *c) {
    ag_unrolled *code = c->code;
    int64_t varying = 1, vectors = ag_ceil_div(code->lanes, c->vector_lanes);
    for (ag_value v = 0; v < c->p->code.count; v++) varying += varies(c, v);
    int64_t most = ag_min64(ag_max64(TILE_INSTRUCTIONS / varying, 1), MOST_VECTORS);
    if (c->order.segment) most = AG_SEGMENT_VECTORS;
    code->tile = ag_even_part(vectors, most, 1) * c->vector_lanes;
    code->tiles = ag_ceil_div(code->lanes, code->tile);
    /* A vector instruction takes about as long as an element of light work through memory. */
    code->work = varying * vectors;
    int64_t shares = ag_max64(code->work / AG_PARALLEL_WORK, 1);
    code->chunk = ag_min64(ag_ceil_div(code->tiles, 2 * shares - 1), MOST_TILES_IN_CHUNK);
    code->chunks = ag_ceil_div(code->tiles, code->chunk);
    code->capacity = (int)ag_min64(ag_thread_capacity(code->work), code->chunks);
}

static bool begin(compiler *c) {
    if (!c->code || !ag_find_phases(c->p, c->memory, &c->order)) return false;
    int32_t phases = c->code->phases = c->order.phases, stages = c->order.first_stage[phases];
    c->code->phase = c->phase = ag_allocate_zeroed(c->kept, phases, sizeof *c->phase);
    c->stage = ag_allocate_zeroed(c->kept, stages, sizeof *c->stage);
    c->place = ag_allocate(c->memory, c->p->code.count, sizeof *c->place);
    c->first_primitive = ag_allocate(c->memory, stages, 2 * sizeof *c->first_primitive);
    if (!c->phase || !c->stage || !c->place || !c->first_primitive) return false;
    c->first_export = c->first_primitive + stages;
    for (int32_t s = 0; s < 2 * stages; s++) c->first_primitive[s] = NONE;
    for (ag_value v = 0; v < c->p->code.count; v++) c->place[v] = (place){NONE, NONE, NONE, NONE};
    for (int32_t k = 0; k < phases; k++) {
        c->phase[k].stage = c->stage + c->order.first_stage[k];
        c->phase[k].stages = ag_last_stage(&c->order, k).stage + 1;
    }
    return true;
}

/* The program with its functions inlined, but for those that many uniform values share. */
static const ag_program *inlined(const ag_program *p, ag_bump_allocator memory) {
    ag_value first_call = 0;
    while (first_call < p->code.count && !ag_is_heavy(&p->code.at[first_call])) first_call++;
    if (first_call == p->code.count) return p;
    compiler c = {p, memory, .failed = false};
    bool *chosen = ag_allocate_zeroed(memory, p->code.count, sizeof *chosen);
    if (!chosen || !ag_find_phases(p, memory, &c.order)) return NULL;
    sorted_list list[BATCH_KINDS] = {{0}};
    for (ag_value v = first_call; v < p->code.count; v++) list_for_batches(&c, v, list);
    if (c.failed || !list[CALLS].at) return c.failed ? NULL : p;
    const sorted *next = list[CALLS].at, *end = next + list[CALLS].count;
    qsort(list[CALLS].at, (size_t)list[CALLS].count, sizeof *next, by_keys);
    while (next < end) {
        int count = run_length(next, end, 2);
        bool inlines = varies(&c, next->v) || operands_in_call(next, count) < FEWEST_IN_CALL;
        while (count--) chosen[next++->v] = inlines;
    }
    return ag_inline_functions(p, chosen, memory);
}

const ag_unrolled *ag_compile_unrolled(const ag_program *p, ag_module *module,
                                       ag_bump_allocator kept) {
    p = inlined(p, module->scratch);
    bool segmented = p && ag_prepare_segments(&p, module->scratch);
    compiler c = {p, module->scratch, kept, ag_allocate_zeroed(kept, 1, sizeof *c.code),
                  .order.segment = segmented ? AG_SEGMENT_INSTRUCTIONS : 0};
    if (!p || !begin(&c)) return NULL;
    c.code->dtype = p->code.at[p->code.count - 1].dtype;
    c.code->lanes = p->shape[0];
    c.size = ag_dtype_size(c.code->dtype);
    c.vector_lanes = ag_lanes_of(module->assembler.target, c.code->dtype);
    choose_tile(&c);
    form_batches(&c);
    const bool *cleared = ag_find_clears(p, c.memory, kept, &c.code->clears);
    if (!cleared) return NULL;
    /* Backwards, so that each list ends up in the program's order. */
    for (ag_value v = p->code.count - 1; v >= 0 && !c.failed; v--)
        if (!cleared[v]) place_value(&c, v);
    fill_tables(&c);
    compile_stages(&c, module);
    return c.failed ? NULL : c.code;
}

double ag_slowdown_by_fetching(double instructions) {
    return 1 + fmin(instructions / CACHED_INSTRUCTIONS, 1.3);
}

double ag_estimate_unrolled(const ag_program *p, int lanes) {
    double elements = (double)p->shape[0], vectors = (double)ag_ceil_div(p->shape[0], lanes);
    double ns = 0, moves = 0, instructions = p->code.count + p->list.count;
    for (ag_value v = 0; v < p->code.count; v++) {
        const ag_instruction *in = &p->code.at[v];
        bool has_lanes = in->extent != AG_UNIFORM;
        if (ag_info_of(in)->kind == AG_KIND_FUNCTION)
            ns += has_lanes ? 6 * vectors : 8.0 / lanes;
        else if (in->opcode == AG_OP_REDUCE_ROWS)
            ns += 1.5 + 0.3 * vectors, moves = 25;
        else if (has_lanes && ag_info_of(in)->kind != AG_KIND_PRIMITIVE && !is_table(p, v))
            ns += (in->opcode == AG_OP_PACK ? 0.25 : 0.1) * elements, moves = 25;
        else if (in->opcode == AG_OP_DIV || in->opcode == AG_OP_SQRT)
            ns += AG_DIVISION_NS * (has_lanes ? vectors : 1);
        else if (in->opcode != AG_OP_CONSTANT)
            ns += AG_INSTRUCTION_NS * (has_lanes ? vectors : 1);
    }
    return ns * ag_slowdown_by_fetching(instructions) + moves;
}
