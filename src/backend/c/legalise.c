/* Implements legalise.h by copying a program twice: first to expand the rules that are left, which
 * may give more complex arithmetic, and then to take complex numbers apart. */
#include "backend/c/legalise.h"

#include "ir/rules.h"

static ag_value where(ag_builder *b, ag_value mask, ag_value x, ag_value y) {
    return ag_emit(b, AG_OP_SELECT, mask, x, y);
}

static ag_value on_integers(ag_builder *b, ag_instruction in) {
    ag_value x = in.operand[0], y = in.operand[1], zero = ag_emit_number(b, AG_I64, 0);
    switch (in.opcode) {
    case AG_OP_NEG: return ag_emit2(b, AG_OP_SUB, zero, x);
    case AG_OP_ABS:
        return where(b, ag_emit2(b, AG_OP_LT, x, zero), ag_emit2(b, AG_OP_SUB, zero, x), x);
    case AG_OP_FLOOR:
    case AG_OP_CEIL:
    case AG_OP_ROUND: return x;
    case AG_OP_UNARY: return in.rule == AG_RULE_trunc ? x : ag_emit_derivative(b, in.rule, 0, x);
    case AG_OP_BINARY: break;
    default: return ag_emit_elementwise(b, in);
    }
    if (in.rule == AG_RULE_maximum) return where(b, ag_emit2(b, AG_OP_LT, x, y), y, x);
    if (in.rule == AG_RULE_minimum) return where(b, ag_emit2(b, AG_OP_LT, x, y), x, y);
    bool has_sign_of_divisor = in.rule == AG_RULE_remainder;
    in.rule = AG_RULE_fmod;
    ag_value rest = ag_emit_elementwise(b, in);
    if (!has_sign_of_divisor) return rest;
    ag_value is_opposite =
        where(b, ag_emit2(b, AG_OP_LT, y, zero), ag_emit2(b, AG_OP_LT, zero, rest),
              ag_emit2(b, AG_OP_LT, rest, zero));
    return where(b, is_opposite, ag_emit2(b, AG_OP_ADD, rest, y), rest);
}

static ag_value expanded(ag_builder *b, ag_instruction in) {
    ag_value x = in.operand[0];
    ag_dtype from = ag_instruction_of(b, x)->dtype;
    if (in.dtype == AG_I64) return on_integers(b, in);
    if (in.opcode == AG_OP_CAST && in.dtype == AG_BOOL && from != AG_BOOL)
        return ag_emit2(b, AG_OP_NE, x, ag_emit_number(b, from, 0));
    if (in.opcode != AG_OP_UNARY) return ag_emit_elementwise(b, in);
    ag_value y = ag_emit_derivative(b, in.rule, in.order, x);
    /* A real derivative is left over only if its formula would hide a NaN. */
    bool hides_nan = in.order && ag_is_real_float(in.dtype);
    return hides_nan ? where(b, ag_emit2(b, AG_OP_NE, x, x), x, y) : y;
}

/* What is done last, since formulas may give it. */
static ag_value spelled_out(ag_builder *b, ag_instruction in) {
    ag_value x = in.operand[0];
    bool compares = in.opcode >= AG_OP_EQ && in.opcode <= AG_OP_LE;
    /* Compilers warn if an integer is compared with itself. */
    if (compares && x == in.operand[1] && !ag_is_floating(ag_instruction_of(b, x)->dtype))
        return ag_emit_number(b, AG_BOOL, in.opcode == AG_OP_EQ || in.opcode == AG_OP_LE);
    if (in.opcode == AG_OP_UNARY && in.rule == AG_RULE_exp10)
        in = (ag_instruction){AG_OP_BINARY, in.dtype, .rule = AG_RULE_pow,
                              .operand = {ag_emit_number(b, in.dtype, 10), x}};
    return ag_emit_elementwise(b, in);
}

/* An instruction that is not elementwise: all of it if `part` is negative, and else that part of a
 * complex one. */
static ag_value copy_part(ag_builder *b, const ag_program *p, ag_instruction in, int part) {
    ag_dtype real = ag_real_dtype(in.dtype);
    int64_t skipped = part > 0 ? ag_dtype_size(real) : 0;
    if (part >= 0) in.dtype = real;
    if (in.opcode == AG_OP_CONSTANT)
        return ag_emit_element(b, in.dtype, p->number.at[in.number].bytes + skipped);
    if (ag_info_of(&in)->has != AG_HAS_ACCESS) return ag_emit_raw(b, in);
    ag_access access = p->access.at[in.access];
    access.memory.at.offset += skipped;
    if (part >= 0 && access.memory.stride) {
        int64_t *doubled = ag_allocate(b->memory, p->rank, sizeof *doubled);
        for (int d = 0; doubled && d < p->rank; d++) doubled[d] = 2 * access.memory.stride[d];
        b->failed = b->failed || !doubled;
        access.memory.stride = doubled;
    }
    return ag_emit_access(b, in, &access);
}

static ag_c_pair copy_instruction(ag_builder *b, const ag_program *p, ag_value v,
                                  const ag_c_pair *copy, bool splits) {
    const ag_instruction *old = &p->code.at[v];
    ag_instruction in = *old;
    ag_c_pair x[3] = {{0}};
    int operands = ag_info_of(old)->operands;
    for (int k = 0; k < operands; k++) in.operand[k] = (x[k] = copy[old->operand[k]]).re;
    in.guarded = false;
    ag_dtype from = operands ? p->code.at[old->operand[0]].dtype : in.dtype;
    bool complex = splits && (ag_is_complex(in.dtype) || ag_is_complex(from));
    if (ag_is_elementwise_opcode(old))
        return complex ? ag_c_emit_complex(b, old, from, x)
                       : (ag_c_pair){splits ? spelled_out(b, in) : expanded(b, in), AG_NO_VALUE};
    if (!complex) return (ag_c_pair){copy_part(b, p, in, -1), AG_NO_VALUE};
    ag_value re = copy_part(b, p, in, 0);
    in.operand[0] = x[0].im;
    return (ag_c_pair){re, copy_part(b, p, in, 1)};
}

static bool copy_program(const ag_program *p, ag_bump_allocator memory, bool splits,
                         ag_program *result) {
    ag_builder b;
    ag_c_pair *copy = ag_allocate(memory, p->code.count, sizeof *copy);
    if (!copy || !ag_builder_begin(&b, memory, p->rank, p->shape)) return false;
    b.expands = AG_EXPAND_FORMULAS;
    b.program.row_rank = p->row_rank;
    b.program.speculative = p->speculative;
    for (ag_value v = 0; v < p->code.count && !b.failed; v++) {
        copy[v] = copy_instruction(&b, p, v, copy, splits);
        /* A negation that only a guard needs would be an instruction for nothing. */
        const ag_instruction *old = &p->code.at[v];
        if (old->guarded) ag_guard(&b, copy[old->opcode == AG_OP_NEG ? old->operand[0] : v].re);
    }
    bool done = !b.failed && ag_drop_dead_code(&b.program, memory);
    *result = b.program;
    return done;
}

bool ag_c_legalise(const ag_program *p, ag_bump_allocator memory, ag_program *legal) {
    ag_program without_rules;
    return copy_program(p, memory, false, &without_rules) &&
           copy_program(&without_rules, memory, true, legal) &&
           (!p->speculative || ag_place_guards(legal, memory));
}
