/* Implements scalars.h, by every elementwise rule on every scalar type. */

/* Reading a formula takes longer than its ops, and inlining them all would only slow the build. */
#define AG_INLINE_ static AG_UNUSED __attribute__((cold))

#include "formula/scalars.h"

#include <string.h>

static double read_values(ag_formula_rule rule, double a, double b) {
    /* clang-format off */
    switch (rule) {
#define OF_ONE(name, ...) case AG_FORMULA_##name: return ag_double_##name(a);
#define OF_TWO(name, ...) case AG_FORMULA_##name: return ag_double_##name(a, b);
    AG_UNARY_READINGS(OF_ONE) AG_BINARY_TESTS_(OF_TWO)
    default: return NAN;
    }
    /* clang-format on */
}

/* NOLINTBEGIN(readability-duplicate-include) */
#define AG_S ag_double
#include "formula/scalar_ops.inc"
#define AG_S ag_dual
#include "formula/scalar_ops.inc"
#define AG_S ag_taped
#include "formula/scalar_ops.inc"
#define AG_S ag_dual_dual
#include "formula/scalar_ops.inc"
#define AG_S ag_dual_taped
#include "formula/scalar_ops.inc"
#define AG_S ag_taped_dual
#include "formula/scalar_ops.inc"
#define AG_S ag_taped_taped
#include "formula/scalar_ops.inc"
#define AG_S ag_traced
#define MASKS_ARE_SCALARS
#include "formula/scalar_ops.inc"
/* NOLINTEND(readability-duplicate-include) */

const ag_scalar_ops *ag_scalar_ops_for(int kind) {
    static const ag_scalar_ops *const of_kind[AG_KINDS_] = {
        [AG_OF_REAL_] = &ag_double_ops,
        [AG_OF_ag_dual_] = &ag_dual_ops,
        [AG_OF_ag_jet_] = &ag_dual_ops,
        [AG_OF_ag_wide_jet_] = &ag_dual_ops,
        [AG_OF_ag_taped_] = &ag_taped_ops,
        [AG_OF_ag_dual_dual_] = &ag_dual_dual_ops,
        [AG_OF_ag_dual_taped_] = &ag_dual_taped_ops,
        [AG_OF_ag_taped_dual_] = &ag_taped_dual_ops,
        [AG_OF_ag_taped_taped_] = &ag_taped_taped_ops,
        [AG_OF_ag_traced_] = &ag_traced_ops,
    };
    return of_kind[kind];
}
