/* The ways in which one step of a plan can be cut into slabs; see pipeline.h. */
#include "kernels/capacity.h"
#include "ops/indexing.h"
#include "plan/pipeline/pipeline.h"

/* With fewer rows, a product spends too long fetching the matrix that all slabs share. */
#define FEWEST_PRODUCT_ROWS 96
/* Beside a larger one, the ops around the product cost next to nothing. */
#define LARGEST_SHARED_MATRIX (1 << 20)
/* A total must be this many times smaller than what is summed. */
#define LEAST_SHRINKING 4
/* A convolution starts anew on each group of channels, so a slab needs this much of each. */
#define FEWEST_IN_GROUP 1024
/* In the widest vector. */
#define MOST_LANES 16
/* A guess, for each element that it reads or writes. */
#define WORK_OF_A_KERNEL 8

static ag_split *new_split(ag_graph *graph, int64_t extent, int most_touches) {
    ag_split *split = ag_graph_take(graph, sizeof *split);
    ag_touch *touch = ag_graph_take(graph, sizeof *touch * (size_t)most_touches);
    if (!split || !touch) return NULL;
    *split = (ag_split){extent, touch, .most_slabs = extent};
    return split;
}

static void add_touch(ag_split *split, const ag_vertex *v, ag_role role, const ag_ref *view,
                      int axis) {
    ag_touch *touch = &split->touch[split->touches++];
    *touch = (ag_touch){v, view->buffer, role, .view = view, .axis = axis};
    touch->extent = axis < 0 ? split->extent : view->type.shape[axis];
    touch->lowest = touch->highest = view->offset;
    for (int d = 0; d < view->type.rank; d++) {
        int64_t span = view->stride[d] * (view->type.shape[d] - 1);
        if (d == axis)
            touch->stride = view->stride[d];
        else
            *(span < 0 ? &touch->lowest : &touch->highest) += span;
    }
}

bool ag_stays_in_rows(const ag_touch *touch, int64_t rows) {
    int64_t indices = touch->extent / rows, width = touch->stride * indices;
    return touch->role != AG_READS_ANY_ROW && width * rows == touch->buffer->count &&
           touch->lowest >= 0 && touch->highest + width - touch->stride < width;
}

/* A view that `v` walks through over its domain. Gives its stride on the loop's first axis. */
static int64_t add_loop_touch(ag_split *split, const ag_vertex *v, ag_role role, ag_ref view) {
    int64_t shape[AG_RANK_CAPACITY], stride[AG_RANK_CAPACITY];
    ag_type loop = {view.type.dtype, ag_space_shape(&v->group->space, shape), shape};
    ag_space_strides(&v->group->space, v, view.type, view.stride, stride);
    if (role == AG_WRITES && v->kind == AG_REDUCE && !stride[0]) role = AG_TOTALS;
    add_touch(split, v, role, &(ag_ref){view.buffer, loop, stride, view.offset}, 0);
    split->touch[split->touches - 1].view = NULL;
    return stride[0];
}

/* Each slab has a total of its own, in the type of the result. A product could overflow there. */
static bool add_fold(ag_split *split, const ag_vertex *v) {
    int64_t stride[AG_RANK_CAPACITY];
    ag_result_strides(v, stride);
    if (add_loop_touch(split, v, AG_WRITES, (ag_ref){v->out, v->domain, stride, 0})) return true;
    split->most_slabs = ag_min64(split->most_slabs, v->count / v->out->count / LEAST_SHRINKING);
    return v->op->rule != AG_PROD && ag_is_real_float(v->out->type.dtype);
}

/* The pieces must lie side by side, each with all of the first axis. */
static bool add_pieces(ag_split *split, const ag_vertex *v) {
    int axis = ag_first_long_axis(v->domain);
    for (int k = 0; k < v->inputs; k++) {
        if (v->attr.at[0] || ag_start_of_piece(v, k)[axis] ||
            v->in[k]->type.shape[axis] != v->domain.shape[axis])
            return false;
        add_touch(split, v, AG_READS, v->in[k], axis);
    }
    split->extent = ag_common_divisor(split->extent, v->domain.shape[axis]);
    return true;
}

