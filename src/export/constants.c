/* The constants of an exported graph. Only the elements that an op reads go into the file, and a
 * constant that is the same along an axis, as a seed is along a batch, goes there once. */
#include "backend/interpret/map.h"
#include "export/graph.h"

#include <stdlib.h>

#define MOST_CONSTANT_ELEMENTS (1 << 24)

static ag_type without_repeats(ag_type type, const int64_t *stride, int64_t *shape) {
    for (int d = 0; d < type.rank; d++)
        shape[d] = stride[d] ? type.shape[d] : ag_min64(type.shape[d], 1);
    return (ag_type){type.dtype, type.rank, shape};
}

void ag_drop_constant_axes(ag_type type, const char *data, int64_t *stride) {
    int64_t shape[AG_RANK_CAPACITY], size = ag_dtype_size(type.dtype);
    for (int d = 0; d < type.rank; d++) {
        if (!stride[d]) continue;
        ag_array starts = {.type = without_repeats(type, stride, shape), .stride = stride};
        shape[d] = 1;
        bool same = true;
        for (int64_t line = 0, lines = ag_elements(starts.type); same && line < lines; line++) {
            const char *first = data + ag_item_offset(&starts, type.rank, line) * size;
            for (int64_t k = 1; same && k < type.shape[d]; k++)
                same = memcmp(first, first + k * stride[d] * size, (size_t)size) == 0;
        }
        if (same) stride[d] = 0;
    }
}

/* Strides without gaps, in the order of the given ones, so that a transpose shares the table. */
static void close_gaps(ag_type type, const int64_t *given, int64_t *stride) {
    for (int d = 0; d < type.rank; d++) {
        stride[d] = given[d] != 0;
        for (int inner = 0; inner < type.rank; inner++) {
            int64_t order = llabs(given[inner]) - llabs(given[d]);
            if (order < 0 || (order == 0 && inner > d)) stride[d] *= type.shape[inner];
        }
    }
}

/* With `as_it_lies` the strides stay, and the gaps between the elements are zeros. */
static const ag_ref *packed(ag_c_unit *u, ag_graph *graph, const ag_ref *x, bool as_it_lies) {
    int64_t size = ag_dtype_size(x->type.dtype), given[AG_RANK_CAPACITY], stride[AG_RANK_CAPACITY],
            shape[AG_RANK_CAPACITY], offset = 0, count = 1;
    bool is_empty = ag_elements(x->type) == 0;
    const char *data = x->buffer->data + (is_empty ? 0 : x->offset * size);
    for (int d = 0; d < x->type.rank; d++) stride[d] = given[d] = is_empty ? 0 : x->stride[d];
    if (!as_it_lies) ag_drop_constant_axes(x->type, data, given);
    ag_type distinct = without_repeats(x->type, given, shape);
    if (!as_it_lies) close_gaps(distinct, given, stride);
    for (int d = 0; d < x->type.rank; d++) {
        count += (shape[d] - 1) * llabs(stride[d]);
        if (stride[d] < 0) offset -= (shape[d] - 1) * stride[d];
    }
    if (count > MOST_CONSTANT_ELEMENTS)
        return ag_error(graph->ctx, AG_ERROR_LIMIT, AG_EXPORT, AG_EMPTY,
                        "a constant %s has more than 2^24 elements; make it an input",
                        ag_type_text(x->type).text);
    bool is_packed = !offset && count == ag_elements(distinct) &&
                     memcmp(given, stride, sizeof *stride * (size_t)x->type.rank) == 0;
    char *copy = is_packed ? NULL : ag_allocate_zeroed(u->memory, count, (size_t)size);
    if (copy && !is_empty)
        ag_copy_array(
            &(ag_array){.type = distinct, .stride = given, .data = (char *)data},
            &(ag_array){.type = distinct, .stride = stride, .data = copy + offset * size});
    ag_buffer *buffer =
        ag_graph_buffers(graph, AG_FROM_CONSTANT, &(ag_type){x->type.dtype, 1, &count}, 1);
    int *base = ag_graph_take(graph, sizeof *base);
    if (graph->ctx->status) return NULL;
    buffer->data = is_packed ? data : copy;
    buffer->note = base;
    *base = ag_c_table(u, x->type.dtype, buffer->data, count, as_it_lies);
    return ag_graph_ref(graph, buffer, x->type, stride, offset);
}

/* The body of a loop or a branch has been recorded for the layout of its operands. */
bool ag_pack_constants(ag_c_unit *u, ag_graph *graph) {
    for (ag_vertex *v = graph->first; v; v = v->next)
        for (int k = 0; k < v->inputs; k++)
            if (v->in[k]->buffer->origin == AG_FROM_CONSTANT &&
                !(v->in[k] = packed(u, graph, v->in[k], ag_flow_of(v))))
                return false;
    return true;
}
