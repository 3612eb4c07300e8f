/* What an op may ask about a tensor whose value a recording hides. The answers come from the graph,
 * so the definitions are in plan/. */
#ifndef AG_OPS_RECORDED_H
#define AG_OPS_RECORDED_H

#include "ops/rules.h"

/* Whether `x` is plain, or a recorded tensor that will lie in memory whatever reads it: an input, a
 * constant or the result of a call. A kernel that takes it then costs no fusion. */
bool ag_is_stored(const ag_tensor *x);

/* Whether the ops that lead to a recorded tensor make each element positive or NaN, as those of a
 * variance plus an epsilon do. */
bool ag_is_known_positive(const ag_tensor *x);

#endif
