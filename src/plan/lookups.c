#include "plan/lookups.h"

#include "ops/elementwise.h"
#include "ops/indexing.h"

/* Shorter rows are better moved many at a time, by a step of their own. */
#define SHORTEST_ROW 8

static int axis_of(const ag_step *step) { return step->type->rank + (int)step->attr.at[0]; }

/* Each index once, checked and counted from the front, and then broadcast as it was. */
static const ag_ref *positions_of(ag_graph *graph, const ag_step *gather, const ag_ref *const *in) {
    const ag_ref *index = in[1];
    int64_t shape[AG_RANK_CAPACITY], stride[AG_RANK_CAPACITY];
    ag_type distinct = {AG_I64, index->type.rank, shape};
    for (int d = 0; d < distinct.rank; d++) shape[d] = index->stride[d] ? index->type.shape[d] : 1;
    const ag_ref *operand[] = {
        in[0], ag_graph_ref(graph, index->buffer, distinct, index->stride, index->offset)};
    ag_vertex model = {.kind = AG_CALL,
                       .op = &ag_positions_op,
                       .attr = gather->attr,
                       .operands = ag_describe_operands(graph->ctx, &graph->arena, gather->in),
                       .in = operand,
                       .inputs = 2,
                       .outputs = 1};
    const ag_vertex *v = ag_graph_add(graph, &model, &distinct);
    ag_row_major_strides(distinct, stride);
    for (int d = 0; d < distinct.rank; d++)
        if (shape[d] == 1) stride[d] = 0;
    return v ? ag_graph_ref(graph, v->out, index->type, stride, 0) : NULL;
}

const ag_ref *ag_graph_lookup(ag_graph *graph, const ag_step *gather, const ag_ref *const *in) {
    static const ag_op lookup_op = {.name = "lookup"};
    const ag_ref *table = in[0];
    ag_type type = *gather->type;
    int axis = axis_of(gather), last = type.rank - 1;
    if (axis == last || type.shape[last] < SHORTEST_ROW || table->stride[last] != 1 ||
        in[1]->stride[last] != 0 || table->stride[axis] == 0)
        return NULL;
    int64_t stride[AG_RANK_CAPACITY];
    for (int d = 0; d <= last; d++) stride[d] = d == axis ? 0 : table->stride[d];
    const ag_ref *operand[] = {ag_graph_ref(graph, table->buffer, type, stride, table->offset),
                               positions_of(graph, gather, in)};
    ag_vertex model = {.kind = AG_LOOKUP,
                       .op = &lookup_op,
                       .attr = {&table->stride[axis], 1},
                       .in = operand,
                       .inputs = 2,
                       .outputs = 1};
    const ag_vertex *v = ag_graph_add(graph, &model, &type);
    return v ? ag_graph_whole(graph, v->out) : NULL;
}

static bool moves_in_order(const ag_ref *part, const ag_ref *target) {
    for (int d = 0; d < part->type.rank; d++)
        if (part->stride[d] != target->stride[d] || part->stride[d] < 0) return false;
    return true;
}

const ag_ref *ag_graph_roll(ag_graph *graph, const ag_ref *const *part,
                            const ag_ref *const *target) {
    static const ag_op roll_op = {.name = "roll"};
    int head = target[0]->offset != 0, tail = !head;
    if (part[0]->buffer != part[1]->buffer || !moves_in_order(part[0], target[0]) ||
        !moves_in_order(part[1], target[1]))
        return NULL;
    const ag_buffer *whole = target[0]->buffer;
    int64_t wrapped = target[tail]->offset, shift = part[head]->offset - part[tail]->offset;
    int64_t period = whole->count / (ag_elements(part[head]->type) / wrapped);
    if (wrapped + shift != period || period < ag_min64(2L * SHORTEST_ROW, whole->count))
        return NULL;
    int64_t stride[AG_RANK_CAPACITY];
    ag_row_major_strides(whole->type, stride);
    const ag_ref *x = ag_graph_ref(graph, part[0]->buffer, whole->type, stride, part[tail]->offset);
    ag_vertex model = {.kind = AG_ROLL,
                       .op = &roll_op,
                       .attr = AG_INTS(period, shift),
                       .in = &x,
                       .inputs = 1,
                       .outputs = 1};
    const ag_vertex *v = ag_graph_add(graph, &model, &whole->type);
    return v ? ag_graph_whole(graph, v->out) : NULL;
}

const ag_ref *ag_without_repeats(ag_graph *graph, const ag_step *scatter, const ag_ref *source) {
    const ag_vertex *copy = source->buffer->writer;
    if (!ag_ref_is_whole(source) || copy->op != &ag_cast_op ||
        copy->in[0]->type.dtype != source->type.dtype)
        return source;
    const ag_ref *x = copy->in[0];
    int axis = axis_of(scatter), rank = source->type.rank, repeated = x->type.rank - 1;
    int64_t slice = ag_product(source->type.shape + axis + 1, rank - axis - 1), inner = 1;
    while (repeated > 0 && (inner < slice || x->type.shape[repeated] == 1))
        inner *= x->type.shape[repeated--];
    int64_t repeats = x->type.shape[repeated], shape[AG_RANK_CAPACITY], stride[AG_RANK_CAPACITY];
    if (inner != slice || x->stride[repeated] || source->type.shape[axis] % repeats) return source;

    for (int d = 0; d < x->type.rank; d++) shape[d] = d == repeated ? 1 : x->type.shape[d];
    ag_type type = {x->type.dtype, x->type.rank, shape};
    const ag_ref *once = ag_graph_ref(graph, x->buffer, type, x->stride, x->offset);
    if (once && !ag_is_row_major(&(ag_array){.type = type, .stride = once->stride}))
        once = ag_graph_copy(graph, once);
    type.rank = rank;
    for (int d = 0; d < rank; d++) shape[d] = source->type.shape[d] / (d == axis ? repeats : 1);
    ag_row_major_strides(type, stride);
    return once ? ag_graph_ref(graph, once->buffer, type, stride, once->offset) : NULL;
}
