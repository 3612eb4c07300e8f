/* The generic scalar on real vectors of the type whose suffix AG_V appends, and its kernels. */
#define PLAIN(name) AG_V(name)
#define ELEMENT_BYTES ((int64_t)sizeof(REAL))

AG_FLAT VEC spread(const char *element) { return AG_V(broadcast)(*(const REAL *)element); }

AG_FLAT VEC PLAIN(constant)(AG_UNUSED VEC like, double number) { return NUMBER(number); }
AG_FLAT VEC PLAIN(mul)(VEC a, VEC b) { return a * b; }
AG_FLAT VEC PLAIN(div)(VEC a, VEC b) { return a / b; }
AG_FLAT VEC PLAIN(fold)(VEC x) { return AG_V(abs)(x); }
AG_FLAT MASK PLAIN(eq)(VEC a, VEC b) { return a == b; }
AG_FLAT MASK PLAIN(ne)(VEC a, VEC b) { return a != b; }
AG_FLAT MASK PLAIN(lt)(VEC a, VEC b) { return a < b; }
AG_FLAT MASK PLAIN(le)(VEC a, VEC b) { return a <= b; }
#include "lanewise.inc"

#define AG_GIVES_SHORTCUTS
#define AG_ANY AG_V(any)
#define AG_FUSED AG_V(fused)
#define AG_OUTLINED static AG_UNUSED __attribute__((const, noinline))
#include <ambigrad/scalar/rules.inc>

#define UNARY(X) AG_HOLOMORPHIC_UNARY_OPS(X) AG_REAL_UNARY_OPS(X) X(unit_clip, LIGHT)
#define PIECEWISE_CONSTANT AG_STEP_OPS
#define BINARY AG_BINARY_RULES

/* A transcendental function is one long chain of dependent instructions, so only several vectors
 * fill the pipes. The special functions are long formulas, and do that by themselves. */
#define IS_LONG(rule) (rule == AG_RULE_lgamma || (rule >= AG_RULE_digamma && rule <= AG_RULE_j1))
#define UNROLL_LIGHT(order) (order == 0 ? 4 : order == 1 ? 2 : 1)
#define UNROLL_HEAVY(order) (order <= 1 ? 2 : 1)
#define UNROLL(rule, cost, order) UNROLL_UNARY_##cost(rule, order)
#define UNROLL_UNARY_LIGHT(rule, order) UNROLL_LIGHT(order)
#define UNROLL_UNARY_HEAVY(rule, order) (IS_LONG(rule) ? 1 : order <= 1 ? 4 : 2)
#include "kernels.inc"
