/* The normal distribution and the error function's kin. Included by rules.inc.
 *
 * For x >= 0, erfc(x) = exp(-x^2) / (sqrt(pi) (x + K)), where K is the tail of a continued
 * fraction, and falls from 1 / sqrt(pi) as 1 / (2 x) does. In terms of K, no slope cancels. */
#define AG_ROOT_PI 1.77245385090551602730
#define AG_ROOT_2 1.41421356237309504880

/* K, for x up to 12. Its derivatives are those of this fit, since K' = 2 K (x + K) - 1 cancels. */
AG_OUTLINED AG_S AG_FN(near_erfc_tail)(AG_S x) {
    return AG_DIV(AG_CONSTANT(x, 1 / AG_ROOT_PI), AG_DAMPED(1, erfc_tail, x));
}

AG_DEFINE AG_S AG_FN(far_erfc_tail)(AG_S x) {
    AG_S r = AG_FN(recip)(x);
    return AG_MUL(r, AG_POLYNOMIAL(erfc_tail_far, AG_FN(square)(r)));
}
AG_DEFINE AG_S AG_FN(erfc_tail)(AG_S x) {
    return AG_EXCEPT(AG_FN(lt)(AG_CONSTANT(x, 12), x), AG_FN(far_erfc_tail)(x),
                     AG_FN(near_erfc_tail)(x));
}
/* x + K, for x >= 0. */
AG_DEFINE AG_S AG_FN(erfc_divisor_at)(AG_S x) { return AG_ADD(x, AG_FN(erfc_tail)(x)); }

#ifndef AG_GIVES_ALL
AG_DEFINE AG_S AG_FN(erfcx_of_size)(AG_S x) {
    return AG_DIV(AG_CONSTANT(x, 1 / AG_ROOT_PI), AG_FN(erfc_divisor_at)(AG_FN(fold)(x)));
}
AG_VALUE(erfcx)(AG_S x) {
    AG_S right = AG_FN(erfcx_of_size)(x);
    return AG_EXCEPT(AG_IS(x, lt, 0), AG_SUB(AG_TIMES(2, AG_FN(exp)(AG_MUL(x, x))), right), right);
}

AG_VALUE(ndtr)(AG_S x) { return AG_TIMES(0.5, AG_FN(erfc)(AG_TIMES(-AG_ROOT_2 / 2, x))); }

/* On the right, with the upper tail q, -log(1 - q) is log1p(q / (1 - q)). */
AG_VALUE(log_ndtr)(AG_S x) {
    AG_S scaled = AG_TIMES(0.5, AG_FN(erfcx_of_size)(AG_TIMES(-AG_ROOT_2 / 2, x)));
    AG_S exponent = AG_MUL(AG_TIMES(0.5, x), x), q = AG_MUL(scaled, AG_FN(decay)(exponent));
    return AG_WHERE(AG_IS(x, lt, 0), AG_SUB(AG_FN(log)(scaled), exponent),
                    AG_NEG(AG_FN(log1p_unit)(AG_DIV(q, AG_FROM(1, q)))));
}

/* The size of erfinv where 1 - |x| is `rest`, for a rest below about 1e-3. */
AG_DEFINE AG_S AG_FN(erfinv_tail)(AG_S rest) {
    AG_S root = AG_FN(sqrt)(AG_NEG(AG_FN(log)(rest))), t = AG_PLUS(-2.625, root);
    return AG_WHERE(AG_IS(rest, eq, 0), AG_CONSTANT(rest, INFINITY),
                    AG_ADD(root, AG_DAMPED(-0.30165629339131893772, erfinv_tail, t)));
}
/* erfinv(x), given 1 - |x| too, which a caller may know better. erfinv(x) / x is a smooth function
 * of -log(1 - x^2). */
AG_OUTLINED AG_S AG_FN(erfinv_given)(AG_S x, AG_S rest) {
    AG_S w = AG_NEG(AG_FN(log)(AG_MUL(rest, AG_FROM(2, rest))));
    return AG_EXCEPT(AG_FN(lt)(AG_CONSTANT(x, 6.25), w),
                     AG_MUL(AG_FN(sign)(x), AG_FN(erfinv_tail)(rest)),
                     AG_MUL(x, AG_DAMPED(AG_ROOT_PI / 2, erfinv, w)));
}
AG_VALUE(erfinv)(AG_S x) { return AG_FN(erfinv_given)(x, AG_FROM(1, AG_FN(abs)(x))); }
AG_VALUE(ndtri)(AG_S x) {
    AG_S twice = AG_ADD(x, x), rest = AG_WHERE(AG_IS(x, lt, 0.5), twice, AG_FROM(2, twice));
    return AG_TIMES(AG_ROOT_2, AG_FN(erfinv_given)(AG_PLUS(-1, twice), rest));
}
#endif

AG_SLOPE(erfcx) {
    return AG_EXCEPT(AG_IS(x, lt, 0), AG_PLUS(-2 / AG_ROOT_PI, AG_MUL(AG_ADD(x, x), y)),
                     AG_MUL(AG_TIMES(-2, AG_FN(erfc_tail)(AG_FN(fold)(x))), y));
}

AG_SLOPE(ndtr) {
    return AG_TIMES(1 / (AG_ROOT_2 * AG_ROOT_PI), AG_FN(gaussian)(AG_TIMES(-AG_ROOT_2 / 2, x)));
}

/* The density over the distribution function. */
AG_SLOPE(log_ndtr) {
    AG_S left = AG_FN(erfc_divisor_at)(AG_FN(fold)(AG_TIMES(-AG_ROOT_2 / 2, x)));
    AG_S right = AG_FN(exp)(AG_SUB(AG_MUL(AG_TIMES(-0.5, x), x), y));
    return AG_WHERE(AG_IS(x, lt, 0), AG_TIMES(AG_ROOT_2, left),
                    AG_TIMES(1 / (AG_ROOT_2 * AG_ROOT_PI), right));
}

AG_SLOPE(erfinv) { return AG_TIMES(AG_ROOT_PI / 2, AG_FN(exp)(AG_FN(square)(y))); }

/* One over the density, by way of the nearer tail: exp(y^2 / 2) would magnify the rounding of y. */
AG_SLOPE(ndtri) {
    AG_S tail = AG_WHERE(AG_IS(y, lt, 0), x, AG_FROM(1, x));
    AG_S divisor = AG_FN(erfc_divisor_at)(AG_TIMES(AG_ROOT_2 / 2, AG_FN(fold)(y)));
    AG_S slope = AG_DIV(AG_DIV(AG_CONSTANT(x, AG_ROOT_2 / 2), divisor), tail);
    return AG_WHERE(AG_IS(tail, eq, 0), AG_FN(square)(y), slope);
}

#undef AG_ROOT_PI
#undef AG_ROOT_2
