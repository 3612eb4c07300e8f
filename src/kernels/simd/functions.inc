/* The functions of functions.h, for the type whose suffix AG_V appends. */

AG_FLAT VEC AG_V(abs)(VEC x) { return AG_V(magnitude)(x); }

/* `size` with the sign of x. It must not be negative unless x is. */
AG_FLAT VEC AG_V(signed_as)(VEC size, VEC x) {
    return (VEC)((BITS)size | ((BITS)x & (BITS)NUMBER(-0.0)));
}

/* These keep a NaN. */
AG_FLAT VEC AG_V(at_most)(VEC x, double limit) { return AG_V(smaller)(NUMBER(limit), x); }
AG_FLAT VEC AG_V(at_least)(VEC x, double limit) { return AG_V(larger)(NUMBER(limit), x); }

/* A long polynomial sums its upper even and odd terms apart, which halves the latency. */
AG_FLAT VEC AG_V(polynomial)(const REAL *term, int count, VEC x) {
    int k = count - 1;
    VEC sum = NUMBER(term[k]);
    if (count > 6) {
        VEC square = x * x, lower = NUMBER(term[--k]);
        UNROLLED
        for (; k >= 3; k -= 2) {
            sum = AG_V(fused)(sum, square, NUMBER(term[k - 1]));
            lower = AG_V(fused)(lower, square, NUMBER(term[k - 2]));
        }
        sum = AG_V(fused)(sum, x, lower);
    }
    UNROLLED
    for (; k > 0; k--) sum = AG_V(fused)(sum, x, NUMBER(term[k - 1]));
    return sum;
}

AG_FLAT VEC AG_V(round)(VEC x) {
    VEC size = AG_V(abs)(x), whole = NUMBER(ROUNDER / 1.5);
    return AG_V(signed_as)(AG_V(select)(size < whole, (size + whole) - whole, size), x);
}
AG_FLAT VEC AG_V(floor)(VEC x) {
    VEC nearest = AG_V(round)(x);
    return nearest - (VEC)((nearest > x) & (MASK)NUMBER(1));
}
AG_FLAT VEC AG_V(ceil)(VEC x) { return -AG_V(floor)(-x); }

#include "exponentials.inc"

/* log(1 + f) = 2 atanh(s) = f - s (f - s^2 P(s^2)), where s = f / (2 + f). */
AG_FLAT VEC AG_V(log1p_unit)(VEC f) {
    VEC s = f / (f + 2), z = s * s;
    return AG_V(fused)(s, AG_V(fused)(z, POLYNOMIAL(log1p_unit_terms, z), -f), f);
}

AG_FLAT VEC AG_V(log)(VEC x) { return SLEEF(log, u35)(x); }

/* What rounding took from 1 + x comes back through the slope of log. */
AG_FLAT VEC AG_V(log1p)(VEC x) {
    VEC u = 1 + x, mended = (x - (u - 1)) * (1 / u);
    return AG_V(signed_as)(AG_V(log)(u) + (VEC)((MASK)mended & (AG_V(abs)(mended) < 1)), x);
}

/* log1p(near), but log(2 x) where x is so large that `near` could overflow. */
AG_FLAT VEC AG_V(area)(VEC x, VEC near) {
    MASK far = x > NUMBER(1e18);
    return AG_V(log1p)(AG_V(select)(far, x, near)) + (VEC)(far & (MASK)NUMBER(AG_LN2_));
}
AG_FLAT VEC AG_V(asinh)(VEC x) {
    VEC size = AG_V(abs)(x), square = x * x;
    return AG_V(signed_as)(AG_V(area)(size, size + square / (1 + AG_V(root)(1 + square))), x);
}
AG_FLAT VEC AG_V(acosh)(VEC x) {
    VEC t = x - 1;
    return (VEC)((MASK)AG_V(area)(x, t + AG_V(root)(t * (t + 2))) | (t < 0));
}
AG_FLAT VEC AG_V(atanh)(VEC x) {
    VEC size = AG_V(abs)(x);
    return AG_V(signed_as)(NUMBER(0.5) * AG_V(log1p)((size + size) / (1 - size)), x);
}

/* sin(x + quarters pi / 2), for |x| up to CIRCLE_LIMIT. The first two parts of pi / 2 are so short
 * that their products with n are exact. */
