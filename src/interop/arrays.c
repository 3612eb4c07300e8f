#include "core/function.h"

#include <ambigrad/arrays.h>

#include <math.h>

static bool has_rank(int rank) { return rank >= 0 && rank <= 2; }

static ag_tensor *wrap(ag_ctx *ctx, const double *data, int rank, const int64_t *shape) {
    if (!has_rank(rank))
        return ag_error(ctx, AG_ERROR_ARGUMENT, "call_arrays", AG_EMPTY,
                        "an array has rank %d, not 0, 1 or 2", rank);
    return ag_wrap(ctx, AG_F64, (ag_ints){shape, rank}, (void *)data);
}

static void wrap_and_call(ag_fn *f, ag_inputs in, ag_outputs out) {
    ag_ctx *ctx = f->ctx;
    if (in.count < 0 || out.count < 0 || (in.count && !in.at) || (out.count && !out.at)) {
        ag_error(ctx, AG_ERROR_ARGUMENT, "call_arrays", AG_EMPTY, "a list is malformed");
        return;
    }
    AG_TEMPORARY(ctx, ag_tensor *, x, in.count);
    AG_TEMPORARY(ctx, ag_tensor *, slot, out.count);
    if (!x || !slot) return;
    for (int k = 0; k < in.count; k++)
        x[k] = wrap(ctx, in.at[k].data, in.at[k].rank, in.at[k].shape);
    for (int k = 0; k < out.count; k++)
        slot[k] =
            out.at[k].data ? wrap(ctx, out.at[k].data, out.at[k].rank, out.at[k].shape) : AG_SKIP;
    ag_call(f, (ag_list){x, in.count}, (ag_slots){slot, out.count});
}

/* Without tensors, since a context that holds an error makes none. */
static void spoil(const ag_output *array) {
    int64_t count = array->data && has_rank(array->rank);
    for (int d = 0; count && d < array->rank; d++)
        if (array->shape[d] < 0 || __builtin_mul_overflow(count, array->shape[d], &count)) return;
    for (int64_t k = 0; count <= AG_MAX_ELEMENTS && k < count; k++) array->data[k] = NAN;
}

ag_code ag_call_arrays(ag_fn *f, ag_inputs in, ag_outputs out) {
    if (f) {
        size_t height = f->ctx->height;
        wrap_and_call(f, in, out);
        ag_unwind(f->ctx, height, AG_EMPTY);
    }
    ag_code code = f ? f->ctx->status : AG_ERROR_ARGUMENT;
    for (int k = 0; code && out.at && k < out.count; k++) spoil(&out.at[k]);
    return code;
}
