/* Says which rewrite rules run on a graph, and in what order. */
#include "plan/flow/flow.h"
#include "plan/invariants.h"
#include "plan/rewrite/blocks.h"
#include "plan/rewrite/rewrite.h"
#include "plan/rewrite/rules.h"

static bool share(ag_graph *graph, ag_vertex *v) {
    const ag_vertex *equal = ag_graph_keep(graph, v);
    for (int k = 0; equal && k < v->outputs; k++) ag_replace(&v->out[k], equal->out[k].whole);
    return true;
}

/* A copy is kept, since it was made for its layout, unless its input has that already. */
static bool simplify(ag_graph *graph, ag_vertex *v) {
    ag_buffer *out = v->out;
    if (ag_is_copy(v))
        return ag_ref_is_whole(v->in[0]) ? ag_replace(out, v->in[0]) : share(graph, v);
    if (v->kind == AG_MAP && v->outputs == 1)
        return ag_replace(out, ag_graph_map(graph, v->op, v->in, v->inputs, out->type));
    if (v->kind == AG_REDUCE)
        return ag_replace(
            out, ag_graph_reduce(graph, v->op->rule, v->in[0], ag_reduced_axes(v), out->type));
    if (v->op->family == AG_PRODUCT)
        return ag_replace(out, ag_graph_product(graph, v->op, v->in[0], v->in[1]));
    return share(graph, v);
}

bool ag_simplify(ag_graph *graph) {
    ag_graph_prune(graph);
    bool done = ag_rewrite(graph, simplify);
    while (done && ag_has_unsettled_flow(graph))
        done = ag_rewrite(graph, ag_settle_flow) && ag_rewrite(graph, simplify);
    assert(!done || ag_graph_is_plain(graph));
    return done;
}

static bool index_in_loops(ag_graph *graph, ag_vertex *v) {
    switch (v->op->family) {
    case AG_ASSEMBLY: return ag_assemble_in_place(graph, v);
    case AG_GATHER: return ag_gather_in_loop(graph, v);
    case AG_SCATTER: return ag_scatter_from_table(graph, v) || ag_scatter_in_place(graph, v);
    default: return false;
    }
}

static bool prepare_product(ag_graph *graph, ag_vertex *v) {
    return ag_accumulate_product(graph, v) || ag_product_in_loop(graph, v);
}

static bool lay_out_large_tensors(ag_graph *graph) {
    const ag_vertex *v = graph->first;
    while (v && ag_max64(v->count, v->out->count) < AG_LARGE_TENSOR) v = v->next;
    return !v || (ag_rewrite(graph, ag_convolve_by_shifts) && ag_split_into_components(graph) &&
                  ag_rewrite(graph, ag_flatten_assembly) && ag_crop_to_reads(graph) &&
                  ag_peel_ends(graph) && ag_grow_to_frames(graph) && ag_dissolve_shifts(graph));
}

bool ag_prepare_loops(ag_graph *graph) {
    if (lay_out_large_tensors(graph) && ag_rewrite(graph, index_in_loops) &&
        ag_rewrite(graph, prepare_product))
        ag_separate_results(graph);
    assert(graph->ctx->status || ag_graph_is_ready_to_fuse(graph));
    return !graph->ctx->status;
}
