/* Solves, the inverse and the logarithm of the determinant.
 *
 * A matrix is factored once, by a constant op. The ops that use the factors take the matrix too,
 * only to be differentiated by it, so that every order of derivative shares that factorisation. */
#include "ops/linalg.h"

#include "ops/elementwise.h"
#include "ops/patterns.h"
#include "ops/reduce_ops.h"
#include "ops/steep.h"
#include "ops/view_ops.h"

#include <inttypes.h>

static void kernel_operands(const ag_frame *frame, const ag_array **a, const ag_array **b) {
    ag_factor_task task = frame->op->rule;
    *a = &frame->in[ag_reads_lu(task) ? frame->inputs - 1 : 0];
    *b = ag_has_right_side(task) ? &frame->in[1] : *a;
}

int64_t ag_prepare_factor_task(const ag_frame *frame, void *state) {
    const ag_array *a, *b;
    kernel_operands(frame, &a, &b);
    int64_t bytes = ag_factor_prepare(state, frame->op->rule, a, b);
    if (bytes < 0)
        ag_error(frame->ctx, AG_ERROR_LIMIT, frame->op->name, frame->operands,
                 "the matrices are too large to hold in memory");
    return bytes;
}

bool ag_run_factor_task(const ag_frame *frame) {
    const ag_array *a, *b;
    kernel_operands(frame, &a, &b);
    return ag_factor_run(frame->state, a, b, frame->out->data, frame->scratch) ||
           ag_library_lacks_memory(frame);
}

static const ag_op ops[AG_SOLVE_LU_TRANSPOSED + 1];

