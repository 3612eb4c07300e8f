/* The real functions of math.h, and their helpers. Included by rules.inc. */

AG_VALUE(sign)(AG_S x) {
    AG_S unless_negative = AG_WHERE(AG_FN(lt)(AG_CONSTANT(x, 0), x), AG_CONSTANT(x, 1), x);
    return AG_WHERE(AG_IS(x, lt, 0), AG_CONSTANT(x, -1), unless_negative);
}
AG_SLOPE(abs) { return AG_FN(cusp)(y, x, AG_FN(sign)(x)); }

/* |x| for a smooth rule that treats x < 0 apart: abs, with its slope of 0 at 0, would spoil the
 * higher derivatives there. */
AG_SHORTCUT(fold)(AG_S x) { return AG_WHERE(AG_IS(x, lt, 0), AG_NEG(x), x); }
AG_SLOPE(fold) { return AG_WHERE(AG_IS(x, lt, 0), AG_CONSTANT(x, -1), AG_CONSTANT(x, 1)); }

/* exp(-x), for x >= 0 only. */
AG_SHORTCUT(decay)(AG_S x) { return AG_FN(exp)(AG_NEG(x)); }
AG_SLOPE(decay) { return AG_NEG(y); }

/* log1p(x), for 0 <= x <= 1 only. */
AG_SHORTCUT(log1p_unit)(AG_S x) { return AG_FN(log1p)(x); }
AG_SLOPE(log1p_unit) { return AG_FN(log1p_slope)(x, y); }

AG_HELPER(one_minus_square)(AG_S x) { return AG_MUL(AG_SUB(AG_CONSTANT(x, 1), x), AG_PLUS(1, x)); }
AG_SLOPE(one_minus_square) { return AG_TIMES(-2, x); }

AG_HELPER(gaussian)(AG_S x) { return AG_FN(decay)(AG_FN(square)(x)); }
AG_SLOPE(gaussian) { return AG_TIMES(-2, AG_CHAIN(x, y)); }

/* 1 / (1 + x^2), scaled so that the square overflows only where the result is 0. */
AG_HELPER(lorentzian)(AG_S x) {
    const double scale = 1.0 / (1 << 30);
    return AG_DIV(AG_CONSTANT(x, scale * scale),
                  AG_PLUS(scale * scale, AG_FN(square)(AG_TIMES(scale, x))));
}
AG_SLOPE(lorentzian) { return AG_MUL(AG_TIMES(-2, AG_CHAIN(x, y)), y); }

AG_SLOPE(cbrt) { return AG_DIV(AG_CONSTANT(y, 1.0 / 3), AG_FN(square)(y)); }
/* The value overflows before the slope does. */
AG_SLOPE(exp2) {
    return AG_QUICKLY(AG_IS(y, eq, INFINITY), AG_TIMES(AG_LN2_, y),
                      AG_TIMES(2 * AG_LN2_, AG_FN(exp2)(AG_PLUS(-1, x))));
}
AG_SLOPE(exp10) { return AG_TIMES(AG_LN10_, y); }
AG_SLOPE(log2) { return AG_DIV(AG_CONSTANT(x, 1 / AG_LN2_), x); }
AG_SLOPE(log10) { return AG_DIV(AG_CONSTANT(x, 1 / AG_LN10_), x); }

AG_SLOPE(tan) { return AG_PLUS(1, AG_FN(square)(y)); }
AG_SLOPE(asin) { return AG_FN(rsqrt)(AG_FN(one_minus_square)(x)); }
AG_SLOPE(acos) { return AG_NEG(AG_FN(asin_slope)(x, y)); }
AG_SLOPE(atan) { return AG_FN(lorentzian)(x); }

AG_SLOPE(sinh) { return AG_FN(cosh)(x); }
AG_SLOPE(cosh) { return AG_FN(sinh)(x); }
/* Past 1e9 the 1 is lost even in f64, and further on the square would overflow. */
AG_SLOPE(asinh) {
    AG_S size = AG_FN(fold)(x), root = AG_FN(sqrt)(AG_PLUS(1, AG_FN(square)(x)));
    return AG_FN(recip)(AG_WHERE(AG_IS(size, lt, 1e9), root, size));
}
AG_SLOPE(acosh) {
    return AG_FN(recip)(AG_MUL(AG_FN(sqrt)(AG_PLUS(-1, x)), AG_FN(sqrt)(AG_PLUS(1, x))));
}
AG_SLOPE(atanh) { return AG_DIV(AG_FN(recip)(AG_PLUS(1, x)), AG_SUB(AG_CONSTANT(x, 1), x)); }

AG_SLOPE(erf) { return AG_TIMES(1.12837916709551257390, AG_FN(gaussian)(x)); }
AG_SLOPE(erfc) { return AG_TIMES(-1.12837916709551257390, AG_FN(gaussian)(x)); }
