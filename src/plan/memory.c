/* Places buffers: results in the caller's memory, and the rest in one workspace, by lifetime. */
#include "ir/gaps.h"
#include "plan/pipeline/pipeline.h"

#include <limits.h>

#define MOST_SPENT 16

typedef struct {
    ag_gaps bytes;
    ag_gaps slab; /* of the pipeline at hand */
    /* Inputs that the loop at hand has read for the last time, which its results may overwrite. */
    const ag_buffer *spent[MOST_SPENT];
    int spent_count;
} workspace;

static int64_t bytes_of(const ag_buffer *buffer) {
    const ag_pipeline *within = ag_storage_of(buffer)->within;
    int64_t bytes = ag_bytes_of(buffer->type);
    return ag_round_up(within ? bytes / within->rows * within->slab_rows : bytes, AG_ALIGNMENT);
}

static bool is_temporary(const ag_storage *storage) {
    return storage->address.base == AG_BASE_WORKSPACE || storage->address.base == AG_BASE_SLAB;
}

static ag_gaps *gaps_for(workspace *w, const ag_buffer *buffer) {
    return ag_storage_of(buffer)->within ? &w->slab : &w->bytes;
}

static void note_use(ag_graph *graph, ag_buffer *buffer, const ag_group *group, bool stored,
                     ag_arena *constants) {
    bool first = !buffer->note;
    if (first && !(buffer->note = ag_graph_take(graph, sizeof(ag_storage)))) return;
    ag_storage *storage = buffer->note;
    bool stays = first ? buffer->origin == AG_COMPUTED : storage->within == group->pipeline;
    storage->within = stays ? group->pipeline : NULL;
    storage->stored = storage->stored || stored;
    if (storage->last_use != group->number) storage->read_apart = false;
    storage->last_use = group->number;
    if (storage->placed || buffer->origin == AG_COMPUTED) return;
    storage->placed = true;
    if (buffer->origin == AG_FROM_INPUT) {
        storage->address = (ag_address){ag_base_of_input(graph, buffer), 0};
    } else {
        const void *data = buffer->data;
        if (!buffer->memory) data = ag_arena_words(graph->ctx, constants, data, 2);
        storage->address = ag_fixed_address(data);
    }
}

static void find_lifetimes(ag_graph *graph, const ag_group *group, ag_arena *constants) {
    for (int i = 0; i < group->vertices; i++) {
        const ag_vertex *v = group->vertex[i];
        for (int k = 0; k < v->inputs; k++) {
            ag_buffer *x = v->in[k]->buffer;
            note_use(graph, x, group, !x->writer || x->writer->group != group, constants);
            if (!x->note) return;
            ag_storage_of(x)->last_reader = v;
            if (!ag_reads_in_order(v) || !ag_ref_is_whole(v->in[k]))
                ag_storage_of(x)->read_apart = true;
        }
        for (int k = 0; k < v->outputs; k++)
            note_use(graph, &v->out[k], group, !ag_yields_value(v), constants);
    }
}

/* Totals are finished after the last slab, and each slab may read any buffer that comes from
 * outside. So all of those live until the pipeline ends. */
static void extend_lifetimes(const ag_group *group) {
    for (int k = 0; k < group->split->touches; k++) {
        const ag_touch *touch = &group->split->touch[k];
        ag_storage *storage = ag_storage_of(touch->buffer);
        if (touch->role == AG_TOTALS || touch->role == AG_READS_AT_END) storage->within = NULL;
        if (storage->within || storage->last_use > group->pipeline->last->number) continue;
        storage->last_use = group->pipeline->last->number;
        storage->read_apart = true;
    }
}

static void note_if_spent(workspace *w, const ag_vertex *v, const ag_buffer *x) {
    ag_storage *storage = ag_storage_of(x);
    if (storage->last_reader != v || storage->read_apart || !is_temporary(storage) ||
        x->writer->group == v->group || bytes_of(x) < AG_IN_PLACE_FROM ||
        w->spent_count == MOST_SPENT)
        return;
    w->spent[w->spent_count++] = x;
    storage->last_reader = NULL;
}

static void begin_life(workspace *w, const ag_buffer *buffer) {
    ag_storage *storage = ag_storage_of(buffer);
    if (!storage->stored || storage->placed) return;
    storage->placed = true;
    for (int k = w->spent_count - 1; k >= 0 && buffer->writer->kind == AG_MAP; k--) {
        const ag_buffer *old = w->spent[k];
        if (old->count != buffer->count || old->type.dtype != buffer->type.dtype ||
            ag_storage_of(old)->within != storage->within)
            continue;
        storage->address = ag_storage_of(old)->address;
        storage->in_place = true;
        ag_storage_of(old)->last_use = -1;
        w->spent[k] = w->spent[--w->spent_count];
        return;
    }
    storage->address = (ag_address){storage->within ? AG_BASE_SLAB : AG_BASE_WORKSPACE,
                                    ag_occupy(gaps_for(w, buffer), bytes_of(buffer))};
}

static void end_life(workspace *w, const ag_buffer *buffer, int now) {
    ag_storage *storage = ag_storage_of(buffer);
    if (!is_temporary(storage) || storage->last_use != now) return;
    ag_vacate(gaps_for(w, buffer), (ag_gap){storage->address.offset, bytes_of(buffer)});
    storage->last_use = -1;
}

/* Frees the buffers of a group that were last used by group number `now`. */
static void end_lives(workspace *w, const ag_group *group, int now) {
    for (int i = 0; i < group->vertices; i++) {
        const ag_vertex *v = group->vertex[i];
        for (int k = 0; k < v->inputs; k++) end_life(w, v->in[k]->buffer, now);
        for (int k = 0; k < v->outputs; k++) end_life(w, &v->out[k], now);
    }
}

static void end_pipeline(workspace *w, ag_pipeline *pipeline) {
    for (const ag_group *group = pipeline->first; group != pipeline->last; group = group->next)
        end_lives(w, group, pipeline->last->number);
    pipeline->buffer_bytes = w->slab.end;
    w->slab.gaps = 0, w->slab.end = 0;
}

int64_t ag_place_buffers(ag_graph *graph, ag_group *groups, ag_arena *constants) {
    for (const ag_group *group = groups; group; group = group->next)
        find_lifetimes(graph, group, constants);
    if (graph->ctx->status) return 0;
    for (int k = 0; k < graph->results; k++) {
        if (!graph->result[k] || ag_elements(graph->result[k]->type) == 0) continue;
        ag_storage *storage = ag_storage_of(graph->result[k]->buffer);
        storage->stored = storage->placed = true;
        storage->within = NULL;
        storage->address = (ag_address){ag_base_of_result(graph, k), 0};
    }
    for (const ag_group *group = groups; group; group = group->next)
        if (group->pipeline) extend_lifetimes(group);
    /* What the prologue makes must last through all later runs. */
    for (const ag_group *group = groups; group && group->in_prologue; group = group->next)
        ag_storage_of(group->vertex[0]->out)->last_use = INT_MAX;
    workspace w = {0};
    for (const ag_group *group = groups; group; group = group->next) {
        w.spent_count = 0;
        for (int i = 0; i < group->vertices; i++) {
            const ag_vertex *v = group->vertex[i];
            for (int k = 0; k < v->inputs; k++) note_if_spent(&w, v, v->in[k]->buffer);
            for (int k = 0; k < v->outputs; k++) begin_life(&w, &v->out[k]);
        }
        end_lives(&w, group, group->number);
        if (group->pipeline && group == group->pipeline->last) end_pipeline(&w, group->pipeline);
    }
    return w.bytes.end;
}
