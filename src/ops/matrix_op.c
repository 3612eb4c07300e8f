/* Implements matrix_op.h: the hooks around an op's formulas, and what those formulas share. */
#include "ops/matrix_op.h"

#include "ops/reduce_ops.h"
#include "ops/view_ops.h"

#include <float.h>
#include <math.h>

static const ag_matrix_op *rules_of(const ag_step *step) { return (const ag_matrix_op *)step->op; }

/* A real number for each matrix: the sum of all parts of its elements. */
static ag_tensor *total(ag_tensor *x, int batch_rank) {
    if (x && x->rank > batch_rank)
        x = ag_reduce(AG_SUM, x, (1U << (x->rank - batch_rank)) - 1, false);
    return x && ag_is_complex(x->dtype) ? ag_add(ag_real(x), ag_imag(x)) : x;
}

/* Makes a number for each matrix broadcast against a tensor of this rank. */
static ag_tensor *widened(ag_tensor *each, int rank) {
    return each ? ag_insert_axes(each, each->rank, rank - each->rank) : NULL;
}

/* The matrices for which `kept` holds, and else zeros. */
static ag_tensor *cut(ag_tensor *x, ag_tensor *kept) {
    return x ? ag_where(widened(kept, x->rank), x, 0) : NULL;
}

static ag_tensor *const *all_cut(ag_ctx *ctx, ag_list tensors, ag_tensor *kept) {
    ag_tensor **copy = ag_extended_list(ctx, tensors, 0);
    for (int k = 0; copy && k < tensors.count; k++) copy[k] = cut(copy[k], kept);
    return ctx->status ? NULL : copy;
}

/* 0 where `fine` holds and NaN elsewhere, in the real type of the step. */
static ag_tensor *nan_unless(const ag_step *step, ag_tensor *fine) {
    ag_type number = {ag_real_dtype(step->type->dtype), 0, NULL};
    return ag_where(fine, ag_constant(step->ctx, number, 0), NAN);
}

static ag_tensor *where_smooth(const ag_step *step, ag_tensor *const *out, bool has_margins) {
    int batch_rank = step->in.at[0]->rank - 2;
    ag_tensor *witness = total(ag_stop_gradient(out[0]), batch_rank);
    if (has_margins && rules_of(step)->margins) {
        ag_tensor *fine = ag_gt(rules_of(step)->margins(step, out), 0);
        witness = ag_add(witness, total(nan_unless(step, fine), batch_rank));
    }
    return ag_isfinite(witness);
}

static bool may_be_rough(const ag_step *step, ag_tensor *const *out, bool has_margins) {
    return ag_may_be_non_finite(out[0]) ||
           (has_margins && rules_of(step)->margins &&
            ag_may_hold(ag_gt(rules_of(step)->margins(step, out), 0), false));
}

/* Where the formula does not hold, a tangent is 0 if all those of the inputs are, and else NaN. */
void ag_push_matrices(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                      ag_tensor **out_tangent) {
    const ag_matrix_op *rules = rules_of(step);
    if (!ag_dispatch(step, out)) return;
    if (!may_be_rough(step, out, !rules->partly_smooth)) {
        rules->tangents(step, tangent, out, out_tangent);
        return;
    }
    ag_tensor *holds = where_smooth(step, out, !rules->partly_smooth), *lost = NULL;
    ag_tensor *const *usable = all_cut(step->ctx, (ag_list){tangent, step->in.count}, holds);
    ag_step own = ag_step_on(step, all_cut(step->ctx, step->in, holds));
    if (step->ctx->status) return;
    rules->tangents(&own, usable, out, out_tangent);
    for (int k = 0; k < step->in.count; k++) {
        if (!tangent[k]) continue;
        ag_tensor *moved = ag_reads_lower(rules, k) ? ag_tril(tangent[k], 0) : tangent[k];
        moved = ag_chain(moved, widened(nan_unless(step, holds), tangent[k]->rank));
        lost = ag_accumulate(lost, total(moved, holds->rank));
    }
    for (int k = 0; k < step->outputs && !step->ctx->status; k++) {
        int rank = out[k]->rank;
        out_tangent[k] = ag_where(widened(holds, rank), out_tangent[k], widened(lost, rank));
        if (rules->triangles == AG_ALL_LOWER) out_tangent[k] = ag_tril(out_tangent[k], 0);
    }
}

void ag_pull_matrices(const ag_pull *pull, ag_tensor **gradient) {
    rules_of(&pull->step)->gradients(pull, NULL, gradient);
}

static bool at_pole(const ag_step *step, unsigned varied, ag_tensor *const *out) {
    (void)varied;
    return may_be_rough(step, out, true);
}

