/* Exports a sparse Jacobian for with_casadi.py. It is neither square nor symmetric, so that a wrong
 * order of its entries would show. */
#include <ambigrad/ambigrad.h>

static ag_tensor *neighbours(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0];
    return AG_MATH(sin(x[:4]) * x [2:] + square(x[0]), x);
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_list like = AG_LIST(ag_ones(ctx, AG_F32, AG_SHAPE(6)));
    ag_fn *f = ag_sparse_jacobian(ag_function(ctx, neighbours, NULL), AG_WRT(0), like,
                                  (ag_sparse_options){0});
    ag_code code =
        ag_export_c(f, like, "neighbours", (ag_export_options){.casadi = "sparse_slopes"});
    fputs(ag_message(ctx), stderr);
    ag_ctx_free(ctx);
    return code;
}
