/* Completes an instance whose scalars hold an inner `value` and a derivative in some form of their
 * own. It has `lift` and `where`, and defines its ops through AG_MODE_UNARY_ and AG_MODE_BINARY_.
 */

AG_DEFINE AG_S AG_FN(constant)(AG_S like, double number) {
    return AG_FN(lift)(AG_INNER(constant)(like.value, number));
}
AG_DEFINE bool AG_FN(both)(bool a, bool b) { return a && b; }
AG_DEFINE bool AG_FN(either)(bool a, bool b) { return a || b; }

#define AG_MODE_COMPARISON_(name)                                                                  \
    AG_DEFINE bool AG_FN(name)(AG_S a, AG_S b) { return AG_INNER(name)(a.value, b.value); }
#define AG_MODE_PIECEWISE_CONSTANT_(name, ...)                                                     \
    AG_DEFINE AG_S AG_FN(name)(AG_S x) { return AG_FN(lift)(AG_INNER(name)(x.value)); }

AG_MODE_COMPARISON_(eq)
AG_MODE_COMPARISON_(ne)
AG_MODE_COMPARISON_(lt)
AG_MODE_COMPARISON_(le)
AG_STEP_OPS(AG_MODE_PIECEWISE_CONSTANT_)
AG_HOLOMORPHIC_SLOPES_(AG_MODE_UNARY_)
AG_REAL_SLOPES_(AG_MODE_UNARY_)
AG_BINARY_OPS(AG_MODE_BINARY_)
AG_PARAMETRIC_OPS(AG_MODE_BINARY_)
#include "incomplete.inc"

#undef AG_MODE_COMPARISON_
#undef AG_MODE_PIECEWISE_CONSTANT_
#undef AG_MODE_UNARY_
#undef AG_MODE_BINARY_
#undef AG_INNER_S
#undef AG_INNER

#define AG_GIVES_ALL
#include "rules.inc"
