/* Implements terms.h; start at follow_step. A term stays aligned with its tensor for as long as it
 * can, since its steps are then ordinary ops on whole vectors, which a plan fuses. */
#include "sparse/terms.h"

#include "core/lists.h"
#include "sparse/movement.h"

#include <math.h>

#define MOST_LANES 64
#define FEWEST_REPEATS 4
/* A vector of up to so many inputs is one block: parameters that all repeats share. */
#define MOST_SHARED_INPUTS 16

/* What is known of the tangent that a step gives. */
typedef struct {
    /* If it only copies inputs: the position of each element in a block. */
    ag_input_block *block;
    const int32_t *input;
    ag_term *aligned;
    ag_loose_term *loose;
} tangent;

typedef struct {
    ag_terms *terms;
    ag_bump_allocator memory;
    ag_input_block *columns; /* the block without a table */
    tangent *of_step;
    ag_term_options options;
    bool failed;
} finder;

static bool spend(finder *f, double cost) {
    f->failed = f->failed || (f->terms->cost += cost) > f->options.budget;
    return !f->failed;
}

static void *take(finder *f, int64_t count, size_t size) {
    void *memory = f->failed || count > AG_MOST_ITEMS ? NULL : ag_allocate(f->memory, count, size);
    f->failed = !memory;
    return memory;
}

static int32_t *no_positions(finder *f, int64_t count) {
    int32_t *position = take(f, count, sizeof *position);
    for (int64_t i = 0; position && i < count; i++) position[i] = AG_NO_POSITION;
    return position;
}

static ag_term *add_term(finder *f, ag_term model) {
    ag_term *t = take(f, 1, sizeof *t);
    f->failed = !t || !AG_APPEND(f->memory, f->terms->terms, t);
    if (f->failed) return NULL;
    *t = model;
    return t;
}

static tangent *tangent_of(const finder *f, const ag_linear_step *s) {
    return &f->of_step[s->number];
}

static ag_movement movement_of(finder *f, const ag_linear_step *s, int k) {
    ag_movement m = {0};
    f->failed = f->failed || !ag_find_movement(s, k, f->memory, &m);
    return m;
}

/* A label for each element of the result, from those of the operand. NULL if two that differ are
 * added, or on failure. */
