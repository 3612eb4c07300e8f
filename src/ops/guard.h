/* The op by which a plan checks that a branch of traced code still goes the way it was recorded. */
#ifndef AG_OPS_GUARD_H
#define AG_OPS_GUARD_H

#include "core/op.h"

/* Its input is a bool tensor, all of which should hold. The attribute names the traced path. The
 * result says nothing, and has only the axes of any batches. */
extern const ag_op ag_guard_op;

void ag_guard_branch(ag_tensor *mask, uint64_t path);

/* Says whether this thread is trying a plan that was recorded at other inputs, and gives what was
 * said before. Only then does a guard fail if its mask does not hold. Otherwise the path was found
 * at these very inputs, and the mask can differ only by rounding, or from one lane to another. */
bool ag_doubt_path(bool doubted);

#endif
