/** @file
 * Forward and reverse mode by hand: duals and tapes. The transforms are built on these.
 *
 * They nest, and the one begun later is the inner one. A tensor whose duals or tape have ended
 * acts as its value. Everything returned belongs to the context.
 */
#ifndef AMBIGRAD_MODES_H
#define AMBIGRAD_MODES_H

#include "types.h"

typedef struct ag_duals ag_duals; /**< One direction of forward mode. */
typedef struct ag_tape ag_tape;   /**< A record of ops for reverse mode. */

/** Begins a direction, which lasts until ag_duals_end() or until it is collected. */
AG_API ag_duals *ag_duals_begin(ag_ctx *ctx);
/** Ends it. Cannot fail; NULL is ignored. */
AG_API void ag_duals_end(ag_duals *duals);
/** A tensor with value `x` that carries `tangent` through every op. Fails unless both have one
 * shape and floating type, or if either is tracked by these duals or by something begun later. */
AG_API ag_tensor *ag_make_dual(ag_duals *duals, ag_tensor *x, ag_tensor *tangent);
/** The value of `y` without its tangent. Fails if something begun later tracks `y`. */
AG_API ag_tensor *ag_primal(ag_duals *duals, ag_tensor *y);
/** The tangent of `y`, or zeros if it depends on no dual. Fails after the end, or as ag_primal. */
AG_API ag_tensor *ag_tangent(ag_duals *duals, ag_tensor *y);

/** Begins a tape, which records until ag_backward() or until it is collected. */
AG_API ag_tape *ag_tape_begin(ag_ctx *ctx);
/** A tensor with value `x` whose uses the tape records. Fails if `x` is not floating, if the tape
 * has ended, or if something begun later tracks `x`. */
AG_API ag_tensor *ag_watch(ag_tape *tape, ag_tensor *x);
/** Ends the tape and sweeps it from `y`. `cotangent` has the shape and type of `y`; NULL means
 * ones. Fails on a second sweep, or if a tensor that the sweep needs has been overwritten. */
AG_API ag_code ag_backward(ag_tape *tape, ag_tensor *y, ag_tensor *cotangent);
/** The gradient of a watched tensor or of one computed from it; zeros if `y` does not depend on
 * it. Fails before ag_backward(), or if the tape never tracked `x`. */
AG_API ag_tensor *ag_gradient(ag_tape *tape, ag_tensor *x);

#endif
