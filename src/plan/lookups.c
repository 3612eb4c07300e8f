#include "plan/lookups.h"

#include "kernels/index/lines.h"
#include "kernels/index/scatter_rows.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"

static int axis_of(const ag_step *step) { return step->type->rank + (int)step->attr.at[0]; }

static const ag_ref *add_vertex(ag_graph *graph, const ag_vertex *model, ag_type type) {
    const ag_vertex *v = ag_graph_add(graph, model, &type);
    return v ? ag_graph_whole(graph, v->out) : NULL;
}

/* Adds a call in the place of a step, whose operands its errors name. */
static const ag_ref *add_call(ag_graph *graph, const ag_op *op, const ag_step *step, ag_ints attr,
                              const ag_ref **in, int inputs, ag_type type) {
    ag_vertex model = {.kind = AG_CALL,
                       .op = op,
                       .attr = attr,
                       .operands = ag_describe_operands(graph->ctx, &graph->arena, step->in),
                       .in = in,
                       .inputs = inputs,
                       .outputs = 1};
    return add_vertex(graph, &model, type);
}

/* Each index once, checked and counted from the front, and then broadcast as it was. */
static const ag_ref *positions_of(ag_graph *graph, const ag_step *gather, const ag_ref *const *in) {
    const ag_ref *index = in[1];
    int64_t shape[AG_RANK_CAPACITY];
    ag_type distinct = {AG_I64, index->type.rank, shape};
    for (int d = 0; d < distinct.rank; d++) shape[d] = index->stride[d] ? index->type.shape[d] : 1;
    const ag_ref *operand[] = {
        in[0], ag_graph_ref(graph, index->buffer, distinct, index->stride, index->offset)};
    const ag_ref *dense =
        add_call(graph, &ag_positions_op, gather, gather->attr, operand, 2, distinct);
    return dense ? ag_graph_ref(graph, dense->buffer, index->type, dense->stride, 0) : NULL;
}

const ag_ref *ag_graph_lookup(ag_graph *graph, const ag_step *gather, const ag_ref *const *in) {
    static const ag_op lookup_op = {.name = "lookup"};
    const ag_ref *table = in[0];
    ag_type type = *gather->type;
    int axis = axis_of(gather), last = type.rank - 1;
    if (axis == last || type.shape[last] < AG_SHORTEST_ROW || table->stride[last] != 1 ||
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
    return add_vertex(graph, &model, type);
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
    if (wrapped + shift != period || period < ag_min64(2L * AG_SHORTEST_ROW, whole->count))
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
    return add_vertex(graph, &model, whole->type);
}

static const ag_vertex *sole_writer(const ag_ref *x) {
    return ag_ref_is_whole(x) ? x->buffer->writer : NULL;
}

/* A reshape may have made a copy, which has the same elements in the same order. */
static const ag_ref *before_copy(const ag_ref *x) {
    const ag_vertex *v = sole_writer(x);
    return v && v->op == &ag_cast_op && v->in[0]->type.dtype == x->type.dtype ? v->in[0] : x;
}

static bool has_rows(const ag_ref *x, int64_t width, int64_t step) {
    int last = x->type.rank - 1;
    return last > 0 && x->type.shape[last] == width && x->stride[last] == step;
}

/* Where each row of a view starts, as a constant. */
static const ag_ref *row_offsets(ag_graph *graph, const ag_ref *x) {
    int64_t rows = ag_product(x->type.shape, x->type.rank - 1);
    ag_tensor *offsets = ag_tensor_new(graph->ctx, (ag_type){AG_I64, 1, &rows});
    for (int64_t row = 0; offsets && row < rows; row++) {
        int64_t offset = 0, rest = row;
        for (int d = x->type.rank - 2; d >= 0; rest /= x->type.shape[d--])
            offset += rest % x->type.shape[d] * x->stride[d];
        ((int64_t *)offsets->data)[row] = offset;
    }
    return offsets ? ag_graph_constant(graph, offsets) : NULL;
}

/* If `x` repeats or looks up rows of this width, sets a table and a pick, and gives their step. */
static int64_t find_picked_rows(ag_graph *graph, const ag_ref *x, int64_t width,
                                const ag_ref **operand) {
    const ag_vertex *v = sole_writer(x = before_copy(x));
    bool looked_up = v && v->kind == AG_LOOKUP, moves = false, repeats = false;
    const ag_ref *table = operand[0] = looked_up ? v->in[0] : x;
    if (!has_rows(table, width, 1)) return 0;
    for (int d = 0; d < table->type.rank - 1; d++) {
        moves = moves || table->stride[d];
        repeats = repeats || (table->type.shape[d] > 1 && !table->stride[d]);
    }
    if (!looked_up) return repeats && (operand[1] = row_offsets(graph, x));
    ag_buffer *positions = v->in[1]->buffer;
    if (moves || positions->count * width != v->count) return 0;
    return (operand[1] = ag_graph_whole(graph, positions)) ? v->attr.at[0] : 0;
}

/* The first column of a view, in dense memory. */
static const ag_ref *row_weights(ag_graph *graph, const ag_ref *x) {
    ag_type column = {x->type.dtype, x->type.rank - 1, x->type.shape};
    const ag_ref *weights = ag_graph_ref(graph, x->buffer, column, x->stride, x->offset);
    return weights && ag_ref_is_dense(weights) ? weights : ag_graph_copy(graph, weights);
}

const ag_ref *ag_graph_scatter_rows(ag_graph *graph, const ag_step *scatter,
                                    const ag_ref *const *in) {
    ag_type type = *scatter->type;
    if (!ag_suits_scatter_rows(&(ag_array){.type = in[1]->type, .stride = in[1]->stride},
                               axis_of(scatter), type))
        return NULL;
    const ag_ref *operand[5] = {in[0], in[1]}, *source = before_copy(in[2]);
    const ag_vertex *v = sole_writer(source);
    bool chain = v && v->op == &ag_binary_ops[AG_RULE_chain];
    bool weighted =
        (chain || (v && v->op == &ag_binary_ops[AG_RULE_mul])) && ag_is_real_float(type.dtype);
    int64_t width = type.shape[type.rank - 1],
            step = weighted ? 0 : find_picked_rows(graph, source, width, operand + 2);
    for (int k = 0; weighted && !step && k < 2; k++)
        if (has_rows(v->in[k], width, 0) &&
            (step = find_picked_rows(graph, v->in[!k], width, operand + 2)))
            operand[4] = row_weights(graph, v->in[k]);
    if (!step) return NULL;
    return add_call(graph, &ag_scatter_rows_op, scatter,
                    AG_INTS(scatter->attr.at[0], scatter->attr.at[1], step, chain), operand,
                    4 + weighted, type);
}
