/* The backward pass: visits a tape's nodes from last to first, and pulls each one's cotangents back
 * to its inputs. Start at ag_sweep. */
#include "core/view.h"
#include "ops/elementwise.h"
#include "ops/steep.h"
#include "reverse/tape.h"

static ag_tensor *reach_of(ag_ctx *ctx, const ag_adjoint *adjoint) {
    return adjoint->reach ? ag_adjoint_total(ctx, adjoint->reach) : NULL;
}

static ag_sparse_cotangent sparse_cotangent_of(const ag_node *node, ag_tensor *cotangent) {
    const ag_step *step = &node->step;
    return (ag_sparse_cotangent){NULL, step->op, step->attr,
                                 step->in.count > 1 ? node->saved[1] : NULL, cotangent};
}

/* Hands the reach of a steep node's results to its steep inputs. */
static void pass_reach_on(ag_ctx *ctx, const ag_node *node, ag_pull pull,
                          ag_tensor *const *gradient) {
    int inputs = node->step.in.count;
    AG_TEMPORARY(ctx, bool, wanted, inputs);
    AG_TEMPORARY(ctx, ag_tensor *, reach, inputs);
    AG_TEMPORARY(ctx, ag_tensor *, out_reach, node->step.outputs);
    if (!wanted || !reach || !out_reach) return;
    bool any = false;
    for (int k = 0; k < inputs; k++) any |= wanted[k] = node->source[k] && node->source[k]->reach;
    for (int k = 0; any && k < node->step.outputs; k++)
        out_reach[k] = reach_of(ctx, &node->adjoint[k]);
    for (int k = 0; k < inputs; k++)
        if (wanted[k])
            node->source[k]->may_vanish |=
                node->adjoint->may_vanish || !ag_is_linear_in(&node->step, node->steepness, k);
    pull.wanted = wanted;
    if (any && !ctx->status) ag_pull_reach(&pull, node->steepness, gradient, out_reach, reach);
    for (int k = 0; k < inputs && !ctx->status; k++)
        if (wanted[k]) ag_adjoint_add_reach(ctx, node->source[k], reach[k]);
}

static void pull_results_at_pole(ag_ctx *ctx, const ag_node *node, const ag_pull *pull,
                                 ag_tensor **gradient) {
    AG_TEMPORARY(ctx, ag_tensor *, reach, node->step.outputs);
    for (int k = 0; reach && k < node->step.outputs; k++)
        reach[k] = reach_of(ctx, &node->adjoint[k]);
    if (!ctx->status) node->step.op->steep->pull_results(pull, reach, gradient);
}

static bool is_steep(const ag_node *node) {
    for (int k = 0; k < node->step.outputs; k++)
        if (node->adjoint[k].reach) return true;
    return false;
}

static void pull_node(ag_ctx *ctx, const ag_node *node, ag_tensor *const *cotangent) {
    const ag_step *step = &node->step;
    int inputs = step->in.count;
    if (ag_saved_versions(node) != node->versions) {
        ag_error(ctx, AG_ERROR_STATE, "backward", (ag_list){node->saved, inputs + step->outputs},
                 "a tensor that the derivative of ag_%s needs has been overwritten",
                 step->op->name);
        return;
    }
    if (step->op->pull_sparse) {
        ag_adjoint_add_sparse(ctx, node->source[0], sparse_cotangent_of(node, cotangent[0]));
        return;
    }
    if (!step->op->pull) {
        ag_lacks_hook(step, "pull");
        return;
    }
    AG_TEMPORARY(ctx, bool, wanted, inputs);
    AG_TEMPORARY(ctx, ag_tensor *, gradient, inputs);
    if (!wanted || !gradient) return;
    for (int k = 0; k < inputs; k++) wanted[k] = node->source[k];
    ag_tensor *const *out = node->saved + inputs;
    ag_pull pull = {*step, node->in_type, wanted, out, cotangent, out[step->outputs], node->first};
    const ag_steep_rules *rules = node->adjoint->reach ? step->op->steep : NULL;
    bool at_pole = rules && rules->pull && (node->at_pole || !rules->at_pole);
    /* An elementwise op's own pullback lets every zero win, which is right if none is an accident.
     */
    if (ag_is_elementwise(step->op)) at_pole = at_pole && node->adjoint->may_vanish;
    ag_tensor *reach = at_pole ? reach_of(ctx, node->adjoint) : NULL;
    if (reach)
        rules->pull(&pull, node->steepness, reach, gradient);
    else if (rules && rules->pull_results && node->at_pole)
        pull_results_at_pole(ctx, node, &pull, gradient);
    else
        step->op->pull(&pull, gradient);
    if (is_steep(node) && !ctx->status) pass_reach_on(ctx, node, pull, gradient);
    for (int k = 0; k < inputs && !ctx->status; k++)
        if (wanted[k] && gradient[k]) ag_adjoint_add(ctx, node->source[k], gradient[k]);
}

