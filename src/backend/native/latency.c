/* Orders the body of a loop that waits for its own results.
 *
 * order.c finishes one chain before it starts the next, and a processor does not look far enough
 * ahead to overlap long ones. Here each instruction that leads to the next round goes as late as it
 * can without delaying that, so chains that run side by side also stand side by side. Any other
 * goes right after its operands. */
#include "backend/native/machine_code.h"

#include <stdlib.h>

/* With more instructions for each cycle of the longest chain, it is they that take the time. */
#define MOST_INSTRUCTIONS_IN_CYCLE 3

typedef struct {
    int32_t lead; /* the cycles from its start to the end of the round */
    ag_value v;
} timed;

static int32_t cycles(const ag_instruction *in) {
    switch (in->opcode) {
    case AG_OP_SQRT: return 20;
    case AG_OP_DIV: return 13;
    case AG_OP_FUSED: return 4;
    case AG_OP_MUL:
    case AG_OP_CHAIN: return 3;
    default: return 2;
    }
}

static int by_start(const void *first, const void *second) {
    const timed *a = first, *b = second;
    return a->lead != b->lead ? b->lead - a->lead : a->v - b->v;
}

/* Gives the cycles of the longest chain. A lead of 0 means that it is on none. */
static int32_t find_leads(const ag_program *p, int base, timed *time) {
    int32_t longest = 0;
    for (ag_value v = p->code.count - 1; v >= 0; v--) {
        const ag_instruction *in = &p->code.at[v];
        time[v].v = v;
        if (time[v].lead ||
            (in->opcode == AG_OP_STORE && p->access.at[in->access].memory.at.base == base))
            time[v].lead += cycles(in);
        for (int k = 0; k < ag_info_of(in)->operands; k++) {
            timed *x = &time[in->operand[k]];
            x->lead = (int32_t)ag_max64(x->lead, time[v].lead);
        }
        longest = (int32_t)ag_max64(longest, time[v].lead);
    }
    return longest;
}

bool ag_order_for_latency(ag_program *p, int base, ag_bump_allocator memory) {
    int32_t count = p->code.count, instructions = 0;
    timed *time = ag_allocate_zeroed(memory, count, sizeof *time);
    ag_value *renamed = ag_allocate(memory, count, sizeof *renamed);
    const ag_instruction *old = ag_allocate_copy(memory, p->code.at, sizeof *old * (size_t)count);
    if (!time || !renamed || !old) return false;
    int32_t longest = find_leads(p, base, time);
    for (ag_value v = 0; v < count; v++) {
        int operands = ag_info_of(&old[v])->operands;
        instructions += operands > 0;
        if (operands && time[v].lead) continue;
        time[v].lead = longest;
        for (int k = 0; k < operands; k++)
            time[v].lead = (int32_t)ag_min64(time[v].lead, time[old[v].operand[k]].lead);
    }
    if (instructions > MOST_INSTRUCTIONS_IN_CYCLE * longest)
        return ag_order_for_registers(p, memory);
    qsort(time, (size_t)count, sizeof *time, by_start);
    for (ag_value v = 0; v < count; v++) {
        ag_instruction *in = &p->code.at[renamed[time[v].v] = v];
        *in = old[time[v].v];
        for (int k = 0; k < ag_info_of(in)->operands; k++) in->operand[k] = renamed[in->operand[k]];
    }
    return true;
}
