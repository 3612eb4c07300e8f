/* Forward mode's rule for one step, which duals and Taylor series share. */
#ifndef AG_DUAL_PUSH_H
#define AG_DUAL_PUSH_H

#include "core/op.h"

/* Runs the op's `push` hook on `step`, or its steep one if an input of `tracked` is steep, which it
 * returns. `tracked` is the same step on the wrappers that carry the marks. */
bool ag_push(const ag_step *tracked, const ag_step *step, ag_tensor *const *tangent,
             ag_tensor **out, ag_tensor **out_tangent);

/* An op that carries a function makes duals of its own from its tangents, which may be NULL. This
 * marks those that are not finite as steep. */
void ag_mark_infinite(ag_ctx *ctx, ag_list tangents);

#endif
