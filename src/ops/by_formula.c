/* Implements by_formula.h, on duals and on a tape of its own. */
#include "ops/by_formula.h"

void ag_push_by_formula(ag_results_formula *formula, const ag_step *step, ag_tensor *const *tangent,
                        ag_tensor **out, ag_tensor **out_tangent) {
    ag_tensor *x[AG_MOST_FORMULA_TENSORS], *y[AG_MOST_FORMULA_TENSORS] = {0};
    ag_duals *duals = ag_dispatch(step, out) ? ag_duals_begin(step->ctx) : NULL;
    for (int k = 0; k < step->in.count; k++)
        x[k] = tangent[k] ? ag_make_dual(duals, step->in.at[k], tangent[k]) : step->in.at[k];
    if (!step->ctx->status) formula((ag_list){x, step->in.count}, step->attr, y);
    for (int k = 0; k < step->outputs; k++) out_tangent[k] = y[k] ? ag_tangent(duals, y[k]) : NULL;
    ag_duals_end(duals);
}

void ag_pull_by_formula(ag_results_formula *formula, ag_list in, ag_ints attr, const bool *wanted,
                        ag_list cotangents, ag_tensor **gradient) {
    ag_ctx *ctx = in.at[0]->ctx;
    ag_tensor *x[AG_MOST_FORMULA_TENSORS], *y[AG_MOST_FORMULA_TENSORS] = {0}, *total = NULL;
    ag_tape *tape = ag_tape_begin(ctx);
    for (int k = 0; k < in.count; k++) x[k] = wanted[k] ? ag_watch(tape, in.at[k]) : in.at[k];
    if (ctx->status) return;
    formula((ag_list){x, in.count}, attr, y);
    for (int k = 0; k < cotangents.count; k++)
        if (cotangents.at[k])
            total = ag_accumulate(total, ag_sum(ag_chain(cotangents.at[k], y[k]), AG_ALL_AXES));
    ag_backward(tape, total, NULL);
    for (int k = 0; k < in.count; k++) gradient[k] = wanted[k] ? ag_gradient(tape, x[k]) : NULL;
}
