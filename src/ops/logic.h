/* The primitives that compare, for the passes that write them into a plan. */
#ifndef AG_OPS_LOGIC_H
#define AG_OPS_LOGIC_H

#include "core/op.h"

extern const ag_op ag_comparison_ops[]; /* by ag_comparison */

#endif
