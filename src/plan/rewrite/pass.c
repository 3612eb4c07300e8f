/* The driver of passes. It rebuilds the list of vertices in place, so a vertex that stays costs no
 * memory. */
#include "plan/rewrite/pass.h"

#include "plan/invariants.h"

int ag_merged_axes(const ag_ref *x, int64_t *size, int64_t *stride) {
    int axes = 0;
    for (int d = x->type.rank - 1; d >= 0; d--) {
        if (x->type.shape[d] == 1) continue;
        if (!axes || x->stride[d] != stride[axes - 1] * size[axes - 1]) {
            size[axes] = 1;
            stride[axes++] = x->stride[d];
        }
        size[axes - 1] *= x->type.shape[d];
    }
    return axes;
}

bool ag_follow_digit(const ag_ref *view, int64_t unit, int64_t size, int64_t *change,
                     int64_t *start, int64_t *end) {
    int64_t first = view->offset / unit % size;
    *start = first, *end = first + 1;
    for (int d = 0; d < view->type.rank; d++) {
        int64_t extent;
        change[d] = (view->offset + view->stride[d]) / unit % size - first;
        if (__builtin_mul_overflow(change[d], view->type.shape[d] - 1, &extent) ||
            extent < -*start || extent > size - *end)
            return false;
        *(extent < 0 ? start : end) += extent;
    }
    return true;
}

/* The digits of a position in the buffer are indices into `contents`. */
const ag_ref *ag_compose_views(ag_graph *graph, const ag_ref *view, const ag_ref *contents) {
    if (!contents || (ag_same_shape(view->type, contents->type) && ag_ref_is_whole(view)))
        return contents;
    int64_t size[AG_RANK_CAPACITY], step[AG_RANK_CAPACITY], stride[AG_RANK_CAPACITY] = {0};
    int64_t offset = contents->offset, unit = 1;
    for (int axis = 0, axes = ag_merged_axes(contents, size, step); axis < axes; axis++) {
        int64_t change[AG_RANK_CAPACITY], start, end;
        if (!ag_follow_digit(view, unit, size[axis], change, &start, &end)) return NULL;
        for (int d = 0; d < view->type.rank; d++) stride[d] += change[d] * step[axis];
        offset += view->offset / unit % size[axis] * step[axis];
        unit *= size[axis];
    }
    return ag_graph_ref(graph, contents->buffer, view->type, stride, offset);
}

bool ag_replace(ag_buffer *buffer, const ag_ref *by) {
    assert(!by || (ag_elements(by->type) == buffer->count && by->type.dtype == buffer->type.dtype));
    if (by && by != buffer->whole) buffer->replacement = by;
    return by;
}

static void redirect(ag_graph *graph, const ag_ref **ref, bool same_strides) {
    const ag_ref *contents = *ref ? (*ref)->buffer->replacement : NULL;
    if (!contents) return;
    const ag_ref *view = ag_compose_views(graph, *ref, contents);
    if (view && same_strides && !ag_same_strides(view, *ref)) view = NULL;
    if (!view && (contents = ag_graph_copy(graph, contents)))
        view = ag_compose_views(graph, *ref, contents);
    if (view) *ref = view;
}

bool ag_rewrite(ag_graph *graph, ag_rewrite_rule *rule) {
    ag_ctx *ctx = graph->ctx;
    size_t height = ctx->height;
    bool changed = false;
    ag_vertex *next = ag_graph_begin_pass(graph);
    for (ag_vertex *v; (v = next) && !ctx->status;) {
        next = v->next;
        graph->now = v->recorded;
        for (int k = 0; changed && k < v->inputs; k++)
            redirect(graph, &v->in[k], ag_fixes_strides(v));
        graph->rewritten = v;
        if (!ctx->status && rule(graph, v))
            changed = true;
        else if (graph->rewritten)
            ag_graph_append(graph, v);
        graph->rewritten = NULL;
    }
    graph->now.fence = 0;
    for (int k = 0; k < graph->results && !ctx->status; k++)
        redirect(graph, &graph->result[k], false);
    /* The rules' constants were made as tensors. */
    ag_unwind(ctx, height, AG_EMPTY);
    if (changed && !ctx->status) ag_graph_prune(graph);
    assert(ctx->status || ag_graph_is_sound(graph));
    return !ctx->status;
}

bool ag_survey_and_rewrite(ag_graph *graph, ag_rewrite_survey *survey, ag_rewrite_rule *rule) {
    for (ag_vertex *v = graph->last; v && !graph->ctx->status; v = v->previous) survey(graph, v);
    if (!ag_rewrite(graph, rule)) return false;
    for (ag_vertex *v = graph->first; v; v = v->next)
        for (int k = 0; k < v->outputs; k++) v->out[k].note = NULL;
    return true;
}