/* Not 0 for each matrix of which some result is reached. */
static ag_tensor *reach_of_matrices(const ag_pull *pull, ag_tensor *const *reach) {
    bool lower = rules_of(&pull->step)->triangles == AG_ALL_LOWER;
    ag_tensor *sum = NULL;
    for (int k = 0; k < pull->step.outputs; k++)
        if (reach[k])
            sum = ag_accumulate(
                sum, total(lower ? ag_tril(reach[k], 0) : reach[k], pull->in_type->rank - 2));
    return sum;
}

/* A rough matrix that nothing reaches is cut off on all sides, so that it is also missing from the
 * derivatives of this pullback. */
static void pull_at_pole(const ag_pull *pull, ag_tensor *const *reach, ag_tensor **gradient) {
    const ag_step *step = &pull->step;
    ag_tensor *reached = reach_of_matrices(pull, reach), *kept = NULL;
    ag_pull own = *pull;
    if (reached && !ag_reaches_all(reached)) {
        kept = ag_logical_or(where_smooth(step, pull->out, true), reached);
        own.step.in.at = all_cut(step->ctx, step->in, kept);
        own.out = all_cut(step->ctx, (ag_list){pull->out, step->outputs}, kept);
        own.cotangent = all_cut(step->ctx, (ag_list){pull->cotangent, step->outputs}, kept);
    }
    if (step->ctx->status) return;
    rules_of(step)->gradients(&own, reach, gradient);
    for (int k = 0; kept && k < step->in.count; k++) gradient[k] = cut(gradient[k], kept);
}

static void pass_reach_on(const ag_pull *pull, const ag_steepness *steepness, ag_tensor **reach) {
    ag_tensor *reached = reach_of_matrices(pull, pull->cotangent);
    (void)steepness;
    for (int k = 0; reached && k < pull->step.in.count; k++) {
        if (!pull->wanted[k]) continue;
        ag_type type = pull->in_type[k];
        reach[k] = ag_broadcast(widened(ag_in_every_part(reached, type.dtype), type.rank), type);
        if (ag_reads_lower(rules_of(&pull->step), k)) reach[k] = ag_tril(reach[k], 0);
    }
}

const ag_steep_rules ag_steep_matrices = {
    .at_pole = at_pole, .reach = pass_reach_on, .pull_results = pull_at_pole};

/* The derivative with input k replaced by `x`, or with `x` as one more direction if k is 0. */
static ag_tensor *along(const ag_op *derivative, ag_list in, int k, ag_tensor *x) {
    ag_tensor **operands = x ? ag_extended_list(x->ctx, in, 1) : NULL;
    if (!operands) return NULL;
    operands[k ? k : in.count] = x;
    return ag_apply(derivative, (ag_list){operands, in.count + !k}, x->type, AG_NO_ATTR);
}

ag_tensor *ag_tangent_of_gradient(const ag_op *derivative, ag_list in, ag_tensor *const *tangent) {
    ag_tensor *sum = NULL;
    for (int k = 0; k < in.count; k++)
        sum = ag_accumulate(sum, along(derivative, in, k, tangent[k]));
    return sum;
}

void ag_pull_gradient(const ag_op *derivative, ag_list in, const ag_pull *pull,
                      ag_tensor **gradient) {
    ag_tensor **adjoints = ag_extended_list(pull->step.ctx, in, 0);
    for (int k = 0; adjoints && k < in.count; k++) adjoints[k] = ag_adjoint_of(in.at[k]);
    for (int k = 0; adjoints && k < in.count; k++)
        if (pull->wanted[k])
            gradient[k] = along(derivative, (ag_list){adjoints, in.count}, k, pull->cotangent[0]);
}

ag_tensor *ag_off_diagonal(ag_ctx *ctx, int64_t n) {
    return ag_ne(ag_iota(ctx, n, 1), ag_iota(ctx, n, 0));
}

ag_tensor *ag_lower_half(ag_tensor *x) {
    if (!x) return NULL;
    int64_t n = x->shape[x->rank - 1];
    ag_tensor *below = ag_convert(ag_sub(ag_iota(x->ctx, n, 1), ag_iota(x->ctx, n, 0)), AG_F64);
    return ag_chain(ag_mul(ag_add(ag_sign(below), 1), 0.5), x);
}

ag_tensor *ag_resolved(ag_tensor *x, ag_tensor *scale, uint32_t mask) {
    if (!x || !scale) return NULL;
    double n = (double)ag_reduced_count(scale->type, mask);
    double error = 4 * sqrt(n + 4) * (x->dtype == AG_F32 ? FLT_EPSILON : DBL_EPSILON);
    ag_tensor *noise = ag_mul(ag_peak(ag_abs(ag_stop_gradient(scale)), mask), error);
    return ag_where(ag_le(ag_abs(ag_stop_gradient(x)), noise), 0, x);
}
