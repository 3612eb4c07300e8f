/* A matrix is factored once, by a constant op. The ops that use the factors take the matrix too,
 * only to be differentiated by it, so that every order of derivative shares that factorisation. */
#include "kernels/linalg/factor.h"
#include "ops/elementwise.h"
#include "ops/matrices.h"
#include "ops/patterns.h"
#include "ops/reduce_ops.h"
#include "ops/steep.h"
#include "ops/view_ops.h"

#include <inttypes.h>

/* The inputs are a, then b if the op is a solve, then the factors if it uses them. */
static void kernel_operands(const ag_frame *frame, const ag_array **a, const ag_array **b) {
    ag_factor_task task = frame->op->rule;
    *a = &frame->in[task == AG_LOGDET || task >= AG_SOLVE_LU ? frame->inputs - 1 : 0];
    *b = task >= AG_SOLVE_UPPER ? &frame->in[1] : *a;
}

static int64_t prepare(const ag_frame *frame, void *state) {
    const ag_array *a, *b;
    kernel_operands(frame, &a, &b);
    int64_t bytes = ag_factor_prepare(state, frame->op->rule, a, b);
    if (bytes < 0)
        ag_error(frame->ctx, AG_ERROR_LIMIT, frame->op->name, frame->operands,
                 "the matrices are too large to hold in memory");
    return bytes;
}

static bool run(const ag_frame *frame) {
    const ag_array *a, *b;
    kernel_operands(frame, &a, &b);
    return ag_factor_run(frame->state, a, b, frame->out->data, frame->scratch) ||
           ag_library_lacks_memory(frame);
}

static const ag_op ops[AG_SOLVE_LU_TRANSPOSED + 1];

static ag_tensor *factored(ag_tensor *a) {
    if (!a) return NULL;
    int64_t shape[AG_RANK_CAPACITY];
    ag_type type = ag_product_type(a->type, a->type, shape);
    shape[type.rank - 2]++;
    return ag_apply(&ops[AG_LU], AG_LIST(a), type, AG_NO_ATTR);
}

/* Solves a x = b in every task; `factors` is NULL for a triangle. */
static ag_tensor *solved(ag_factor_task task, ag_tensor *a, ag_tensor *b, ag_tensor *factors) {
    if (!a || !b) return NULL;
    int64_t shape[AG_RANK_CAPACITY];
    ag_type type = ag_product_type(a->type, b->type, shape);
    int rows = type.rank - 2;
    if (shape[rows + 1] > INT32_MAX)
        return ag_error(a->ctx, AG_ERROR_LIMIT, ops[task].name, AG_LIST(a, b),
                        "the right side is past LAPACK's limit of 2^31 - 1 columns");
    if (ag_product(a->shape, rows) != 1 || ag_product(b->shape, rows) <= 1)
        return ag_apply(&ops[task],
                        (ag_list){(ag_tensor *[]){a, b, factors}, 2 + (task >= AG_SOLVE_LU)}, type,
                        AG_NO_ATTR);
    /* The right sides of one matrix stand side by side, and are solved together. */
    ag_tensor *sides = ag_move_axis(b, rows, 0);
    if (!sides) return NULL;
    for (int d = 0; d < rows; d++) shape[rows + 1] *= shape[d], shape[d] = 1;
    ag_tensor *x = solved(task, a, ag_reshaped(sides, type), factors);
    return ag_move_axis(ag_reshaped(x, sides->type), 0, rows);
}

static ag_tensor *factors_in(const ag_step *step) {
    return step->in.count > 2 ? step->in.at[2] : NULL;
}

/* The part of a matrix that a solve reads. */
static ag_tensor *part_read(ag_factor_task task, ag_tensor *a) {
    return task == AG_SOLVE_LOWER ? ag_tril(a, 0) : task == AG_SOLVE_UPPER ? ag_triu(a, 0) : a;
}

static ag_tensor *solved_transposed(ag_factor_task task, ag_tensor *a, ag_tensor *b,
                                    ag_tensor *factors) {
    static const ag_factor_task partner[] = {[AG_SOLVE_UPPER] = AG_SOLVE_LOWER,
                                             [AG_SOLVE_LOWER] = AG_SOLVE_UPPER,
                                             [AG_SOLVE_LU] = AG_SOLVE_LU_TRANSPOSED,
                                             [AG_SOLVE_LU_TRANSPOSED] = AG_SOLVE_LU};
    return solved(partner[task], ag_transposed(a), b, factors);
}

/* A singular or indefinite matrix is a pole (see ops/steep.h). Products follow IEEE, so the rules
 * keep its inf and NaN out of them, for the sake of a mask or a zero seed. */
enum { COLUMN = 2, MATRIX = 3 }; /* as masks of axes */

