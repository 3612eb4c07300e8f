/* A step that is repeated, without checkpoints: the op beneath ag_scan and ag_while in a recording.
 * Its inputs and results are those of a loop in plan/flow/flow.h. */
#ifndef AG_CONTROL_REPEAT_H
#define AG_CONTROL_REPEAT_H

#include "control/higher_order.h"
#include "plan/flow/flow.h"

/* The inner function is the step. */
typedef struct {
    ag_labelled_fn base;
    ag_scan_layout layout;
    /* If not 0, the integers say which inputs are active in some step for the tape with this
     * number. A loop that takes all its steps then also gives the states before each. */
    uint64_t tape;
} ag_repeat;

/* The first states of a loop that may stop early. The last input of such a loop is an i64 that its
 * step ignores, so that the same step can run again with a count there. */
enum { AG_GOES_ON, AG_STEPS_TAKEN };

/* One op, whose derivatives are such ops again. `ctx` owns it. */
ag_fn *ag_repeat_op(ag_ctx *ctx, ag_fn *step, ag_scan_layout layout);

/* The step with its own state as further results. */
ag_fn *ag_showing_state(ag_ctx *ctx, ag_fn *step, int inputs, int carried);

/* The backward pass of a loop. */
typedef struct {
    ag_fn *step;
    ag_scan_layout layout;
    ag_list in;
    const int64_t *active;       /* marks the inputs that get a gradient */
    ag_tensor *const *states;    /* before each step, stacked */
    ag_tensor *const *cotangent; /* for each result of the step; NULL means zero */
} ag_backward_loop;
void ag_run_backward_loop(ag_ctx *ctx, const ag_backward_loop *loop, ag_tensor **gradient);

/* The positions of the marks that are not 0. The context owns them. */
ag_ints ag_marked(ag_ctx *ctx, const int64_t *mark, int count);

/* A plan holds a step once, so this fails unless two runs of it do the same. */
bool ag_check_step_repeats(ag_ctx *ctx, const char *op, ag_fn *step, ag_scan_layout layout,
                           ag_list in);

/* Hooks that have files of their own. The second is for loops that may stop early. */
void ag_batch_repeat(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out);
void ag_pull_by_replay(const ag_pull *p, ag_tensor **gradient);

/* A weak state could yield its type to other operands in some steps only, so loops and branches
 * give nothing weak. It passes NULL on. */
static inline ag_tensor *ag_strong(ag_tensor *x) { return x && x->weak ? ag_cast(x, x->dtype) : x; }

#endif
