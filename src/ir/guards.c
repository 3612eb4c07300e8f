/* The guards of a speculative program.
 *
 * A plain product in the place of a chain is wrong only where it gives NaN. That NaN spreads
 * through sums and products, so it is enough to look where a suspect value leaves them: at a store,
 * or at an instruction that could turn it into a number. */
#include "ir/program.h"

/* Whether the value is never finite unless operand k is. */
static bool spreads(const ag_instruction *in, int k) {
    switch (in->opcode) {
    case AG_OP_ADD:
    case AG_OP_SUB:
    case AG_OP_MUL:
    case AG_OP_CHAIN:
    case AG_OP_CARRY:
    case AG_OP_NEG:
    case AG_OP_ABS:
    case AG_OP_SQRT:
    case AG_OP_PACK:
    case AG_OP_REDUCE_ROWS: return true;
    case AG_OP_DIV: return k == 0;
    default: return false;
    }
}

/* Whether a wrong operand k shows in the value, if that uses it at all. */
static bool passes_on(const ag_instruction *in, int k) {
    return spreads(in, k) || in->opcode == AG_OP_LANE || (in->opcode == AG_OP_SELECT && k > 0);
}

static void guard_suspects(ag_program *p, bool *suspect) {
    for (ag_value v = 0; v < p->code.count; v++) {
        const ag_instruction *in = &p->code.at[v];
        ag_operands x = ag_operands_of(p, v);
        suspect[v] = ag_is_careful_product(in);
        for (int k = 0; k < x.count; k++) {
            if (!suspect[x.at[k]]) continue;
            if (passes_on(in, k))
                suspect[v] = true;
            else
                p->code.at[x.at[k]].guarded = true;
        }
    }
}

static void drop_implied_guards(ag_program *p, bool *implied) {
    for (ag_value v = p->code.count - 1; v >= 0; v--) {
        ag_instruction *in = &p->code.at[v];
        ag_operands x = ag_operands_of(p, v);
        if (!in->guarded && !implied[v]) continue;
        for (int k = 0; k < x.count; k++) implied[x.at[k]] |= spreads(in, k);
        in->guarded = !implied[v];
    }
}

bool ag_place_guards(ag_program *p, ag_bump_allocator memory) {
    bool *flags = ag_allocate_zeroed(memory, p->code.count, 2 * sizeof *flags);
    if (!flags) return false;
    guard_suspects(p, flags);
    drop_implied_guards(p, flags + p->code.count);
    return true;
}
