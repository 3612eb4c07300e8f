/* Implements loop_pattern.h. The sets of one step form a graph. An edge from each element of the
 * state to its next value closes cycles in it, and all sets on a cycle are the same. So one walk
 * that finds the strongly connected components (Tarjan's) gives each set, in linear time. */
#include "control/loop_pattern.h"

#include "control/repeat.h"
#include "control/wiring.h"
#include "ops/patterns.h"
#include "reverse/derived.h"
#include "sparse/structure.h"

#define NONE (-1)

typedef struct {
    ag_set set;           /* at first what comes from outside the loop; in the end, all */
    int32_t next_value;   /* the node of that, for an element of the state; else 0 */
    int32_t entered, low; /* times of the walk, from 1: its own, and the least that it leads to */
    int32_t edges_done;
    bool closed;
} node;

typedef struct {
    ag_dependence *trace;
    const ag_lists *graph;
    node *node;
    int32_t *path, *open; /* stacks: of the walk, and of the nodes without a component yet */
    int32_t opens, time;
} closure;

/* Where edge k of a node leads, or NONE past the last. */
static int32_t edge(const closure *c, int32_t from, int64_t k) {
    int64_t members = ag_list_length(c->graph, from);
    if (k < members) return c->graph->item[c->graph->start[from] + k];
    return k == members && c->node[from].next_value ? c->node[from].next_value : NONE;
}

static void close_component(closure *c, int32_t root) {
    int32_t first = c->opens;
    do {
        int32_t member = c->open[--first];
        ag_include(c->trace, c->node[member].set);
        for (int32_t k = 0, to; (to = edge(c, member, k)) != NONE; k++)
            if (c->node[to].closed) ag_include(c->trace, c->node[to].set);
    } while (c->open[first] != root);
    ag_set all = ag_not_zero(ag_united(c->trace));
    while (c->opens > first) {
        node *member = &c->node[c->open[--c->opens]];
        member->set = all;
        member->closed = true;
    }
}

static ag_set closed_set(closure *c, int32_t start) {
    int32_t depth = 0;
    for (c->path[depth++] = start; depth && !c->node[start].closed;) {
        int32_t at = c->path[depth - 1];
        node *own = &c->node[at];
        if (!own->entered) own->entered = own->low = ++c->time, c->open[c->opens++] = at;
        int32_t to = edge(c, at, own->edges_done);
        if (to == NONE) {
            if (own->low == own->entered) close_component(c, at);
            depth--;
        } else if (!c->node[to].entered) {
            c->path[depth++] = to;
        } else {
            if (!c->node[to].closed) own->low = (int32_t)ag_min64(own->low, c->node[to].low);
            own->edges_done++;
        }
    }
    return c->node[start].set;
}

/* A step whose first results feed some of its inputs. */
typedef struct {
    ag_fn *step;
    ag_list in;
    ag_set *const *sets; /* of each input, before the loop */
    ag_ints fed;         /* the input that each of those results becomes */
} feedback;

/* Sets what each result depends on, or the input that it feeds, after any number of steps. All
 * results are real. */
static void close_over_steps(ag_dependence *trace, const feedback *f, ag_set *const *out) {
    ag_ctx *ctx = trace->step->ctx;
    AG_TEMPORARY(ctx, int64_t, first_node, f->in.count);
    if (!first_node || !f->step) return;
    for (int64_t k = 0, next = AG_FIRST_VARIABLE; k < f->in.count; k++)
        if (ag_is_floating(f->in.at[k]->dtype)) first_node[k] = next, next += f->in.at[k]->count;
    ag_ints floating = ag_marked(ctx, first_node, f->in.count);
    ag_structure s;
    if (ctx->status || !ag_find_structure(ctx, "while", f->step, floating, f->in, false, &s))
        return;
    size_t nodes = (size_t)s.graph->count;
    closure c = {trace, s.graph, ag_scratch(ctx, nodes * sizeof(node)),
                 ag_scratch(ctx, nodes * sizeof(int32_t)),
                 .open = ag_scratch(ctx, nodes * sizeof(int32_t))};
    if (!c.node || !c.path || !c.open) return;
    for (int k = 0; k < f->in.count; k++)
        for (int64_t i = 0; first_node[k] && i < f->in.at[k]->count; i++)
            c.node[first_node[k] + i].set = f->sets[k][i];
    int32_t first_row = (int32_t)(s.graph->count - s.rows), row = first_row;
    for (int k = 0; k < f->fed.count; k++)
        for (int64_t i = 0; i < s.result[k]->count; i++)
            c.node[first_node[f->fed.at[k]] + i].next_value = row++;
    row = first_row;
    for (int k = 0; k < f->step->results; k++)
        for (int64_t i = 0; i < s.result[k]->count; i++, row++)
            out[k][i] =
                closed_set(&c, k < f->fed.count ? (int32_t)(first_node[f->fed.at[k]] + i) : row);
}

