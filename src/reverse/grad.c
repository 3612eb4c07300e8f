/* The transforms of reverse mode: each call begins a tape, runs the function, and sweeps. */
#include "reverse/tape.h"

#include <ambigrad/transforms.h>

ag_tape *ag_tape_call(ag_ctx *ctx, const char *op, ag_fn *f, ag_ints wrt, ag_tensor **in,
                      int inputs, ag_tensor **out) {
    ag_tape *tape = in ? ag_tape_begin(ctx) : NULL;
    for (int k = 0; tape && k < wrt.count && !ctx->status; k++) {
        ag_tensor *x = in[wrt.at[k]];
        in[wrt.at[k]] = ag_blame(op, AG_LIST(x), ag_watch(tape, x));
    }
    if (!tape) return NULL;
    tape->inputs = (ag_list){in, inputs};
    bool ran = ag_invoke(f, ctx, tape->inputs, out);
    tape->inputs = AG_EMPTY;
    return ran ? tape : NULL;
}

static bool check_scalar(const char *op, ag_tensor *y) {
    if (y->count != 1)
        return ag_error(y->ctx, AG_ERROR_SHAPE, op, AG_LIST(y),
                        "the result must be a scalar; sum it, or use ag_vjp or ag_jacobian");
    if (!ag_is_real_float(y->dtype))
        return ag_error(y->ctx, AG_ERROR_TYPE, op, AG_LIST(y), "the result must be f32 or f64");
    return true;
}

/* Gives the gradients last, after the results if there is room for those. */
static void differentiate(ag_fn *f, ag_ctx *ctx, ag_list in, bool seeded, ag_tensor **out) {
    const char *op = f->kind->name;
    int results = f->inner->results, inputs = in.count - (seeded ? results : 0);
    int first_gradient = f->results - f->ints.count;
    ag_tensor **x = ag_primal_inputs(f, ctx, in, in.count - inputs);
    AG_TEMPORARY(ctx, ag_tensor *, y, results);
    ag_tape *tape = y ? ag_tape_call(ctx, op, f->inner, f->ints, x, inputs, y) : NULL;
    if (!tape || (!seeded && !check_scalar(op, y[0]))) return;
    if (seeded)
        ag_sweep(tape, op, (ag_list){y, results}, in.at + inputs, false);
    else
        ag_backward(tape, y[0], NULL);
    for (int k = 0; k < first_gradient; k++) out[k] = y[k];
    for (int k = 0; k < f->ints.count; k++)
        out[first_gradient + k] = ag_found_gradient(tape, x[f->ints.at[k]]);
}

static void invoke_vjp(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    differentiate(f, ctx, in, true, out);
}
static void invoke_grad(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    differentiate(f, ctx, in, false, out);
}

static ag_fn *transform(ag_ctx *ctx, const ag_fn_kind *kind, ag_fn *f, ag_ints wrt,
                        bool with_results) {
    if (!f) return NULL;
    int64_t results = (int64_t)wrt.count + (with_results ? f->results : 0);
    return ag_transform_new(ctx ? ctx : f->ctx, kind, sizeof *f, results, f, wrt);
}

ag_fn *ag_vjp_in(ag_ctx *ctx, ag_fn *f, ag_ints wrt) {
    static const ag_fn_kind kind = {.name = "vjp", .invoke = invoke_vjp};
    return transform(ctx, &kind, f, wrt, true);
}

ag_fn *ag_grad_in(ag_ctx *ctx, ag_fn *f, ag_ints wrt) {
    static const ag_fn_kind kind = {.name = "grad", .invoke = invoke_grad};
    return transform(ctx, &kind, f, wrt, false);
}

ag_fn *ag_vjp(ag_fn *f, ag_ints wrt) { return ag_vjp_in(NULL, f, wrt); }
ag_fn *ag_grad(ag_fn *f, ag_ints wrt) { return ag_grad_in(NULL, f, wrt); }

ag_fn *ag_value_and_grad(ag_fn *f, ag_ints wrt) {
    static const ag_fn_kind kind = {.name = "value_and_grad", .invoke = invoke_grad};
    return transform(NULL, &kind, f, wrt, true);
}
