/* Puts units into tasks, and chooses the cut whose tasks cost least; see repeats.h. */
#include "trace/repeats.h"

#include "trace/table.h"

#include <math.h>
#include <stdlib.h>

/* A shorter trace runs well enough as straight code, if it has no plain repeats. Across the lanes
 * of a batch, so does a much longer one. */
#define MOST_STRAIGHT_NODES 2048
#define MOST_STRAIGHT_NODES_IN_LANES 65536

/* Each reach is a quarter of the one before, so one of them suits any loop of 8 passes. */
#define LONGEST_REACH 16384
#define SHORTEST_REACH 4

/* The costs of an element, in tensor ops: of one that is computed, and of one that is moved. */
#define COMPUTED (1.0 / 64)
#define MOVED (1.0 / 8)

enum { UNSEEN = -1, WAITING = -2 };

typedef struct {
    ag_ctx *ctx;
    const ag_trace *t;
    ag_grouping *g;
    int32_t *level; /* of each node that leads */
} finder;

typedef struct {
    double steps, elements; /* both in tensor ops */
    int64_t alone;          /* the nodes that run one by one */
} cost;

static double total(cost c) { return c.steps + c.elements; }

static const ag_uses *count_uses(ag_ctx *ctx, const ag_trace *t) {
    ag_uses *uses = ag_owned_array(ctx, t->node.count, sizeof *uses);
    for (int32_t v = 0; uses && v < t->node.count; v++) {
        uses[v] = (ag_uses){.last = v};
        for (int k = 0; k < ag_arity(t->node.at[v].op); k++) {
            ag_term x = t->node.at[v].operand[k];
            if (x >= 0) uses[x].last = v, uses[x].count += uses[x].count < UINT8_MAX;
        }
    }
    for (int64_t k = 0; uses && k < t->result.count; k++) {
        ag_term x = t->result.at[k];
        if (x >= 0) uses[x].is_result = true, uses[x].count += uses[x].count < UINT8_MAX;
    }
    return uses;
}

static ag_unit *unit_of(const finder *f, int32_t v) { return &f->g->unit[f->g->unit_of[v]]; }

/* The nodes that run as one with `v`, the first of which leads. A rare component is taken apart. */
static const int32_t *run_with(const finder *f, int32_t v, int32_t *count) {
    const ag_unit *unit = unit_of(f, v);
    bool apart = unit->way == AG_ONE_BY_ONE;
    *count = apart ? 1 : unit->size;
    return f->g->member + unit->start + (apart ? f->g->position[v] : 0);
}

static int32_t leader_of(const finder *f, int32_t v) { return *run_with(f, v, &(int32_t){0}); }

/* Takes apart the components that have a signature which too few others have. */
static void drop_rare_components(const finder *f) {
    ag_number_table counts = {0};
    for (int pass = 0; pass < 2; pass++)
        for (ag_unit *unit = f->g->unit; unit < f->g->unit + f->g->units; unit++) {
            int32_t *count =
                unit->way == AG_IN_LANES ? ag_number_for(f->ctx, &counts, unit->signature) : NULL;
            if (count && pass == 0) ++*count;
            if (count && pass == 1 && *count < AG_FEWEST_REPEATS) unit->way = AG_ONE_BY_ONE;
        }
    ag_release(f->ctx, counts.entry);
}

typedef struct {
    int32_t leader, done, level; /* `done` counts its nodes whose operands have levels */
} visit;

/* Goes on through a unit's operands. Gives a leader that has no level yet, or -1 at the end. */
static int32_t advance(const finder *f, visit *at) {
    int32_t count;
    const int32_t *member = run_with(f, at->leader, &count);
    for (; at->done < count; at->done++) {
        const ag_node *node = &f->t->node.at[member[at->done]];
        for (int k = 0; k < ag_arity(node->op); k++) {
            int32_t x = node->operand[k];
            if (!ag_is_computed(f->t, x) || (x = leader_of(f, x)) == at->leader) continue;
            if (f->level[x] < 0) return x;
            at->level = (int32_t)ag_max64(at->level, f->level[x]);
        }
    }
    return -1;
}

/* A unit runs a level after all that it reads, and a single node at the end of that level: so the
 * odd passes at the border of a grid do not delay their neighbours. False if units need each other.
 */
