/* The part of approximations.inc that is made of one logarithm. */

/* log(1 + f) = 2 atanh(s) = f - s (f - s^2 P(s^2)), where s = f / (2 + f). */
AG_FLAT VEC AG_V(short_log1p)(VEC f, const REAL *terms, int count) {
    VEC s = DIV(f, PLUS(2, f)), z = MUL(s, s);
    return FUSED(s, FUSED(z, AG_V(polynomial)(terms, count, z), NEG(f)), f);
}
#define SHORT_LOG1P(f, terms) AG_V(short_log1p)(f, AG_V(terms), sizeof AG_V(terms) / sizeof(REAL))

AG_FLAT VEC AG_V(log1p_unit)(VEC f) { return SHORT_LOG1P(f, log1p_unit_terms); }

/* log(x / 2^scaling) for an x that is not subnormal. With x = 2^n m and m from sqrt(1/2) to
 * sqrt(2), log(x) = n log(2) + log(m). Adding the distance from sqrt(1/2) to 1 to the bits of x
 * leaves n in the exponent. `bias` is LOG_BIAS plus the scaling. */
#define LOG_BIAS (ROUNDER / 1.5 + EXPONENT_BIAS)
AG_FLAT VEC AG_V(normal_log)(VEC x, VEC bias) {
    const uint64_t one = (uint64_t)EXPONENT_BIAS << FRACTION_BITS;
    const uint64_t least = BY_TYPE(0x3F3504F3, 0x3FE6A09E667F3BCD);
    VEC shifted = BIT_ADD(x, PATTERN(one - least));
    VEC n = SUB(BIT_OR(SHIFT_RIGHT(shifted, FRACTION_BITS), NUMBER(ROUNDER / 1.5)), bias);
    VEC m = BIT_ADD(BIT_AND(shifted, PATTERN((1ULL << FRACTION_BITS) - 1)), PATTERN(least));
    /* Outside the domain, n alone gives the result. */
    n = SELECT(LESS(x, NUMBER(INFINITY)), n, x);
    n = SELECT(LESS(NUMBER(0), x), n, SELECT(EQUAL(x, NUMBER(0)), NUMBER(-INFINITY), NUMBER(NAN)));
    return FUSED(n, NUMBER(AG_LN2_), SHORT_LOG1P(PLUS(-1, m), log_terms));
}
#undef SHORT_LOG1P

AG_FLAT VEC AG_V(log)(VEC x) {
    MASK subnormal = LESS(x, NUMBER(BY_TYPE(FLT_MIN, DBL_MIN)));
    return AG_V(normal_log)(SELECT(subnormal, TIMES(0x1p64, x), x),
                            SELECT(subnormal, NUMBER(LOG_BIAS + 64), NUMBER(LOG_BIAS)));
}

/* What rounding took from 1 + x comes back through the slope of log. That need only be roughly
 * 1 / u, which reflecting the bits of u about those of 1 gives. */
AG_FLAT VEC AG_V(log1p)(VEC x) {
    VEC u = PLUS(1, x),
        mended = MUL(SUB(x, PLUS(-1, u)),
                     BIT_SUB(PATTERN((uint64_t)EXPONENT_BIAS << (FRACTION_BITS + 1)), u));
    mended = SELECT(LESS(ABS(mended), NUMBER(1)), mended, NUMBER(0));
    return AG_V(signed_as)(ADD(AG_V(normal_log)(u, NUMBER(LOG_BIAS)), mended), x);
}

/* log1p(near), but log(2 x) where x is so large that `near` could overflow. */
AG_FLAT VEC AG_V(area)(VEC x, VEC near) {
    MASK far = LESS(NUMBER(1e18), x);
    return ADD(AG_V(log1p)(SELECT(far, x, near)), SELECT(far, NUMBER(AG_LN2_), NUMBER(0)));
}
AG_FLAT VEC AG_V(asinh)(VEC x) {
    VEC size = ABS(x), square = MUL(x, x);
    VEC near = ADD(size, DIV(square, PLUS(1, ROOT(PLUS(1, square)))));
    return AG_V(signed_as)(AG_V(area)(size, near), x);
}
AG_FLAT VEC AG_V(acosh)(VEC x) {
    VEC t = PLUS(-1, x), y = AG_V(area)(x, ADD(t, ROOT(MUL(t, PLUS(2, t)))));
    return SELECT(LESS(t, NUMBER(0)), NUMBER(NAN), y);
}
AG_FLAT VEC AG_V(atanh)(VEC x) {
    VEC size = ABS(x), ratio = DIV(ADD(size, size), SUB(NUMBER(1), size));
    return AG_V(signed_as)(TIMES(0.5, AG_V(log1p)(ratio)), x);
}
