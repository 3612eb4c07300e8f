/* The instance PLAIN, but with the IEEE product for chain, and without the arithmetic on tangents
 * that are known to be 0 at compile time. */

/* A constant is the same in all elements. */
AG_FLAT bool is_constant(VEC x, REAL number) {
    return __builtin_constant_p(x[0] == number && x[1] == PLAIN(constant)(x, number)[1]) &&
           x[0] == number && x[1] == PLAIN(constant)(x, number)[1];
}

AG_FLAT VEC add_fast(VEC a, VEC b) { return is_constant(a, 0) ? b : is_constant(b, 0) ? a : a + b; }
AG_FLAT VEC chain_fast(VEC a, VEC b) {
    return is_constant(a, 0) || is_constant(b, 0) ? NUMBER(0) : PLAIN(mul)(a, b);
}
AG_FLAT VEC constant_fast(VEC like, double number) { return PLAIN(constant)(like, number); }
AG_FLAT VEC where_fast(MASK mask, VEC a, VEC b) { return PLAIN(where)(mask, a, b); }

#define SAME_UNARY(name, ...)                                                                      \
    AG_FLAT VEC name##_fast(VEC x) { return PLAIN(name)(x); }
#define SAME_BINARY(name, ...)                                                                     \
    AG_FLAT VEC name##_fast(VEC a, VEC b) { return PLAIN(name)(a, b); }
#define SAME_MASK(name, type)                                                                      \
    AG_FLAT MASK name##_fast(type a, type b) { return PLAIN(name)(a, b); }

/* clang-format off */
AG_HOLOMORPHIC_SLOPES_(SAME_UNARY)
SAME_BINARY(sub) SAME_BINARY(mul) SAME_BINARY(div) SAME_BINARY(pow)
SAME_MASK(eq, VEC) SAME_MASK(ne, VEC) SAME_MASK(both, MASK) SAME_MASK(either, MASK)
#ifdef HOLOMORPHIC
#define AG_HOLOMORPHIC
#else
AG_REAL_SLOPES_(SAME_UNARY) AG_STEP_OPS(SAME_UNARY)
AG_REAL_BINARY_OPS(SAME_BINARY) AG_PARAMETRIC_OPS(SAME_BINARY)
SAME_MASK(lt, VEC) SAME_MASK(le, VEC)
#endif
/* clang-format on */

#include <ambigrad/scalar/rules.inc>
