/* Ops that hand raw, row-major memory to code that knows no batch, such as a user's C. A plan holds
 * one as a call. Under vmap every operand gains leading axes, and the code runs once for each lane:
 *
 *     static bool run(const ag_frame *frame) { return ag_run_lanes(frame, task); }
 *     static const ag_op op = {.name = "name", .run = run, .prepare = ag_prepare_lanes,
 *                              .batch = ag_batch_leading, .push = ..., .pull = ...};
 *
 * Attribute 0 must be the rank that the first result has in one lane. A rule finds the leading axes
 * on its operands too, and passes them on. */
#ifndef AG_CONTROL_LANES_H
#define AG_CONTROL_LANES_H

#include "core/op.h"

/* Gets the frame of one lane. Returns false after ag_error. */
typedef bool ag_lane_task(const ag_frame *lane);

int64_t ag_prepare_lanes(const ag_frame *frame, void *state);
bool ag_run_lanes(const ag_frame *frame, ag_lane_task *task);

/* Checks the sizes that a user gives for code from a vector of doubles to a tensor of them. */
bool ag_check_flat_sizes(ag_ctx *ctx, const char *op, int64_t inputs, ag_type result);

/* The elements of a step's inputs in order, as one f64 vector. Fails unless there are `n`. */
ag_tensor *ag_flat_operand(const ag_step *step, int64_t n);

/* The payload for the steps of one call of `f`, a carrier of `bytes`. In a recording it is a copy,
 * which remembers the present state of the user's data. NULL on failure. */
void *ag_with_user_state(ag_ctx *ctx, ag_fn *f, size_t bytes);

/* One of a step's siblings at `x`: the value, or with a seed some first derivative. */
typedef ag_tensor *ag_sibling(const ag_step *step, ag_tensor *x, ag_tensor *seed);

/* For the `digest` hook of C code whose first operand is x. `value` is NULL if it is unknown, and
 * `seeds` is the length of a seed. */
uint64_t ag_code_digest(const ag_step *step, ag_tensor *value, ag_sibling *sibling, int64_t seeds);

/* ag_step_error for a task. Returns false. */
#define AG_LANE_ERROR(lane, code, ...)                                                             \
    ag_step_error(&(ag_step){.op = (lane)->op, .ctx = (lane)->ctx, .payload = (lane)->payload},    \
                  code, AG_EMPTY, __VA_ARGS__)

#endif
