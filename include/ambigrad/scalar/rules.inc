/* Completes an instance (see instance.h), and undefines its macros and flags. */
#include "instance.h"

#ifndef AG_DEFINE
#define AG_DEFINE static inline AG_UNUSED
#endif

#ifndef AG_OUTLINED
#define AG_OUTLINED AG_DEFINE
#endif

/* The primitives of this instance. */
#define AG_CONSTANT(like, number) AG_FN(constant)(like, number)
#define AG_ADD(a, b) AG_FN(add)(a, b)
#define AG_SUB(a, b) AG_FN(sub)(a, b)
#define AG_MUL(a, b) AG_FN(mul)(a, b)
#define AG_DIV(a, b) AG_FN(div)(a, b)
#define AG_NEG(x) AG_FN(neg)(x)
#define AG_CHAIN(a, b) AG_FN(chain)(a, b)
#define AG_WHERE(mask, a, b) AG_FN(where)(mask, a, b)

/* The same with a C number: number + x, number - x, number x, and a comparison of x with it. */
#define AG_PLUS(number, x) AG_FN(plus)(number, x)
#define AG_FROM(number, x) AG_SUB(AG_CONSTANT(x, number), x)
#define AG_TIMES(number, x) AG_FN(times)(number, x)
#define AG_IS(x, comparison, number) AG_FN(comparison)(x, AG_CONSTANT(x, number))

/* The heads of a rule's functions. The slope of y = name(x) may use x and y. The partial name_da or
 * name_db of y = name(a, b) gives t times that derivative. */
#define AG_SLOPE(name) AG_DEFINE AG_S AG_FN(name##_slope)(AG_UNUSED AG_S x, AG_UNUSED AG_S y)
#define AG_PARTIAL(name)                                                                           \
    AG_DEFINE AG_S AG_FN(name)(AG_UNUSED AG_S a, AG_UNUSED AG_S b, AG_UNUSED AG_S y,               \
                               AG_UNUSED AG_S t)

/* The heads of values: of an op, of a helper that an instance may compute faster, and of any other
 * helper. Where the instance gives a value itself, the formula gets another name. A long one is
 * not inlined, and may be left out by #ifndef AG_GIVES_ALL, which spares users' compilers. */
#if defined(AG_GIVES_ALL) || defined(AG_GIVES_OPS)
#define AG_VALUE(name) AG_DEFINE AG_S AG_FN(name##_formula)
#define AG_LONG_VALUE AG_VALUE
#else
#define AG_VALUE(name) AG_DEFINE AG_S AG_FN(name)
#define AG_LONG_VALUE(name) AG_OUTLINED AG_S AG_FN(name)
#endif
#if defined(AG_GIVES_ALL) || defined(AG_GIVES_SHORTCUTS)
#define AG_SHORTCUT(name) AG_DEFINE AG_S AG_FN(name##_formula)
#else
#define AG_SHORTCUT(name) AG_DEFINE AG_S AG_FN(name)
#endif
#ifdef AG_GIVES_ALL
#define AG_HELPER(name) AG_DEFINE AG_S AG_FN(name##_formula)
#else
#define AG_HELPER(name) AG_DEFINE AG_S AG_FN(name)
#endif

/* `careful` is always right, at every order. `quick` has its value except where `unsafe` holds.
 * AG_EXCEPT is a `where` whose first branch is often not needed at all. */
#ifdef AG_ANY
#define AG_EXCEPT(mask, special, usual) (AG_ANY(mask) ? AG_WHERE(mask, special, usual) : (usual))
#define AG_QUICKLY(unsafe, quick, careful)                                                         \
    (__builtin_expect(AG_ANY(unsafe), 0) ? AG_WHERE(unsafe, careful, quick) : (quick))
/* Whether a size is near the ends of the range of f32. */
AG_DEFINE AG_MASK AG_FN(is_extreme)(AG_S size) {
    return AG_FN(either)(AG_IS(size, lt, 1e-36), AG_FN(lt)(AG_CONSTANT(size, 1e36), size));
}
#else
#define AG_EXCEPT AG_WHERE
#define AG_QUICKLY(unsafe, quick, careful) (careful)
#endif

#ifndef AG_SHOWS_CUSP
#define AG_SHOWS_CUSP(size) false
#endif

AG_DEFINE AG_S AG_FN(plus)(double number, AG_S x) { return AG_ADD(AG_CONSTANT(x, number), x); }
AG_DEFINE AG_S AG_FN(times)(double number, AG_S x) { return AG_MUL(AG_CONSTANT(x, number), x); }

/* The `slope` by x of a size such as abs or hypot. Where that size is 0 the slope is 0 by
 * convention and jumps, so its own derivative is infinite, as that of sqrt x is. A finite one would
 * give the square of the size no curvature. */
AG_DEFINE AG_S AG_FN(cusp)(AG_S size, AG_S x, AG_S slope) {
    if (!(AG_SHOWS_CUSP(size))) return slope;
    AG_MASK origin = AG_IS(size, eq, 0);
    return AG_WHERE(origin, AG_FN(sqrt)(AG_WHERE(origin, x, AG_CONSTANT(x, 1))), slope);
}

#include "holomorphic.inc"
#ifndef AG_HOLOMORPHIC
#include "elementary.inc"

#include "activations.inc"
#include "binary.inc"
#include "polynomials.inc"

#include "arithmetic.inc"
#include "bessel.inc"
#include "gamma.inc"
#include "normal.inc"
#endif

#undef AG_CONSTANT
#undef AG_ADD
#undef AG_SUB
#undef AG_MUL
#undef AG_DIV
#undef AG_NEG
#undef AG_CHAIN
#undef AG_WHERE
#undef AG_PLUS
#undef AG_TIMES
#undef AG_IS
#undef AG_SLOPE
#undef AG_PARTIAL
#undef AG_QUICKLY
#undef AG_ANY
#undef AG_EXCEPT
#undef AG_FROM
#undef AG_FUSED
#undef AG_OUTLINED
#undef AG_LONG_VALUE
#undef AG_COUNT
#undef AG_POLYNOMIAL
#undef AG_RATIONAL
#undef AG_DAMPED
#undef AG_SHOWS_CUSP
#undef AG_VALUE
#undef AG_SHORTCUT
#undef AG_HELPER
#undef AG_S
#undef AG_MASK
#undef AG_FN
#undef AG_DEFINE
#undef AG_HOLOMORPHIC
#undef AG_GIVES_SHORTCUTS
#undef AG_GIVES_OPS
#undef AG_GIVES_ALL
