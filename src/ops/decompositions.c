/* eigh, svd and qr, and least squares by the last. The primitives take no wide matrices. In the
 * formulas, a prime is the conjugate transpose and * the elementwise product. */
#include "kernels/linalg/decompose.h"
#include "ops/linalg.h"
#include "ops/matrix_op.h"
#include "ops/reduce_ops.h"
#include "ops/view_ops.h"

#include <inttypes.h>

static int64_t prepare(const ag_frame *frame, void *state) {
    int64_t bytes = ag_decomposition_prepare(state, frame->op->rule, frame->in);
    if (bytes < 0)
        ag_error(frame->ctx, AG_ERROR_LIMIT, frame->op->name, frame->operands,
                 "the workspace is past LAPACK's limit of 2^31 - 1 numbers");
    return bytes;
}

static bool run(const ag_frame *frame) {
    return ag_decomposition_run(frame->state, frame->in, frame->out, frame->scratch) ||
           ag_library_lacks_memory(frame);
}

static ag_tensor *times(ag_tensor *a, ag_tensor *b) { return ag_matrix_product(a, b); }
static ag_tensor *adjoint_times(ag_tensor *a, ag_tensor *b) {
    return b ? ag_matrix_product(ag_adjoint_of(a), b) : NULL;
}

static int64_t columns_of(const ag_tensor *x) { return x->shape[x->rank - 1]; }
static bool is_tall(const ag_tensor *x) { return x->shape[x->rank - 2] > columns_of(x); }
static bool is_wide(const ag_tensor *x) { return x->shape[x->rank - 2] < columns_of(x); }

/* 1 / (x[j] + sign x[i]), which is infinite where rounding hides the divisor. */
static ag_tensor *inverse_gaps(ag_tensor *x, double sign, bool has_diagonal) {
    ag_tensor *gaps = ag_add(ag_as_row(x), ag_mul(ag_as_column(x), sign));
    gaps = ag_resolved(gaps, ag_as_row(x), 1);
    if (has_diagonal || !gaps) return ag_recip(gaps);
    ag_tensor *off = ag_off_diagonal(x->ctx, columns_of(x));
    return ag_where(off, ag_recip(ag_where(off, gaps, 1)), 0);
}

/* Each element but the first, less the one before it. */
static ag_tensor *neighbour_gaps(ag_tensor *x) {
    x = ag_stop_gradient(x);
    ag_tensor *gaps = ag_sub(ag_slice(x, -1, 1, INT64_MAX, 1), ag_slice(x, -1, 0, -1, 1));
    return ag_abs(ag_resolved(gaps, x, 1));
}

/* x * slopes, where column j of x comes from the cotangent of vector j. A zero in it hides an
 * infinite slope only if that vector is not used. */
static ag_tensor *weighted(ag_tensor *x, ag_tensor *slopes, ag_tensor *reach) {
    return reach ? ag_chain_at_pole(x, slopes, ag_reduce(AG_SUM, reach, 2, true))
                 : ag_chain(x, slopes);
}

/* With p = v' da v, dw is the diagonal of p, and dv = v (p * inverse gaps). */
static void eigh_tangents(const ag_step *step, ag_tensor *const *da, ag_tensor *const *out,
                          ag_tensor **tangent) {
    ag_tensor *v = out[1], *p = adjoint_times(v, times(ag_hermitian(*da), v));
    (void)step;
    tangent[0] = ag_real(ag_diagonal(p));
    tangent[1] = times(v, ag_chain(p, inverse_gaps(out[0], -1, false)));
}

static void eigh_gradients(const ag_pull *pull, ag_tensor *const *reach, ag_tensor **gradient) {
    ag_tensor *v = pull->out[1], *gw = pull->cotangent[0], *gv = pull->cotangent[1];
    ag_tensor *left = gw ? ag_mul(v, ag_as_row(gw)) : NULL;
    if (gv) {
        ag_tensor *slopes = inverse_gaps(pull->out[0], -1, false);
        ag_tensor *turn = weighted(adjoint_times(v, gv), slopes, reach ? reach[1] : NULL);
        left = ag_accumulate(left, times(v, turn));
    }
    *gradient = ag_folded_down(times(left, ag_adjoint_of(v)));
}

static ag_tensor *eigh_margins(const ag_step *step, ag_tensor *const *out) {
    (void)step;
    return neighbour_gaps(out[0]);
}

static ag_tensor *inverse_values(ag_tensor *s) { return ag_as_row(ag_recip(ag_resolved(s, s, 1))); }

/* With p = u' da v, ds is the diagonal of p. Its Hermitian part turns u and v alike, over the
 * differences of s, and its skew part turns them apart, over the sums. What da v has outside the
 * columns of u moves u alone. */
