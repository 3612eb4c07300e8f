/* Implements the copier of copy.h, and with it the inlining of functions. */
#include "ir/copy.h"

#include "ir/rules.h"

bool ag_begin_copy(ag_copier *c, const ag_program *p, ag_bump_allocator memory) {
    c->from = p;
    c->copy = ag_allocate(memory, p->code.count, sizeof *c->copy);
    c->lanes = ag_allocate(memory, p->list.count ? ag_loop_elements(p) : 1, sizeof *c->lanes);
    if (!c->copy || !c->lanes || !ag_builder_begin(&c->b, memory, p->rank, p->shape)) return false;
    c->b.program.row_rank = p->row_rank;
    c->b.program.speculative = p->speculative;
    c->b.program.array = p->array;
    c->b.program.callback = p->callback;
    return true;
}

static ag_value copy_of(ag_copier *c, ag_value v) {
    const ag_program *p = c->from;
    ag_builder *b = &c->b;
    ag_instruction in = p->code.at[v];
    ag_operands x = ag_operands_of(p, v);
    in.guarded = false;
    for (int k = 0; k < x.count; k++)
        (in.opcode == AG_OP_PACK ? c->lanes : in.operand)[k] = c->copy[x.at[k]];
    switch (ag_info_of(&in)->has) {
    case AG_HAS_NUMBER: return ag_emit_element(b, in.dtype, p->number.at[in.number].bytes);
    case AG_HAS_ACCESS: return ag_emit_access(b, in, &p->access.at[in.access]);
    case AG_HAS_LIST: return ag_emit_pack(b, c->lanes);
    default:
        return ag_info_of(&in)->kind == AG_KIND_FUNCTION ? ag_emit_rule(b, in) : ag_emit_raw(b, in);
    }
}

void ag_copy_instruction(ag_copier *c, ag_value v) {
    c->copy[v] = copy_of(c, v);
    if (c->from->code.at[v].guarded) ag_guard(&c->b, c->copy[v]);
}

const ag_program *ag_inline_functions(const ag_program *p, const bool *chosen,
                                      ag_bump_allocator memory) {
    ag_copier c;
    if (!ag_begin_copy(&c, p, memory)) return NULL;
    for (ag_value v = 0; v < p->code.count && !c.b.failed; v++) {
        c.b.expands = !chosen || chosen[v] ? AG_EXPAND_FUNCTIONS : AG_KEEP_RULES;
        ag_copy_instruction(&c, v);
    }
    if (c.b.failed || !ag_drop_dead_code(&c.b.program, memory) ||
        (p->speculative && !ag_place_guards(&c.b.program, memory)))
        return NULL;
    return ag_allocate_copy(memory, &c.b.program, sizeof c.b.program);
}