static ag_tensor *total(ag_tensor *x, uint32_t mask) { return ag_reduce(AG_SUM, x, mask, true); }

static bool at_pole(const ag_step *step, unsigned varied, ag_tensor *const *out) {
    (void)varied;
    return ag_may_be_non_finite(out[0]) ||
           (step->op->rule == AG_CHOLESKY && ag_may_hold(ag_diagonal(out[0]), 0));
}

/* A number for each solution or factor that is finite if that is regular. */
static ag_tensor *witness_of(ag_factor_task task, ag_tensor *y) {
    if (task != AG_CHOLESKY) return total(y, COLUMN);
    ag_tensor *inverses = total(ag_off_pole(AG_RULE_recip, ag_diagonal(y)), 1);
    return inverses ? ag_insert_axes(inverses, inverses->rank, 1) : NULL;
}

/* Where there is no regular result, its tangent is 0 if the `cause` is, and else not finite. */
static ag_tensor *regular_or_lost(ag_tensor *tangent, ag_tensor *witness, ag_tensor *cause,
                                  uint32_t mask) {
    return ag_where(ag_isfinite(witness), tangent, ag_chain(total(ag_abs(cause), mask), witness));
}

/* Where a pullback must not be cut off: at results that are regular or reached. */
static ag_tensor *kept_by(const ag_pull *from, ag_tensor *reach, uint32_t mask) {
    ag_tensor *witness = witness_of(from->step.op->rule, from->out[0]);
    return ag_logical_or(ag_isfinite(witness), total(reach, mask));
}

/* A column that no simple matrix maps to 0. */
static ag_tensor *generic_column(ag_tensor *x) {
    return ag_sqrt(ag_add(ag_iota(x->ctx, x->shape[x->rank - 2], 1), 2));
}

/* a dx = db - da x */
static void push_solve(const ag_step *step, ag_tensor *const *tangent, ag_tensor **x,
                       ag_tensor **dx) {
    ag_factor_task task = step->op->rule;
    if (!ag_dispatch(step, x)) return;
    ag_tensor *rest = tangent[1], *witness = at_pole(step, 0, x) ? witness_of(task, *x) : NULL;
    if (tangent[0]) {
        ag_tensor *finite = witness ? ag_where(ag_isfinite(witness), *x, generic_column(*x)) : *x;
        ag_tensor *moved = ag_matrix_product(part_read(task, tangent[0]), finite);
        rest = rest ? ag_sub(rest, moved) : ag_neg(moved);
    }
    *dx = solved(task, step->in.at[0], rest, factors_in(step));
    if (witness) *dx = regular_or_lost(*dx, witness, rest, COLUMN);
}

/* `x` where `kept` holds, which it does everywhere if it is NULL, and else 0. */
static ag_tensor *cut(ag_tensor *x, ag_tensor *kept) { return kept ? ag_where(kept, x, 0) : x; }

static void pull_kept_columns(const ag_pull *from, ag_tensor *kept, ag_tensor **gradient) {
    const ag_step *step = &from->step;
    ag_factor_task task = step->op->rule;
    ag_tensor *g = solved_transposed(task, step->in.at[0], from->cotangent[0], factors_in(step));
    g = cut(g, kept);
    if (from->wanted[0])
        gradient[0] =
            part_read(task, ag_product_to(ag_neg(g), ag_transposed(cut(from->out[0], kept)),
                                          from->in_type[0]));
    if (from->wanted[1]) gradient[1] = ag_sum_to(g, from->in_type[1]);
}

static void pull_solve(const ag_pull *from, ag_tensor **gradient) {
    pull_kept_columns(from, NULL, gradient);
}

static void pull_solve_at_pole(const ag_pull *from, const ag_steepness *steepness, ag_tensor *reach,
                               ag_tensor **gradient) {
    (void)steepness;
    pull_kept_columns(from, ag_reaches_all(reach) ? NULL : kept_by(from, reach, COLUMN), gradient);
}

static unsigned solve_reads(const ag_step *step, unsigned wanted) {
    (void)step;
    return AG_INPUT_BIT(0) | AG_INPUT_BIT(2) | (wanted & AG_INPUT_BIT(0) ? AG_RESULTS_BIT : 0);
}

static void batch_solve(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out) {
    ag_tensor *in[3] = {0};
    ag_share_in_batch(step, batched, in);
    (void)size;
    *out = solved(step->op->rule, in[0], in[1], in[2]);
}

/* The lower triangle, with half the diagonal. */
static ag_tensor *lower_half(ag_tensor *x) {
    return ag_add(ag_tril(x, -1), ag_tril(ag_triu(ag_mul(x, 0.5), 0), 0));
}

static ag_tensor *plus_transposed(ag_tensor *x) { return ag_add(x, ag_transposed(x)); }

