/* What an op may ask about a tensor whose value a recording hides. The answers come from the graph,
 * so the definitions are in plan/. */
#ifndef AG_OPS_RECORDED_H
#define AG_OPS_RECORDED_H

#include "kernels/traps.h"
#include "ops/rules.h"

/* A smaller tensor may be part of a plan that unrolls, which a call of a kernel would prevent. */
#define AG_FEWEST_FOR_CALL 16384

/* Whether a kernel of dense real numbers, which has neither rules nor a form in C, may take the
 * place of a formula on `x`. */
static inline bool ag_suits_kernel(const ag_tensor *x) {
    bool exports = ag_this_thread.portable;
    return x->count >= (ag_runs_eagerly(x->ctx) ? 1 : AG_FEWEST_FOR_CALL) && !exports &&
           ag_needs_no_rules(x) && ag_is_real_float(x->dtype) && ag_is_row_major(&x->array);
}

/* Whether `x` is plain, or a recorded tensor that will lie in memory whatever reads it: an input, a
 * constant or the result of a call. A kernel that takes it then costs no fusion. */
bool ag_is_stored(const ag_tensor *x);

/* Whether the ops that lead to a recorded tensor make each element positive or NaN, as those of a
 * variance plus an epsilon do. */
bool ag_is_known_positive(const ag_tensor *x);

#endif
