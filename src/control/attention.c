/* Attention. The value and the gradient are kernels that work in blocks. All other derivatives are
 * those of a formula, which for a long context is a sum over blocks (block_sum.h). The attribute
 * says whether it is causal, and kernels/linalg/attention.h lists the operands. */
#include "kernels/linalg/attention.h"
#include "control/block_sum.h"
#include "ops/elementwise.h"
#include "ops/matrices.h"
#include "ops/reduce_ops.h"
#include "ops/view_ops.h"
#include "reverse/derived.h"

#include <inttypes.h>
#include <math.h>

/* Fewer queries leave most lanes of the kernels empty. */
#define FEWEST_QUERIES 8

/* After q, k and v, a block gets each query's largest product with a key. */
enum { PEAKS = AG_VALUES + 1 };

static int64_t length_of(const ag_tensor *x) { return x->shape[x->rank - 2]; }

/* `in` begins with q and k, and `peaks` may be NULL. */
static ag_tensor *scores_of(ag_tensor *const *in, ag_tensor *peaks, bool causal) {
    ag_tensor *q = in[AG_QUERIES], *k = in[AG_KEYS];
    ag_tensor *scores = ag_matrix_product(q, ag_transposed(k));
    if (peaks) scores = ag_sub(scores, peaks);
    scores = ag_mul(scores, 1 / sqrt((double)ag_max64(q->shape[q->rank - 1], 1)));
    if (!causal) return scores;
    ag_tensor *seen = ag_le(ag_iota(q->ctx, length_of(k), 0), ag_iota(q->ctx, length_of(q), 1));
    return ag_where(seen, scores, -INFINITY);
}

/* The definition, which holds all scores at once. */
static ag_tensor *as_a_whole(ag_tensor *const *in, bool causal) {
    return ag_matrix_product(ag_softmax(scores_of(in, NULL, causal), -1), in[AG_VALUES]);
}

/* What a block adds to the numerator and the denominator of the weighted mean of the values. */
static void weigh_block(ag_list in, bool triangle, ag_tensor **out) {
    ag_tensor *weights = ag_exp(scores_of(in.at, in.at[PEAKS], triangle));
    out[0] = ag_matrix_product(weights, in.at[AG_VALUES]);
    out[1] = ag_reduce(AG_SUM, weights, 1, true);
}

/* The peaks cancel out of the quotient, so they are constants. The denominator is at least 1. */
static ag_tensor *as_a_sum(ag_tensor *const *in, ag_tensor *normalisers, bool causal) {
    static const ag_block_sum sum = {AG_BLOCK_SUM_OP("attention"), weigh_block, 2};
    ag_tensor *q = in[AG_QUERIES], *v = in[AG_VALUES], *sums[2];
    ag_tensor *peaks = ag_narrowed(normalisers, q->rank - 1, 0, 1);
    if (!peaks) return NULL;
    int64_t shape[AG_RANK_CAPACITY];
    ag_type type[] = {ag_product_type(q->type, v->type, shape), peaks->type};
    int64_t sides[] = {AG_BY_ROW, AG_BY_COLUMN, AG_BY_COLUMN, AG_BY_ROW, AG_BY_ROW, AG_BY_ROW};
    ag_sum_blocks(&sum, causal, AG_LIST(q, in[AG_KEYS], v, peaks), type, sides, sums);
    return ag_mul(sums[0], ag_off_pole(AG_RULE_recip, sums[1]));
}

static const ag_op value_op, pullback_op;

/* Sets the value and the normalisers, for q, k and v with the same batch axes. */
static void by_kernel(ag_list in, ag_ints attr, ag_tensor **out) {
    const ag_tensor *q = in.at[AG_QUERIES], *v = in.at[AG_VALUES];
    out[0] = out[1] = NULL;
    if (!q || !v) return;
    int64_t shape[2][AG_RANK_CAPACITY];
    ag_type type[] = {ag_product_type(q->type, v->type, shape[0]),
                      ag_reduced_type(q->type, 1, true, shape[1])};
    shape[1][q->rank - 1] = 2;
    ag_dispatch(&(ag_step){&value_op, q->ctx, in, type, 2, attr, NULL}, out);
}

/* The results of the value's kernel, as a formula. The pullback has the normalisers already. With
 * few queries or few keys, all the scores take little memory. */
static void invoke_formula(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    ag_tensor *q = in.at[AG_QUERIES], *k = in.at[AG_KEYS], *v = in.at[AG_VALUES];
    if (in.count > AG_NORMALISERS)
        out[1] = in.at[AG_NORMALISERS];
    else
        by_kernel(AG_LIST(ag_stop_gradient(q), ag_stop_gradient(k), ag_stop_gradient(v)), f->ints,
                  out);
    if (ctx->status) return;
    bool causal = f->ints.at[0], few = ag_min64(length_of(q), length_of(k)) <= AG_BLOCK_SIDE;
    out[0] = few ? as_a_whole(in.at, causal) : as_a_sum(in.at, out[1], causal);
}

