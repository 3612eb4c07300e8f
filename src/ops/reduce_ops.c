/* Defines the primitive reductions of reduce_ops.h: how each is evaluated, and the rules of the
 * sum. */
#include "ops/reduce_ops.h"

#include "backend/interpret/loop.h"
#include "backend/interpret/map.h"
#include "core/evaluate.h"
#include "kernels/parallel.h"
#include "ops/steep.h"
#include "ops/view_ops.h"

#define FEW_SLICES 4

ag_type ag_reduced_type(ag_type type, uint32_t mask, bool keepdims, int64_t *shape) {
    int rank = 0;
    for (int d = 0; d < type.rank; d++) {
        bool reduced = ag_reduces(mask, type.rank, d);
        if (!reduced || keepdims) shape[rank++] = reduced ? 1 : type.shape[d];
    }
    return (ag_type){type.dtype, rank, shape};
}

int64_t ag_reduced_count(ag_type type, uint32_t mask) {
    int64_t count = 1;
    for (int d = 0; d < type.rank; d++)
        if (ag_reduces(mask, type.rank, d)) count *= type.shape[d];
    return count;
}

bool ag_reduces_short_rows(ag_type type, uint32_t mask) {
    return (mask & (mask + 1)) == 0 && ag_reduced_count(type, mask) <= AG_LONGEST_ROW;
}

static void reduce_array(ag_ctx *ctx, ag_reduction how, const ag_array *x, uint32_t mask,
                         char *out) {
    _Alignas(AG_ALIGNMENT) char memory[AG_SHORT_LOOP_BYTES];
    const ag_loop *loop = ag_schedule_reduction(how, x, mask, memory);
    int threads = ag_loop_threads(loop);
    void *scratch = ag_block_new(ctx, (size_t)ag_loop_scratch(loop, threads), NULL);
    if (scratch) ag_loop_run(loop, (char *[]){x->data, out}, scratch, threads);
    ag_release(ctx, scratch);
}

/* A complex array is a real one with a last axis of two. */
static void sum_complex(const ag_tensor *z, uint32_t mask, char *out) {
    int64_t shape[AG_RANK_CAPACITY], stride[AG_RANK_CAPACITY];
    for (int d = 0; d <= z->rank; d++) {
        shape[d] = d < z->rank ? z->shape[d] : 2;
        stride[d] = d < z->rank ? 2 * z->stride[d] : 1;
    }
    ag_array parts = {.type = {ag_real_dtype(z->dtype), z->rank + 1, shape}, stride, z->data};
    reduce_array(z->ctx, AG_SUM, &parts, mask << 1, out);
}

/* An axis along which `x` repeats is read once. Gives NULL if there is none. */
static ag_tensor *reduce_repeated(const ag_step *step, ag_tensor *x) {
    ag_reduction how = step->op->rule;
    uint32_t mask = (uint32_t)step->attr.at[0];
    int64_t shape[AG_RANK_CAPACITY], repeats = 1;
    for (int d = 0; d < x->rank; d++) {
        bool reduced = ag_reduces(mask, x->rank, d);
        shape[d] = x->stride[d] || (reduced && how == AG_PROD) ? x->shape[d] : 1;
        if (reduced) repeats *= x->shape[d] / shape[d];
    }
    ag_type once = {x->dtype, x->rank, shape};
    if (ag_same_shape(once, x->type)) return NULL;
    ag_tensor *y = ag_reduce(how, ag_tensor_on(x->ctx, once, x->stride, x->data, x->memory), mask,
                             step->type->rank == x->rank);
    /* A result that is a view of `x` would change with it. */
    if (how == AG_SUM && repeats > 1)
        y = ag_add(ag_mul(y, repeats), 0);
    else if (ag_reduced_count(once, mask) == 1)
        y = ag_copy(y);
    return ag_broadcast(y, step->type[0]);
}

/* 0 + a + b. As in every sum, the start at 0 keeps the result from being -0. */
#define FIRST_TERMS(dtype)                                                                         \
    static void first_terms_##dtype(int64_t n, char *const *arg, unsigned splat) {                 \
        static const double zero = 0;                                                              \
        ag_kernel *add = ag_binary_kernel(AG_RULE_add, AG_##dtype);                                \
        add(n, arg, splat);                                                                        \
        add(n, (char *[]){arg[2], (char *)&zero, arg[2]}, 2);                                      \
    }
FIRST_TERMS(F32)
FIRST_TERMS(F64)

/* A few slices along one outer axis are combined elementwise, with no accumulators between. Gives
 * NULL for any other reduction. */
