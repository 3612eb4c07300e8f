/* Computing cheap values again in the loop that reads them, where that beats storing them.
 *
 * A gradient's forward loop may compute t1 = a b, t2 = t1 a and t3 = t2 + b for its backward loop
 * alone. Three tensors then go to memory and back. If the backward loop repeats those three ops
 * instead, it only has to read a and b.
 *
 * The choice is made for each pair of a source loop and a later reader, and for all such values at
 * once, since they share their operands. Together with the cheap ops that lead to them, they are
 * the cone. What the cone reads are its leaves. */
#include "plan/groups.h"

#include <string.h>

/* Smaller tensors stay in the cache, where storing them costs little. */
#define LEAST_BYTES (1 << 17)

/* For each byte of an element. A store also has to fetch its cache line. */
enum { OP_COST = 1, LOAD_COST = 8, STORE_COST = 16 };

typedef struct {
    ag_group *reader; /* the one other loop that reads it, and in order; else NULL, or `many` */
    int last_read;    /* the number of the last such loop, in order or not */
    /* The numbers of the pairs in which it was last in the cone, and last loaded by the reader. */
    int in_cone, loaded;
    ag_buffer *copy; /* in that reader */
    /* A second computation may fuse other products with its sums, and so round differently. The
     * gradient of a maximum would then find no element that equals it. */
    bool compared;
} usage;

static ag_group many;

typedef struct {
    ag_graph *graph;
    ag_group *source, *reader;
    int number;
} pair;

static usage *usage_of(const ag_buffer *x) { return x->note; }

static void note_readers(const ag_vertex *v) {
    for (int k = 0; k < v->inputs; k++) {
        const ag_buffer *x = v->in[k]->buffer;
        if (x->writer && v->out->type.dtype == AG_BOOL && x->type.dtype != AG_BOOL)
            usage_of(x)->compared = true;
        if (!x->writer || x->writer->group == v->group) continue;
        usage *u = usage_of(x);
        bool alone = (!u->reader || u->reader == v->group) && ag_edge_of(v, k) == AG_SAME_INDEX;
        u->reader = alone ? v->group : &many;
        if (u->last_read < v->group->number) u->last_read = v->group->number;
    }
}

static bool survey(ag_graph *graph) {
    for (ag_vertex *v = graph->first; v; v = v->next) {
        for (int k = 0; k < v->outputs; k++)
            if (!(v->out[k].note = ag_graph_take(graph, sizeof(usage)))) return false;
        note_readers(v);
    }
    for (int k = 0; k < graph->results; k++)
        if (graph->result[k] && graph->result[k]->buffer->writer)
            usage_of(graph->result[k]->buffer)->reader = &many;
    return true;
}

/* A value that is stored for others anyway is better loaded. */
static bool may_repeat(const pair *p, const ag_vertex *v) {
    if (!v || v->group != p->source || v->kind != AG_MAP || v->outputs > 1 || v->per_row)
        return false;
    const ag_group *reader = usage_of(v->out)->reader;
    return !usage_of(v->out)->compared && !v->op->heavy && !ag_divides(v->op) &&
           (!reader || reader == p->reader);
}

static bool reads_cone(const pair *p, const ag_vertex *v, int k) {
    const ag_buffer *x = v->in[k]->buffer;
    return x->writer && usage_of(x)->in_cone == p->number && ag_ref_is_whole(v->in[k]);
}

/* What it costs the reader to load a leaf. One that must now live longer takes the place of a
 * stored value, since its memory was used again while still in the cache. */
static int64_t cost_of_leaf(const pair *p, const ag_buffer *x, const ag_buffer **last_input) {
    int64_t count = p->source->space.count, size = ag_dtype_size(x->type.dtype);
    if (x->origin == AG_FROM_CONSTANT ? !x->memory : x->count < count) return 0;
    if (x == *last_input) return 0;
    if (!x->writer) return *last_input = x, LOAD_COST * size;
    usage *u = usage_of(x);
    if (u->loaded == p->number) return 0;
    u->loaded = p->number;
    return (LOAD_COST + (u->last_read < p->reader->number ? STORE_COST : 0)) * size;
}