static const int32_t *moved(finder *f, const int32_t *label, const ag_movement *m) {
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

/* Copies of inputs */

static int32_t column_at(const ag_input_block *block, int32_t input) {
    return block->column && input != AG_NO_POSITION ? block->column[input] : input;
}

int ag_repeat_axis(ag_type type) {
    int longest = 0;
    for (int d = 1; d < type.rank; d++)
        if (type.shape[d] > type.shape[longest]) longest = d;
    bool first_will_do =
        type.shape[0] >= FEWEST_REPEATS && ag_elements(ag_inner_type(type, 1)) <= MOST_LANES;
    return first_will_do ? 0 : longest;
}

static ag_input_block *shared_block(finder *f, ag_input_block model) {
    size_t bytes = sizeof *model.column * (size_t)model.lanes * (size_t)model.repeats;
    for (ag_input_block *known = f->terms->blocks; known && spend(f, 1); known = known->next)
        if (known->lanes == model.lanes && known->repeats == model.repeats &&
            memcmp(known->column, model.column, bytes) == 0)
            return known;
    ag_input_block *block = take(f, 1, sizeof *block);
    if (!block) return NULL;
    *block = model;
    block->next = f->terms->blocks;
    f->terms->has_repeated_blocks |= model.repeats >= FEWEST_REPEATS;
    return f->terms->blocks = block;
}

/* Makes a copy a block of its own, if its shape suits one and has more repeats than its block. */
static void begin_block(finder *f, const ag_linear_step *s) {
    tangent *own = tangent_of(f, s);
    int64_t repeats = 1, inner = s->count;
    if (s->type.rank > 1 || s->count > MOST_SHARED_INPUTS) {
        int axis = ag_repeat_axis(s->type);
        repeats = s->type.shape[axis];
        inner = ag_elements(ag_inner_type(s->type, axis + 1));
    }
    int64_t lanes = s->count / repeats;
    if (lanes > MOST_LANES || (own->block->column ? repeats <= own->block->repeats : lanes == 1))
        return;
    int32_t *column = take(f, s->count, sizeof *column);
    int32_t *input = lanes > 1 ? take(f, s->count, sizeof *input) : column;
    if (!column || !input) return;
    for (int64_t outer = 0, i = 0; outer < lanes; outer += inner)
        for (int64_t repeat = 0; repeat < repeats; repeat++)
            for (int64_t at = repeat * lanes + outer, end = at + inner; at < end; at++, i++) {
                column[at] = column_at(own->block, own->input[i]);
                if (lanes > 1) input[i] = column[at] == AG_NO_POSITION ? column[at] : (int32_t)at;
            }
    own->input = input;
    own->block = lanes == 1 ? f->columns
                            : shared_block(f, (ag_input_block){.lanes = (int32_t)lanes,
                                                               .repeats = (int32_t)repeats,
                                                               .column = column});
}

static void copy_input(finder *f, const ag_linear_step *s) {
    int32_t *column = take(f, s->count, sizeof *column);
    for (int64_t i = 0; column && i < s->count; i++) column[i] = (int32_t)(s->first_column + i);
    *tangent_of(f, s) = (tangent){f->columns, .input = column};
}

/* Only if each part is a copy, and no two meet. */
static void assemble_copies(finder *f, const ag_linear_step *s) {
    ag_input_block *block = NULL;
    for (int k = 0; k < s->step.in.count; k++) {
        const tangent *part = s->source[k] ? tangent_of(f, s->source[k]) : NULL;
        if (part && !part->input) return;
        if (part) block = !block || block == part->block ? part->block : f->columns;
    }
    int32_t *input = no_positions(f, s->count);
    for (int k = 0; k < s->step.in.count && !f->failed; k++) {
        if (!s->source[k]) continue;
        const tangent *part = tangent_of(f, s->source[k]);
        ag_movement m = movement_of(f, s, k);
        for (int64_t i = 0; i < m.operand_count && !f->failed; i++) {
            int32_t *there = &input[m.to ? m.to[i] : i], own = part->input[i];
            if (own == AG_NO_POSITION) continue;
            if (*there != AG_NO_POSITION) return;
            *there = block == part->block ? own : column_at(part->block, own);
        }
    }
    *tangent_of(f, s) = (tangent){block, .input = input};
}

/* Returns whether the step gives a copy. That costs nothing: only its positions are moved. */
static bool follow_copy(finder *f, const ag_linear_step *s) {
    tangent *own = tangent_of(f, s);
    bool reads = s->kind == AG_LINEAR_VIEW || s->kind == AG_LINEAR_GATHER;
    if (s->kind == AG_LINEAR_INPUT) {
        copy_input(f, s);
    } else if (s->kind == AG_LINEAR_ASSEMBLY) {
        assemble_copies(f, s);
    } else if (reads && tangent_of(f, s->source[0])->input) {
        const tangent *source = tangent_of(f, s->source[0]);
        ag_movement m = movement_of(f, s, 0);
        *own = (tangent){source->block, .input = moved(f, source->input, &m)};
    }
    if (f->failed || !own->input) return f->failed;
    /* The slices of a block stay in it, so that their terms can merge again. */
    bool broadcasts = s->kind == AG_LINEAR_VIEW && s->count > s->source[0]->count;
    if (f->options.in_blocks &&
        (s->kind == AG_LINEAR_GATHER || (!own->block->column && !broadcasts)))
        begin_block(f, s);
    return true;
}

/* A copy gets its seed when a step first computes with it. */
static void seed_if_copy(finder *f, const ag_linear_step *s) {
    tangent *own = tangent_of(f, s);
    if (!own->input || own->aligned) return;
    int32_t lanes = own->block->lanes;
    int32_t *repeat = lanes > 1 ? take(f, s->count, sizeof *repeat) : NULL;
    for (int64_t i = 0; repeat && i < s->count; i++)
        repeat[i] = own->input[i] == AG_NO_POSITION ? AG_NO_POSITION : own->input[i] / lanes;
    own->aligned = add_term(f, (ag_term){AG_SEED_TERM, s, NULL, own->block,
                                         repeat ? repeat : own->input, .input = own->input});
}

/* Aligned terms */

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
                                     blank ? blank : c.repeat, .aligned = {operand, blank}});
}