static bool find_levels(const finder *f) {
    AG_GROWING(visit) path = {0};
    bool ordered = true;
    for (int32_t v = 0; v < f->t->node.count; v++) f->level[v] = UNSEEN;
    for (int32_t v = 0; ordered && v < f->t->node.count; v++) {
        if (!ag_is_computed(f->t, v) || f->level[leader_of(f, v)] != UNSEEN) continue;
        for (int32_t next = v; ordered && (next >= 0 || path.count);) {
            if (next >= 0) {
                ordered = f->level[next] == UNSEEN && AG_PUSH(f->ctx, path, (visit){next, 0, 0});
                if (!ordered) break;
                f->level[next] = WAITING;
            }
            visit *at = &path.at[path.count - 1];
            if ((next = advance(f, at)) >= 0) continue;
            f->level[at->leader] = at->level + (unit_of(f, at->leader)->way != AG_ONE_BY_ONE);
            path.count--;
        }
    }
    ag_release(f->ctx, path.at);
    return ordered;
}

/* From here on a signature holds the level too, and every node has its unit's level. */
static void tell_levels_apart(const finder *f) {
    for (int32_t k = 0; k < f->g->units; k++) {
        ag_unit *unit = &f->g->unit[k];
        const int32_t *member = ag_members_of(f->g, k);
        if (unit->way == AG_ONE_BY_ONE) continue;
        for (int32_t j = 1; j < unit->size; j++) f->level[member[j]] = f->level[member[0]];
        uint64_t kind = unit->way == AG_IN_LANES  ? unit->signature
                        : unit->way == AG_AS_SCAN ? (uint64_t)k
                                                  : 0;
        unit->signature = ag_mix(ag_mix(ag_mix(0, unit->way), kind), (uint64_t)f->level[member[0]]);
    }
    drop_rare_components(f);
}

static uint64_t task_hash(const finder *f, int32_t v) {
    const ag_unit *unit = unit_of(f, v);
    return unit->way == AG_ONE_BY_ONE ? ag_mix(0, (uint64_t)f->level[v]) : unit->signature;
}

static int64_t count_outside_reads(const finder *f, int32_t v) {
    const ag_node *node = &f->t->node.at[v];
    int64_t reads = 0;
    for (int k = 0; k < ag_arity(node->op); k++)
        reads += ag_is_computed(f->t, node->operand[k]) &&
                 f->g->unit_of[node->operand[k]] != f->g->unit_of[v];
    return reads;
}

static cost cost_of_tasks(const finder *f) {
    enum { STEPS_OF_SUMS = 4 };
    ag_number_table first_units = {0};
    cost c = {0};
    for (int32_t k = 0; k < f->g->units; k++) {
        const ag_unit *unit = &f->g->unit[k];
        if (unit->way == AG_ONE_BY_ONE) c.alone += unit->size;
        if (unit->way == AG_ONE_BY_ONE || unit->way == AG_AS_SCAN) continue;
        int32_t *seen = ag_number_for(f->ctx, &first_units, unit->signature);
        int64_t reads = 0;
        for (int32_t j = 0; j < unit->size; j++)
            reads += count_outside_reads(f, ag_members_of(f->g, k)[j]);
        if (seen && !(*seen)++)
            c.steps += unit->way == AG_AS_SUMS ? STEPS_OF_SUMS : (double)(unit->size + reads);
        c.elements += COMPUTED * unit->size + MOVED * (double)reads;
    }
    ag_release(f->ctx, first_units.entry);
    c.steps += (double)c.alone;
    return c;
}

/* Sets the units and their levels, in memory that the context owns. */
static cost cut_at(finder *f, int32_t reach, ag_recurrences kept) {
    const cost impossible = {INFINITY, 0, 0};
    f->level = ag_owned_array(f->ctx, f->t->node.count, sizeof *f->level);
    if (!f->level || !ag_cut_into_units(f->ctx, f->t, reach, kept, f->g)) return impossible;
    drop_rare_components(f);
    if (!find_levels(f)) {
        if (reach < INT32_MAX) return impossible;
        /* Whole components can need each other only by way of a recurrence. */
        for (ag_unit *unit = f->g->unit; unit < f->g->unit + f->g->units; unit++)
            if (unit->way == AG_IN_LANES) unit->way = AG_ONE_BY_ONE;
        if (!find_levels(f)) return impossible;
    }
    tell_levels_apart(f);
    return cost_of_tasks(f);
}

/* Whether nearly all the work is in long vectors, so that no other cut can gain much. */
static bool is_good_enough(cost c) { return 32 * c.steps < c.elements; }