/* Marks the cone, and gives its size if repeating it pays; else 0. */
static int find_cone(const pair *p, ag_space *space) {
    for (int i = 0; i < p->reader->vertices; i++)
        for (int k = 0; k < p->reader->vertex[i]->inputs; k++) {
            const ag_buffer *x = p->reader->vertex[i]->in[k]->buffer;
            if (x->writer) usage_of(x)->loaded = p->number;
        }
    int64_t saved = 0, added = 0;
    int size = 0;
    const ag_buffer *last_input = NULL;
    for (int i = p->source->vertices - 1; i >= 0; i--) {
        ag_vertex *v = p->source->vertex[i];
        usage *u = usage_of(v->out);
        if (!may_repeat(p, v) || (!u->reader && u->in_cone != p->number)) continue;
        if (!ag_space_admit(space, v)) return 0;
        u->in_cone = p->number, size++;
        added += OP_COST * ag_dtype_size(v->out->type.dtype);
        if (u->reader) saved += (STORE_COST + LOAD_COST) * ag_dtype_size(v->out->type.dtype);
        for (int k = 0; k < v->inputs; k++) {
            const ag_buffer *x = v->in[k]->buffer;
            if (may_repeat(p, x->writer) && ag_ref_is_whole(v->in[k]))
                usage_of(x)->in_cone = p->number;
            else
                added += cost_of_leaf(p, x, &last_input);
        }
    }
    /* The costs are rough, so a near tie keeps what there is. */
    return 4 * added <= 3 * saved ? size : 0;
}

static void read_copies(const pair *p, ag_vertex *v) {
    for (int k = 0; k < v->inputs && !p->graph->ctx->status; k++) {
        const ag_ref *x = v->in[k];
        if (!reads_cone(p, v, k)) continue;
        x = ag_graph_ref(p->graph, usage_of(x->buffer)->copy, x->type, x->stride, x->offset);
        if (x) v->in[k] = x;
    }
}

static bool repeat_cone(const pair *p, int size) {
    ag_graph *graph = p->graph;
    ag_group *reader = p->reader;
    ag_vertex **vertex = ag_graph_take(graph, sizeof *vertex * (size_t)(size + reader->vertices));
    if (!vertex) return false;
    memcpy(vertex + size, reader->vertex, sizeof *vertex * (size_t)reader->vertices);
    for (int i = 0, made = 0; made < size; i++) {
        const ag_vertex *v = p->source->vertex[i];
        if (usage_of(v->out)->in_cone != p->number) continue;
        ag_vertex *copy = vertex[made++] = ag_graph_add(graph, v, &v->out->type);
        if (!copy || !(copy->out->note = ag_graph_take(graph, sizeof(usage)))) return false;
        copy->group = reader;
        usage_of(v->out)->copy = copy->out;
        usage_of(v->out)->reader = NULL;
        read_copies(p, copy);
        note_readers(copy);
    }
    for (int i = 0; i < reader->vertices; i++) read_copies(p, reader->vertex[i]);
    reader->vertex = vertex, reader->vertices += size;
    return !graph->ctx->status;
}

static bool is_large(const ag_vertex *v) {
    return v->kind == AG_MAP && ag_bytes_of(v->out->type) >= LEAST_BYTES;
}

/* Tries each reader of the source once. Returns whether any has changed. */
static bool repeat_for_readers(pair *p) {
    bool changed = false;
    for (int i = 0; i < p->source->vertices && !p->graph->ctx->status; i++) {
        const ag_vertex *v = p->source->vertex[i];
        ag_group *reader = p->reader = usage_of(v->out)->reader;
        if (!reader || reader == &many || reader->tried_with == p->source || !is_large(v)) continue;
        reader->tried_with = p->source;
        ag_space space = reader->space;
        p->number++;
        int size = space.count == p->source->space.count ? find_cone(p, &space) : 0;
        if (!size || size + reader->vertices > 2 * AG_LARGEST_GROUP) continue;
        reader->space = space;
        changed |= repeat_cone(p, size);
    }
    return changed;
}

static bool drop_unread(ag_graph *graph, ag_group *groups) {
    if (graph->ctx->status) return false;
    ag_graph_begin_pass(graph);
    for (ag_group *group = groups; group; group = group->next) {
        for (int i = 0; i < group->vertices; i++) ag_graph_append(graph, group->vertex[i]);
        group->vertices = 0;
    }
    ag_graph_prune(graph);
    for (ag_vertex *v = graph->first; v; v = v->next) v->group->vertices++;
    return true;
}

bool ag_recompute(ag_graph *graph, ag_group *groups) {
    const ag_vertex *large = graph->first;
    while (large && !is_large(large)) large = large->next;
    if (!large || !graph->target || !survey(graph)) return false;
    pair p = {.graph = graph};
    bool changed = false;
    for (p.source = groups; p.source; p.source = p.source->next) changed |= repeat_for_readers(&p);
    for (ag_vertex *v = graph->first; v; v = v->next)
        for (int k = 0; k < v->outputs; k++) v->out[k].note = NULL;
    return changed && drop_unread(graph, groups);
}
