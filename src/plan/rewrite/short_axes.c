/* A short axis of large tensors, such as x, y and z, becomes that many separate tensors.
 *
 * With p of shape [n, 3], the squared distances sum(square(p[i] - p[j])) are a loop over [n, n, 3]
 * that moves three elements at a time. Split, they are dx^2 + dy^2 + dz^2, a loop over [n, n] with
 * long rows, which the ops after the sum can join too.
 *
 * Ops that read each other index for index form a region, which is split as a whole or not at all.
 * Each result is replaced by a stack of its components. The region reads the components, so the
 * stack is dropped unless something else needs it. */
#include "ops/reduce_ops.h"
#include "plan/rewrite/blocks.h"
#include "plan/rewrite/rewrite.h"
#include "plan/rewrite/rules.h"

/* Splitting an axis of 8 made some programs slower, and none much faster. */
#define LONGEST_SHORT_AXIS 4
#define FEWEST_ELEMENTS 2048

/* The note of a member's first result. Regions merge as in union-find. */
typedef struct region {
    struct region *merged_into;
    int axis;
    int gain; /* the accesses that a split makes contiguous, less those that it makes strided */
} region;

static region *root_of(region *r) {
    for (; r->merged_into; r = r->merged_into)
        if (r->merged_into->merged_into) r->merged_into = r->merged_into->merged_into;
    return r;
}

static bool reduces_along(const ag_vertex *v, int axis) {
    return v->kind == AG_REDUCE && ag_reduces(ag_reduced_axes(v), v->domain.rank, axis);
}

int ag_short_axis_of(const ag_vertex *v) {
    bool splits = v->kind == AG_MAP || ag_reduces_in_parts(v);
    if (!splits || v->count < FEWEST_ELEMENTS) return -1;
    int axis = v->domain.rank - 1;
    while (v->domain.shape[axis] == 1) axis--;
    return v->domain.shape[axis] <= LONGEST_SHORT_AXIS ? axis : -1;
}

/* What splitting gains on an input from outside the region. One that is the same all along the
 * outermost axis is laid out once for all tiles, either way. */
static int gain_of_reading(const ag_ref *x, int loss) {
    int outermost = 0;
    while (x->type.shape[outermost] == 1) outermost++;
    return !x->stride[outermost] ? 0 : ag_ref_is_dense(x) ? -loss : 1;
}

/* Readers come first, and each has taken its reads of a buffer off that buffer's count. */
static void survey(ag_graph *graph, ag_vertex *v) {
    int axis = ag_short_axis_of(v);
    if (axis < 0) return;
    region *own = v->out->note ? v->out->note : ag_graph_take(graph, sizeof *own);
    if (!(v->out->note = own)) return;
    region *all = root_of(own);
    all->axis = axis;
    /* Dense memory is walked once for each component. */
    int loss = (int)v->domain.shape[axis] - 1;
    if (v->kind == AG_REDUCE)
        all->gain += ag_reduced_count(v->domain, ag_reduced_axes(v)) < v->count;
    for (int k = 0; v->kind == AG_MAP && k < v->outputs; k++)
        all->gain -= v->out[k].readers ? loss : 0;
    for (int k = 0; k < v->inputs; k++) {
        const ag_vertex *writer = ag_map_behind(v->in[k]);
        if (!writer) {
            all->gain += gain_of_reading(v->in[k], loss);
            continue;
        }
        v->in[k]->buffer->readers--;
        region *other = writer->out->note ? root_of(writer->out->note) : (writer->out->note = all);
        if (other == all) continue;
        all->gain += other->gain;
        other->merged_into = all;
    }
}