/* The step, with the formula of its op as the payload. */
static ag_step with_formula(ag_step step) {
    static const ag_fn_kind kind = {.name = "attention", .invoke = invoke_formula};
    ag_derivation gradient = {AG_INTS(AG_QUERIES, AG_KEYS, AG_VALUES), .seeded = AG_INTS(0)};
    step.payload = ag_fn_new(step.ctx, &kind, sizeof(ag_fn), 2, NULL, step.attr);
    if (step.op == &pullback_op) step.payload = ag_derived(step.ctx, step.payload, &gradient);
    return step;
}

static int64_t prepare(const ag_frame *frame, void *state) {
    return ag_attention_prepare(state, frame->in, frame->op == &pullback_op, frame->attr.at[0]);
}

static bool run(const ag_frame *frame) {
    ag_attention_run(frame->state, frame->in, frame->out, frame->scratch);
    return true;
}

static void push(const ag_step *step, int order, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    ag_step formula = with_formula(*step);
    if (formula.payload)
        ag_push_series_derived(&formula, order, tangent, out, out_tangent, ag_apply_derived);
}

static void pull_value(const ag_pull *pull, ag_tensor **gradient) {
    ag_tensor *const *in = pull->step.in.at;
    ag_list all =
        AG_LIST(in[AG_QUERIES], in[AG_KEYS], in[AG_VALUES], ag_stop_gradient(pull->out[0]),
                ag_stop_gradient(pull->out[1]), pull->cotangent[0]);
    ag_dispatch(
        &(ag_step){&pullback_op, pull->step.ctx, all, pull->in_type, 3, pull->step.attr, NULL},
        gradient);
}

static void pull_pullback(const ag_pull *pull, ag_tensor **gradient) {
    ag_pull formula = *pull;
    formula.step = with_formula(pull->step);
    if (formula.step.payload) ag_pull_derived(&formula, gradient, ag_apply_derived);
}

#define OP(text, ...)                                                                              \
    {                                                                                              \
        .name = (text), .run = run, .prepare = prepare, .state_bytes = sizeof(ag_attention_plan),  \
        AG_PUSHES_SERIES(push), .batch = ag_batch_leading, .batch_axes = ag_axes_before_planes,    \
        __VA_ARGS__                                                                                \
    }
static const ag_op value_op = OP("attention", .pull = pull_value, .reads = ag_reads_all);
static const ag_op pullback_op =
    OP("attention_gradient", .pull = pull_pullback, .reads = ag_reads_inputs);

static ag_tensor *in_blocks(ag_tensor **in, bool causal) {
    int64_t batch[AG_RANK_CAPACITY], shape[AG_RANK_CAPACITY];
    ag_type all = ag_product_type(ag_product_type(in[AG_QUERIES]->type, in[AG_KEYS]->type, shape),
                                  in[AG_VALUES]->type, batch);
    for (int k = 0; k < 3; k++) {
        ag_type type = ag_product_type(all, in[k]->type, shape);
        shape[type.rank - 2] = length_of(in[k]);
        in[k] = ag_broadcast(in[k], type);
    }
    ag_tensor *out[2];
    by_kernel((ag_list){in, 3}, AG_INTS(causal), out);
    return out[0];
}

static bool check_sizes(ag_list operands) {
    ag_ctx *ctx = operands.at[0]->ctx;
    const int64_t *side[3];
    for (int k = 0; k < 3; k++) {
        if (operands.at[k]->rank < 2)
            return ag_error(ctx, AG_ERROR_SHAPE, "attention", operands,
                            "a matrix needs at least 2 axes");
        side[k] = operands.at[k]->shape + operands.at[k]->rank - 2;
    }
    if (side[AG_QUERIES][1] != side[AG_KEYS][1])
        return ag_error(ctx, AG_ERROR_SHAPE, "attention", operands,
                        "the last sizes of the queries and the keys differ (%" PRId64
                        " and %" PRId64 ")",
                        side[AG_QUERIES][1], side[AG_KEYS][1]);
    return side[AG_KEYS][0] == side[AG_VALUES][0] ||
           ag_error(ctx, AG_ERROR_SHAPE, "attention", operands,
                    "the numbers of keys and values differ (%" PRId64 " and %" PRId64 ")",
                    side[AG_KEYS][0], side[AG_VALUES][0]);
}

ag_tensor *ag_attention(ag_tensor *q, ag_tensor *k, ag_tensor *v, bool causal) {
    AG_HOLD_FOR_OP(q);
    const char *op = value_op.name;
    ag_list operands = AG_LIST(q, k, v);
    if (!ag_enter(op, operands) || !ag_check_real(op, operands) || !check_sizes(operands))
        return NULL;
    ag_dtype dtype = ag_floating(ag_promoted(operands));
    ag_tensor *in[] = {q, k, v};
    for (int j = 0; j < 3; j++)
        if (!ag_align_batches(op, operands, dtype, &in[j], &in[(j + 1) % 3]))
            return ag_blame(op, operands, NULL);
    /* The kernels have no form in plain C, so an export takes the formula. */
    bool whole = length_of(q) < FEWEST_QUERIES || !q->count || !k->count || !v->count ||
                 ag_this_thread.portable;
    return ag_blame(op, operands, whole ? as_a_whole(in, causal) : in_blocks(in, causal));
}
