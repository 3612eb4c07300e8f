/* A schedule under construction, and how it brings the values of terms together in a vector. After
 * an error these functions give register 0. */
#ifndef AG_TRACE_COLLECT_H
#define AG_TRACE_COLLECT_H

#include "trace/repeats.h"
#include "trace/schedule.h"
#include "trace/table.h"

/* Where the value of a node is. The lane does not count if the register holds a scalar. */
typedef struct {
    ag_register in;
    int32_t lane;
} ag_place;

typedef struct {
    ag_ctx *ctx;
    const ag_trace *t;
    const ag_grouping *g;
    ag_schedule *s;
    ag_place *place;           /* of each node */
    ag_number_table known;     /* what has been collected, and its register plus 1 */
    AG_GROWING(int32_t) tally; /* zeros, one for each register, for collect.c to count in */
} ag_scheduler;

static inline int32_t ag_length_of(const ag_scheduler *b, ag_register r) {
    return b->ctx->status ? 0 : b->s->step.at[r].length;
}

/* Adds a step. Its words are those that ag_add_word adds before the next. */
ag_register ag_add_step(ag_scheduler *b, ag_action action, int64_t length, const ag_register *x,
                        int operands);
static inline void ag_add_word(ag_scheduler *b, int64_t word) {
    if (!b->ctx->status) (void)AG_PUSH(b->ctx, b->s->word, word);
}

/* The operands are scalars, or vectors of one length. */
ag_register ag_add_operation(ag_scheduler *b, ag_operation op, const ag_register *x);

ag_register ag_add_number(ag_scheduler *b, double number);

/* A scalar. */
ag_register ag_collect_one(ag_scheduler *b, ag_term term);

/* A vector of at least one term. */
ag_register ag_collect_all(ag_scheduler *b, const ag_term *term, int32_t count);

/* The same in whatever order is cheapest. If `partner` is not NULL, it is sorted likewise. */
ag_register ag_collect_unordered(ag_scheduler *b, const ag_term *term, int32_t count,
                                 int32_t *partner);

/* The same in order, unless the terms are equal and a scalar will do. No work is done twice. */
ag_register ag_collect_column(ag_scheduler *b, const ag_term *term, int32_t count);

/* For a column of terms: whether they are equal, and a hash that is the same for equal columns. */
bool ag_is_uniform(const ag_trace *t, const ag_term *term, int32_t count);
uint64_t ag_column_hash(const ag_trace *t, const ag_term *term, int32_t count);

/* Schedules a unit that is a recurrence. */
void ag_schedule_scan(ag_scheduler *b, int32_t unit);

#endif