static ag_tensor *combine_slices(const ag_step *step, ag_tensor *x) {
    static const ag_binary_rule rules[] = {[AG_SUM] = AG_RULE_add,
                                           [AG_PROD] = AG_RULE_mul,
                                           [AG_MAX] = AG_RULE_maximum,
                                           [AG_MIN] = AG_RULE_minimum};
    uint32_t mask = (uint32_t)step->attr.at[0];
    int axis = x->rank - 1 - __builtin_ctz(mask);
    if (mask & (mask - 1) || mask == 1 || x->shape[axis] > FEW_SLICES || ag_is_complex(x->dtype))
        return NULL;
    ag_tensor *y = ag_narrowed(x, axis, 0, 1);
    for (int64_t k = 1; y && k < x->shape[axis]; k++) {
        ag_tensor *next = ag_narrowed(x, axis, k, 1);
        if (next && k == 1 && step->op->rule == AG_SUM && ag_is_floating(x->dtype))
            ag_evaluate_kernel(x->dtype == AG_F32 ? first_terms_F32 : first_terms_F64, false,
                               AG_LIST(y, next), next->type, 1, &y);
        else
            y = ag_binary(rules[step->op->rule], y, next);
    }
    return ag_reshaped(y, step->type[0]);
}

static void evaluate(const ag_step *step, ag_tensor **out) {
    ag_tensor *x = step->in.at[0];
    ag_reduction how = step->op->rule;
    if (x->count >= AG_PARALLEL_WORK && ag_can_fold(how) &&
        ((out[0] = reduce_repeated(step, x)) || (out[0] = combine_slices(step, x))))
        return;
    uint32_t mask = (uint32_t)step->attr.at[0];
    if (!ag_can_fold(how) && !x->row_major && !(x = ag_copy(x))) return;
    ag_tensor *y = out[0] = x->count ? ag_tensor_new(step->ctx, step->type[0])
                                     : ag_constant(step->ctx, step->type[0], how == AG_PROD);
    if (!y || !x->count) return;
    bool trailing = (mask & (mask + 1)) == 0;
    if (ag_is_complex(x->dtype))
        sum_complex(x, mask, y->data);
    else if (x->row_major && trailing && x->count < AG_PARALLEL_WORK)
        ag_reducer_for(how, x->dtype)->rows(y->count, x->count / y->count, x->data, y->data);
    else
        reduce_array(step->ctx, how, &x->array, mask, y->data);
}

ag_tensor *ag_with_axes(ag_tensor *y, ag_type source, uint32_t mask) {
    int64_t shape[AG_RANK_CAPACITY];
    return ag_reshaped(y, ag_reduced_type(source, mask, true, shape));
}

ag_tensor *ag_spread(ag_tensor *y, ag_type source, uint32_t mask) {
    return ag_broadcast(y && y->rank ? ag_with_axes(y, source, mask) : y, source);
}

static void pull_sum(const ag_pull *p, ag_tensor **gradient) {
    gradient[0] = ag_spread(p->cotangent[0], p->in_type[0], (uint32_t)p->step.attr.at[0]);
}

void ag_reach_of_reduction(const ag_pull *p, const ag_steepness *steepness, ag_tensor **reach) {
    (void)steepness;
    pull_sum(p, reach);
}

#define REDUCTION(text, how)                                                                       \
    .name = (text), .family = AG_REDUCTION, .rule = (how), .expand = evaluate,                     \
    .batch = ag_batch_leading

const ag_op ag_reduction_ops[] = {
    {REDUCTION("sum", AG_SUM), .push = ag_linear_push, .pull = pull_sum},
    {REDUCTION("prod", AG_PROD)},
    {REDUCTION("max", AG_MAX), AG_BY_SLOPES, .steep = &ag_reach_by_pull},
    {REDUCTION("min", AG_MIN), AG_BY_SLOPES, .steep = &ag_reach_by_pull},
    {REDUCTION("argmax", AG_ARGMAX)},
    {REDUCTION("argmin", AG_ARGMIN)},
};

ag_tensor *ag_reduce(ag_reduction how, ag_tensor *x, uint32_t mask, bool keepdims) {
    int64_t shape[AG_RANK_CAPACITY];
    if (!x) return NULL;
    ag_type type = ag_reduced_type(x->type, mask, keepdims, shape);
    if (ag_reduced_count(x->type, mask) == 1) return ag_reshaped(x, type);
    return ag_apply(&ag_reduction_ops[how], AG_LIST(x), type, AG_INTS(mask));
}

ag_tensor *ag_sum_to(ag_tensor *x, ag_type type) {
    if (!x || ag_same_shape(x->type, type)) return x;
    uint32_t mask = 0;
    for (int back = 0; back < x->rank; back++)
        if (back >= type.rank || type.shape[type.rank - 1 - back] != x->shape[x->rank - 1 - back])
            mask |= 1U << back;
    if (ag_reduced_count(x->type, mask) == 1) return ag_reshaped(x, type);
    return ag_reshaped(ag_reduce(AG_SUM, x, mask, type.rank == x->rank), type);
}
