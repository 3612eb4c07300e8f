/* The level that records. Its tensors are placeholders, each for a view of a buffer of the graph.
 * What depends on no input is computed at once, and so becomes a constant. */
#include "core/digest.h"
#include "core/key.h"
#include "ops/guard.h"
#include "plan/samples.h"

/* Larger wrapped memory is compared only when the recording ends, and not at each use. */
#define COMPARED_AT_EACH_USE 1024

typedef struct live_input {
    ag_live_input input;
    const ag_ref *ref;
    uint64_t contents; /* at its first use */
} live_input;

typedef struct {
    ag_level level;
    ag_graph *graph;
    uint32_t epoch;      /* the pool's, before the outermost recording began */
    ag_samples *samples; /* NULL unless the graph may have guards */
} recorder;

static void notice(ag_level *level, ag_tensor *plain) {
    if (ag_is_live_memory(plain))
        ag_error(level->ctx, AG_ERROR_STATE, "compile", AG_LIST(plain),
                 "a plan would freeze what C code reads of this wrapped memory; use it in ops, or "
                 "wrap it as constant");
    else if (!ag_header_of(plain->memory)->constant)
        ag_graph_capture(((recorder *)level)->graph, plain);
}

static void check_not_refilled(ag_ctx *ctx, const live_input *x) {
    if (ag_array_digest(ctx, &x->input.view->array) != x->contents)
        ag_error(ctx, AG_ERROR_STATE, "compile", AG_LIST(x->input.view),
                 "the function changes wrapped memory that it uses, which a plan cannot repeat");
}

static const ag_ref *live_input_of(ag_ctx *ctx, ag_tensor *view) {
    const recorder *r = (recorder *)ctx->recorder;
    ag_graph *graph = r->graph;
    /* It may be on the stack of the body, which is gone when the plan runs. */
    if (ag_born_after(&ctx->pool, r->epoch, view->memory))
        return ag_error(ctx, AG_ERROR_STATE, "compile", AG_LIST(view),
                        "a plan would freeze memory that the function itself wraps; wrap it before "
                        "the call, or as constant");
    for (const ag_live_input *known = graph->live; known; known = known->next) {
        if (known->view != view) continue;
        if (view->count <= COMPARED_AT_EACH_USE) check_not_refilled(ctx, (const live_input *)known);
        return ((const live_input *)known)->ref;
    }
    live_input *x = ag_graph_take(graph, sizeof *x);
    ag_buffer *buffer = ag_graph_buffers(graph, AG_FROM_INPUT, &view->type, 1);
    if (!x || !buffer) return NULL;
    x->input =
        (ag_live_input){graph->live, ag_retain(view), graph->live ? graph->live->position + 1 : 0};
    graph->live = &x->input;
    buffer->live_input = x->input.position + 1;
    x->contents = ag_array_digest(ctx, &view->array);
    return x->ref = ag_graph_ref(graph, buffer, view->type, view->stride, 0);
}

void ag_record_dependencies(ag_ctx *ctx, const ag_capture *captures, const ag_live_input *live) {
    for (; captures; captures = captures->next)
        notice(ctx->recorder, &(ag_tensor){.ctx = ctx, .memory = captures->memory});
    for (; live; live = live->next) live_input_of(ctx, live->view);
}

static const ag_ref *ref_of(recorder *r, ag_tensor *x) {
    if (!x) return NULL;
    x = ag_current(x);
    if (x->level == &r->level) return x->node;
    if (x->level)
        return ag_error(x->ctx, AG_ERROR_STATE, "compile", AG_LIST(x),
                        "the function captures a tracked tensor; pass it as an input");
    if (ag_is_live_memory(x)) return live_input_of(r->level.ctx, x);
    notice(&r->level, x);
    return ag_graph_constant(r->graph, x);
}

