/* Implements divergence.h. */
#include "control/divergence.h"

#include "batch/vmap.h"
#include "ops/elementwise.h"
#include "ops/reduce_ops.h"

ag_tensor *ag_as_predicate(const char *op, const char *what, ag_tensor *x) {
    if (x && x->count != 1)
        return ag_error(x->ctx, AG_ERROR_SHAPE, op, AG_LIST(x), "%s must have one element", what);
    return x ? ag_reshaped(ag_convert(x, AG_BOOL), (ag_type){AG_BOOL, 0, NULL}) : NULL;
}

bool ag_has_batch(ag_tensor *x) {
    const ag_level *level = x ? ag_without_derivatives(x)->level : NULL;
    return level && ag_is_batch(level);
}

int64_t ag_lanes_around(ag_tensor *x) {
    int64_t lanes = 1;
    for (; ag_has_batch(x); x = x->value) {
        x = ag_without_derivatives(x);
        if (__builtin_mul_overflow(lanes, x->value->shape[0], &lanes)) return INT64_MAX;
    }
    return lanes;
}

static ag_tensor *most_along_first_axis(ag_tensor *x) {
    if (!x->count) return ag_constant(x->ctx, ag_inner_type(x->type, 1), 0);
    return ag_convert(ag_reduce(AG_MAX, ag_convert(x, AG_I64), 1, false), x->dtype);
}

ag_tensor *ag_most_of_lanes(ag_tensor *x) {
    while (ag_has_batch(x)) x = most_along_first_axis(ag_without_derivatives(x)->value);
    return x;
}

bool ag_read_predicate(ag_tensor *predicate, bool *holds) {
    if (!predicate || !ag_runs_eagerly(predicate->ctx)) return false;
    ag_tensor *plain = ag_without_derivatives(predicate);
    if (plain->level) return false;
    ag_note_use(plain);
    *holds = *plain->data;
    return true;
}

/* An op on (x, active) that gives the `x` of some lane in which `active` holds, if there is one.
 * Each vmap picks among its own lanes. The op has no derivative. */
static ag_tensor *of_an_active_lane(ag_tensor *x, ag_tensor *active);

static void expand_single_lane(const ag_step *step, ag_tensor **out) {
    out[0] = ag_apply(&ag_copy_op, AG_LIST(step->in.at[0]), step->type[0], AG_NO_ATTR);
}

static void pick_lane(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out) {
    ag_tensor *x = step->in.at[0], *active = step->in.at[1];
    if (batched[0] && !x->count) {
        out[0] = x;
        return;
    }
    if (batched[0] && batched[1]) {
        ag_tensor *first = ag_argmax(ag_convert(active, AG_I64), 0, true);
        x = ag_reshaped(ag_index_select(x, first, 0), step->type[0]);
    }
    x = of_an_active_lane(x, batched[1] ? most_along_first_axis(active) : active);
    out[0] = ag_with_batch(x, batched[0] && !batched[1], size);
}

static ag_tensor *of_an_active_lane(ag_tensor *x, ag_tensor *active) {
    static const ag_op op = {
        .name = "active_lane", .expand = expand_single_lane, .batch = pick_lane};
    return x ? ag_apply(&op, AG_LIST(x, active), x->type, AG_NO_ATTR) : NULL;
}

ag_tensor **ag_with_active_values(ag_ctx *ctx, ag_tensor *active, ag_list in) {
    ag_tensor **x = ag_extended_list(ctx, in, 0);
    for (int k = 0; x && k < in.count && ag_has_batch(active); k++)
        if (ag_has_batch(x[k])) x[k] = ag_where(active, x[k], of_an_active_lane(x[k], active));
    return ctx->status ? NULL : x;
}
