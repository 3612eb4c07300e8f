/* Divides the program of a step among the three kernels of its loop; see recurrence.h. */
#include "backend/native/recurrence_parts.h"

/* A loop of fewer steps cannot fill a vector with them. */
#define FEWEST_STEPS 4
/* A kernel of its own must take so many instructions from the loop, beside those that it adds. */
#define LEAST_GAIN 8
#define DIVISION_WEIGHT 10

static ag_step_role role_of(const ag_recurrence_source *s, const ag_instruction *in) {
    if (in->opcode == AG_OP_CONSTANT) return AG_STEP_CONSTANT;
    if (in->opcode == AG_OP_PACK) return AG_READS_TABLE;
    if (in->opcode != AG_OP_LOAD && in->opcode != AG_OP_STORE) return AG_STEP_ARITHMETIC;
    int k = s->step->access.at[in->access].memory.at.base - AG_BASE_INPUTS;
    if (in->opcode == AG_OP_LOAD)
        return k < s->carried                ? AG_READS_STATE
               : k < s->carried + s->scanned ? AG_READS_SLICE
                                             : AG_READS_PARAMETER;
    k -= s->inputs;
    return k >= s->carried ? AG_WRITES_OUTPUT : s->summed[k] ? AG_WRITES_TERM : AG_WRITES_STATE;
}

static bool is_supported(const ag_program *p, ag_value v, bool is_one_vector) {
    const ag_instruction *in = &p->code.at[v];
    ag_operands x = ag_operands_of(p, v);
    switch (in->opcode) {
    case AG_OP_PACK:
        for (int k = 0; k < x.count; k++)
            if (p->code.at[x.at[k]].opcode != AG_OP_CONSTANT) return false;
        return true;
    case AG_OP_LOAD:
    case AG_OP_STORE: return p->access.at[in->access].memory.at.base >= AG_BASE_INPUTS;
    case AG_OP_LANE: return is_one_vector;
    case AG_OP_REDUCE_ROWS: return in->rule == AG_SUM;
    default: return in->opcode == AG_OP_CONSTANT || ag_info_of(in)->kind == AG_KIND_PRIMITIVE;
    }
}

/* A sum over the lanes can wait until after the loop if only linear ops lead from it to a term. */
static bool passes_share(const ag_instruction *in, const ag_step_note *note, ag_value v) {
    bool first = note[in->operand[0]].is_share, second = note[in->operand[1]].is_share;
    if (in->opcode == AG_OP_STORE)
        return note[v].role == AG_WRITES_TERM && in->extent == AG_UNIFORM;
    if (in->extent != AG_UNIFORM) return false;
    if (in->opcode == AG_OP_MUL || ag_is_careful_product(in)) return first != second;
    if (in->opcode == AG_OP_DIV) return !second;
    return in->opcode == AG_OP_ADD || in->opcode == AG_OP_SUB || in->opcode == AG_OP_NEG;
}

static bool find_dependences(const ag_recurrence_source *source, ag_step_note *note,
                             bool is_one_vector) {
    const ag_program *p = source->step;
    for (ag_value v = 0; v < p->code.count; v++) {
        const ag_instruction *in = &p->code.at[v];
        ag_step_note *own = &note[v];
        if (!is_supported(p, v, is_one_vector)) return false;
        own->role = role_of(source, in);
        own->on_state = own->role == AG_READS_STATE;
        for (int k = 0; k < ag_info_of(in)->operands; k++) {
            own->on_state |= note[in->operand[k]].on_state;
            own->is_share |= note[in->operand[k]].is_share;
        }
        if (own->is_share && !passes_share(in, note, v)) return false;
        own->is_share |= in->opcode == AG_OP_REDUCE_ROWS;
    }
    for (ag_value v = p->code.count - 1; v >= 0; v--) {
        const ag_instruction *in = &p->code.at[v];
        note[v].feeds_state |= note[v].role == AG_WRITES_STATE || note[v].role == AG_READS_STATE;
        for (int k = 0; k < ag_info_of(in)->operands; k++)
            note[in->operand[k]].feeds_state |= note[v].feeds_state;
    }
    return true;
}

static ag_part best_part(const ag_step_note *note) {
    if (note->role == AG_WRITES_STATE) return AG_DURING;
    if (note->role == AG_WRITES_TERM) return AG_AFTER;
    return !note->on_state ? AG_BEFORE : note->feeds_state ? AG_DURING : AG_AFTER;
}

/* Assigns the parts, of which only those that are `used` get instructions. Sets what each would
 * save the loop. The first also shortens its chains, so its rows are not held against it. */
static void assign(const ag_program *p, ag_step_note *note, const bool *used, int64_t *gain) {
    for (ag_value v = 0; v < p->code.count; v++) {
        const ag_instruction *in = &p->code.at[v];
        ag_part part =
            note[v].role == AG_WRITES_OUTPUT ? note[in->operand[0]].part : best_part(&note[v]);
        note[v].part = part = used[part] ? part : AG_DURING;
        note[v].crosses = false;
        note[v].is_direct = note[v].role == AG_READS_SLICE
                                ? part == AG_DURING || !in->guarded
                                : note[v].role == AG_WRITES_OUTPUT && part == AG_DURING;
        if (note[v].role == AG_STEP_ARITHMETIC || note[v].role == AG_WRITES_TERM)
            gain[part] += in->opcode == AG_OP_DIV || in->opcode == AG_OP_SQRT ? DIVISION_WEIGHT : 1;
        for (int k = 0; k < ag_info_of(in)->operands; k++) {
            ag_step_note *x = &note[in->operand[k]];
            x->is_direct &= part == AG_DURING;
            if (x->part == part || x->crosses ||
                (x->role != AG_STEP_ARITHMETIC && x->role != AG_READS_STATE))
                continue;
            x->crosses = true;
            gain[AG_AFTER] -= 2L * (x->part == AG_DURING);
        }
    }
}

ag_step_note *ag_divide_step(const ag_recurrence_source *source, int vector_lanes,
                             ag_bump_allocator memory) {
    const ag_program *p = source->step;
    ag_step_note *note = ag_allocate_zeroed(memory, p->code.count, sizeof *note);
    bool has_lanes = p->shape[0] > 1;
    if (!note || !find_dependences(source, note, p->shape[0] <= vector_lanes)) return NULL;
    bool divides = !has_lanes && !source->stops && source->most_steps >= FEWEST_STEPS;
    bool used[AG_PARTS] = {divides, true, divides};
    int64_t gain[AG_PARTS] = {0};
    assign(p, note, used, gain);
    for (ag_part part = 0; part < AG_PARTS; part++) used[part] = gain[part] >= LEAST_GAIN;
    assign(p, note, used, gain);
    return note;
}
