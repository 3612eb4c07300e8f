/* Finds pipelines; start at ag_find_pipelines. One starts at a large step, and takes in each later
 * step that reads its results row by row. What those steps need besides joins too, or moves before
 * the pipeline, and all the rest stays behind it. */
#include "plan/pipeline/pipeline.h"

#include <stdlib.h>

/* Of the widest tensor in a slab. Several such are live at once, and should stay in L2. */
#define SLAB_BYTES (64 << 10)
/* A step that needs coarser rows, as attention needs whole sequences, may widen slabs to this. */
#define WIDEST_SLAB (1 << 20)
/* Fewer would leave the cores of most machines idle. */
#define FEWEST_SLABS 8
/* Smaller tensors stay in the cache anyway. */
#define LEAST_BYTES (256 << 10)
/* Each slab passes over all the shared matrices, so they must stay in L3. */
#define MOST_SHARED_BYTES (16 << 20)
/* What is computed ahead of a pipeline all lives at once. */
#define MOST_EARLY_BYTES (64 << 20)
/* The search ends after so many steps in a row that do not join, which keeps it linear. */
#define PATIENCE 48
/* If a long chain is not worth a pipeline, each of its steps would try all the rest. So a step
 * joins only so many tries that began further back than PATIENCE. */
#define MOST_DISTANT_TRIES 12
/* A slab has at least so much of each line that it cuts across, as of a transposed matrix. With
 * less, several slabs would fetch the same cache lines. */
#define SHORTEST_CUT_BYTES 128

typedef enum {
    SETTLED,     /* it runs before, and is not looked at */
    INDEPENDENT, /* it needs nothing of the pipeline */
    EARLY,       /* independent, and needed by the pipeline */
    MEMBER,
    LATE, /* it needs all of something that the pipeline computes */
} standing;

typedef struct {
    standing standing;
    bool needed_whole; /* an early group that cannot become a member */
    bool counted;      /* in early_bytes */
    ag_split *split;
} candidate;

/* What is kept of a group from one try to the next. */
typedef struct {
    int last_joined; /* the number of a try */
    int distant_tries;
} history;

/* What the members ask of the slabs. */
typedef struct {
    int64_t rows, most_slabs;
    int64_t widest_bytes, shared_bytes, early_bytes;
    int64_t passed_bytes, streamed_bytes; /* read from members, and from memory outside */
    int products;
} demands;

typedef struct {
    ag_graph *graph;
    candidate *of_group; /* by number, as is the next */
    history *history;
    ag_group *seed;
    demands demands;
    int tries;
    int last_late; /* the number of the last late group so far */
} search;

static candidate *candidate_of(const search *s, const ag_vertex *v) {
    static candidate settled = {.standing = SETTLED};
    return v && v->group->number >= s->seed->number ? &s->of_group[v->group->number] : &settled;
}

/* Predecessor k of a vertex: the writers of its inputs, then that of its own buffer. */
static const ag_vertex *predecessor(const ag_vertex *v, int k) {
    const ag_vertex *writer = k < v->inputs ? v->in[k]->buffer->writer : v->after;
    return writer && writer->group != v->group ? writer : NULL;
}

/* The latest standing among a group's predecessors. */
static standing latest_need(const search *s, const ag_group *group) {
    standing latest = SETTLED;
    for (int i = 0; i < group->vertices; i++)
        for (int k = 0; k <= group->vertex[i]->inputs; k++) {
            standing found = candidate_of(s, predecessor(group->vertex[i], k))->standing;
            if (found > latest) latest = found;
        }
    return latest;
}

static bool writes(const ag_touch *touch) { return touch->role >= AG_WRITES; }

/* The vertex of another group that last wrote what is touched, or NULL. */
static const ag_vertex *source_of(const ag_touch *touch) {
    return writes(touch) ? predecessor(touch->vertex, touch->vertex->inputs)
                         : touch->buffer->writer;
}

static bool makes_total(const ag_split *split, const ag_vertex *v) {
    for (const ag_touch *touch = split->touch; touch < split->touch + split->touches; touch++)
        if (touch->vertex == v && touch->role == AG_TOTALS) return true;
    return false;
}

/* Totals are finished after the last slab, in the order of their steps. */
static bool may_follow(const ag_touch *touch, int64_t rows, bool total) {
    if (touch->role == AG_TOTALS || touch->role == AG_READS_AT_END) return true;
    return !total && ag_stays_in_rows(touch, rows);
}

/* What all slabs together touch, leaving out what they share. */
static int64_t moving_bytes(const ag_touch *touch) {
    int64_t width = ag_min64(llabs(touch->stride), touch->highest - touch->lowest + 1);
    return touch->extent * width * ag_dtype_size(touch->buffer->type.dtype);
}

static int64_t most_slabs_of(const ag_split *split) {
    int64_t most = split->most_slabs;
    for (const ag_touch *touch = split->touch; touch < split->touch + split->touches; touch++)
        if (touch->stride && llabs(touch->stride) <= touch->highest - touch->lowest)
            most = ag_min64(most, moving_bytes(touch) / SHORTEST_CUT_BYTES);
    return most;
}

