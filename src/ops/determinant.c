/* The determinant, with derivatives that are right at a singular matrix.
 *
 * Its slope is the transposed adjugate, which a kernel finds without division. The usual formulas
 * for the further derivatives subtract products of inverses, and cancel near a singular matrix. So
 * those come from `expansion`, which never divides by the smallest singular values. */
#include "ops/linalg.h"
#include "ops/matrix_op.h"
#include "ops/reduce_ops.h"
#include "ops/view_ops.h"

static const ag_matrix_op determinant_op, adjugate_op, derivative_op;

static ag_tensor *determinant(ag_tensor *a) {
    return ag_of_determinant(&determinant_op.op, a, ag_factored(a));
}

static ag_tensor *diagonal_matrix(ag_tensor *x) {
    if (!x) return NULL;
    return ag_where(ag_off_diagonal(x->ctx, x->shape[x->rank - 1]), 0, ag_as_row(x));
}

/* Bird's determinant, by products alone: n - 1 times, drop what is below the diagonal, put the
 * negated sum of the later diagonal elements on it, and multiply by the matrix. */
static ag_tensor *without_division(ag_tensor *a) {
    if (!a) return NULL;
    int64_t n = a->shape[a->rank - 1];
    ag_tensor *x = a, *later = ag_gt(ag_iota(a->ctx, n, 0), ag_iota(a->ctx, n, 1));
    for (int64_t k = 1; k < n; k++) {
        ag_tensor *sums =
            ag_reduce(AG_SUM, ag_where(later, ag_as_row(ag_diagonal(x)), 0), 1, false);
        x = ag_matrix_product(ag_sub(diagonal_matrix(sums), ag_where(later, x, 0)), a);
    }
    return ag_reduce(AG_SUM, ag_narrowed(ag_narrowed(x, a->rank - 1, 0, 1), a->rank - 2, 0, 1), 3,
                     false);
}

/* det(diag(s) + e), for descending s, as far as its derivatives up to `order` at e = 0 go. Only the
 * Schur complement on the last `order` values can be singular: if an earlier one is 0, so are all
 * those derivatives. */
static ag_tensor *expansion(ag_tensor *s, ag_tensor *e, int order) {
    int columns = e->rank - 1, rows = columns - 1;
    int64_t n = e->shape[rows], kept = ag_min64(order, n), first = n - kept;
    ag_tensor *large = ag_narrowed(s, rows, 0, first), *bottom = ag_narrowed(e, rows, first, kept);
    ag_tensor *corner = ag_add(diagonal_matrix(ag_narrowed(s, rows, first, kept)),
                               ag_narrowed(bottom, columns, first, kept));
    if (first == 0) return without_division(corner);
    ag_tensor *top =
        ag_div(ag_narrowed(e, rows, 0, first), ag_as_column(ag_where(ag_eq(large, 0), 1, large)));
    ag_tensor *lead = ag_add(ag_narrowed(top, columns, 0, first), ag_eye(e->ctx, e->dtype, first));
    ag_tensor *right = ag_solved(AG_SOLVE_LU, lead, ag_narrowed(top, columns, first, kept));
    corner = ag_sub(corner, ag_matrix_product(ag_narrowed(bottom, columns, 0, first), right));
    ag_tensor *of_lead = ag_exp(ag_log_of_determinant(lead));
    return ag_mul(ag_mul(of_lead, without_division(corner)), ag_reduce_product(large, 1, false));
}

/* The adjugate of diag(s) + e, differentiated along each of `direction`. */
static ag_tensor *differentiated(ag_tensor *s, ag_tensor *e, ag_list direction, int order) {
    if (!e) return NULL;
    if (direction.count == 0) {
        ag_tape *tape = ag_tape_begin(e->ctx);
        e = ag_watch(tape, e);
        if (e) ag_backward(tape, expansion(s, e, order), NULL);
        return ag_adjoint_of(ag_gradient(tape, e));
    }
    ag_duals *duals = ag_duals_begin(e->ctx);
    ag_list others = {direction.at + 1, direction.count - 1};
    ag_tensor *y = differentiated(s, ag_make_dual(duals, e, direction.at[0]), others, order);
    y = ag_tangent(duals, y);
    ag_duals_end(duals);
    return y;
}

