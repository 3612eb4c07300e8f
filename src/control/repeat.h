/* A step that is repeated, without checkpoints: what ag_scan nests. Its inputs are the state, the
 * scanned tensors and the parameters; its results are the last state and the stacked outputs. */
#ifndef AG_CONTROL_REPEAT_H
#define AG_CONTROL_REPEAT_H

#include "control/higher_order.h"

typedef struct {
    int carried, scanned;
    int64_t steps;  /* at least 1 */
    bool backwards; /* the first step has the last slices and outputs */
} ag_scan_layout;

/* The inner function is the step. */
typedef struct {
    ag_labelled_fn base;
    ag_scan_layout layout;
    /* If not 0, the last results are the states before each step, kept for the tape with this
     * number, and the integers say which inputs are active for that tape in some step. */
    uint64_t tape;
} ag_repeat;

static inline bool ag_is_scanned(ag_scan_layout layout, int input) {
    return input >= layout.carried && input < layout.carried + layout.scanned;
}

/* For a recording: one op, whose derivatives are such ops again. `ctx` owns it. */
ag_fn *ag_repeat_op(ag_ctx *ctx, ag_fn *step, ag_scan_layout layout);

/* Its `expand` hook, which plans the step. */
void ag_repeat_planned(const ag_step *step, ag_tensor **out);

/* Tensors without data, with the types and strides of what a step gets, for ag_record. */
ag_list ag_step_inputs(ag_ctx *ctx, ag_scan_layout layout, ag_list in);

/* Fails unless result `k` of a step has the type that the state, or the first step's result, has.
 */
bool ag_check_steady(ag_ctx *ctx, int k, ag_type got, ag_type before);

#endif