/* The sparse cotangents of a slice of a slice go straight to the first one's source, so that
 * nothing of the size in between is made. */
static void pass_sparse_on(ag_ctx *ctx, const ag_node *node, ag_adjoint *adjoint, ag_adjoint *to) {
    const ag_op *op = node->step.op;
    if (!op->view || adjoint->held || adjoint->sum || adjoint->wide_sum) return;
    for (const ag_sparse_cotangent *term = adjoint->sparse; term; term = term->next)
        if (term->op != op) return;
    for (const ag_sparse_cotangent *term = adjoint->sparse; term; term = term->next) {
        ag_axis_map map[AG_RANK_CAPACITY];
        int rank = node->in_type[0].rank;
        ag_compose_maps(ag_map_of(node->step.attr), rank, ag_map_of(term->attr), map);
        ag_adjoint_add_sparse(
            ctx, to,
            (ag_sparse_cotangent){NULL, op, ag_map_words(map, rank), NULL, term->cotangent});
    }
    ag_adjoint_reset(ctx, adjoint);
}

/* For an op whose cotangents are sparse, so is its reach. */
static void pass_sparse_reach(ag_ctx *ctx, const ag_node *node) {
    ag_adjoint *to = node->source[0]->reach;
    if (!to) return;
    node->source[0]->may_vanish |= node->adjoint->may_vanish;
    pass_sparse_on(ctx, node, node->adjoint->reach, to);
    ag_tensor *reach = reach_of(ctx, node->adjoint);
    if (reach) ag_adjoint_add_sparse(ctx, to, sparse_cotangent_of(node, reach));
}

static void sweep_node(ag_ctx *ctx, ag_node *node) {
    size_t height = ctx->height;
    if (node->step.op && node->step.op->pull_sparse) {
        if (node->adjoint->reach) pass_sparse_reach(ctx, node);
        if (node->adjoint->sparse) pass_sparse_on(ctx, node, node->adjoint, node->source[0]);
    }
    int outputs = node->step.outputs;
    AG_TEMPORARY(ctx, ag_tensor *, cotangent, outputs);
    if (!cotangent) return;
    bool reached = false;
    for (int k = 0; k < outputs; k++)
        reached = (cotangent[k] = ag_adjoint_total(ctx, &node->adjoint[k])) || reached;
    if (reached && node->step.op && !ctx->status) pull_node(ctx, node, cotangent);
    for (int k = 0; k < outputs; k++)
        if (!node->adjoint[k].held) ag_adjoint_reset(ctx, &node->adjoint[k]);
    ag_unwind(ctx, height, AG_EMPTY);
}

bool ag_sweep(ag_tape *tape, const char *op, ag_list results, ag_tensor *const *cotangent,
              bool again) {
    ag_ctx *ctx = tape->level.ctx;
    for (ag_node *node = tape->last; tape->swept && node; node = node->previous)
        for (int k = 0; k < node->step.outputs; k++) ag_adjoint_reset(ctx, &node->adjoint[k]);
    for (int k = 0; k < results.count; k++)
        if (ag_seen_by(&tape->level, op, results.at[k]) && cotangent[k])
            ag_check_partner(op, "cotangent", results.at[k], cotangent[k]);
    if (ctx->status) return false;
    tape->level.ended = tape->swept = true;
    ag_copies_clear(ctx, &tape->copies);
    for (int k = 0; k < results.count && !ctx->status; k++) {
        const ag_tensor *y = ag_seen_by(&tape->level, op, results.at[k]);
        if (y->level != &tape->level || !cotangent[k]) continue;
        ag_adjoint_add(ctx, y->node, ag_current(cotangent[k]));
        if (y->steepness) ag_adjoint_add_reach(ctx, y->node, ag_reach_of(cotangent[k]));
    }
    for (ag_node *node = tape->last; node && !ctx->status; node = node->previous) {
        sweep_node(ctx, node);
        if (!again) ag_node_release(ctx, node);
    }
    tape->complete = !ctx->status;
    return tape->complete;
}

