/* The rewrites of loops and branches. A call is first trimmed to what is read of it, which also
 * simplifies its bodies. Then work moves out of a loop, and a cheap branch becomes a selection. */
#include "ops/elementwise.h"
#include "plan/flow/graft.h"
#include "plan/flow/sums.h"
#include "plan/rewrite/pass.h"

/* Computing so many elements in vain costs less than a call, and leaves the outer graph whole. */
#define CHEAP_BRANCH 48
#define FEWEST_WEIGHTS 1024

/* On what a value of a step depends, beside the parameters. */
typedef enum { ON_NOTHING, ON_SLICES, ON_STATE } dependence;

static bool is_unsettled(const ag_vertex *v) {
    const ag_flow *flow = ag_flow_of(v);
    int read = 0;
    for (int k = 0; flow && k < v->outputs; k++) read += v->out[k].live;
    return flow && (flow->stage != AG_SETTLED || read < flow->results_read);
}

bool ag_has_flow(const ag_graph *graph) {
    const ag_vertex *v = graph->first;
    while (v && !ag_flow_of(v)) v = v->next;
    return v;
}

bool ag_has_unsettled_flow(const ag_graph *graph) {
    const ag_vertex *v = graph->first;
    while (v && !is_unsettled(v)) v = v->next;
    return v;
}

static bool graft_on_operands(ag_graft *g, const ag_flow_edit *edit, const ag_graph *body) {
    if (!ag_graft_begin(g, body, edit->outer, false)) return false;
    for (int k = edit->flow->layout.carried; k < body->inputs; k++)
        if (body->input[k])
            ag_graft_bind(g, body->input[k]->buffer, edit->call->in[k],
                          ag_is_scanned(edit->flow->layout, k));
    return true;
}

/* Whether a product is of rows and a matrix that is the same in each step, and large enough that
 * the rows of all steps go faster together. */
static bool applies_weights(const ag_vertex *v, const dependence *of) {
    return v->op->family == AG_PRODUCT && of[v->in[1]->buffer->number] == ON_NOTHING &&
           ag_elements(v->in[1]->type) >= FEWEST_WEIGHTS && v->out->type.rank == 2;
}

static bool takes_leading_axis(const ag_vertex *v) {
    int rank = v->out->type.rank;
    for (int k = 0; k < v->inputs; k++) rank = (int)ag_max64(rank, v->in[k]->type.rank);
    return (v->kind == AG_MAP || v->kind == AG_REDUCE || v->op->family == AG_GATHER) &&
           rank + 1 < AG_RANK_CAPACITY;
}

/* What cannot leave the loop counts as depending on the state. That includes what could fail, if
 * the loop may take no step. */
static dependence dependence_of(const ag_vertex *v, const dependence *of, ag_scan_layout layout) {
    dependence found = ON_NOTHING;
    for (int k = 0; k < v->inputs; k++)
        if (of[v->in[k]->buffer->number] > found) found = of[v->in[k]->buffer->number];
    bool may_not_run = layout.ending != AG_ALL_STEPS;
    bool stays =
        v->op->impure || v->op->ordered || v->recorded.fence ||
        (may_not_run && (v->op->effects || ag_flow_of(v))) ||
        (found == ON_SLICES && (may_not_run || !(takes_leading_axis(v) || applies_weights(v, of))));
    return stays ? ON_STATE : found;
}

/* Arithmetic on slices is better done in the loop, while they are in the cache. A lookup is a call
 * for each step, so it leaves, with what leads to it; and so may a product. False if those take too
 * much memory. */
static bool choose_calls(const ag_flow *loop, const dependence *of, bool products, bool *leaves) {
    double bytes = 0;
    memset(leaves, 0, (size_t)loop->graph[0]->buffers);
    for (const ag_vertex *v = loop->graph[0]->last; v; v = v->previous) {
        if (of[v->out->number] != ON_SLICES) continue;
        bool chosen = v->op->family == AG_GATHER ? v->in[1]->buffer->origin != AG_FROM_CONSTANT
                                                 : products && v->op->family == AG_PRODUCT;
        for (int k = 0; k < v->outputs; k++) chosen |= leaves[v->out[k].number];
        if (!(leaves[v->out->number] = chosen)) continue;
        for (int k = 0; k < v->inputs; k++) leaves[v->in[k]->buffer->number] = true;
        bytes += (double)ag_bytes_of(v->out->type) * (double)loop->layout.steps;
    }
    return bytes <= (double)AG_LOOP_MEMORY;
}

