/* Polynomials with the terms of coefficients.h, for the special functions. Included by rules.inc.
 */

#ifndef AG_FUSED
#define AG_FUSED(a, b, c) AG_ADD(AG_MUL(a, b), c)
#endif

#define AG_COUNT(terms) ((int)(sizeof(terms) / sizeof *(terms)))
#define AG_POLYNOMIAL(name, x) AG_FN(horner)(ag_##name##_terms_, AG_COUNT(ag_##name##_terms_), x)
#define AG_RATIONAL(name, x)                                                                       \
    AG_DIV(AG_POLYNOMIAL(name, x),                                                                 \
           AG_FN(horner)(ag_##name##_divisor_, AG_COUNT(ag_##name##_divisor_), x))
/* first + x R(x), in which the exact first term damps the rounding errors of R. */
#define AG_DAMPED(first, name, x) AG_FUSED(x, AG_RATIONAL(name, x), AG_CONSTANT(x, first))

AG_DEFINE AG_S AG_FN(horner)(const double *terms, int count, AG_S x) {
    AG_S sum = AG_CONSTANT(x, terms[count - 1]);
#ifdef AG_ANY
#pragma GCC unroll 16
#endif
    for (int k = count - 2; k >= 0; k--) sum = AG_FUSED(sum, x, AG_CONSTANT(x, terms[k]));
    return sum;
}
