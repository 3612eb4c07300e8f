/* The Cholesky factor l of a. Its tangent x solves x l' + l x' = da, and its pullback the
 * transposed system. Each solve is an op, whose derivatives are these two again. */
#include "ops/linalg.h"
#include "ops/matrix_op.h"
#include "ops/view_ops.h"

static const ag_matrix_op tangent_op, cotangent_op;

static ag_tensor *solved(const ag_op *op, ag_tensor *l, ag_tensor *b) {
    return l ? ag_apply(op, AG_LIST(l, b), l->type, AG_NO_ATTR) : NULL;
}

static void factor_tangents(const ag_step *step, ag_tensor *const *da, ag_tensor *const *l,
                            ag_tensor **dl) {
    (void)step;
    *dl = solved(&tangent_op.op, *l, *da);
}

static void factor_gradients(const ag_pull *pull, ag_tensor *const *reach, ag_tensor **gradient) {
    (void)reach;
    *gradient = solved(&cotangent_op.op, pull->out[0], pull->cotangent[0]);
}

/* The left side of an op's system. */
static ag_tensor *left_side(const ag_op *op, ag_tensor *x, ag_tensor *l) {
    return op == &tangent_op.op ? ag_plus_adjoint(ag_matrix_product(x, ag_transposed(l)))
                                : ag_matrix_product(ag_plus_adjoint(x), l);
}

static void solve_tangents(const ag_step *step, ag_tensor *const *tangent, ag_tensor *const *x,
                           ag_tensor **dx) {
    ag_tensor *moved = tangent[0] ? ag_neg(left_side(step->op, *x, ag_tril(tangent[0], 0))) : NULL;
    *dx = solved(step->op, step->in.at[0], ag_accumulate(moved, tangent[1]));
}

static void solve_gradients(const ag_pull *pull, ag_tensor *const *reach, ag_tensor **gradient) {
    bool of_tangent = pull->step.op == &tangent_op.op;
    const ag_op *transposed = of_tangent ? &cotangent_op.op : &tangent_op.op;
    ag_tensor *x = pull->out[0], *g = solved(transposed, pull->step.in.at[0], pull->cotangent[0]);
    (void)reach;
    gradient[1] = g;
    if (pull->wanted[0])
        gradient[0] =
            ag_tril(ag_neg(left_side(&cotangent_op.op, of_tangent ? g : x, of_tangent ? x : g)), 0);
}

#define OP(task, text, pattern_hook, formulas)                                                     \
    {                                                                                              \
        {.name = (text), AG_FACTOR_TASK(task), AG_MATRIX_HOOKS, .pattern = (pattern_hook)},        \
            formulas##_tangents, formulas##_gradients, .triangles = AG_ALL_LOWER                   \
    }
static const ag_matrix_op factor_op = OP(AG_CHOLESKY, "cholesky", ag_cholesky_pattern, factor);
static const ag_matrix_op tangent_op =
    OP(AG_CHOLESKY_TANGENT, "cholesky_tangent", ag_matrices_pattern, solve);
static const ag_matrix_op cotangent_op =
    OP(AG_CHOLESKY_COTANGENT, "cholesky_cotangent", ag_matrices_pattern, solve);

static ag_tensor *of_real(ag_tensor *a) {
    return a ? ag_apply(&factor_op.op, AG_LIST(a), a->type, AG_NO_ATTR) : NULL;
}

/* Matrices of twice the columns, in which those of x and y alternate. */
static ag_tensor *interleaved(ag_tensor *x, ag_tensor *y) {
    if (!x || !y) return NULL;
    ag_view wide;
    ag_view_begin(&wide, x);
    wide.shape[x->rank - 1] *= 2;
    int64_t *attr = ag_assembly_attr(x->ctx, x->rank, 2, true);
    for (int k = 0; attr && k < 2; k++)
        ag_assembly_slot(attr, x->rank, k)[x->rank - 1] = (ag_axis_map){x->rank - 1, k, 2};
    return ag_assemble(AG_LIST(x, y), wide.type, attr);
}

/* With each number as the block [re, -im; im, re], a Hermitian matrix is symmetric. The factor has
 * a real diagonal, so its blocks form the real factor. */
static ag_tensor *of_complex(ag_tensor *a) {
    ag_tensor *re = ag_real(a), *im = ag_tril(ag_imag(a), -1);
    ag_tensor *even_rows = interleaved(re, ag_neg(im)), *odd_rows = interleaved(im, re);
    ag_tensor *l =
        of_real(ag_transposed(interleaved(ag_transposed(even_rows), ag_transposed(odd_rows))));
    l = ag_slice(l, -1, 0, INT64_MAX, 2);
    return ag_complex(ag_slice(l, -2, 0, INT64_MAX, 2),
                      ag_tril(ag_slice(l, -2, 1, INT64_MAX, 2), -1));
}

ag_tensor *ag_cholesky(ag_tensor *a) {
    AG_HOLD_FOR_OP(a);
    ag_tensor *x = ag_enter_matrices("cholesky", AG_LIST(a), true);
    if (!x) return NULL;
    return ag_blame("cholesky", AG_LIST(a), ag_is_complex(x->dtype) ? of_complex(x) : of_real(x));
}
