#include "plan/graph.h"

#include "core/key.h"

#include <string.h>

static void finalize(ag_ctx *ctx, void *block) {
    ag_graph *graph = block;
    for (ag_vertex *v = graph->first; v; v = v->next) ag_release(ctx, v->payload);
    for (ag_capture *c = graph->captures; c; c = c->next) ag_release(ctx, c->memory);
    ag_release(ctx, graph->vertices.entry);
    ag_release(ctx, graph->constants.entry);
    ag_release(ctx, graph->captured.entry);
    ag_arena_clear(ctx, &graph->arena);
}

ag_graph *ag_graph_new(ag_ctx *ctx) {
    ag_graph *graph = ag_own(ctx, ag_block_zeroed(ctx, sizeof *graph, finalize));
    if (graph) graph->ctx = ctx;
    return graph;
}

void *ag_graph_take(ag_graph *graph, size_t bytes) {
    return ag_arena_zeroed(graph->ctx, &graph->arena, bytes);
}

typedef bool equality(const void *item, const void *model);

static struct ag_table_entry *probe(const ag_table *table, uint64_t hash, equality *equal,
                                    const void *model) {
    for (size_t k = hash;; k++) {
        struct ag_table_entry *entry = &table->entry[k & (table->size - 1)];
        if (!entry->item || (equal && entry->hash == hash && equal(entry->item, model)))
            return entry;
    }
}

/* The place of the item that equals `model`, or of a new one. NULL if there is no memory. */
static void **look_up(ag_ctx *ctx, ag_table *table, uint64_t hash, equality *equal,
                      const void *model) {
    if (2 * table->used >= table->size) {
        ag_table larger = {NULL, table->size ? 4 * table->size : 64, table->used};
        larger.entry = ag_block_zeroed(ctx, larger.size * sizeof *larger.entry, NULL);
        if (!larger.entry) return NULL;
        for (size_t k = 0; k < table->size; k++)
            if (table->entry[k].item)
                *probe(&larger, table->entry[k].hash, NULL, NULL) = table->entry[k];
        ag_release(ctx, table->entry);
        *table = larger;
    }
    struct ag_table_entry *entry = probe(table, hash, equal, model);
    table->used += !entry->item;
    entry->hash = hash;
    return &entry->item;
}

ag_buffer *ag_graph_buffers(ag_graph *graph, ag_origin origin, const ag_type *type, int count) {
    ag_buffer *buffer = ag_graph_take(graph, sizeof *buffer * (size_t)count);
    for (int k = 0; buffer && k < count; k++)
        buffer[k] =
            (ag_buffer){origin, graph->buffers++, ag_arena_type(graph->ctx, &graph->arena, type[k]),
                        .count = ag_elements(type[k])};
    return graph->ctx->status ? NULL : buffer;
}

const ag_ref *ag_graph_ref(ag_graph *graph, ag_buffer *buffer, ag_type type, const int64_t *stride,
                           int64_t offset) {
    size_t bytes = sizeof(ag_ref) + 2 * sizeof(int64_t) * (size_t)type.rank;
    ag_ref *ref = buffer ? ag_arena_take(graph->ctx, &graph->arena, bytes) : NULL;
    if (!ref) return NULL;
    int64_t *dims = (int64_t *)(ref + 1);
    for (int d = 0; d < type.rank; d++) {
        dims[d] = type.shape[d];
        dims[type.rank + d] = type.shape[d] == 1 ? 0 : stride[d];
    }
    *ref = (ag_ref){buffer, {type.dtype, type.rank, dims}, dims + type.rank, offset};
    return ref;
}

const ag_ref *ag_graph_whole(ag_graph *graph, ag_buffer *buffer) {
    int64_t stride[AG_RANK_CAPACITY];
    if (!buffer) return NULL;
    ag_row_major_strides(buffer->type, stride);
    return ag_graph_ref(graph, buffer, buffer->type, stride, 0);
}

bool ag_same_ref(const ag_ref *a, const ag_ref *b) {
    return a->buffer == b->buffer && a->offset == b->offset && ag_same_shape(a->type, b->type) &&
           ag_same_words((ag_ints){a->stride, a->type.rank}, (ag_ints){b->stride, b->type.rank});
}

bool ag_ref_is_whole(const ag_ref *ref) {
    return ref->buffer->origin == AG_COMPUTED && ag_elements(ref->type) == ref->buffer->count &&
           ag_ref_is_dense(ref);
}

ag_list ag_describe_operands(ag_ctx *ctx, ag_arena *arena, ag_list operands) {
    ag_tensor **described = ag_arena_take(ctx, arena, sizeof *described * (size_t)operands.count);
    for (int k = 0; described && k < operands.count; k++) {
        ag_tensor *x = described[k] = ag_arena_zeroed(ctx, arena, sizeof *x);
        if (!x) break;
        x->type = ag_arena_type(ctx, arena, operands.at[k]->type);
        const char *name = ag_name_of(operands.at[k]);
        x->name = name ? ag_arena_take(ctx, arena, strlen(name) + 1) : NULL;
        if (x->name) memcpy(x->name, name, strlen(name) + 1);
    }
    return ctx->status ? AG_EMPTY : (ag_list){described, operands.count};
}

static bool same_capture(const void *item, const void *memory) {
    return ((const ag_capture *)item)->memory == memory;
}