ag_tensor *ag_factored(ag_tensor *a) {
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

/* A singular matrix is a pole (see ops/steep.h). Products follow IEEE, so the rules
 * keep its inf and NaN out of them, for the sake of a mask or a zero seed. */
enum { COLUMN = 2, MATRIX = 3 }; /* as masks of axes */

static ag_tensor *total(ag_tensor *x, uint32_t mask) { return ag_reduce(AG_SUM, x, mask, true); }

static bool at_pole(const ag_step *step, unsigned varied, ag_tensor *const *out) {
    (void)step, (void)varied;
    return ag_may_be_non_finite(out[0]);
}

/* Where a solution is not finite, its tangent is 0 if the right side of that is, and else lost. */
static ag_tensor *finite_or_lost(ag_tensor *tangent, ag_tensor *witness, ag_tensor *right_side) {
    ag_tensor *size = total(ag_abs(right_side), COLUMN);
    return ag_where(ag_isfinite(witness), tangent, ag_chain(size, witness));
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
    ag_tensor *rest = tangent[1], *witness = at_pole(step, 0, x) ? total(*x, COLUMN) : NULL;
    if (tangent[0]) {
        ag_tensor *finite = witness ? ag_where(ag_isfinite(witness), *x, generic_column(*x)) : *x;
        ag_tensor *moved = ag_matrix_product(part_read(task, tangent[0]), finite);
        rest = rest ? ag_sub(rest, moved) : ag_neg(moved);
    }
    *dx = solved(task, step->in.at[0], rest, factors_in(step));
    if (witness) *dx = finite_or_lost(*dx, witness, rest);
}

/* `x` where `kept` holds, which it does everywhere if it is NULL, and else 0. */
static ag_tensor *cut(ag_tensor *x, ag_tensor *kept) { return kept ? ag_where(kept, x, 0) : x; }

static void pull_kept_columns(const ag_pull *from, ag_tensor *kept, ag_tensor **gradient) {
    const ag_step *step = &from->step;
    ag_factor_task task = step->op->rule;
    ag_tensor *g = ag_conjugated(from->cotangent[0]);
    g = cut(ag_conjugated(solved_transposed(task, step->in.at[0], g, factors_in(step))), kept);
    if (from->wanted[0])
        gradient[0] =
            part_read(task, ag_product_to(ag_neg(g), ag_adjoint_of(cut(from->out[0], kept)),
                                          from->in_type[0]));
    if (from->wanted[1]) gradient[1] = ag_sum_to(g, from->in_type[1]);
}

static void pull_solve(const ag_pull *from, ag_tensor **gradient) {
    pull_kept_columns(from, NULL, gradient);
}

static void pull_solve_at_pole(const ag_pull *from, const ag_steepness *steepness, ag_tensor *reach,
                               ag_tensor **gradient) {
    ag_tensor *kept = NULL;
    (void)steepness;
    if (!ag_reaches_all(reach))
        kept = ag_logical_or(ag_isfinite(total(from->out[0], COLUMN)), total(reach, COLUMN));
    pull_kept_columns(from, kept, gradient);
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

static ag_tensor *identity_like(ag_tensor *a) {
    ag_tensor *eye = ag_eye(a->ctx, a->dtype, a->shape[a->rank - 1]);
    return ag_insert_axes(a->weak ? ag_weaken(eye) : eye, 0, a->rank - 2);
}

/* The slope of logdet is the transposed inverse. */
static ag_tensor *logdet_slope(const ag_step *step) {
    ag_tensor *a = step->in.at[0];
    return solved_transposed(AG_SOLVE_LU, a, identity_like(a), step->in.at[1]);
}

static void push_logdet(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                        ag_tensor **out_tangent) {
    ag_dispatch(step, out);
    *out_tangent = ag_sum(ag_chain(logdet_slope(step), tangent[0]), AG_AXES(-2, -1));
}

static void pull_logdet(const ag_pull *from, ag_tensor **gradient) {
    ag_tensor *g = from->cotangent[0];
    gradient[0] = ag_chain(ag_conjugated(logdet_slope(&from->step)), ag_insert_axes(g, g->rank, 2));
}

static void pull_logdet_at_pole(const ag_pull *from, const ag_steepness *steepness,
                                ag_tensor *reach, ag_tensor **gradient) {
    (void)steepness;
    ag_tensor *g = from->cotangent[0];
    gradient[0] =
        ag_chain_at_pole(ag_insert_axes(g, g->rank, 2), ag_conjugated(logdet_slope(&from->step)),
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
        reach[k] =
            ag_sum_to(ag_broadcast(ag_in_every_part(any, type.dtype), type), from->in_type[k]);
    }
    if (reach[0]) reach[0] = part_read(task, reach[0]);
}

static const ag_steep_rules steep_solve = {at_pole, .pull = pull_solve_at_pole, reach_matrices};
static const ag_steep_rules steep_logdet = {at_pole, .pull = pull_logdet_at_pole, reach_matrices};

#define OP(task, ...) [task] = {AG_FACTOR_TASK(task), __VA_ARGS__}
#define SOLVE(task, text)                                                                          \
    OP(task, .name = text, .push = push_solve, .pull = pull_solve, .steep = &steep_solve,          \
       .reads = solve_reads, .pattern = ag_solve_pattern, .batch = batch_solve)

static const ag_op ops[AG_SOLVE_LU_TRANSPOSED + 1] = {
    OP(AG_LU, .name = "lu", .batch = ag_batch_leading),
    OP(AG_DETERMINANT_SIGN, .name = "determinant_sign", .batch = ag_batch_leading),
    OP(AG_LOGDET, .name = "logdet", .push = push_logdet, .pull = pull_logdet,
       .steep = &steep_logdet, .pattern = ag_matrices_pattern, .reads = ag_reads_all,
       .batch = ag_batch_leading),
    SOLVE(AG_SOLVE_UPPER, "solve_triangular"),
    SOLVE(AG_SOLVE_LOWER, "solve_triangular"),
    SOLVE(AG_SOLVE_LU, "solve"),
    SOLVE(AG_SOLVE_LU_TRANSPOSED, "solve"),
};

ag_tensor *ag_solved(ag_factor_task task, ag_tensor *a, ag_tensor *b) {
    return solved(task, a, b, task == AG_SOLVE_LU ? ag_factored(a) : NULL);
}

ag_tensor *ag_checked_solve(const char *op, ag_solver *solver, bool square, ag_tensor *a,
                            ag_tensor *b) {
    AG_HOLD_FOR_OP(a);
    ag_list operands = AG_LIST(a, b);
    if (!ag_enter_matrices(op, operands, square)) return NULL;
    if (b->rank == 0)
        return ag_error(a->ctx, AG_ERROR_SHAPE, op, operands, "the right side has no axes");
    bool is_vector = b->rank == 1;
    int64_t m = a->shape[a->rank - 2], rows = b->shape[is_vector ? 0 : b->rank - 2];
    if (m != rows)
        return ag_error(a->ctx, AG_ERROR_SHAPE, op, operands,
                        "the numbers of rows differ (%" PRId64 " and %" PRId64 ")", m, rows);
    if (is_vector) b = ag_as_column(b);
    ag_tensor *x = NULL;
    if (ag_align_batches(op, operands, ag_floating(ag_promoted(operands)), &a, &b))
        x = solver(a, b);
    if (x && is_vector) x = ag_reshaped(x, (ag_type){x->dtype, x->rank - 1, x->shape});
    return ag_blame(op, operands, x);
}

static ag_tensor *by_lu(ag_tensor *a, ag_tensor *b) { return ag_solved(AG_SOLVE_LU, a, b); }
static ag_tensor *forwards(ag_tensor *a, ag_tensor *b) { return ag_solved(AG_SOLVE_LOWER, a, b); }
static ag_tensor *backwards(ag_tensor *a, ag_tensor *b) { return ag_solved(AG_SOLVE_UPPER, a, b); }

ag_tensor *ag_solve(ag_tensor *a, ag_tensor *b) {
    return ag_checked_solve("solve", by_lu, true, a, b);
}

ag_tensor *ag_solve_triangular(ag_tensor *a, ag_tensor *b, bool lower) {
    return ag_checked_solve("solve_triangular", lower ? forwards : backwards, true, a, b);
}

ag_tensor *ag_inv(ag_tensor *a) {
    AG_HOLD_FOR_OP(a);
    ag_tensor *x = ag_enter_matrices("inv", AG_LIST(a), true);
    return x ? ag_blame("inv", AG_LIST(a), by_lu(x, identity_like(x))) : NULL;
}

ag_tensor *ag_of_determinant(const ag_op *op, ag_tensor *a, ag_tensor *factors) {
    if (!a) return NULL;
    return ag_apply(op, AG_LIST(a, factors), (ag_type){a->dtype, a->rank - 2, a->shape},
                    AG_NO_ATTR);
}

ag_tensor *ag_log_of_determinant(ag_tensor *a) {
    return ag_of_determinant(&ops[AG_LOGDET], a, ag_factored(a));
}

ag_tensor *ag_logdet(ag_tensor *a) {
    AG_HOLD_FOR_OP(a);
    ag_tensor *x = ag_enter_matrices("logdet", AG_LIST(a), true);
    if (!x || !ag_check_real("logdet", AG_LIST(a))) return NULL;
    return ag_blame("logdet", AG_LIST(a), ag_log_of_determinant(x));
}

/* A complex sign turns with the imaginary part of the logarithm. */
ag_code ag_slogdet(ag_tensor *a, ag_tensor **sign, ag_tensor **logarithm) {
    ag_tensor **const place[] = {sign, logarithm};
    ag_clear_places(place, 2);
    AG_HOLD_OR_RETURN(ag_context_of(a), AG_ERROR_STATE);
    ag_tensor *x = ag_enter_matrices("slogdet", AG_LIST(a), true), *factors = ag_factored(x);
    if (!x) return ag_failure(AG_LIST(a));
    ag_tensor *unit = ag_of_determinant(&ops[AG_DETERMINANT_SIGN], x, factors);
    ag_tensor *log = ag_of_determinant(&ops[AG_LOGDET], x, factors);
    if (ag_is_complex(x->dtype)) {
        ag_tensor *angle = ag_imag(log);
        unit = ag_mul(unit, ag_exp(ag_complex(0, ag_sub(angle, ag_stop_gradient(angle)))));
    }
    return ag_hand_out("slogdet", a, AG_LIST(unit, ag_real(log)), place);
}
