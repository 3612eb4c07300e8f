/** @file
 * Loops and branches that a plan can hold, and long computations in little memory.
 *
 * Each new function belongs to the context of the one that it is given, and keeps that alive. The
 * body runs again in the backward pass, so its `user` data must last until then. That pass fails if
 * that run does not repeat the first, as when the data or a captured tensor has changed. A call
 * fails if the body captures a tracked tensor, except an eager call of ag_cond() or ag_while().
 */
#ifndef AMBIGRAD_LOOPS_H
#define AMBIGRAD_LOOPS_H

#include "types.h"

/** The same function, of which reverse mode keeps only the inputs. */
AG_API ag_fn *ag_checkpoint(ag_fn *f);

/** How ag_scan() runs its step. */
typedef struct {
    int carried;   /**< the number of tensors in the state */
    int scanned;   /**< the number of inputs of which each step gets one slice; may be 0 */
    int64_t steps; /**< may be left 0 if an input is scanned: its first axis then decides */
    /** The steps between checkpoints. By default that is about the square root of their number,
     * but a plan has no checkpoints while the states of all steps fit in 32 MiB. */
    int64_t segment;
} ag_scan_options;

/** A loop. From `step`: (state, slices, parameters) -> (next state, outputs) it makes
 * (first state, scanned inputs, parameters) -> (last state, outputs stacked on axis 0).
 * A plan holds the step once, however many there are. Fails if a count is negative, or if `step`
 * has fewer results than the state. A call fails if inputs are missing, if the scanned ones differ
 * in length from each other or from `steps`, if a step changes a result's shape or type, or, in a
 * plan, if two runs of the step differ. */
AG_API ag_fn *ag_scan(ag_fn *step, ag_scan_options options);

/** A branch: (predicate, inputs) -> the results of `if_true` on the inputs if the predicate's one
 * element is not zero, and else those of `if_false`. Only the branch that is taken runs, and has a
 * derivative. Under ag_vmap(), a branch runs if any lane takes it, and only on the inputs of such
 * lanes. Fails if the two differ in their number of results. A call fails if the
 * predicate has not exactly one element, or if it sees both branches, as a plan does, and they
 * differ in a result's shape or type. */
AG_API ag_fn *ag_cond(ag_fn *if_true, ag_fn *if_false);

/** A loop that stops by itself. From `condition`: (state, parameters) -> one element, and `step`:
 * (state, parameters) -> (next state), it makes (first state, parameters) -> (the first state whose
 * condition is zero). Derivatives are those of the steps that were taken, and their time does not
 * grow with `most_steps`. Under ag_vmap(), each lane stops on its own. Fails if `most_steps` is not
 * positive, or if `condition` has several results. A call fails with
 * AG_ERROR_LIMIT if the condition still holds after `most_steps` steps. It also fails if inputs are
 * missing, if a step changes the state's shape or type, or, in a plan, if two runs of the step
 * differ. */
AG_API ag_fn *ag_while(ag_fn *condition, ag_fn *step, int64_t most_steps);

#endif