void ag_graph_capture(ag_graph *graph, const ag_tensor *plain) {
    void **place = look_up(graph->ctx, &graph->captured, ag_hash_word(0, (intptr_t)plain->memory),
                           same_capture, plain->memory);
    ag_capture *capture = place && !*place ? ag_graph_take(graph, sizeof *capture) : NULL;
    if (!capture) return;
    *capture = (ag_capture){graph->captures, ag_retain(plain->memory),
                            ag_header_of(plain->memory)->version};
    *place = graph->captures = capture;
}

static bool same_constant(const void *item, const void *model) {
    const ag_buffer *a = item, *b = model;
    if (a->type.dtype != b->type.dtype || a->memory != b->memory) return false;
    return a->memory ? a->data == b->data
                     : memcmp(a->data, b->data, (size_t)ag_dtype_size(a->type.dtype)) == 0;
}

/* A constant with one value is known by that value, and any other by its address. */
const ag_ref *ag_graph_constant(ag_graph *graph, const ag_tensor *plain) {
    int64_t value[2] = {0}, stride[AG_RANK_CAPACITY] = {0};
    ag_buffer model = {.type = {plain->dtype, 0, NULL}, .data = (const char *)value};
    for (int d = 0; d < plain->rank && plain->count; d++)
        if (plain->shape[d] > 1 && (stride[d] = plain->stride[d])) model.memory = plain->memory;
    if (model.memory) {
        ag_graph_capture(graph, plain);
        model.data = plain->data;
        value[0] = (intptr_t)plain->data;
    } else if (plain->count) {
        memcpy(value, plain->data, (size_t)ag_dtype_size(plain->dtype));
    }
    uint64_t hash = ag_hash_words(plain->dtype, (ag_ints){value, 2});
    void **place = look_up(graph->ctx, &graph->constants, hash, same_constant, &model);
    if (place && !*place) {
        if (!model.memory) model.data = (char *)ag_arena_words(graph->ctx, &graph->arena, value, 2);
        ag_buffer *buffer = *place = ag_graph_buffers(graph, AG_FROM_CONSTANT, &model.type, 1);
        if (buffer) buffer->data = model.data, buffer->memory = model.memory;
    }
    return ag_graph_ref(graph, place ? *place : NULL, plain->type, stride, 0);
}

typedef struct {
    const ag_vertex *vertex;
    const ag_type *type;
    int fence;
} vertex_model;

static bool same_vertex(const void *item, const void *model) {
    const ag_vertex *a = item, *b = ((const vertex_model *)model)->vertex;
    bool same = a->op == b->op && a->payload == b->payload && a->inputs == b->inputs &&
                a->outputs == b->outputs && ag_same_words(a->attr, b->attr) &&
                a->fence == ((const vertex_model *)model)->fence;
    for (int k = 0; same && k < a->inputs; k++) same = ag_same_ref(a->in[k], b->in[k]);
    for (int k = 0; same && k < a->outputs; k++)
        same = ag_same_type(a->out[k].type, ((const vertex_model *)model)->type[k]);
    return same;
}

static uint64_t hash_vertex(const ag_vertex *v) {
    uint64_t hash = ag_hash_words((uintptr_t)v->op, v->attr);
    for (int k = 0; k < v->inputs; k++) {
        const ag_ref *ref = v->in[k];
        hash = ag_hash_word(ag_hash_word(hash, ref->buffer->number), ref->offset);
        hash = ag_hash_words(hash, (ag_ints){ref->type.shape, ref->type.rank});
    }
    return hash;
}

ag_vertex *ag_graph_add(ag_graph *graph, const ag_vertex *model, const ag_type *type) {
    ag_ctx *ctx = graph->ctx;
    if (ctx->status) return NULL;
    /* Foreign code may give other results each time that it is called. */
    bool shared = type && !(model->op->effects && model->payload);
    void *unshared = NULL, **place = &unshared;
    if (shared)
        place = look_up(ctx, &graph->vertices, ag_hash_word(hash_vertex(model), graph->fence),
                        same_vertex, &(vertex_model){model, type, graph->fence});
    if (place && *place) ((ag_vertex *)*place)->tried = false;
    if (!place || *place) return place ? *place : NULL;

    ag_vertex *v = ag_graph_take(graph, sizeof *v + sizeof *v->in * (size_t)model->inputs);
    if (!v) return NULL;
    *v = *model;
    v->fence = graph->fence;
    v->in = memcpy(v + 1, model->in, sizeof *v->in * (size_t)model->inputs);
    v->attr.at = ag_arena_words(ctx, &graph->arena, model->attr.at, model->attr.count);
    if (type) v->out = ag_graph_buffers(graph, AG_COMPUTED, type, model->outputs);
    if (ctx->status) return NULL;
    if (v->kind != AG_CALL) v->domain = v->in[0]->type;
    v->count = ag_elements(v->domain);
    for (int k = 0; k < v->outputs; k++) v->out[k].writer = v;
    ag_retain(v->payload);
    v->previous = graph->last;
    v->number = graph->last ? graph->last->number + 1 : 0;
    *(graph->last ? &graph->last->next : &graph->first) = v;
    return *place = graph->last = v;
}

static void note_reader(const ag_ref *ref) {
    ref->buffer->live = true;
    ref->buffer->readers++;
}

void ag_graph_find_live(ag_graph *graph) {
    for (int k = 0; k < graph->results; k++)
        if (graph->result[k]) note_reader(graph->result[k]);
    for (ag_vertex *v = graph->last; v; v = v->previous) {
        v->live = v->op->effects && !v->tried;
        for (int k = 0; k < v->outputs; k++) v->live = v->live || v->out[k].live;
        for (int k = 0; v->live && k < v->inputs; k++) note_reader(v->in[k]);
    }
}
