/* The checks of invariants.h. Each is linear in the size of the graph. */
#include "plan/invariants.h"

static bool lies_within_buffer(const ag_ref *x) {
    int64_t lowest = x->offset, highest = x->offset;
    for (int d = 0; d < x->type.rank; d++)
        *(x->stride[d] < 0 ? &lowest : &highest) += x->stride[d] * (x->type.shape[d] - 1);
    return lowest >= 0 && highest < x->buffer->count;
}

static bool is_readable(const ag_ref *x, int by) {
    const ag_buffer *buffer = x->buffer;
    return buffer->origin != AG_COMPUTED ||
           (buffer->live && buffer->writer->number < by && lies_within_buffer(x));
}

static bool vertex_is_sound(const ag_vertex *v) {
    bool sound = v->kind != AG_PLACE || lies_within_buffer(v->place.target);
    for (int k = 0; sound && k < v->inputs; k++)
        sound = is_readable(v->in[k], v->number) &&
                (!ag_reads_in_order(v) || ag_same_shape(v->in[k]->type, v->domain));
    return sound;
}

bool ag_graph_is_sound(const ag_graph *graph) {
    for (const ag_vertex *v = graph->first; v; v = v->next)
        if (!vertex_is_sound(v)) return false;
    for (int k = 0; k < graph->results; k++)
        if (graph->result[k] && !is_readable(graph->result[k], INT32_MAX)) return false;
    return true;
}

bool ag_graph_is_plain(const ag_graph *graph) {
    for (const ag_vertex *v = graph->first; v; v = v->next)
        if (v->after || (v->kind != AG_MAP && v->kind != AG_REDUCE && v->kind != AG_ASSEMBLE &&
                         v->kind != AG_CALL))
            return false;
    return true;
}

bool ag_graph_is_ready_to_fuse(const ag_graph *graph) {
    for (const ag_vertex *v = graph->first; v; v = v->next)
        if (v->kind == AG_ASSEMBLE || v->out->note) return false;
    for (int k = 0; k < graph->results; k++) {
        const ag_ref *result = graph->result[k];
        if (result && ag_elements(result->type) && !ag_ref_is_whole(result)) return false;
    }
    return ag_graph_is_sound(graph);
}

static bool is_available(const ag_vertex *v, int input) {
    const ag_vertex *writer = v->in[input]->buffer->writer;
    return !writer || writer->group->number < v->group->number ||
           (writer->group == v->group && ag_edge_of(v, input) != AG_APART);
}

bool ag_groups_are_in_order(const ag_graph *graph) {
    for (const ag_vertex *v = graph->first; v; v = v->next) {
        if (v->after && v->after->group->number > v->group->number) return false;
        for (int k = 0; k < v->inputs; k++)
            if (!is_available(v, k)) return false;
    }
    return true;
}