/* With a = u diag(s) v', adj(a) is det(u v') v adj(u' a v) u'. */
static void expand_derivative(const ag_step *step, ag_tensor **out) {
    ag_tensor *u, *s, *vh, *a = step->in.at[0];
    ag_tensor **rotated = ag_extended_list(step->ctx, step->in, 0);
    if (a->count == 0) *out = ag_constant(step->ctx, a->type, 0);
    if (a->count == 0 || ag_svd(a, &u, &s, &vh) || !rotated) return;
    ag_tensor *uh = ag_adjoint_of(u), *v = ag_adjoint_of(vh);
    for (int k = 1; k < step->in.count; k++)
        rotated[k] = ag_matrix_product(ag_matrix_product(uh, rotated[k]), v);
    ag_tensor *inner = differentiated(s, ag_constant(step->ctx, a->type, 0),
                                      (ag_list){rotated + 1, step->in.count - 1}, step->in.count);
    ag_tensor *phase = ag_as_column(ag_as_column(determinant(ag_matrix_product(u, vh))));
    *out = ag_mul(ag_matrix_product(ag_matrix_product(v, inner), uh), phase);
}

static ag_list without_factors(const ag_step *step) {
    return (ag_list){step->in.at, step->op == &adjugate_op.op ? 1 : step->in.count};
}

static void adjugate_tangents(const ag_step *step, ag_tensor *const *tangent, ag_tensor *const *out,
                              ag_tensor **out_tangent) {
    (void)out;
    *out_tangent = ag_tangent_of_gradient(&derivative_op.op, without_factors(step), tangent);
}

static void adjugate_gradients(const ag_pull *pull, ag_tensor *const *reach, ag_tensor **gradient) {
    (void)reach;
    ag_pull_gradient(&derivative_op.op, without_factors(&pull->step), pull, gradient);
}

static ag_tensor *adjugate(const ag_step *step) {
    return ag_apply(&adjugate_op.op, step->in, step->in.at[0]->type, AG_NO_ATTR);
}

static void tangents(const ag_step *step, ag_tensor *const *tangent, ag_tensor *const *out,
                     ag_tensor **out_tangent) {
    (void)out;
    *out_tangent = ag_reduce(AG_SUM, ag_mul(ag_transposed(adjugate(step)), *tangent), 3, false);
}

static void gradients(const ag_pull *pull, ag_tensor *const *reach, ag_tensor **gradient) {
    (void)reach;
    *gradient = ag_mul(ag_adjoint_of(adjugate(&pull->step)),
                       ag_as_column(ag_as_column(pull->cotangent[0])));
}

#define HOOKS AG_MATRIX_HOOKS, .pattern = ag_matrices_pattern
static const ag_matrix_op determinant_op = {
    {.name = "det", AG_FACTOR_TASK(AG_DETERMINANT), HOOKS}, .tangents = tangents, gradients};
static const ag_matrix_op adjugate_op = {{.name = "adjugate", AG_FACTOR_TASK(AG_ADJUGATE), HOOKS},
                                         .tangents = adjugate_tangents,
                                         adjugate_gradients};
static const ag_matrix_op derivative_op = {
    {.name = "adjugate_derivative", .expand = expand_derivative, HOOKS},
    .tangents = adjugate_tangents,
    adjugate_gradients};

ag_tensor *ag_det(ag_tensor *a) {
    AG_HOLD_FOR_OP(a);
    ag_tensor *x = ag_enter_matrices("det", AG_LIST(a), true);
    return x ? ag_blame("det", AG_LIST(a), determinant(x)) : NULL;
}
