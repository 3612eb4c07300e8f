/* The instance on C's double, on which all the users' scalars are built. Included by scalar.h. */

#define AG_KNOWN_(condition) (__builtin_constant_p(condition) && (condition))

/* Whether the IEEE product with `x` is the chain product, whatever the other factor is. */
#define AG_IS_ORDINARY_(x) __builtin_islessgreater((x)*0, x)

AG_INLINE_ double ag_double_constant(AG_UNUSED double like, double number) { return number; }
AG_INLINE_ double ag_double_sub(double a, double b) { return a - b; }
AG_INLINE_ double ag_double_mul(double a, double b) { return a * b; }
AG_INLINE_ double ag_double_div(double a, double b) { return a / b; }
AG_INLINE_ double ag_double_neg(double x) { return -x; }

/* The tangent of a constant costs no addition. A first operand of 0 stays: rules add it to -0. */
AG_INLINE_ double ag_double_add(double a, double b) {
    if (AG_KNOWN_(b == 0)) return AG_KNOWN_(a == 0) ? 0 : a;
    return a + b;
}

/* Only a product that is NaN needs a look at its factors. The compiler drops a term of -0. */
AG_INLINE_ double ag_double_along_(double t, double slope, double doubt) {
    if (AG_KNOWN_(t == 0) || AG_KNOWN_(slope == 0 && doubt == 0)) return -0.0;
    double product = t * slope;
    if (AG_KNOWN_(AG_IS_ORDINARY_(t)) || AG_KNOWN_(AG_IS_ORDINARY_(slope))) return product;
    if (AG_RARELY_(product != product))
        product = t == 0 || (slope == 0 && __builtin_isfinite(doubt)) ? 0 : product;
    return product;
}
AG_INLINE_ double ag_double_chain(double a, double b) { return ag_double_along_(a, b, 0); }
AG_INLINE_ double ag_double_steepness_(double x) { return x; }

#define AG_DOUBLE_COMPARISON_(name, symbol)                                                        \
    AG_INLINE_ bool ag_double_##name(double a, double b) { return a symbol b; }
AG_COMPARISON_OPS(AG_DOUBLE_COMPARISON_)
AG_INLINE_ bool ag_double_both(bool a, bool b) { return a && b; }
AG_INLINE_ bool ag_double_either(bool a, bool b) { return a || b; }
AG_INLINE_ double ag_double_item(double x) { return x; }
AG_INLINE_ bool ag_double_isnan(double x) { return isnan(x); }
AG_INLINE_ bool ag_double_isfinite(double x) { return isfinite(x); }
AG_INLINE_ bool ag_double_logical_not(double x) { return x == 0; }
AG_INLINE_ bool ag_double_logical_and(double a, double b) { return a != 0 && b != 0; }
AG_INLINE_ bool ag_double_logical_or(double a, double b) { return a != 0 || b != 0; }
AG_INLINE_ double ag_double_stop_gradient(double x) { return x; }
AG_INLINE_ double ag_double_where(bool mask, double a, double b) { return mask ? a : b; }

/* A value and its slope often make the same call. Because of errno the compiler would make it
 * twice, unless it sees only a function that is declared const. */
#define AG_SHARED_ static AG_UNUSED __attribute__((const, noinline))
#define AG_CALLED_(name)                                                                           \
    AG_SHARED_ double ag_double_##name(double x) { return name(x); }
#define AG_CALLED_ON_TWO_(name)                                                                    \
    AG_SHARED_ double ag_double_##name(double a, double b) { return name(a, b); }
/* These are instructions, or are paired into one call of sincos. */
#define AG_BUILT_IN_(name, function)                                                               \
    AG_INLINE_ double ag_double_##name(double x) { return function(x); }

/* clang-format off */
AG_CALLED_(exp) AG_CALLED_(expm1) AG_CALLED_(exp2) AG_CALLED_(cbrt) AG_CALLED_(erf) AG_CALLED_(erfc)
AG_CALLED_(log) AG_CALLED_(log1p) AG_CALLED_(log2) AG_CALLED_(log10) AG_CALLED_(lgamma)
AG_CALLED_(tan) AG_CALLED_(asin) AG_CALLED_(acos) AG_CALLED_(atan)
AG_CALLED_(sinh) AG_CALLED_(cosh) AG_CALLED_(tanh) AG_CALLED_(asinh) AG_CALLED_(acosh)
AG_CALLED_(atanh) AG_CALLED_ON_TWO_(pow) AG_CALLED_ON_TWO_(atan2) AG_CALLED_ON_TWO_(hypot)
AG_CALLED_ON_TWO_(fmod)
AG_BUILT_IN_(sqrt, sqrt) AG_BUILT_IN_(abs, fabs) AG_BUILT_IN_(sin, sin) AG_BUILT_IN_(cos, cos)
AG_BUILT_IN_(floor, floor) AG_BUILT_IN_(ceil, ceil) AG_BUILT_IN_(round, rint)
AG_INLINE_ double ag_double_exp10(double x) { return ag_double_pow(10, x); }
/* clang-format on */

#undef AG_DOUBLE_COMPARISON_
#undef AG_SHARED_
#undef AG_CALLED_
#undef AG_CALLED_ON_TWO_
#undef AG_BUILT_IN_

#define ag_double_incomplete_ ag_incomplete_
#define AG_S double
#define AG_MASK bool
#define AG_FN(name) ag_double_##name
#define AG_DEFINE AG_INLINE_
#define AG_OUTLINED static AG_UNUSED __attribute__((const, noinline))
#define AG_ANY(mask) (mask)
AG_INCOMPLETE_FUNCTIONS_(double, AG_FN)
#include "rules.inc"
