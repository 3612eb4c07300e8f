/* The generic scalar on vectors of complex numbers, whose parts have the type that AG_V names and
 * alternate as they do in memory; and its kernels. A mask has the same bits in both parts. */
#include "shuffle.h"

#include <complex.h>

#define HOLOMORPHIC
#define PLAIN(name) name##_complex
#define ELEMENT_BYTES (2 * (int64_t)sizeof(REAL))

#define SWAPPED_f32(i) 4 * i + 1, 4 * i, 4 * i + 3, 4 * i + 2
#define SWAPPED_f64(i) 2 * i + 1, 2 * i
#define FIRST_f32(i) 4 * i, 4 * i, 4 * i + 2, 4 * i + 2
#define FIRST_f64(i) 2 * i, 2 * i
#define PAIR_f32(i) re, im, re, im
#define PAIR_f64(i) re, im

AG_FLAT VEC pair(REAL re, REAL im) { return (VEC){AG_EACH_BLOCK(AG_V(PAIR))}; }
AG_FLAT VEC spread(const char *element) {
    return pair(((const REAL *)element)[0], ((const REAL *)element)[1]);
}
AG_FLAT VEC swapped(VEC z) { return AG_SHUFFLE(z, z, AG_EACH_BLOCK(AG_V(SWAPPED))); }
AG_FLAT VEC real_twice(VEC z) { return AG_SHUFFLE(z, z, AG_EACH_BLOCK(AG_V(FIRST))); }
AG_FLAT VEC imag_twice(VEC z) { return real_twice(swapped(z)); }
AG_FLAT VEC conjugate(VEC z) { return (VEC)((BITS)z ^ (BITS)pair(0, -0.0F)); }
AG_FLAT MASK in_either_part(MASK mask) { return mask | (MASK)swapped((VEC)mask); }

AG_FLAT VEC constant_complex(AG_UNUSED VEC like, double number) { return pair((REAL)number, 0); }
AG_FLAT MASK ne_complex(VEC a, VEC b) { return in_either_part(a != b); }
AG_FLAT MASK eq_complex(VEC a, VEC b) { return ~ne_complex(a, b); }
AG_FLAT VEC mul_complex(VEC a, VEC b) {
    return a * real_twice(b) + swapped(conjugate(a) * imag_twice(b));
}
#include "lanewise.inc"

#include "complex_functions.inc"

#define AG_HOLOMORPHIC
#include <ambigrad/scalar/rules.inc>

#define UNARY AG_HOLOMORPHIC_UNARY_OPS
#define PIECEWISE_CONSTANT(X)
#define BINARY(X) AG_HOLOMORPHIC_BINARY_OPS(X) AG_CARRY_RULE(X)
#define UNROLL(rule, cost, order) UNROLL_##cost(order)
#define UNROLL_LIGHT(order) (order == 0 ? 2 : 1)
#define UNROLL_HEAVY(order) 1
#include "kernels.inc"
