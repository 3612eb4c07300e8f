/* ag_call_arrays: calls on plain arrays of doubles, for the callbacks of solvers. */
#include "core/spans.h"
#include "plan/compile.h"

#include <ambigrad/arrays.h>

static bool has_rank(int rank) { return rank >= 0 && rank <= AG_MOST_ARRAY_AXES; }

static ag_tensor *wrap(ag_ctx *ctx, const double *data, int rank, const int64_t *shape,
                       bool column_major) {
    if (!has_rank(rank))
        return ag_error(ctx, AG_ERROR_ARGUMENT, "call_arrays", AG_EMPTY,
                        "an array has rank %d, not 0 to %d", rank, AG_MOST_ARRAY_AXES);
    return ag_wrap_as(ctx, AG_F64, (ag_ints){shape, rank}, (void *)data,
                      (ag_layout){.column_major = column_major});
}
#define WRAP(ctx, array) wrap(ctx, (array).data, (array).rank, (array).shape, (array).column_major)

static void wrap_and_call(ag_fn *f, ag_inputs in, ag_outputs out) {
    ag_ctx *ctx = f->ctx;
    if (in.count < 0 || out.count < 0 || (in.count && !in.at) || (out.count && !out.at)) {
        ag_error(ctx, AG_ERROR_ARGUMENT, "call_arrays", AG_EMPTY, "a list is malformed");
        return;
    }
    AG_TEMPORARY(ctx, ag_tensor *, x, in.count);
    AG_TEMPORARY(ctx, ag_tensor *, slot, out.count);
    if (!x || !slot) return;
    for (int k = 0; k < in.count; k++) x[k] = WRAP(ctx, in.at[k]);
    for (int k = 0; k < out.count; k++) slot[k] = out.at[k].data ? WRAP(ctx, out.at[k]) : AG_SKIP;
    ag_call(f, (ag_list){x, in.count}, (ag_slots){slot, out.count});
}

/* An array's memory as a vector, which is empty if the array is missing or malformed. */
static ag_array flattened(const double *data, int rank, const int64_t *shape, int64_t *count) {
    static const int64_t unit_stride = 1;
    *count = data && has_rank(rank) && (uintptr_t)data % sizeof *data == 0;
    for (int d = 0; *count && d < rank; d++)
        if (shape[d] < 0 || __builtin_mul_overflow(*count, shape[d], count)) *count = 0;
    if (*count > AG_MAX_ELEMENTS) *count = 0;
    return (ag_array){.type = {AG_F64, 1, count}, &unit_stride, (char *)data};
}

/* Without tensors, since a context that holds an error makes none. `ctx` may be NULL. */
static ag_code spoil(ag_ctx *ctx, ag_code code, ag_inputs in, ag_outputs out) {
    int64_t count;
    ag_span_set inputs;
    ag_begin_spans(&inputs);
    for (int k = 0; in.at && k < in.count; k++) {
        ag_array x = flattened(in.at[k].data, in.at[k].rank, in.at[k].shape, &count);
        ag_add_span(ctx, &inputs, ag_array_span(&x));
    }
    ag_seal_spans(&inputs);
    for (int k = 0; out.at && k < out.count; k++) {
        ag_array y = flattened(out.at[k].data, out.at[k].rank, out.at[k].shape, &count);
        ag_spoil_result(&y, &inputs);
    }
    ag_free_spans(ctx, &inputs);
    return code;
}

/* A solver answers a refused point by trying another, so the error of one call does not stop the
 * next. Its message stays, for the user to read when the solver returns. */
ag_code ag_call_arrays(ag_fn *f, ag_inputs in, ag_outputs out) {
    if (!f) return spoil(NULL, AG_ERROR_ARGUMENT, in, out);
    ag_ctx *ctx = f->ctx;
    AG_HOLD_OR_RETURN(ctx, spoil(NULL, AG_ERROR_STATE, in, out));
    if (!ctx->status || ctx->retryable) {
        ctx->status = AG_OK;
        size_t height = ctx->height;
        if (!ag_run_plan_on_arrays(f, in, out)) wrap_and_call(f, in, out);
        if (ctx->height > height) ag_unwind(ctx, height, AG_EMPTY);
        ctx->retryable = ctx->status;
    }
    return ctx->status ? spoil(ctx, ctx->status, in, out) : AG_OK;
}
