/* A matrix is factored once, by a constant op. The ops that use the factors take the matrix too,
 * only to be differentiated by it, so that every order of derivative shares that factorisation. */
#include "kernels/linalg/factor.h"
#include "ops/matrices.h"
#include "ops/patterns.h"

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

/* a dx = db - da x */
static void push_solve(const ag_step *step, ag_tensor *const *tangent, ag_tensor **x,
                       ag_tensor **dx) {
    ag_factor_task task = step->op->rule;
    if (!ag_dispatch(step, x)) return;
    ag_tensor *rest = tangent[1];
    if (tangent[0]) {
        ag_tensor *moved = ag_matrix_product(part_read(task, tangent[0]), *x);
        rest = rest ? ag_sub(rest, moved) : ag_neg(moved);
    }
    *dx = solved(task, step->in.at[0], rest, factors_in(step));
}

static void pull_solve(const ag_pull *from, ag_tensor **gradient) {
    const ag_step *step = &from->step;
    ag_factor_task task = step->op->rule;
    ag_tensor *g = solved_transposed(task, step->in.at[0], from->cotangent[0], factors_in(step));
    if (from->wanted[0])
        gradient[0] = part_read(
            task, ag_product_to(ag_neg(g), ag_transposed(from->out[0]), from->in_type[0]));
    if (from->wanted[1]) gradient[1] = ag_sum_to(g, from->in_type[1]);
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
    *dl = ag_tril(ag_matrix_product(*l, lower_half(solved_twice(AG_SOLVE_LOWER, *l, da))), 0);
}

static void pull_cholesky(const ag_pull *from, ag_tensor **gradient) {
    ag_tensor *upper = ag_transposed(from->out[0]);
    ag_tensor *g = lower_half(ag_matrix_product(upper, ag_tril(from->cotangent[0], 0)));
    gradient[0] = lower_half(solved_twice(AG_SOLVE_UPPER, upper, plus_transposed(g)));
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

#define OP(task, ...)                                                                              \
    [task] = {.family = AG_FACTORISATION,                                                          \
              .rule = task,                                                                        \
              .run = run,                                                                          \
              .prepare = prepare,                                                                  \
              .state_bytes = sizeof(ag_factor_plan),                                               \
              __VA_ARGS__}
#define SOLVE(task, text)                                                                          \
    OP(task, .name = text, .push = push_solve, .pull = pull_solve, .reads = solve_reads,           \
       .pattern = ag_solve_pattern, .batch = batch_solve)

static const ag_op ops[AG_SOLVE_LU_TRANSPOSED + 1] = {
    OP(AG_LU, .name = "lu", .batch = ag_batch_leading),
    OP(AG_CHOLESKY, .name = "cholesky", .push = push_cholesky, .pull = pull_cholesky,
       .pattern = ag_cholesky_pattern, .reads = reads_result, .batch = ag_batch_leading),
    OP(AG_LOGDET, .name = "logdet", .push = push_logdet, .pull = pull_logdet,
       .pattern = ag_logdet_pattern, .reads = ag_reads_all, .batch = ag_batch_leading),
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
