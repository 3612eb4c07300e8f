/* Elementwise instructions on their way into a program: constants are folded, zeros and ones drop
 * out, and negations move outwards to where a sum takes them up. */
#include "ir/build.h"

#include <math.h>

static double number_in(const ag_builder *b, ag_value v) {
    return ag_real_constant(&b->program, v);
}

/* What `v` is the negation of, or AG_NO_VALUE. */
static ag_value negated(const ag_builder *b, ag_value v) {
    const ag_instruction *in = ag_instruction_of(b, v);
    return in->opcode == AG_OP_NEG ? in->operand[0] : AG_NO_VALUE;
}

static ag_value negate(ag_builder *b, ag_value v) { return ag_emit1(b, AG_OP_NEG, v); }

/* x + -0 is x for every x, but -0 + 0 is 0. */
static bool adds_nothing(const ag_builder *b, double number) {
    return number == 0 && (b->any_zero || signbit(number));
}

static ag_value simpler_sum(ag_builder *b, ag_value x, ag_value y) {
    if (adds_nothing(b, number_in(b, x))) return y;
    if (adds_nothing(b, number_in(b, y))) return x;
    if (negated(b, y) != AG_NO_VALUE) return ag_emit2(b, AG_OP_SUB, x, negated(b, y));
    return negated(b, x) != AG_NO_VALUE ? ag_emit2(b, AG_OP_SUB, y, negated(b, x)) : AG_NO_VALUE;
}

static ag_value simpler_difference(ag_builder *b, ag_value x, ag_value y) {
    if (adds_nothing(b, -number_in(b, y))) return x;
    if (adds_nothing(b, number_in(b, x))) return negate(b, y);
    if (negated(b, y) != AG_NO_VALUE) return ag_emit2(b, AG_OP_ADD, x, negated(b, y));
    if (negated(b, x) == AG_NO_VALUE || !b->any_zero) return AG_NO_VALUE;
    return negate(b, ag_emit2(b, AG_OP_ADD, negated(b, x), y));
}

/* A small power of two scales a number exactly. */
static bool is_doubling(double number) {
    int exponent = 0;
    return fabs(frexp(number, &exponent)) == 0.5 && exponent >= 2 && exponent <= 8;
}

/* a (c z) as (a c) z, if one of the two constants is a doubling, and the other keeps its range. */
static ag_value merged_multiple(ag_builder *b, ag_value x, ag_value y) {
    const ag_instruction *inner = ag_instruction_of(b, y);
    if (inner->opcode != AG_OP_MUL) return AG_NO_VALUE;
    double a = number_in(b, x), c = number_in(b, inner->operand[0]);
    ag_value z = inner->operand[1];
    if (!(is_doubling(a) || is_doubling(c)) || !(fabs(a * c) < 0x1p30)) return AG_NO_VALUE;
    return ag_emit2(b, AG_OP_MUL, ag_emit_number(b, inner->dtype, a * c), z);
}

/* Which operand of a select is the constant 0, if `v` is such a select; else 0. */
static int zero_arm(const ag_builder *b, ag_value v) {
    const ag_instruction *in = ag_instruction_of(b, v);
    if (in->opcode != AG_OP_SELECT) return 0;
    return number_in(b, in->operand[1]) == 0 ? 1 : number_in(b, in->operand[2]) == 0 ? 2 : 0;
}

/* A speculative chain fails where a zero meets an infinity, and that is no accident if the zero is
 * a mask's: of the slope of relu, or of a `where` around a root or a logarithm. So the product is
 * masked instead. That costs nothing more, unless `x` is a quotient, as the slope at a pole is. */
static ag_value masked_chain(ag_builder *b, ag_value x, ag_value masked) {
    int zero = zero_arm(b, masked);
    if (!zero || !b->any_zero) return AG_NO_VALUE;
    ag_value operand[3], *arm = &operand[3 - zero];
    memcpy(operand, ag_instruction_of(b, masked)->operand, sizeof operand);
    if (isnan(number_in(b, *arm)) && ag_instruction_of(b, x)->opcode != AG_OP_DIV)
        return AG_NO_VALUE;
    *arm = ag_emit2(b, AG_OP_CHAIN, x, *arm);
    return ag_emit(b, AG_OP_SELECT, operand[0], operand[1], operand[2]);
}

static ag_value simpler_product(ag_builder *b, ag_opcode opcode, ag_value x, ag_value y) {
    if (!isnan(number_in(b, y))) return ag_emit2(b, opcode, y, x);
    double number = number_in(b, x);
    if (number == 0 && b->any_zero && (opcode == AG_OP_CHAIN || b->program.speculative)) {
        if (opcode == AG_OP_MUL) ag_guard(b, y);
        return x;
    }
    if (fabs(number) == 1) return number > 0 ? y : negate(b, y);
    if (opcode == AG_OP_CHAIN && isfinite(number) && number != 0)
        return ag_emit2(b, AG_OP_MUL, x, y);
    if (negated(b, y) != AG_NO_VALUE && !isnan(number))
        return ag_emit2(b, opcode, negate(b, x), negated(b, y));
    if (negated(b, y) != AG_NO_VALUE) return negate(b, ag_emit2(b, opcode, x, negated(b, y)));
    if (negated(b, x) != AG_NO_VALUE) return negate(b, ag_emit2(b, opcode, negated(b, x), y));
    if (opcode == AG_OP_CHAIN && b->program.speculative) {
        ag_value masked = masked_chain(b, x, y);
        return masked != AG_NO_VALUE ? masked : masked_chain(b, y, x);
    }
    return opcode == AG_OP_MUL && number != 0 && !isnan(number) ? merged_multiple(b, x, y)
                                                                : AG_NO_VALUE;
}

