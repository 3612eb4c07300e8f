/* Cuts a trace into the units of repeats.h: recurrences, long sums, and the components that are
 * left once every edge that is longer than the reach is gone. */
#include "trace/repeats.h"
#include "trace/table.h"

#define NONE (-1)

typedef enum { PLAIN, IN_SHORT_SUM, IN_SUM, IN_RECURRENCE } role;

typedef struct {
    const ag_trace *t;
    const ag_uses *uses;
    int32_t reach;
    uint8_t *role;
    int32_t *parent; /* an earlier node of the same unit; the first has itself */
} cutter;

static bool adds(const cutter *c, int32_t v) {
    ag_operation op = c->t->node.at[v].op;
    return (op == AG_DO_add || op == AG_DO_sub) && c->role[v] != IN_RECURRENCE;
}

static bool is_used_once(const cutter *c, ag_term x) {
    return ag_is_computed(c->t, x) && c->uses[x].count == 1;
}

static bool is_partial_sum(const cutter *c, ag_term x) { return is_used_once(c, x) && adds(c, x); }

static bool is_zero(const cutter *c, ag_term x) { return x < 0 && c->t->constant.at[~x] == 0; }

/* The operand that an addition adds to. The other may be a sum too, but is then one pass's own. */
static ag_term accumulator_of(const cutter *c, int32_t v) {
    ag_term a = c->t->node.at[v].operand[0], b = c->t->node.at[v].operand[1];
    if (c->t->node.at[v].op == AG_DO_sub) return a;
    ag_term older = a < b ? a : b, newer = a < b ? b : a;
    if (is_partial_sum(c, older) || !is_partial_sum(c, newer) || is_zero(c, older)) return older;
    if (is_used_once(c, older) && v - older > c->reach) return older;
    return v - newer > c->reach ? newer : a;
}

/* An array that starts as zeros and is added to has short sums too, which must not make their
 * passes differ from the others. */
static bool spans_passes(const cutter *c, int32_t first, int32_t last) {
    ag_term start = accumulator_of(c, first);
    if (last - (is_used_once(c, start) ? start : first) > c->reach) return true;
    return is_zero(c, start) && c->reach < c->t->node.count &&
           (c->uses[last].is_result || c->uses[last].last - last > c->reach);
}

static void find_sums(cutter *c) {
    for (int32_t last = (int32_t)c->t->node.count - 1; last >= 0; last--) {
        if (c->role[last] != PLAIN || !adds(c, last)) continue;
        int32_t first = last;
        while (is_partial_sum(c, accumulator_of(c, first))) first = accumulator_of(c, first);
        bool is_unit = spans_passes(c, first, last);
        for (int32_t v = last;; v = accumulator_of(c, v)) {
            c->role[v] = is_unit ? IN_SUM : IN_SHORT_SUM;
            if (is_unit) c->parent[v] = first;
            if (v == first) break;
        }
    }
}

static int32_t root_of(const cutter *c, int32_t v) {
    while (c->parent[v] != v) v = c->parent[v] = c->parent[c->parent[v]];
    return v;
}

static bool may_join(const cutter *c, ag_term x) {
    return ag_is_computed(c->t, x) && c->role[x] < IN_SUM;
}

/* What a whole loop shares is cut from its first passes too. */
static bool is_cut(const cutter *c, int32_t from, int32_t to) {
    return (c->uses[from].count >= AG_FEWEST_REPEATS ? c->uses[from].last : to) - from > c->reach;
}

static void join_components(cutter *c) {
    for (int32_t v = 0; v < c->t->node.count; v++) {
        const ag_node *node = &c->t->node.at[v];
        for (int k = 0; c->role[v] < IN_SUM && k < ag_arity(node->op); k++) {
            ag_term x = node->operand[k];
            if (!may_join(c, x) || is_cut(c, x, v)) continue;
            int32_t a = root_of(c, x), b = root_of(c, v);
            c->parent[a > b ? a : b] = a > b ? b : a;
        }
    }
}

/* Turns the parents into the numbers of units, in place. */
static void number_units(const ag_trace *t, ag_grouping *g) {
    g->units = 0;
    for (int32_t v = 0; v < t->node.count; v++) {
        int32_t parent = g->unit_of[v];
        g->unit_of[v] = !ag_is_computed(t, v) ? NONE
                        : parent == v         ? g->units++
                                              : g->unit_of[parent];
    }
}

/* Inputs are told apart, so that each keeps its own batch axes and derivatives. */
static uint64_t source_of(const ag_trace *t, const ag_grouping *g, int32_t v, ag_term x) {
    enum { CONSTANT, OUTSIDE, INPUT, INSIDE, SOURCES };
    if (x < 0) return CONSTANT;
    if (!ag_is_computed(t, x)) return INPUT + SOURCES * (uint64_t)t->node.at[x].input;
    return g->unit_of[x] == g->unit_of[v] ? INSIDE + SOURCES * (uint64_t)g->position[x] : OUTSIDE;
}

static void describe_units(const cutter *c, ag_grouping *g) {
    const ag_trace *t = c->t;
    for (int32_t v = 0; v < t->node.count; v++) {
        if (g->unit_of[v] == NONE) continue;
        const ag_node *node = &t->node.at[v];
        ag_unit *unit = &g->unit[g->unit_of[v]];
        g->position[v] = unit->size++;
        unit->way = c->role[v] == IN_SUM          ? AG_AS_SUMS
                    : c->role[v] == IN_RECURRENCE ? AG_AS_SCAN
                                                  : AG_IN_LANES;
        uint64_t signature = ag_mix(unit->signature, node->op);
        for (int k = 0; k < ag_arity(node->op); k++)
            signature = ag_mix(signature, source_of(t, g, v, node->operand[k]));
        unit->signature = signature;
    }
    for (int32_t k = 1; k < g->units; k++)
        g->unit[k].start = g->unit[k - 1].start + g->unit[k - 1].size;
    for (int32_t v = 0; v < t->node.count; v++)
        if (g->unit_of[v] != NONE) g->member[g->unit[g->unit_of[v]].start + g->position[v]] = v;
}

bool ag_cut_into_units(ag_ctx *ctx, const ag_trace *t, int32_t reach, ag_recurrences kept,
                       ag_grouping *g) {
    int64_t count = t->node.count;
    g->unit_of = ag_owned_array(ctx, count, sizeof *g->unit_of);
    g->position = ag_owned_array(ctx, count, sizeof *g->position);
    g->member = ag_owned_array(ctx, count, sizeof *g->member);
    cutter c = {t, g->uses, reach, ag_scratch(ctx, (size_t)count), g->unit_of};
    if (ctx->status || !g->unit_of) return false;
    for (int32_t v = 0; v < count; v++) c.parent[v] = v;
    for (const ag_recurrence *r = kept.at; r && r < kept.at + kept.count; r++)
        for (int32_t v = r->first; v < r->first + r->period * r->steps; v++)
            c.role[v] = IN_RECURRENCE, c.parent[v] = r->first;
    if (reach < count) find_sums(&c);
    join_components(&c);
    number_units(t, g);
    if (!(g->unit = ag_scratch(ctx, sizeof *g->unit * (size_t)g->units))) return false;
    describe_units(&c, g);
    for (const ag_recurrence *r = kept.at; r && r < kept.at + kept.count; r++)
        g->unit[g->unit_of[r->first]].period = r->period;
    return true;
}
