/* The part of functions.inc that is made of one exponential. */

/* exp(x) = 2^n (1 + rest). The low bits of `power` hold n plus an offset. */
typedef struct {
    BITS power;
    VEC rest;
} AG_V(split);

AG_FLAT VEC AG_V(small_expm1)(VEC r) { return AG_V(fused)(r * r, POLYNOMIAL(expm1_terms, r), r); }

/* The first part of log(2) is so short that its product with n is exact. */
AG_FLAT AG_V(split) AG_V(split_exp)(VEC x, int offset) {
    VEC rounder = NUMBER(ROUNDER + offset);
    VEC rounded = AG_V(fused)(x, NUMBER(1 / AG_LN2_), rounder), n = rounded - rounder;
    VEC r = AG_V(fused)(n, NUMBER(-BY_TYPE(0x1.62e4p-1, 0x1.62e42feep-1)), x);
    r = AG_V(fused)(n, NUMBER(-BY_TYPE(0x1.7f7d1cp-20, 0x1.a39ef35793c76p-33)), r);
    return (AG_V(split)){(BITS)rounded, AG_V(small_expm1)(r)};
}

/* Beyond these, exp is 0 and cosh is infinite. */
#define EXP_FLOOR BY_TYPE(-104.5, -745.8)
#define EXP_CEILING BY_TYPE(90, 711)

/* exp(-x) - less, for x >= 0. 2^n is made 2^64 times too large, so that it can be subnormal. */
AG_FLAT VEC AG_V(decay_less)(VEC x, double less) {
    AG_V(split) e = AG_V(split_exp)(-AG_V(at_most)(x, -EXP_FLOOR), EXPONENT_BIAS + 64);
    VEC scale = (VEC)(e.power << FRACTION_BITS) * NUMBER(0x1p-64);
    return AG_V(fused)(scale, e.rest, scale - NUMBER(less));
}
AG_FLAT VEC AG_V(decay)(VEC x) { return AG_V(decay_less)(x, 0); }

/* Over the whole range, 2^n takes two factors. The offset of `e` is twice the exponent's bias. */
AG_FLAT VEC AG_V(first_factor)(AG_V(split) e) { return (VEC)(e.power >> 1 << FRACTION_BITS); }
AG_FLAT VEC AG_V(second_factor)(AG_V(split) e) {
    return (VEC)((e.power - (e.power >> 1)) << FRACTION_BITS);
}
AG_FLAT VEC AG_V(joined)(AG_V(split) e, double times) {
    VEC first = AG_V(first_factor)(e);
    return AG_V(fused)(first, e.rest, first) * (AG_V(second_factor)(e) * NUMBER(times));
}
AG_FLAT AG_V(split) AG_V(split_any)(VEC x) {
    VEC limited = AG_V(at_most)(AG_V(at_least)(x, EXP_FLOOR), EXP_CEILING);
    return AG_V(split_exp)(limited, 2 * EXPONENT_BIAS);
}

AG_FLAT VEC AG_V(exp)(VEC x) { return AG_V(joined)(AG_V(split_any)(x), 1); }

AG_FLAT VEC AG_V(exp2)(VEC x) {
    VEC limited = AG_V(at_most)(AG_V(at_least)(x, EXP_FLOOR / AG_LN2_), EXP_CEILING / AG_LN2_);
    VEC rounder = NUMBER(ROUNDER + 2 * EXPONENT_BIAS), rounded = limited + rounder;
    VEC r = (limited - (rounded - rounder)) * NUMBER(AG_LN2_);
    return AG_V(joined)((AG_V(split)){(BITS)rounded, AG_V(small_expm1)(r)}, 1);
}

/* Past 40, the 1 is lost. */
AG_FLAT VEC AG_V(expm1)(VEC x) {
    AG_V(split) e = AG_V(split_any)(x);
    VEC scale = AG_V(first_factor)(e) * AG_V(second_factor)(e);
    return AG_V(signed_as)(
        AG_V(select)(x > 40, AG_V(exp)(x), AG_V(fused)(scale, e.rest, scale - 1)), x);
}

AG_FLAT VEC AG_V(half_exp)(VEC x) { return AG_V(joined)(AG_V(split_any)(x), 0.5); }
AG_FLAT VEC AG_V(cosh)(VEC x) {
    VEC half = AG_V(half_exp)(AG_V(abs)(x));
    return half + NUMBER(0.25) / half;
}
AG_FLAT VEC AG_V(sinh)(VEC x) {
    VEC size = AG_V(abs)(x), m = AG_V(expm1)(size), near = NUMBER(0.5) * (m + m / (m + 1));
    return AG_V(signed_as)(AG_V(select)(size > 40, AG_V(half_exp)(size), near), x);
}

/* With e = exp(-2 |x|), |tanh| is (1 - e) / (1 + e), and sech^2 is 4 e / (1 + e)^2. */
AG_FLAT VEC AG_V(tanh)(VEC x) {
    VEC m = AG_V(decay_less)(2 * AG_V(abs)(x), 1);
    return AG_V(signed_as)(AG_V(abs)(m) * (1 / (m + 2)), x);
}
AG_FLAT VEC AG_V(sech2)(VEC x) {
    VEC twice = 2 * AG_V(abs)(x), r = 1 / (AG_V(decay_less)(twice, 1) + 2);
    return (4 * AG_V(decay)(twice)) * (r * r);
}

/* erfc(|x|) = exp(-x^2) / (1 + |x| R(|x|)), where R is rational. The 1 damps R's rounding errors.
 */
AG_FLAT VEC AG_V(erfc)(VEC x) {
    VEC size = AG_V(at_most)(AG_V(abs)(x), BY_TYPE(10.3, 27.4));
    VEC divisor = POLYNOMIAL(erfc_divisor, size);
    VEC scaled = divisor / AG_V(fused)(size, POLYNOMIAL(erfc_terms, size), divisor);
    VEC tail = AG_V(decay)(x * x) * scaled;
    return AG_V(select)(x < 0, 2 - tail, tail);
}

/* erf(|x|) = (1 - e) + e |x| (2 / sqrt(pi) + |x| R(|x|)), where e = exp(-x^2) and R is rational.
 * The two terms never cancel, so one formula serves the whole range. */
AG_FLAT VEC AG_V(erf)(VEC x) {
    VEC size = AG_V(at_most)(AG_V(abs)(x), BY_TYPE(4, 6));
    VEC ratio = POLYNOMIAL(erf_terms, size) / POLYNOMIAL(erf_divisor, size);
    VEC rest = size * AG_V(fused)(size, ratio, NUMBER(1.12837916709551257390));
    return AG_V(signed_as)(AG_V(fused)(AG_V(decay)(x * x), rest, -AG_V(decay_less)(x * x, 1)), x);
}
