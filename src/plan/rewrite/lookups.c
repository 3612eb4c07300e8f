/* Gathers inside a loop, and scatters of whole rows, as in a mesh or in an embedding and its
 * gradient, without a copy of all that they move. */
#include "kernels/index/lines.h"
#include "kernels/index/scatter_rows.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "plan/rewrite/rules.h"

static int axis_of(const ag_vertex *v) { return v->out->type.rank + (int)v->attr.at[0]; }

/* The index without its repeats. */
static const ag_ref *distinct_indices(ag_graph *graph, const ag_ref *index) {
    int64_t shape[AG_RANK_CAPACITY];
    for (int d = 0; d < index->type.rank; d++)
        shape[d] = index->stride[d] ? index->type.shape[d] : 1;
    return ag_graph_broadcast(graph, index, (ag_type){AG_I64, index->type.rank, shape});
}

/* Whether the indices are constants that a call need not check, or count from the front. */
static bool are_known_positions(const ag_ref *distinct, int64_t range) {
    const ag_buffer *buffer = distinct->buffer;
    if (buffer->origin != AG_FROM_CONSTANT || !ag_ref_is_dense(distinct)) return false;
    for (int64_t k = 0, count = ag_elements(distinct->type); k < count; k++)
        if (((const uint64_t *)buffer->data)[distinct->offset + k] >= (uint64_t)range) return false;
    return true;
}

/* Each index once, checked and counted from the front, and then broadcast as it was. */
static const ag_ref *positions_of(ag_graph *graph, const ag_vertex *gather,
                                  const ag_ref *distinct) {
    ag_vertex check = *gather;
    check.op = &ag_positions_op;
    check.in = (const ag_ref *[]){gather->in[0], distinct};
    return ag_graph_broadcast(graph, ag_graph_value(graph, check, distinct->type),
                              gather->in[1]->type);
}

/* Indices that are not constant need a pass that checks them, which only long rows pay for. For
 * shorter ones, a call gathers as it checks. If the rows are all alike, as those of the gradient of
 * a sum are, that check is all that is left. */
bool ag_gather_in_loop(ag_graph *graph, ag_vertex *gather) {
    static const ag_op lookup_op = {.name = "lookup"};
    const ag_ref *table = gather->in[0], *index = gather->in[1];
    ag_type type = gather->out->type;
    int axis = axis_of(gather), last = type.rank - 1;
    bool long_rows = axis < last && type.shape[last] >= AG_SHORTEST_ROW &&
                     table->stride[last] == 1 && index->stride[last] == 0;
    bool rows_alike = !table->stride[axis];
    const ag_ref *distinct = distinct_indices(graph, index);
    bool known = distinct && are_known_positions(distinct, table->type.shape[axis]);
    if (!distinct || !(known || long_rows || rows_alike)) return false;
    const ag_ref *positions = known ? index : positions_of(graph, gather, distinct);
    int64_t stride[AG_RANK_CAPACITY];
    for (int d = 0; d <= last; d++) stride[d] = d == axis ? 0 : table->stride[d];
    const ag_ref *first_row = ag_graph_ref(graph, table->buffer, type, stride, table->offset);
    if (rows_alike) return ag_replace(gather->out, first_row);
    ag_vertex model = {.kind = AG_LOOKUP,
                       .op = &lookup_op,
                       .attr = {&table->stride[axis], 1},
                       .in = (const ag_ref *[]){first_row, positions},
                       .inputs = 2};
    return ag_replace(gather->out, ag_graph_value(graph, model, type));
}

/* Row i is weight[i] times the elements from table + pick[i] * stride on, as in an ag_rows. */
typedef struct {
    const ag_ref *table, *pick, *weight;
    int64_t stride;
    bool chain;
} picked_rows;

static const ag_vertex *sole_writer(const ag_ref *x) {
    return ag_ref_is_whole(x) ? x->buffer->writer : NULL;
}

/* A reshape may have made a copy, which has the same elements in the same order. */
static const ag_ref *before_copy(const ag_ref *x) {
    const ag_vertex *v = sole_writer(x);
    return v && ag_is_copy(v) ? v->in[0] : x;
}

static bool has_rows(const ag_ref *x, int64_t width, int64_t stride) {
    int last = x->type.rank - 1;
    return last > 0 && x->type.shape[last] == width && x->stride[last] == stride;
}

/* Where each row of a view starts, as a constant. */
static const ag_ref *row_offsets(ag_graph *graph, const ag_ref *x) {
    ag_array layout = {.type = x->type, .stride = x->stride};
    int64_t rows = ag_product(x->type.shape, x->type.rank - 1);
    ag_tensor *offsets = ag_tensor_new(graph->ctx, (ag_type){AG_I64, 1, &rows});
    for (int64_t row = 0; offsets && row < rows; row++)
        ((int64_t *)offsets->data)[row] = ag_item_offset(&layout, x->type.rank - 1, row);
    return offsets ? ag_graph_constant(graph, offsets) : NULL;
}

