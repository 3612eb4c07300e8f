/* Padding along one axis. The margins are views where they can be, so that a plan can fuse them. */
#include "ops/view_ops.h"

typedef enum { ZEROS, EDGE, REFLECT, WRAP } padding;
static const char *const names[] = {"pad", "pad_edge", "pad_reflect", "pad_wrap"};

/* The first `count` elements of `period`, repeated as often as that takes. */
static ag_tensor *repeated(ag_tensor *period, int axis, int64_t count) {
    if (!period) return NULL;
    int64_t size = period->shape[axis];
    if (count <= size) return ag_narrowed(period, axis, 0, count);
    ag_tensor *copies = ag_insert_axes(period, axis, 1);
    if (!copies) return NULL;
    ag_view apart, joined;
    ag_view_begin(&apart, copies);
    ag_view_begin(&joined, period);
    apart.shape[axis] = ag_ceil_div(count, size);
    joined.shape[axis] = apart.shape[axis] * size;
    return ag_narrowed(ag_reshaped(ag_broadcast(copies, apart.type), joined.type), axis, 0, count);
}

/* The margin that follows x. */
static ag_tensor *margin(padding how, ag_tensor *x, int axis, int64_t width) {
    if (!x) return NULL;
    int64_t last = x->shape[axis] - 1;
    if (how == WRAP) return repeated(x, axis, width);
    if (how == EDGE || last == 0) return repeated(ag_narrowed(x, axis, last, 1), axis, width);
    int64_t read = ag_min64(width, last);
    ag_tensor *period = ag_flip(ag_narrowed(x, axis, last - read, read), axis);
    if (width > last) period = ag_joined(AG_LIST(period, ag_narrowed(x, axis, 1, last)), axis);
    return repeated(period, axis, width);
}

/* The mirror image of the margin that follows the mirror image. Only what that reads is flipped, so
 * that its gradient is as small. */
static ag_tensor *margin_before(padding how, ag_tensor *x, int axis, int64_t width) {
    int64_t size = x->shape[axis],
            read = ag_min64(size, how == EDGE ? 1 : width + (how == REFLECT));
    ag_tensor *part = ag_narrowed(x, axis, how == WRAP ? size - read : 0, read);
    return ag_flip(margin(how, ag_flip(part, axis), axis, width), axis);
}

static ag_tensor *zeros_along(ag_tensor *x, int axis, int64_t size) {
    ag_view view;
    ag_view_begin(&view, x);
    view.shape[axis] = size;
    return ag_constant_like(x, view.type, 0);
}

static ag_tensor *padded(padding how, ag_tensor *x, int axis, int64_t before, int64_t after) {
    if (how == ZEROS || !x->count)
        return ag_joined(AG_LIST(zeros_along(x, axis, before), x, zeros_along(x, axis, after)),
                         axis);
    ag_tensor *parts[3];
    int count = 0;
    if (before) parts[count++] = margin_before(how, x, axis, before);
    parts[count++] = x;
    if (after) parts[count++] = margin(how, x, axis, after);
    return ag_joined((ag_list){parts, count}, axis);
}

static ag_tensor *pad(padding how, ag_tensor *x, int64_t axis, int64_t before, int64_t after) {
    AG_HOLD_FOR_OP(x);
    const char *op = names[how];
    ag_list operands = AG_LIST(x);
    if (!ag_enter(op, operands) || !ag_check_axis(op, operands, x->rank, &axis)) return NULL;
    if (before < 0 || after < 0)
        return ag_error(x->ctx, AG_ERROR_ARGUMENT, op, operands,
                        "the widths %lld and %lld must not be negative", (long long)before,
                        (long long)after);
    if (how != ZEROS && x->shape[axis] == 0 && (before || after))
        return ag_error(x->ctx, AG_ERROR_SHAPE, op, operands,
                        "an empty axis has nothing to repeat");
    /* Margins that are too large for any tensor fail here, before their sizes are multiplied. */
    bool fits = how == ZEROS || zeros_along(x, (int)axis, ag_max64(before, after));
    return ag_blame(op, operands, fits ? padded(how, x, (int)axis, before, after) : NULL);
}

ag_tensor *ag_pad(ag_tensor *x, int axis, int64_t before, int64_t after) {
    return pad(ZEROS, x, axis, before, after);
}

ag_tensor *ag_pad_edge(ag_tensor *x, int axis, int64_t before, int64_t after) {
    return pad(EDGE, x, axis, before, after);
}

ag_tensor *ag_pad_reflect(ag_tensor *x, int axis, int64_t before, int64_t after) {
    return pad(REFLECT, x, axis, before, after);
}

ag_tensor *ag_pad_wrap(ag_tensor *x, int axis, int64_t before, int64_t after) {
    return pad(WRAP, x, axis, before, after);
}
