/* Two instances of the generic scalar. On the first, `emitted`, each primitive adds an instruction.
 * The second, `nested`, is a dual over itself to a depth that is chosen at run time, which gives
 * the derivatives of a slope to any order. */
#include "ir/rules.h"

#include "ir/approximations.h"

#include <ambigrad/scalar/instance.h>

#define OUTLINED static AG_UNUSED __attribute__((noinline))

typedef struct {
    ag_builder *b;
    ag_value v;
} emitted;

static ag_dtype dtype_of(emitted x) { return ag_instruction_of(x.b, x.v)->dtype; }

static emitted primitive(ag_opcode opcode, emitted x, ag_value y, ag_value z) {
    return (emitted){x.b, ag_emit(x.b, opcode, x.v, y, z)};
}

static emitted call(ag_opcode opcode, int rule, emitted x, ag_value y) {
    ag_instruction in = {opcode, dtype_of(x), .rule = (uint8_t)rule, .operand = {x.v, y}};
    return (emitted){x.b, ag_emit_elementwise(x.b, in)};
}

static bool is_constant(emitted x) { return ag_instruction_of(x.b, x.v)->opcode == AG_OP_CONSTANT; }

static bool inlines(emitted x) { return x.b->expands == AG_EXPAND_FUNCTIONS && !is_constant(x); }

static emitted constant_emitted(emitted like, double number) {
    return (emitted){like.b, ag_emit_number(like.b, dtype_of(like), number)};
}
static emitted where_emitted(emitted mask, emitted a, emitted b) {
    return primitive(AG_OP_SELECT, mask, a.v, b.v);
}

/* The rules that are opcodes. */
#define UNARY_OPCODES(X)                                                                           \
    X(neg, NEG) X(abs, ABS) X(sqrt, SQRT) X(floor, FLOOR) X(ceil, CEIL) X(round, ROUND)
#define BINARY_OPCODES(X) X(add, ADD) X(sub, SUB) X(mul, MUL) X(div, DIV) X(chain, CHAIN)
#define TESTS(X) X(eq, EQ) X(ne, NE) X(lt, LT) X(le, LE) X(both, AND) X(either, OR)

#define UNARY_OPCODE(name, opcode)                                                                 \
    static emitted name##_formula_emitted(emitted x) { return primitive(AG_OP_##opcode, x, 0, 0); }
