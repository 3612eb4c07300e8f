/* Copies one part of a loop's step into the program of a kernel; see recurrence.h. */
#include "backend/native/recurrence_parts.h"
#include "ir/build.h"

typedef struct {
    const ag_step_layout *step;
    ag_part part;
    ag_builder b;
    ag_value *copy; /* of each value of the step, or AG_NO_VALUE */
} kernel_builder;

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
    const ag_instruction *in = &k->step->p->code.at[v];
    const ag_step_note *note = &k->step->note[v];
    if (k->copy[v] != AG_NO_VALUE) return k->copy[v];
    if (note->role == AG_STEP_CONSTANT)
        return k->copy[v] =
                   ag_emit_element(&k->b, in->dtype, k->step->p->number.at[in->number].bytes);
    bool has_crossed = note->crosses && note->part != k->part;
    return k->copy[v] = load(k, in->dtype, has_crossed ? k->step->row[v] : k->step->memory[v]);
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
    const ag_program *p = k->step->p;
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
    ag_instruction in = k->step->p->code.at[v];
    if (in.opcode == AG_OP_REDUCE_ROWS) return value_of(k, in.operand[0]);
    ag_value quicker = extreme(k, &in);
    if (quicker != AG_NO_VALUE) return quicker;
    bool adds_share =
        k->step->note[v].is_share && (in.opcode == AG_OP_ADD || in.opcode == AG_OP_SUB);
    for (int j = 0; j < ag_info_of(&in)->operands; j++) {
        bool is_shared_out = adds_share && !k->step->note[in.operand[j]].is_share;
        in.operand[j] = value_of(k, in.operand[j]);
        if (is_shared_out)
            in.operand[j] =
                ag_emit2(&k->b, AG_OP_MUL, in.operand[j],
                         ag_emit_number(&k->b, in.dtype, 1 / (double)k->step->p->shape[0]));
    }
    in.guarded = false;
    return ag_emit_raw(&k->b, in);
}

static void add_term(kernel_builder *k, ag_value term, ag_walk sum) {
    ag_dtype dtype = ag_instruction_of(&k->b, term)->dtype;
    if (k->part == AG_AFTER)
        term = ag_emit(&k->b, AG_OP_SELECT, load(k, AG_BOOL, k->step->mask), term,
                       ag_emit_number(&k->b, dtype, 0));
    store(k, ag_emit2(&k->b, AG_OP_ADD, load(k, dtype, sum), term), sum);
}

static void copy_instruction(kernel_builder *k, ag_value v) {
    const ag_instruction *in = &k->step->p->code.at[v];
    const ag_step_note *note = &k->step->note[v];
    if (note->role == AG_WRITES_TERM)
        add_term(k, value_of(k, in->operand[0]), k->step->memory[v]);
    else if (in->opcode == AG_OP_STORE)
        store(k, value_of(k, in->operand[0]), k->step->memory[v]);
    else if (note->role == AG_STEP_ARITHMETIC)
        k->copy[v] = computed(k, v);
    if (note->crosses) store(k, value_of(k, v), k->step->row[v]);
    if (in->guarded) ag_guard(&k->b, value_of(k, v));
}

bool ag_outline_part(const ag_step_layout *step, ag_part part, ag_bump_allocator memory,
                     ag_program *kernel) {
    static const int64_t any_length = 1;
    kernel_builder k = {step, part,
                        .copy = ag_allocate(memory, step->p->code.count, sizeof *k.copy)};
    if (!k.copy || !ag_builder_begin(&k.b, memory, 1, &any_length)) return false;
    k.b.program.speculative = true;
    for (ag_value v = 0; v < step->p->code.count; v++) {
        k.copy[v] = AG_NO_VALUE;
        if (step->note[v].part == part) copy_instruction(&k, v);
    }
    *kernel = k.b.program;
    return !k.b.failed && ag_drop_dead_code(kernel, memory);
}