/* t^-1 s t^-T, for a symmetric s. */
static ag_tensor *solved_twice(ag_factor_task task, ag_tensor *t, ag_tensor *s) {
    return solved(task, t, ag_transposed(solved(task, t, s, NULL)), NULL);
}

/* da = dl l' + l dl', so l^-1 dl is the lower half of l^-1 da l^-T. */
static void push_cholesky(const ag_step *step, ag_tensor *const *tangent, ag_tensor **l,
                          ag_tensor **dl) {
    if (!ag_dispatch(step, l)) return;
    ag_tensor *da = plus_transposed(lower_half(tangent[0]));
    ag_tensor *witness = at_pole(step, 0, l) ? witness_of(AG_CHOLESKY, *l) : NULL;
    ag_tensor *regular = witness ? ag_isfinite(witness) : NULL;
    ag_tensor *half = lower_half(solved_twice(AG_SOLVE_LOWER, *l, da));
    ag_tensor *full = ag_matrix_product(cut(*l, regular), cut(half, regular));
    *dl = ag_tril(witness ? regular_or_lost(full, witness, da, MATRIX) : full, 0);
}

static void pull_kept_factors(const ag_pull *from, ag_tensor *kept, ag_tensor **gradient) {
    ag_tensor *upper = ag_transposed(from->out[0]);
    ag_tensor *g = lower_half(ag_matrix_product(cut(upper, kept), ag_tril(from->cotangent[0], 0)));
    gradient[0] = lower_half(cut(solved_twice(AG_SOLVE_UPPER, upper, plus_transposed(g)), kept));
}

static void pull_cholesky(const ag_pull *from, ag_tensor **gradient) {
    pull_kept_factors(from, NULL, gradient);
}

static void pull_cholesky_at_pole(const ag_pull *from, const ag_steepness *steepness,
                                  ag_tensor *reach, ag_tensor **gradient) {
    (void)steepness;
    ag_tensor *lower = ag_tril(reach, 0);
    bool all = ag_reaches_all(total(lower, MATRIX));
    pull_kept_factors(from, all ? NULL : kept_by(from, lower, MATRIX), gradient);
}

static unsigned reads_result(const ag_step *step, unsigned wanted) {
    (void)step, (void)wanted;
    return AG_RESULTS_BIT;
}

/* The slope of logdet is the transposed inverse. */
static ag_tensor *logdet_slope(const ag_step *step) {
    ag_tensor *a = step->in.at[0];
    ag_tensor *eye = ag_eye(step->ctx, a->dtype, a->shape[a->rank - 1]);
    return solved_transposed(AG_SOLVE_LU, a, ag_insert_axes(eye, 0, a->rank - 2), step->in.at[1]);
}

static void push_logdet(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                        ag_tensor **out_tangent) {
    ag_dispatch(step, out);
    *out_tangent = ag_sum(ag_chain(logdet_slope(step), tangent[0]), AG_AXES(-2, -1));
}

static void pull_logdet(const ag_pull *from, ag_tensor **gradient) {
    ag_tensor *g = from->cotangent[0];
    gradient[0] = ag_chain(logdet_slope(&from->step), ag_insert_axes(g, g->rank, 2));
}

static void pull_logdet_at_pole(const ag_pull *from, const ag_steepness *steepness,
                                ag_tensor *reach, ag_tensor **gradient) {
    (void)steepness;
    ag_tensor *g = from->cotangent[0];
    gradient[0] = ag_chain_at_pole(ag_insert_axes(g, g->rank, 2), logdet_slope(&from->step),
                                   ag_insert_axes(reach, g->rank, 2));
}

/* All that is read of a matrix reaches its result, and a right side its own solution. */
static void reach_matrices(const ag_pull *from, const ag_steepness *steepness, ag_tensor **reach) {
    ag_factor_task task = from->step.op->rule;
    ag_tensor *r = from->cotangent[0];
    (void)steepness;
    if (task == AG_LOGDET) r = ag_insert_axes(r, r->rank, 2);
    for (int k = 0; r && k < from->step.in.count && k < 2; k++) {
        if (!from->wanted[k]) continue;
        ag_tensor *any = total(r, k ? COLUMN : MATRIX);
        int64_t shape[AG_RANK_CAPACITY];
        if (!any) return;
        ag_type type = ag_product_type(any->type, from->in_type[k], shape);
        shape[type.rank - 2] = from->in_type[k].shape[type.rank - 2];
        reach[k] = ag_sum_to(ag_broadcast(any, type), from->in_type[k]);
    }
    if (reach[0]) reach[0] = part_read(task == AG_CHOLESKY ? AG_SOLVE_LOWER : task, reach[0]);
}

