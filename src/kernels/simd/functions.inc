/* The functions of functions.h, for the type whose suffix AG_V appends. */

AG_FLAT VEC AG_V(abs)(VEC x) { return AG_V(magnitude)(x); }

#include "approximations.inc"

AG_FLAT VEC AG_V(round)(VEC x) {
    VEC size = AG_V(abs)(x), whole = NUMBER(ROUNDER / 1.5);
    return AG_V(signed_as)(AG_V(select)(size < whole, (size + whole) - whole, size), x);
}
AG_FLAT VEC AG_V(floor)(VEC x) {
    VEC nearest = AG_V(round)(x);
    return nearest - (VEC)((nearest > x) & (MASK)NUMBER(1));
}
AG_FLAT VEC AG_V(ceil)(VEC x) { return -AG_V(floor)(-x); }

#include "fmod.inc"

#define CIRCULAR(name)                                                                             \
    AG_FLAT VEC AG_V(name)(VEC x) {                                                                \
        VEC y = AG_V(near_##name)(x);                                                              \
        MASK far = AG_V(is_past_circle_limit)(x);                                                  \
        if (__builtin_expect(AG_V(any)(far), 0)) y = AG_V(select)(far, SLEEF(name, u35)(x), y);    \
        return y;                                                                                  \
    }
CIRCULAR(sin)
CIRCULAR(cos)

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
