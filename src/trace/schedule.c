/* Writes the tasks of a grouping as the steps of a schedule. */
#include "trace/collect.h"

static void schedule_node(ag_scheduler *b, int32_t v) {
    const ag_node *node = &b->t->node.at[v];
    ag_register x[3] = {0};
    for (int k = 0; k < ag_arity(node->op); k++) x[k] = ag_collect_one(b, node->operand[k]);
    b->place[v] = (ag_place){ag_add_operation(b, node->op, x), 0};
}

static void schedule_repeats(ag_scheduler *b, const int32_t *unit, int32_t lanes) {
    const ag_grouping *g = b->g;
    const ag_node *node = b->t->node.at;
    /* For each operand of the node at hand, its term in every lane. */
    ag_term *column = ag_owned_array(b->ctx, lanes, sizeof *column);
    const int32_t *model = ag_members_of(g, unit[0]);
    int32_t size = g->unit[unit[0]].size;
    for (int32_t j = 0; j < size && !b->ctx->status; j++) {
        ag_register x[3] = {0};
        for (int k = 0; k < ag_arity(node[model[j]].op); k++) {
            ag_term first = node[model[j]].operand[k];
            if (first >= 0 && g->unit_of[first] == unit[0]) {
                x[k] = b->place[first].in;
                continue;
            }
            for (int32_t lane = 0; lane < lanes; lane++)
                column[lane] = node[ag_members_of(g, unit[lane])[j]].operand[k];
            x[k] = ag_collect_column(b, column, lanes);
        }
        b->place[model[j]] = (ag_place){ag_add_operation(b, node[model[j]].op, x), 0};
    }
    for (int32_t lane = 1; lane < lanes && !b->ctx->status; lane++)
        for (int32_t j = 0; j < size; j++)
            b->place[ag_members_of(g, unit[lane])[j]] = (ag_place){b->place[model[j]].in, lane};
}

/* The terms of one sign, each with the number of its sum. */
typedef struct {
    ag_term *term;
    int32_t *sum, count;
} terms;

/* Sorts the operands of a sum's additions by sign, and gives the total of the constant ones. */
static double sort_terms(const ag_scheduler *b, int32_t unit, int32_t sum, terms by_sign[2]) {
    double constant = -0.0;
    for (int32_t j = 0; j < b->g->unit[unit].size; j++) {
        const ag_node *node = &b->t->node.at[ag_members_of(b->g, unit)[j]];
        for (int k = 0; k < 2; k++) {
            ag_term x = node->operand[k];
            bool negative = k && node->op == AG_DO_sub;
            terms *to = &by_sign[negative];
            if (x < 0)
                constant += negative ? -b->t->constant.at[~x] : b->t->constant.at[~x];
            else if (b->g->unit_of[x] != unit)
                to->term[to->count] = x, to->sum[to->count++] = sum;
        }
    }
    return constant;
}

/* One sum is a scalar, and several are a vector that the terms are scattered into. */
static ag_register add_terms(ag_scheduler *b, ag_register sums, terms some, bool negative) {
    if (!some.count) return sums;
    int32_t length = ag_length_of(b, sums);
    ag_register x[] = {sums, ag_collect_unordered(b, some.term, some.count, some.sum)};
    if (!length) {
        x[1] = ag_add_step(b, AG_ADD_UP, 0, &x[1], 1);
        return ag_add_operation(b, negative ? AG_DO_sub : AG_DO_add, x);
    }
    if (negative) x[1] = ag_add_operation(b, AG_DO_neg, &x[1]);
    sums = ag_add_step(b, AG_ADD_AT, length, x, 2);
    for (int32_t k = 0; k < some.count; k++) ag_add_word(b, some.sum[k]);
    return sums;
}

