/* Defines the primitive views of view_ops.h, with their pullbacks and batching rules. */
#include "ops/view_ops.h"

static bool map_view(const ag_step *step, const int64_t *in_stride, int64_t *stride,
                     int64_t *offset) {
    *offset = ag_map_strides(ag_map_of(step->attr), step->attr.count / 3, in_stride, step->type[0],
                             stride);
    return true;
}

void ag_batched_map(const ag_axis_map *map, int source_rank, ag_axis_map *batched) {
    batched[0] = (ag_axis_map){0, 0, 1};
    for (int s = 0; s < source_rank; s++) {
        batched[s + 1] = map[s];
        if (map[s].axis >= 0) batched[s + 1].axis++;
    }
}

static void batch_view(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out) {
    int64_t shape[AG_RANK_CAPACITY];
    ag_axis_map map[AG_RANK_CAPACITY];
    int rank = step->attr.count / 3;
    (void)batched;
    ag_batched_map(ag_map_of(step->attr), rank, map);
    out[0] = ag_apply(step->op, step->in, ag_batched_type(step->type[0], size, shape),
                      ag_map_words(map, rank + 1));
}

/* Sums over the broadcast axes, then undoes the rearrangement. */
static void pull_whole(const ag_pull *p, ag_tensor **gradient) {
    const ag_axis_map *map = ag_map_of(p->step.attr);
    ag_type source = p->in_type[0], viewed = p->step.type[0];
    int64_t kept[AG_RANK_CAPACITY];
    ag_view inverse;
    inverse.type = source;
    for (int d = 0; d < viewed.rank; d++) {
        kept[d] = 1;
        inverse.map[d] = (ag_axis_map){-1, 0, 0};
    }
    for (int s = 0; s < source.rank; s++) {
        if (map[s].axis < 0) continue;
        kept[map[s].axis] = source.shape[s];
        inverse.map[map[s].axis] = (ag_axis_map){s, map[s].start, map[s].step};
    }
    inverse.x = ag_sum_to(p->cotangent[0], (ag_type){viewed.dtype, viewed.rank, kept});
    gradient[0] = ag_view_all(&inverse);
}

static const ag_op whole_op = {.name = "view",
                               .view = map_view,
                               .push = ag_linear_push,
                               .pull = pull_whole,
                               .batch = batch_view};

static const ag_op part_op = {.name = "slice",
                              .view = map_view,
                              .push = ag_linear_push,
                              .pull_sparse = ag_assemble_sparse,
                              .batch = batch_view};

void ag_view_begin(ag_view *view, ag_tensor *x) {
    view->x = x;
    view->type = (ag_type){x->dtype, x->rank, view->shape};
    for (int d = 0; d < x->rank; d++) {
        view->shape[d] = x->shape[d];
        view->map[d] = (ag_axis_map){d, 0, 1};
    }
}

void ag_view_drop_axis(ag_view *view, int axis, int64_t index) {
    view->map[axis] = (ag_axis_map){-1, index, 0};
    view->type.rank--;
    for (int d = axis; d < view->type.rank; d++) {
        view->shape[d] = view->shape[d + 1];
        view->map[d + 1].axis = d;
    }
}

static ag_tensor *apply_view(const ag_op *op, const ag_view *view) {
    if (!view->x) return NULL;
    return ag_apply(op, AG_LIST(view->x), view->type, ag_map_words(view->map, view->x->rank));
}

ag_tensor *ag_view_all(const ag_view *view) { return apply_view(&whole_op, view); }
ag_tensor *ag_view_part(const ag_view *view) { return apply_view(&part_op, view); }

ag_tensor *ag_narrowed(ag_tensor *x, int axis, int64_t start, int64_t length) {
    if (!x || length == x->shape[axis]) return x;
    ag_view view;
    ag_view_begin(&view, x);
    view.shape[axis] = length;
    view.map[axis].start = start;
    return ag_view_part(&view);
}

ag_tensor *ag_broadcast(ag_tensor *x, ag_type type) {
    if (!x || ag_same_shape(x->type, type)) return x;
    ag_view view;
    view.x = x;
    view.type = ag_retyped(type, x->dtype);
    for (int s = 0, d = type.rank - x->rank; s < x->rank; s++, d++)
        view.map[s] =
            x->shape[s] == type.shape[d] ? (ag_axis_map){d, 0, 1} : (ag_axis_map){-1, 0, 0};
    return ag_view_all(&view);
}

ag_tensor *ag_insert_axes(ag_tensor *x, int axis, int count) {
    if (!x || count == 0) return x;
    ag_view view;
    ag_view_begin(&view, x);
    view.type.rank += count;
    for (int d = 0; d < count; d++) view.shape[axis + d] = 1;
    for (int s = axis; s < x->rank; s++) {
        view.shape[s + count] = x->shape[s];
        view.map[s].axis += count;
    }
    return ag_view_all(&view);
}

ag_tensor *ag_move_axis(ag_tensor *x, int from, int to) {
    if (!x || from == to) return x;
    ag_view view;
    ag_view_begin(&view, x);
    for (int s = 0; s < x->rank; s++) {
        int others_before = s - (s > from);
        view.map[s].axis = s == from ? to : others_before + (others_before >= to);
        view.shape[view.map[s].axis] = x->shape[s];
    }
    return ag_view_all(&view);
}

/* Walks both shapes from the end. A new axis may span old ones only if those are contiguous. */
static bool reshape_view(const ag_step *step, const int64_t *in_stride, int64_t *stride,
                         int64_t *offset) {
    const ag_tensor *x = step->in.at[0];
    ag_type type = step->type[0];
    *offset = 0;
    ag_row_major_strides(type, stride);
    int64_t left = 1, unit = 1; /* what remains of the current run of old axes, and its stride */
    for (int d = type.rank - 1, s = x->rank - 1; d >= 0 && x->count > 1; d--) {
        for (; left % type.shape[d]; s--) {
            if (x->shape[s] == 1) continue;
            if (left == 1) unit = in_stride[s];
            if (in_stride[s] != unit * left) return false;
            left *= x->shape[s];
        }
        stride[d] = unit;
        unit *= type.shape[d];
        left /= type.shape[d];
    }
    return true;
}

static void pull_reshape(const ag_pull *p, ag_tensor **gradient) {
    gradient[0] = ag_reshaped(p->cotangent[0], p->in_type[0]);
}

ag_tensor *ag_reshaped(ag_tensor *x, ag_type type) {
    static const ag_op op = {.name = "reshape",
                             .view = reshape_view,
                             .push = ag_linear_push,
                             .pull = pull_reshape,
                             .batch = ag_batch_leading};
    if (!x || ag_same_shape(x->type, type)) return x;
    return ag_apply(&op, AG_LIST(x), ag_retyped(type, x->dtype), AG_NO_ATTR);
}
