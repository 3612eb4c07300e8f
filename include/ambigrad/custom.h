/** @file
 * Functions that bring their own derivatives.
 *
 * Each new function belongs to its context, keeps the functions that it is given alive, and copies
 * its name. Rules run later than the call, during the backward pass, so the `user` data of every
 * function here must last until then.
 */
#ifndef AMBIGRAD_CUSTOM_H
#define AMBIGRAD_CUSTOM_H

#include "types.h"

/** The derivatives of a function, written in ops. One of the two may be NULL: it is then found by
 * transposing the other, which must be linear in its tangents or cotangents. */
typedef struct {
    const char *name; /**< for messages and the checker; may be NULL */
    /** (inputs, results, a tangent for each of `wrt`) -> (a tangent for each result) */
    ag_fn *jvp;
    /** (inputs, results, a cotangent for each result) -> (a gradient for each of `wrt`) */
    ag_fn *vjp;
} ag_rules;

/** `f` with `rules` in place of the derivatives of its body; higher orders differentiate the rules.
 * Fails without a rule, or if one has the wrong number of results. A call fails if it needs the
 * derivative of an input that is not in `wrt`, if a rule gives the wrong shape or type, or if `f`
 * or a rule captures a tracked tensor instead of taking it as an input. */
AG_API ag_fn *ag_custom(ag_fn *f, ag_ints wrt, ag_rules rules);

#endif
