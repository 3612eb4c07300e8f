/* Records the bodies of a loop or a branch, and dispatches the call that holds them. */
#include "ops/rules.h"
#include "plan/flow/flow.h"
#include "plan/flow/graft.h"

bool ag_check_steady(ag_ctx *ctx, const char *op, int k, ag_type got, ag_type before) {
    return ag_same_type(got, before) || ag_error(ctx, ag_mismatch(got, before), op, AG_EMPTY,
                                                 "the step changes result %d from %s to %s", k,
                                                 ag_type_text(before).text, ag_type_text(got).text);
}

bool ag_check_alike(ag_ctx *ctx, int k, ag_type if_true, ag_type if_false) {
    return ag_same_type(if_true, if_false) ||
           ag_error(ctx, ag_mismatch(if_true, if_false), "cond", AG_EMPTY,
                    "result %d is %s if the predicate holds, and %s if not", k,
                    ag_type_text(if_true).text, ag_type_text(if_false).text);
}

ag_tensor *ag_stand_in(ag_ctx *ctx, ag_type type, const int64_t *stride, bool weak) {
    int64_t dense[AG_RANK_CAPACITY];
    ag_row_major_strides(type, dense);
    ag_tensor *x = ag_tensor_on(ctx, type, stride ? stride : dense, NULL, NULL);
    if (x) x->weak = weak;
    return x;
}

ag_list ag_step_inputs(ag_ctx *ctx, ag_scan_layout layout, ag_list in) {
    ag_tensor **x = ag_extended_list(ctx, AG_EMPTY, in.count);
    for (int k = 0; x && k < in.count; k++) {
        const ag_tensor *whole = ag_current(in.at[k]);
        int sliced = ag_is_scanned(layout, k);
        const int64_t *stride =
            k >= layout.carried && whole->stride ? whole->stride + sliced : NULL;
        x[k] = ag_stand_in(ctx, ag_inner_type(whole->type, sliced), stride,
                           k >= layout.carried && whole->weak);
    }
    return (ag_list){x, in.count};
}

static void release_bodies(ag_ctx *ctx, void *block) {
    ag_flow *flow = block;
    ag_release(ctx, flow->machine);
    ag_release(ctx, flow->routes);
    for (int k = 0; k < flow->bodies; k++) {
        ag_release(ctx, flow->graph[k]);
        ag_release(ctx, flow->plan[k]);
    }
}

ag_flow *ag_flow_new(ag_ctx *ctx, int bodies, ag_scan_layout layout) {
    ag_flow *flow = ag_own(ctx, ag_block_zeroed(ctx, sizeof *flow, release_bodies));
    if (flow) flow->bodies = bodies, flow->layout = layout;
    return flow;
}

ag_type ag_flow_result_type(const ag_flow *flow, int k, int64_t *shape) {
    ag_type type = flow->graph[0]->result[k]->type;
    bool stacked = ag_is_loop(flow) && k >= flow->layout.carried;
    return stacked ? ag_batched_type(type, flow->layout.steps, shape) : type;
}

static void bind_live_input(ag_graft *g, const ag_ref *x, int first_live) {
    if (x->buffer->live_input)
        ag_graft_bind(g, x->buffer, g->to->input[first_live + x->buffer->live_input - 1], false);
}

/* A copy of a graph, with the wrapped memory `live` as further inputs. The graph's own live inputs
 * are those from input `first_live` on. */
static ag_graph *copy_of(ag_ctx *ctx, const ag_graph *from, ag_list live, int first_live) {
    ag_graph *to = ag_body_new(ctx, from->inputs + live.count, from->results);
    ag_graft g;
    if (!ag_graft_begin(&g, from, to, true)) return NULL;
    for (int k = 0; k < from->inputs; k++) {
        const ag_ref *x = from->input[k];
        if (x)
            ag_graft_bind(&g, x->buffer, ag_add_body_input(to, x->type, x->stride), false);
        else
            ag_add_body_input(to, (ag_type){AG_BOOL, 1, (int64_t[]){0}}, NULL);
    }
    for (int k = 0; k < live.count; k++)
        ag_add_body_input(to, live.at[k]->type, live.at[k]->stride);
    for (const ag_vertex *v = from->first; v && !ctx->status; v = v->next) {
        for (int k = 0; k < v->inputs; k++) bind_live_input(&g, v->in[k], first_live);
        ag_graft_vertex(&g, v, 0);
    }
    for (int k = 0; k < from->results; k++) {
        bind_live_input(&g, from->result[k], first_live);
        to->result[k] = ag_grafted(&g, from->result[k], 0);
    }
    return ctx->status ? NULL : to;
}

