/* The transform ag_taylor: runs a function on series, and gives its results' derivatives. */
#include "dual/jvp.h"
#include "dual/series.h"

#include <ambigrad/transforms.h>

typedef struct {
    ag_fn fn;
    int order;
    int given; /* how many derivatives of each varied input a call brings */
} taylor;

static ag_tensor *series_from(ag_level *level, ag_tensor *x, ag_tensor *const *derivative,
                              const taylor *self) {
    int stride = self->fn.ints.count;
    if (!ag_trackable(level, "taylor", x)) return NULL;
    for (int n = 0; n < self->given; n++)
        if (!ag_check_partner("taylor", "tangent", x, derivative[(ptrdiff_t)n * stride]))
            return NULL;
    return ag_make_series(level, ag_current(x), derivative, stride, self->given);
}

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    const taylor *self = (taylor *)f;
    int extra = self->given * f->ints.count, inputs = in.count - extra, results = f->inner->results;
    ag_tensor **x = ag_primal_inputs(f, ctx, in, extra);
    ag_level *level = ag_series_begin(ctx, self->order);
    if (!x || !level) return;
    for (int k = 0; k < f->ints.count && !ctx->status; k++)
        x[f->ints.at[k]] = series_from(level, x[f->ints.at[k]], &in.at[inputs + k], self);
    if (!ag_invoke(f->inner, ctx, (ag_list){x, inputs}, out)) return;
    for (int k = 0; k < results && ag_seen_by(level, "taylor", out[k]); k++)
        for (int n = self->order; n >= 0; n--) {
            ag_tensor *derivative = ag_own(ctx, ag_retain(ag_series_derivative(level, out[k], n)));
            out[n * results + k] = derivative ? derivative : ag_constant(ctx, out[k]->type, 0);
        }
}

static ag_fn *taylor_new(ag_ctx *ctx, ag_fn *f, ag_ints wrt, int order, int given) {
    static const ag_fn_kind kind = {.name = "taylor", .invoke = invoke};
    taylor *self = ag_transform_new(ctx, &kind, sizeof *self, (order + 1L) * f->results, f, wrt);
    if (self) self->order = order, self->given = given;
    return (ag_fn *)self;
}

ag_fn *ag_taylor_in(ag_ctx *ctx, ag_fn *f, ag_ints wrt, int order) {
    if (order == 1) return ag_jvp_in(ctx, f, wrt);
    return f ? taylor_new(ctx, f, wrt, order, order) : NULL;
}

ag_fn *ag_taylor(ag_fn *f, ag_ints wrt, int order) {
    if (!f) return NULL;
    AG_HOLD_OR_RETURN(f->ctx, NULL);
    if (order < 1 || order > AG_MAX_TAYLOR_ORDER)
        return ag_error(f->ctx, order < 1 ? AG_ERROR_ARGUMENT : AG_ERROR_LIMIT, "taylor", AG_EMPTY,
                        "the order must be from 1 to %d, not %d", AG_MAX_TAYLOR_ORDER, order);
    return taylor_new(f->ctx, f, wrt, order, 1);
}
