/* Remainders, signs, and logarithms that need care near a point. Included by rules.inc. */

AG_VALUE(trunc)(AG_S x) { return AG_WHERE(AG_IS(x, lt, 0), AG_FN(ceil)(x), AG_FN(floor)(x)); }

/* `size` with the sign of x. Only its reciprocal tells the sign of a zero. */
AG_DEFINE AG_S AG_FN(signed_like)(AG_S size, AG_S x) {
    AG_MASK negative = AG_FN(either)(AG_IS(x, lt, 0), AG_IS(AG_FN(recip)(x), lt, 0));
    return AG_WHERE(negative, AG_NEG(size), size);
}
AG_VALUE(copysign)(AG_S a, AG_S b) { return AG_FN(signed_like)(AG_FN(abs)(a), b); }
AG_PARTIAL(copysign_da) { return AG_CHAIN(t, AG_FN(signed_like)(AG_FN(sign)(a), b)); }
AG_PARTIAL(copysign_db) { return AG_CONSTANT(t, 0); }

/* Both remainders are a less a whole multiple of b, which stays the same nearby. */
AG_PARTIAL(fmod_da) { return t; }
AG_PARTIAL(fmod_db) { return AG_CHAIN(t, AG_FN(round)(AG_DIV(AG_SUB(y, a), b))); }

AG_VALUE(remainder)(AG_S a, AG_S b) {
    AG_S rest = AG_FN(fmod)(a, b), along_b = AG_WHERE(AG_IS(b, lt, 0), AG_NEG(rest), rest);
    AG_S size = AG_WHERE(AG_IS(along_b, lt, 0), AG_ADD(along_b, AG_FN(abs)(b)), AG_FN(abs)(rest));
    return AG_WHERE(AG_IS(b, lt, 0), AG_NEG(size), size);
}
AG_PARTIAL(remainder_da) { return t; }
AG_PARTIAL(remainder_db) { return AG_FN(fmod_db)(a, b, y, t); }

AG_VALUE(sinc)(AG_S x) {
    return AG_WHERE(AG_IS(x, eq, 0), AG_CONSTANT(x, 1), AG_DIV(AG_FN(sin)(x), x));
}
/* Near 0, cos x - y cancels, and so would its derivatives. */
AG_SLOPE(sinc) {
    return AG_WHERE(AG_IS(AG_FN(abs)(x), lt, 2), AG_MUL(x, AG_POLYNOMIAL(sinc_slope, AG_MUL(x, x))),
                    AG_DIV(AG_SUB(AG_FN(cos)(x), y), x));
}

/* The slope, but NaN where the value y is. */
AG_DEFINE AG_S AG_FN(in_domain)(AG_S y, AG_S slope) { return AG_WHERE(AG_FN(eq)(y, y), slope, y); }

AG_VALUE(logit)(AG_S x) { return AG_FN(log)(AG_DIV(x, AG_FROM(1, x))); }
AG_SLOPE(logit) { return AG_FN(in_domain)(y, AG_FN(recip)(AG_MUL(AG_PLUS(0, x), AG_FROM(1, x)))); }

/* 1 - exp(x), which is +0 at both zeros. */
AG_DEFINE AG_S AG_FN(one_minus_exp)(AG_S x) { return AG_FROM(0, AG_FN(expm1)(x)); }
/* With e = exp(x) below a half, -log(1 - e) is log1p(e / (1 - e)). */
AG_VALUE(log1mexp)(AG_S x) {
    AG_S rest = AG_FN(one_minus_exp)(x);
    AG_S far = AG_NEG(AG_FN(log1p_unit)(AG_DIV(AG_FN(exp)(x), rest)));
    return AG_WHERE(AG_IS(x, lt, -AG_LN2_), far, AG_FN(log)(rest));
}
AG_SLOPE(log1mexp) {
    return AG_FN(in_domain)(y, AG_NEG(AG_DIV(AG_FN(exp)(x), AG_FN(one_minus_exp)(x))));
}

AG_DEFINE AG_S AG_FN(unless_zero_times)(AG_S a, AG_S logarithm) {
    return AG_WHERE(AG_IS(a, eq, 0), AG_CONSTANT(a, 0), AG_MUL(a, logarithm));
}
/* a / b, but 0 where a is, and still with a slope in a there. */
AG_DEFINE AG_S AG_FN(unless_zero_over)(AG_S a, AG_S b) {
    return AG_WHERE(AG_IS(a, eq, 0), AG_CHAIN(a, AG_FN(recip)(b)), AG_DIV(a, b));
}
AG_VALUE(xlogy)(AG_S a, AG_S b) { return AG_FN(unless_zero_times)(a, AG_FN(log)(b)); }
AG_PARTIAL(xlogy_da) { return AG_CHAIN(t, AG_FN(log)(b)); }
AG_PARTIAL(xlogy_db) { return AG_CHAIN(t, AG_FN(unless_zero_over)(a, b)); }

AG_VALUE(xlog1py)(AG_S a, AG_S b) { return AG_FN(unless_zero_times)(a, AG_FN(log1p)(b)); }
AG_PARTIAL(xlog1py_da) { return AG_CHAIN(t, AG_FN(log1p)(b)); }
AG_PARTIAL(xlog1py_db) { return AG_CHAIN(t, AG_FN(unless_zero_over)(a, AG_PLUS(1, b))); }