/* Sets `state` for the floating states of the loop whose inputs begin the step's. */
static void close_over_loop(ag_dependence *trace, int inputs, ag_set *const *state) {
    const ag_step *step = trace->step;
    const ag_repeat *loop = step->payload;
    int carried = loop->layout.carried;
    AG_TEMPORARY(step->ctx, int64_t, fed, carried);
    AG_TEMPORARY(step->ctx, ag_set *, out, carried);
    ag_wiring w;
    if (!fed || !out || !ag_wiring_begin(&w, step->ctx, inputs, inputs)) return;
    for (int k = 0; k < inputs; k++) {
        ag_wire_input(&w, NULL, k);
        if (k >= carried || !ag_is_floating(step->in.at[k]->dtype)) continue;
        fed[w.results] = k, out[w.results] = state[k];
        ag_wire_result(&w, k, AG_NO_WIRE);
    }
    if (!w.results) return;
    feedback f = {ag_wired(step->ctx, loop->base.fn.inner, &w),
                  {step->in.at, inputs},
                  trace->in,
                  {fed, w.results}};
    close_over_steps(trace, &f, out);
}

/* A pattern is found only for real inputs. */
static bool is_dense(ag_dependence *trace) {
    bool has_complex = false;
    for (int k = 0; k < trace->step->in.count; k++)
        has_complex |= ag_is_complex(trace->step->in.at[k]->dtype);
    if (has_complex) ag_dense_pattern(trace);
    return has_complex;
}

static void while_pattern(ag_dependence *trace) {
    const ag_step *step = trace->step;
    if (is_dense(trace)) return;
    for (int k = 0; k < step->outputs; k++)
        for (int64_t i = 0; i < step->in.at[k]->count; i++) trace->out[k][i] = AG_INDEPENDENT;
    close_over_loop(trace, step->in.count, trace->out);
}

/* The backward step feeds the cotangents, and may see any state that the forward loop can have. */
static void replay_pattern(ag_dependence *trace) {
    const ag_step *step = trace->step;
    ag_ctx *ctx = step->ctx;
    const ag_repeat *loop = step->payload;
    ag_ints marks = loop->base.fn.ints;
    int carried = loop->layout.carried, cotangents = step->in.count - marks.count;
    AG_TEMPORARY(ctx, ag_set *, sets, step->in.count);
    AG_TEMPORARY(ctx, int64_t, fed, cotangents);
    if (!sets || !fed || is_dense(trace)) return;
    for (int k = 0; k < step->in.count; k++)
        sets[k] = k < carried ? ag_scratch(ctx, sizeof(ag_set) * (size_t)step->in.at[k]->count)
                              : trace->in[k];
    for (int k = 0; k < cotangents; k++) fed[k] = marks.count + k;
    ag_derivation d = {ag_marked(ctx, marks.at, marks.count), ag_marked(ctx, marks.at, carried),
                       .type = NULL};
    if (!ctx->status) close_over_loop(trace, marks.count, sets);
    if (ctx->status) return;
    feedback f = {ag_derived(ctx, loop->base.fn.inner, &d), step->in, sets, {fed, cotangents}};
    close_over_steps(trace, &f, trace->out);
}

/* Dispatches an op that has only a pattern, with a result like each input that is marked, or else
 * like each of the first. */
static void dispatch_as(const ag_op *op, const ag_step *step, const int64_t *marks,
                        ag_tensor **out) {
    AG_TEMPORARY(step->ctx, ag_type, type, step->outputs);
    for (int k = 0, next = 0; type && next < step->outputs; k++)
        if (!marks || marks[k]) type[next++] = step->in.at[k]->type;
    ag_step typed = *step;
    typed.op = op, typed.type = type;
    ag_dispatch(&typed, out);
}

void ag_while_on_sets(const ag_step *step, ag_tensor **out) {
    static const ag_op op = {.name = "while", .pattern = while_pattern};
    dispatch_as(&op, step, NULL, out);
}

void ag_replay_on_sets(const ag_step *step, ag_tensor **out) {
    static const ag_op op = {.name = "while", .pattern = replay_pattern};
    dispatch_as(&op, step, ((ag_fn *)step->payload)->ints.at, out);
}
