/* A user's scalar code as an op: function.c has its rules, run.c evaluates it, and
 * pattern.c finds its sparsity. */
#ifndef AG_SCALAR_CODE_H
#define AG_SCALAR_CODE_H

#include "control/higher_order.h"
#include "scalar/sweep.h"

/* The integers are the shape of the result. */
typedef struct {
    ag_labelled_fn base;
    ag_bodies bodies;
    int64_t n, m; /* the elements of x and y */
} ag_scalar_code;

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

/* Tapes and arrays, which the context keeps between runs. */
typedef struct ag_code_workspace ag_code_workspace;

/* Gives one reference, or NULL with an error. */
ag_code_workspace *ag_code_workspace_for(ag_ctx *ctx, const ag_scalar_code *code);

/* Records a form as a function of x. Without a seed, it is one of x and the seed, which is set to
 * ones. The recording lasts until the workspace is used again; its tape is NULL after an error. */
ag_recording ag_record_code(ag_code_workspace *w, ag_code_form form, ag_strided x, ag_strided seed);

bool ag_run_code(const ag_frame *frame);

void ag_code_pattern(ag_dependence *trace);

/* While a sparse function learns or checks its assumptions, does so for this form at `x`. */
void ag_guard_code(ag_scalar_code *code, ag_code_form form, ag_tensor *x);

#endif
