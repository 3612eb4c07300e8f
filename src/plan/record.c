/* The level that records. Its tensors are placeholders, each for a view of a buffer of the graph.
 * What depends on no input is computed at once, and so becomes a constant. */
#include "core/digest.h"
#include "plan/graph.h"

typedef struct {
    ag_level level;
    ag_graph *graph;
    uint64_t placeholders;
} recorder;

/* What a placeholder stands for. While a run is being watched, the digest tells how it was
 * computed, before any rewriting; otherwise it only tells placeholders apart. */
typedef struct {
    const ag_ref *ref;
    uint64_t digest;
} recorded;

static void notice(ag_level *level, ag_tensor *plain) {
    const ag_header *memory = ag_header_of(plain->memory);
    if (memory->constant) return;
    if (memory->foreign)
        ag_error(
            level->ctx, AG_ERROR_STATE, "compile", AG_LIST(plain),
            "a plan would freeze this wrapped memory; pass it as an input, or wrap it as constant");
    else
        ag_graph_capture(((recorder *)level)->graph, plain);
}

static const ag_ref *ref_of(recorder *r, ag_tensor *x) {
    if (!x) return NULL;
    x = ag_current(x);
    if (x->level == &r->level) return ((recorded *)x->node)->ref;
    if (x->level)
        return ag_error(x->ctx, AG_ERROR_STATE, "compile", AG_LIST(x),
                        "the function captures a tracked tensor; pass it as an input");
    ag_note_use(x);
    notice(&r->level, x);
    return ag_graph_constant(r->graph, x);
}

static ag_tensor *tensor_of(recorder *r, const ag_ref *ref) {
    recorded *node = ref ? ag_graph_take(r->graph, sizeof *node) : NULL;
    ag_tensor *x = node ? ag_placeholder(&r->level, ref->type, ref->stride) : NULL;
    if (x) *node = (recorded){ref, ++r->placeholders}, x->node = node;
    return x;
}

static const ag_ref *record_view(recorder *r, const ag_step *step, const ag_ref *x) {
    int64_t stride[AG_RANK_CAPACITY], offset = 0;
    if (!x) return NULL;
    if (!step->op->view(step, x->stride, stride, &offset))
        return record_view(r, step, ag_graph_copy(r->graph, x));
    return ag_graph_ref(r->graph, x->buffer, step->type[0], stride, x->offset + offset);
}

static void record_vertex(recorder *r, ag_vertex_kind kind, const ag_step *step, const ag_ref **in,
                          ag_tensor **out) {
    for (int k = 0; kind == AG_MAP && k < step->in.count; k++)
        in[k] = ag_graph_broadcast(r->graph, in[k], step->type[0]);
    ag_vertex model = {.kind = kind,
                       .op = step->op,
                       .attr = step->attr,
                       .in = in,
                       .inputs = step->in.count,
                       .outputs = step->outputs,
                       .call.payload = step->payload,
                       .required = step->op->effects};
    if (step->op->effects)
        model.call.operands = ag_describe_operands(step->ctx, &r->graph->arena, step->in);
    ag_vertex *v = ag_graph_add(r->graph, &model, step->type);
    for (int k = 0; v && k < step->outputs; k++)
        out[k] = v->out[k].count ? tensor_of(r, v->out[k].whole)
                                 : ag_constant(step->ctx, step->type[k], 0);
}

/* Returns false for an op that is recorded as what it expands into. */
static bool record_step(recorder *r, const ag_step *step, const ag_ref **in, ag_tensor **out) {
    const ag_op *op = step->op;
    if (op->view)
        out[0] = tensor_of(r, record_view(r, step, in[0]));
    else if (op->family == AG_COPY)
        out[0] = tensor_of(r, ag_graph_copy(r->graph, in[0]));
    else if (op->kernel || op->family == AG_UNARY)
        record_vertex(r, AG_MAP, step, in, out);
    else if (op->family == AG_REDUCTION)
        record_vertex(r, AG_REDUCE, step, in, out);
    else if (op->family == AG_ASSEMBLY)
        record_vertex(r, AG_ASSEMBLE, step, in, out);
    else if (op->run)
        record_vertex(r, AG_CALL, step, in, out);
    else
        return false;
    return true;
}

