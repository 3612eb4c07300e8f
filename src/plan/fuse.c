/* Finds the groups that groups.h describes; start at ag_fuse. Each vertex joins the loop of an
 * input if it can, else the latest loop of its size, else starts one. To let it join, other groups
 * that it needs may be hoisted before that loop. A second pass, backwards, sinks work to the loop
 * that uses it. Every search is bounded, so both passes are linear. */
#include "plan/groups.h"
#include "plan/invariants.h"

#define MOST_HOISTED 32
#define SEARCH_BUDGET 256
#define POSITION_GAP ((int64_t)1 << 32)
#define RECENT_SLOTS 61
/* The elements of a loop whose tensors may not stay in the cache. */
#define LARGE_LOOP 65536

typedef struct {
    ag_graph *graph;
    ag_group *first, *last;
    ag_group *recent[RECENT_SLOTS]; /* loops, by their number of elements */
    uint64_t search;
    ag_group *hoisted[MOST_HOISTED]; /* each after those that it needs */
    int hoists, budget;
} fuser;

/* Predecessor k of a vertex: the writers of its inputs, then that of its own buffer. */
static ag_group *needed_group(const ag_vertex *v, int k) {
    const ag_vertex *writer = k < v->inputs ? v->in[k]->buffer->writer : v->after;
    return writer ? writer->group : NULL;
}

/* The floating vertex that is input k, or NULL. What it needs, its reader needs. */
static const ag_vertex *floating_input(const ag_vertex *v, int k) {
    const ag_vertex *writer = k < v->inputs ? v->in[k]->buffer->writer : NULL;
    return writer && writer->floats ? writer : NULL;
}

static bool can_share_loop(const ag_vertex *v, int k) {
    if (k < v->inputs) return ag_edge_of(v, k) != AG_APART;
    /* Additions commute; any other write must be complete before the next begins. */
    return !v->place.overlaps || (v->place.adds && v->after->place.adds);
}

/* Lists `group` and what it needs, as far as they come after `target`. False if that includes
 * `target` itself, or is too much to look at. */
static bool collect_hoists(fuser *f, ag_group *group, const ag_group *target) {
    if (group->position < target->position || group->visited == f->search) return true;
    if (group == target || group->pinned) return false;
    group->visited = f->search;
    for (const ag_link *link = group->needs; link; link = link->next)
        if (--f->budget < 0 || !collect_hoists(f, link->group, target)) return false;
    if (f->hoists == MOST_HOISTED) return false;
    f->hoisted[f->hoists++] = group;
    return true;
}

static void unlink_group(fuser *f, ag_group *group) {
    *(group->previous ? &group->previous->next : &f->first) = group->next;
    *(group->next ? &group->next->previous : &f->last) = group->previous;
}

static void link_before(fuser *f, ag_group *group, ag_group *next, int64_t gap) {
    group->next = next;
    group->previous = next ? next->previous : f->last;
    group->position = (group->previous ? group->previous->position : 0) + gap;
    *(group->previous ? &group->previous->next : &f->first) = group;
    *(next ? &next->previous : &f->last) = group;
}

static void link_needs(fuser *f, const ag_vertex *v, ag_group *group) {
    for (int k = 0; k <= v->inputs; k++) {
        if (floating_input(v, k)) link_needs(f, floating_input(v, k), group);
        ag_group *needed = needed_group(v, k);
        if (!needed || needed == group || (group->needs && group->needs->group == needed)) continue;
        ag_link *link = ag_graph_take(f->graph, sizeof *link);
        if (link) *link = (ag_link){group->needs, needed}, group->needs = link;
    }
}

static void enter(fuser *f, ag_vertex *v, ag_group *group) {
    v->group = group;
    group->vertices++;
    link_needs(f, v, group);
}

/* Whether all that `v` needs is in the group, or can be before it. */
static bool is_ready_in(fuser *f, const ag_vertex *v, const ag_group *group) {
    for (int k = 0; k <= v->inputs; k++) {
        if (floating_input(v, k) && !is_ready_in(f, floating_input(v, k), group)) return false;
        ag_group *needed = needed_group(v, k);
        if (needed && !(needed == group ? can_share_loop(v, k) : collect_hoists(f, needed, group)))
            return false;
    }
    return true;
}

