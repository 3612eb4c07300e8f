/* The sum of a function's results times their multipliers. */
#include "core/function.h"
#include "ops/rules.h"

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    int results = f->inner->results, inputs = in.count - results;
    if (inputs < 0) {
        ag_error(ctx, AG_ERROR_ARGUMENT, "lagrangian", in,
                 "it needs %d multipliers after the inputs, but has %d tensors", results, in.count);
        return;
    }
    AG_TEMPORARY(ctx, ag_tensor *, y, results);
    if (!y || !ag_invoke(f->inner, ctx, (ag_list){in.at, inputs}, y)) return;
    for (int k = 0; k < results; k++)
        if (ag_check_partner("lagrangian", "multiplier", y[k], in.at[inputs + k]))
            out[0] = ag_accumulate(out[0], ag_sum(ag_mul(in.at[inputs + k], y[k]), AG_ALL_AXES));
}

ag_fn *ag_lagrangian(ag_fn *f) {
    static const ag_fn_kind kind = {.name = "lagrangian", .invoke = invoke};
    return f ? ag_fn_new(f->ctx, &kind, sizeof *f, 1, f, AG_NO_ATTR) : NULL;
}
