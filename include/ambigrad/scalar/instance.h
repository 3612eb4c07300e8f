/** @file
 * The generic scalar: what an instance supplies. rules.inc has the words that rules are written in.
 * This is for the library's own rules; users' scalar code needs only scalar.h.
 *
 * An instance is a scalar type with a family of functions. To make one, define
 *
 *     AG_S          the scalar
 *     AG_MASK       the result of a comparison
 *     AG_FN(name)   the name of this instance's function `name`
 *     AG_DEFINE     what precedes each function (optional; `static inline`)
 *
 * and these primitives, then include rules.inc, which adds every other op and every slope:
 *
 *     constant(like, double)       a number of the same kind as the scalar `like`
 *     add sub mul div neg chain    chain(a, b) is a b, but 0 if either is 0
 *     eq ne lt le                  give masks
 *     both either                  the and and the or of two masks
 *     where(mask, a, b)
 *     each rule without AG_VALUE   as in math.h, but abs is fabs and round is rint
 *
 * For a unary op `name`, rules.inc gives name_slope(x, y), where y is name(x). For a binary one it
 * gives name_da(a, b, y, t) and name_db(a, b, y, t): t times a partial derivative, through chain.
 * dual.inc makes a new instance from any other. These flags, if defined, change what is expected:
 *
 *     AG_HOLOMORPHIC       a complex instance: no lt or le, and only holomorphic.inc
 *     AG_GIVES_SHORTCUTS   the instance has its own sech2, fold, decay and log1p_unit
 *     AG_GIVES_OPS         it has the value of every op of elementwise.h, and of unit_clip
 *     AG_GIVES_ALL         it has the value of every rule in the lists below
 *     AG_ANY(mask)         whether a mask holds anywhere; only if nothing differentiates the slopes
 *     AG_FUSED(a, b, c)    a b + c, in one instruction
 *     AG_OUTLINED          what precedes a long function that is not worth inlining
 *     AG_SHOWS_CUSP(size)  whether abs and hypot are to curve infinitely if they are 0 there
 */
#ifndef AMBIGRAD_SCALAR_INSTANCE_H
#define AMBIGRAD_SCALAR_INSTANCE_H

#include "../elementwise.h"
#include "zeros.h"

#include <math.h>

/* clang-format off */
/* Every rule that has a slope. Those named here are helpers, which are not ops: with a slope of
 * their own they keep higher derivatives short, and accurate in the tails. */
#define AG_HOLOMORPHIC_SLOPES_(X) AG_HOLOMORPHIC_UNARY_OPS(X) X(sech2, HEAVY)
#define AG_REAL_SLOPES_(X)                                                                          \
    AG_REAL_UNARY_OPS(X) X(unit_clip, LIGHT) X(fold, LIGHT) X(decay, HEAVY) X(log1p_unit, HEAVY)   \
    X(gaussian, HEAVY) X(lorentzian, LIGHT) X(one_minus_square, LIGHT) X(cosigmoid, HEAVY)         \
    X(mish_gate, HEAVY)

/* A number for each rule, to look it up in zeros.h. */
#define AG_NUMBER_RULE_(name, ...) AG_ID_##name,
enum {
    AG_HOLOMORPHIC_SLOPES_(AG_NUMBER_RULE_) AG_REAL_SLOPES_(AG_NUMBER_RULE_)
    AG_BINARY_OPS(AG_NUMBER_RULE_) AG_PARAMETRIC_OPS(AG_NUMBER_RULE_)
};
#undef AG_NUMBER_RULE_
/* clang-format on */

/** Marks a function or a parameter that need not be used. */
#define AG_UNUSED __attribute__((unused))

/* For a type that is built on the instance AG_INNER, and tells zeros apart as zeros.h says: the
 * tangent t times a slope of the unary rule `name`, and times its partial derivative `by`, which is
 * by operand k. `other` is the value of the other operand, and `doubt` the steepness of its
 * tangent.
 */
#define AG_UNARY_TERM_(name, t, slope)                                                             \
    AG_INNER(along_)(t, slope, AG_UNARY_HAS_FLAT_PIECE_(AG_ID_, AG_ID_##name) ? 0 : NAN)
#define AG_BINARY_TERM_(name, by, k, a, b, y, t, other, doubt)                                     \
    (AG_ONLY_SELECTS_(AG_ID_, AG_ID_##name) ? AG_INNER(name##by)(a, b, y, t)                       \
     : AG_IS_PRODUCT_(AG_ID_, AG_ID_##name)                                                        \
         ? AG_INNER(along_)(t, other, doubt)                                                       \
         : AG_INNER(along_)(t, AG_INNER(name##by)(a, b, y, AG_INNER(constant)(y, 1)),              \
                            AG_IS_ZERO_FACTOR_(name, k, other) ? (doubt) : NAN))
#define AG_IS_ZERO_FACTOR_(name, k, other)                                                         \
    (AG_OTHER_IS_FACTOR_(AG_ID_, AG_ID_##name, k) &&                                               \
     AG_INNER(eq)(other, AG_INNER(constant)(other, 0)))

#include "coefficients.h"

#define AG_PI_ 3.14159265358979323846
#define AG_LN2_ 0.69314718055994530942
#define AG_LN10_ 2.30258509299404568402

#endif
