/* The primitives on complex numbers, in real arithmetic: C99 leaves complex.h to the compiler, and
 * small ones lack it. All other complex rules follow from these, by the generic scalar. */
#include "backend/c/legalise.h"

#include "ir/rules.h"

#include <math.h>

typedef ag_c_pair pair;

/* Real arithmetic, on the builder `b` of the function that uses it. */
#define ADD(x, y) ag_emit2(b, AG_OP_ADD, x, y)
#define SUB(x, y) ag_emit2(b, AG_OP_SUB, x, y)
#define MUL(x, y) ag_emit2(b, AG_OP_MUL, x, y)
#define DIV(x, y) ag_emit2(b, AG_OP_DIV, x, y)
#define CHAIN(x, y) ag_emit2(b, AG_OP_CHAIN, x, y)
#define ONE(opcode, x) ag_emit1(b, AG_OP_##opcode, x)
#define TEST(opcode, x, y) ag_emit2(b, AG_OP_##opcode, x, y)
#define WHERE(mask, x, y) ag_emit(b, AG_OP_SELECT, mask, x, y)
#define OF(rule, x) ag_emit_derivative(b, AG_RULE_##rule, 0, x)
#define LIKE(x, number) ag_emit_number(b, ag_instruction_of(b, x)->dtype, number)

static ag_value of_two(ag_builder *b, ag_binary_rule rule, ag_value x, ag_value y) {
    return ag_emit_rule(b, (ag_instruction){AG_OP_BINARY, ag_instruction_of(b, x)->dtype,
                                            .rule = (uint8_t)rule, .operand = {x, y}});
}

static pair where(ag_builder *b, ag_value mask, pair x, pair y) {
    return (pair){WHERE(mask, x.re, y.re), WHERE(mask, x.im, y.im)};
}

static pair real(ag_builder *b, pair like, double number) {
    return (pair){LIKE(like.re, number), LIKE(like.re, 0)};
}

static ag_value equal(ag_builder *b, pair x, pair y) {
    return TEST(AND, TEST(EQ, x.re, y.re), TEST(EQ, x.im, y.im));
}

static ag_value is_zero(ag_builder *b, pair z) { return equal(b, z, real(b, z, 0)); }

static ag_value is_infinite(ag_builder *b, ag_value x) {
    return TEST(EQ, ONE(ABS, x), LIKE(x, INFINITY));
}

/* Whether the sign bit is set, of a zero too. */
static ag_value is_negative(ag_builder *b, ag_value x) {
    return TEST(OR, TEST(LT, x, LIKE(x, 0)), TEST(LT, DIV(LIKE(x, 1), x), LIKE(x, 0)));
}

static pair product(ag_builder *b, pair x, pair y) {
    return (pair){SUB(MUL(x.re, y.re), MUL(x.im, y.im)), ADD(MUL(x.im, y.re), MUL(x.re, y.im))};
}

/* By Smith's method, whose denominator cannot overflow before the divisor does. */
static pair quotient(ag_builder *b, pair x, pair y) {
    ag_value wide = TEST(LE, ONE(ABS, y.im), ONE(ABS, y.re));
    pair top = where(b, wide, x, (pair){x.im, ONE(NEG, x.re)});
    pair bottom = where(b, wide, y, (pair){y.im, ONE(NEG, y.re)});
    ag_value ratio = WHERE(is_zero(b, y), LIKE(y.re, 0), DIV(bottom.im, bottom.re));
    ag_value size = WHERE(is_zero(b, y), y.re, ADD(bottom.re, MUL(bottom.im, ratio)));
    return (pair){DIV(ADD(top.re, CHAIN(top.im, ratio)), size),
                  DIV(SUB(top.im, CHAIN(top.re, ratio)), size)};
}

/* The larger part of the root is sqrt((|z| + |re|) / 2), in which nothing cancels. */
static pair root(ag_builder *b, pair z) {
    ag_value half = LIKE(z.re, 0.5), size = of_two(b, AG_RULE_hypot, z.re, z.im);
    ag_value large = ONE(SQRT, ADD(MUL(half, size), MUL(half, ONE(ABS, z.re))));
    ag_value small = WHERE(is_infinite(b, z.im), large, CHAIN(ONE(ABS, z.im), DIV(half, large)));
    pair y = where(b, TEST(LT, z.re, LIKE(z.re, 0)), (pair){small, large}, (pair){large, small});
    return (pair){y.re, WHERE(is_negative(b, z.im), ONE(NEG, y.im), y.im)};
}

static pair exponential(ag_builder *b, pair z) {
    ag_value size = OF(exp, z.re);
    return (pair){CHAIN(size, OF(cos, z.im)), CHAIN(size, OF(sin, z.im))};
}

/* The real part is expm1(re) cos(im) - 2 sin^2(im / 2). */
static pair exponential_less_one(ag_builder *b, pair z) {
    ag_value half = OF(sin, MUL(LIKE(z.im, 0.5), z.im));
    return (pair){SUB(MUL(OF(expm1, z.re), OF(cos, z.im)), MUL(ADD(half, half), half)),
                  exponential(b, z).im};
}