static bool is_masked(const ag_builder *b, ag_value v) {
    return zero_arm(b, negated(b, v) == AG_NO_VALUE ? v : negated(b, v));
}

/* A speculative program runs a carry and a chain as the same product, and then can share them. */
static ag_value simpler_carry(ag_builder *b, ag_value x, ag_value y) {
    if (isnormal(number_in(b, x)) || isfinite(number_in(b, y))) return ag_emit2(b, AG_OP_MUL, x, y);
    bool as_chain = b->program.speculative && !is_masked(b, x) && !is_masked(b, y);
    return as_chain ? ag_emit2(b, AG_OP_CHAIN, x, y) : AG_NO_VALUE;
}

/* The reciprocal of a power of two is exact, if that is far from the ends of the range of f32. */
static ag_value simpler_quotient(ag_builder *b, ag_dtype dtype, ag_value x, ag_value y) {
    int exponent = 0;
    double divisor = number_in(b, y);
    if (fabs(frexp(divisor, &exponent)) != 0.5 || exponent < -100 || exponent > 100)
        return AG_NO_VALUE;
    return ag_emit2(b, AG_OP_MUL, ag_emit_number(b, dtype, 1 / divisor), x);
}

static ag_value simpler_connective(const ag_builder *b, bool is_and, ag_value x, ag_value y) {
    if (x == y || number_in(b, x) == is_and || number_in(b, y) == !is_and) return y;
    return number_in(b, y) == is_and || number_in(b, x) == !is_and ? x : AG_NO_VALUE;
}

/* Another value with the same result, or AG_NO_VALUE. */
static ag_value simpler(ag_builder *b, const ag_instruction *in) {
    ag_value x = in->operand[0], y = in->operand[1], z = in->operand[2];
    switch (in->opcode) {
    case AG_OP_AND:
    case AG_OP_OR: return simpler_connective(b, in->opcode == AG_OP_AND, x, y);
    case AG_OP_SELECT:
        return y == z || number_in(b, x) == 1 ? y : number_in(b, x) == 0 ? z : AG_NO_VALUE;
    case AG_OP_CAST: return ag_instruction_of(b, x)->dtype == in->dtype ? x : AG_NO_VALUE;
    default: break;
    }
    if (!ag_is_real_float(in->dtype)) return AG_NO_VALUE;
    switch (in->opcode) {
    case AG_OP_NEG: return negated(b, x);
    case AG_OP_ADD: return simpler_sum(b, x, y);
    case AG_OP_SUB: return simpler_difference(b, x, y);
    case AG_OP_MUL:
    case AG_OP_CHAIN: return simpler_product(b, in->opcode, x, y);
    case AG_OP_CARRY: return simpler_carry(b, x, y);
    case AG_OP_DIV: return simpler_quotient(b, in->dtype, x, y);
    default: return AG_NO_VALUE;
    }
}

/* Runs the instruction's kernel on its constant operands. */
static ag_value fold_constants(ag_builder *b, const ag_instruction *in) {
    const ag_program *p = &b->program;
    ag_number_entry result;
    char *argument[AG_MOST_ARGUMENTS] = {0};
    int operands = ag_info_of(in)->operands;
    for (int k = 0; k < operands; k++)
        argument[k] = p->number.at[p->code.at[in->operand[k]].number].bytes;
    argument[ag_result_argument(in)] = result.bytes;
    ag_kernel_of(p, in)(1, argument, 0);
    return ag_emit_element(b, in->dtype, result.bytes);
}

/* Most of the sums and products of an unrolled derivative are of zeros, and need no kernel. */
static bool is_arithmetic_on_zeros(const ag_builder *b, const ag_instruction *in) {
    ag_opcode opcode = in->opcode;
    if (!b->any_zero || number_in(b, in->operand[0]) != 0) return false;
    if (opcode == AG_OP_NEG || opcode == AG_OP_CHAIN) return true;
    return (opcode == AG_OP_ADD || opcode == AG_OP_SUB || opcode == AG_OP_MUL) &&
           number_in(b, in->operand[1]) == 0;
}

ag_value ag_emit_elementwise(ag_builder *b, ag_instruction in) {
    if (b->failed) return 0;
    if (is_arithmetic_on_zeros(b, &in)) return in.operand[0];
    bool constant = !ag_is_native_only(&in);
    in.extent = AG_UNIFORM;
    for (int k = 0; k < ag_info_of(&in)->operands; k++) {
        const ag_instruction *x = ag_instruction_of(b, in.operand[k]);
        constant = constant && x->opcode == AG_OP_CONSTANT;
        if (x->extent != AG_UNIFORM && in.extent != AG_PER_ELEMENT) in.extent = x->extent;
    }
    if (constant) return fold_constants(b, &in);
    ag_value found = simpler(b, &in);
    return found != AG_NO_VALUE ? found : ag_emit_raw(b, in);
}

ag_value ag_emit(ag_builder *b, ag_opcode opcode, ag_value x, ag_value y, ag_value z) {
    bool compares =
        opcode == AG_OP_EQ || opcode == AG_OP_NE || opcode == AG_OP_LT || opcode == AG_OP_LE;
    ag_dtype dtype =
        compares ? AG_BOOL : ag_instruction_of(b, opcode == AG_OP_SELECT ? y : x)->dtype;
    return ag_emit_elementwise(b, (ag_instruction){opcode, dtype, .operand = {x, y, z}});
}