static bool hoists_call(const fuser *f) {
    for (int k = 0; k < f->hoists; k++)
        if (!f->hoisted[k]->space.count) return true;
    return false;
}

static bool try_to_join(fuser *f, ag_vertex *v, ag_group *group, bool may_hoist_calls) {
    if (!group || !group->space.count || group->vertices == AG_LARGEST_GROUP) return false;
    if (group->founder < v->recorded.fence) return false;
    f->search++;
    f->hoists = 0;
    f->budget = SEARCH_BUDGET;
    if (!is_ready_in(f, v, group) || (!may_hoist_calls && hoists_call(f))) return false;
    int64_t distance = group->position - (group->previous ? group->previous->position : 0);
    int64_t gap = distance / (4L * MOST_HOISTED);
    ag_space space = group->space;
    if ((f->hoists && !gap) || !ag_space_admit(&space, v)) return false;
    group->space = space;
    for (int k = 0; k < f->hoists; k++) {
        unlink_group(f, f->hoisted[k]);
        link_before(f, f->hoisted[k], group, gap);
    }
    enter(f, v, group);
    return true;
}

static void assign(fuser *f, ag_vertex *v) {
    ag_group **recent = &f->recent[v->count % RECENT_SLOTS];
    if (v->kind != AG_CALL) {
        /* Of the loops that compute an input, the latest first. */
        for (int64_t below = INT64_MAX;;) {
            ag_group *latest = NULL;
            for (int k = 0; k < v->inputs; k++) {
                ag_group *group = needed_group(v, k);
                if (group && group->position < below &&
                    (!latest || group->position > latest->position))
                    latest = group;
            }
            if (!latest) break;
            if (try_to_join(f, v, latest, true)) return;
            below = latest->position;
        }
        /* Zeros written early would only hold their buffer for longer. A large loop gains little
         * from joining another, and must not pull calls out of their own pipeline. */
        bool fills =
            v->kind == AG_PLACE && v->place.overlaps && !v->after && !v->in[0]->buffer->writer;
        if (!fills && *recent && (*recent)->space.count == v->count &&
            try_to_join(f, v, *recent, v->count < LARGE_LOOP))
            return;
    }
    ag_group *group = ag_graph_take(f->graph, sizeof *group);
    if (!group) return;
    group->founder = v->recorded.time;
    group->pinned = v->kind == AG_CALL && v->op->ordered;
    if (v->kind != AG_CALL) {
        group->space.count = v->count;
        ag_space_admit(&group->space, v);
        *recent = group;
    }
    link_before(f, group, NULL, POSITION_GAP);
    enter(f, v, group);
}

/* A buffer's note in the backward pass: the one loop that reads it in order, or this. */
static ag_group many;

static void note_reader(ag_buffer *buffer, ag_group *reader) {
    buffer->note = !buffer->note || buffer->note == reader ? reader : &many;
}

/* A value that only a later loop uses is computed there, unless that moves more memory. */
static void try_to_sink(ag_vertex *v) {
    ag_group *user = NULL;
    int64_t saved = 0, added = 0;
    for (int k = 0; k < v->outputs; k++) {
        if (!v->out[k].live) continue;
        user = !user || user == v->out[k].note ? v->out[k].note : &many;
        saved += 2 * ag_dtype_size(v->out[k].type.dtype);
    }
    if (!user || user == &many || user == v->group || user->space.count != v->count) return;
    for (int k = 0; k < v->inputs; k++) {
        const ag_buffer *x = v->in[k]->buffer;
        bool small = x->origin == AG_FROM_CONSTANT ? !x->memory : x->count < v->count;
        bool stored =
            !x->writer || x->writer->group != v->group || (x->note && x->note != v->group);
        if (!small && x->note != user) added += (stored ? 1 : 2) * ag_dtype_size(x->type.dtype);
    }
    ag_space space = user->space;
    bool per_row = v->per_row;
    if (added <= saved && ag_space_admit(&space, v)) {
        user->space = space;
        v->group->vertices--;
        (v->group = user)->vertices++;
    } else {
        v->per_row = per_row;
    }
}

