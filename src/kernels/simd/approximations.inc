/* The functions of math.h that take only arithmetic and operations on bits, for the type whose
 * suffix AG_V appends. The text runs on vectors (functions.h), and on a scalar that emits
 * instructions (ir/approximations.c), so kernels and machine code compute alike. The includer gives
 * VEC, MASK, AG_FLAT and these words:
 *
 *     NUMBER(x), PATTERN(bits)         a constant, from its value or its bits
 *     ADD SUB MUL DIV NEG ABS ROOT     arithmetic
 *     FUSED(a, b, c)                   a b + c
 *     AT_MOST(x, limit), AT_LEAST      clamp x to a C number, and keep a NaN
 *     LESS, EQUAL, SELECT(mask, a, b)
 *     BIT_AND BIT_OR BIT_XOR           on the bits of two numbers
 *     BIT_ADD BIT_SUB                  on those bits as unsigned integers
 *     SHIFT_LEFT(x, count), SHIFT_RIGHT */

#define PLUS(number, x) ADD(NUMBER(number), x)
#define TIMES(number, x) MUL(NUMBER(number), x)

/* `size` with the sign of x. It must not be negative unless x is. */
AG_FLAT VEC AG_V(signed_as)(VEC size, VEC x) { return BIT_OR(size, BIT_AND(x, NUMBER(-0.0))); }

/* A long polynomial sums its upper even and odd terms apart, which halves the latency. */
AG_FLAT VEC AG_V(polynomial)(const REAL *term, int count, VEC x) {
    int k = count - 1;
    VEC sum = NUMBER(term[k]);
    if (count > 6) {
        VEC square = MUL(x, x), lower = NUMBER(term[--k]);
        UNROLLED
        for (; k >= 3; k -= 2) {
            sum = FUSED(sum, square, NUMBER(term[k - 1]));
            lower = FUSED(lower, square, NUMBER(term[k - 2]));
        }
        sum = FUSED(sum, x, lower);
    }
    UNROLLED
    for (; k > 0; k--) sum = FUSED(sum, x, NUMBER(term[k - 1]));
    return sum;
}

#include "exponentials.inc"
#include "logarithms.inc"

/* sin(x + quarters pi / 2), for |x| up to CIRCLE_LIMIT. The first two parts of pi / 2 are so short
 * that their products with n are exact. */
AG_FLAT VEC AG_V(circle)(VEC x, unsigned quarters) {
    VEC rounded = FUSED(x, NUMBER(2 / AG_PI_), NUMBER(ROUNDER)), n = PLUS(-ROUNDER, rounded);
    VEC r = FUSED(n, NUMBER(-BY_TYPE(0x1.922p0, 0x1.921fb544p0)), x);
    r = FUSED(n, NUMBER(-BY_TYPE(-0x1.2aep-18, 0x1.0b4611a6p-34)), r);
    r = FUSED(n, NUMBER(-BY_TYPE(-0x1.de973ep-31, 0x1.3198a2e037073p-69)), r);
    VEC z = MUL(r, r), sine = FUSED(MUL(r, z), POLYNOMIAL(sin_terms, z), r);
    VEC cosine = FUSED(z, POLYNOMIAL(cos_terms, z), NUMBER(1));
    VEC quadrant = quarters ? BIT_ADD(rounded, PATTERN(quarters)) : rounded;
    VEC is_odd = BIT_SUB(PATTERN(0), BIT_AND(quadrant, PATTERN(1)));
    VEC size = BIT_XOR(sine, BIT_AND(BIT_XOR(sine, cosine), is_odd));
    return BIT_XOR(size, SHIFT_LEFT(SHIFT_RIGHT(quadrant, 1), 8 * sizeof(REAL) - 1));
}
AG_FLAT VEC AG_V(near_sin)(VEC x) { return SELECT(EQUAL(x, NUMBER(0)), x, AG_V(circle)(x, 0)); }
AG_FLAT VEC AG_V(near_cos)(VEC x) { return AG_V(circle)(x, 1); }
AG_FLAT MASK AG_V(is_past_circle_limit)(VEC x) { return LESS(NUMBER(CIRCLE_LIMIT), ABS(x)); }

#undef PLUS
#undef TIMES