static const ag_steep_rules steep_solve = {at_pole, NULL, pull_solve_at_pole, reach_matrices};
static const ag_steep_rules steep_cholesky = {at_pole, NULL, pull_cholesky_at_pole, reach_matrices};
static const ag_steep_rules steep_logdet = {at_pole, NULL, pull_logdet_at_pole, reach_matrices};

#define OP(task, ...)                                                                              \
    [task] = {.family = AG_FACTORISATION,                                                          \
              .rule = task,                                                                        \
              .run = run,                                                                          \
              .prepare = prepare,                                                                  \
              .state_bytes = sizeof(ag_factor_plan),                                               \
              __VA_ARGS__}
#define SOLVE(task, text)                                                                          \
    OP(task, .name = text, .push = push_solve, .pull = pull_solve, .steep = &steep_solve,          \
       .reads = solve_reads, .pattern = ag_solve_pattern, .batch = batch_solve)

static const ag_op ops[AG_SOLVE_LU_TRANSPOSED + 1] = {
    OP(AG_LU, .name = "lu", .batch = ag_batch_leading),
    OP(AG_CHOLESKY, .name = "cholesky", .push = push_cholesky, .pull = pull_cholesky,
       .steep = &steep_cholesky, .pattern = ag_cholesky_pattern, .reads = reads_result,
       .batch = ag_batch_leading),
    OP(AG_LOGDET, .name = "logdet", .push = push_logdet, .pull = pull_logdet,
       .steep = &steep_logdet, .pattern = ag_logdet_pattern, .reads = ag_reads_all,
       .batch = ag_batch_leading),
    SOLVE(AG_SOLVE_UPPER, "solve_triangular"),
    SOLVE(AG_SOLVE_LOWER, "solve_triangular"),
    SOLVE(AG_SOLVE_LU, "solve"),
    SOLVE(AG_SOLVE_LU_TRANSPOSED, "solve"),
};

/* The first operand must hold real, square matrices. */
static bool begin(const char *op, ag_list operands) {
    ag_ctx *ctx = ag_enter(op, operands);
    if (!ctx || !ag_check_real(op, operands)) return false;
    for (int k = 0; k < operands.count; k++)
        if (operands.at[k]->rank < 2)
            return ag_error(ctx, AG_ERROR_SHAPE, op, operands, "a matrix needs at least 2 axes");
    const int64_t *side = operands.at[0]->shape + operands.at[0]->rank - 2;
    if (side[0] != side[1])
        return ag_error(ctx, AG_ERROR_SHAPE, op, operands,
                        "the matrix is not square (%" PRId64 " by %" PRId64 ")", side[0], side[1]);
    return true;
}

static ag_tensor *solve(ag_factor_task task, ag_tensor *a, ag_tensor *b) {
    AG_HOLD_FOR_OP(a);
    const char *op = ops[task].name;
    ag_list operands = AG_LIST(a, b);
    if (!begin(op, operands)) return NULL;
    int64_t n = a->shape[a->rank - 1], rows = b->shape[b->rank - 2];
    if (n != rows)
        return ag_error(a->ctx, AG_ERROR_SHAPE, op, operands,
                        "the numbers of rows differ (%" PRId64 " and %" PRId64 ")", n, rows);
    ag_tensor *x = NULL;
    if (ag_align_batches(op, operands, ag_floating(ag_promoted(operands)), &a, &b))
        x = solved(task, a, b, task == AG_SOLVE_LU ? factored(a) : NULL);
    return ag_blame(op, operands, x);
}

ag_tensor *ag_solve(ag_tensor *a, ag_tensor *b) { return solve(AG_SOLVE_LU, a, b); }

ag_tensor *ag_solve_triangular(ag_tensor *a, ag_tensor *b, bool lower) {
    return solve(lower ? AG_SOLVE_LOWER : AG_SOLVE_UPPER, a, b);
}

static ag_tensor *of_matrices(ag_factor_task task, ag_tensor *a) {
    AG_HOLD_FOR_OP(a);
    const char *op = ops[task].name;
    if (!begin(op, AG_LIST(a))) return NULL;
    ag_type type = {ag_floating(a->dtype), task == AG_LOGDET ? a->rank - 2 : a->rank, a->shape};
    ag_tensor *real = ag_convert(a, type.dtype);
    ag_list in = task == AG_LOGDET ? AG_LIST(real, factored(real)) : AG_LIST(real);
    return ag_blame(op, AG_LIST(a), ag_apply(&ops[task], in, type, AG_NO_ATTR));
}

ag_tensor *ag_cholesky(ag_tensor *a) { return of_matrices(AG_CHOLESKY, a); }
ag_tensor *ag_logdet(ag_tensor *a) { return of_matrices(AG_LOGDET, a); }