static void svd_tangents(const ag_step *step, ag_tensor *const *da, ag_tensor *const *out,
                         ag_tensor **tangent) {
    ag_tensor *u = out[0], *s = out[1], *vh = out[2];
    ag_tensor *moved = times(*da, ag_adjoint_of(vh)), *p = adjoint_times(u, moved);
    ag_tensor *hermitian = ag_mul(ag_plus_adjoint(p), 0.5);
    ag_tensor *alike = ag_chain(hermitian, inverse_gaps(s, -1, false));
    ag_tensor *apart = ag_chain(ag_sub(p, hermitian), inverse_gaps(s, 1, ag_is_complex(u->dtype)));
    tangent[0] = times(u, ag_add(alike, apart));
    if (is_tall(step->in.at[0]))
        tangent[0] = ag_add(tangent[0], ag_chain(ag_sub(moved, times(u, p)), inverse_values(s)));
    tangent[1] = ag_real(ag_diagonal(p));
    tangent[2] = adjoint_times(ag_sub(alike, apart), vh);
}

/* The cotangent of p from x, which is u' gu with the sign 1, or v' gv with -1. */
static ag_tensor *pulled_turn(ag_tensor *x, ag_tensor *s, double sign, ag_tensor *reach) {
    if (!x) return NULL;
    ag_tensor *alike = weighted(x, inverse_gaps(s, -1, false), reach);
    ag_tensor *apart =
        weighted(x, ag_mul(inverse_gaps(s, 1, ag_is_complex(x->dtype)), sign), reach);
    return ag_mul(ag_add(ag_add(alike, apart), ag_adjoint_of(ag_sub(alike, apart))), 0.5);
}

static void svd_gradients(const ag_pull *pull, ag_tensor *const *reach, ag_tensor **gradient) {
    ag_tensor *u = pull->out[0], *s = pull->out[1], *vh = pull->out[2];
    ag_tensor *gu = pull->cotangent[0], *gs = pull->cotangent[1], *gvh = pull->cotangent[2];
    ag_tensor *u_reach = reach ? reach[0] : NULL, *v_reach = reach ? ag_transposed(reach[2]) : NULL;
    ag_tensor *inside = adjoint_times(u, gu);
    ag_tensor *gp = ag_accumulate(pulled_turn(inside, s, 1, u_reach),
                                  pulled_turn(times(vh, ag_adjoint_of(gvh)), s, -1, v_reach));
    ag_tensor *left = ag_accumulate(times(u, gp), gs ? ag_mul(u, ag_as_row(gs)) : NULL);
    if (gu && is_tall(u))
        left = ag_add(left, weighted(ag_sub(gu, times(u, inside)), inverse_values(s), u_reach));
    *gradient = times(left, vh);
}

static ag_tensor *svd_margins(const ag_step *step, ag_tensor *const *out) {
    (void)step;
    return neighbour_gaps(ag_pad(ag_stop_gradient(out[1]), -1, 0, 1));
}

static ag_tensor *qr_margins(const ag_step *step, ag_tensor *const *out) {
    ag_tensor *r = ag_stop_gradient(out[1]), *diagonal = ag_real(ag_diagonal(r));
    (void)step;
    diagonal = ag_resolved(ag_as_row(diagonal), r, 2);
    return ag_squeeze(diagonal, -2);
}

/* x r^-1 or, if `adjoint`, x r'^-1. A column that depends on those before it makes r singular. */
static ag_tensor *over_r(ag_tensor *x, ag_tensor *const *out, bool adjoint) {
    ag_tensor *r = ag_where(ag_as_row(qr_margins(NULL, out)), out[1], 0);
    r = adjoint ? ag_conjugated(r) : ag_transposed(r);
    return ag_transposed(ag_solved(adjoint ? AG_SOLVE_UPPER : AG_SOLVE_LOWER, r, ag_transposed(x)));
}

static ag_tensor *upper_half(ag_tensor *x) {
    return ag_transposed(ag_lower_half(ag_transposed(x)));
}

/* q' da r^-1 is the sum of the skew q' dq and the triangular dr r^-1. */
static void qr_tangents(const ag_step *step, ag_tensor *const *da, ag_tensor *const *out,
                        ag_tensor **tangent) {
    ag_tensor *q = out[0], *x = over_r(*da, out, false);
    ag_tensor *triangle = upper_half(ag_plus_adjoint(adjoint_times(q, x)));
    (void)step;
    tangent[0] = ag_sub(x, times(q, triangle));
    tangent[1] = ag_triu(times(triangle, out[1]), 0);
}

