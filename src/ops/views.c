/* The public views, which check their arguments and then apply the primitives of view_ops.h. */
#include "ops/view_ops.h"

/* Begins a view of `x` that works on one axis, which it checks. */
static bool begin_on_axis(const char *op, ag_view *view, ag_tensor *x, int *axis) {
    int64_t checked = *axis;
    if (!ag_enter(op, AG_LIST(x)) || !ag_check_axis(op, AG_LIST(x), x->rank, &checked))
        return false;
    *axis = (int)checked;
    ag_view_begin(view, x);
    return true;
}

int64_t ag_size(ag_tensor *x, int axis) {
    AG_HOLD_OR_RETURN(ag_context_of(x), 0);
    ag_view view;
    return begin_on_axis("size", &view, x, &axis) ? x->shape[axis] : 0;
}

ag_tensor *ag_reshape(ag_tensor *x, ag_ints shape) {
    AG_HOLD_FOR_OP(x);
    ag_ctx *ctx = ag_enter("reshape", AG_LIST(x));
    if (!ctx) return NULL;
    int64_t sizes[AG_MAX_RANK] = {0};
    ag_type type = {x->dtype, shape.at || !shape.count ? shape.count : -1, sizes};
    int inferred = -1;
    for (int d = 0; shape.at && d < shape.count && d < AG_MAX_RANK; d++) {
        if (shape.at[d] == -1 && inferred >= 0)
            return ag_error(ctx, AG_ERROR_SHAPE, "reshape", AG_LIST(x),
                            "only one size of %s can be -1", ag_ints_text(shape).text);
        if (shape.at[d] == -1) inferred = d;
        sizes[d] = d == inferred ? 1 : shape.at[d];
    }
    if (!ag_check_type(ctx, "reshape", AG_LIST(x), type)) return NULL;
    int64_t known = ag_elements(type);
    if (inferred >= 0 && known) sizes[inferred] = x->count / known;
    if (ag_elements(type) != x->count || (inferred >= 0 && !known))
        return ag_error(ctx, AG_ERROR_SHAPE, "reshape", AG_LIST(x),
                        "%lld elements do not fit the shape %s", (long long)x->count,
                        ag_ints_text(shape).text);
    return ag_reshaped(x, type);
}

ag_tensor *ag_broadcast_to(ag_tensor *x, ag_ints shape) {
    AG_HOLD_FOR_OP(x);
    ag_ctx *ctx = ag_enter("broadcast_to", AG_LIST(x));
    if (!ctx) return NULL;
    ag_type type = {x->dtype, shape.count, shape.at};
    if (!ag_check_type(ctx, "broadcast_to", AG_LIST(x), type)) return NULL;
    if (!ag_broadcasts_to(x->type, type))
        return ag_error(ctx, AG_ERROR_SHAPE, "broadcast_to", AG_LIST(x),
                        "the operand does not broadcast to %s", ag_ints_text(shape).text);
    return ag_broadcast(x, type);
}

ag_tensor *ag_permute(ag_tensor *x, ag_ints axes) {
    AG_HOLD_FOR_OP(x);
    ag_ctx *ctx = ag_enter("permute", AG_LIST(x));
    if (!ctx) return NULL;
    if (axes.count != x->rank || (axes.count && !axes.at))
        return ag_error(ctx, AG_ERROR_SHAPE, "permute", AG_LIST(x), "it needs %d axes, not %d",
                        x->rank, axes.at ? axes.count : 0);
    ag_view view;
    ag_view_begin(&view, x);
    uint32_t seen = 0;
    for (int d = 0; d < x->rank; d++) {
        int64_t source = axes.at[d];
        if (!ag_check_axis("permute", AG_LIST(x), x->rank, &source)) return NULL;
        if (seen >> source & 1)
            return ag_error(ctx, AG_ERROR_SHAPE, "permute", AG_LIST(x), "%s repeats an axis",
                            ag_ints_text(axes).text);
        seen |= 1U << source;
        view.shape[d] = x->shape[source];
        view.map[source].axis = d;
    }
    return ag_view_all(&view);
}

ag_tensor *ag_transpose(ag_tensor *x, int axis0, int axis1) {
    AG_HOLD_FOR_OP(x);
    ag_view view;
    if (!begin_on_axis("transpose", &view, x, &axis0) ||
        !begin_on_axis("transpose", &view, x, &axis1))
        return NULL;
    view.map[axis0].axis = axis1;
    view.map[axis1].axis = axis0;
    view.shape[axis0] = x->shape[axis1];
    view.shape[axis1] = x->shape[axis0];
    return ag_view_all(&view);
}