/* log(w), given |w|^2 - 1 in a form that keeps its accuracy near |w| = 1. */
static pair log_with_excess(ag_builder *b, pair w, ag_value excess) {
    ag_value half = LIKE(excess, 0.5);
    return (pair){WHERE(TEST(LT, ONE(ABS, excess), half), MUL(half, OF(log1p, excess)),
                        OF(log, of_two(b, AG_RULE_hypot, w.re, w.im))),
                  of_two(b, AG_RULE_atan2, w.im, w.re)};
}

static pair logarithm(ag_builder *b, pair z) {
    ag_value one = LIKE(z.re, 1);
    pair by_size = where(b, TEST(LE, ONE(ABS, z.im), ONE(ABS, z.re)), z, (pair){z.im, z.re});
    ag_value large = by_size.re, small = by_size.im;
    return log_with_excess(b, z, ADD(MUL(SUB(large, one), ADD(large, one)), MUL(small, small)));
}

static pair logarithm_of_one_plus(ag_builder *b, pair z) {
    return log_with_excess(b, (pair){ADD(LIKE(z.re, 1), z.re), z.im},
                           ADD(MUL(z.re, ADD(z.re, LIKE(z.re, 2))), MUL(z.im, z.im)));
}

/* With t = tanh(re), s = sech^2(re): (t + i s sin(im) cos(im)) / (t^2 + s cos^2(im)). */
static pair hyperbolic_tangent(ag_builder *b, pair z) {
    ag_value t = OF(tanh, z.re), c = OF(cos, z.im);
    ag_value sc = MUL(ag_emit_derivative(b, AG_RULE_tanh, 1, z.re), c);
    ag_value size = ADD(MUL(t, t), MUL(sc, c));
    return (pair){DIV(t, size), DIV(MUL(sc, OF(sin, z.im)), size)};
}

static pair power(ag_builder *b, pair x, pair y) {
    ag_value vanishes = TEST(AND, is_zero(b, x), TEST(LT, LIKE(y.re, 0), y.re));
    pair general = exponential(b, product(b, y, logarithm(b, x)));
    return where(b, is_zero(b, y), real(b, x, 1), where(b, vanishes, real(b, x, 0), general));
}

static pair function(ag_builder *b, ag_unary_rule rule, pair z) {
    switch (rule) {
    case AG_RULE_exp: return exponential(b, z);
    case AG_RULE_expm1: return exponential_less_one(b, z);
    case AG_RULE_log: return logarithm(b, z);
    case AG_RULE_log1p: return logarithm_of_one_plus(b, z);
    case AG_RULE_sin:
        return (pair){CHAIN(OF(sin, z.re), OF(cosh, z.im)), CHAIN(OF(cos, z.re), OF(sinh, z.im))};
    case AG_RULE_cos:
        return (pair){CHAIN(OF(cos, z.re), OF(cosh, z.im)),
                      ONE(NEG, CHAIN(OF(sin, z.re), OF(sinh, z.im)))};
    default: return hyperbolic_tangent(b, z);
    }
}

static ag_value converted(ag_builder *b, ag_dtype to, ag_value x) {
    return ag_emit_rule(b, (ag_instruction){AG_OP_CAST, to, .operand = {x}});
}

static pair cast(ag_builder *b, ag_dtype from, ag_dtype to, pair z) {
    ag_dtype part = ag_real_dtype(to);
    if (!ag_is_complex(to)) return (pair){converted(b, to, z.re), AG_NO_VALUE};
    return (pair){converted(b, part, z.re),
                  ag_is_complex(from) ? converted(b, part, z.im) : ag_emit_number(b, part, 0)};
}

pair ag_c_emit_complex(ag_builder *b, const ag_instruction *in, ag_dtype from, const pair *x) {
    switch (in->opcode) {
    case AG_OP_ADD: return (pair){ADD(x[0].re, x[1].re), ADD(x[0].im, x[1].im)};
    case AG_OP_SUB: return (pair){SUB(x[0].re, x[1].re), SUB(x[0].im, x[1].im)};
    case AG_OP_MUL: return product(b, x[0], x[1]);
    case AG_OP_DIV: return quotient(b, x[0], x[1]);
    case AG_OP_CHAIN:
        return where(b, TEST(OR, is_zero(b, x[0]), is_zero(b, x[1])), real(b, x[0], 0),
                     product(b, x[0], x[1]));
    case AG_OP_CARRY: return where(b, is_zero(b, x[0]), real(b, x[0], 0), product(b, x[0], x[1]));
    case AG_OP_NEG: return (pair){ONE(NEG, x[0].re), ONE(NEG, x[0].im)};
    case AG_OP_SQRT: return root(b, x[0]);
    case AG_OP_EQ: return (pair){equal(b, x[0], x[1]), AG_NO_VALUE};
    case AG_OP_NE:
        return (pair){TEST(OR, TEST(NE, x[0].re, x[1].re), TEST(NE, x[0].im, x[1].im)),
                      AG_NO_VALUE};
    case AG_OP_SELECT: return where(b, x[0].re, x[1], x[2]);
    case AG_OP_CAST: return cast(b, from, in->dtype, x[0]);
    case AG_OP_CONJ: return (pair){x[0].re, ONE(NEG, x[0].im)};
    case AG_OP_IMAG: return (pair){x[0].im, AG_NO_VALUE};
    case AG_OP_COMPLEX: return (pair){x[0].re, x[1].re};
    case AG_OP_BINARY: return power(b, x[0], x[1]);
    default: return function(b, in->rule, x[0]);
    }
}
