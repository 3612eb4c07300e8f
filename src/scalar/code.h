/* A user's scalar code as an op: function.c has its rules, run.c evaluates it, workspace.c keeps
 * its memory, and pattern.c finds its sparsity.
 *
 * Reverse mode runs the body just once, in one of three ways. With few inputs or one result, that
 * run gives the whole Jacobian. Otherwise its recording is kept for the backward pass: an eager
 * call holds it in its payload. A plan's buffers have fixed sizes, so there it stays in the
 * workspace, and x goes to the backward step with one more element, a ticket for it. If the
 * recording has made room for others by then, that step runs the body again. */
#ifndef AG_SCALAR_CODE_H
#define AG_SCALAR_CODE_H

#include "control/higher_order.h"
#include "scalar/sweep.h"

/* A block: a recording that outlasts the step that made it. */
typedef struct {
    ag_ctx *ctx;
    ag_scalar_tape *tape;
    void *results;
    double ticket;
    bool awaited; /* by a plan that has not swept it yet */
} ag_kept_recording;

/* The integers are the shape of the result. */
typedef struct {
    ag_labelled_fn base;
    ag_bodies bodies;
    int64_t n, m; /* the elements of x and y */
    /* Only in the copy that one eager call makes, for a step that does not call back. */
    bool keeps;
    ag_kept_recording *kept; /* a reference, once the value has been found */
} ag_scalar_code;

/* The lanes of ag_wide_jet, and the most rows or columns of a Jacobian that one run gives. */
#define AG_FEW_SLOPES 8

/* The op's operands are x and then a seed for each order, all f64 vectors after the leading axes of
 * any batches. A forward step takes directions; a reverse one a cotangent, then directions. */
typedef enum { AG_CODE_VALUE, AG_CODE_JVP, AG_CODE_VJP } ag_code_form;

/* The step's attribute says whether it is reverse. */
static inline bool ag_code_is_reverse(ag_ints attr) { return attr.at[0]; }

/* The form of a step of that order, which is 0 or 1. */
static inline ag_code_form ag_form_of(int order, bool reverse) {
    return order == 0 ? AG_CODE_VALUE : reverse ? AG_CODE_VJP : AG_CODE_JVP;
}

/* One lane of an operand. */
typedef struct {
    const double *at;
    int64_t stride;
} ag_strided;

ag_strided ag_code_operand(const ag_array *operand, int64_t lane);

/* The most recordings that wait for backward steps of plans, in one context. */
#define AG_KEPT_RECORDINGS 32

/* Tapes and arrays, which the context keeps between runs. */
typedef struct {
    ag_ctx *ctx;
    const ag_scalar_code *code;
    void *user;
    ag_scalar_tape *outer, *inner;
    void *scalars;  /* x and y, of whichever type runs; then the outer x and results */
    void *tangents; /* of the inner tape's entries */
    ag_sweep_memory sweep;
    ag_kept_recording *kept[AG_KEPT_RECORDINGS];
} ag_code_workspace;

/* Gives one reference, or NULL with an error. */
ag_code_workspace *ag_code_workspace_for(ag_ctx *ctx, const ag_scalar_code *code);

/* A place for a recording of the workspace's code, with a new ticket. NULL with an error. */
ag_kept_recording *ag_place_for_recording(ag_code_workspace *w);

/* The recording with this ticket, which is then no longer awaited; or NULL. */
ag_kept_recording *ag_claim_recording(ag_code_workspace *w, double ticket);

/* Records a form as a function of x. Without a seed, it is one of x and the seed, which is set to
 * ones. The recording lasts until the workspace is used again; its tape is NULL after an error. */
ag_recording ag_record_code(ag_code_workspace *w, ag_code_form form, ag_strided x, ag_strided seed);

/* The `run` of a step of any order; of x -> (y, products with all unit seeds); and of x -> (y, x
 * with a ticket). */
bool ag_run_code(const ag_frame *frame);
bool ag_run_code_with_slopes(const ag_frame *frame);
bool ag_run_code_with_ticket(const ag_frame *frame);

void ag_code_pattern(ag_dependence *trace);

/* While a sparse function learns or checks its assumptions, does so for this form at `x`. */
void ag_guard_code(ag_scalar_code *code, ag_code_form form, ag_tensor *x);

#endif
