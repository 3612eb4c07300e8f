/* What each opcode is: its row of the table, and the kernel that gives it its meaning. */
#include "ir/program.h"

#define INFO(name, text, operands, has, kind)                                                      \
    [AG_OP_##name] = {text, operands, AG_HAS_##has, AG_KIND_##kind},
const ag_opcode_info ag_opcodes[] = {AG_OPCODES(INFO)};

ag_kernel *ag_kernel_of(const ag_program *p, const ag_instruction *in) {
    ag_dtype to = in->dtype, from = p->code.at[in->operand[0]].dtype;
    switch (in->opcode) {
    case AG_OP_ADD:
    case AG_OP_OR: return ag_binary_kernel(AG_RULE_add, to);
    case AG_OP_SUB: return ag_binary_kernel(AG_RULE_sub, to);
    case AG_OP_MUL:
    case AG_OP_AND: return ag_binary_kernel(AG_RULE_mul, to);
    case AG_OP_DIV: return ag_binary_kernel(AG_RULE_div, to);
    case AG_OP_CHAIN: return ag_binary_kernel(AG_RULE_chain, to);
    case AG_OP_CARRY: return ag_binary_kernel(AG_RULE_carry, to);
    case AG_OP_NEG: return ag_unary_kernel(AG_RULE_neg, to);
    case AG_OP_ABS: return ag_unary_kernel(AG_RULE_abs, to);
    case AG_OP_SQRT: return ag_unary_kernel(AG_RULE_sqrt, to);
    case AG_OP_FLOOR: return ag_unary_kernel(AG_RULE_floor, to);
    case AG_OP_CEIL: return ag_unary_kernel(AG_RULE_ceil, to);
    case AG_OP_ROUND: return ag_unary_kernel(AG_RULE_round, to);
    case AG_OP_EQ: return ag_comparison_kernel(AG_RULE_eq, from);
    case AG_OP_NE: return ag_comparison_kernel(AG_RULE_ne, from);
    case AG_OP_LT: return ag_comparison_kernel(AG_RULE_lt, from);
    case AG_OP_LE: return ag_comparison_kernel(AG_RULE_le, from);
    case AG_OP_SELECT: return ag_where_kernel(to);
    case AG_OP_CAST: return ag_cast_kernel(from, to);
    case AG_OP_CONJ: return ag_conj_kernel(from);
    case AG_OP_IMAG: return ag_imag_kernel(from);
    case AG_OP_COMPLEX: return ag_complex_kernel(to);
    case AG_OP_UNARY: return ag_jet_kernel(in->rule, in->order, to);
    case AG_OP_BINARY: return ag_binary_kernel(in->rule, to);
    case AG_OP_PARTIAL: return ag_binary_dual_kernel(in->rule, to);
    default: return ag_info_of(in)->has == AG_HAS_CALLBACK ? p->callback.at[in->callback] : NULL;
    }
}

#define IS_LIGHT false
#define IS_HEAVY true
#define WEIGHT(name, weight, ...) [AG_RULE_##name] = IS_##weight,

bool ag_is_heavy(const ag_instruction *in) {
    static const bool unary[] = {AG_UNARY_RULES(WEIGHT)}, binary[] = {AG_BINARY_RULES(WEIGHT)};
    if (ag_info_of(in)->has == AG_HAS_CALLBACK) return true;
    if (in->opcode == AG_OP_UNARY) return unary[in->rule];
    return (in->opcode == AG_OP_BINARY || in->opcode == AG_OP_PARTIAL) && binary[in->rule];
}
