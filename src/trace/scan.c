/* Schedules a recurrence as a scan. One of its passes is copied into a trace of its own, whose
 * inputs are what that pass takes from the pass before and from outside; see schedule.h. */
#include "trace/collect.h"

typedef AG_GROWING(ag_term) terms;

typedef struct {
    ag_scheduler *b;
    int32_t first, period, steps;
    ag_trace *pass;
    ag_term *copy;   /* of each node of a pass */
    bool *in_state;  /* for each */
    ag_term *column; /* room for an operand of each pass */
    /* The terms of each input: one for each element, or if it is scanned, a column for each. */
    terms given[AG_PASS_INPUTS];
    int32_t size[AG_PASS_INPUTS];
    terms carried, stacked; /* positions in a pass */
    ag_number_table known;  /* the columns that are inputs, and their nodes plus 1 */
} copier;

static bool is_scanned(int input) {
    return input == AG_PASS_CONSTANTS || input == AG_PASS_VARIABLES;
}

static int32_t node_at(const copier *c, int32_t step, int32_t position) {
    return c->first + step * c->period + position;
}

/* A further element of an input, which has `term` in the first pass, and the next in the others. */
static ag_term add_input(copier *c, int input, const ag_term *term) {
    ag_ctx *ctx = c->b->ctx;
    int32_t count = is_scanned(input) ? c->steps : 1;
    int32_t *known = ag_number_for(ctx, &c->known,
                                   ag_mix(ag_column_hash(c->b->t, term, count), (uint64_t)input));
    if (!known || *known) return known ? *known - 1 : 0;
    for (int32_t k = 0; k < count && AG_PUSH(ctx, c->given[input], term[k]); k++) {
    }
    *known =
        1 + ag_add_node(ctx, c->pass, (ag_node){AG_DO_READ, .operand = {input, c->size[input]++}});
    return *known - 1;
}

/* Makes a position a part of the state, and gives what reads it in the next pass. */
static ag_term carry(copier *c, int32_t position, ag_term before_first_pass) {
    if (!c->in_state[position]) c->in_state[position] = AG_PUSH(c->b->ctx, c->carried, position);
    return add_input(c, AG_PASS_STATE, &before_first_pass);
}

static ag_term copy_operand(copier *c, int32_t position, int k) {
    const ag_trace *t = c->b->t;
    ag_term first = t->node.at[node_at(c, 0, position)].operand[k];
    if (first >= c->first) return c->copy[first - c->first];
    if (t->node.at[node_at(c, 1, position)].operand[k] >= c->first)
        return carry(c, first - node_at(c, -1, 0), first);
    for (int32_t step = 0; step < c->steps; step++)
        c->column[step] = t->node.at[node_at(c, step, position)].operand[k];
    if (!ag_is_uniform(t, c->column, c->steps))
        return add_input(c, first < 0 ? AG_PASS_CONSTANTS : AG_PASS_VARIABLES, c->column);
    return first < 0 ? ag_add_constant(c->b->ctx, c->pass, t->constant.at[~first])
                     : add_input(c, AG_PASS_SHARED, &first);
}

static bool is_needed_later(const copier *c, int32_t v) {
    const ag_uses *uses = &c->b->g->uses[v];
    return uses->is_result || uses->last >= node_at(c, c->steps, 0);
}

static bool is_guard(const copier *c, int32_t position) {
    return c->b->t->node.at[node_at(c, 0, position)].op == AG_DO_GUARD;
}

