/** @file
 * Long computations in little memory: the backward pass computes again what it did not keep.
 *
 * Each new function belongs to the context of the one that it is given, and keeps that alive. The
 * body runs again in the backward pass, so its `user` data must last until then. That pass fails if
 * that run does not repeat the first, as when the data or a captured tensor has changed. A call
 * fails if the body captures a tracked tensor.
 */
#ifndef AMBIGRAD_LOOPS_H
#define AMBIGRAD_LOOPS_H

#include "types.h"

/** The same function, of which reverse mode keeps only the inputs. */
AG_API ag_fn *ag_checkpoint(ag_fn *f);

/** How ag_scan() runs its step. */
typedef struct {
    int carried;     /**< the number of tensors in the state */
    int scanned;     /**< the number of inputs of which each step gets one slice; may be 0 */
    int64_t steps;   /**< may be left 0 if an input is scanned: its first axis then decides */
    int64_t segment; /**< the steps between checkpoints; default: about the root of their number */
} ag_scan_options;

/** A loop. From `step`: (state, slices, parameters) -> (next state, outputs) it makes
 * (first state, scanned inputs, parameters) -> (last state, outputs stacked on axis 0).
 * A plan holds the step once, however many there are. Fails if a count is negative, or if `step`
 * has fewer results than the state. A call fails if inputs are missing, if the scanned ones differ
 * in length from each other or from `steps`, if a step changes a result's shape or type, or, in a
 * plan, if two runs of the step differ. */
AG_API ag_fn *ag_scan(ag_fn *step, ag_scan_options options);

#endif
