/* The part of approximations.inc that is made of one exponential. */

/* exp(x) = 2^n (1 + rest). The low bits of `power` hold n plus an offset. */
typedef struct {
    VEC power, rest;
} AG_V(split);

AG_FLAT VEC AG_V(small_expm1)(VEC r) { return FUSED(MUL(r, r), POLYNOMIAL(expm1_terms, r), r); }

/* The first part of log(2) is so short that its product with n is exact. */
AG_FLAT AG_V(split) AG_V(split_exp)(VEC x, int offset) {
    VEC rounder = NUMBER(ROUNDER + offset);
    VEC rounded = FUSED(x, NUMBER(1 / AG_LN2_), rounder), n = SUB(rounded, rounder);
    VEC r = FUSED(n, NUMBER(-BY_TYPE(0x1.62e4p-1, 0x1.62e42feep-1)), x);
    r = FUSED(n, NUMBER(-BY_TYPE(0x1.7f7d1cp-20, 0x1.a39ef35793c76p-33)), r);
    return (AG_V(split)){rounded, AG_V(small_expm1)(r)};
}

/* Beyond these, exp is 0 and cosh is infinite. */
#define EXP_FLOOR BY_TYPE(-104.5, -745.8)
#define EXP_CEILING BY_TYPE(90, 711)

/* exp(-x) - less, for x >= 0. 2^n is made 2^64 times too large, so that it can be subnormal. */
AG_FLAT VEC AG_V(decay_less)(VEC x, double less) {
    AG_V(split) e = AG_V(split_exp)(NEG(AT_MOST(x, -EXP_FLOOR)), EXPONENT_BIAS + 64);
    VEC scale = TIMES(0x1p-64, SHIFT_LEFT(e.power, FRACTION_BITS));
    return FUSED(scale, e.rest, SUB(scale, NUMBER(less)));
}
AG_FLAT VEC AG_V(decay)(VEC x) { return AG_V(decay_less)(x, 0); }

/* Over the whole range, 2^n takes two factors. The offset of `e` is twice the exponent's bias. */
AG_FLAT VEC AG_V(first_factor)(AG_V(split) e) {
    return SHIFT_LEFT(SHIFT_RIGHT(e.power, 1), FRACTION_BITS);
}
AG_FLAT VEC AG_V(second_factor)(AG_V(split) e) {
    return SHIFT_LEFT(BIT_SUB(e.power, SHIFT_RIGHT(e.power, 1)), FRACTION_BITS);
}
AG_FLAT VEC AG_V(joined)(AG_V(split) e, double times) {
    VEC first = AG_V(first_factor)(e);
    return MUL(FUSED(first, e.rest, first), TIMES(times, AG_V(second_factor)(e)));
}
AG_FLAT AG_V(split) AG_V(split_any)(VEC x) {
    return AG_V(split_exp)(AT_MOST(AT_LEAST(x, EXP_FLOOR), EXP_CEILING), 2 * EXPONENT_BIAS);
}

AG_FLAT VEC AG_V(exp)(VEC x) { return AG_V(joined)(AG_V(split_any)(x), 1); }

AG_FLAT VEC AG_V(exp2)(VEC x) {
    VEC limited = AT_MOST(AT_LEAST(x, EXP_FLOOR / AG_LN2_), EXP_CEILING / AG_LN2_);
    VEC rounder = NUMBER(ROUNDER + 2 * EXPONENT_BIAS), rounded = ADD(limited, rounder);
    VEC r = TIMES(AG_LN2_, SUB(limited, SUB(rounded, rounder)));
    return AG_V(joined)((AG_V(split)){rounded, AG_V(small_expm1)(r)}, 1);
}

/* Past 40, the 1 is lost. */
AG_FLAT VEC AG_V(expm1)(VEC x) {
    AG_V(split) e = AG_V(split_any)(x);
    VEC scale = MUL(AG_V(first_factor)(e), AG_V(second_factor)(e));
    VEC near = FUSED(scale, e.rest, PLUS(-1, scale));
    return AG_V(signed_as)(SELECT(LESS(NUMBER(40), x), AG_V(exp)(x), near), x);
}

AG_FLAT VEC AG_V(half_exp)(VEC x) { return AG_V(joined)(AG_V(split_any)(x), 0.5); }
AG_FLAT VEC AG_V(cosh)(VEC x) {
    VEC half = AG_V(half_exp)(ABS(x));
    return ADD(half, DIV(NUMBER(0.25), half));
}
AG_FLAT VEC AG_V(sinh)(VEC x) {
    VEC size = ABS(x), m = AG_V(expm1)(size), near = TIMES(0.5, ADD(m, DIV(m, PLUS(1, m))));
    return AG_V(signed_as)(SELECT(LESS(NUMBER(40), size), AG_V(half_exp)(size), near), x);
}

/* With e = exp(-2 |x|), |tanh| is (1 - e) / (1 + e), and sech^2 is 4 e / (1 + e)^2. */
AG_FLAT VEC AG_V(tanh)(VEC x) {
    VEC m = AG_V(decay_less)(TIMES(2, ABS(x)), 1);
    return AG_V(signed_as)(MUL(ABS(m), DIV(NUMBER(1), PLUS(2, m))), x);
}
AG_FLAT VEC AG_V(sech2)(VEC x) {
    VEC twice = TIMES(2, ABS(x)), r = DIV(NUMBER(1), PLUS(2, AG_V(decay_less)(twice, 1)));
    return MUL(TIMES(4, AG_V(decay)(twice)), MUL(r, r));
}

/* erfc(|x|) = exp(-x^2) / (1 + |x| R(|x|)), where R is rational. The 1 damps R's rounding errors.
 */
AG_FLAT VEC AG_V(erfc)(VEC x) {
    VEC size = AT_MOST(ABS(x), BY_TYPE(10.3, 27.4)), divisor = POLYNOMIAL(erfc_divisor, size);
    VEC scaled = DIV(divisor, FUSED(size, POLYNOMIAL(erfc_terms, size), divisor));
    VEC tail = MUL(AG_V(decay)(MUL(x, x)), scaled);
    return SELECT(LESS(x, NUMBER(0)), SUB(NUMBER(2), tail), tail);
}

/* erf(|x|) = (1 - e) + e |x| (2 / sqrt(pi) + |x| R(|x|)), where e = exp(-x^2) and R is rational.
 * The two terms never cancel, so one formula serves the whole range. */
AG_FLAT VEC AG_V(erf)(VEC x) {
    VEC size = AT_MOST(ABS(x), BY_TYPE(4, 6)), square = MUL(x, x);
    VEC ratio = DIV(POLYNOMIAL(erf_terms, size), POLYNOMIAL(erf_divisor, size));
    VEC rest = MUL(size, FUSED(size, ratio, NUMBER(1.12837916709551257390)));
    return AG_V(signed_as)(FUSED(AG_V(decay)(square), rest, NEG(AG_V(decay_less)(square, 1))), x);
}