/* Adds a step's demands, unless they cannot be met. */
static bool admit(search *s, const ag_split *split) {
    demands d = s->demands;
    d.rows = ag_common_divisor(d.rows, split->extent);
    d.most_slabs = ag_min64(ag_min64(d.most_slabs, most_slabs_of(split)), d.rows);
    d.shared_bytes += split->shared_bytes;
    d.products += split->touch->vertex->op->family == AG_PRODUCT;
    if (d.most_slabs < FEWEST_SLABS || d.shared_bytes > MOST_SHARED_BYTES) return false;
    for (const ag_touch *touch = split->touch; touch < split->touch + split->touches; touch++) {
        const candidate *source = candidate_of(s, source_of(touch));
        bool passed = source->standing == MEMBER;
        if (touch->role == AG_WRITES && !ag_stays_in_rows(touch, d.rows)) return false;
        if (passed && !may_follow(touch, d.rows, makes_total(source->split, source_of(touch))))
            return false;
        int64_t bytes = moving_bytes(touch);
        d.widest_bytes = ag_max64(d.widest_bytes, bytes);
        if (!writes(touch)) *(passed ? &d.passed_bytes : &d.streamed_bytes) += bytes;
        if (source->standing == INDEPENDENT && !source->counted)
            d.early_bytes += ag_bytes_of(touch->buffer->type);
    }
    bool widens = d.rows < s->demands.rows && d.widest_bytes / d.rows > WIDEST_SLAB;
    if (widens || d.early_bytes > MOST_EARLY_BYTES) return false;
    for (const ag_touch *touch = split->touch; touch < split->touch + split->touches; touch++) {
        candidate *source = candidate_of(s, source_of(touch));
        if (source->standing == INDEPENDENT) source->counted = true;
    }
    s->demands = d;
    return true;
}

/* Many tries ask for the first way, so the group keeps that. */
static ag_split *split_of(const search *s, ag_group *group, int way) {
    if (way) return ag_split_of(s->graph, group, way);
    if (!group->split) group->split = ag_split_of(s->graph, group, 0);
    return group->split;
}

static bool join(search *s, ag_group *group) {
    history *past = &s->history[group->number];
    if (group->number - s->seed->number > PATIENCE && ++past->distant_tries > MOST_DISTANT_TRIES)
        return false;
    ag_split *split;
    for (int way = 0; (split = split_of(s, group, way)); way++)
        if (admit(s, split)) {
            s->of_group[group->number] = (candidate){MEMBER, .split = split};
            past->last_joined = s->tries;
            return true;
        }
    return false;
}

/* What is behind a fence is computed again so that it need not be kept, and must not run early. */
static bool may_move(const search *s, const ag_group *group) {
    for (int i = 0; i < group->vertices; i++)
        if (group->vertex[i]->recorded.fence > s->seed->founder) return false;
    return !group->pinned && !group->vertex[0]->op->impure;
}

/* Whether a group reads something of a member that need not be stored if the group joins too: its
 * last reader has been a member in the first try. A buffer's note is that reader. */
static bool saves_storing(const search *s, const ag_group *group) {
    for (int i = 0; i < group->vertices; i++)
        for (int k = 0; k <= group->vertex[i]->inputs; k++) {
            const ag_vertex *v = group->vertex[i], *source = predecessor(v, k);
            if (candidate_of(s, source)->standing != MEMBER) continue;
            const ag_group *reader = k < v->inputs ? v->in[k]->buffer->note : group;
            if (source->group->number > s->last_late) return true;
            if (reader && s->history[reader->number].last_joined >= s->tries - 1) return true;
        }
    return false;
}

/* Gives the last member. A second try leaves out the groups that would pass a late one for no gain,
 * since their results are better computed in the pipeline that reads them. */
static ag_group *grow(search *s, bool second_try) {
    ag_group *last = s->seed;
    s->tries++, s->last_late = -1;
    s->demands = (demands){.most_slabs = INT64_MAX};
    if (!join(s, s->seed)) return NULL;
    for (ag_group *group = last->next;
         group && !group->pipeline && group->number - last->number <= PATIENCE;
         group = group->next) {
        standing need = may_move(s, group) ? latest_need(s, group) : LATE;
        candidate *c = &s->of_group[group->number];
        standing unless_it_joins = need < MEMBER ? INDEPENDENT : LATE;
        *c = (candidate){.standing = unless_it_joins};
        if (need == MEMBER && (!second_try || saves_storing(s, group)) && join(s, group))
            last = group;
        if (c->standing == LATE) s->last_late = group->number;
    }
    return last;
}

static void need_early(search *s, const ag_vertex *v, bool whole) {
    candidate *source = candidate_of(s, v);
    if (source->standing != INDEPENDENT && source->standing != EARLY) return;
    source->standing = EARLY;
    source->needed_whole |= whole;
}

/* An early group becomes a member if the members read it row by row. */
static void try_to_take_in(search *s, ag_group *group) {
    ag_split *split = split_of(s, group, 0);
    if (!split || split->extent % s->demands.rows) return;
    for (int i = 0; i < group->vertices; i++)
        if (makes_total(split, group->vertex[i])) return;
    if (admit(s, split)) s->of_group[group->number] = (candidate){MEMBER, .split = split};
}

