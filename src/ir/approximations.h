/* Transcendental functions as instructions, from the text that their kernels have too. Only machine
 * code can run the result. */
#ifndef AG_IR_APPROXIMATIONS_H
#define AG_IR_APPROXIMATIONS_H

#include "ir/build.h"

/* clang-format off */
#define AG_APPROXIMATED_OPS(X)                                                                     \
    X(exp) X(exp2) X(expm1) X(sinh) X(cosh) X(tanh) X(erf) X(erfc)                                 \
    X(log) X(log1p) X(asinh) X(acosh) X(atanh)
#define AG_APPROXIMATED_SHORTCUTS(X) X(decay) X(sech2) X(log1p_unit)
/* clang-format on */

/* `x` is a real number, and not a constant. */
#define AG_DECLARE_APPROXIMATION(name) ag_value ag_approximate_##name(ag_builder *b, ag_value x);
AG_APPROXIMATED_OPS(AG_DECLARE_APPROXIMATION)
AG_APPROXIMATED_SHORTCUTS(AG_DECLARE_APPROXIMATION)

/* These guard against a huge argument, so the program must be speculative. */
AG_DECLARE_APPROXIMATION(sin)
AG_DECLARE_APPROXIMATION(cos)

#endif