#define OF_TWO(function, opcode)                                                                   \
    static emitted function(emitted a, emitted b) { return primitive(AG_OP_##opcode, a, b.v, 0); }
#define BINARY_OPCODE(name, opcode) OF_TWO(name##_formula_emitted, opcode)
#define TEST(name, opcode) OF_TWO(name##_emitted, opcode)
UNARY_OPCODES(UNARY_OPCODE)
BINARY_OPCODES(BINARY_OPCODE)
TESTS(TEST)

/* The values that have no formula in the generic scalar. */
#define LIBRARY_UNARY(X) X(cbrt) X(exp10) X(log2) X(log10) X(tan) X(asin) X(acos) X(atan) X(lgamma)
#define LIBRARY_BINARY(X) X(pow) X(atan2) X(hypot) X(fmod)

#define UNARY_CALL(name)                                                                           \
    static emitted name##_formula_emitted(emitted x) {                                             \
        return call(AG_OP_UNARY, AG_RULE_##name, x, 0);                                            \
    }
#define BINARY_CALL(name)                                                                          \
    static emitted name##_formula_emitted(emitted a, emitted b) {                                  \
        return call(AG_OP_BINARY, AG_RULE_##name, a, b.v);                                         \
    }
#define APPROXIMATION_IF(condition, name)                                                          \
    static emitted name##_formula_emitted(emitted x) {                                             \
        return inlines(x) && (condition) ? (emitted){x.b, ag_approximate_##name(x.b, x.v)}         \
                                         : call(AG_OP_UNARY, AG_RULE_##name, x, 0);                \
    }
#define APPROXIMATION(name) APPROXIMATION_IF(true, name)
LIBRARY_UNARY(UNARY_CALL)
LIBRARY_BINARY(BINARY_CALL)
AG_APPROXIMATED_OPS(APPROXIMATION)
APPROXIMATION_IF(x.b->program.speculative, sin)
APPROXIMATION_IF(x.b->program.speculative, cos)

#define SHORTCUT(name)                                                                             \
    static emitted name##_formula_emitted(emitted x);                                              \
    OUTLINED emitted name##_emitted(emitted x) {                                                   \
        return inlines(x) ? (emitted){x.b, ag_approximate_##name(x.b, x.v)}                        \
                          : name##_formula_emitted(x);                                             \
    }
AG_APPROXIMATED_SHORTCUTS(SHORTCUT)
static emitted fold_emitted(emitted x) { return abs_formula_emitted(x); }

/* A light rule is its formula, and a heavy one a call of its kernel unless formulas are wanted. */
#define UNARY_LIGHT(name)                                                                          \
    static emitted name##_formula_emitted(emitted x);                                              \
    OUTLINED emitted name##_emitted(emitted x) { return name##_formula_emitted(x); }
#define UNARY_HEAVY(name)                                                                          \
    static emitted name##_formula_emitted(emitted x);                                              \
    OUTLINED emitted name##_emitted(emitted x) {                                                   \
        return x.b->expands >= AG_EXPAND_FORMULAS ? name##_formula_emitted(x)                      \
                                                  : call(AG_OP_UNARY, AG_RULE_##name, x, 0);       \
    }
#define BINARY_LIGHT(name)                                                                         \
    static emitted name##_formula_emitted(emitted a, emitted b);                                   \
    OUTLINED emitted name##_emitted(emitted a, emitted b) { return name##_formula_emitted(a, b); }
#define BINARY_HEAVY(name)                                                                         \
    static emitted name##_formula_emitted(emitted a, emitted b);                                   \
    OUTLINED emitted name##_emitted(emitted a, emitted b) {                                        \
        return a.b->expands >= AG_EXPAND_FORMULAS ? name##_formula_emitted(a, b)                   \
                                                  : call(AG_OP_BINARY, AG_RULE_##name, a, b.v);    \
    }
#define UNARY(name, weight) UNARY_##weight(name)
#define BINARY(name, ...) BINARY_OF(name, __VA_ARGS__, )
#define BINARY_OF(name, weight, ...) BINARY_##weight(name)
AG_UNARY_RULES(UNARY)
AG_BINARY_RULES(BINARY)

#define AG_S emitted
#define AG_MASK emitted
#define AG_FN(name) name##_emitted
#define AG_DEFINE OUTLINED
#define AG_GIVES_OPS
#define AG_GIVES_SHORTCUTS
#include <ambigrad/scalar/rules.inc>

typedef struct nested {
    emitted plain; /* its value, without any perturbation */
    int depth;     /* 0 for a plain value; a lower depth is a constant to a higher one */
    const struct nested *part; /* past depth 0: the value and the tangent */
} nested;

static nested lifted(emitted x) { return (nested){x, 0, NULL}; }

static nested constant_nested(nested like, double number) {
    return lifted(constant_emitted(like.plain, number));
}

/* A zero tangent is left out here. The builder must not drop zeros, since a slope may add one on
 * purpose, as that of sqrt does. */
static nested dual_of(int depth, nested value, nested tangent) {
    ag_builder *b = value.plain.b;
    if (!tangent.depth && ag_real_constant(&b->program, tangent.plain.v) == 0) return value;
    const nested *part = ag_allocate_copy(b->memory, (nested[]){value, tangent}, 2 * sizeof value);
    b->failed = b->failed || !part;
    return part ? (nested){value.plain, depth, part} : value;
}

static nested value_at(int depth, nested x) { return x.part && x.depth == depth ? x.part[0] : x; }
static nested tangent_at(int depth, nested x) {
    return x.part && x.depth == depth ? x.part[1] : constant_nested(x, 0);
}

static nested where_nested(emitted mask, nested a, nested b) {
    int depth = (int)ag_max64(a.depth, b.depth);
    if (!depth) return lifted(where_emitted(mask, a.plain, b.plain));
    return dual_of(depth, where_nested(mask, value_at(depth, a), value_at(depth, b)),
                   where_nested(mask, tangent_at(depth, a), tangent_at(depth, b)));
}

#define DECLARE_UNARY(name, ...)                                                                   \
    static nested name##_nested(nested x);                                                         \
    static nested name##_slope_nested(nested x, nested y);
#define DECLARE_BINARY(name, ...)                                                                  \
    static nested name##_nested(nested a, nested b);                                               \
    static nested name##_da_nested(nested a, nested b, nested y, nested t);                        \
    static nested name##_db_nested(nested a, nested b, nested y, nested t);
AG_HOLOMORPHIC_SLOPES_(DECLARE_UNARY)
AG_REAL_SLOPES_(DECLARE_UNARY)
AG_BINARY_RULES(DECLARE_BINARY)

#define NESTED_TEST(name, opcode)                                                                  \
    static emitted name##_nested(nested a, nested b) { return name##_emitted(a.plain, b.plain); }
NESTED_TEST(eq, )
NESTED_TEST(ne, )
NESTED_TEST(lt, )
NESTED_TEST(le, )
#define both_nested both_emitted
#define either_nested either_emitted

#define NESTED_PIECEWISE_CONSTANT(name, ...)                                                       \
    OUTLINED nested name##_nested(nested x) { return lifted(name##_emitted(x.plain)); }
#define NESTED_UNARY(name, ...)                                                                    \
    OUTLINED nested name##_nested(nested x) {                                                      \
        if (!x.depth) return lifted(name##_emitted(x.plain));                                      \
        nested y = name##_nested(x.part[0]);                                                       \
        return dual_of(x.depth, y, chain_nested(x.part[1], name##_slope_nested(x.part[0], y)));    \
    }
#define NESTED_BINARY(name, ...)                                                                   \
    OUTLINED nested name##_nested(nested a, nested b) {                                            \
        int depth = (int)ag_max64(a.depth, b.depth);                                               \
        if (!depth) return lifted(name##_emitted(a.plain, b.plain));                               \
        nested u = value_at(depth, a), v = value_at(depth, b), y = name##_nested(u, v);            \
        if (b.depth < depth)                                                                       \
            return dual_of(depth, y, name##_da_nested(u, v, y, tangent_at(depth, a)));             \
        nested by_b = name##_db_nested(u, v, y, tangent_at(depth, b));                             \
        if (a.depth < depth) return dual_of(depth, y, by_b);                                       \
        return dual_of(depth, y,                                                                   \
                       add_nested(name##_da_nested(u, v, y, tangent_at(depth, a)), by_b));         \
    }
AG_STEP_OPS(NESTED_PIECEWISE_CONSTANT)
AG_HOLOMORPHIC_SLOPES_(NESTED_UNARY)
AG_REAL_SLOPES_(NESTED_UNARY)
AG_BINARY_RULES(NESTED_BINARY)

#define AG_S nested
#define AG_MASK emitted
#define AG_FN(name) name##_nested
#define AG_DEFINE OUTLINED
#define AG_GIVES_ALL
#include <ambigrad/scalar/rules.inc>

ag_value ag_emit_derivative(ag_builder *b, ag_unary_rule rule, int order, ag_value x) {
#define VALUE(name, ...) [AG_RULE_##name] = name##_nested,
#define SLOPE(name, ...) [AG_RULE_##name] = name##_slope_nested,
    static nested (*const value[])(nested) = {AG_UNARY_RULES(VALUE)};
    static nested (*const slope[AG_UNARY_RULE_COUNT])(nested, nested) = {
        AG_HOLOMORPHIC_UNARY_OPS(SLOPE) AG_REAL_UNARY_OPS(SLOPE) SLOPE(unit_clip, )};
    nested at = lifted((emitted){b, x});
    if (order == 0) return value[rule](at).plain.v;
    if (!slope[rule]) return constant_nested(at, 0).plain.v;
    for (int depth = 1; depth < order; depth++) at = dual_of(depth, at, constant_nested(at, 1));
    nested y = slope[rule](at, value[rule](at));
    for (int depth = order - 1; depth > 0; depth--) y = tangent_at(depth, y);
    return y.plain.v;
}

static emitted binary_value(ag_binary_rule rule, emitted a, emitted b) {
#define BINARY_VALUE(name, ...) [AG_RULE_##name] = name##_emitted,
    static emitted (*const value[])(emitted, emitted) = {AG_BINARY_RULES(BINARY_VALUE)};
    return value[rule](a, b);
}

ag_value ag_emit_partial(ag_builder *b, ag_binary_rule rule, int k, ag_value x, ag_value y,
                         ag_value t) {
#define PARTIALS(name, ...) [AG_RULE_##name] = {name##_da_emitted, name##_db_emitted},
    static emitted (*const partial[][2])(emitted, emitted, emitted,
                                         emitted) = {AG_BINARY_RULES(PARTIALS)};
    emitted u = {b, x}, v = {b, y};
    return partial[rule][k](u, v, binary_value(rule, u, v), (emitted){b, t}).v;
}

/* The opcode that is this rule, or the instruction's own. On bools, sums and products are logic. */
static ag_opcode opcode_of_rule(const ag_instruction *in) {
#define CASE(name, opcode)                                                                         \
    case AG_RULE_##name: return AG_OP_##opcode;
    if (in->opcode == AG_OP_UNARY && in->order == 0) {
        switch (in->rule) {
            UNARY_OPCODES(CASE)
        default: break;
        }
    }
    if (in->opcode != AG_OP_BINARY) return in->opcode;
    if (in->dtype == AG_BOOL)
        return in->rule == AG_RULE_add || in->rule == AG_RULE_maximum ? AG_OP_OR : AG_OP_AND;
    switch (in->rule) {
        BINARY_OPCODES(CASE)
        CASE(carry, CARRY)
    default: return in->opcode;
    }
}

/* The powers that the kernel of pow takes by products, in the same way. Otherwise AG_NO_VALUE. */
static ag_value small_power(emitted base, double exponent) {
    double size = fabs(exponent);
    if (size != 1 && size != 2 && size != 3 && size != 4) return AG_NO_VALUE;
    if (exponent < 0) base = recip_emitted(base);
    emitted square = square_emitted(base);
    return (size == 1   ? base
            : size == 2 ? square
                        : mul_emitted(size == 3 ? base : square, square))
        .v;
}

/* For machine code, one kernel that gives a library function with its slopes beats their formulas
 * around a call. */
static bool stays_whole(const ag_builder *b, const ag_instruction *in) {
#define IS_RULE(name) in->rule == AG_RULE_##name ||
    if (b->expands != AG_EXPAND_FUNCTIONS) return false;
    if (in->opcode != AG_OP_UNARY) return LIBRARY_BINARY(IS_RULE) false;
    return LIBRARY_UNARY(IS_RULE)(!b->program.speculative && (IS_RULE(sin) IS_RULE(cos) false));
}

/* A maximum or minimum with a constant other than 0 is one machine instruction. Else AG_NO_VALUE.
 */
static ag_value bounded(ag_builder *b, const ag_instruction *in) {
    if (b->expands != AG_EXPAND_FUNCTIONS || b->program.speculative || in->opcode != AG_OP_BINARY ||
        (in->rule != AG_RULE_maximum && in->rule != AG_RULE_minimum))
        return AG_NO_VALUE;
    for (int k = 0; k < 2; k++)
        if (fabs(ag_real_constant(&b->program, in->operand[k])) > 0 &&
            !is_constant((emitted){b, in->operand[!k]}))
            return ag_emit2(b, in->rule == AG_RULE_maximum ? AG_OP_AT_LEAST : AG_OP_AT_MOST,
                            in->operand[k], in->operand[!k]);
    return AG_NO_VALUE;
}

/* A rule of real numbers in primitives, or AG_NO_VALUE. */
static ag_value expanded(ag_builder *b, const ag_instruction *in) {
    emitted x = {b, in->operand[0]}, y = {b, in->operand[1]};
    if (in->opcode == AG_OP_BINARY && in->rule == AG_RULE_pow)
        return small_power(x, ag_real_constant(&b->program, y.v));
    ag_value limited = bounded(b, in);
    if (limited != AG_NO_VALUE) return limited;
    if (ag_is_heavy(in) && (b->expands == AG_EXPAND_LIGHT || stays_whole(b, in)))
        return AG_NO_VALUE;
    /* Its kernel gives NaN for NaN, where the formula's constant curvature would hide it. */
    if (in->opcode == AG_OP_UNARY && in->rule == AG_RULE_hard_swish && in->order > 1)
        return AG_NO_VALUE;
    switch (in->opcode) {
    case AG_OP_UNARY: return ag_emit_derivative(b, in->rule, in->order, x.v);
    case AG_OP_BINARY: return binary_value(in->rule, x, y).v;
    case AG_OP_PARTIAL: return ag_emit_partial(b, in->rule, 0, x.v, y.v, in->operand[2]);
    case AG_OP_CAST:
        if (dtype_of(x) != AG_BOOL) return AG_NO_VALUE;
        return ag_emit(b, AG_OP_SELECT, x.v, ag_emit_number(b, in->dtype, 1),
                       ag_emit_number(b, in->dtype, 0));
    default: return AG_NO_VALUE;
    }
}

ag_value ag_emit_rule(ag_builder *b, ag_instruction in) {
    ag_opcode opcode = opcode_of_rule(&in);
    if (opcode != in.opcode) in.opcode = opcode, in.rule = 0;
    if (b->expands && opcode == AG_OP_CAST && in.dtype == AG_BOOL && !b->failed) {
        emitted x = {b, in.operand[0]};
        if (ag_is_real_float(dtype_of(x))) return ne_emitted(x, constant_emitted(x, 0)).v;
    }
    bool expands = b->expands && ag_is_real_float(in.dtype) && !b->failed &&
                   ag_info_of(&in)->kind == AG_KIND_FUNCTION;
    ag_value v = expands ? expanded(b, &in) : AG_NO_VALUE;
    return v != AG_NO_VALUE ? v : ag_emit_elementwise(b, in);
}
