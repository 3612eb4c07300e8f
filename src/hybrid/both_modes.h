/* One run of a function for both modes. */
#ifndef AG_HYBRID_BOTH_MODES_H
#define AG_HYBRID_BOTH_MODES_H

#include "reverse/tape.h"

typedef struct {
    ag_tape *tape;
    ag_tensor **watched, **tracked; /* the inputs and the results, on that tape */
    ag_tensor **value, **tangent;   /* of each result */
} ag_both_modes;

/* Runs the inner function of the transform `f`, on a tape and along `tangent`, which has a tensor
 * for each input that varies. If that is NULL, no forward rule runs, and the tangents are zero. */
bool ag_push_forward(const ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor *const *tangent,
                     ag_both_modes *run);

/* Sweeps the tape, and sets a gradient for each input that varies. */
bool ag_pull_back(const ag_fn *f, const ag_both_modes *run, ag_tensor *const *cotangent,
                  ag_tensor **gradient);

#endif
