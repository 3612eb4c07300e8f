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

/* ag_step_error for a task. Returns false. */
#define AG_LANE_ERROR(lane, code, ...)                                                             \
    ag_step_error(&(ag_step){.op = (lane)->op, .ctx = (lane)->ctx, .payload = (lane)->payload},    \
                  code, AG_EMPTY, __VA_ARGS__)

#endif
