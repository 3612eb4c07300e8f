/* The logarithm of the gamma function and its kin. Included by rules.inc.
 *
 * The digamma function psi is reflected to z >= 0, and moved four steps up by psi(z) = psi(z + 1) -
 * 1 / z. From there on, psi(z) = log z - 1 / (2 z) - P(1 / z^2) / z^2, for a polynomial P. */
#define AG_SHIFT 4

AG_DEFINE AG_S AG_FN(reflected)(AG_S x) { return AG_WHERE(AG_IS(x, lt, 0), AG_FROM(1, x), x); }
/* x less the nearest integer. */
AG_DEFINE AG_S AG_FN(fraction)(AG_S x) { return AG_SUB(x, AG_FN(round)(x)); }

#ifndef AG_GIVES_ALL
/* pi cot(pi x), but NaN at its poles, which have no sign. */
AG_DEFINE AG_S AG_FN(digamma_poles)(AG_S x) {
    AG_S angle = AG_TIMES(AG_PI_, AG_FN(fraction)(x));
    AG_S poles = AG_TIMES(AG_PI_, AG_DIV(AG_FN(cos)(angle), AG_FN(sin)(angle)));
    return AG_WHERE(AG_IS(angle, eq, 0), AG_CONSTANT(x, NAN), poles);
}

AG_LONG_VALUE(digamma)(AG_S x) {
    AG_S z = AG_FN(reflected)(x), far = AG_PLUS(AG_SHIFT, z), r = AG_FN(recip)(far);
    AG_S sum = AG_MUL(r, AG_PLUS(0.5, AG_MUL(r, AG_POLYNOMIAL(digamma, AG_MUL(r, r)))));
    for (int k = AG_SHIFT - 1; k > 0; k--) sum = AG_ADD(sum, AG_FN(recip)(AG_PLUS(k, z)));
    AG_S psi = AG_SUB(AG_SUB(AG_FN(log)(far), sum), AG_FN(recip)(z));
    return AG_EXCEPT(AG_IS(x, lt, 0), AG_SUB(psi, AG_FN(digamma_poles)(x)), psi);
}

/* lgamma(z) - (z - 1/2) log z + z - log(2 pi) / 2, for z >= 1. */
AG_DEFINE AG_S AG_FN(stirling_rest)(AG_S z) {
    AG_S r = AG_FN(recip)(z), u = AG_MUL(r, r);
    return AG_MUL(r, AG_DAMPED(1.0 / 12, stirling, u));
}

/* Stirling's formula for all three gamma functions, with the large terms cancelled by hand. An
 * operand below 1 is first moved up by B(a, b) = B(a + 1, b) (a + b) / a. */
AG_LONG_VALUE(lbeta)(AG_S a, AG_S b) {
    AG_S small = AG_FN(minimum)(a, b), large = AG_FN(maximum)(a, b), sum = AG_ADD(a, b);
    AG_S one = AG_CONSTANT(a, 1);
    AG_MASK moves = AG_FN(lt)(small, one);
    AG_MASK both_move = AG_FN(lt)(large, one);
    AG_S p = AG_WHERE(moves, AG_PLUS(1, small), small);
    AG_S q = AG_WHERE(both_move, AG_PLUS(1, large), large), s = AG_ADD(p, q);
    AG_S rests =
        AG_SUB(AG_ADD(AG_FN(stirling_rest)(p), AG_FN(stirling_rest)(q)), AG_FN(stirling_rest)(s));

    /* The factor is split between two roots, so that it cannot overflow. */
    AG_S second_move = AG_WHERE(both_move, AG_MUL(AG_DIV(sum, large), AG_PLUS(1, sum)), sum);
    AG_S moved = AG_WHERE(moves, AG_MUL(p, AG_DIV(second_move, s)), one);
    AG_S root = AG_FN(sqrt)(AG_MUL(moved, AG_FN(sqrt)(AG_DIV(AG_CONSTANT(a, 2 * AG_PI_), p))));
    AG_S factor = AG_TIMES(2, AG_FN(log)(AG_DIV(root, AG_FN(sqrt)(AG_WHERE(moves, small, one)))));

    AG_S ratio = AG_DIV(p, q), growth = AG_FN(log1p)(ratio);
    AG_S powers =
        AG_SUB(AG_MUL(small, AG_SUB(AG_FN(log)(ratio), growth)), AG_MUL(AG_PLUS(-0.5, q), growth));
    AG_S y = AG_ADD(AG_ADD(factor, rests), powers);
    y = AG_WHERE(AG_IS(large, eq, INFINITY), AG_CONSTANT(a, -INFINITY), y);
    y = AG_WHERE(AG_IS(small, eq, 0), AG_CONSTANT(a, INFINITY), y);
    return AG_WHERE(AG_IS(small, lt, 0), AG_CONSTANT(a, NAN), y);
}
#endif