static ag_tensor *tensor_of(recorder *r, const ag_ref *ref) {
    ag_tensor *x = ref ? ag_placeholder(&r->level, ref->type, ref->stride) : NULL;
    if (x) x->node = (void *)ref;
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
    if (step->op == &ag_guard_op) r->graph->path = ag_hash_words(r->graph->path, step->attr) | 1;
    ag_list operands = step->ctx->blamed.at ? step->ctx->blamed : step->in;
    if (step->op->effects)
        model.call.operands = ag_describe_operands(step->ctx, &r->graph->arena, operands);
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

/* Live inputs become placeholders first, since an op takes a plain operand for one that it may
 * read. */
static void expand(recorder *r, const ag_step *step, const ag_ref **in, ag_tensor **out) {
    ag_tensor **x = ag_extended_list(step->ctx, step->in, 0);
    for (int k = 0; x && k < step->in.count; k++)
        if (ag_is_live_memory(x[k])) x[k] = tensor_of(r, in[k]);
    ag_step recorded = ag_step_on(step, x);
    if (!step->ctx->status) step->op->expand(&recorded, out);
}

static void apply(ag_level *level, const ag_step *step, ag_tensor **out) {
    recorder *r = (recorder *)level;
    ag_ctx *ctx = level->ctx;
    if (ag_is_higher_order(step->op)) {
        step->op->expand(step, out);
        return;
    }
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
    if (!ctx->status && !record_step(r, step, in, out)) expand(r, step, in, out);
}

static ag_tensor *record_input(recorder *r, int k, ag_tensor *given, ag_buffer *buffer) {
    if (given->count == 0) return ag_constant(given->ctx, given->type, 0);
    int64_t dense[AG_RANK_CAPACITY];
    ag_row_major_strides(given->type, dense);
    const int64_t *stride = given->level ? dense : given->stride;
    r->graph->input[k] = ag_graph_ref(r->graph, buffer, given->type, stride, 0);
    ag_tensor *x = ag_stamped(tensor_of(r, r->graph->input[k]), (uint32_t)k + 1);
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
    graph->digest = ag_digest((ag_list){y, f->results});
    for (int k = 0; k < f->results && !ctx->status; k++) {
        if (slot && slot[k] == AG_SKIP) continue;
        graph->result[k] = ref_of(r, y[k]);
        graph->weak_result[k] = y[k]->weak;
    }
    for (const ag_live_input *live = graph->live; live; live = live->next)
        check_not_refilled(ctx, (const live_input *)live);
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

static int drop_unused(ag_level *level, int from) {
    ag_vertex *last = ((recorder *)level)->graph->last;
    for (ag_vertex *v = last; v && v->number >= from; v = v->previous) v->required = false;
    return last ? last->number + 1 : 0;
}

const ag_tensor *ag_present_value(ag_tensor *x) {
    const recorder *r = (recorder *)x->ctx->recorder;
    if (!x->level) return !r || r->samples || !ag_is_live_memory(x) ? x : NULL;
    return r && x->level == &r->level && r->samples ? ag_sample_of(r->samples, x->node) : NULL;
}

static ag_graph *record(ag_ctx *ctx, ag_fn *f, ag_list in, ag_tensor *const *slot, bool guarded) {
    static const ag_level_kind kind = {.name = "compile",
                                       .hides_value = true,
                                       .defers = true,
                                       .apply = apply,
                                       .notice = notice,
                                       .drop_unused = drop_unused};
    if (!ag_usable(ctx)) return NULL;
    ag_graph *graph = ag_graph_new(ctx);
    size_t height = ctx->height;
    recorder *r = graph ? ag_level_begin(ctx, &kind, sizeof *r) : NULL;
    if (!r) return NULL;
    r->graph = graph;
    if (guarded) r->samples = ag_samples_new(graph, in);
    ag_level *outer = ctx->recorder;
    r->epoch = outer ? ((recorder *)outer)->epoch : ctx->pool.birth.epoch;
    ctx->recorder = &r->level;
    ag_watched_run *run = ag_watch_begin(ctx);
    if (run) record_call(r, f, in, slot);
    ag_watch_end(ctx, run);
    ctx->recorder = outer;
    /* A call whose guard fails starts again, which one rank cannot do alone. */
    bool cannot_restart = run && run->ordered && graph->path;
    ag_unwind(ctx, height, AG_EMPTY);
    return ctx->status ? NULL : cannot_restart ? record(ctx, f, in, slot, false) : graph;
}

ag_graph *ag_record(ag_ctx *ctx, ag_fn *f, ag_list in, ag_tensor *const *slot) {
    return record(ctx, f, in, slot, false);
}

ag_graph *ag_record_guarded(ag_ctx *ctx, ag_fn *f, ag_list in, ag_tensor *const *slot) {
    bool plain = ctx && ag_runs_eagerly(ctx);
    for (int k = 0; k < in.count; k++)
        plain = plain && !ag_current(in.at[k])->level && ag_current(in.at[k])->memory;
    return record(ctx, f, in, slot, plain);
}
