/* Implements graft.h. */
#include "plan/flow/graft.h"

#include "ops/rules.h"

bool ag_graft_begin(ag_graft *g, const ag_graph *from, ag_graph *to, bool is_body) {
    *g = (ag_graft){to, is_body,
                    to ? ag_graph_take(to, sizeof *g->place * (size_t)from->buffers) : NULL};
    return g->place;
}

void ag_graft_bind(ag_graft *g, const ag_buffer *buffer, const ag_ref *at, bool sliced) {
    if (at)
        g->place[buffer->number] =
            (struct ag_graft_place){at->buffer, at->offset, sliced ? at->stride[0] : 0};
}

/* A graph knows a constant by its one value or by its address, and two elements tell which. */
void ag_graft_bind_constant(ag_graft *g, const ag_buffer *buffer, const ag_buffer *constant) {
    ag_tensor pair = {.array = {.type = {constant->type.dtype, 1, (int64_t[]){2}},
                                (int64_t[]){constant->memory != NULL},
                                (char *)constant->data},
                      .count = 2,
                      .memory = constant->memory};
    ag_graft_bind(g, buffer, ag_graph_constant(g->to, &pair), false);
}

const ag_ref *ag_grafted(ag_graft *g, const ag_ref *x, int64_t steps) {
    if (g->to->ctx->status) return NULL;
    const struct ag_graft_place *place = &g->place[x->buffer->number];
    if (x->buffer->origin == AG_FROM_CONSTANT) ag_graft_bind_constant(g, x->buffer, x->buffer);
    int64_t shape[AG_RANK_CAPACITY], stride[AG_RANK_CAPACITY] = {place->step};
    for (int d = 0; steps && d < x->type.rank; d++) stride[d + 1] = x->stride[d];
    return ag_graph_ref(g->to, place->buffer,
                        steps ? ag_batched_type(x->type, steps, shape) : x->type,
                        steps ? stride : x->stride, place->offset + x->offset);
}

ag_vertex ag_model_for(ag_graph *to, const ag_vertex *v, const ag_ref **in) {
    ag_vertex model = *v;
    model.in = in;
    if (v->call.operands.count)
        model.call.operands = ag_describe_operands(to->ctx, &to->arena, v->call.operands);
    return model;
}

bool ag_graft_vertex(ag_graft *g, const ag_vertex *v, int64_t steps) {
    ag_ctx *ctx = g->to->ctx;
    AG_TEMPORARY(ctx, const ag_ref *, in, v->inputs);
    AG_TEMPORARY(ctx, ag_type, type, v->outputs);
    if (!in || !type) return false;
    int64_t shape[AG_RANK_CAPACITY];
    for (int k = 0; k < v->inputs; k++) in[k] = ag_grafted(g, v->in[k], steps);
    /* What is copied for many steps has results of one type. */
    for (int k = 0; k < v->outputs; k++)
        type[k] = steps ? ag_batched_type(v->out[k].type, steps, shape) : v->out[k].type;
    if (g->is_body) g->to->now = v->recorded;
    ag_vertex model = ag_model_for(g->to, v, in);
    const ag_vertex *copy = ag_graph_add(g->to, &model, type);
    for (int k = 0; copy && k < v->outputs; k++)
        ag_graft_bind(g, &v->out[k], copy->out[k].whole, steps > 0);
    if (g->is_body) g->to->now.fence = 0;
    return copy;
}

ag_graph *ag_body_new(ag_ctx *ctx, int inputs, int results) {
    ag_graph *body = ag_usable(ctx) ? ag_graph_new(ctx) : NULL;
    if (!body) return NULL;
    body->inputs = inputs;
    body->results = results;
    body->input = ag_graph_take(body, sizeof *body->input * (size_t)inputs);
    body->result = ag_graph_take(body, sizeof *body->result * (size_t)results);
    body->weak_result = ag_graph_take(body, (size_t)results);
    return ctx->status ? NULL : body;
}

const ag_ref *ag_add_body_input(ag_graph *body, ag_type type, const int64_t *stride) {
    assert(body->ctx->status || body->buffers < body->inputs);
    ag_buffer *buffer = ag_graph_buffers(body, AG_FROM_INPUT, &type, 1);
    if (!buffer || !ag_elements(type)) return NULL;
    int64_t dense[AG_RANK_CAPACITY];
    ag_row_major_strides(type, dense);
    return body->input[buffer->number] =
               ag_graph_ref(body, buffer, type, stride ? stride : dense, 0);
}
