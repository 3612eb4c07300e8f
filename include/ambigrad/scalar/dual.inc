/* Dual numbers, which are forward mode. A dual (v, t) holds a value and its derivative t along some
 * direction, the tangent. A function f maps it to (f(v), f'(v) t), so code that runs on duals
 * applies the chain rule as it goes. Take x sin(x) at x = 2, seeded with the tangent 1:
 *
 *     x           (2, 1)
 *     s = sin(x)  (sin 2, cos 2)                the slope of sin, times 1
 *     y = x s     (2 sin 2, sin 2 + 2 cos 2)    a term for each operand
 *
 * A constant has the tangent 0. With several lanes, a dual carries a tangent for each of several
 * directions, and they share the value and the slope. If v and t are duals themselves, the tangent
 * of the tangent is a second derivative. The slopes are not written here, but in rules.inc.
 *
 * This file makes the instance of duals over another instance. Define
 *
 *     AG_INNER_S, AG_INNER(name)    the other instance's scalar and names
 *     AG_S                          the name of the new type
 *     AG_LANES                      the number of tangents (optional; 1)
 *     AG_TELLS_ZEROS_APART          for a user's type; see zeros.h. Without it any zero wins
 *
 * and AG_MASK (the other instance's), AG_FN, AG_DEFINE and AG_HOLOMORPHIC as instance.h says.
 * This file undefines them all. */
#include "instance.h"

#ifndef AG_LANES
#define AG_LANES 1
#endif
#ifndef AG_DEFINE
#define AG_DEFINE static inline AG_UNUSED
#endif

/* Unrolled early, a lane that is known to be zero is optimised away, and the vectoriser cannot turn
 * chain's rare branch into work for every lane. */
#define AG_UNROLLED_ _Pragma("GCC unroll 8")

typedef struct {
    AG_INNER_S value, tangent[AG_LANES];
} AG_S;

/* The dual with this value, and this tangent in every lane. */
AG_DEFINE AG_S AG_FN(make)(AG_INNER_S value, AG_INNER_S tangent) {
    AG_S y;
    y.value = value;
    AG_UNROLLED_
    for (int k = 0; k < AG_LANES; k++) y.tangent[k] = tangent;
    return y;
}

/* A value of the inner instance, as a constant of this one. */
AG_DEFINE AG_S AG_FN(lift)(AG_INNER_S x) { return AG_FN(make)(x, AG_INNER(constant)(x, 0)); }

AG_DEFINE AG_S AG_FN(constant)(AG_S like, double number) {
    return AG_FN(lift)(AG_INNER(constant)(like.value, number));
}

AG_DEFINE AG_S AG_FN(where)(AG_MASK mask, AG_S a, AG_S b) {
    AG_S y;
    y.value = AG_INNER(where)(mask, a.value, b.value);
    AG_UNROLLED_
    for (int k = 0; k < AG_LANES; k++)
        y.tangent[k] = AG_INNER(where)(mask, a.tangent[k], b.tangent[k]);
    return y;
}

AG_DEFINE AG_MASK AG_FN(both)(AG_MASK a, AG_MASK b) { return AG_INNER(both)(a, b); }
AG_DEFINE AG_MASK AG_FN(either)(AG_MASK a, AG_MASK b) { return AG_INNER(either)(a, b); }

#ifdef AG_TELLS_ZEROS_APART
AG_DEFINE double AG_FN(steepness_)(AG_S x) {
    double sum = AG_INNER(steepness_)(x.value);
    AG_UNROLLED_
    for (int k = 0; k < AG_LANES; k++) sum += AG_INNER(steepness_)(x.tangent[k]);
    return sum;
}

AG_DEFINE AG_S AG_FN(along_)(AG_S t, AG_S slope, double doubt) {
    AG_S y;
    y.value = AG_INNER(along_)(t.value, slope.value, doubt);
    AG_UNROLLED_
    for (int k = 0; k < AG_LANES; k++) {
        double more_doubt = doubt + AG_INNER(steepness_)(slope.tangent[k]);
        y.tangent[k] = AG_INNER(add)(AG_INNER(along_)(t.tangent[k], slope.value, more_doubt),
                                     AG_INNER(chain)(slope.tangent[k], t.value));
    }
    return y;
}