static bool add_loop_vertex(ag_split *split, const ag_vertex *v) {
    if (v->kind == AG_PIECES ? !add_pieces(split, v)
                             : !ag_reads_in_order(v) && v->kind != AG_LOOKUP)
        return false;
    for (int k = 0; k < v->inputs && v->kind != AG_PIECES; k++) {
        const ag_vertex *writer = v->in[k]->buffer->writer;
        ag_role role = v->kind == AG_LOOKUP && k == 0 ? AG_READS_ANY_ROW : AG_READS;
        if (!writer || writer->group != v->group) add_loop_touch(split, v, role, *v->in[k]);
    }
    split->work += v->count;
    if (v->kind == AG_PLACE) return add_loop_touch(split, v, AG_WRITES, *v->place.target);
    if (v->kind == AG_REDUCE) return add_fold(split, v);
    for (int k = 0; k < v->outputs; k++) add_loop_touch(split, v, AG_WRITES, *v->out[k].whole);
    return true;
}

static ag_split *split_loop(ag_graph *graph, const ag_group *group) {
    if (group->space.row == group->space.count) return NULL;
    int64_t shape[AG_RANK_CAPACITY];
    int touches = 0;
    ag_space_shape(&group->space, shape);
    for (int i = 0; i < group->vertices; i++)
        touches += group->vertex[i]->inputs + group->vertex[i]->outputs;
    ag_split *split = new_split(graph, shape[0], touches);
    for (int i = 0; split && i < group->vertices; i++)
        if (!add_loop_vertex(split, group->vertex[i])) return NULL;
    return split;
}

/* A batch of matrices as one with all their rows, or NULL if those are not evenly spaced. */
static const ag_ref *stacked_rows(ag_graph *graph, const ag_ref *x) {
    int last = x->type.rank - 1;
    int64_t rows = 1, stride = 0;
    for (int d = last - 1; d >= 0; rows *= x->type.shape[d--]) {
        if (rows == 1) stride = x->stride[d];
        if (x->type.shape[d] > 1 && x->stride[d] != stride * rows) return NULL;
    }
    ag_type type = {x->type.dtype, 2, (int64_t[]){rows, x->type.shape[last]}};
    return ag_graph_ref(graph, x->buffer, type, (int64_t[]){stride, x->stride[last]}, x->offset);
}

static ag_split *new_product_split(ag_graph *graph, const ag_vertex *v, int64_t extent) {
    ag_type a = v->in[0]->type;
    ag_split *split = new_split(graph, extent, 3);
    double multiply_adds = (double)v->out->count * (double)a.shape[a.rank - 1];
    if (split) split->work = ag_work_of_flops(multiply_adds, a.dtype);
    return split;
}

/* Each slab passes over a whole operand, for its share of so many rows or columns of the result. */
static void share_operand(ag_split *split, ag_type operand, int64_t lines) {
    split->shared_bytes = ag_bytes_of(operand);
    split->most_slabs = split->shared_bytes > LARGEST_SHARED_MATRIX
                            ? 0
                            : ag_min64(split->extent, lines / FEWEST_PRODUCT_ROWS);
}

static ag_split *split_batch(ag_graph *graph, const ag_vertex *v) {
    ag_type result = v->out->type;
    int axis = ag_first_long_axis(result);
    ag_split *split =
        axis < result.rank - 2 ? new_product_split(graph, v, result.shape[axis]) : NULL;
    if (!split) return NULL;
    for (int k = 0; k < 2; k++) {
        bool moves = v->in[k]->stride[axis];
        add_touch(split, v, AG_READS, v->in[k], v->in[k]->type.shape[axis] > 1 ? axis : -1);
        if (!moves)
            share_operand(split, v->in[k]->type, split->extent * result.shape[result.rank - 1 - k]);
    }
    add_touch(split, v, AG_WRITES, v->out->whole, axis);
    return split;
}

/* A product with one right matrix is cut along its rows or along its inner axis, the longer first.
 * Any other is cut along its batch. */
static ag_split *split_product(ag_graph *graph, const ag_vertex *v, int way) {
    ag_type right = v->in[1]->type;
    if (!ag_is_real_float(right.dtype)) return NULL;
    const ag_ref *a =
        ag_product(right.shape, right.rank - 2) == 1 ? stacked_rows(graph, v->in[0]) : NULL;
    if (!a) return way ? NULL : split_batch(graph, v);
    const ag_ref *b = stacked_rows(graph, v->in[1]), *c = stacked_rows(graph, v->out->whole);
    bool inner = (a->type.shape[1] > a->type.shape[0]) != way;
    ag_split *split = b && c && way < 2 ? new_product_split(graph, v, a->type.shape[inner]) : NULL;
    if (!split) return NULL;
    add_touch(split, v, AG_READS, a, inner);
    add_touch(split, v, AG_READS, b, inner ? 0 : -1);
    add_touch(split, v, inner ? AG_TOTALS : AG_WRITES, c, inner ? -1 : 0);
    share_operand(split, (inner ? c : b)->type, split->extent);
    return split;
}