/* At the poles, where digamma is NaN, this is the limit from the right. */
AG_SLOPE(lgamma) {
    AG_S fraction = AG_FN(fraction)(x);
    AG_MASK pole = AG_FN(both)(AG_IS(x, lt, 0), AG_IS(fraction, eq, 0));
    return AG_EXCEPT(pole, AG_NEG(AG_FN(recip)(fraction)), AG_FN(digamma)(x));
}

/* (pi / sin(pi x))^2 */
AG_DEFINE AG_S AG_FN(trigamma_poles)(AG_S x) {
    AG_S sine = AG_FN(sin)(AG_TIMES(AG_PI_, AG_FN(fraction)(x)));
    return AG_FN(square)(AG_DIV(AG_CONSTANT(x, AG_PI_), sine));
}
AG_SLOPE(digamma) {
    AG_S z = AG_FN(reflected)(x), r = AG_FN(recip)(AG_PLUS(AG_SHIFT, z)), u = AG_FN(square)(r);
    AG_S sum = AG_ADD(r, AG_MUL(u, AG_PLUS(0.5, AG_MUL(r, AG_POLYNOMIAL(trigamma, u)))));
    for (int k = AG_SHIFT - 1; k >= 0; k--)
        sum = AG_ADD(sum, AG_FN(square)(AG_FN(recip)(AG_PLUS(k, z))));
    return AG_EXCEPT(AG_IS(x, lt, 0), AG_SUB(AG_FN(trigamma_poles)(x), sum), sum);
}

/* psi(a + b) - psi(a). Each term is a multiple of b, so nothing cancels if a is far larger. */
AG_DEFINE AG_S AG_FN(digamma_rise)(AG_S a, AG_S b) {
    AG_S s = AG_ADD(a, b);
    AG_S r_a = AG_FN(recip)(AG_PLUS(AG_SHIFT, a)), r_s = AG_FN(recip)(AG_PLUS(AG_SHIFT, s));
    AG_S u_a = AG_FN(square)(r_a), u_s = AG_FN(square)(r_s);
    /* The divided difference of u P(u), by Horner's rule twice. */
    int degree = AG_COUNT(ag_digamma_terms_) - 1;
    AG_S value = AG_CONSTANT(a, ag_digamma_terms_[degree]), divided = value;
    for (int k = degree - 1; k >= 0; k--) {
        value = AG_FUSED(value, u_a, AG_CONSTANT(a, ag_digamma_terms_[k]));
        divided = AG_FUSED(divided, u_s, value);
    }
    AG_S ratio = AG_MUL(b, r_a);
    AG_S sum = AG_MUL(AG_MUL(ratio, r_s), AG_PLUS(0.5, AG_MUL(AG_ADD(r_a, r_s), divided)));
    for (int k = AG_SHIFT - 1; k >= 0; k--)
        sum = AG_ADD(sum, AG_DIV(AG_DIV(b, AG_PLUS(k, s)), AG_PLUS(k, a)));
    return AG_ADD(sum, AG_FN(log1p)(ratio));
}
AG_PARTIAL(lbeta_da) { return AG_CHAIN(t, AG_FN(in_domain)(y, AG_NEG(AG_FN(digamma_rise)(a, b)))); }
AG_PARTIAL(lbeta_db) { return AG_FN(lbeta_da)(b, a, y, t); }

#undef AG_SHIFT
