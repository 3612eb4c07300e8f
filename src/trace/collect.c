/* Implements collect.h. Terms are sorted by the register that they are in, and each register gives
 * one part: a slice if its lanes are evenly spaced, and else a gather. */
#include "trace/collect.h"

/* The register that constants count as being in. */
#define CONSTANTS (-1)

ag_register ag_add_step(ag_scheduler *b, ag_action action, int64_t length, const ag_register *x,
                        int operands) {
    ag_schedule *s = b->s;
    ag_register made = (ag_register)s->step.count;
    ag_schedule_step step = {action, .length = (int32_t)length, operands, made, s->word.count};
    for (int k = 0; k < operands && !b->ctx->status; k++)
        if (AG_PUSH(b->ctx, s->operand, x[k])) s->step.at[x[k]].last_use = made;
    return !b->ctx->status && AG_PUSH(b->ctx, s->step, step) ? made : 0;
}

ag_register ag_add_operation(ag_scheduler *b, ag_operation op, const ag_register *x) {
    int64_t length = 0;
    for (int k = 0; k < ag_arity(op); k++) length = ag_max64(length, ag_length_of(b, x[k]));
    ag_register made = ag_add_step(b, AG_OPERATE, length, x, ag_arity(op));
    if (!b->ctx->status) b->s->step.at[made].op = op;
    return made;
}

ag_register ag_add_number(ag_scheduler *b, double number) {
    ag_register made = ag_add_step(b, AG_MAKE_NUMBER, 0, NULL, 0);
    ag_add_word(b, ag_word_of(number));
    return made;
}

/* Equal constants are one term, whatever their numbers in the trace. */
static uint64_t hash_term(uint64_t hash, const ag_trace *t, ag_term x) {
    return ag_mix(ag_mix(hash, x < 0), (uint64_t)(x < 0 ? ag_word_of(t->constant.at[~x]) : x));
}

uint64_t ag_column_hash(const ag_trace *t, const ag_term *term, int32_t count) {
    uint64_t hash = 0;
    for (int32_t k = 0; k < count; k++) hash = hash_term(hash, t, term[k]);
    return hash;
}

bool ag_is_uniform(const ag_trace *t, const ag_term *term, int32_t count) {
    int32_t k = 1;
    while (k < count && hash_term(0, t, term[k]) == hash_term(0, t, term[0])) k++;
    return k == count;
}

ag_register ag_collect_one(ag_scheduler *b, ag_term term) {
    if (b->ctx->status) return 0;
    if (term >= 0 && !ag_length_of(b, b->place[term].in)) return b->place[term].in;
    int32_t *known = ag_number_for(b->ctx, &b->known, ag_column_hash(b->t, &term, 1));
    if (!known || *known) return known ? *known - 1 : 0;
    ag_register made;
    if (term < 0) {
        made = ag_add_number(b, b->t->constant.at[~term]);
    } else {
        made = ag_add_step(b, AG_TAKE_ONE, 0, &b->place[term].in, 1);
        ag_add_word(b, b->place[term].lane);
    }
    *known = made + 1;
    return made;
}

static ag_register source_of(const ag_scheduler *b, ag_term x) {
    return x < 0 ? CONSTANTS : b->place[x].in;
}

/* The positions of the terms, so that those of one source stand together, each in their order. */
static int32_t *order_by_source(ag_scheduler *b, const ag_term *term, int32_t count) {
    while (b->tally.count <= b->s->step.count && AG_PUSH(b->ctx, b->tally, 0)) {
    }
    int32_t *order = ag_owned_array(b->ctx, count, sizeof *order);
    if (!order) return NULL;
    /* A source's tally is first minus its count, and then where its next term goes. */
    int32_t *tally = b->tally.at - CONSTANTS;
    for (int32_t k = 0; k < count; k++) tally[source_of(b, term[k])]--;
    for (int32_t k = 0, end = 0; k < count; k++) {
        int32_t *next = &tally[source_of(b, term[k])], terms = -*next;
        if (terms > 0) *next = end, end += terms;
        order[(*next)++] = k;
    }
    for (int32_t k = 0; k < count; k++) tally[source_of(b, term[k])] = 0;
    return order;
}

/* The step between numbers that are evenly spaced and differ, or else 0. */
static int32_t step_of(const int32_t *number, int32_t count) {
    int32_t step = count > 1 ? number[1] - number[0] : 1;
    for (int32_t k = 2; k < count; k++)
        if (number[k] - number[k - 1] != step) return 0;
    return step;
}

