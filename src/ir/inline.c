/* Copies a finished program, with the formulas of functions in the place of their calls. */
#include "ir/rules.h"

static ag_value copy_of(ag_builder *b, const ag_program *p, ag_value v, const ag_value *copy,
                        ag_value *lanes) {
    ag_instruction in = p->code.at[v];
    ag_operands x = ag_operands_of(p, v);
    in.guarded = false;
    for (int k = 0; k < x.count; k++)
        (in.opcode == AG_OP_PACK ? lanes : in.operand)[k] = copy[x.at[k]];
    switch (ag_info_of(&in)->has) {
    case AG_HAS_NUMBER: return ag_emit_element(b, in.dtype, p->number.at[in.number].bytes);
    case AG_HAS_ACCESS: return ag_emit_access(b, in, &p->access.at[in.access]);
    case AG_HAS_LIST: return ag_emit_pack(b, lanes);
    default:
        return ag_info_of(&in)->kind == AG_KIND_FUNCTION ? ag_emit_rule(b, in) : ag_emit_raw(b, in);
    }
}

const ag_program *ag_inline_functions(const ag_program *p, const bool *chosen,
                                      ag_bump_allocator memory) {
    ag_builder b;
    ag_value *copy = ag_allocate(memory, p->code.count, sizeof *copy);
    ag_value *lanes = ag_allocate(memory, p->list.count ? ag_loop_elements(p) : 1, sizeof *lanes);
    if (!copy || !lanes || !ag_builder_begin(&b, memory, p->rank, p->shape)) return NULL;
    b.program.row_rank = p->row_rank;
    b.program.speculative = p->speculative;
    b.program.array = p->array;
    b.program.callback = p->callback;
    for (ag_value v = 0; v < p->code.count && !b.failed; v++) {
        b.expands = !chosen || chosen[v] ? AG_EXPAND_FUNCTIONS : AG_KEEP_RULES;
        copy[v] = copy_of(&b, p, v, copy, lanes);
        if (p->code.at[v].guarded) ag_guard(&b, copy[v]);
    }
    if (b.failed || !ag_drop_dead_code(&b.program, memory) ||
        (p->speculative && !ag_place_guards(&b.program, memory)))
        return NULL;
    return ag_allocate_copy(memory, &b.program, sizeof b.program);
}