ag_graph *ag_flow_body_copy(ag_ctx *ctx, const ag_flow *flow, int k) {
    return copy_of(ctx, flow->graph[k], AG_EMPTY, 0);
}

static int live_inputs_of(const ag_graph *body) {
    return body->live ? body->live->position + 1 : 0;
}

/* The wrapped memory that the bodies read becomes operands of the call. A count stays the last. */
static ag_list adopt_bodies(ag_ctx *ctx, ag_flow *flow, ag_graph *const *body, ag_list in) {
    int first[AG_BRANCH_BODIES + 1] = {in.count};
    for (int k = 0; k < flow->bodies; k++) first[k + 1] = first[k] + live_inputs_of(body[k]);
    int count = first[flow->bodies];
    count += count > in.count && flow->layout.ending == AG_COUNTED_STEPS;
    ag_tensor **x = ag_extended_list(ctx, in, count - in.count);
    if (!x) return AG_EMPTY;
    if (count > in.count) x[count - 1] = ag_current(in.at[in.count - 1]);
    for (int k = 0; k < flow->bodies; k++)
        for (const ag_live_input *live = body[k]->live; live; live = live->next)
            x[first[k] + live->position] = live->view;
    ag_list added = {x + in.count, count - in.count};
    for (int k = 0; k < flow->bodies; k++) {
        if (ctx->recorder) ag_record_dependencies(ctx, body[k]->captures, NULL);
        flow->graph[k] = ag_retain(added.count ? copy_of(ctx, body[k], added, first[k]) : body[k]);
    }
    return (ag_list){x, count};
}

static void dispatch(ag_ctx *ctx, ag_flow *flow, ag_graph *const *body, ag_list in,
                     ag_tensor **out) {
    typedef int64_t sizes[AG_RANK_CAPACITY];
    int results = body[0]->results;
    sizes *shape = ag_scratch(ctx, sizeof(sizes) * (size_t)results);
    AG_TEMPORARY(ctx, ag_type, type, results);
    if (!flow || !shape || !type) return;
    in = adopt_bodies(ctx, flow, body, in);
    if (ctx->status) return;
    for (int k = 0; k < results; k++) type[k] = ag_flow_result_type(flow, k, shape[k]);
    /* The attribute makes the bodies a part of the digest of the results. */
    ag_ints attr = AG_INTS((int64_t)body[0]->digest, (int64_t)body[flow->bodies - 1]->digest,
                           flow->layout.steps);
    ag_dispatch(&(ag_step){ag_flow_op(flow), ctx, in, type, results, attr, flow}, out);
}

void ag_dispatch_loop(ag_ctx *ctx, ag_fn *step, ag_scan_layout layout, ag_list in,
                      ag_tensor **out) {
    ag_graph *body = ag_record(ctx, step, ag_step_inputs(ctx, layout, in), NULL);
    for (int k = 0; body && k < body->results; k++)
        if (k < layout.carried)
            ag_check_steady(ctx, "scan", k, body->result[k]->type, in.at[k]->type);
        else if (body->result[k]->type.rank + 1 >= AG_RANK_CAPACITY)
            ag_error(ctx, AG_ERROR_LIMIT, "scan", in, "an output has too many axes");
    if (body && !ctx->status)
        dispatch(ctx, ag_flow_new(ctx, AG_LOOP_BODIES, layout), &body, in, out);
}

static ag_graph *zeros_like_results(ag_ctx *ctx, const ag_graph *model, ag_list in) {
    ag_graph *body = ag_body_new(ctx, in.count, model->results);
    for (int k = 0; body && k < in.count; k++)
        ag_add_body_input(body, in.at[k]->type, in.at[k]->stride);
    for (int k = 0; body && k < model->results; k++)
        body->result[k] = ag_graph_number(body, model->result[k]->type, 0);
    return ctx->status ? NULL : body;
}

void ag_dispatch_branch(ag_ctx *ctx, ag_fn *if_true, ag_fn *if_false, ag_list in, ag_tensor **out) {
    ag_list x = ag_step_inputs(ctx, (ag_scan_layout){0}, in);
    ag_graph *body[AG_BRANCH_BODIES] = {x.at ? ag_record(ctx, if_true, x, NULL) : NULL};
    if (!body[0]) return;
    body[1] = if_false ? ag_record(ctx, if_false, x, NULL) : zeros_like_results(ctx, body[0], x);
    for (int k = 0; body[1] && k < body[0]->results; k++)
        ag_check_alike(ctx, k, body[0]->result[k]->type, body[1]->result[k]->type);
    if (body[1] && !ctx->status)
        dispatch(ctx, ag_flow_new(ctx, AG_BRANCH_BODIES, (ag_scan_layout){0}), body, in, out);
}
