/* Finds the recurrences of repeats.h. At places along the trace it takes the shortest period of the
 * operations in a window, and then follows the passes both ways for as long as they are wired
 * alike.
 */
#include "trace/repeats.h"

/* Each window finds periods up to a quarter of its length. Outer loops are sought first. */
static const int32_t windows[] = {65536, 2048};

/* A pass that reads what is several passes old is taken together with those. */
#define MOST_MERGED_PASSES 8

/* A shorter loop is faster as straight code. */
#define FEWEST_NODES 4096

typedef struct {
    const ag_trace *t;
    const bool *alone;
    bool *taken;
    int32_t *border; /* room for a window */
} seeker;

/* The same for operands that are both constants, both computed, or of one input. */
static int32_t sort_of(const ag_trace *t, ag_term x) {
    return x < 0 ? -1 : ag_is_computed(t, x) ? -2 : t->node.at[x].input;
}

static bool are_alike(const ag_trace *t, int32_t u, int32_t v) {
    const ag_node *a = &t->node.at[u], *b = &t->node.at[v];
    bool alike = a->op == b->op;
    for (int k = 0; alike && k < ag_arity(a->op); k++)
        alike = sort_of(t, a->operand[k]) == sort_of(t, b->operand[k]);
    return alike;
}

/* By the longest border, as in the string search of Knuth, Morris and Pratt. */
static int32_t period_of(const seeker *s, int32_t first, int32_t length) {
    s->border[0] = 0;
    for (int32_t k = 1, matched = 0; k < length; k++) {
        while (matched && !are_alike(s->t, first + k, first + matched))
            matched = s->border[matched - 1];
        s->border[k] = matched += are_alike(s->t, first + k, first + matched);
    }
    return length - s->border[length - 1];
}

/* Whether the pass at `first` is wired as the model is, whose next pass tells a fixed distance from
 * a fixed node. Raises `*outside` to the latest node that the pass takes from outside. */
static bool follows(const seeker *s, ag_recurrence model, int32_t first, int32_t *outside) {
    const ag_node *node = s->t->node.at;
    if (first < 0 || first + model.period > s->t->node.count) return false;
    for (int32_t v = first, like = model.first; v < first + model.period; v++, like++) {
        if (s->taken[v] || !ag_is_computed(s->t, v) || !are_alike(s->t, v, like)) return false;
        for (int k = 0; k < ag_arity(node[v].op); k++) {
            ag_term x = node[v].operand[k], known = node[like].operand[k];
            if (!ag_is_computed(s->t, x)) continue;
            bool moves = known >= model.first - model.period &&
                         node[like + model.period].operand[k] == known + model.period;
            if (moves && v - x != like - known) return false;
            if (!moves && x > *outside) *outside = x;
        }
    }
    return true;
}

static ag_recurrence extended(const seeker *s, ag_recurrence model) {
    ag_recurrence r = model;
    int32_t outside = -1, latest = -1;
    for (; follows(s, model, r.first + r.steps * r.period, &latest) && latest < r.first; r.steps++)
        outside = latest;
    while (r.steps && follows(s, model, r.first - r.period, &outside) &&
           outside < r.first - r.period)
        r.first -= r.period, r.steps++;
    return r;
}

static int32_t end_of(ag_recurrence r) { return r.first + r.period * r.steps; }

/* Has no steps if there is none. */
static ag_recurrence recurrence_at(const seeker *s, int32_t first, int32_t window) {
    int32_t period = period_of(s, first, window);
    for (int merged = 1; merged <= MOST_MERGED_PASSES && 4 * merged * period <= window; merged++) {
        ag_recurrence r = extended(s, (ag_recurrence){first + period, merged * period, 0});
        if (r.steps >= AG_FEWEST_REPEATS && r.steps * r.period >= FEWEST_NODES) return r;
    }
    return (ag_recurrence){0};
}

/* Lanes are better than a scan, so it has to take over a good part of single nodes. */
static bool gains(const seeker *s, ag_recurrence r) {
    int64_t alone = 0;
    for (int32_t v = r.first; v < end_of(r); v++) alone += s->alone[v];
    return r.steps && 32 * alone >= end_of(r) - r.first;
}

static bool has_work_left(const seeker *s, int32_t first, int32_t window) {
    int32_t v = first;
    while (v < first + window && (!s->alone[v] || s->taken[v])) v++;
    return v < first + window;
}

ag_recurrences ag_find_recurrences(ag_ctx *ctx, const ag_trace *t, const bool *alone) {
    seeker s = {t, alone, ag_scratch(ctx, (size_t)t->node.count),
                ag_owned_array(ctx, windows[0], sizeof *s.border)};
    ag_recurrences found = {ag_owned_array(ctx, t->node.count / FEWEST_NODES, sizeof *found.at), 0};
    if (!s.taken || !s.border || !found.at) return found;
    for (size_t w = 0; w < sizeof windows / sizeof *windows; w++) {
        int32_t window = windows[w];
        for (int32_t first = 0; first + window <= t->node.count; first += window / 2) {
            if (!has_work_left(&s, first, window)) continue;
            ag_recurrence r = recurrence_at(&s, first, window);
            if (gains(&s, r)) {
                found.at[found.count++] = r;
                for (int32_t v = r.first; v < end_of(r); v++) s.taken[v] = true;
            }
            first = (int32_t)ag_max64(first, end_of(r) - window / 2);
        }
    }
    return found;
}