#define CIRCLE_LIMIT BY_TYPE(6000, 1.6e6)
AG_FLAT VEC AG_V(circle)(VEC x, int quarters) {
    VEC rounded = AG_V(fused)(x, NUMBER(2 / AG_PI_), NUMBER(ROUNDER)),
        n = rounded - NUMBER(ROUNDER);
    VEC r = AG_V(fused)(n, NUMBER(-BY_TYPE(0x1.922p0, 0x1.921fb544p0)), x);
    r = AG_V(fused)(n, NUMBER(-BY_TYPE(-0x1.2aep-18, 0x1.0b4611a6p-34)), r);
    r = AG_V(fused)(n, NUMBER(-BY_TYPE(-0x1.de973ep-31, 0x1.3198a2e037073p-69)), r);
    VEC z = r * r, sine = AG_V(fused)(r * z, POLYNOMIAL(sin_terms, z), r);
    VEC cosine = AG_V(fused)(z, POLYNOMIAL(cos_terms, z), NUMBER(1));
    BITS quadrant = (BITS)rounded + (unsigned)quarters;
    VEC size = AG_V(select)((MASK)(-(quadrant & 1)), cosine, sine);
    return (VEC)((BITS)size ^ (quadrant >> 1 << (8 * sizeof(REAL) - 1)));
}

#define CIRCULAR(name, near)                                                                       \
    AG_FLAT VEC AG_V(name)(VEC x) {                                                                \
        VEC y = near;                                                                              \
        MASK far = AG_V(abs)(x) > NUMBER(CIRCLE_LIMIT);                                            \
        if (__builtin_expect(AG_V(any)(far), 0)) y = AG_V(select)(far, SLEEF(name, u35)(x), y);    \
        return y;                                                                                  \
    }
CIRCULAR(sin, AG_V(signed_as)(AG_V(circle)(x, 0), (VEC)((MASK)x &(x == 0))))
CIRCULAR(cos, AG_V(circle)(x, 1))

AG_FLAT VEC AG_V(tan)(VEC x) { return SLEEF(tan, u35)(x); }
AG_FLAT VEC AG_V(log2)(VEC x) { return SLEEF(log2, u35)(x); }
AG_FLAT VEC AG_V(sqrt)(VEC x) { return AG_V(root)(x); }
AG_FLAT VEC AG_V(cbrt)(VEC x) { return SLEEF(cbrt, u35)(x); }
AG_FLAT VEC AG_V(exp10)(VEC x) { return SLEEF(exp10, u10)(x); }
AG_FLAT VEC AG_V(log10)(VEC x) { return SLEEF(log10, u10)(x); }
AG_FLAT VEC AG_V(asin)(VEC x) { return SLEEF(asin, u35)(x); }
AG_FLAT VEC AG_V(acos)(VEC x) { return SLEEF(acos, u35)(x); }
AG_FLAT VEC AG_V(atan)(VEC x) { return SLEEF(atan, u35)(x); }
AG_FLAT VEC AG_V(atan2)(VEC a, VEC b) { return SLEEF(atan2, u35)(a, b); }
AG_FLAT VEC AG_V(hypot)(VEC a, VEC b) { return SLEEF(hypot, u35)(a, b); }

/* SLEEF's lgamma and pow overflow a little before their values do. */
AG_FLAT VEC AG_V(lgamma)(VEC x) {
    VEC y = SLEEF(lgamma, u10)(x);
    MASK far = x > NUMBER(BY_TYPE(4e36, 2e305));
    return AG_V(any)(far) ? AG_V(select)(far, x * (AG_V(log)(x) - 1), y) : y;
}
AG_FLAT VEC AG_V(any_pow)(VEC a, VEC b) {
    VEC y = SLEEF(pow, u10)(a, b);
    MASK far = AG_V(abs)(y) == NUMBER(INFINITY);
    if (!AG_V(any)(far)) return y;
    VEC root = SLEEF(pow, u10)(AG_V(abs)(a), NUMBER(0.5) * b);
    return AG_V(select)(far & (root > 1), AG_V(signed_as)(root * root, y), y);
}

/* The commonest exponents, the integers from -4 to 4 and the halves of 1 and -1, take products and
 * a root. The choice is made lane by lane, so a result never depends on its neighbours. */
static AG_UNUSED __attribute__((const, noinline)) VEC AG_V(pow)(VEC a, VEC b) {
    VEC size = AG_V(abs)(b), rounded = size + NUMBER(ROUNDER), one = NUMBER(1);
    MASK half = (size == NUMBER(0.5)) & (a > NUMBER(1e-37)) & (a < NUMBER(1e37));
    MASK simple = half | ((rounded - NUMBER(ROUNDER) == size) & (size <= 4));
    if (!AG_V(any)(simple)) return AG_V(any_pow)(a, b);
    VEC base = AG_V(any)(b < 0) ? AG_V(select)(b < 0, 1 / a, a) : a, square = base * base;
    VEC y = AG_V(select)((MASK)(-((BITS)rounded & 1)), base, AG_V(select)(size == 4, square, one));
    y *= AG_V(select)(size >= 2, square, one);
    if (AG_V(any)(half)) y = AG_V(select)(half, AG_V(root)(base), y);
    return AG_V(any)(~simple) ? AG_V(select)(simple, y, AG_V(any_pow)(a, b)) : y;
}
