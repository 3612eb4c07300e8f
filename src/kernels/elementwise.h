/* The compiled instances of the generic scalar: loops over contiguous runs of elements.
 * Each lookup gives NULL for a type that the rule does not take. */
#ifndef AG_KERNELS_ELEMENTWISE_H
#define AG_KERNELS_ELEMENTWISE_H

#include "kernels/array.h"

#include <ambigrad/elementwise.h>

/* Runs over n >= 0 elements on the calling thread. `arg` holds the inputs, then the outputs, which
 * need only the alignment of their type and are never touched past element n. If bit k of `splat`
 * is set, input k is one element that stands for all n. An output may be one of the inputs that
 * are not splat. An element's result depends on neither its position nor its neighbours. */
typedef void ag_kernel(int64_t n, char *const *arg, unsigned splat);
#define AG_MOST_ARGUMENTS 6

/* unit_clip is clamp(x, 0, 1) with slope 0 at the corners. */
#define AG_UNARY_RULES(X)                                                                          \
    AG_HOLOMORPHIC_UNARY_OPS(X) AG_REAL_UNARY_OPS(X) X(unit_clip, LIGHT) AG_STEP_OPS(X)
/* carry is the product in which only a zero of the first factor wins over inf and NaN. */
#define AG_CARRY_RULE(X) X(carry, LIGHT, B, A)
/* The parameter of an activation is its second operand, which has no derivative. */
#define AG_BINARY_RULES(X) AG_BINARY_OPS(X) AG_PARAMETRIC_OPS(X) AG_CARRY_RULE(X)

#define AG_RULE_NAME(name, ...) AG_RULE_##name,
typedef enum { AG_UNARY_RULES(AG_RULE_NAME) AG_UNARY_RULE_COUNT } ag_unary_rule;
typedef enum { AG_BINARY_RULES(AG_RULE_NAME) AG_BINARY_RULE_COUNT } ag_binary_rule;
typedef enum { AG_COMPARISON_OPS(AG_RULE_NAME) AG_COMPARISON_COUNT } ag_comparison;

/* The highest derivative of a unary rule that is compiled. */
#define AG_COMPILED_ORDER 3

/* {x, y}. i64 has neg, square, abs, relu and the piecewise constant rules. */
ag_kernel *ag_unary_kernel(ag_unary_rule rule, ag_dtype dtype);

/* {x, t, d0, ..., d_order}, for an order from 1 to AG_COMPILED_ORDER: dk gets derivative k of the
 * rule at x. Any dk but the last may be NULL, and is then not computed. If the tangent t is not
 * NULL, the last output is chain(t, d_order) instead. Piecewise constant rules have none. */
ag_kernel *ag_jet_kernel(ag_unary_rule rule, int order, ag_dtype dtype);

/* {a, b, y}. i64 (which wraps around) and bool have add, mul, chain, maximum and minimum, and i64
 * has sub. */
ag_kernel *ag_binary_kernel(ag_binary_rule rule, ag_dtype dtype);

/* {a, b, ta, tb, y, ty}: the dual instance. y may be NULL, and so may one of the tangents, which
 * then counts as zero and costs nothing. */
ag_kernel *ag_binary_dual_kernel(ag_binary_rule rule, ag_dtype dtype);

/* {a, b, bool y} */
ag_kernel *ag_comparison_kernel(ag_comparison comparison, ag_dtype dtype);

/* {bool condition, a, b, y} */
ag_kernel *ag_where_kernel(ag_dtype dtype);

/* {x, y}, for any two types; equal ones give a copy. To i64 it truncates and saturates, with 0 for
 * NaN. From complex it takes the real part, except that to bool it tests both. */
ag_kernel *ag_cast_kernel(ag_dtype from, ag_dtype to);

/* For a complex dtype: {z, conj z}, {z, imaginary part} and {real part, imaginary part, z}. */
ag_kernel *ag_conj_kernel(ag_dtype dtype);
ag_kernel *ag_imag_kernel(ag_dtype dtype);
ag_kernel *ag_complex_kernel(ag_dtype dtype);

#endif
