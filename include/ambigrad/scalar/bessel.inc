/* Bessel functions of orders 0 and 1. Included by rules.inc. */

/* The scaled modified ones are fitted in |x| up to a limit, and in 1 / |x| beyond. */
#define AG_IS_PAST(limit, size) AG_FN(lt)(AG_CONSTANT(size, limit), size)
/* The ordinary ones are their power series below here. */
#define AG_IS_NEAR(x) AG_IS(AG_FN(abs)(x), lt, 2)

#ifndef AG_GIVES_ALL
AG_LONG_VALUE(i0e)(AG_S x) {
    AG_S size = AG_FN(abs)(x);
    return AG_EXCEPT(AG_IS_PAST(8, size),
                     AG_DIV(AG_POLYNOMIAL(i0e_far, AG_FN(recip)(size)), AG_FN(sqrt)(size)),
                     AG_FN(recip)(AG_DAMPED(1, i0e, size)));
}
AG_LONG_VALUE(i1e)(AG_S x) {
    AG_S size = AG_FN(abs)(x);
    return AG_EXCEPT(AG_IS_PAST(8, size),
                     AG_DIV(AG_POLYNOMIAL(i1e_far, AG_FN(recip)(size)),
                            AG_MUL(AG_FN(sign)(x), AG_FN(sqrt)(size))),
                     AG_DIV(x, AG_DAMPED(2, i1e, size)));
}

/* (a sin |x| + b cos |x|) / sqrt(pi |x|). In this form of Hankel's, no phase is rounded. */
AG_DEFINE AG_S AG_FN(damped_wave)(AG_S size, AG_S a, AG_S b) {
    AG_S wave = AG_FUSED(a, AG_FN(sin)(size), AG_MUL(b, AG_FN(cos)(size)));
    return AG_CHAIN(AG_DIV(AG_CONSTANT(size, 0.56418958354775628695), AG_FN(sqrt)(size)), wave);
}
AG_LONG_VALUE(j0)(AG_S x) {
    AG_S size = AG_FN(abs)(x), r = AG_FN(recip)(size), u = AG_MUL(r, r);
    AG_S p = AG_DAMPED(1, j0_p, u), q = AG_MUL(r, AG_DAMPED(-0.125, j0_q, u));
    return AG_WHERE(AG_IS_NEAR(x), AG_POLYNOMIAL(j0, AG_MUL(x, x)),
                    AG_FN(damped_wave)(size, AG_SUB(p, q), AG_ADD(p, q)));
}
AG_LONG_VALUE(j1)(AG_S x) {
    AG_S size = AG_FN(abs)(x), r = AG_FN(recip)(size), u = AG_MUL(r, r);
    AG_S p = AG_DAMPED(1, j1_p, u), q = AG_MUL(r, AG_DAMPED(0.375, j1_q, u));
    AG_S far = AG_FN(damped_wave)(size, AG_ADD(p, q), AG_SUB(q, p));
    return AG_WHERE(AG_IS_NEAR(x), AG_MUL(x, AG_POLYNOMIAL(j1, AG_MUL(x, x))),
                    AG_WHERE(AG_IS(x, lt, 0), AG_NEG(far), far));
}
#endif

/* x I0 / I1 - x, which falls from 2 to 1/2. In its terms, the slopes do not cancel as I1 - I0 does.
 */
AG_DEFINE AG_S AG_FN(bessel_excess)(AG_S size) {
    return AG_EXCEPT(AG_IS_PAST(20, size), AG_POLYNOMIAL(i_excess_far, AG_FN(recip)(size)),
                     AG_RATIONAL(i_excess, size));
}
AG_SLOPE(i0e) {
    AG_S size = AG_FN(abs)(x), excess = AG_FN(bessel_excess)(size);
    return AG_MUL(AG_MUL(AG_NEG(AG_FN(sign)(x)), y), AG_DIV(excess, AG_ADD(size, excess)));
}
AG_SLOPE(i1e) {
    AG_S size = AG_FN(abs)(x), excess = AG_FN(bessel_excess)(size);
    return AG_MUL(AG_FN(i0e)(x), AG_DIV(AG_PLUS(-1, excess), AG_ADD(size, excess)));
}

AG_SLOPE(j0) { return AG_NEG(AG_FN(j1)(x)); }
AG_SLOPE(j1) {
    return AG_WHERE(AG_IS_NEAR(x), AG_POLYNOMIAL(j1_slope, AG_MUL(x, x)),
                    AG_SUB(AG_FN(j0)(x), AG_DIV(y, x)));
}

#undef AG_IS_PAST
#undef AG_IS_NEAR
