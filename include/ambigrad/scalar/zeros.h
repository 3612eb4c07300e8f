/** @file
 * Which slopes of the rules can be infinite, and what their zeros mean. Nothing here is for users.
 *
 * A zero that says "does not depend" wins over an infinite slope before it: relu(log t) has slope 0
 * at 0. One that only happens to be 0 must not: cos(sqrt t) has slope -1/2 there, which no product
 * of 0 and inf can find, so it gives NaN. Tensors and scalars both tell the two apart by these
 * lists. `P` is the prefix of an enum of the rules, and `rule` one of its members.
 *
 * The users' scalar types have two more functions for it:
 * - `double steepness_(x)` is finite if no part of `x` is infinite, or follows an infinite slope.
 * - `along_(t, slope, double doubt)` is a tangent times a slope. A zero of the tangent always wins,
 *   and one of the slope only if `doubt` is finite. Ordinary numbers never need `doubt`, so the
 *   compiler computes it only on the rare path.
 */
#ifndef AMBIGRAD_SCALAR_ZEROS_H
#define AMBIGRAD_SCALAR_ZEROS_H

/* clang-format off */
/** Whether a slope is infinite at some finite operand, which is here called a pole. */
#define AG_UNARY_HAS_POLE_(P, rule)                                                                \
    ((rule) == P##recip || (rule) == P##sqrt || (rule) == P##rsqrt || (rule) == P##cbrt ||         \
     (rule) == P##log || (rule) == P##log1p || (rule) == P##log2 || (rule) == P##log10 ||          \
     (rule) == P##asin || (rule) == P##acos || (rule) == P##acosh || (rule) == P##atanh ||         \
     AG_IS_INFINITE_AT_POLES_(P, rule))
#define AG_IS_INFINITE_AT_POLES_(P, rule)                                                          \
    ((rule) == P##lgamma || (rule) == P##digamma || (rule) == P##logit || (rule) == P##log1mexp || \
     (rule) == P##erfinv || (rule) == P##ndtri)
#define AG_BINARY_HAS_POLE_(P, rule)                                                               \
    ((rule) == P##div || (rule) == P##pow || (rule) == P##lbeta || AG_IS_TIMES_LOG_(P, rule))
#define AG_IS_TIMES_LOG_(P, rule) ((rule) == P##xlogy || (rule) == P##xlog1py)

/** Whether the slope is 0 only on a flat piece. */
#define AG_UNARY_HAS_FLAT_PIECE_(P, rule)                                                          \
    ((rule) == P##relu || (rule) == P##unit_clip || (rule) == P##hard_swish)
#define AG_BINARY_HAS_FLAT_PIECE_(P, rule)                                                         \
    ((rule) == P##maximum || (rule) == P##minimum || (rule) == P##leaky_relu ||                    \
     (rule) == P##fmod || (rule) == P##remainder || (rule) == P##copysign)

/** Whether the partial derivatives are never 0, and whether each is the other operand. */
#define AG_IS_SUM_(P, rule) ((rule) == P##add || (rule) == P##sub)
#define AG_IS_PRODUCT_(P, rule) ((rule) == P##mul || (rule) == P##chain)

/** Whether every zero of the partial derivatives says "does not depend". */
#define AG_ONLY_SELECTS_(P, rule) (AG_IS_SUM_(P, rule) || AG_BINARY_HAS_FLAT_PIECE_(P, rule))

/** Whether operand `k` is without effect while the other operand stays at 0. */
#define AG_OTHER_IS_FACTOR_(P, rule, k)                                                            \
    (AG_IS_PRODUCT_(P, rule) || (rule) == P##pow || (rule) == P##atan2 ||                          \
     ((k) && ((rule) == P##div || AG_IS_TIMES_LOG_(P, rule))))
/* clang-format on */

#endif
