/* ag_call_arrays: calls on plain arrays of doubles, for the callbacks of solvers. */
#include "core/write.h"
#include "plan/compile.h"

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

/* Empty if the array is missing or malformed. */
static ag_span span_of(const double *data, int rank, const int64_t *shape) {
    int64_t count = data && has_rank(rank);
    for (int d = 0; count && d < rank; d++)
        if (shape[d] < 0 || __builtin_mul_overflow(count, shape[d], &count)) count = 0;
    if (!count || count > AG_MAX_ELEMENTS) return (ag_span){0};
    return (ag_span){(uintptr_t)data, (uintptr_t)data + (uintptr_t)count * sizeof *data};
}

/* The rule of ag_spoil_slots without tensors, since a context that holds an error makes none. */
static void spoil(const ag_output *array, ag_inputs in) {
    ag_span span = span_of(array->data, array->rank, array->shape);
    for (int k = 0; in.at && k < in.count; k++)
        if (ag_spans_overlap(span, span_of(in.at[k].data, in.at[k].rank, in.at[k].shape))) return;
    for (size_t k = 0; k < (span.end - span.begin) / sizeof(double); k++) array->data[k] = NAN;
}

/* A solver answers a refused point by trying another, so the error of one call does not stop the
 * next. Its message stays, for the user to read when the solver returns. */
static ag_code attempt(ag_fn *f, ag_inputs in, ag_outputs out) {
    AG_HOLD_OR_RETURN(f->ctx, AG_ERROR_STATE);
    ag_ctx *ctx = f->ctx;
    if (ctx->status && !ctx->retryable) return ctx->status;
    ctx->status = AG_OK;
    size_t height = ctx->height;
    if (!ag_run_plan_on_arrays(f, in, out)) wrap_and_call(f, in, out);
    if (ctx->height > height) ag_unwind(ctx, height, AG_EMPTY);
    ctx->retryable = ctx->status;
    return ctx->status;
}

ag_code ag_call_arrays(ag_fn *f, ag_inputs in, ag_outputs out) {
    ag_code code = f ? attempt(f, in, out) : AG_ERROR_ARGUMENT;
    for (int k = 0; code && out.at && k < out.count; k++) spoil(&out.at[k], in);
    return code;
}
