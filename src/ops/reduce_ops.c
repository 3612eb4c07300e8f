#include "ops/reduce_ops.h"

#include "kernels/loop.h"
#include "kernels/map.h"
#include "kernels/parallel.h"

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

static void evaluate(const ag_step *step, ag_tensor **out) {
    const ag_tensor *x = step->in.at[0];
    ag_reduction how = step->op->rule;
    uint32_t mask = (uint32_t)step->attr.at[0];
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

/* A result, or its cotangent, with the reduced axes put back. */
static ag_tensor *with_axes(ag_tensor *y, ag_type source, ag_ints attr) {
    int64_t shape[AG_RANK_CAPACITY];
    return ag_reshaped(y, ag_reduced_type(source, (uint32_t)attr.at[0], true, shape));
}

static void pull_sum(const ag_pull *p, ag_tensor **gradient) {
    ag_tensor *cotangent = p->cotangent[0];
    if (cotangent->rank) cotangent = with_axes(cotangent, p->in_type[0], p->step.attr);
    gradient[0] = ag_broadcast(cotangent, p->in_type[0]);
}

/* max, min and norm state one thing for both modes: each element's slope, given the result. */

ag_tensor *ag_ties(ag_tensor *x, ag_tensor *best) {
    return ag_logical_or(ag_eq(x, best), ag_ne(x, x));
}

static ag_tensor *slopes(ag_tensor *x, ag_tensor *y, ag_ints attr) {
    uint32_t mask = (uint32_t)attr.at[0];
    y = with_axes(y, x->type, attr);
    if (attr.at[1]) return ag_where(ag_eq(y, 0), 0, ag_div(x, y));
    ag_tensor *tied = ag_convert(ag_ties(x, y), x->dtype);
    return ag_mul(tied, ag_recip(ag_reduce(AG_SUM, tied, mask, true)));
}

static ag_tensor *weighted_sum(ag_list in, ag_ints attr) {
    ag_tensor *terms = ag_chain(in.at[2], slopes(in.at[0], in.at[1], attr));
    return ag_reshaped(ag_reduce(AG_SUM, terms, (uint32_t)attr.at[0], true), in.at[1]->type);
}

static ag_tensor *weighted_spread(ag_list in, ag_ints attr) {
    return ag_chain(with_axes(in.at[2], in.at[0]->type, attr), slopes(in.at[0], in.at[1], attr));
}

static ag_tensor *apply_slopes(ag_formula *formula, const ag_step *step, ag_tensor *y,
                               ag_tensor *t) {
    bool is_norm = step->op->family != AG_REDUCTION;
    return ag_fused(formula, AG_LIST(step->in.at[0], y, t), AG_INTS(step->attr.at[0], is_norm));
}

static void push_slopes(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                        ag_tensor **out_tangent) {
    if (ag_dispatch(step, out))
        out_tangent[0] = apply_slopes(weighted_sum, step, out[0], tangent[0]);
}

static void pull_slopes(const ag_pull *p, ag_tensor **gradient) {
    gradient[0] = apply_slopes(weighted_spread, &p->step, p->out[0], p->cotangent[0]);
}

#define REDUCTION(text, how)                                                                       \
    .name = (text), .family = AG_REDUCTION, .rule = (how), .expand = evaluate,                     \
    .batch = ag_batch_leading
#define BY_SLOPES .push = push_slopes, .pull = pull_slopes, .reads = ag_reads_all

static const ag_op reductions[] = {
    {REDUCTION("sum", AG_SUM), .push = ag_linear_push, .pull = pull_sum},
    {REDUCTION("prod", AG_PROD)},
    {REDUCTION("max", AG_MAX), BY_SLOPES},
    {REDUCTION("min", AG_MIN), BY_SLOPES},
};

ag_tensor *ag_reduce(ag_reduction how, ag_tensor *x, uint32_t mask, bool keepdims) {
    int64_t shape[AG_RANK_CAPACITY];
    if (!x) return NULL;
    ag_type type = ag_reduced_type(x->type, mask, keepdims, shape);
    if (ag_reduced_count(x->type, mask) == 1) return ag_reshaped(x, type);
    return ag_apply(&reductions[how], AG_LIST(x), type, AG_INTS(mask));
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

/* Squares of f32 cannot leave the range of f64. Those of f64 are scaled by the largest. */
static ag_tensor *norm_formula(ag_list in, ag_ints attr) {
    ag_tensor *x = in.at[0];
    uint32_t mask = (uint32_t)attr.at[0];
    if (x->dtype == AG_F32 || x->count == 0) {
        ag_tensor *squares = ag_reduce(AG_SUM, ag_square(ag_convert(x, AG_F64)), mask, true);
        return ag_convert(ag_sqrt(squares), x->dtype);
    }
    ag_tensor *scale = ag_clamp(ag_reduce(AG_MAX, ag_abs(x), mask, true), 0x1p-1000, 0x1p1000);
    return ag_mul(scale,
                  ag_sqrt(ag_reduce(AG_SUM, ag_square(ag_mul(x, ag_recip(scale))), mask, true)));
}

static void expand_norm(const ag_step *step, ag_tensor **out) {
    out[0] = ag_fused(norm_formula, step->in, step->attr);
}

ag_tensor *ag_reduce_norm(ag_tensor *x, uint32_t mask) {
    static const ag_op op = {
        .name = "norm", .expand = expand_norm, .batch = ag_batch_leading, BY_SLOPES};
    int64_t shape[AG_RANK_CAPACITY];
    return x ? ag_apply(&op, AG_LIST(x), ag_reduced_type(x->type, mask, true, shape), AG_INTS(mask))
             : NULL;
}