static ag_register take(ag_scheduler *b, ag_register from, const int32_t *lane, int32_t count) {
    int32_t step = step_of(lane, count);
    if (step == 1 && count == ag_length_of(b, from)) return from;
    ag_register made = ag_add_step(b, step ? AG_TAKE_SLICE : AG_TAKE_ANY, count, &from, 1);
    for (int32_t k = 0; k < (step ? 1 : count); k++) ag_add_word(b, lane[k]);
    if (step) ag_add_word(b, step);
    return made;
}

/* The part for the terms at these positions, which have one source. `lane` is room for as many. */
static ag_register part_of(ag_scheduler *b, const ag_term *term, const int32_t *position,
                           int32_t count, int32_t *lane) {
    ag_register from = source_of(b, term[position[0]]);
    if (from == CONSTANTS) {
        ag_register made = ag_add_step(b, AG_MAKE_TABLE, count, NULL, 0);
        for (int32_t k = 0; k < count; k++)
            ag_add_word(b, ag_word_of(b->t->constant.at[~term[position[k]]]));
        return made;
    }
    if (!ag_length_of(b, from)) return from;
    for (int32_t k = 0; k < count; k++) lane[k] = b->place[term[position[k]]].lane;
    return take(b, from, lane, count);
}

/* A scalar is a part of its own wherever it stands. */
static int32_t length_of_part(const ag_scheduler *b, const ag_term *term, const int32_t *position,
                              int32_t most) {
    ag_register from = source_of(b, term[position[0]]);
    int32_t count = 1;
    if (from != CONSTANTS && !ag_length_of(b, from)) return count;
    while (count < most && source_of(b, term[position[count]]) == from) count++;
    return count;
}

/* Puts each part at its own positions, if `*in_place` and all are evenly spaced. Otherwise clears
 * that, and puts them one after another. */
static ag_register put_together(ag_scheduler *b, const ag_term *term, const int32_t *order,
                                int32_t count, bool *in_place) {
    ag_register *part = ag_owned_array(b->ctx, count, sizeof *part);
    int32_t *lane = ag_owned_array(b->ctx, count, sizeof *lane), parts = 0;
    if (!part || !lane) return 0;
    for (int32_t k = 0, length; k < count && !b->ctx->status; k += length) {
        length = length_of_part(b, term, order + k, count - k);
        part[parts++] = part_of(b, term, order + k, length, lane);
        *in_place = *in_place && step_of(order + k, length);
    }
    if (parts == 1 && ag_length_of(b, part[0])) return part[0];
    ag_register made = ag_add_step(b, AG_PUT_TOGETHER, count, part, parts);
    for (int32_t k = 0, length; k < count && !b->ctx->status; k += length) {
        length = length_of_part(b, term, order + k, count - k);
        ag_add_word(b, *in_place ? order[k] : k);
        ag_add_word(b, *in_place ? step_of(order + k, length) : 1);
    }
    return made;
}

ag_register ag_collect_all(ag_scheduler *b, const ag_term *term, int32_t count) {
    size_t height = b->ctx->height;
    bool in_place = true;
    const int32_t *order = order_by_source(b, term, count);
    ag_register made = order ? put_together(b, term, order, count, &in_place) : 0;
    int32_t *lane = in_place ? NULL : ag_owned_array(b->ctx, count, sizeof *lane);
    for (int32_t k = 0; lane && k < count; k++) lane[order[k]] = k;
    if (lane) made = take(b, made, lane, count);
    ag_unwind(b->ctx, height, AG_EMPTY);
    return made;
}

ag_register ag_collect_unordered(ag_scheduler *b, const ag_term *term, int32_t count,
                                 int32_t *partner) {
    size_t height = b->ctx->height;
    int32_t *order = order_by_source(b, term, count);
    ag_register made = order ? put_together(b, term, order, count, &(bool){false}) : 0;
    for (int32_t k = 0; order && partner && k < count; k++) order[k] = partner[order[k]];
    for (int32_t k = 0; order && partner && k < count; k++) partner[k] = order[k];
    ag_unwind(b->ctx, height, AG_EMPTY);
    return made;
}

ag_register ag_collect_column(ag_scheduler *b, const ag_term *term, int32_t count) {
    if (ag_is_uniform(b->t, term, count)) return ag_collect_one(b, term[0]);
    int32_t *known = ag_number_for(b->ctx, &b->known, ag_column_hash(b->t, term, count));
    if (known && !*known) *known = ag_collect_all(b, term, count) + 1;
    return known ? *known - 1 : 0;
}
