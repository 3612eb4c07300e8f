/* Building a graph: its buffers, views and constants, and the sharing of equal vertices. */
#include "plan/graph.h"

#include "core/key.h"
#include "ops/elementwise.h"

#include <math.h>
#include <string.h>

static void finalize(ag_ctx *ctx, void *block) {
    ag_graph *graph = block;
    for (ag_capture *c = graph->payloads; c; c = c->next) ag_release(ctx, c->memory);
    for (ag_capture *c = graph->captures; c; c = c->next) ag_release(ctx, c->memory);
    for (ag_live_input *x = graph->live; x; x = x->next) ag_release(ctx, x->view);
    ag_release(ctx, graph->unrolled);
    ag_release(ctx, graph->signless);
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
    for (int k = 0; buffer && k < count; k++) {
        int64_t stride[AG_RANK_CAPACITY];
        ag_row_major_strides(type[k], stride);
        const ag_ref *whole = ag_graph_ref(graph, &buffer[k], type[k], stride, 0);
        if (!whole) return NULL;
        buffer[k] = (ag_buffer){origin, graph->buffers++, whole->type, ag_elements(type[k]),
                                .whole = origin == AG_COMPUTED ? whole : NULL};
    }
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

const ag_ref *ag_graph_broadcast(ag_graph *graph, const ag_ref *x, ag_type type) {
    if (!x || ag_same_shape(x->type, type)) return x;
    int64_t stride[AG_RANK_CAPACITY];
    for (int d = 0; d < type.rank; d++) stride[d] = ag_ref_stride(x, type.rank, d);
    return ag_graph_ref(graph, x->buffer, ag_retyped(type, x->type.dtype), stride, x->offset);
}

const ag_ref *ag_graph_narrow(ag_graph *graph, const ag_ref *x, int axis, int64_t start,
                              int64_t length) {
    if (!x || length == x->type.shape[axis]) return x;
    int64_t shape[AG_RANK_CAPACITY];
    for (int d = 0; d < x->type.rank; d++) shape[d] = d == axis ? length : x->type.shape[d];
    return ag_graph_ref(graph, x->buffer, (ag_type){x->type.dtype, x->type.rank, shape}, x->stride,
                        x->offset + start * x->stride[axis]);
}

bool ag_same_strides(const ag_ref *a, const ag_ref *b) {
    return ag_same_words((ag_ints){a->stride, a->type.rank}, (ag_ints){b->stride, b->type.rank});
}

bool ag_same_ref(const ag_ref *a, const ag_ref *b) {
    return a->buffer == b->buffer && a->offset == b->offset && ag_same_shape(a->type, b->type) &&
           ag_same_strides(a, b);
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

const ag_ref *ag_graph_number(ag_graph *graph, ag_type type, double value) {
    const ag_tensor *x = ag_constant(graph->ctx, type, value);
    return x ? ag_graph_constant(graph, x) : NULL;
}

double ag_number_in(const ag_ref *x) {
    const ag_buffer *buffer = x->buffer;
    if (buffer->origin != AG_FROM_CONSTANT || buffer->memory) return NAN;
    if (x->type.dtype == AG_F32) return *(const float *)buffer->data;
    return x->type.dtype == AG_F64 ? *(const double *)buffer->data : NAN;
}

void ag_graph_append(ag_graph *graph, ag_vertex *v) {
    if (v == graph->rewritten) graph->rewritten = NULL;
    v->previous = graph->last;
    v->next = NULL;
    v->number = graph->last ? graph->last->number + 1 : 0;
    *(graph->last ? &graph->last->next : &graph->first) = v;
    graph->last = v;
}

static ag_type domain_of(const ag_vertex *v) {
    if (v->kind == AG_PIECES) return v->out->type;
    ag_type first = v->inputs ? v->in[0]->type : (ag_type){0};
    if (v->kind == AG_ROW_PRODUCTS || v->kind == AG_WEIGHTED_ROWS) first.rank = 1;
    return v->kind == AG_CALL || v->kind == AG_ASSEMBLE ? (ag_type){0} : first;
}

static void *payload_of(const ag_vertex *v) { return v->kind == AG_CALL ? v->call.payload : NULL; }

static void hold_payload(ag_graph *graph, void *payload) {
    ag_capture *held = payload ? ag_graph_take(graph, sizeof *held) : NULL;
    if (held) *held = (ag_capture){graph->payloads, ag_retain(payload), 0}, graph->payloads = held;
}

static ag_vertex *add_writer(ag_graph *graph, const ag_vertex *model, ag_buffer *out) {
    ag_ctx *ctx = graph->ctx;
    size_t input_bytes = sizeof *model->in * (size_t)model->inputs;
    ag_vertex *v = ctx->status ? NULL : ag_arena_take(ctx, &graph->arena, sizeof *v + input_bytes);
    if (!v) return NULL;
    *v = *model;
    v->recorded = graph->now;
    v->in = memcpy(v + 1, model->in, input_bytes);
    v->out = out;
    v->attr.at = ag_arena_words(ctx, &graph->arena, model->attr.at, model->attr.count);
    hold_payload(graph, payload_of(v));
    if (ctx->status) return NULL;
    v->domain = domain_of(v);
    v->count = ag_elements(v->domain);
    v->after = out->writer;
    for (int k = 0; k < v->outputs; k++) out[k].writer = v;
    ag_graph_append(graph, v);
    return v;
}

ag_vertex *ag_graph_add(ag_graph *graph, const ag_vertex *model, const ag_type *type) {
    ag_buffer *out = ag_graph_buffers(graph, AG_COMPUTED, type, model->outputs);
    return out ? add_writer(graph, model, out) : NULL;
}

ag_vertex *ag_graph_write(ag_graph *graph, ag_vertex model, ag_buffer *buffer) {
    model.outputs = 1;
    return add_writer(graph, &model, buffer);
}

/* A vertex that is asked for. Without types, those of its buffers are meant. */
typedef struct {
    const ag_vertex *vertex;
    const ag_type *type;
    int fence;
} request;

static bool same_vertex(const void *item, const void *model) {
    const request *wanted = model;
    const ag_vertex *a = item, *b = wanted->vertex;
    bool same = a->op == b->op && a->kind == b->kind && payload_of(a) == payload_of(b) &&
                a->inputs == b->inputs && a->outputs == b->outputs &&
                ag_same_words(a->attr, b->attr) && a->recorded.fence == wanted->fence;
    for (int k = 0; same && k < a->inputs; k++) same = ag_same_ref(a->in[k], b->in[k]);
    for (int k = 0; same && k < a->outputs; k++)
        same = ag_same_type(a->out[k].type, wanted->type ? wanted->type[k] : b->out[k].type);
    return same;
}

static uint64_t hash_vertex(const ag_vertex *v, int fence) {
    uint64_t hash = ag_hash_words((uintptr_t)v->op + (uintptr_t)fence, v->attr);
    for (int k = 0; k < v->inputs; k++) {
        const ag_ref *ref = v->in[k];
        hash = ag_hash_word(ag_hash_word(hash, ref->buffer->number), ref->offset);
        hash = ag_hash_words(hash, (ag_ints){ref->type.shape, ref->type.rank});
    }
    return hash;
}

ag_vertex *ag_graph_share(ag_graph *graph, const ag_vertex *model, const ag_type *type) {
    if (graph->ctx->status) return NULL;
    request wanted = {model, type, graph->now.fence};
    void *unshared = NULL, **place = &unshared;
    if (!model->op->impure)
        place = look_up(graph->ctx, &graph->vertices, hash_vertex(model, wanted.fence), same_vertex,
                        &wanted);
    if (!place) return NULL;
    ag_vertex *v = *place;
    if (!v && graph->rewritten && same_vertex(graph->rewritten, &wanted))
        ag_graph_append(graph, v = graph->rewritten);
    if (!v) v = ag_graph_add(graph, model, type);
    if (v) v->required = v->required || model->required;
    return *place = v;
}

ag_vertex *ag_graph_keep(ag_graph *graph, ag_vertex *v) {
    assert(v == graph->rewritten);
    return ag_graph_share(graph, v, NULL);
}

const ag_ref *ag_graph_value(ag_graph *graph, ag_vertex model, ag_type type) {
    model.outputs = 1;
    const ag_vertex *v = ag_graph_share(graph, &model, &type);
    return v ? v->out->whole : NULL;
}

const ag_ref *ag_graph_copy(ag_graph *graph, const ag_ref *x) {
    ag_vertex model = {.kind = AG_MAP, .op = &ag_cast_op, .in = &x, .inputs = 1};
    return x ? ag_graph_value(graph, model, x->type) : NULL;
}

bool ag_is_copy(const ag_vertex *v) {
    return v->op == &ag_cast_op && v->in[0]->type.dtype == v->out->type.dtype;
}

ag_vertex *ag_graph_begin_pass(ag_graph *graph) {
    ag_vertex *first = graph->first;
    graph->first = graph->last = NULL;
    ag_release(graph->ctx, graph->vertices.entry);
    graph->vertices = (ag_table){0};
    return first;
}

static void forget_readers(ag_buffer *buffer) {
    buffer->live = false;
    buffer->readers = 0;
    buffer->replacement = NULL;
}

static void note_reader(const ag_ref *ref) {
    if (ref->buffer->origin != AG_COMPUTED) return;
    ref->buffer->live = true;
    ref->buffer->readers++;
}

void ag_graph_prune(ag_graph *graph) {
    for (ag_vertex *v = graph->first; v; v = v->next)
        for (int k = 0; k < v->outputs; k++) forget_readers(&v->out[k]);
    for (int k = 0; k < graph->results; k++)
        if (graph->result[k]) note_reader(graph->result[k]);
    for (ag_vertex *v = graph->last; v; v = v->previous) {
        bool needed = v->required;
        for (int k = 0; k < v->outputs; k++) needed = needed || v->out[k].live;
        for (int k = 0; needed && k < v->inputs; k++) note_reader(v->in[k]);
        if (needed) continue;
        *(v->previous ? &v->previous->next : &graph->first) = v->next;
        *(v->next ? &v->next->previous : &graph->last) = v->previous;
    }
}
