/* The primitives behind gather and scatter. Their attributes are the axis, from the end, and
 * optionally the public op that an index out of range is blamed on, also when a plan finds it. */
#ifndef AG_OPS_INDEXING_H
#define AG_OPS_INDEXING_H

#include "core/op.h"

/* On (x, index), and on (base, index, source). In a plan, a scatter's source may be shorter on the
 * axis by a whole factor; each of its slices then serves that many indices in a row. */
extern const ag_op ag_gather_op, ag_scatter_op;

/* Only for plans, on a gather's operands: checks the indices, and makes none negative. */
extern const ag_op ag_positions_op;

/* ag_gather along axis 1, whose errors name ag_cross_entropy. */
ag_tensor *ag_at_labels(ag_tensor *logits, ag_tensor *labels);

#endif