/* Leaves the best cut in place. Cutting edges makes for gathers, so it has to gain a lot. */
static cost cut_best(finder *f, ag_recurrences kept, int64_t most_straight_nodes) {
    size_t height = f->ctx->height;
    int32_t best_reach = INT32_MAX, last_reach = best_reach;
    cost best = cut_at(f, best_reach, kept);
    double to_beat = total(best) / 2;
    bool worth_cutting = best.alone > most_straight_nodes;
    for (int32_t reach = LONGEST_REACH; worth_cutting && reach >= SHORTEST_REACH; reach /= 4) {
        if (f->ctx->status || is_good_enough(best)) break;
        if (2L * reach > f->t->node.count) continue;
        ag_unwind(f->ctx, height, AG_EMPTY);
        cost c = cut_at(f, last_reach = reach, kept);
        if (total(c) < to_beat) best = c, best_reach = reach, to_beat = total(c);
    }
    if (last_reach == best_reach) return best;
    ag_unwind(f->ctx, height, AG_EMPTY);
    return cut_at(f, best_reach, kept);
}

static int by_level(const void *first, const void *second) {
    const ag_task *a = first, *b = second;
    return a->level != b->level ? a->level - b->level
           : a->way != b->way   ? (int)a->way - (int)b->way
                                : a->start - b->start;
}

/* Counts a node's item in its task, which is made if need be. Once `g->item` is set, lists it. */
static void enter(const finder *f, ag_number_table *tasks, int32_t v) {
    ag_grouping *g = f->g;
    int32_t *number = ag_number_for(f->ctx, tasks, task_hash(f, v));
    if (!number) return;
    ag_way way = unit_of(f, v)->way;
    if (!*number) *number = ++g->tasks;
    if (!g->task) return;
    ag_task *task = &g->task[*number - 1];
    task->way = way, task->level = f->level[v];
    if (g->item) g->item[task->start + task->count] = way == AG_ONE_BY_ONE ? v : g->unit_of[v];
    task->count++;
}

/* Sums that are results come in the order of the results, which then need no gather. */
static void enter_all(const finder *f, ag_number_table *tasks) {
    const ag_trace *t = f->t;
    bool *entered = ag_scratch(f->ctx, (size_t)f->g->units);
    for (int64_t k = 0; entered && k < t->result.count; k++) {
        ag_term v = t->result.at[k];
        if (!ag_is_computed(t, v) || unit_of(f, v)->way != AG_AS_SUMS) continue;
        if (!entered[f->g->unit_of[v]]) enter(f, tasks, v);
        entered[f->g->unit_of[v]] = true;
    }
    for (int32_t v = 0; entered && v < t->node.count; v++)
        if (ag_is_computed(t, v) && leader_of(f, v) == v && !entered[f->g->unit_of[v]])
            enter(f, tasks, v);
}

/* Three passes: to count the tasks, to count their items, and to list those. */
static void list_tasks(const finder *f) {
    ag_grouping *g = f->g;
    ag_number_table tasks = {0};
    enter_all(f, &tasks);
    g->task = ag_scratch(f->ctx, sizeof *g->task * (size_t)g->tasks);
    enter_all(f, &tasks);
    int32_t items = 0;
    for (int32_t k = 0; g->task && k < g->tasks; k++)
        g->task[k].start = items, items += g->task[k].count, g->task[k].count = 0;
    g->item = ag_owned_array(f->ctx, items, sizeof *g->item);
    enter_all(f, &tasks);
    ag_release(f->ctx, tasks.entry);
    if (g->task) qsort(g->task, (size_t)g->tasks, sizeof *g->task, by_level);
}

static ag_recurrences recurrences_left(const finder *f) {
    bool *alone = ag_owned_array(f->ctx, f->t->node.count, sizeof *alone);
    for (int32_t v = 0; alone && v < f->t->node.count; v++)
        alone[v] = ag_is_computed(f->t, v) && unit_of(f, v)->way == AG_ONE_BY_ONE;
    return alone ? ag_find_recurrences(f->ctx, f->t, alone) : (ag_recurrences){0};
}

bool ag_find_repeats(ag_ctx *ctx, const ag_trace *t, bool has_lanes, ag_grouping *g) {
    *g = (ag_grouping){.uses = count_uses(ctx, t)};
    finder f = {ctx, t, g, NULL};
    int64_t most_straight_nodes = has_lanes ? MOST_STRAIGHT_NODES_IN_LANES : MOST_STRAIGHT_NODES;
    size_t height = ctx->height;
    cost c = cut_best(&f, (ag_recurrences){0}, most_straight_nodes);
    if (!ctx->status && c.alone > most_straight_nodes) {
        ag_recurrences found = recurrences_left(&f);
        if (found.count) {
            ag_retain(found.at);
            ag_unwind(ctx, height, AG_EMPTY);
            if (ag_own(ctx, found.at)) cut_best(&f, found, most_straight_nodes);
        }
    }
    if (!ctx->status) list_tasks(&f);
    return !ctx->status;
}
