/* Completes an instance (see instance.h), and undefines its macros and flags. */
#include "instance.h"

#ifndef AG_DEFINE
#define AG_DEFINE static inline AG_UNUSED
#endif

/* The heads of values: of an op, of a helper that an instance may compute faster, and of any other
 * helper. Where the instance gives a value itself, the formula gets another name. */
#if defined(AG_GIVES_ALL) || defined(AG_GIVES_OPS)
#define AG_VALUE(name) AG_DEFINE AG_S AG_FN(name##_formula)
#else
#define AG_VALUE(name) AG_DEFINE AG_S AG_FN(name)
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

/* `careful` is always right, at every order. `quick` has its value except where `unsafe` holds. */
#ifdef AG_ANY
#define AG_QUICKLY(unsafe, quick, careful)                                                         \
    (__builtin_expect(AG_ANY(unsafe), 0) ? AG_WHERE(unsafe, careful, quick) : (quick))
/* Whether a size is near the ends of the range of f32. */
AG_DEFINE AG_MASK AG_FN(is_extreme)(AG_S size) {
    return AG_FN(either)(AG_IS(size, lt, 1e-36), AG_FN(lt)(AG_CONSTANT(size, 1e36), size));
}
#else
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
#endif

#undef AG_QUICKLY
#undef AG_ANY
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
