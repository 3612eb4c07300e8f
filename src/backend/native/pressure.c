/* Register pressure: how many registers some code keeps busy. A function need not save those that
 * it leaves alone, and a loop can keep its constants in them. */
#include "backend/native/machine_code.h"

/* Besides its live operands, an instruction may take a register for its result. The three operands
 * and that result must always fit, even in the careful version of the code. */
enum { FOR_RESULT = 1, LEAST_WORKING = 4 };

/* A body with so many loads, and so few other instructions, waits for the loads. */
enum { MANY_LOADS = 8, INSTRUCTIONS_PER_LOAD = 4 };

typedef struct {
    bool *used; /* each virtual register; NULL without memory */
    int32_t invariants, most_others;
} pressure;

static bool is_invariant(const ag_machine_instruction *in, bool loops) {
    return loops && in->role == AG_NAME_MEMORY && !in->memory.indexed;
}

/* Going backwards, a value is live from its last use to its definition. */
static pressure measure(ag_assembler *a, const ag_machine_code *code, bool loops) {
    pressure p = {.used = ag_allocate_zeroed(a->scratch, code->count, sizeof *p.used)};
    a->failed = a->failed || !p.used;
    for (int32_t at = code->count - 1, live = 0; at >= 0 && p.used; at--) {
        const ag_machine_instruction *in = &code->at[at];
        live -= p.used[at] && !is_invariant(in, loops);
        for (int k = 0; k < in->operands; k++) {
            int32_t x = in->operand[k];
            if (!p.used[x]) ++*(is_invariant(&code->at[x], loops) ? &p.invariants : &live);
            p.used[x] = true;
        }
        if (live > p.most_others) p.most_others = live;
    }
    return p;
}

int ag_vectors_wanted(ag_assembler *a, const ag_machine_code *code, bool loops) {
    pressure p = measure(a, code, loops);
    return (int)ag_min64(a->target->vectors, p.invariants + p.most_others + FOR_RESULT);
}

static bool is_stored(const ag_assembler *a, const ag_machine_code *body,
                      ag_machine_operand memory) {
    if (memory.splat) memory.offset -= memory.offset % a->target->vector_bytes;
    for (const ag_machine_instruction *in = body->at; in < body->at + body->count; in++)
        if (in->role == AG_STORE_REGISTER && ag_same_address(in->memory, memory)) return true;
    return false;
}

static bool is_bound_by_loads(const ag_machine_code *body) {
    int loads = 0;
    for (const ag_machine_instruction *in = body->at; in < body->at + body->count; in++)
        loads += in->role == AG_NAME_MEMORY && in->memory.indexed;
    return loads >= MANY_LOADS && loads * INSTRUCTIONS_PER_LOAD >= body->count;
}

/* What arithmetic can read in place costs no instruction, and stays in memory, unless the loop is
 * short of loads. */
void ag_hoist_more_invariants(ag_assembler *a, const ag_machine_code *body, ag_invariants *held) {
    pressure p = measure(a, body, true);
    int64_t spare = a->target->vectors - ag_max64(p.most_others + FOR_RESULT, LEAST_WORKING);
    bool all = is_bound_by_loads(body);
    if (spare < held->count + p.invariants) spare -= 2; /* for loading those that are left over */
    for (int32_t v = 0; v < body->count && held->count < spare && p.used; v++) {
        const ag_machine_instruction *in = &body->at[v];
        if (!p.used[v] || !is_invariant(in, true) ||
            (!all && a->target->takes_memory(a, AG_MACHINE_ADD, in->memory)) ||
            is_stored(a, body, in->memory))
            continue;
        a->target->move(a, held->count, in->memory);
        held->at[held->count++] = in->memory;
    }
}

ag_invariants ag_hoist_invariants(ag_assembler *a, const ag_machine_code *body, int totals) {
    ag_invariants hoisted = {.totals = totals, .count = totals};
    ag_hoist_more_invariants(a, body, &hoisted);
    return hoisted;
}