/* Whether a lookup has one table, and one position for each of its rows. */
static bool find_looked_up_rows(ag_graph *graph, const ag_vertex *lookup, int64_t width,
                                picked_rows *rows) {
    const ag_ref *table = lookup->in[0];
    const ag_ref *positions = distinct_indices(graph, lookup->in[1]);
    if (!positions || !has_rows(table, width, 1) || !has_rows(lookup->in[1], width, 0) ||
        ag_elements(positions->type) * width != lookup->count)
        return false;
    for (int d = 0; d < table->type.rank - 1; d++)
        if (table->stride[d]) return false;
    *rows = (picked_rows){.table = table, .pick = positions, .stride = lookup->attr.at[0]};
    return true;
}

/* Whether a view is a broadcast of rows. */
static bool find_repeated_rows(ag_graph *graph, const ag_ref *x, int64_t width, picked_rows *rows) {
    bool repeats = false;
    for (int d = 0; d < x->type.rank - 1; d++)
        repeats = repeats || (x->type.shape[d] > 1 && !x->stride[d]);
    if (!repeats || !has_rows(x, width, 1)) return false;
    *rows = (picked_rows){.table = x, .pick = row_offsets(graph, x), .stride = 1};
    return true;
}

static bool find_plain_rows(ag_graph *graph, const ag_ref *x, int64_t width, picked_rows *rows) {
    const ag_vertex *v = sole_writer(x = before_copy(x));
    return v && v->kind == AG_LOOKUP ? find_looked_up_rows(graph, v, width, rows)
                                     : find_repeated_rows(graph, x, width, rows);
}

/* The first column of a view, in dense memory. */
static const ag_ref *first_column(ag_graph *graph, const ag_ref *x) {
    ag_type type = {x->type.dtype, x->type.rank - 1, x->type.shape};
    const ag_ref *column = ag_graph_ref(graph, x->buffer, type, x->stride, x->offset);
    return column && ag_ref_is_dense(column) ? column : ag_graph_copy(graph, column);
}

/* Whether `x` is the product of such rows and a factor for each row, in either order. */
static bool find_weighted_rows(ag_graph *graph, const ag_ref *x, int64_t width, picked_rows *rows) {
    const ag_vertex *v = sole_writer(before_copy(x));
    if (!v || !ag_is_real_float(x->type.dtype)) return false;
    bool chain = v->op == &ag_binary_ops[AG_RULE_chain];
    if (!chain && v->op != &ag_binary_ops[AG_RULE_mul]) return false;
    for (int k = 0; k < 2; k++) {
        const ag_ref *factor = v->in[k], *other = v->in[!k];
        if (!has_rows(factor, width, 0) || !find_plain_rows(graph, other, width, rows)) continue;
        rows->weight = first_column(graph, factor);
        rows->chain = chain;
        return true;
    }
    return false;
}

bool ag_scatter_from_table(ag_graph *graph, ag_vertex *scatter) {
    const ag_ref *base = scatter->in[0], *index = scatter->in[1], *source = scatter->in[2];
    ag_type type = scatter->out->type;
    if (!ag_suits_scatter_rows(&(ag_array){.type = index->type, .stride = index->stride},
                               axis_of(scatter), type))
        return false;
    int64_t width = type.shape[type.rank - 1];
    picked_rows rows;
    if (!find_weighted_rows(graph, source, width, &rows) &&
        !find_plain_rows(graph, source, width, &rows))
        return false;
    const ag_ref *in[] = {[AG_ROWS_BASE] = base,
                          [AG_ROWS_INDEX] = index,
                          [AG_ROWS_TABLE] = rows.table,
                          [AG_ROWS_PICK] = rows.pick,
                          [AG_ROWS_WEIGHT] = rows.weight};
    int64_t attr[] = {[AG_ROWS_AXIS] = scatter->attr.at[AG_ROWS_AXIS],
                      [AG_ROWS_CALLER] = scatter->attr.at[AG_ROWS_CALLER],
                      [AG_ROWS_STRIDE] = rows.stride,
                      [AG_ROWS_CHAIN] = rows.chain};
    ag_vertex model = *scatter;
    model.op = &ag_scatter_rows_op;
    model.attr = (ag_ints){attr, AG_ROWS_ATTRIBUTES};
    model.in = in;
    model.inputs = rows.weight ? AG_ROWS_OPERANDS : AG_ROWS_OPERANDS - 1;
    return ag_replace(scatter->out, ag_graph_value(graph, model, type));
}
