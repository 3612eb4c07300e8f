/* From a program to a tile loop. Each instruction becomes a call of its kernel or an action on a
 * tile, but the primitives of a stage (stages.h) become one native kernel, which keeps them in
 * registers. */
#include "backend/interpret/native_kernels.h"
#include "backend/interpret/neighbours.h"
#include "backend/interpret/pieces.h"

#include <assert.h>

/* What an instruction costs, in twelfths of a light kernel that reads and writes memory. */
enum { NATIVE_COST = 1, TILE_COST = 6, HEAVY_COST = 12 * AG_HEAVY_COST, COST_UNIT = 12 };

typedef struct {
    const ag_program *p;
    ag_bump_allocator scratch, kept;
    ag_staging *staging;
    int stages;
    ag_value *first, *next; /* lists of the instructions of each kernel of each stage */
    int32_t *read_by;       /* 1 + the last tile instruction that took a value, or 0 */
    AG_VECTOR_OF(ag_tile_instruction) code;
    int values;
    int64_t cost;
    bool failed;
} translator;

static ag_value *list_of(const translator *t, int stage, int kernel) {
    return &t->first[stage * (1 + AG_KERNELS_PER_STAGE) + kernel];
}

static void add(translator *t, ag_tile_instruction in) {
    in.value =
        ag_allocate_copy(t->scratch, in.value, sizeof(int) * (size_t)(in.inputs + in.outputs));
    t->failed = t->failed || !in.value || !AG_APPEND(t->scratch, t->code, in);
    if (in.action != AG_READ && in.action != AG_READ_PIECES) t->cost += TILE_COST;
}

static void link_pool(const translator *t, ag_walk *walk) { walk->at = ag_linked(t->p, walk); }

static void add_action(translator *t, ag_value v);

/* The value that an instruction takes for an operand, which is read now if it has not been. */
static int operand_for(translator *t, const ag_instruction *user, ag_value v) {
    const ag_instruction *in = &t->p->code.at[v];
    if (in->opcode != AG_OP_CONSTANT) {
        if (ag_is_read_on_demand(t->p, in) && !t->read_by[v]) t->read_by[v] = 1, add_action(t, v);
        return v;
    }
    const ag_number_entry *number = &t->p->number.at[in->number];
    void *copy = ag_allocate_copy(t->kept, number->bytes, sizeof number->bytes);
    bool per_row = user->opcode == AG_OP_SPREAD_ROWS ||
                   (user->extent == AG_PER_ROW && user->opcode != AG_OP_REDUCE_ROWS);
    t->failed = t->failed || !copy;
    add(t, (ag_tile_instruction){AG_READ, in->dtype, per_row, .outputs = 1, .value = &t->values,
                                 .access.memory.at = {AG_BASE_POOL, (intptr_t)copy}});
    return t->values++;
}

static void add_action(translator *t, ag_value v) {
    static const ag_action actions[] = {[AG_OP_LOAD] = AG_READ,
                                        [AG_OP_STORE] = AG_WRITE,
                                        [AG_OP_FOLD] = AG_FOLD,
                                        [AG_OP_CLEAR] = AG_CLEAR,
                                        [AG_OP_LOAD_ROWS] = AG_READ_ROWS,
                                        [AG_OP_LOAD_PIECES] = AG_READ_PIECES,
                                        [AG_OP_MATVEC] = AG_MATVEC,
                                        [AG_OP_FOLD_MATVEC] = AG_FOLD_MATVEC,
                                        [AG_OP_REDUCE_ROWS] = AG_REDUCE_ROWS,
                                        [AG_OP_SPREAD_ROWS] = AG_SPREAD_ROWS};
    const ag_instruction *in = &t->p->code.at[v];
    const ag_opcode_info *info = ag_info_of(in);
    assert(!ag_computes(actions[in->opcode]));
    int value[] = {info->operands ? operand_for(t, in, in->operand[0]) : v, v};
    ag_tile_instruction action = {
        actions[in->opcode],        in->dtype,      in->extent == AG_PER_ROW, info->operands,
        info->kind != AG_KIND_SINK, .value = value, .reduction = in->rule};
    if (in->opcode == AG_OP_LOAD_PIECES) {
        action.piecewise = ag_locate_pieces(t->p, in, t->kept);
        t->failed = t->failed || !action.piecewise;
    } else if (info->has == AG_HAS_ACCESS) {
        action.access = t->p->access.at[in->access];
        link_pool(t, &action.access.memory);
    }
    if (in->opcode == AG_OP_LOAD_ROWS) link_pool(t, &action.access.lookup.positions);
    if (ag_is_matrix_action(action.action)) {
        link_pool(t, &action.access.matrix.vector);
        t->cost += TILE_COST * action.access.matrix.columns;
    }
    add(t, action);
}

static bool is_higher_order_of(const ag_instruction *next, const ag_instruction *in) {
    return in->opcode == AG_OP_UNARY && next->opcode == AG_OP_UNARY && next->rule == in->rule &&
           next->operand[0] == in->operand[0] && next->order > in->order;
}

