/** @file
 * Extends AG_MATH() to the scalars of scalar.h. Nothing here is for direct use.
 */
#ifndef AMBIGRAD_SCALAR_FORMULAS_H
#define AMBIGRAD_SCALAR_FORMULAS_H

/* clang-format off */
#undef AG_FORMULA_SCALARS_
#define AG_FORMULA_SCALARS_(X)                                                                     \
    X(ag_mapped) X(ag_dual) X(ag_jet) X(ag_wide_jet) X(ag_taped) X(ag_dual_dual) X(ag_dual_taped)  \
    X(ag_taped_dual) X(ag_taped_taped) X(ag_traced)

#define AG_NUMBER_KIND_(type) AG_OF_##type##_,
enum { AG_BEFORE_SCALARS_ = AG_OF_SCALARS_ - 1, AG_FORMULA_SCALARS_(AG_NUMBER_KIND_) AG_KINDS_ };
#undef AG_NUMBER_KIND_
/* clang-format on */

#endif
