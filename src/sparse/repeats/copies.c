/* Follows the tangents that only copy inputs, by slices, gathers and the like, and groups those
 * inputs in blocks. A copy needs no op: it becomes a seed where something computes with it. */
#include "sparse/repeats/finder.h"

#define FEWEST_REPEATS 4
/* A vector of up to so many inputs is one block: parameters that all repeats share. */
#define MOST_SHARED_INPUTS 16

int ag_repeat_axis(ag_type type) {
    int longest = 0;
    for (int d = 1; d < type.rank; d++)
        if (type.shape[d] > type.shape[longest]) longest = d;
    bool first_will_do =
        type.shape[0] >= FEWEST_REPEATS && ag_elements(ag_inner_type(type, 1)) <= AG_MOST_LANES;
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
    memset(block->number_of, AG_NO_POSITION, sizeof block->number_of);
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
    if (lanes > AG_MOST_LANES || (own->block->column ? repeats <= own->block->repeats : lanes == 1))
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

bool ag_follow_copy(finder *f, const ag_linear_step *s) {
    tangent *own = tangent_of(f, s);
    bool reads = s->kind == AG_LINEAR_VIEW || s->kind == AG_LINEAR_GATHER;
    if (s->kind == AG_LINEAR_INPUT) {
        copy_input(f, s);
    } else if (s->kind == AG_LINEAR_ASSEMBLY) {
        assemble_copies(f, s);
    } else if (reads && tangent_of(f, s->source[0])->input) {
        const tangent *source = tangent_of(f, s->source[0]);
        ag_movement m = movement_of(f, s, 0);
        *own = (tangent){source->block, .input = ag_moved_labels(f, source->input, &m)};
    }
    if (f->failed || !own->input || !own->block) return f->failed;
    /* The slices of a block stay in it, so that their terms can merge again. */
    bool broadcasts = s->kind == AG_LINEAR_VIEW && s->count > s->source[0]->count;
    if (f->options.in_blocks &&
        (s->kind == AG_LINEAR_GATHER || (!own->block->column && !broadcasts)))
        begin_block(f, s);
    return true;
}

void ag_seed_if_copy(finder *f, const ag_linear_step *s) {
    tangent *own = tangent_of(f, s);
    if (!own->input || own->aligned) return;
    int32_t lanes = own->block->lanes;
    int32_t *repeat = lanes > 1 ? take(f, s->count, sizeof *repeat) : NULL;
    uint64_t *active = lanes > 1 ? take(f, s->count, sizeof *active) : NULL;
    for (int64_t i = 0; repeat && active && i < s->count; i++) {
        int32_t input = own->input[i];
        repeat[i] = input == AG_NO_POSITION ? AG_NO_POSITION : input / lanes;
        active[i] = input == AG_NO_POSITION ? 0 : (uint64_t)1 << input % lanes;
    }
    own->aligned =
        add_term(f, (ag_term){AG_SEED_TERM, s, NULL, own->block, repeat ? repeat : own->input,
                              active, .input = own->input});
}
