/* The state of ag_find_terms, and the parts of its work: copies.c follows the copies of inputs,
 * aligned.c and loose.c take the two kinds of term through a step, and terms.c chooses among them.
 */
#ifndef AG_SPARSE_REPEATS_FINDER_H
#define AG_SPARSE_REPEATS_FINDER_H

#include "core/lists.h"
#include "sparse/repeats/movement.h"
#include "sparse/repeats/terms.h"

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

static inline bool spend(finder *f, double cost) {
    f->failed = f->failed || (f->terms->cost += cost) > f->options.budget;
    return !f->failed;
}

static inline void *take(finder *f, int64_t count, size_t size) {
    void *memory = f->failed || count > AG_MOST_ITEMS ? NULL : ag_allocate(f->memory, count, size);
    f->failed = !memory;
    return memory;
}

static inline int32_t *no_positions(finder *f, int64_t count) {
    int32_t *position = take(f, count, sizeof *position);
    for (int64_t i = 0; position && i < count; i++) position[i] = AG_NO_POSITION;
    return position;
}

static inline ag_term *add_term(finder *f, ag_term model) {
    ag_term *t = take(f, 1, sizeof *t);
    f->failed = !t || !AG_APPEND(f->memory, f->terms->terms, t);
    if (f->failed) return NULL;
    *t = model;
    return t;
}

static inline tangent *tangent_of(const finder *f, const ag_linear_step *s) {
    return &f->of_step[s->number];
}

static inline ag_movement movement_of(finder *f, const ag_linear_step *s, int k) {
    ag_movement m = {0};
    f->failed = f->failed || !ag_find_movement(s, k, f->memory, &m);
    return m;
}

static inline int32_t column_at(const ag_input_block *block, int32_t input) {
    return block->column && input != AG_NO_POSITION ? block->column[input] : input;
}

/* A label, such as a repeat, for each element of the result, from those of the operand. NULL if
 * two that differ are added, or on failure. */
const int32_t *ag_moved_labels(finder *f, const int32_t *label, const ag_movement *m);

/* Returns whether the step gives a copy. That costs nothing: only its positions are moved. */
bool ag_follow_copy(finder *f, const ag_linear_step *s);

/* A copy gets its seed when a step first computes with it. */
void ag_seed_if_copy(finder *f, const ag_linear_step *s);

/* Takes a term of operand k through the step, together with terms of the other operands that agree
 * with it. False if the step would add different repeats of the term itself. */
bool ag_move_aligned(finder *f, const ag_linear_step *s, int k, ag_term *term,
                     const ag_movement *m);

/* The summands of an aligned term or a seed, in their own rows. */
ag_loose_term ag_loosened(finder *f, ag_term *t);

/* Keeps a copy in a list, unless it has no summands. */
void ag_add_loose(finder *f, ag_loose_term **list, ag_loose_term l);

/* For each place of a movement's middle, the elements of the result that read it: first[place], and
 * from each the next. */
typedef struct {
    int32_t *first, *next, *count;
} readers;

/* Takes a loose term of operand k through the step. `r` starts zeroed, and serves all loose terms
 * of that operand. */
void ag_move_loose(finder *f, const ag_linear_step *s, int k, ag_loose_term l, const ag_movement *m,
                   readers *r);

#endif
