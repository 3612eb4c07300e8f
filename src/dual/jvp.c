/* The transform ag_jvp: runs a function on duals, and gives its results and their tangents. */
#include "dual/jvp.h"

#include <ambigrad/modes.h>
#include <ambigrad/transforms.h>

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    int inputs = in.count - f->ints.count, results = f->inner->results;
    ag_tensor **x = ag_primal_inputs(f, ctx, in, f->ints.count);
    ag_duals *duals = ag_duals_begin(ctx);
    if (!x || !duals) return;
    for (int k = 0; k < f->ints.count && !ctx->status; k++) {
        ag_tensor **varied = &x[f->ints.at[k]], *tangent = in.at[inputs + k];
        *varied = ag_blame("jvp", AG_LIST(*varied, tangent), ag_make_dual(duals, *varied, tangent));
    }
    if (!ag_invoke(f->inner, ctx, (ag_list){x, inputs}, out)) return;
    for (int k = 0; k < results; k++) {
        out[results + k] = ag_tangent(duals, out[k]);
        out[k] = ag_primal(duals, out[k]);
    }
}

ag_fn *ag_jvp_in(ag_ctx *ctx, ag_fn *f, ag_ints wrt) {
    static const ag_fn_kind kind = {.name = "jvp", .invoke = invoke};
    return f ? ag_transform_new(ctx, &kind, sizeof *f, 2L * f->results, f, wrt) : NULL;
}

ag_fn *ag_jvp(ag_fn *f, ag_ints wrt) { return f ? ag_jvp_in(f->ctx, f, wrt) : NULL; }