/* Takes a term of operand k through the step, together with terms of the other operands that agree
 * with it. False if the step would add different repeats of the term itself. */
static bool move_aligned(finder *f, const ag_linear_step *s, int k, ag_term *term,
                         const ag_movement *m) {
    contribution c = {term->repeat, m->to, m->operand_count};
    if (s->kind != AG_LINEAR_ASSEMBLY) c = (contribution){moved(f, c.repeat, m), NULL, s->count};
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
    return true;
}

/* Loose terms */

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

static ag_loose_term loosened(finder *f, ag_term *t) {
    t = unflattened(t);
    int64_t n = t->step->count, count = 0;
    int32_t lanes = t->block->lanes;
    bool is_seed = t->kind == AG_SEED_TERM;
    summand_arrays a = take_arrays(f, is_seed ? n : n * lanes);
    for (int32_t lane = 0; a.pick && lane < lanes; lane++)
        for (int64_t i = 0; i < n; i++) {
            if (t->repeat[i] == AG_NO_POSITION) continue;
            int32_t input = t->repeat[i] * lanes + lane, column = column_at(t->block, input);
            if (column == AG_NO_POSITION || (is_seed && t->input[i] != input)) continue;
            a.pick[count] = (int32_t)(lane * n + i), a.row[count] = (int32_t)i;
            a.column[count++] = column;
        }
    return (ag_loose_term){NULL, t, false, count, a.pick, a.row, a.column};
}

/* For each place of a movement's middle, the elements of the result that read it: first[place], and
 * from each the next. */
typedef struct {
    int32_t *first, *next, *count;
} readers;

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

static void add_loose(finder *f, ag_loose_term **list, ag_loose_term l) {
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

/* `r` starts zeroed, and serves all loose terms of the operand. */
static void move_loose(finder *f, const ag_linear_step *s, int k, ag_loose_term l,
                       const ag_movement *m, readers *r) {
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
    add_loose(f, &tangent_of(f, s)->loose, l);
}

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
    if (follow_copy(f, s)) return;
    for (int k = 0; k < s->step.in.count; k++)
        if (s->source[k]) seed_if_copy(f, s->source[k]);
    for (int k = 0; k < s->step.in.count && !f->failed; k++) {
        if (!s->source[k]) continue;
        ag_movement m = movement_of(f, s, k);
        readers r = {0};
        for (ag_term *t = tangent_of(f, s->source[k])->aligned; t && !f->failed; t = t->next)
            if (is_better_loose(f, s, k, t) || !move_aligned(f, s, k, t, &m))
                move_loose(f, s, k, loosened(f, t), &m, &r);
        for (ag_loose_term *l = tangent_of(f, s->source[k])->loose; l && !f->failed; l = l->next)
            move_loose(f, s, k, *l, &m, &r);
    }
}

static ag_loose_term *terms_of_result(finder *f, const ag_linear_step *s) {
    seed_if_copy(f, s);
    ag_loose_term *all = tangent_of(f, s)->loose;
    for (ag_term *t = tangent_of(f, s)->aligned; t && !f->failed; t = t->next)
        add_loose(f, &all, loosened(f, t));
    for (const ag_loose_term *l = all; l; l = l->next)
        spend(f, AG_STEP_COST + AG_INDEXING_COST * (double)l->count);
    return all;
}

bool ag_find_terms(const ag_tangent_program *p, ag_term_options options, ag_bump_allocator memory,
                   ag_terms *terms) {
    *terms = (ag_terms){.of_result = ag_allocate(memory, p->results, sizeof *terms->of_result)};
    finder f = {terms,
                memory,
                ag_allocate_copy(memory, &(ag_input_block){.lanes = 1}, sizeof *f.columns),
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
