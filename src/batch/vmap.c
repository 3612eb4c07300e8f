/* Implements the batching level of vmap.h, and the transform ag_vmap on top of it. */
#include "batch/vmap.h"

#include "ops/rules.h"

/* Rules may add a few axes of their own to those of the batches. */
#define SPARE_AXES 3

static bool can_add_axis(ag_ctx *ctx, const char *op, ag_list operands, int rank) {
    return rank + SPARE_AXES < AG_RANK_CAPACITY ||
           ag_error(ctx, AG_ERROR_LIMIT, op, operands,
                    "with its batch axes, a tensor is past the limit of %d axes",
                    AG_RANK_CAPACITY - SPARE_AXES);
}

static void apply(ag_level *level, const ag_step *step, ag_tensor **out) {
    ag_batch *batch = (ag_batch *)level;
    ag_ctx *ctx = level->ctx;
    if (batch->intercept && batch->intercept(level, step, out)) return;
    size_t height = ctx->height;
    AG_TEMPORARY(ctx, ag_tensor *, value, step->in.count);
    AG_TEMPORARY(ctx, bool, batched, step->in.count);
    if (!value || !batched) return;
    int rank = 0;
    for (int k = 0; k < step->in.count; k++) {
        batched[k] = step->in.at[k]->level == level;
        value[k] = ag_unwrap(level, step->in.at[k]);
        rank = (int)ag_max64(rank, step->in.at[k]->rank);
    }
    for (int k = 0; step->type && k < step->outputs; k++)
        rank = (int)ag_max64(rank, step->type[k].rank);
    if (!step->op->batch) {
        ag_lacks_hook(step, "batch");
        return;
    }
    if (ctx->status || !can_add_axis(ctx, step->op->name, step->in, rank)) return;
    ag_step lower = ag_step_on(step, value);
    step->op->batch(&lower, batched, batch->size, out);
    for (int k = 0; k < step->outputs && !ctx->status; k++) out[k] = ag_batch_enter(batch, out[k]);
    ag_unwind_to_results(ctx, height, out, step->outputs);
}

bool ag_is_batch(const ag_level *level) { return level->kind->apply == apply; }

ag_batch *ag_batch_begin(ag_ctx *ctx, int64_t size) {
    static const ag_level_kind kind = {.name = "vmap", .hides_value = true, .apply = apply};
    ag_batch *batch = ag_level_begin(ctx, &kind, sizeof *batch);
    if (batch) batch->size = size;
    return batch;
}

ag_tensor *ag_batch_enter(ag_batch *batch, ag_tensor *x) {
    if (!batch || !x) return NULL;
    return ag_wrapper(&batch->level, ag_inner_type(x->type, 1), x, NULL);
}

ag_tensor *ag_batch_leave(ag_batch *batch, ag_tensor *y) {
    y = batch ? ag_seen_by(&batch->level, "vmap", y) : NULL;
    if (!y || !can_add_axis(y->ctx, "vmap", AG_LIST(y), y->rank)) return NULL;
    if (y->level == &batch->level) return ag_own(y->ctx, ag_retain(y->value));
    return ag_with_batch(y, false, batch->size);
}

/* Moves each mapped axis to the front, and returns their size, or -1. */
static int64_t align_inputs(const ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **x) {
    int64_t size = -1;
    for (int k = 0; k < in.count; k++) {
        int64_t axis = f->ints.at[k];
        x[k] = in.at[k];
        if (axis == AG_UNMAPPED) continue;
        if (!ag_check_axis("vmap", AG_LIST(x[k]), x[k]->rank, &axis)) return -1;
        if (size >= 0 && x[k]->shape[axis] != size)
            ag_error(ctx, AG_ERROR_SHAPE, "vmap", in,
                     "the mapped axes differ in size (%lld and %lld)", (long long)size,
                     (long long)x[k]->shape[axis]);
        size = x[k]->shape[axis];
        x[k] = ag_move_axis(x[k], (int)axis, 0);
    }
    if (size < 0) ag_error(ctx, AG_ERROR_ARGUMENT, "vmap", in, "no input is mapped");
    return size;
}

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    if (in.count != f->ints.count) {
        ag_error(ctx, AG_ERROR_ARGUMENT, "vmap", in, "it has axes for %d inputs, not %d",
                 f->ints.count, in.count);
        return;
    }
    AG_TEMPORARY(ctx, ag_tensor *, x, in.count);
    ag_batch *batch = x ? ag_batch_begin(ctx, align_inputs(f, ctx, in, x)) : NULL;
    if (!batch) return;
    for (int k = 0; k < in.count; k++)
        if (f->ints.at[k] != AG_UNMAPPED) x[k] = ag_batch_enter(batch, x[k]);
    if (!ag_invoke(f->inner, ctx, (ag_list){x, in.count}, out)) return;
    for (int k = 0; k < f->results; k++) out[k] = ag_batch_leave(batch, out[k]);
}

ag_fn *ag_vmap_in(ag_ctx *ctx, ag_fn *f, ag_ints axes) {
    static const ag_fn_kind kind = {.name = "vmap", .invoke = invoke};
    return f ? ag_fn_new(ctx, &kind, sizeof *f, f->results, f, axes) : NULL;
}

ag_fn *ag_vmap(ag_fn *f, ag_ints axes) { return f ? ag_vmap_in(f->ctx, f, axes) : NULL; }