/* The orders of one function on one operand share a kernel. Returns the last one that it took. */
static ag_value add_library_kernel(translator *t, ag_value v) {
    const ag_instruction *code = t->p->code.at;
    ag_value last = v;
    while (t->next[last] != AG_NO_VALUE && is_higher_order_of(&code[t->next[last]], &code[last]))
        last = t->next[last];
    const ag_instruction *in = &code[last];
    int value[AG_MOST_ARGUMENTS], result = ag_result_argument(in),
                                  inputs = ag_info_of(in)->operands;
    for (int k = 0; k < result; k++)
        value[k] = k < inputs ? operand_for(t, in, in->operand[k]) : AG_NO_VALUE;
    for (; v != last; v = t->next[v]) value[result - in->order + code[v].order] = v;
    value[result] = last;
    if (ag_is_heavy(in) && in->extent == AG_PER_ELEMENT) t->cost += HEAVY_COST;
    add(t, (ag_tile_instruction){AG_COMPUTE, in->dtype, in->extent == AG_PER_ROW, inputs,
                                 result + 1 - inputs, .value = value,
                                 .kernel = ag_kernel_of(t->p, in)});
    return last;
}

static void add_native_kernel(translator *t, ag_value first, int *value) {
    const ag_staging *own = &t->staging[first];
    int inputs = 0, count, stamp = t->code.count + 2;
    for (ag_value v = first; v != AG_NO_VALUE; v = t->next[v]) {
        const ag_instruction *in = &t->p->code.at[v];
        t->cost += NATIVE_COST;
        for (int k = 0; k < ag_info_of(in)->operands; k++) {
            ag_value x = in->operand[k];
            bool inside = t->staging[x].kernel && t->staging[x].stage == own->stage;
            if (inside || t->p->code.at[x].opcode == AG_OP_CONSTANT || t->read_by[x] == stamp)
                continue;
            value[inputs++] = operand_for(t, in, x);
            t->read_by[x] = stamp;
        }
    }
    count = inputs;
    for (ag_value v = first; v != AG_NO_VALUE; v = t->next[v])
        if (t->staging[v].leaves_kernel) value[count++] = v;
    add(t, (ag_tile_instruction){AG_COMPUTE_NATIVE, ag_dtype_of_kernel(own->kernel),
                                 t->p->code.at[first].extent == AG_PER_ROW, inputs, count - inputs,
                                 .value = value});
}

static bool is_in_place(const ag_program *p, const ag_instruction *in) {
    return in->opcode == AG_OP_STORE && p->access.at[in->access].in_place;
}

static void add_stages(translator *t, int *scratch) {
    const ag_program *p = t->p;
    for (int stage = 0; stage < t->stages; stage++) {
        for (int kernel = 1; kernel <= AG_KERNELS_PER_STAGE; kernel++)
            if (*list_of(t, stage, kernel) != AG_NO_VALUE)
                add_native_kernel(t, *list_of(t, stage, kernel), scratch);
        for (ag_value v = *list_of(t, stage, AG_INTERPRETED); v != AG_NO_VALUE; v = t->next[v]) {
            const ag_instruction *in = &p->code.at[v];
            if (ag_is_elementwise_opcode(in))
                v = add_library_kernel(t, v);
            else if (!ag_is_read_on_demand(p, in) && !is_in_place(p, in))
                add_action(t, v);
        }
    }
    /* These come last, since a load on demand may be of the memory that they overwrite. */
    for (const ag_instruction *in = p->code.at; in < p->code.at + p->code.count; in++)
        if (is_in_place(p, in) && p->code.at[in->operand[0]].opcode == AG_OP_LOAD)
            operand_for(t, in, in->operand[0]);
    for (ag_value v = 0; v < p->code.count; v++)
        if (is_in_place(p, &p->code.at[v])) add_action(t, v);
}

static bool translate(translator *t, bool native) {
    int32_t count = t->p->code.count;
    t->staging = ag_allocate_zeroed(t->scratch, count, sizeof *t->staging);
    if (!t->staging) return false;
    t->stages = ag_find_stages(t->p, native, t->staging);
    int lists = t->stages * (1 + AG_KERNELS_PER_STAGE);
    t->first = ag_allocate_zeroed(t->scratch, lists + 3L * count, sizeof(ag_value));
    if (!t->first) return false;
    t->next = t->first + lists;
    t->read_by = t->next + count;
    for (int k = 0; k < lists; k++) t->first[k] = AG_NO_VALUE;
    for (ag_value v = count - 1; v >= 0; v--) {
        ag_value *list = list_of(t, t->staging[v].stage, t->staging[v].kernel);
        t->next[v] = *list;
        *list = v;
    }
    add_stages(t, t->read_by + count);
    if (t->failed) return false;
    t->code.count = ag_join_neighbours(t->code.at, t->code.count, t->p->rank, t->scratch);
    /* From here on, only the order of shared writes matters. */
    for (int i = 0; t->code.at && i < t->code.count; i++)
        if (t->code.at[i].action == AG_READ) t->code.at[i].access.shared = 0;
    return t->code.count >= 0;
}

const ag_loop *ag_translate_loop(const ag_program *program, ag_module *module,
                                 ag_bump_allocator kept) {
    translator t = {program, module->scratch, kept, .values = program->code.count};
    if (!translate(&t, module->assembler.target)) return NULL;
    ag_tile_program tiled = {program->rank,
                             program->row_rank,
                             program->shape,
                             t.code.at,
                             t.code.count,
                             t.values,
                             ag_ceil_div(t.cost, COST_UNIT),
                             ag_allocate(t.scratch, t.values, sizeof(ag_walk))};
    void *memory = tiled.placed ? ag_allocate(kept, 1, ag_loop_bytes(&tiled)) : NULL;
    ag_loop *loop = memory ? ag_loop_schedule(&tiled, memory) : NULL;
    ag_staged_loop staged = {program, t.staging, t.first, t.next, t.stages, tiled.placed, loop};
    return loop && ag_compile_stages(&staged, module) ? loop : NULL;
}
