/* Two linear ops, each the other's transpose. `spread` makes a shared vector each rank's own, which
 * sends nothing; `gather` adds the ranks' own vectors into a shared one. */
#include "backend/interpret/map.h"
#include "core/function.h"
#include "interop/collective.h"
#include "ops/rules.h"
#include "ops/steep.h"

#define OP "sum_over_ranks"

static const ag_op spread_op, gather_op, zero_op;

static ag_tensor *apply(const ag_op *op, ag_tensor *x) {
    return x ? ag_apply(op, AG_LIST(x), x->type, AG_NO_ATTR) : NULL;
}

/* Every rank must send, even one whose part happens not to depend on the shared vector, as on an
 * empty shard. An exact zero that depends on all of it keeps each level from skipping the sum. */
static ag_tensor *gather(ag_tensor *own, ag_tensor *shared) {
    if (!own) return NULL;
    ag_tensor *zero = apply(&zero_op, ag_sum(shared, AG_KEEP_AXES(-1)));
    return apply(&gather_op, ag_add(own, ag_convert(zero, own->dtype)));
}

static bool gather_run(const ag_frame *frame) {
    if (!ag_runs_eagerly(frame->ctx))
        return ag_error(frame->ctx, AG_ERROR_STATE, OP, AG_EMPTY,
                        "a plan would freeze this sum; pass what is shared as an input");
    ag_copy_array(frame->in, frame->out);
    return ag_sum_on_ranks(frame->ctx, frame->out);
}

static bool zero_run(const ag_frame *frame) {
    ag_clear_array(frame->out);
    return true;
}

static void zero_pull(const ag_pull *p, ag_tensor **gradient) {
    gradient[0] = apply(&zero_op, p->cotangent[0]);
}

static void spread_pull(const ag_pull *p, ag_tensor **gradient) {
    gradient[0] = gather(p->cotangent[0], p->out[0]);
}

/* A constant tangent, such as a Jacobian's seed, must still be summed each time that a plan runs.
 */
static void gather_push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                        ag_tensor **out_tangent) {
    if (ag_dispatch(step, out)) out_tangent[0] = gather(tangent[0], step->in.at[0]);
}

static void gather_pull(const ag_pull *p, ag_tensor **gradient) {
    gradient[0] = apply(&spread_op, p->cotangent[0]);
}

static const ag_op spread_op = {.name = OP,
                                .view = ag_same_view,
                                .push = ag_linear_push,
                                .pull = spread_pull,
                                .steep = &ag_reach_unchanged,
                                .reads = ag_reads_all,
                                .batch = ag_batch_leading};
static const ag_op gather_op = {.name = OP,
                                .ordered = true,
                                .run = gather_run,
                                .push = gather_push,
                                .pull = gather_pull,
                                .batch = ag_batch_leading};
/* 0 x, in a form that no plan simplifies. */
static const ag_op zero_op = {.name = OP,
                              .run = zero_run,
                              .push = ag_linear_push,
                              .pull = zero_pull,
                              .batch = ag_batch_leading};

/* One vector of all the elements, in a type that holds each exactly. */
static ag_tensor *pack(ag_ctx *ctx, ag_list parts) {
    AG_TEMPORARY(ctx, ag_tensor *, flat, parts.count);
    for (int k = 0; flat && k < parts.count; k++) {
        if (!ag_is_floating(parts.at[k]->dtype))
            return ag_error(ctx, AG_ERROR_TYPE, OP, AG_LIST(parts.at[k]),
                            "results and shared inputs must be floating");
        flat[k] = ag_reshape(parts.at[k], AG_SHAPE(parts.at[k]->count));
    }
    return flat ? ag_cat((ag_list){flat, parts.count}, 0) : NULL;
}

static void unpack(ag_tensor *packed, ag_tensor **parts, int count) {
    int64_t start = 0;
    for (int k = 0; k < count; k++) {
        const ag_tensor *like = parts[k];
        ag_tensor *flat = ag_narrow(packed, 0, start, like->count);
        parts[k] = ag_convert(ag_reshaped(flat, like->type), like->dtype);
        if (parts[k] && ag_name_of(like)) ag_named(parts[k], ag_name_of(like));
        start += like->count;
    }
}

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    /* An inner sum would be shared but used as the rank's own, and get a wrong gradient. */
    static _Thread_local bool inside;
    if (inside)
        ag_error(ctx, AG_ERROR_STATE, OP, AG_EMPTY,
                 "it cannot run inside another; pass its result to that one as a shared input");
    ag_tensor **x = ag_primal_inputs(f, ctx, in, 0);
    AG_TEMPORARY(ctx, ag_tensor *, shared, f->ints.count);
    if (ctx->status || !x || !shared) return;
    for (int k = 0; k < f->ints.count; k++) shared[k] = x[f->ints.at[k]];
    ag_tensor *packed = apply(&spread_op, pack(ctx, (ag_list){shared, f->ints.count}));
    unpack(packed, shared, f->ints.count);
    for (int k = 0; k < f->ints.count; k++) x[f->ints.at[k]] = shared[k];

    inside = true;
    bool ran = !ctx->status && ag_invoke(f->inner, ctx, (ag_list){x, in.count}, out);
    inside = false;
    if (ran) unpack(gather(pack(ctx, (ag_list){out, f->results}), packed), out, f->results);
}

ag_fn *ag_sum_over_ranks(ag_fn *f, ag_ints shared) {
    static const ag_fn_kind kind = {.name = OP, .invoke = invoke};
    return f ? ag_transform_new(f->ctx, &kind, sizeof *f, f->results, f, shared) : NULL;
}
