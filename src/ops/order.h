/* The primitives that find positions. They have no derivative, and pass NULL on. */
#ifndef AG_OPS_ORDER_H
#define AG_OPS_ORDER_H

#include "ops/rules.h"

/* The first maximum or minimum of i64, f32 or f64 along an axis, which counts from the end and is
 * kept. */
ag_tensor *ag_first_extreme(ag_reduction how, ag_tensor *x, int axis);

#endif