static void qr_gradients(const ag_pull *pull, ag_tensor *const *reach, ag_tensor **gradient) {
    ag_tensor *q = pull->out[0], *gq = pull->cotangent[0], *gr = pull->cotangent[1];
    ag_tensor *triangle = gr ? times(ag_triu(gr, 0), ag_adjoint_of(pull->out[1])) : NULL;
    (void)reach;
    if (gq) triangle = ag_accumulate(triangle, ag_neg(adjoint_times(q, gq)));
    ag_tensor *gx = ag_accumulate(gq, times(q, ag_plus_adjoint(upper_half(triangle))));
    *gradient = over_r(gx, pull->out, true);
}

#define OP(kind, word, ...)                                                                        \
    [kind] = {{.name = #word,                                                                      \
               .rule = (kind),                                                                     \
               .run = run,                                                                         \
               .prepare = prepare,                                                                 \
               .state_bytes = sizeof(ag_decomposition_plan),                                       \
               .pattern = ag_matrices_pattern,                                                     \
               AG_MATRIX_HOOKS},                                                                   \
              word##_tangents,                                                                     \
              word##_gradients,                                                                    \
              word##_margins,                                                                      \
              __VA_ARGS__}
static const ag_matrix_op ops[] = {
    OP(AG_EIGH, eigh, .partly_smooth = true, .triangles = AG_LOWER_OPERAND),
    OP(AG_SVD, svd, .partly_smooth = true),
    OP(AG_QR, qr, .partly_smooth = false),
};

static void decompose(ag_decomposition kind, ag_tensor *a, ag_tensor **out) {
    if (!a) return;
    ag_view square;
    ag_view_begin(&square, a);
    square.shape[a->rank - 2] = columns_of(a);
    ag_type values = {ag_real_dtype(a->dtype), a->rank - 1, square.shape};
    const ag_type type[][3] = {[AG_EIGH] = {values, square.type},
                               [AG_SVD] = {a->type, values, square.type},
                               [AG_QR] = {a->type, square.type}};
    ag_dispatch(&(ag_step){&ops[kind].op, a->ctx, AG_LIST(a), type[kind], ag_results_of(kind),
                           AG_NO_ATTR, NULL},
                out);
}

static void decompose_wide(ag_decomposition kind, ag_tensor *a, ag_tensor **out) {
    if (kind == AG_SVD) {
        decompose(kind, ag_transposed(a), out);
        ag_tensor *u = ag_transposed(out[2]);
        out[2] = ag_transposed(out[0]), out[0] = u;
        return;
    }
    int last = a->rank - 1;
    int64_t m = a->shape[last - 1];
    decompose(kind, ag_narrowed(a, last, 0, m), out);
    ag_tensor *rest = adjoint_times(out[0], ag_narrowed(a, last, m, a->shape[last] - m));
    out[1] = ag_joined(AG_LIST(out[1], rest), last);
}

static ag_code checked(ag_decomposition kind, ag_tensor *a, ag_tensor **const *place) {
    const char *op = ops[kind].op.name;
    ag_clear_places(place, ag_results_of(kind));
    AG_HOLD_OR_RETURN(ag_context_of(a), AG_ERROR_STATE);
    ag_tensor *x = ag_enter_matrices(op, AG_LIST(a), kind == AG_EIGH), *out[3] = {0};
    if (!x) return ag_failure(AG_LIST(a));
    (is_wide(x) ? decompose_wide : decompose)(kind, x, out);
    return ag_hand_out(op, a, (ag_list){out, ag_results_of(kind)}, place);
}

ag_code ag_eigh(ag_tensor *a, ag_tensor **values, ag_tensor **vectors) {
    return checked(AG_EIGH, a, (ag_tensor * *const[3]){values, vectors});
}

ag_code ag_svd(ag_tensor *a, ag_tensor **u, ag_tensor **s, ag_tensor **vh) {
    return checked(AG_SVD, a, (ag_tensor * *const[3]){u, s, vh});
}

ag_code ag_qr(ag_tensor *a, ag_tensor **q, ag_tensor **r) {
    return checked(AG_QR, a, (ag_tensor * *const[3]){q, r});
}

/* The last column of the r of [a b] would do, but has no derivative where the fit is exact. */
static ag_tensor *least_squares(ag_tensor *a, ag_tensor *b) {
    if (is_wide(a))
        return ag_error(a->ctx, AG_ERROR_SHAPE, "lstsq", AG_EMPTY,
                        "the matrix has more columns than rows, so it lacks full column rank");
    ag_tensor *qr[3] = {0};
    decompose(AG_QR, a, qr);
    return ag_solved(AG_SOLVE_UPPER, qr[1], adjoint_times(qr[0], b));
}

ag_tensor *ag_lstsq(ag_tensor *a, ag_tensor *b) {
    return ag_checked_solve("lstsq", least_squares, false, a, b);
}
