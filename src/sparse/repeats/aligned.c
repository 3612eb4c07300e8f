/* Terms that have the shape of their tensor. Their steps are ordinary ops on whole vectors, which a
 * plan fuses. Terms of different operands merge if they agree on the repeat of each element. */
#include "sparse/repeats/finder.h"

#include <math.h>

const int32_t *ag_moved_labels(finder *f, const int32_t *label, const ag_movement *m) {
    if (m->to) {
        int32_t *middle = no_positions(f, m->middle_count);
        for (int64_t i = 0; middle && i < m->operand_count; i++) {
            int32_t *there = &middle[m->to[i]];
            if (label[i] == AG_NO_POSITION) continue;
            if (*there != AG_NO_POSITION && *there != label[i]) return NULL;
            *there = label[i];
        }
        label = middle;
    }
    if (!m->from || !label) return label;
    int32_t *result = take(f, m->result_count, sizeof *result);
    for (int64_t i = 0; result && i < m->result_count; i++) result[i] = label[m->from[i]];
    return result;
}

double ag_linear_step_cost(const ag_linear_step *s) {
    const ag_list in = s->step.in;
    switch (s->kind) {
    case AG_LINEAR_INPUT:
    case AG_LINEAR_VIEW: return 0;
    case AG_LINEAR_GATHER: return AG_INDEXING_COST * (double)s->count;
    case AG_LINEAR_SCATTER: return (double)s->count + AG_INDEXING_COST * (double)in.at[1]->count;
    case AG_LINEAR_SUM: return (double)in.at[0]->count;
    case AG_LINEAR_MIX:
        return (double)s->count *
               (in.count > 1 ? (double)in.at[0]->shape[in.at[0]->rank - 1] : AG_INDEXING_COST);
    default: return (double)s->count;
    }
}

/* Of many lanes, most are zero in a given element. */
static double paid_lanes(const finder *f, const ag_input_block *block) {
    return f->options.unrolled ? fmin(block->lanes, 2 + block->lanes / 4.0) : block->lanes;
}

/* The repeats that a term brings to a step's result: to the elements `to`, or else to all. */
typedef struct {
    const int32_t *repeat, *to;
    int64_t count;
} contribution;

static bool agrees(const ag_term *t, contribution c) {
    if (!c.to && t->repeat == c.repeat) return true;
    for (int64_t i = 0; i < c.count; i++) {
        int32_t there = t->repeat[c.to ? c.to[i] : i];
        if (there != c.repeat[i] && there != AG_NO_POSITION && c.repeat[i] != AG_NO_POSITION)
            return false;
    }
    return true;
}

static void absorb(finder *f, ag_term *t, contribution c) {
    for (int64_t i = 0; i < c.count && (c.to || t->repeat != c.repeat); i++) {
        int64_t at = c.to ? c.to[i] : i;
        if (c.repeat[i] == AG_NO_POSITION || t->repeat[at] != AG_NO_POSITION) continue;
        if (!t->aligned.own_repeat) {
            int32_t *own = take(f, t->step->count, sizeof *own);
            if (!own) return;
            memcpy(own, t->repeat, sizeof *own * (size_t)t->step->count);
            t->repeat = t->aligned.own_repeat = own;
        }
        t->aligned.own_repeat[at] = c.repeat[i];
    }
}

static uint64_t *no_lanes(finder *f, int64_t count) {
    uint64_t *active = take(f, count, sizeof *active);
    return active ? memset(active, 0, sizeof *active * (size_t)count) : NULL;
}

/* Adds the active lanes of an operand's term to those of `t`. */
static void activate(finder *f, ag_term *t, const uint64_t *active, const ag_movement *m) {
    if (!t->active && !m->to && !m->from) {
        t->active = active;
        return;
    }
    if (!t->aligned.own_active) {
        uint64_t *own = no_lanes(f, m->result_count);
        if (own && t->active) memcpy(own, t->active, sizeof *own * (size_t)m->result_count);
        t->active = t->aligned.own_active = own;
    }
    uint64_t *result = t->aligned.own_active,
             *middle = m->from ? no_lanes(f, m->middle_count) : result;
    if (!result || !middle) return;
    for (int64_t i = 0; i < m->operand_count; i++) middle[m->to ? m->to[i] : i] |= active[i];
    for (int64_t i = 0; m->from && i < m->result_count; i++) result[i] |= middle[m->from[i]];
}

static ag_term *begin_aligned(finder *f, const ag_linear_step *s, ag_input_block *block,
                              contribution c) {
    tangent *own = tangent_of(f, s);
    ag_term **operand = take(f, s->step.in.count, sizeof *operand);
    int32_t *blank = c.to ? no_positions(f, s->count) : NULL;
    f->failed = f->failed || s->count * block->lanes > AG_MOST_ITEMS;
    if (!spend(f, s->step.in.count)) return NULL;
    for (int k = 0; k < s->step.in.count; k++) operand[k] = NULL;
    return own->aligned =
               add_term(f, (ag_term){AG_ALIGNED_TERM, s, own->aligned, block,
                                     blank ? blank : c.repeat, .aligned = {operand, blank, NULL}});
}

bool ag_move_aligned(finder *f, const ag_linear_step *s, int k, ag_term *term,
                     const ag_movement *m) {
    contribution c = {term->repeat, m->to, m->operand_count};
    if (s->kind != AG_LINEAR_ASSEMBLY)
        c = (contribution){ag_moved_labels(f, c.repeat, m), NULL, s->count};
    if (!c.repeat) return false;
    ag_term *t = tangent_of(f, s)->aligned;
    while (t && spend(f, 1) && (t->block != term->block || t->aligned.operand[k] || !agrees(t, c)))
        t = t->next;
    /* A sum of one term is that term. */
    if (s->kind == AG_LINEAR_ADD ? t != NULL : t == NULL)
        spend(f, AG_STEP_COST + paid_lanes(f, term->block) * ag_linear_step_cost(s));
    if (!t) t = begin_aligned(f, s, term->block, c);
    if (!t || f->failed) return true;
    t->aligned.operand[k] = term;
    absorb(f, t, c);
    if (term->active) activate(f, t, term->active, m);
    return true;
}