/* A strided view that is read many times over is first copied to contiguous memory. */
static const ag_ref *packed(ag_graph *graph, const ag_ref *x) {
    if (!x) return NULL;
    int64_t shape[AG_RANK_CAPACITY], innermost = 0;
    for (int d = 0; d < x->type.rank; d++) {
        shape[d] = x->stride[d] ? x->type.shape[d] : 1;
        if (x->type.shape[d] > 1) innermost = x->stride[d];
    }
    ag_type distinct = {x->type.dtype, x->type.rank, shape};
    if (innermost == 0 || innermost == 1 || ag_same_shape(distinct, x->type)) return x;
    return ag_graph_broadcast(graph, ag_graph_copy(graph, ag_graph_broadcast(graph, x, distinct)),
                              x->type);
}

/* The note of a stack that this pass has made. */
static char is_stack;

static const ag_ref *component_of(ag_graph *graph, const ag_ref *x, int axis, int index) {
    if (x->buffer->note == &is_stack && ag_same_ref(x, x->buffer->whole) &&
        x->type.shape[axis] == x->buffer->writer->inputs &&
        x->buffer->writer->in[0]->type.shape[axis] == 1)
        return x->buffer->writer->in[index];
    return packed(graph, ag_graph_narrow(graph, x, axis, index, 1));
}

static const ag_ref *stack(ag_graph *graph, const ag_ref **component, int count, int axis) {
    if (graph->ctx->status || !component[0]) return NULL;
    ag_block block[LONGEST_SHORT_AXIS];
    ag_box all = ag_box_of(component[0]->type);
    for (int k = 0; k < count; k++) {
        all.end[axis] = k + 1;
        block[k] = (ag_block){component[k], all};
        block[k].box.start[axis] = k;
    }
    int64_t shape[AG_RANK_CAPACITY];
    const ag_ref *whole =
        ag_graph_assemble(graph, block, count, true, ag_box_type(&all, component[0]->type, shape));
    if (whole) whole->buffer->note = &is_stack;
    return whole;
}

static bool split_map(ag_graph *graph, ag_vertex *v, int axis, int length) {
    const ag_ref *result[AG_COMPILED_ORDER + 1][LONGEST_SHORT_AXIS] = {0};
    for (int index = 0; index < length; index++) {
        const ag_ref *in[AG_MOST_MAP_INPUTS] = {0};
        for (int k = 0; k < v->inputs; k++) in[k] = component_of(graph, v->in[k], axis, index);
        const ag_vertex *part = ag_graph_map_again(graph, v, in);
        if (!part) return false;
        for (int k = 0; k < v->outputs; k++) result[k][index] = part->out[k].whole;
    }
    for (int k = 0; k < v->outputs; k++)
        if (v->out[k].live) ag_replace(&v->out[k], stack(graph, result[k], length, axis));
    return true;
}

static bool split_reduction(ag_graph *graph, ag_vertex *v, int axis, int length) {
    ag_reduction how = v->op->rule;
    uint32_t mask = ag_reduced_axes(v);
    const ag_ref *part[LONGEST_SHORT_AXIS] = {0};
    for (int k = 0; k < length; k++) part[k] = component_of(graph, v->in[0], axis, k);
    if (reduces_along(v, axis)) {
        const ag_ref *total = part[0];
        for (int k = 1; k < length; k++) total = ag_graph_combine(graph, how, total, part[k]);
        return ag_replace(v->out, ag_graph_reduce_keeping(graph, how, total, mask));
    }
    for (int k = 0; k < length; k++) part[k] = ag_graph_reduce_keeping(graph, how, part[k], mask);
    return ag_replace(v->out, stack(graph, part, length, axis));
}

static bool split(ag_graph *graph, ag_vertex *v) {
    const region *all = v->out->note ? root_of(v->out->note) : NULL;
    if (!all || all->gain <= 0) return false;
    int length = (int)v->domain.shape[all->axis];
    return (v->kind == AG_MAP ? split_map : split_reduction)(graph, v, all->axis, length);
}

bool ag_split_short_axes(ag_graph *graph) {
    if (!ag_survey_and_rewrite(graph, survey, split)) return false;
    /* The survey has counted readers down. */
    ag_graph_prune(graph);
    return true;
}