ag_tensor *ag_squeeze(ag_tensor *x, int axis) {
    AG_HOLD_FOR_OP(x);
    ag_view view;
    if (!begin_on_axis("squeeze", &view, x, &axis)) return NULL;
    if (x->shape[axis] != 1)
        return ag_error(x->ctx, AG_ERROR_SHAPE, "squeeze", AG_LIST(x), "axis %d is not of size 1",
                        axis);
    ag_view_drop_axis(&view, axis, 0);
    return ag_view_all(&view);
}

ag_tensor *ag_unsqueeze(ag_tensor *x, int axis) {
    AG_HOLD_FOR_OP(x);
    int64_t place = axis;
    if (!ag_enter("unsqueeze", AG_LIST(x)) ||
        !ag_check_rank("unsqueeze", AG_LIST(x), x->rank + 1) ||
        !ag_check_axis("unsqueeze", AG_LIST(x), x->rank + 1, &place))
        return NULL;
    return ag_insert_axes(x, (int)place, 1);
}

ag_tensor *ag_flip(ag_tensor *x, int axis) {
    AG_HOLD_FOR_OP(x);
    ag_view view;
    if (!begin_on_axis("flip", &view, x, &axis)) return NULL;
    view.map[axis] = (ag_axis_map){axis, x->shape[axis] - 1, -1};
    return ag_view_all(&view);
}

ag_tensor *ag_narrow(ag_tensor *x, int axis, int64_t start, int64_t length) {
    AG_HOLD_FOR_OP(x);
    ag_view view;
    if (!begin_on_axis("narrow", &view, x, &axis)) return NULL;
    int64_t size = x->shape[axis], first = start < 0 ? start + size : start;
    if (first < 0 || first > size || length < 0 || length > size - first)
        return ag_error(x->ctx, AG_ERROR_INDEX, "narrow", AG_LIST(x),
                        "%lld elements from %lld on do not lie within axis %d", (long long)length,
                        (long long)start, axis);
    return ag_narrowed(x, axis, first, length);
}

static int64_t clip_bound(int64_t bound, int64_t size, bool backwards) {
    if (bound < 0) bound += size;
    return ag_min64(ag_max64(bound, -(int64_t)backwards), size - backwards);
}

ag_tensor *ag_slice(ag_tensor *x, int axis, int64_t start, int64_t stop, int64_t step) {
    AG_HOLD_FOR_OP(x);
    ag_view view;
    if (!begin_on_axis("slice", &view, x, &axis)) return NULL;
    if (step == 0) return ag_error(x->ctx, AG_ERROR_ARGUMENT, "slice", AG_LIST(x), "the step is 0");
    start = clip_bound(start, x->shape[axis], step < 0);
    stop = clip_bound(stop, x->shape[axis], step < 0);
    int64_t last = step > 0 ? stop - 1 : stop + 1;
    int64_t length = (step > 0 ? last < start : last > start) ? 0 : (last - start) / step + 1;
    view.shape[axis] = length;
    view.map[axis] = (ag_axis_map){axis, start, length > 1 ? step : 1};
    return ag_view_part(&view);
}

ag_tensor *ag_at(ag_tensor *x, int64_t index) {
    AG_HOLD_FOR_OP(x);
    ag_view view;
    int axis = 0;
    if (!begin_on_axis("at", &view, x, &axis)) return NULL;
    if (index < -x->shape[0] || index >= x->shape[0])
        return ag_error(x->ctx, AG_ERROR_INDEX, "at", AG_LIST(x),
                        "index %lld is out of range for axis 0", (long long)index);
    ag_view_drop_axis(&view, 0, index < 0 ? index + x->shape[0] : index);
    return ag_view_part(&view);
}

ag_tensor *ag_diagonal(ag_tensor *x) {
    AG_HOLD_FOR_OP(x);
    ag_view view;
    int rows = -2;
    if (!begin_on_axis("diagonal", &view, x, &rows)) return NULL;
    view.type.rank--;
    view.shape[rows] = ag_min64(x->shape[rows], x->shape[rows + 1]);
    view.map[rows + 1].axis = rows;
    return ag_view_part(&view);
}
