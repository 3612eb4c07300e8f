/* Dead code elimination: removes the instructions of a program whose values nothing needs. */
#include "ir/program.h"

bool ag_drop_dead_code(ag_program *p, ag_bump_allocator memory) {
    /* First whether a value is live, and then its new number. */
    ag_value *renamed = ag_allocate_zeroed(memory, p->code.count, sizeof *renamed), count = 0;
    if (!renamed) return false;
    for (ag_value v = p->code.count - 1; v >= 0; v--) {
        const ag_instruction *in = &p->code.at[v];
        renamed[v] |= in->guarded || ag_info_of(in)->kind == AG_KIND_SINK;
        ag_operands x = ag_operands_of(p, v);
        for (int k = 0; renamed[v] && k < x.count; k++) renamed[x.at[k]] = true;
    }
    for (ag_value v = 0; v < p->code.count; v++) {
        if (!renamed[v]) continue;
        ag_operands x = ag_operands_of(p, v);
        for (int k = 0; k < x.count; k++) x.at[k] = renamed[x.at[k]];
        p->code.at[count] = p->code.at[v];
        renamed[v] = count++;
    }
    p->code.count = count;
    return true;
}
