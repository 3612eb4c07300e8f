/* The ops that a formula can run on scalars as well as on tensors, and each scalar type's way to.
 */
#ifndef AG_FORMULA_SCALARS_H
#define AG_FORMULA_SCALARS_H

#include <ambigrad/scalar.h>

/* clang-format off */
/* These read only values, so on most scalar types they are ops on doubles. */
#define AG_UNARY_READINGS(X) AG_UNARY_TESTS_(X) X(stop_gradient, )

#define AG_BINARY_FORMULA_OPS(X) AG_BINARY_OPS(X) X(gammainc, ) X(gammaincc, )
#define AG_TERNARY_FORMULA_OPS(X) X(betainc, )

#define AG_NUMBER_RULE(name, ...) AG_FORMULA_##name,
typedef enum {
    AG_UNARY_READINGS(AG_NUMBER_RULE) AG_BINARY_TESTS_(AG_NUMBER_RULE)
    AG_FORMULA_where, AG_FORMULA_clamp,
    AG_UNARY_OPS(AG_NUMBER_RULE) AG_BINARY_FORMULA_OPS(AG_NUMBER_RULE)
    AG_PARAMETRIC_OPS(AG_NUMBER_RULE) AG_TERNARY_FORMULA_OPS(AG_NUMBER_RULE)
    AG_FORMULA_RULE_COUNT
} ag_formula_rule;
#undef AG_NUMBER_RULE
/* clang-format on */

static inline bool ag_reads_only_values(ag_formula_rule rule) { return rule < AG_FORMULA_where; }

/* Room for any of them. Each starts with its value. */
typedef union {
    double value;
    ag_taped_taped largest;
} ag_any_scalar;

typedef struct {
    size_t bytes;
    ag_any_scalar (*constant)(double x);
    /* `in` has three entries, whatever the rule takes. */
    ag_any_scalar (*apply)(ag_formula_rule rule, const ag_any_scalar *in);
} ag_scalar_ops;

/* For the kind of an ag_formula_operand_: AG_OF_REAL_, or that of a scalar. Jets get the duals'. */
const ag_scalar_ops *ag_scalar_ops_for(int kind);

#endif
