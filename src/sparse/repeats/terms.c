/* Implements terms.h; start at follow_step. A term stays aligned with its tensor until a step mixes
 * its repeats, or until nothing is left to do but move it. */
#include "sparse/repeats/finder.h"

static bool other_operand_has_block(const finder *f, const ag_linear_step *s, int k,
                                    const ag_input_block *block) {
    for (int j = 0; j < s->step.in.count; j++) {
        const ag_term *t = j != k && s->source[j] ? tangent_of(f, s->source[j])->aligned : NULL;
        for (; t; t = t->next)
            if (t->block == block) return true;
    }
    return false;
}

/* In the tail, a loose term is moved for nothing. But the overlapping slices of a block are better
 * added while they are in lanes. */
static bool is_better_loose(const finder *f, const ag_linear_step *s, int k, const ag_term *t) {
    if (!s->in_tail) return false;
    if (s->kind != AG_LINEAR_ASSEMBLY)
        return s->kind == AG_LINEAR_GATHER || s->kind == AG_LINEAR_SCATTER;
    return !s->overlaps || t->block->lanes == 1 || !other_operand_has_block(f, s, k, t->block);
}

static void follow_step(finder *f, const ag_linear_step *s) {
    if (ag_follow_copy(f, s)) return;
    for (int k = 0; k < s->step.in.count; k++)
        if (s->source[k]) ag_seed_if_copy(f, s->source[k]);
    for (int k = 0; k < s->step.in.count && !f->failed; k++) {
        if (!s->source[k]) continue;
        ag_movement m = movement_of(f, s, k);
        readers r = {0};
        for (ag_term *t = tangent_of(f, s->source[k])->aligned; t && !f->failed; t = t->next)
            if (is_better_loose(f, s, k, t) || !ag_move_aligned(f, s, k, t, &m))
                ag_move_loose(f, s, k, ag_loosened(f, t), &m, &r);
        for (ag_loose_term *l = tangent_of(f, s->source[k])->loose; l && !f->failed; l = l->next)
            ag_move_loose(f, s, k, *l, &m, &r);
    }
}

static ag_loose_term *terms_of_result(finder *f, const ag_linear_step *s) {
    ag_seed_if_copy(f, s);
    ag_loose_term *all = tangent_of(f, s)->loose;
    for (ag_term *t = tangent_of(f, s)->aligned; t && !f->failed; t = t->next)
        ag_add_loose(f, &all, ag_loosened(f, t));
    for (const ag_loose_term *l = all; l; l = l->next)
        spend(f, AG_STEP_COST + AG_INDEXING_COST * (double)l->count);
    return all;
}

bool ag_find_terms(const ag_tangent_program *p, ag_term_options options, ag_bump_allocator memory,
                   ag_terms *terms) {
    *terms = (ag_terms){.of_result = ag_allocate(memory, p->results, sizeof *terms->of_result)};
    finder f = {
        terms,
        memory,
        ag_allocate_copy(memory, &(ag_input_block){.lanes = 1, .computed = 1}, sizeof *f.columns),
        ag_allocate_zeroed(memory, p->steps.count, sizeof *f.of_step),
        options,
        .failed = false};
    if (!terms->of_result || !f.columns || !f.of_step) return false;
    for (int32_t i = 0; i < p->steps.count && !f.failed; i++)
        if (p->steps.at[i]->live) follow_step(&f, p->steps.at[i]);
    for (int k = 0; k < p->results && !f.failed; k++) {
        const ag_linear_step *s = ag_linear_step_of(p, p->tangent[k]);
        terms->of_result[k] = s ? terms_of_result(&f, s) : NULL;
    }
    return !f.failed;
}