static void schedule_sums(ag_scheduler *b, const int32_t *unit, int32_t count) {
    int64_t most = count;
    for (int32_t k = 0; k < count; k++) most += b->g->unit[unit[k]].size;
    terms by_sign[2];
    for (int k = 0; k < 2; k++)
        by_sign[k] = (terms){ag_owned_array(b->ctx, most, sizeof(ag_term)),
                             ag_owned_array(b->ctx, most, sizeof(int32_t)), 0};
    if (b->ctx->status) return;
    ag_register sums = count > 1 ? ag_add_step(b, AG_MAKE_TABLE, count, NULL, 0)
                                 : ag_add_step(b, AG_MAKE_NUMBER, 0, NULL, 0);
    for (int32_t k = 0; k < count; k++)
        ag_add_word(b, ag_word_of(sort_terms(b, unit[k], k, by_sign)));
    sums = add_terms(b, add_terms(b, sums, by_sign[0], false), by_sign[1], true);
    for (int32_t k = 0; k < count; k++)
        b->place[ag_members_of(b->g, unit[k])[b->g->unit[unit[k]].size - 1]] = (ag_place){sums, k};
}

static void schedule_task(ag_scheduler *b, const ag_task *task) {
    size_t height = b->ctx->height;
    const int32_t *item = b->g->item + task->start;
    switch (task->way) {
    case AG_IN_LANES: schedule_repeats(b, item, task->count); break;
    case AG_AS_SUMS: schedule_sums(b, item, task->count); break;
    case AG_AS_SCAN: ag_schedule_scan(b, item[0]); break;
    case AG_ONE_BY_ONE:
        for (int32_t k = 0; k < task->count && !b->ctx->status; k++) schedule_node(b, item[k]);
    }
    ag_unwind(b->ctx, height, AG_EMPTY);
}

static void place_inputs(ag_scheduler *b) {
    for (int k = 0; k < b->t->inputs; k++) ag_add_step(b, AG_OPERATE, 0, NULL, 0);
    if (b->ctx->status || !b->s->step.at) return;
    for (int32_t v = 0; v < b->t->node.count; v++) {
        const ag_node *node = &b->t->node.at[v];
        if (node->op != AG_DO_READ) continue;
        b->place[v] = (ag_place){node->input, node->element};
        b->s->step.at[node->input].length++;
    }
}

static void release_arrays(ag_ctx *ctx, void *block) {
    ag_schedule *s = block;
    for (int64_t k = 0; k < s->child.count; k++) ag_release(ctx, s->child.at[k]);
    ag_release(ctx, s->child.at);
    ag_release(ctx, s->step.at);
    ag_release(ctx, s->operand.at);
    ag_release(ctx, s->word.at);
}

ag_schedule *ag_schedule_of(ag_ctx *ctx, const ag_trace *t, bool has_lanes) {
    ag_schedule *s = ag_own(ctx, ag_block_zeroed(ctx, sizeof *s, release_arrays));
    size_t height = ctx->height;
    ag_grouping g;
    if (!s || !ag_find_repeats(ctx, t, has_lanes, &g)) return NULL;
    *s = (ag_schedule){ag_trace_digest(ctx, t), has_lanes, t->inputs, .result = 0};
    ag_scheduler b = {ctx,         t, &g, s, ag_owned_array(ctx, t->node.count, sizeof *b.place),
                      .known = {0}};
    if (!b.place) return NULL;
    place_inputs(&b);
    for (int32_t k = 0; k < g.tasks && !ctx->status; k++) schedule_task(&b, &g.task[k]);
    if (!ctx->status) s->result = ag_collect_all(&b, t->result.at, (int32_t)t->result.count);
    if (!ctx->status) s->step.at[s->result].last_use = INT32_MAX;
    /* The tables of a replay are views of the words. */
    if (s->word.at) ag_header_of(s->word.at)->constant = true;
    ag_release(ctx, b.known.entry);
    ag_release(ctx, b.tally.at);
    ag_unwind(ctx, height, AG_EMPTY);
    return ctx->status ? NULL : s;
}
