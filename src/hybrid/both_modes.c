/* Implements both_modes.h: pushes tangents through a function, or pulls cotangents back. */
#include "hybrid/both_modes.h"

bool ag_push_forward(const ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor *const *tangent,
                     ag_both_modes *run) {
    const char *op = f->kind->name;
    int results = f->inner->results;
    ag_tensor **x = ag_primal_inputs(f, ctx, in, 0);
    ag_tensor **y = ag_scratch(ctx, 3 * sizeof *y * (size_t)results);
    ag_duals *duals = ag_duals_begin(ctx);
    if (!x || !y || !duals) return false;
    for (int k = 0; tangent && k < f->ints.count && !ctx->status; k++) {
        ag_tensor **varied = &x[f->ints.at[k]];
        *varied = ag_blame(op, AG_LIST(*varied), ag_make_dual(duals, *varied, tangent[k]));
    }
    *run = (ag_both_modes){ag_tape_call(ctx, op, f->inner, f->ints, x, in.count, y), x, y,
                           y + results, y + 2L * results};
    for (int k = 0; run->tape && k < results; k++) {
        ag_tensor *dual = ag_unwrap(&run->tape->level, y[k]);
        run->value[k] = ag_primal(duals, dual);
        run->tangent[k] = ag_tangent(duals, dual);
    }
    /* What the tape has saved now acts as its value, so the sweep carries no tangents. */
    ag_duals_end(duals);
    return !ctx->status;
}

bool ag_pull_back(const ag_fn *f, const ag_both_modes *run, ag_tensor *const *cotangent,
                  ag_tensor **gradient) {
    ag_list results = {run->tracked, f->inner->results};
    if (!ag_sweep(run->tape, f->kind->name, results, cotangent, false)) return false;
    for (int k = 0; k < f->ints.count; k++)
        gradient[k] = ag_found_gradient(run->tape, run->watched[f->ints.at[k]]);
    return !run->tape->level.ctx->status;
}