/* Whether each index along the first axis adds one contiguous row to a much smaller table. */
static bool sums_rows(const ag_vertex *scatter, int axis) {
    const ag_ref *index = scatter->in[1], *source = scatter->in[2];
    int64_t width = 1;
    for (int d = index->type.rank - 1; d > axis; width *= index->type.shape[d--])
        if (index->type.shape[d] > 1 && (index->stride[d] || source->stride[d] != width))
            return false;
    return ag_is_real_float(source->type.dtype) &&
           scatter->out->count * LEAST_SHRINKING <= ag_elements(source->type);
}

/* Gathers and scatters are cut along the first axis of their indices. */
static ag_split *split_indexing(ag_graph *graph, const ag_vertex *v) {
    ag_type indices = v->in[1]->type;
    int axis = ag_first_long_axis(indices);
    bool along_table = axis == indices.rank + v->attr.at[0];
    if (along_table && v->op == &ag_scatter_in_place_op) return NULL;
    bool sums = along_table && v->op->family == AG_SCATTER;
    ag_split *split =
        sums && !sums_rows(v, axis) ? NULL : new_split(graph, indices.shape[axis], v->inputs + 1);
    if (!split) return NULL;
    split->work = ag_elements(indices);
    add_touch(split, v, sums ? AG_READS_AT_END : AG_READS, v->in[0], along_table ? -1 : axis);
    for (int k = 1; k < v->inputs; k++) add_touch(split, v, AG_READS, v->in[k], axis);
    add_touch(split, v, sums ? AG_TOTALS : AG_WRITES, v->out->whole, sums ? -1 : axis);
    return split;
}

/* The most slabs of a batch that share a kernel, whose first axis is its groups. */
static int64_t most_slabs_sharing(ag_type batch, ag_type kernel) {
    int64_t least =
        ag_max64(LEAST_SHRINKING * ag_elements(kernel), FEWEST_IN_GROUP * kernel.shape[0]);
    return ag_elements(batch) / least;
}

/* Any other call is cut along the batch that its op declares. */
static ag_split *split_declared_batch(ag_graph *graph, const ag_vertex *v) {
    const ag_op *op = v->op;
    ag_type batch = ag_operand_of(v, op->unbatched >> v->inputs & 1 ? 0 : v->inputs)->type;
    int axis = ag_first_long_axis(batch), axes = op->batch_axes(batch.rank, v->attr);
    ag_split *split =
        axis < axes ? new_split(graph, batch.shape[axis], v->inputs + v->outputs) : NULL;
    if (!split) return NULL;
    /* A kernel on lines may keep one in each lane. */
    if (axes + 1 == batch.rank) split->most_slabs = ag_product(batch.shape, axes) / MOST_LANES;
    for (int k = 0; k < v->inputs + v->outputs; k++) {
        const ag_ref *x = ag_operand_of(v, k);
        bool shared = op->unbatched >> k & 1, moves = !shared && x->type.shape[axis] > 1;
        ag_role of_result = shared ? AG_TOTALS : AG_WRITES;
        add_touch(split, v, k < v->inputs ? AG_READS : of_result, x, moves ? axis : -1);
        split->work += WORK_OF_A_KERNEL * ag_elements(x->type);
        if (shared)
            split->most_slabs = ag_min64(split->most_slabs, most_slabs_sharing(batch, x->type));
    }
    return split;
}

ag_split *ag_split_of(ag_graph *graph, const ag_group *group, int way) {
    const ag_vertex *v = group->vertex[0];
    if (group->space.count) return way ? NULL : split_loop(graph, group);
    for (int k = 0; k < v->inputs + v->outputs; k++)
        if (!ag_elements(ag_operand_of(v, k)->type)) return NULL;
    if (v->op->family == AG_PRODUCT) return split_product(graph, v, way);
    if (way) return NULL;
    if (v->op->family == AG_GATHER || v->op->family == AG_SCATTER ||
        v->op == &ag_scatter_in_place_op)
        return split_indexing(graph, v);
    return v->op->batch_axes ? split_declared_batch(graph, v) : NULL;
}