/* An op such as add hands its cotangent on as it is. A user, who may write into a gradient or into
 * the cotangent, must not change another by that. An axis along which it repeats stays so. */
static void unshare(ag_ctx *ctx, ag_adjoint *adjoint) {
    ag_tensor *sum = adjoint->sum ? ag_current(adjoint->sum) : NULL;
    if (!sum || sum->level || !ag_allows_writes(ctx) || ag_header_of(sum->memory)->constant) return;
    if (ag_is_unique(sum) && ag_is_unique(sum->memory) && !ag_header_of(sum->memory)->foreign)
        return;
    size_t height = ctx->height;
    ag_tensor *copy = ag_retain(ag_apply(&ag_cast_op, AG_LIST(sum), sum->type, AG_NO_ATTR));
    ag_unwind(ctx, height, AG_EMPTY);
    if (!copy) return;
    ag_release(ctx, adjoint->sum);
    adjoint->sum = copy;
}

static void part_from_cotangent(ag_tape *tape, ag_tensor *cotangent) {
    const void *memory = ag_current(cotangent)->memory;
    for (ag_node *node = tape->last; memory && node; node = node->previous)
        if (!node->step.op && ag_views_memory(AG_LIST(node->adjoint->sum), memory))
            unshare(tape->level.ctx, node->adjoint);
}

ag_code ag_backward(ag_tape *tape, ag_tensor *y, ag_tensor *cotangent) {
    AG_HOLD_OR_RETURN(tape ? tape->level.ctx : NULL, AG_ERROR_STATE);
    if (!tape) return ag_failure(AG_LIST(y));
    ag_ctx *ctx = tape->level.ctx;
    if (tape->swept)
        ag_error(ctx, AG_ERROR_STATE, "backward", AG_EMPTY,
                 "this tape has been swept, which freed what it had saved");
    if (!ag_trackable(&tape->level, "backward", y)) return ctx->status;
    ag_tensor *seed = cotangent ? cotangent : ag_constant(ctx, y->type, 1);
    if (seed && ag_enter("backward", AG_LIST(y, seed)) &&
        ag_sweep(tape, "backward", AG_LIST(y), &seed, false) && cotangent)
        part_from_cotangent(tape, cotangent);
    return ctx->status;
}

static ag_tensor *gradient_of(ag_tape *tape, ag_tensor *x, bool unshared) {
    AG_HOLD_OR_RETURN(tape ? tape->level.ctx : NULL, NULL);
    x = tape ? ag_seen_by(&tape->level, "gradient", x) : NULL;
    if (!x) return NULL;
    if (!tape->complete)
        return ag_error(x->ctx, AG_ERROR_STATE, "gradient", AG_LIST(x),
                        "ag_backward has not swept this tape");
    if (x->level != &tape->level)
        return ag_error(x->ctx, AG_ERROR_STATE, "gradient", AG_LIST(x),
                        "the tape did not track this tensor; use what ag_watch returned");
    if (unshared) unshare(x->ctx, x->node);
    if (x->ctx->status) return NULL;
    ag_tensor *sum = ((ag_adjoint *)x->node)->sum;
    return sum ? ag_own(x->ctx, ag_retain(sum)) : ag_constant(x->ctx, x->type, 0);
}

ag_tensor *ag_gradient(ag_tape *tape, ag_tensor *x) { return gradient_of(tape, x, true); }
ag_tensor *ag_found_gradient(ag_tape *tape, ag_tensor *x) { return gradient_of(tape, x, false); }
