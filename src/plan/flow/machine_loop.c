/* Implements machine_loop.h. An unrolled program has only reals in memory, so the step is first
 * restated: integers and bools enter and leave it as reals, and a running sum gives only its term.
 */
#include "plan/flow/machine_loop.h"

#include "ir/rules.h"
#include "ops/elementwise.h"
#include "plan/flow/graft.h"
#include "plan/flow/sums.h"
#include "plan/rewrite/pass.h"
#include "plan/rewrite/rewrite.h"
#include "plan/unroll/unroll.h"

#include <math.h>

/* What it costs to call the plan of a step, and to pass the state through memory. */
#define STEP_NS 20

static bool has_integers(const ag_graph *step) {
    bool found = false;
    for (int k = 0; k < step->inputs; k++)
        found |= step->input[k] && !ag_is_floating(step->input[k]->type.dtype);
    return found;
}

/* The narrowest real type of the step, since only its sums may be wider. */
static ag_dtype real_type_of(const ag_graph *step) {
    for (int k = 0; k < step->inputs; k++)
        if (step->input[k] && step->input[k]->type.dtype == AG_F32) return AG_F32;
    return AG_F64;
}

static const ag_ref *cast(ag_graph *graph, const ag_ref *x, ag_dtype dtype) {
    if (!x || x->type.dtype == dtype) return x;
    return ag_graph_map(graph, &ag_cast_op, &x, 1, ag_retyped(x->type, dtype));
}

/* False if an input cannot be converted. */
static bool bind_inputs(ag_graft *g, const ag_graph *step, ag_dtype real, bool stops) {
    ag_graph *to = g->to;
    for (int k = 0; k < step->inputs; k++) {
        const ag_ref *x = step->input[k];
        if (!x || (!ag_is_floating(x->type.dtype) && !ag_ref_is_dense(x))) return false;
        ag_add_body_input(to, ag_is_floating(x->type.dtype) ? x->type : ag_retyped(x->type, real),
                          x->stride);
    }
    for (int k = 0; k < step->inputs && !to->ctx->status; k++) {
        ag_type type = step->input[k]->type;
        const ag_ref *x = stops && k == 0 ? ag_graph_number(to, type, 1) : to->input[k];
        /* A cast from a floor needs no rounding of its own. */
        if (type.dtype == AG_I64)
            x = ag_graph_map(to, &ag_unary_ops[AG_RULE_floor][0], &x, 1, x->type);
        ag_graft_bind(g, step->input[k]->buffer, cast(to, x, type.dtype), false);
    }
    return !to->ctx->status;
}

/* Without the cast that widens it for a long sum. */
static const ag_ref *term_of(ag_graft *g, ag_running_sum sum) {
    const ag_ref *x = sum.term;
    const ag_vertex *v = x->buffer->writer;
    if (v && v->op == &ag_cast_op && v->in[0]->type.dtype == AG_F32 && ag_ref_is_whole(x))
        x = v->in[0];
    x = ag_grafted(g, x, 0);
    return x && sum.subtracts ? ag_graph_map(g->to, &ag_unary_ops[AG_RULE_neg][0], &x, 1, x->type)
                              : x;
}

static const ag_ref *stop_signal(ag_graph *graph, const ag_ref *goes_on, ag_dtype real) {
    ag_type type = {real, 0, NULL};
    const ag_ref *in[] = {goes_on, ag_graph_number(graph, type, 0),
                          ag_graph_number(graph, type, NAN)};
    return ag_graph_map(graph, &ag_where_op, in, 3, type);
}

static ag_graph *restated(ag_ctx *ctx, const ag_flow *loop, ag_recurrence_source *source) {
    const ag_graph *step = loop->graph[0];
    const ag_running_sum *sum = ag_find_running_sums(ctx, loop);
    bool *summed = ag_scratch(ctx, (size_t)step->results);
    ag_graph *to = ag_body_new(ctx, step->inputs, step->results);
    ag_graft g;
    if (!sum || !summed || !ag_graft_begin(&g, step, to, true) ||
        !bind_inputs(&g, step, source->dtype, source->stops))
        return NULL;
    for (const ag_vertex *v = step->first; v; v = v->next) ag_graft_vertex(&g, v, 0);
    for (int k = 0; k < step->results; k++) {
        summed[k] = k < source->carried && sum[k].term && !source->stops;
        const ag_ref *y = summed[k] ? term_of(&g, sum[k]) : ag_grafted(&g, step->result[k], 0);
        if (!y || (ag_is_floating(y->type.dtype) && y->type.dtype != source->dtype)) return NULL;
        to->result[k] = source->stops && k == 0 ? stop_signal(to, y, source->dtype)
                                                : cast(to, y, source->dtype);
    }
    source->summed = summed;
    return !ctx->status && ag_simplify(to) ? to : NULL;
}

static void release(ag_ctx *ctx, void *block) {
    ag_machine_loop *self = block;
    ag_unload_code(self->mapping);
    ag_arena_clear(ctx, &self->arena);
}

static ag_machine_loop *compiled(ag_graph *graph, const ag_target *target,
                                 ag_recurrence_source *source, const ag_program *step) {
    ag_ctx *ctx = graph->ctx;
    ag_machine_loop *self = ag_own(ctx, ag_block_zeroed(ctx, sizeof *self, release));
    if (!self) return NULL;
    ag_arena_user kept = {ctx, &self->arena}, brief = {ctx, &graph->arena};
    ag_bump_allocator memory = ag_arena_allocator(&brief);
    ag_module module = {.assembler = {target, memory, .scratch = memory}, .scratch = memory};
    source->step = ag_inline_functions(step, NULL, memory);
    if (source->step)
        self->code = ag_compile_recurrence(source, &module, ag_arena_allocator(&kept));
    if (self->code && !ag_load_module(&module, &self->mapping))
        ag_error(ctx, AG_ERROR_MEMORY, "compile", AG_EMPTY, "no memory for a loop's machine code");
    return self->code && !ctx->status ? self : NULL;
}

ag_machine_loop *ag_compile_loop(const ag_frame *frame) {
    ag_ctx *ctx = frame->ctx;
    const ag_flow *loop = frame->payload;
    const ag_target *target = ag_native_target();
    const ag_graph *step = loop->graph[0];
    if (!target || ag_has_flow(step)) return NULL;
    ag_recurrence_source source = {.dtype = real_type_of(step),
                                   .inputs = step->inputs,
                                   .carried = loop->layout.carried,
                                   .scanned = loop->layout.scanned,
                                   .stops = loop->layout.ending == AG_WHILE_TRUE,
                                   .most_steps = loop->layout.steps,
                                   .backwards = loop->layout.backwards,
                                   .in = frame->in,
                                   .out = frame->out};
    ag_graph *graph = restated(ctx, loop, &source);
    if (!graph) return NULL;
    const ag_program *best = ag_own(ctx, ag_unroll(graph, target));
    ag_machine_loop *self = best ? compiled(graph, target, &source, best) : NULL;
    if (self || !best || best->shape[0] == 1 || ctx->status) return self;
    /* The lanes depend on each other. The plan of the step can have them, unless it has integers.
     */
    const ag_program *scalar = ag_own(ctx, ag_unroll_without_lanes(graph, target));
    int lanes = ag_lanes_of(target, source.dtype);
    bool gains = scalar && (has_integers(step) || ag_estimate_unrolled(scalar, lanes) <
                                                      ag_estimate_unrolled(best, lanes) + STEP_NS);
    return gains ? compiled(graph, target, &source, scalar) : NULL;
}
