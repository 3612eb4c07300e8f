/* Hessian and Gauss-Newton products, and per-example gradients. */
#include "batch/vmap.h"
#include "dual/jvp.h"
#include "hybrid/both_modes.h"

#include <ambigrad/products.h>

ag_fn *ag_hvp(ag_fn *f, ag_ints wrt) { return ag_jvp(ag_grad(f, wrt), wrt); }

typedef struct {
    ag_fn fn;
    ag_fn *loss; /* NULL for half the sum of squares */
} gauss_newton;

/* The Hessian of `loss` by the results of a run, times their tangents. */
static ag_tensor **curvature(ag_fn *loss, ag_ctx *ctx, ag_list in, const ag_both_modes *run,
                             int results) {
    int count = 2 * results + in.count;
    ag_tensor **x = ag_scratch(ctx, sizeof *x * (size_t)(count + 2 * results));
    AG_TEMPORARY(ctx, int64_t, position, results);
    if (!x || !position) return NULL;
    for (int k = 0; k < results; k++) {
        position[k] = k;
        x[k] = run->value[k];
        x[results + in.count + k] = run->tangent[k];
    }
    for (int k = 0; k < in.count; k++) x[results + k] = in.at[k];
    ag_ints wrt = {position, results};
    ag_fn *hvp = ag_jvp_in(ctx, ag_grad_in(ctx, loss, wrt), wrt);
    return hvp && ag_invoke(hvp, ctx, (ag_list){x, count}, x + count) ? x + count + results : NULL;
}

static void invoke_gauss_newton(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    ag_fn *loss = ((gauss_newton *)f)->loss;
    ag_both_modes run;
    if (!ag_primal_inputs(f, ctx, in, f->ints.count)) return;
    in.count -= f->ints.count;
    if (!ag_push_forward(f, ctx, in, in.at + in.count, &run)) return;
    ag_tensor **cotangent = loss ? curvature(loss, ctx, in, &run, f->inner->results) : run.tangent;
    if (cotangent) ag_pull_back(f, &run, cotangent, out);
}

static void release_loss(ag_ctx *ctx, ag_fn *f) { ag_release(ctx, ((gauss_newton *)f)->loss); }

ag_fn *ag_gauss_newton(ag_fn *f, ag_ints wrt) {
    static const ag_fn_kind kind = {
        .name = "gauss_newton", .invoke = invoke_gauss_newton, .clear = release_loss};
    return f ? ag_transform_new(f->ctx, &kind, sizeof(gauss_newton), wrt.count, f, wrt) : NULL;
}

ag_fn *ag_gauss_newton_with(ag_fn *f, ag_fn *loss, ag_ints wrt) {
    if (f && !loss)
        return ag_error(f->ctx, AG_ERROR_ARGUMENT, "gauss_newton", AG_EMPTY, "the loss is NULL");
    ag_fn *product = ag_gauss_newton(f, wrt);
    if (product) ((gauss_newton *)product)->loss = ag_retain(loss);
    return product;
}

static void invoke_per_example(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    AG_TEMPORARY(ctx, int64_t, axes, in.count);
    if (!axes || !ag_primal_inputs(f, ctx, in, 0)) return;
    for (int k = 0; k < f->ints.count; k++) axes[f->ints.at[k]] = AG_UNMAPPED;
    ag_fn *mapped = ag_vmap_in(ctx, ag_grad_in(ctx, f->inner, f->ints), (ag_ints){axes, in.count});
    if (mapped) ag_invoke(mapped, ctx, in, out);
}

ag_fn *ag_per_example_grad(ag_fn *f, ag_ints wrt) {
    static const ag_fn_kind kind = {.name = "per_example_grad", .invoke = invoke_per_example};
    return f ? ag_transform_new(f->ctx, &kind, sizeof *f, wrt.count, f, wrt) : NULL;
}