#define AG_DUAL_ALONG_ AG_UNARY_TERM_
#define AG_DUAL_TERM_(name, by, operand, own, other)                                               \
    AG_BINARY_TERM_(name, by, operand, a.value, b.value, y.value, own.tangent[k], other.value,     \
                    AG_INNER(steepness_)(other.tangent[k]))
#else
#define AG_DUAL_ALONG_(name, t, slope) AG_INNER(chain)(t, slope)
#define AG_DUAL_TERM_(name, by, operand, own, other)                                               \
    AG_INNER(name##by)(a.value, b.value, y.value, own.tangent[k])
#endif

#define AG_DUAL_COMPARISON_(name)                                                                  \
    AG_DEFINE AG_MASK AG_FN(name)(AG_S a, AG_S b) { return AG_INNER(name)(a.value, b.value); }

#define AG_DUAL_PIECEWISE_CONSTANT_(name, ...)                                                     \
    AG_DEFINE AG_S AG_FN(name)(AG_S x) { return AG_FN(lift)(AG_INNER(name)(x.value)); }

#define AG_DUAL_UNARY_(name, ...)                                                                  \
    AG_DEFINE AG_S AG_FN(name)(AG_S x) {                                                           \
        AG_S y;                                                                                    \
        y.value = AG_INNER(name)(x.value);                                                         \
        AG_INNER_S slope = AG_INNER(name##_slope)(x.value, y.value);                               \
        AG_UNROLLED_                                                                               \
        for (int k = 0; k < AG_LANES; k++)                                                         \
            y.tangent[k] = AG_DUAL_ALONG_(name, x.tangent[k], slope);                              \
        return y;                                                                                  \
    }

#define AG_DUAL_BINARY_(name, ...)                                                                 \
    AG_DEFINE AG_S AG_FN(name)(AG_S a, AG_S b) {                                                   \
        AG_S y;                                                                                    \
        y.value = AG_INNER(name)(a.value, b.value);                                                \
        AG_UNROLLED_                                                                               \
        for (int k = 0; k < AG_LANES; k++)                                                         \
            y.tangent[k] = AG_INNER(add)(AG_DUAL_TERM_(name, _da, 0, a, b),                        \
                                         AG_DUAL_TERM_(name, _db, 1, b, a));                       \
        return y;                                                                                  \
    }

AG_DUAL_COMPARISON_(eq)
AG_DUAL_COMPARISON_(ne)
AG_HOLOMORPHIC_SLOPES_(AG_DUAL_UNARY_)
AG_HOLOMORPHIC_BINARY_OPS(AG_DUAL_BINARY_)
#ifndef AG_HOLOMORPHIC
AG_DUAL_COMPARISON_(lt)
AG_DUAL_COMPARISON_(le)
AG_STEP_OPS(AG_DUAL_PIECEWISE_CONSTANT_)
AG_REAL_SLOPES_(AG_DUAL_UNARY_)
AG_REAL_BINARY_OPS(AG_DUAL_BINARY_)
AG_PARAMETRIC_OPS(AG_DUAL_BINARY_)
#endif
#ifdef AG_TELLS_ZEROS_APART
#include "incomplete.inc"
#endif

#undef AG_DUAL_COMPARISON_
#undef AG_DUAL_ALONG_
#undef AG_DUAL_TERM_
#undef AG_TELLS_ZEROS_APART
#undef AG_DUAL_PIECEWISE_CONSTANT_
#undef AG_DUAL_UNARY_
#undef AG_DUAL_BINARY_
#undef AG_INNER_S
#undef AG_INNER
#undef AG_LANES
#undef AG_UNROLLED_

#define AG_GIVES_ALL
#include "rules.inc"