static void apply(ag_level *level, const ag_step *step, ag_tensor **out) {
    recorder *r = (recorder *)level;
    ag_ctx *ctx = level->ctx;
    int64_t bytes = 0;
    for (int k = 0; k < step->outputs; k++) {
        if (!ag_check_count(ctx, step->type[k])) return;
        bytes += ag_bytes_of(step->type[k]);
    }
    if (!step->op->view) ctx->produced += (uint64_t)bytes;
    /* Empty tensors are constants, so no vertex has an empty domain. */
    for (int k = 0; !bytes && k < step->outputs; k++) out[k] = ag_constant(ctx, step->type[k], 0);
    AG_TEMPORARY(ctx, const ag_ref *, in, step->in.count);
    if (!bytes || !in) return;
    for (int k = 0; k < step->in.count; k++) in[k] = ref_of(r, step->in.at[k]);
    if (ctx->status) return;
    if (!record_step(r, step, in, out)) {
        step->op->expand(step, out);
    } else if (ctx->captures && !ctx->status) {
        uint64_t digest = ag_step_digest(step);
        for (int k = 0; k < step->outputs; k++)
            if (out[k]->level) ((recorded *)out[k]->node)->digest = digest + (uint64_t)k;
    }
}

static ag_tensor *record_input(recorder *r, int k, ag_tensor *given, ag_buffer *buffer) {
    if (given->count == 0) return ag_constant(given->ctx, given->type, 0);
    int64_t dense[AG_RANK_CAPACITY];
    ag_row_major_strides(given->type, dense);
    const int64_t *stride = given->level ? dense : given->stride;
    r->graph->input[k] = ag_graph_ref(r->graph, buffer, given->type, stride, 0);
    ag_tensor *x = tensor_of(r, r->graph->input[k]);
    if (x) x->weak = given->weak;
    return ag_name_of(given) ? ag_named(x, ag_name_of(given)) : x;
}

static void record_call(recorder *r, ag_fn *f, ag_list in, ag_tensor *const *slot) {
    ag_graph *graph = r->graph;
    ag_ctx *ctx = graph->ctx;
    graph->inputs = in.count;
    graph->results = f->results;
    graph->input = ag_graph_take(graph, sizeof *graph->input * (size_t)in.count);
    graph->result = ag_graph_take(graph, sizeof *graph->result * (size_t)f->results);
    graph->weak_result = ag_graph_take(graph, (size_t)f->results);
    AG_TEMPORARY(ctx, ag_tensor *, x, in.count);
    AG_TEMPORARY(ctx, ag_tensor *, y, f->results);
    if (!x || !y || !graph->input || !graph->result || !graph->weak_result) return;
    for (int k = 0; k < in.count && !ctx->status; k++)
        x[k] = record_input(r, k, ag_current(in.at[k]),
                            ag_graph_buffers(graph, AG_FROM_INPUT, &in.at[k]->type, 1));
    ag_invoke(f, ctx, (ag_list){x, in.count}, y);
    if (ctx->captures) graph->digest = ag_digest((ag_list){y, f->results});
    for (int k = 0; k < f->results && !ctx->status; k++) {
        if (slot && slot[k] == AG_SKIP) continue;
        graph->result[k] = ref_of(r, y[k]);
        graph->weak_result[k] = y[k]->weak;
    }
}

int ag_fence_begin(ag_ctx *ctx) {
    if (!ctx->recorder) return 0;
    ag_graph *graph = ((recorder *)ctx->recorder)->graph;
    int outer = graph->now.fence;
    graph->now.fence = ++graph->now.time;
    return outer;
}

void ag_fence_end(ag_ctx *ctx, int begun) {
    if (ctx->recorder) ((recorder *)ctx->recorder)->graph->now.fence = begun;
}

int ag_trial_begin(ag_ctx *ctx) {
    const ag_vertex *last = ctx->recorder ? ((recorder *)ctx->recorder)->graph->last : NULL;
    return last ? last->number + 1 : 0;
}

void ag_trial_end(ag_ctx *ctx, int begun) {
    ag_vertex *v = ctx->recorder ? ((recorder *)ctx->recorder)->graph->last : NULL;
    for (; v && v->number >= begun; v = v->previous) v->required = false;
}

static uint64_t digest_of(const ag_tensor *x) { return ((recorded *)x->node)->digest; }

ag_graph *ag_record(ag_ctx *ctx, ag_fn *f, ag_list in, ag_tensor *const *slot) {
    static const ag_level_kind kind = {.name = "compile",
                                       .hides_value = true,
                                       .apply = apply,
                                       .notice = notice,
                                       .digest = digest_of};
    ag_graph *graph = ag_usable(ctx) ? ag_graph_new(ctx) : NULL;
    size_t height = ctx->height;
    recorder *r = graph ? ag_level_begin(ctx, &kind, sizeof *r) : NULL;
    if (!r) return NULL;
    r->graph = graph;
    ag_level *outer = ctx->recorder;
    ctx->recorder = &r->level;
    record_call(r, f, in, slot);
    ctx->recorder = outer;
    ag_unwind(ctx, height, AG_EMPTY);
    return ctx->status ? NULL : graph;
}
