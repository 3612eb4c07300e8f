/* Attention. Its definition is the formula below, which serves small sizes and gives all
 * derivatives but one. For long sequences the value and the gradient are kernels that work in
 * blocks. The attribute says whether it is causal, and kernels/linalg/attention.h lists the
 * operands. */
#include "kernels/linalg/attention.h"
#include "ops/by_formula.h"
#include "ops/matrices.h"
#include "ops/view_ops.h"

#include <inttypes.h>
#include <math.h>

/* Fewer queries leave most lanes of the kernels empty. */
#define FEWEST_QUERIES 8

static void formula(ag_list in, ag_ints attr, ag_tensor **out) {
    ag_tensor *q = in.at[AG_QUERIES], *k = in.at[AG_KEYS];
    int rows = q->rank - 2;
    double scale = 1 / sqrt((double)ag_max64(q->shape[rows + 1], 1));
    ag_tensor *scores = ag_mul(ag_matrix_product(q, ag_transposed(k)), scale);
    if (attr.at[0]) {
        ag_tensor *seen =
            ag_le(ag_iota(q->ctx, k->shape[rows], 0), ag_iota(q->ctx, q->shape[rows], 1));
        scores = ag_where(seen, scores, -INFINITY);
    }
    *out = ag_matrix_product(ag_softmax(scores, -1), in.at[AG_VALUES]);
}

static void pullback_formula(ag_list in, ag_ints attr, ag_tensor **out) {
    ag_pull_by_formula(formula, (ag_list){in.at, 3}, attr, (bool[]){true, true, true},
                       AG_LIST(in.at[AG_COTANGENT]), out);
}

static const ag_op value_op, pullback_op;

static int64_t prepare(const ag_frame *frame, void *state) {
    return ag_attention_prepare(state, frame->in, frame->op == &pullback_op, frame->attr.at[0]);
}

static bool run(const ag_frame *frame) {
    ag_attention_run(frame->state, frame->in, frame->out, frame->scratch);
    return true;
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    ag_push_by_formula(step->op == &value_op ? formula : pullback_formula, step, tangent, out,
                       out_tangent);
}

static void pull_value(const ag_pull *pull, ag_tensor **gradient) {
    ag_tensor *const *in = pull->step.in.at;
    ag_list all = AG_LIST(in[AG_QUERIES], in[AG_KEYS], in[AG_VALUES], pull->cotangent[0],
                          ag_stop_gradient(pull->out[0]), ag_stop_gradient(pull->out[1]));
    ag_dispatch(
        &(ag_step){&pullback_op, pull->step.ctx, all, pull->in_type, 3, pull->step.attr, NULL},
        gradient);
}

static void pull_pullback(const ag_pull *pull, ag_tensor **gradient) {
    ag_pull_by_formula(pullback_formula, pull->step.in, pull->step.attr, pull->wanted,
                       (ag_list){pull->cotangent, 3}, gradient);
}

#define OP(text, ...)                                                                              \
    {                                                                                              \
        .name = (text), .run = run, .prepare = prepare, .state_bytes = sizeof(ag_attention_plan),  \
        .push = push, .batch = ag_batch_leading, __VA_ARGS__                                       \
    }
static const ag_op value_op = OP("attention", .pull = pull_value, .reads = ag_reads_all);
static const ag_op pullback_op =
    OP("attention_gradient", .pull = pull_pullback, .reads = ag_reads_inputs);

static ag_tensor *in_blocks(ag_tensor **in, ag_ints attr) {
    int rows = in[0]->rank - 2;
    int64_t shape[2][AG_RANK_CAPACITY];
    ag_type type[2] = {ag_product_type(in[AG_QUERIES]->type, in[AG_KEYS]->type, shape[1])};
    type[0] = ag_product_type(type[0], in[AG_VALUES]->type, shape[0]);
    for (int k = 0; k < 3 && in[k]; k++) {
        type[1] = ag_product_type(type[0], in[k]->type, shape[1]);
        shape[1][rows] = in[k]->shape[rows];
        in[k] = ag_broadcast(in[k], type[1]);
    }
    if (!in[0]) return NULL;
    shape[1][rows] = shape[0][rows], shape[1][rows + 1] = 2;
    ag_tensor *out[2];
    ag_dispatch(&(ag_step){&value_op, in[0]->ctx, {in, 3}, type, 2, attr, NULL}, out);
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
    ag_tensor *in[] = {q, k, v}, *y = NULL;
    for (int j = 0; j < 3; j++)
        if (!ag_align_batches(op, operands, dtype, &in[j], &in[(j + 1) % 3]))
            return ag_blame(op, operands, NULL);
    /* The kernels have no form in plain C, so an export takes the formula. */
    if (q->shape[q->rank - 2] >= FEWEST_QUERIES && q->count && k->count && v->count &&
        !ag_this_thread.portable)
        y = in_blocks(in, AG_INTS(causal));
    else
        formula((ag_list){in, 3}, AG_INTS(causal), &y);
    return ag_blame(op, operands, y);
}
