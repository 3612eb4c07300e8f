/* A graph with a loop or a branch cannot be unrolled as a whole. So each run of vertices between
 * such calls that does unroll becomes a region: a call of a plan of its own. */
#include "plan/flow/flow.h"
#include "plan/flow/graft.h"
#include "plan/rewrite/pass.h"
#include "plan/unroll/survey.h"
#include "plan/unroll/unroll.h"

/* A region must pay for its call, and for passing its values through memory. */
#define FEWEST_VERTICES 6
#define LEAST_GAIN 4
/* Where a whole run does not, the runs of tensors as small as this within it may. */
#define SMALL 32
#define LEAST_GAIN_OF_SMALL 2

/* The note of the first result of each member. */
typedef struct {
    const ag_vertex *last;
    ag_flow *flow;
    const ag_ref **operand;
    ag_buffer **result;
} region;

typedef struct {
    ag_graph *graph;
    int *last_reader; /* of each buffer, as the number of a vertex */
    int *listed_by;   /* the last trial that has had a buffer as an operand, from 1 */
    int trials;
    ag_graft graft;
} finder;

static bool may_join(const ag_vertex *v, bool only_small) {
    return (!only_small || ag_max64(v->count, v->out->count) <= SMALL) && ag_unroller_of(v) &&
           !v->op->effects && !v->op->impure && !v->recorded.fence;
}

/* All of a buffer, or for wrapped memory its origin. */
static const ag_ref *operand_for(ag_graph *graph, ag_buffer *x) {
    if (x->origin == AG_COMPUTED) return x->whole;
    return x->live_input ? ag_graph_ref(graph, x, (ag_type){x->type.dtype, 0, NULL}, NULL, 0)
                         : graph->input[x->number];
}

/* Lists what the vertices read from outside, and what of theirs is read later. */
static ag_graph *begin_body(finder *f, region *r, const ag_vertex *first) {
    size_t reads = 0, writes = 0;
    for (const ag_vertex *v = first; v != r->last->next; v = v->next)
        reads += (size_t)v->inputs, writes += (size_t)v->outputs;
    r->operand = ag_graph_take(f->graph, sizeof *r->operand * reads);
    r->result = ag_graph_take(f->graph, sizeof *r->result * writes);
    if (!r->operand || !r->result) return NULL;
    int operands = 0, results = 0;
    for (const ag_vertex *v = first; v != r->last->next; v = v->next) {
        for (int k = 0; k < v->inputs; k++) {
            ag_buffer *x = v->in[k]->buffer;
            if (x->origin == AG_FROM_CONSTANT ||
                (x->writer && x->writer->number >= first->number) ||
                f->listed_by[x->number] == f->trials)
                continue;
            f->listed_by[x->number] = f->trials;
            r->operand[operands++] = operand_for(f->graph, x);
        }
        for (int k = 0; k < v->outputs; k++)
            if (f->last_reader[v->out[k].number] > r->last->number)
                r->result[results++] = &v->out[k];
    }
    return ag_body_new(f->graph->ctx, operands, results);
}

static bool gains_by_unrolling(ag_graph *body, const ag_target *target, int gain) {
    ag_unroll_survey survey;
    ag_program *trial = ag_unroll(body, target);
    bool gains =
        trial && ag_survey_graph(body, target->vector_bytes, &survey) &&
        gain * ag_estimate_unrolled(trial, ag_lanes_of(target, survey.dtype)) < survey.ordinary_ns;
    ag_release(body->ctx, trial);
    return gains;
}

static void try_region(finder *f, ag_vertex *first, const ag_vertex *last, int gain) {
    ag_ctx *ctx = f->graph->ctx;
    region *r = ag_graph_take(f->graph, sizeof *r);
    if (!r) return;
    r->last = last;
    f->trials++;
    ag_graph *body = f->graft.to = begin_body(f, r, first);
    if (!body) return;
    for (int k = 0; k < body->inputs; k++) {
        const ag_ref *x = r->operand[k];
        ag_graft_bind(&f->graft, x->buffer, ag_add_body_input(body, x->type, x->stride), false);
    }
    for (const ag_vertex *v = first; v != last->next; v = v->next) ag_graft_vertex(&f->graft, v, 0);
    for (int k = 0; k < body->results; k++)
        body->result[k] = ag_grafted(&f->graft, r->result[k]->whole, 0);
    if (ctx->status) return;
    ag_graph_prune(body);
    if (!gains_by_unrolling(body, f->graph->target, gain) ||
        !(r->flow = ag_flow_new(ctx, 1, (ag_scan_layout){0})))
        return;
    r->flow->graph[0] = ag_retain(body);
    for (ag_vertex *v = first; v != last->next; v = v->next) v->out->note = r;
}

static void find_regions(finder *f, ag_vertex *first, const ag_vertex *end, bool only_small) {
    for (ag_vertex *last; first != end && !f->graph->ctx->status; first = last->next) {
        last = first;
        while (may_join(first, only_small) && last->next != end && may_join(last->next, only_small))
            last = last->next;
        if (last->number - first->number + 1 < FEWEST_VERTICES) continue;
        try_region(f, first, last, only_small ? LEAST_GAIN_OF_SMALL : LEAST_GAIN);
        if (!only_small && !first->out->note) find_regions(f, first, last->next, true);
    }
}

/* The call takes the place of the last member, and the others are dropped. */
static bool call_region(ag_graph *graph, ag_vertex *v) {
    const region *r = v->out->note;
    if (!r || v != r->last) return r;
    const ag_graph *body = r->flow->graph[0];
    AG_TEMPORARY(graph->ctx, ag_type, type, body->results);
    if (!type) return false;
    for (int k = 0; k < body->results; k++) type[k] = r->result[k]->type;
    for (int k = 0; k < body->inputs; k++)
        if (r->operand[k]->buffer->replacement) r->operand[k] = r->operand[k]->buffer->replacement;
    ag_vertex model = {.kind = AG_CALL,
                       .op = ag_flow_op(r->flow),
                       .in = r->operand,
                       .inputs = body->inputs,
                       .outputs = body->results,
                       .call.payload = r->flow};
    const ag_vertex *call = ag_graph_add(graph, &model, type);
    for (int k = 0; call && k < body->results; k++) ag_replace(r->result[k], call->out[k].whole);
    return call;
}

bool ag_unroll_between_flow(ag_graph *graph) {
    ag_ctx *ctx = graph->ctx;
    if (!graph->target || !ag_has_flow(graph)) return !ctx->status;
    size_t height = ctx->height;
    finder f = {graph, ag_scratch(ctx, sizeof(int) * (size_t)graph->buffers),
                .listed_by = ag_scratch(ctx, sizeof(int) * (size_t)graph->buffers)};
    if (!f.last_reader || !f.listed_by || !ag_graft_begin(&f.graft, graph, graph, true))
        return false;
    for (const ag_vertex *v = graph->first; v; v = v->next)
        for (int k = 0; k < v->inputs; k++) f.last_reader[v->in[k]->buffer->number] = v->number;
    for (int k = 0; k < graph->results; k++)
        if (graph->result[k]) f.last_reader[graph->result[k]->buffer->number] = INT32_MAX;
    find_regions(&f, graph->first, NULL, false);
    bool done = !ctx->status && ag_rewrite(graph, call_region);
    ag_unwind(ctx, height, AG_EMPTY);
    return done;
}