static void sink(ag_graph *graph) {
    for (int k = 0; k < graph->results; k++)
        if (graph->result[k]) graph->result[k]->buffer->note = &many;
    for (ag_vertex *v = graph->last; v; v = v->previous) {
        if (v->kind == AG_MAP) try_to_sink(v);
        for (int k = 0; k < v->inputs; k++) {
            ag_buffer *x = v->in[k]->buffer;
            bool direct =
                !x->writer || x->writer->group == v->group || ag_edge_of(v, k) == AG_SAME_INDEX;
            note_reader(x, direct ? v->group : &many);
        }
    }
}

/* A lookup walks by strides, which suit the loop of any reader of its own shape. */
static bool can_anchor(const ag_vertex *reader, int k) {
    const ag_ref *x = reader->in[k];
    return ag_reads_in_order(reader) && ag_ref_is_whole(x) &&
           (x->buffer->writer->kind == AG_PIECES || ag_same_shape(x->type, x->buffer->type));
}

/* A large lookup is done again if its table is the smaller, since that must then live as long. */
static bool is_only_loads(const ag_vertex *v) {
    if (v->kind != AG_LOOKUP) return v->kind == AG_PIECES;
    return v->count >= LARGE_LOOP && 2 * v->in[0]->buffer->count <= v->count;
}

/* Such vertices float if every reader takes them index for index. Returns whether any floats. */
static bool mark_floating(ag_graph *graph) {
    bool any = false;
    for (ag_vertex *v = graph->first; v; v = v->next) {
        any |= v->floats = is_only_loads(v) && !v->out->is_result;
        for (int k = 0; k < v->inputs; k++)
            if (floating_input(v, k) && !can_anchor(v, k)) v->in[k]->buffer->writer->floats = false;
    }
    return any;
}

/* Gives a reader its loop's copy of a floating input. The original remembers the latest copy. */
static void anchor_input(ag_graph *graph, ag_vertex *v, int k) {
    const ag_ref *x = v->in[k], **latest = &x->buffer->replacement;
    if (!*latest || (*latest)->buffer->writer->group != v->group) {
        ag_vertex *copy = ag_graph_add(graph, x->buffer->writer, &x->buffer->type);
        if (!copy) return;
        copy->floats = false, copy->per_row = v->per_row, copy->out->live = true;
        (copy->group = v->group)->vertices++;
        *latest = copy->out->whole;
    }
    x = ag_graph_ref(graph, (*latest)->buffer, x->type, x->stride, 0);
    if (x) v->in[k] = x;
}

static void anchor_floating(ag_graph *graph) {
    for (ag_vertex *v, *next = ag_graph_begin_pass(graph); (v = next);) {
        next = v->next;
        for (int k = 0; k < v->inputs; k++)
            if (floating_input(v, k)) anchor_input(graph, v, k);
        if (!v->floats) ag_graph_append(graph, v);
    }
}

static void list_vertices(fuser *f) {
    int number = 0;
    for (ag_group *group = f->first; group; group = group->next) {
        if (!group->vertices)
            unlink_group(f, group);
        else
            group->number = number++;
        group->vertex = ag_graph_take(f->graph, sizeof *group->vertex * (size_t)group->vertices);
        group->vertices = 0;
    }
    for (ag_vertex *v = f->graph->first; v && !f->graph->ctx->status; v = v->next) {
        v->group->vertex[v->group->vertices++] = v;
        for (int k = 0; k < v->inputs; k++) v->in[k]->buffer->note = NULL;
        for (int k = 0; k < v->outputs; k++) v->out[k].note = NULL;
    }
}

ag_group *ag_fuse(ag_graph *graph) {
    fuser f = {.graph = graph};
    bool any_floats = mark_floating(graph);
    for (ag_vertex *v = graph->first; v && !graph->ctx->status; v = v->next)
        if (!v->floats) assign(&f, v);
    if (graph->ctx->status) return NULL;
    sink(graph);
    if (any_floats) anchor_floating(graph);
    list_vertices(&f);
    if (!graph->ctx->status && ag_recompute(graph, f.first)) list_vertices(&f);
    assert(graph->ctx->status || ag_groups_are_in_order(graph));
    return graph->ctx->status ? NULL : f.first;
}
