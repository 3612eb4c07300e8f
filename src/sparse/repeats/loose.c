/* Terms that list their summands. A step that moves or adds elements only changes those lists. One
 * that scales them gathers a factor for each summand. */
#include "sparse/repeats/finder.h"

typedef struct {
    int32_t *pick, *row, *column;
} summand_arrays;

static summand_arrays take_arrays(finder *f, int64_t count) {
    int32_t *all = spend(f, (double)count) ? take(f, count, 3 * sizeof *all) : NULL;
    return all ? (summand_arrays){all, all + count, all + 2 * count} : (summand_arrays){0};
}

/* The term before any flattening, whose axes still show the repeats. */
static ag_term *unflattened(ag_term *t) {
    while (t->kind == AG_ALIGNED_TERM && t->step->kind == AG_LINEAR_VIEW) {
        ag_term *viewed = t->aligned.operand[0];
        if (viewed->repeat != t->repeat || viewed->step->type.rank < t->step->type.rank) break;
        t = viewed;
    }
    return t;
}

static uint64_t active_at(const ag_term *t, int64_t i) {
    return t->active ? t->active[i] : t->repeat[i] != AG_NO_POSITION;
}

static int64_t number_of(ag_input_block *block, int lane) {
    if (block->number_of[lane] == AG_NO_POSITION) block->number_of[lane] = block->computed++;
    return block->number_of[lane];
}

ag_loose_term ag_loosened(finder *f, ag_term *t) {
    t = unflattened(t);
    int64_t n = t->step->count, count = 0;
    for (int64_t i = 0; i < n; i++) count += __builtin_popcountll(active_at(t, i));
    summand_arrays a = take_arrays(f, count);
    for (int64_t i = 0, k = 0; a.pick && i < n; i++)
        for (uint64_t left = active_at(t, i); left; left &= left - 1, k++) {
            int lane = __builtin_ctzll(left);
            a.pick[k] = (int32_t)(number_of(t->block, lane) * n + i);
            a.row[k] = (int32_t)i;
            a.column[k] = column_at(t->block, t->repeat[i] * t->block->lanes + lane);
        }
    return (ag_loose_term){NULL, t, false, count, a.pick, a.row, a.column};
}

static readers readers_of(finder *f, const ag_movement *m) {
    spend(f, (double)(m->middle_count + m->result_count));
    readers r = {no_positions(f, m->middle_count), take(f, m->result_count, sizeof *r.next),
                 take(f, m->middle_count, sizeof *r.count)};
    if (f->failed) return (readers){0};
    memset(r.count, 0, sizeof *r.count * (size_t)m->middle_count);
    for (int32_t i = (int32_t)m->result_count - 1; i >= 0; i--) {
        r.next[i] = r.first[m->from[i]];
        r.first[m->from[i]] = i;
        r.count[m->from[i]]++;
    }
    return r;
}

/* Each summand once for each element that reads its row. */
static ag_loose_term spread(finder *f, ag_loose_term l, readers r) {
    int64_t count = 0;
    for (int64_t k = 0; r.first && k < l.count; k++) count += r.count[l.row[k]];
    summand_arrays a = take_arrays(f, count);
    for (int64_t k = 0, made = 0; r.first && a.pick && k < l.count; k++)
        for (int32_t i = r.first[l.row[k]]; i != AG_NO_POSITION; i = r.next[i], made++)
            a.pick[made] = l.pick[k], a.row[made] = i, a.column[made] = l.column[k];
    return (ag_loose_term){NULL, l.term, l.negated, count, a.pick, a.row, a.column};
}

static ag_loose_term scaled(finder *f, const ag_linear_step *s, int k, ag_loose_term l) {
    spend(f, 3 * AG_STEP_COST + 2 * AG_INDEXING_COST * (double)l.count);
    int32_t *in_order = take(f, l.count, sizeof *in_order);
    for (int32_t i = 0; in_order && i < l.count; i++) in_order[i] = i;
    ag_term *t = add_term(f, (ag_term){AG_SCALED_TERM, s, NULL, f->columns, .scaled = {l, k}});
    return (ag_loose_term){NULL, t, false, l.count, in_order, l.row, l.column};
}

void ag_add_loose(finder *f, ag_loose_term **list, ag_loose_term l) {
    ag_loose_term *kept = l.count && spend(f, 1) ? take(f, 1, sizeof *kept) : NULL;
    if (!kept) return;
    *kept = l;
    kept->next = *list;
    *list = kept;
}

static bool negates(const ag_linear_step *s, int k) {
    const ag_op *op = s->step.op;
    return s->kind == AG_LINEAR_ADD && (op->family == AG_UNARY || (k && op->rule == AG_RULE_sub));
}

void ag_move_loose(finder *f, const ag_linear_step *s, int k, ag_loose_term l, const ag_movement *m,
                   readers *r) {
    f->failed = f->failed || s->kind == AG_LINEAR_MIX;
    if (m->to && spend(f, (double)l.count)) {
        int32_t *row = take(f, l.count, sizeof *row);
        for (int64_t i = 0; row && i < l.count; i++) row[i] = m->to[l.row[i]];
        l.row = row;
    }
    if (m->from && !r->first) *r = readers_of(f, m);
    if (m->from) l = spread(f, l, *r);
    if (s->kind == AG_LINEAR_SCALE && l.count) l = scaled(f, s, k, l);
    l.negated ^= negates(s, k);
    ag_add_loose(f, &tangent_of(f, s)->loose, l);
}
