/* Derivatives past an infinite slope, where the chain rule meets zero times infinity.
 *
 * A tracked tensor is steep if it comes from an op at a pole, as sqrt is at 0. Eagerly the values
 * tell; a recording has none, so there an op that has a pole counts as being at it, unless its
 * operand is known to be positive (ops/recorded.h). All other
 * tensors take the ordinary rules, in which any zero wins. On steep ones, only a zero that says
 * "does not depend" wins over an infinite slope before it (see scalar/zeros.h):
 *
 * - Forward mode multiplies by ag_carry(), in which the slope's zero does not win.
 * - Reverse mode meets the zero first, and the infinity later. So beside the cotangent it sweeps
 *   the reach: a tensor of the same type, never negative, that is 0 where masks cut every path to
 *   the seed. The op at the pole lets the cotangent's zero win only there.
 *
 * For where(m, cos(sqrt t), 0) at t = 0, the cotangent of the root is 0 and its reach is m. So the
 * gradient is NaN where m holds, and 0 elsewhere. The reach decides nothing but zero times
 * infinity, so it may err where an op cannot know it. These functions pass NULL on. */
#ifndef AG_OPS_STEEP_H
#define AG_OPS_STEEP_H

#include "ops/rules.h"

/* An op's hooks for steep tensors, each of them optional. `steepness` is that of the first two
 * inputs. A pullback here may read all inputs and results. */
struct ag_steep_rules {
    /* Whether a slope by the inputs in the mask `varied` may be infinite, at any order. */
    bool (*at_pole)(const ag_step *step, unsigned varied, ag_tensor *const *out);
    /* Takes the place of the op's `push` if an input is steep. */
    void (*push)(const ag_step *step, const ag_steepness *steepness, ag_tensor *const *tangent,
                 ag_tensor **out, ag_tensor **out_tangent);
    /* Takes the place of its `pull` at a pole; without `at_pole`, whenever an input is steep.
     * `reach` is that of its result. */
    void (*pull)(const ag_pull *pull, const ag_steepness *steepness, ag_tensor *reach,
                 ag_tensor **gradient);
    /* Sets the reach of the wanted inputs, from that of the results in place of the cotangents. */
    void (*reach)(const ag_pull *pull, const ag_steepness *steepness, ag_tensor **reach);
    /* As `pull`, for an op that may have several results. A reach that is NULL is zero. */
    void (*pull_results)(const ag_pull *pull, ag_tensor *const *reach, ag_tensor **gradient);
};

/* Those of the elementwise rules. The last are for chain and carry. */
extern const ag_steep_rules ag_steep_unary, ag_steep_unary_with_pole, ag_steep_binary,
    ag_steep_binary_with_pole, ag_steep_chain;

/* For an op whose result stands for its input, and one whose pullback only copies and adds. */
extern const ag_steep_rules ag_reach_unchanged, ag_reach_by_pull;

static inline bool ag_is_at_pole(const ag_step *step, unsigned varied, ag_tensor *const *out) {
    const ag_steep_rules *rules = step->op->steep;
    return rules && rules->at_pole && !step->ctx->status && rules->at_pole(step, varied, out);
}

/* Marks a new wrapper as the result of a step on wrappers that is at a pole or has a steep input.
 * What the levels below differentiate becomes steep too: to them a norm looks smooth at 0. */
void ag_mark_steep(ag_tensor *result, const ag_step *step);

/* Both look through all wrappers, and say yes if a recording hides the answer. */
bool ag_may_hold(ag_tensor *x, double number);
bool ag_may_be_non_finite(ag_tensor *x);

/* The one real number that `x` holds, if nothing tracks it; else NaN. */
double ag_known_number(ag_tensor *x);

/* Whether open duals or an open tape track `x`, under whatever other wrappers. */
bool ag_is_differentiated(const ag_tensor *x);

/* a b, in which only a zero of `a` wins over inf and NaN. */
static inline ag_tensor *ag_carry(ag_tensor *a, ag_tensor *b) {
    return ag_binary(AG_RULE_carry, a, b);
}

/* Whether a binary rule is mul, chain or carry. */
bool ag_is_product_rule(int rule);

/* Whether the gradient of input k is 0 only where masks, factors or its cotangent make it so. */
bool ag_is_linear_in(const ag_step *step, const ag_steepness *steepness, int k);

/* The reach that a seed has: 1 where it is not 0. */
ag_tensor *ag_reach_of(ag_tensor *seed);

/* A reach of this type, in every part of the elements of which `reach` has any. */
ag_tensor *ag_in_every_part(ag_tensor *reach, ag_dtype dtype);

/* Whether the reach is known to be 0 nowhere. */
bool ag_reaches_all(ag_tensor *reach);

/* The cotangent times a slope that may be infinite. */
ag_tensor *ag_chain_at_pole(ag_tensor *cotangent, ag_tensor *slope, ag_tensor *reach);

/* Sets the reach of the wanted inputs of any op but one that has `pull_sparse`. `pull` has the
 * cotangents, from which the op has made `gradient`. A reach that is NULL is zero. */
void ag_pull_reach(const ag_pull *pull, const ag_steepness *steepness, ag_tensor *const *gradient,
                   ag_tensor *const *out_reach, ag_tensor **reach);

#endif
