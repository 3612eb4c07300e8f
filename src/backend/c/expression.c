/* Implements expression.h. Parentheses keep the program's order of operations. */
#include "backend/c/expression.h"

#include "ir/rules.h"

const char *ag_c_inside(ag_c_unit *u, ag_c_term x, ag_c_binding context) {
    return x.binding < context ? x.text : ag_c_string(u, "(%s)", x.text);
}

ag_c_term ag_c_constant(ag_c_unit *u, const ag_program *p, const ag_instruction *in) {
    const char *text = ag_c_literal(u, in->dtype, p->number.at[in->number].bytes);
    return (ag_c_term){text, *text == '-' ? AG_C_PREFIX : AG_C_ATOM};
}

const char *ag_c_libm_name(const ag_instruction *in) {
    if (!ag_is_real_float(in->dtype)) return NULL;
    switch (in->opcode) {
    case AG_OP_ABS: return "fabs";
    case AG_OP_ROUND: return "rint";
    case AG_OP_SQRT:
    case AG_OP_FLOOR:
    case AG_OP_CEIL: return ag_info_of(in)->text;
    case AG_OP_UNARY:
    case AG_OP_BINARY: return ag_rule_name(in);
    default: return NULL;
    }
}

static ag_c_term infix(ag_c_unit *u, const ag_c_term *x, const char *symbol, ag_c_binding binding) {
    /* Sums and products associate to the left, so their first operand may be of their own kind. */
    const char *left = ag_c_inside(u, x[0], binding + (binding <= AG_C_SUM));
    return (ag_c_term){ag_c_string(u, "%s %s %s", left, symbol, ag_c_inside(u, x[1], binding)),
                       binding};
}

static ag_c_term prefix(ag_c_unit *u, const char *symbol, ag_c_term x) {
    return (ag_c_term){ag_c_string(u, "%s%s", symbol, ag_c_inside(u, x, AG_C_PREFIX)), AG_C_PREFIX};
}

static ag_c_term call(ag_c_unit *u, const char *function, const ag_c_term *x, int operands) {
    return ag_c_atom(operands == 1 ? ag_c_string(u, "%s(%s)", function, x[0].text)
                                   : ag_c_string(u, "%s(%s, %s)", function, x[0].text, x[1].text));
}

static const char chain[] = "/* A product in which an exact zero wins over inf and NaN. */\n"
                            "static $T $N($T a, $T b) {\n"
                            "const $T product = a * b;\n"
                            "return product != product && (a == 0 || b == 0) ? 0 : product;\n"
                            "}";
static const char carry[] =
    "/* A product in which a first factor of zero wins over inf and NaN. */\n"
    "static $T $N($T a, $T b) {\n"
    "const $T product = a * b;\n"
    "return product != product && a == 0 ? 0 : product;\n"
    "}";
static const char truncate[] = "/* To an integer, saturating, and with 0 for NaN. */\n"
                               "static int64_t $N($T x) {\n"
                               "if (x >= 9223372036854775808.0$f) return INT64_MAX;\n"
                               "if (x <= -9223372036854775808.0$f) return INT64_MIN;\n"
                               "return x == x ? (int64_t)x : 0;\n"
                               "}";

static const char integer_fmod[] = "/* With 0 for a divisor of 0, and no overflow. */\n"
                                   "static int64_t $N(int64_t a, int64_t b) {\n"
                                   "return b == 0 || b == -1 ? 0 : a % b;\n"
                                   "}";

/* Integers wrap around. */
static ag_c_term wrapping(ag_c_unit *u, const ag_instruction *in, const ag_c_term *x) {
    const char *symbol = in->opcode == AG_OP_ADD ? "+" : in->opcode == AG_OP_SUB ? "-" : "*";
    ag_c_term wide[] = {prefix(u, "(uint64_t)", x[0]), prefix(u, "(uint64_t)", x[1])};
    return prefix(u, "(int64_t)", infix(u, wide, symbol, AG_C_SUM));
}

ag_c_term ag_c_cast(ag_c_unit *u, ag_dtype from, ag_dtype to, ag_c_term x) {
    if (from == to) return x;
    if (to == AG_I64 && ag_is_real_float(from))
        return call(u, ag_c_helper(u, from, "truncate", truncate), &x, 1);
    return prefix(u, ag_c_string(u, "(%s)", ag_c_type(to)), x);
}

ag_c_term ag_c_operation(ag_c_unit *u, const ag_program *p, const ag_instruction *in,
                         const ag_c_term *x) {
    ag_opcode opcode = in->opcode;
    const char *function = ag_c_libm_name(in);
    if (function)
        return call(u, in->dtype == AG_F32 ? ag_c_string(u, "%sf", function) : function, x,
                    ag_info_of(in)->operands);
    if (opcode == AG_OP_BINARY) return call(u, ag_c_helper(u, AG_I64, "fmod", integer_fmod), x, 2);
    if (in->dtype == AG_I64 && opcode != AG_OP_SELECT && opcode != AG_OP_CAST)
        return wrapping(u, in, x);
    if (ag_is_careful_product(in) && p->speculative) opcode = AG_OP_MUL;
    switch (opcode) {
    case AG_OP_ADD: return infix(u, x, "+", AG_C_SUM);
    case AG_OP_SUB: return infix(u, x, "-", AG_C_SUM);
    case AG_OP_MUL: return infix(u, x, "*", AG_C_PRODUCT);
    case AG_OP_DIV: return infix(u, x, "/", AG_C_PRODUCT);
    case AG_OP_CHAIN: return call(u, ag_c_helper(u, in->dtype, "chain", chain), x, 2);
    case AG_OP_CARRY: return call(u, ag_c_helper(u, in->dtype, "carry", carry), x, 2);
    case AG_OP_NEG: return prefix(u, "-", x[0]);
    case AG_OP_EQ: return infix(u, x, "==", AG_C_COMPARISON);
    case AG_OP_NE: return infix(u, x, "!=", AG_C_COMPARISON);
    case AG_OP_LT: return infix(u, x, "<", AG_C_COMPARISON);
    case AG_OP_LE: return infix(u, x, "<=", AG_C_COMPARISON);
    case AG_OP_AND: return infix(u, x, "&&", AG_C_LOGIC);
    case AG_OP_OR: return infix(u, x, "||", AG_C_LOGIC);
    case AG_OP_SELECT:
        return (ag_c_term){ag_c_string(u, "%s ? %s : %s", ag_c_inside(u, x[0], AG_C_CHOICE),
                                       ag_c_inside(u, x[1], AG_C_CHOICE),
                                       ag_c_inside(u, x[2], AG_C_CHOICE)),
                           AG_C_CHOICE};
    default: return ag_c_cast(u, p->code.at[in->operand[0]].dtype, in->dtype, x[0]);
    }
}
