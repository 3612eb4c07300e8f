/* Products of floating elements, along the last axis but one. The slopes are the cofactors: for
 * each element the product of the others. Their derivatives are the same op with one more operand.
 */
#include "kernels/prod.h"

#include "kernels/parallel.h"
#include "ops/in_c/in_c.h"
#include "ops/patterns.h"
#include "ops/reduce_ops.h"
#include "ops/steep.h"
#include "ops/view_ops.h"

#define FACTOR_AXIS 2 /* as a mask */

static const ag_op cofactor_op;

/* The cofactors for the step's operands, with number k replaced by `t`; if k is 0, `t` is added. */
static ag_tensor *varied(const ag_step *step, int k, ag_tensor *t) {
    ag_tensor *in[AG_MOST_PROD_DIRECTIONS + 1] = {0};
    int count = step->in.count;
    if (!k && count > AG_MOST_PROD_DIRECTIONS)
        return ag_error(step->ctx, AG_ERROR_LIMIT, "prod", AG_EMPTY,
                        "its derivatives end at order %d", AG_MOST_PROD_DIRECTIONS + 1);
    for (int j = 0; j < count; j++) in[j] = step->in.at[j];
    in[k ? k : count] = t;
    return ag_apply(&cofactor_op, (ag_list){in, count + !k}, step->type[0], AG_NO_ATTR);
}

static void push_cofactors(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                           ag_tensor **out_tangent) {
    if (!ag_dispatch(step, out)) return;
    for (int k = 0; k < step->in.count; k++)
        if (tangent[k]) *out_tangent = ag_accumulate(*out_tangent, varied(step, k, tangent[k]));
}

/* Every derivative of a product is symmetric, and so its own transpose. */
static void pull_cofactors(const ag_pull *p, ag_tensor **gradient) {
    for (int k = 0; k < p->step.in.count; k++)
        if (p->wanted[k]) gradient[k] = varied(&p->step, k, p->cotangent[0]);
}

/* The state is the number of threads that the scratch memory serves. */
static int64_t prepare_cofactors(const ag_frame *frame, void *state) {
    ag_type type = frame->in->type;
    int64_t elements = ag_elements(type), lines = elements / type.shape[type.rank - 2];
    int threads = *(int *)state =
        elements < AG_PARALLEL_WORK ? 1 : (int)ag_min64(ag_most_threads(), lines);
    if (type.shape[type.rank - 2] <= INT64_MAX / threads >> (frame->inputs + 5))
        return ag_cofactor_scratch(type, frame->inputs, threads);
    ag_error(frame->ctx, AG_ERROR_LIMIT, "prod", frame->operands, "too many factors meet");
    return -1;
}

static bool run_cofactors(const ag_frame *frame) {
    int threads = ag_threads_for(ag_elements(frame->in->type));
    ag_cofactor_array(frame->in, frame->inputs, frame->out->data, frame->scratch,
                      (int)ag_min64(threads, *(const int *)frame->state));
    return true;
}

static const ag_op cofactor_op = {.name = "prod'",
                                  .run = run_cofactors,
                                  .write_c = ag_cofactors_in_c,
                                  .prepare = prepare_cofactors,
                                  .state_bytes = sizeof(int),
                                  .push = push_cofactors,
                                  .pull = pull_cofactors,
                                  .reads = ag_reads_all,
                                  .pattern = ag_cofactor_pattern,
                                  .batch = ag_batch_leading};

static ag_tensor *slopes(ag_tensor *x) {
    return ag_apply(&cofactor_op, AG_LIST(x), x->type, AG_NO_ATTR);
}

static bool run(const ag_frame *frame) {
    ag_prod_array(frame->in, frame->out->data);
    return true;
}

static void push_steep(const ag_step *step, const ag_steepness *steepness,
                       ag_tensor *const *tangent, ag_tensor **out, ag_tensor **out_tangent) {
    if (!ag_dispatch(step, out)) return;
    ag_tensor *terms =
        ag_binary(steepness[0] ? AG_RULE_carry : AG_RULE_chain, tangent[0], slopes(step->in.at[0]));
    *out_tangent = ag_reduce(AG_SUM, terms, FACTOR_AXIS, true);
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    push_steep(step, &(ag_steepness){AG_SMOOTH}, tangent, out, out_tangent);
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    gradient[0] = ag_chain(p->cotangent[0], slopes(p->step.in.at[0]));
}

static const ag_steep_rules steep = {.push = push_steep, .reach = ag_reach_of_reduction};

const ag_op ag_product_op = {.name = "prod",
                             .rule = AG_PROD,
                             .run = run,
                             .write_c = ag_prod_in_c,
                             .push = push,
                             .pull = pull,
                             .steep = &steep,
                             .reads = ag_reads_all,
                             .pattern = ag_reduction_pattern,
                             .batch = ag_batch_leading};

/* `x` as [before, n, after], if the reduced axes are neighbours or else moved to the end. */
static ag_tensor *as_lines(ag_tensor *x, uint32_t mask) {
    int rank = x->rank, trailing = __builtin_ctz(mask);
    int64_t n = ag_reduced_count(x->type, mask), count = x->count;
    if (mask >> trailing & ((mask >> trailing) + 1)) {
        for (int d = rank - 1; d >= 0; d--)
            if (ag_reduces(mask, rank, d)) x = ag_move_axis(x, d, rank - 1);
        trailing = 0;
    }
    int64_t after = x ? ag_product(x->shape + rank - trailing, trailing) : 1;
    return ag_reshaped(x, (ag_type){0, 3, (int64_t[]){count / n / after, n, after}});
}

ag_tensor *ag_reduce_product(ag_tensor *x, uint32_t mask, bool keepdims) {
    if (!x) return NULL;
    if (!ag_is_floating(x->dtype) || !x->count || ag_reduced_count(x->type, mask) == 1)
        return ag_reduce(AG_PROD, x, mask, keepdims);
    int64_t shape[2][AG_RANK_CAPACITY];
    ag_tensor *lines = as_lines(x, mask);
    if (!lines) return NULL;
    /* Two factors have no partial product, and as one op they fuse with their neighbours. */
    ag_tensor *y = lines->shape[1] == 2
                       ? ag_mul(ag_narrowed(lines, 1, 0, 1), ag_narrowed(lines, 1, 1, 1))
                       : ag_apply(&ag_product_op, AG_LIST(lines),
                                  ag_reduced_type(lines->type, FACTOR_AXIS, true, shape[0]),
                                  AG_INTS(FACTOR_AXIS));
    return ag_reshaped(y, ag_reduced_type(x->type, mask, keepdims, shape[1]));
}
