/* Implements deferred.h. The op's payload is the compiled function. */
#include "trace/deferred.h"

#include "batch/vmap.h"
#include "ops/rules.h"
#include "plan/compile.h"
#include "reverse/derived.h"

static ag_tensor *wrapped(ag_ctx *ctx, const ag_array *x) {
    if (!ag_elements(x->type)) return ag_tensor_new(ctx, x->type);
    return ag_wrap_as(ctx, x->dtype, (ag_ints){x->shape, x->rank}, x->data,
                      (ag_layout){.strides = x->stride});
}

static bool run(const ag_frame *frame) {
    ag_ctx *ctx = frame->ctx;
    size_t height = ctx->height;
    AG_TEMPORARY(ctx, ag_tensor *, in, frame->inputs);
    AG_TEMPORARY(ctx, ag_tensor *, out, frame->outputs);
    for (int k = 0; in && k < frame->inputs; k++) in[k] = wrapped(ctx, &frame->in[k]);
    for (int k = 0; out && k < frame->outputs; k++) out[k] = wrapped(ctx, &frame->out[k]);
    if (!ctx->status)
        ag_call(frame->payload, (ag_list){in, frame->inputs}, (ag_slots){out, frame->outputs});
    ag_unwind(ctx, height, AG_EMPTY);
    return !ctx->status;
}

static ag_fn *function_of(const ag_step *step) { return ((ag_fn *)step->payload)->inner; }

static void call_derived(const ag_step *step, const ag_derivation *d, ag_tensor **out) {
    ag_call_deferred(step->ctx, ag_derived(step->ctx, function_of(step), d), d->in, d->type, out);
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    ag_push_derived(step, tangent, out, out_tangent, call_derived);
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    ag_pull_derived(p, gradient, call_derived);
}

static void batch(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out) {
    typedef int64_t sizes[AG_RANK_CAPACITY];
    ag_ctx *ctx = step->ctx;
    sizes *shape = ag_scratch(ctx, sizeof(sizes) * (size_t)step->outputs);
    AG_TEMPORARY(ctx, ag_type, type, step->outputs);
    AG_TEMPORARY(ctx, int64_t, axis, step->in.count);
    if (!shape || !type || !axis) return;
    for (int k = 0; k < step->in.count; k++) axis[k] = batched[k] ? 0 : AG_UNMAPPED;
    for (int k = 0; k < step->outputs; k++)
        type[k] = ag_batched_type(step->type[k], size, shape[k]);
    ag_fn *wide = ag_vmap_in(ctx, function_of(step), (ag_ints){axis, step->in.count});
    ag_call_deferred(ctx, wide, step->in, type, out);
}

void ag_call_deferred(ag_ctx *ctx, ag_fn *f, ag_list in, const ag_type *type, ag_tensor **out) {
    static const ag_op op = {.name = "traced_function",
                             .impure = true,
                             .run = run,
                             .push = push,
                             .pull = pull,
                             .reads = ag_reads_inputs,
                             .batch = batch};
    ag_fn *compiled = ag_compile_in(ctx, f);
    if (compiled)
        ag_dispatch(&(ag_step){&op, ctx, in, type, f->results, AG_NO_ATTR, compiled}, out);
}