/* Computes before the loop what is the same in each step, and the lookups and products of all
 * slices. */
static bool hoist(ag_flow_edit *edit) {
    const ag_graph *step = edit->flow->graph[0];
    ag_scan_layout layout = edit->flow->layout;
    ag_ctx *ctx = edit->outer->ctx;
    dependence *of = ag_scratch(ctx, sizeof *of * (size_t)step->buffers);
    bool *leaves = ag_scratch(ctx, (size_t)step->buffers);
    ag_graft g;
    if (!of || !leaves || !graft_on_operands(&g, edit, step)) return false;
    for (int k = 0; k < layout.carried + layout.scanned; k++)
        of[k] = k < layout.carried ? ON_STATE : ON_SLICES;
    for (const ag_vertex *v = step->first; v; v = v->next)
        for (int k = 0; k < v->outputs; k++)
            of[v->out[k].number] = k ? of[v->out->number] : dependence_of(v, of, layout);
    bool calls_leave =
        choose_calls(edit->flow, of, true, leaves) || choose_calls(edit->flow, of, false, leaves);
    for (const ag_vertex *v = step->first; v; v = v->next) {
        bool sliced = of[v->out->number] == ON_SLICES && calls_leave && leaves[v->out->number];
        if (!sliced && of[v->out->number] != ON_NOTHING) continue;
        if (!ag_graft_vertex(&g, v, sliced ? layout.steps : 0)) return false;
        ag_vertex *copy = edit->outer->last;
        copy->required = copy->required && edit->call->required;
        for (int k = 0; k < v->outputs; k++)
            edit->supplied[v->out[k].number] = (ag_supplied){copy->out[k].whole, sliced};
    }
    return true;
}

static bool is_cheap(const ag_graph *body) {
    int64_t work = 0;
    for (int k = 0; k < body->results; k++) work += ag_elements(body->result[k]->type);
    for (const ag_vertex *v = body->first; v && work <= CHEAP_BRANCH; v = v->next) {
        if (v->kind == AG_CALL || v->op->effects || v->op->impure || v->recorded.fence)
            return false;
        work += ag_max64(v->count, v->out->count);
    }
    return work <= CHEAP_BRANCH;
}

/* Computes both bodies in the outer graph. Nothing can tell, since neither has effects. */
static bool select_between_bodies(const ag_flow_edit *edit) {
    ag_graft g[AG_BRANCH_BODIES];
    ag_graph *const *body = edit->flow->graph;
    for (int k = 0; k < AG_BRANCH_BODIES; k++) {
        if (!graft_on_operands(&g[k], edit, body[k])) return false;
        for (const ag_vertex *v = body[k]->first; v; v = v->next) ag_graft_vertex(&g[k], v, 0);
    }
    for (int k = 0; k < edit->call->outputs; k++) {
        ag_buffer *result = &edit->call->out[k];
        if (!result->live) continue;
        const ag_ref *in[] = {edit->call->in[0], ag_grafted(&g[0], body[0]->result[k], 0),
                              ag_grafted(&g[1], body[1]->result[k], 0)};
        ag_replace(result, ag_graph_map(edit->outer, &ag_where_op, in, 3, result->type));
    }
    return true;
}

bool ag_settle_flow(ag_graph *graph, ag_vertex *v) {
    ag_flow_edit edit;
    if (!is_unsettled(v) || !ag_begin_flow_edit(&edit, graph, v)) return false;
    const ag_flow *flow = edit.flow;
    if (flow->stage == AG_AS_RECORDED) return ag_rebuild_flow(&edit);
    if (ag_is_loop(flow)) return hoist(&edit) && ag_rebuild_without_sparse_sums(&edit);
    if (is_cheap(flow->graph[0]) && is_cheap(flow->graph[1])) return select_between_bodies(&edit);
    return ag_rebuild_flow(&edit);
}