static void find_early_groups(search *s, ag_group *last) {
    for (ag_group *group = last; group != s->seed; group = group->previous) {
        const candidate *c = &s->of_group[group->number];
        if (c->standing == EARLY && !c->needed_whole) try_to_take_in(s, group);
        for (int k = 0; c->standing == MEMBER && k < c->split->touches; k++) {
            const ag_touch *touch = &c->split->touch[k];
            need_early(s, source_of(touch), !ag_stays_in_rows(touch, s->demands.rows));
        }
        for (int i = 0; c->standing == EARLY && i < group->vertices; i++)
            for (int k = 0; k <= group->vertex[i]->inputs; k++)
                need_early(s, predecessor(group->vertex[i], k), true);
    }
}

/* Equal slabs need only one set of steps, and a multiple of 4 of them suits most teams. */
static int64_t slab_rows_for(const demands *d) {
    int64_t slabs = ag_min64(ag_max64(d->widest_bytes / SLAB_BYTES, FEWEST_SLABS), d->most_slabs);
    slabs -= slabs % 4;
    for (int64_t fewer = slabs; fewer >= FEWEST_SLABS && 2 * fewer > slabs; fewer -= 4)
        if (d->rows % fewer == 0) return d->rows / fewer;
    int64_t rows = ag_ceil_div(d->rows, slabs);
    return rows >= 16L * FEWEST_SLABS ? ag_round_up(rows, 16) : rows;
}

/* Puts the early groups first and then the members, and gives the first. */
static ag_group *reorder(search *s, const ag_group *last, ag_pipeline *pipeline) {
    ag_group *first = s->seed, *end = last->next;
    int number = s->seed->number;
    for (ag_group *group = s->seed, *next; group != end; group = next) {
        const candidate *c = &s->of_group[group->number];
        next = group->next;
        if (c->standing == EARLY) {
            ag_move_group_before(group, s->seed);
            if (first == s->seed) first = group;
        } else if (c->standing == MEMBER) {
            if (group != s->seed && group != pipeline->last->next)
                ag_move_group_before(group, pipeline->last->next);
            group->pipeline = pipeline, group->split = c->split, pipeline->last = group;
        }
    }
    for (ag_group *group = first; group != end; group = group->next) group->number = number++;
    return first;
}

static bool is_large(const ag_group *group) {
    const ag_vertex *v = group->vertex[0];
    int64_t count = group->space.count ? group->space.count : v->out->count;
    return count >= LEAST_BYTES / (int64_t)sizeof(double);
}

/* Gives the group that then stands in the seed's place. */
static ag_group *try_seed(search *s) {
    s->of_group[s->seed->number].standing = INDEPENDENT;
    ag_group *last = grow(s, false);
    if (!last) return s->seed;
    const demands *d = &s->demands;
    bool had_products = d->products;
    if (s->last_late >= 0) last = grow(s, true);
    /* Without a product, nothing would fetch the memory of the loops. */
    if (had_products && !d->products) last = grow(s, false);
    /* It must keep enough in the cache to matter beside what it reads from memory anyway. */
    if (d->passed_bytes < ag_max64(LEAST_BYTES, d->streamed_bytes / 8)) return s->seed;
    find_early_groups(s, last);
    ag_pipeline *pipeline = ag_graph_take(s->graph, sizeof *pipeline);
    if (!pipeline) return s->seed;
    *pipeline =
        (ag_pipeline){s->seed, s->seed, d->rows, slab_rows_for(d), .shared_bytes = d->shared_bytes};
    return reorder(s, last, pipeline);
}

/* Results count as read after all groups. */
static void note_last_readers(const ag_graph *graph, ag_group *groups, bool clear) {
    for (ag_group *group = groups; group; group = group->next)
        for (int i = 0; i < group->vertices; i++)
            for (int k = 0; k < group->vertex[i]->inputs; k++)
                group->vertex[i]->in[k]->buffer->note = clear ? NULL : group;
    for (int k = 0; k < graph->results; k++)
        if (graph->result[k]) graph->result[k]->buffer->note = NULL;
}

ag_group *ag_find_pipelines(ag_graph *graph, ag_group *groups) {
    search s = {.graph = graph};
    size_t count = 0, large = 0;
    for (const ag_group *group = groups; group; group = group->next)
        count++, large += is_large(group);
    if (!large) return groups;
    s.of_group = ag_graph_take(graph, sizeof *s.of_group * count);
    s.history = ag_graph_take(graph, sizeof *s.history * count);
    if (!s.of_group || !s.history) return NULL;
    note_last_readers(graph, groups, false);
    for (ag_group *group = groups, *next; group && !graph->ctx->status; group = next) {
        s.seed = group;
        ag_group *first = !group->pipeline && is_large(group) ? try_seed(&s) : group;
        /* Early groups may form a pipeline among themselves. */
        next = first == group ? group->next : first;
    }
    groups = ag_list_in_order(graph, groups);
    note_last_readers(graph, groups, true);
    return graph->ctx->status ? NULL : groups;
}
