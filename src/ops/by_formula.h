/* Derivatives for an op whose kernel is a faster way to what a formula in other ops computes. They
 * differentiate the formula, so the op states none of its own. */
#ifndef AG_OPS_BY_FORMULA_H
#define AG_OPS_BY_FORMULA_H

#include "ops/rules.h"

#define AG_MOST_FORMULA_TENSORS 8

/* Sets the results that have derivatives. It may ignore inputs that only spare the kernel work. */
typedef void ag_results_formula(ag_list in, ag_ints attr, ag_tensor **out);

/* The body of a `push` hook. */
void ag_push_by_formula(ag_results_formula *formula, const ag_step *step, ag_tensor *const *tangent,
                        ag_tensor **out, ag_tensor **out_tangent);

/* Sets the gradients of the wanted inputs. A cotangent that is NULL is zero. */
void ag_pull_by_formula(ag_results_formula *formula, ag_list in, ag_ints attr, const bool *wanted,
                        ag_list cotangents, ag_tensor **gradient);

#endif
