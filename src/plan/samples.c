/* Implements samples.h by running recorded vertices as eager ops. */
#include "plan/samples.h"

#include "core/evaluate.h"

typedef struct {
    ag_tensor *value; /* a reference; NULL if there is none */
    bool settled;     /* it has been computed, or cannot be */
} sample;

/* A block. */
struct ag_samples {
    ag_graph *graph;
    ag_list in;
    sample *of; /* a block: each computed buffer's, by number */
    int count;
    const ag_vertex **pending; /* a block */
};

static void release_samples(ag_ctx *ctx, void *block) {
    ag_samples *s = block;
    for (int k = 0; k < s->count; k++) ag_release(ctx, s->of[k].value);
    ag_release(ctx, s->of);
    ag_release(ctx, s->pending);
}

ag_samples *ag_samples_new(ag_graph *graph, ag_list in) {
    ag_samples *s = ag_own(graph->ctx, ag_block_zeroed(graph->ctx, sizeof *s, release_samples));
    if (s) s->graph = graph, s->in = in;
    return s;
}

static const ag_tensor *input_of(const ag_samples *s, const ag_buffer *buffer) {
    for (const ag_live_input *x = s->graph->live; buffer->live_input && x; x = x->next)
        if (x->position + 1 == buffer->live_input) return x->view;
    return ag_current(s->in.at[buffer->number]);
}

/* The buffer must be settled. */
static ag_tensor *viewed(const ag_samples *s, const ag_ref *ref) {
    const ag_buffer *buffer = ref->buffer;
    char *data = (char *)buffer->data;
    void *memory = s->graph;
    if (buffer->origin != AG_FROM_CONSTANT) {
        const ag_tensor *whole =
            buffer->origin == AG_COMPUTED ? s->of[buffer->number].value : input_of(s, buffer);
        if (!whole) return NULL;
        data = whole->data, memory = whole->memory;
    }
    return ag_tensor_on(s->graph->ctx, ref->type, ref->stride,
                        data + ref->offset * ag_dtype_size(ref->type.dtype), memory);
}

static void settle(ag_samples *s, const ag_vertex *v) {
    ag_ctx *ctx = s->graph->ctx;
    size_t height = ctx->height;
    AG_TEMPORARY(ctx, ag_tensor *, in, v->inputs);
    AG_TEMPORARY(ctx, ag_tensor *, out, v->outputs);
    AG_TEMPORARY(ctx, ag_type, type, v->outputs);
    if (!in || !out || !type) return;
    bool can = !v->op->impure && !v->op->ordered;
    for (int k = 0; can && k < v->inputs; k++) can = (in[k] = viewed(s, v->in[k]));
    for (int k = 0; k < v->outputs; k++) type[k] = v->out[k].type;
    ag_step step = {v->op, ctx, {in, v->inputs}, type, v->outputs, v->attr, v->call.payload};
    if (can) ag_evaluate(&step, out);
    for (int k = 0; k < v->outputs && !ctx->status; k++) {
        ag_tensor *y = !can || out[k]->row_major ? out[k] : ag_dense_copy(out[k]);
        s->of[v->out[k].number] = (sample){ag_retain(y), true};
    }
    ag_unwind(ctx, height, AG_EMPTY);
}

static bool is_settled(const ag_samples *s, const ag_buffer *buffer) {
    return buffer->origin != AG_COMPUTED || s->of[buffer->number].settled;
}

static bool push_writer(ag_samples *s, int64_t *depth, const ag_buffer *buffer) {
    if (is_settled(s, buffer)) return false;
    if (ag_block_grow(s->graph->ctx, (void **)&s->pending,
                      sizeof *s->pending * (size_t)(*depth + 1)))
        s->pending[(*depth)++] = buffer->writer;
    return true;
}

ag_tensor *ag_sample_of(ag_samples *s, const ag_ref *ref) {
    ag_ctx *ctx = s->graph->ctx;
    if (!ag_block_grow(ctx, (void **)&s->of, sizeof *s->of * (size_t)s->graph->buffers))
        return NULL;
    while (s->count < s->graph->buffers) s->of[s->count++] = (sample){0};
    ag_level *recorder = ag_pause_recording(ctx);
    ag_watched_run *watched = ctx->watched;
    ag_user_log *log = ctx->user_log;
    ctx->watched = NULL, ctx->user_log = NULL;
    int64_t depth = 0;
    for (push_writer(s, &depth, ref->buffer); depth && !ctx->status;) {
        const ag_vertex *v = s->pending[depth - 1];
        bool waits = false;
        for (int k = 0; k < v->inputs; k++) waits |= push_writer(s, &depth, v->in[k]->buffer);
        if (waits) continue;
        if (!is_settled(s, v->out)) settle(s, v);
        depth--;
    }
    ctx->watched = watched, ctx->user_log = log;
    ag_resume_recording(ctx, recorder);
    return ctx->status ? NULL : viewed(s, ref);
}