/* The plan of a step has no guards, so it gives their masks, and those are checked afterwards. */
static void copy_pass(copier *c) {
    ag_ctx *ctx = c->b->ctx;
    for (int32_t j = 0; j < c->period && !ctx->status; j++) {
        ag_node node = {c->b->t->node.at[node_at(c, 0, j)].op, .operand = {0}};
        for (int k = 0; k < ag_arity(node.op); k++) node.operand[k] = copy_operand(c, j, k);
        c->copy[j] = is_guard(c, j) ? node.operand[0] : ag_add_node(ctx, c->pass, node);
    }
    for (int32_t j = 0; j < c->period && !ctx->status; j++) {
        bool in_each = is_guard(c, j);
        for (int32_t step = 0; !in_each && step + 1 < c->steps; step++)
            in_each = is_needed_later(c, node_at(c, step, j));
        if (in_each || (!c->in_state[j] && is_needed_later(c, node_at(c, c->steps - 1, j))))
            (void)AG_PUSH(ctx, c->stacked, j);
    }
    for (int64_t k = 0; k < c->carried.count + c->stacked.count && !ctx->status; k++) {
        int32_t j = k < c->carried.count ? c->carried.at[k] : c->stacked.at[k - c->carried.count];
        (void)AG_PUSH(ctx, c->pass->result, c->copy[j]);
    }
}

/* A scanned input has a row for each step. */
static ag_register collect_input(const copier *c, int input) {
    const terms *given = &c->given[input];
    ag_term *by_rows = ag_owned_array(c->b->ctx, given->count, sizeof *by_rows);
    int64_t columns = c->size[input], rows = given->count / columns;
    for (int64_t k = 0; by_rows && k < given->count; k++)
        by_rows[k] = given->at[k % columns * rows + k / columns];
    return by_rows ? ag_collect_all(c->b, by_rows, (int32_t)given->count) : 0;
}

static void place_outputs(const copier *c, ag_register state) {
    ag_scheduler *b = c->b;
    int32_t width = (int32_t)c->stacked.count;
    for (int32_t k = 0; k < c->carried.count; k++)
        b->place[node_at(c, c->steps - 1, c->carried.at[k])] = (ag_place){state, k};
    if (!width) return;
    ag_register outputs = ag_add_step(b, AG_SCAN_OUTPUTS, (int64_t)width * c->steps, NULL, 0);
    for (int32_t k = 0; k < width && !b->ctx->status; k++) {
        for (int32_t step = 0; step < c->steps; step++) {
            c->column[step] = node_at(c, step, c->stacked.at[k]);
            b->place[c->column[step]] = (ag_place){outputs, step * width + k};
        }
        if (is_guard(c, c->stacked.at[k]))
            ag_add_operation(b, AG_DO_GUARD,
                             &(ag_register){ag_collect_all(b, c->column, c->steps)});
    }
}

static void add_scan(const copier *c) {
    ag_scheduler *b = c->b;
    ag_schedule *child = ag_schedule_of(b->ctx, c->pass, b->s->has_lanes);
    if (!child || !AG_PUSH(b->ctx, b->s->child, ag_retain(child))) return;
    ag_register x[AG_PASS_INPUTS];
    int operands = 0;
    for (int input = 0; input < AG_PASS_INPUTS; input++)
        if (c->size[input]) x[operands++] = collect_input(c, input);
    ag_register state = ag_add_step(b, AG_RUN_SCAN, c->carried.count, x, operands);
    ag_add_word(b, b->s->child.count - 1);
    ag_add_word(b, c->steps);
    for (int input = 0; input < AG_PASS_INPUTS; input++) ag_add_word(b, c->size[input]);
    ag_add_word(b, c->stacked.count);
    place_outputs(c, state);
}

void ag_schedule_scan(ag_scheduler *b, int32_t unit) {
    ag_ctx *ctx = b->ctx;
    int32_t period = b->g->unit[unit].period, steps = b->g->unit[unit].size / period;
    copier c = {b,
                ag_members_of(b->g, unit)[0],
                period,
                steps,
                ag_trace_new(ctx, AG_PASS_INPUTS),
                ag_owned_array(ctx, period, sizeof *c.copy),
                ag_scratch(ctx, sizeof *c.in_state * (size_t)period),
                ag_owned_array(ctx, steps, sizeof *c.column),
                .known = {0}};
    if (!c.pass || !c.copy || !c.in_state || !c.column) return;
    copy_pass(&c);
    if (!ctx->status && c.pass->result.count) add_scan(&c);
    for (int input = 0; input < AG_PASS_INPUTS; input++) ag_release(ctx, c.given[input].at);
    ag_release(ctx, c.carried.at);
    ag_release(ctx, c.stacked.at);
    ag_release(ctx, c.known.entry);
}
