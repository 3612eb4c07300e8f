/* expm, sqrtm, logm and polar, whose derivatives never divide by a gap between eigenvalues.
 *
 * The root x of a solves x x = a, and the logarithm exp(x) = a. So the tangent of either solves a
 * linear system in the slope of that square or exponential at x. The op `system` does so in the
 * eigenvectors of x, which it takes as constants. Its own derivatives are such solves again. */
#include "kernels/linalg/exponential.h"
#include "ops/in_c/in_c.h"
#include "ops/matrix_op.h"

#include <math.h>

static ag_tensor *times(ag_tensor *a, ag_tensor *b) { return ag_matrix_product(a, b); }

static int64_t prepare_exponential(const ag_frame *frame, void *state) {
    int64_t bytes = ag_exponential_prepare(state, frame->in->type, frame->inputs - 1);
    if (bytes < 0)
        ag_error(frame->ctx, AG_ERROR_LIMIT, frame->op->name, frame->operands,
                 "the matrices are too large, or the order of the derivative is past %d",
                 AG_MOST_DIRECTIONS);
    return bytes;
}

static bool run_exponential(const ag_frame *frame) {
    return ag_exponential_run(frame->state, frame->in, frame->out->data, frame->scratch) ||
           ag_library_lacks_memory(frame);
}

static void exponential_tangents(const ag_step *step, ag_tensor *const *tangent,
                                 ag_tensor *const *out, ag_tensor **out_tangent) {
    (void)out;
    *out_tangent = ag_tangent_of_gradient(step->op, step->in, tangent);
}

static void exponential_gradients(const ag_pull *pull, ag_tensor *const *reach,
                                  ag_tensor **gradient) {
    (void)reach;
    ag_pull_gradient(pull->step.op, pull->step.in, pull, gradient);
}

#define HOOKS AG_MATRIX_HOOKS, .pattern = ag_matrices_pattern

/* On a matrix and any number of directions, along which it is differentiated. */
static const ag_matrix_op exponential_op = {{.name = "expm",
                                             .run = run_exponential,
                                             .write_c = ag_exponential_in_c,
                                             .prepare = prepare_exponential,
                                             .state_bytes = sizeof(ag_exponential_plan),
                                             HOOKS},
                                            .tangents = exponential_tangents,
                                            exponential_gradients};

static ag_tensor *applied(const ag_matrix_op *op, ag_list in) {
    return in.at[0] ? ag_apply(&op->op, in, in.at[0]->type, AG_NO_ATTR) : NULL;
}

/* The `rule` of the ops below, and their inputs. */
enum { ROOT, LOGARITHM };
enum { MATRIX, VALUES, VECTORS, RIGHT_SIDE };

static const ag_matrix_op system_ops[2];

/* `in` has the eigenvectors of x, and the eigenvalues of x if it is a root, or else of exp(x). */
static ag_tensor *solved(int rule, ag_tensor *x, ag_tensor *const *in, ag_tensor *b) {
    return applied(&system_ops[rule], AG_LIST(x, in[VALUES], in[VECTORS], b));
}

/* The divided differences of the root or the logarithm, at each pair of eigenvalues. */
static ag_tensor *divided_differences(int rule, ag_tensor *values) {
    values = ag_where(ag_gt(values, 0), values, NAN);
    ag_tensor *row = ag_as_row(values), *column = ag_as_column(values);
    if (rule == ROOT) return ag_recip(ag_add(row, column));
    ag_tensor *least = ag_minimum(row, column), *gap = ag_abs(ag_sub(row, column));
    ag_tensor *ratio = ag_div(gap, least);
    return ag_div(ag_where(ag_eq(ratio, 0), 1, ag_div(ag_log1p(ratio), ratio)), least);
}

static void expand_system(const ag_step *step, ag_tensor **out) {
    ag_tensor *const *in = step->in.at, *v = in[VECTORS], *vh = ag_adjoint_of(v);
    ag_tensor *rotated = times(vh, times(in[RIGHT_SIDE], v));
    *out = times(v, times(ag_mul(rotated, divided_differences(step->op->rule, in[VALUES])), vh));
}

/* The second derivative of the square or the exponential at x, along y and z. */
static ag_tensor *curvature(int rule, ag_tensor *x, ag_tensor *y, ag_tensor *z) {
    return rule == ROOT ? ag_add(times(y, z), times(z, y))
                        : applied(&exponential_op, AG_LIST(x, y, z));
}

static void system_tangents(const ag_step *step, ag_tensor *const *tangent, ag_tensor *const *y,
                            ag_tensor **dy) {
    int rule = step->op->rule;
    ag_tensor *x = step->in.at[MATRIX], *dx = tangent[MATRIX];
    ag_tensor *moved = dx ? ag_neg(curvature(rule, x, *y, dx)) : NULL;
    *dy = solved(rule, x, step->in.at, ag_accumulate(moved, tangent[RIGHT_SIDE]));
}

/* Since x is Hermitian, the system is its own transpose. */
static void system_gradients(const ag_pull *pull, ag_tensor *const *reach, ag_tensor **gradient) {
    int rule = pull->step.op->rule;
    ag_tensor *x = pull->step.in.at[MATRIX];
    ag_tensor *g = gradient[RIGHT_SIDE] = solved(rule, x, pull->step.in.at, pull->cotangent[0]);
    (void)reach;
    if (pull->wanted[MATRIX])
        gradient[MATRIX] = ag_neg(curvature(rule, x, ag_adjoint_of(pull->out[0]), g));
}

#define SYSTEM(which, text)                                                                        \
    [which] = {{.name = (text), .rule = (which), .expand = expand_system, HOOKS},                  \
               .tangents = system_tangents,                                                        \
               system_gradients}
static const ag_matrix_op system_ops[] = {SYSTEM(ROOT, "sqrtm_tangent"),
                                          SYSTEM(LOGARITHM, "logm_tangent")};

static void expand_function(const ag_step *step, ag_tensor **out) {
    ag_tensor *values = step->in.at[VALUES], *v = step->in.at[VECTORS];
    if (step->op->rule == LOGARITHM) values = ag_log(values);
    *out = times(ag_mul(v, ag_as_row(values)), ag_adjoint_of(v));
}

static void function_tangents(const ag_step *step, ag_tensor *const *da, ag_tensor *const *x,
                              ag_tensor **dx) {
    *dx = solved(step->op->rule, *x, step->in.at, ag_hermitian(*da));
}

static void function_gradients(const ag_pull *pull, ag_tensor *const *reach, ag_tensor **gradient) {
    const ag_step *step = &pull->step;
    (void)reach;
    *gradient = ag_folded_down(solved(step->op->rule, *pull->out, step->in.at, *pull->cotangent));
}

static ag_tensor *values_as_margins(const ag_step *step, ag_tensor *const *out) {
    (void)out;
    return step->in.at[VALUES];
}

#define FUNCTION(which, text)                                                                      \
    [which] = {{.name = (text), .rule = (which), .expand = expand_function, HOOKS},                \
               function_tangents,                                                                  \
               function_gradients,                                                                 \
               values_as_margins,                                                                  \
               .triangles = AG_LOWER_OPERAND}
static const ag_matrix_op function_ops[] = {FUNCTION(ROOT, "sqrtm"), FUNCTION(LOGARITHM, "logm")};

/* The inputs of polar are a = q h, the eigenvalues and eigenvectors of h, and q as a constant. */
enum { FACTOR = RIGHT_SIDE };

static void expand_polar(const ag_step *step, ag_tensor **out) {
    *out = ag_own(step->ctx, ag_retain(step->in.at[FACTOR]));
}

/* The skew w = q' dq solves h w + w h = q' da - da' q, and outside the columns of q, dq h is da.
 * This map from da to dq is its own transpose. */
static ag_tensor *polar_slope(ag_tensor *const *in, ag_tensor *q, ag_tensor *da) {
    ag_tensor *qh = ag_adjoint_of(q), *h = times(qh, in[MATRIX]), *inside = times(qh, da);
    ag_tensor *dq = times(q, solved(ROOT, h, in, ag_sub(inside, ag_adjoint_of(inside))));
    int64_t n = q->shape[q->rank - 1];
    if (!dq || q->shape[q->rank - 2] == n) return dq;
    ag_tensor *twice = ag_broadcast(ag_mul(ag_eye(q->ctx, q->dtype, n), 2), h->type);
    return ag_add(dq, times(ag_sub(da, times(q, inside)), solved(ROOT, h, in, twice)));
}

static void polar_tangents(const ag_step *step, ag_tensor *const *da, ag_tensor *const *q,
                           ag_tensor **dq) {
    *dq = polar_slope(step->in.at, *q, *da);
}

static void polar_gradients(const ag_pull *pull, ag_tensor *const *reach, ag_tensor **gradient) {
    (void)reach;
    *gradient = polar_slope(pull->step.in.at, *pull->out, *pull->cotangent);
}

static const ag_matrix_op polar_op = {{.name = "polar", .expand = expand_polar, HOOKS},
                                      .tangents = polar_tangents,
                                      polar_gradients,
                                      values_as_margins};

static ag_tensor *exponential(ag_tensor *a) { return applied(&exponential_op, AG_LIST(a)); }

/* An eigenvalue that only rounding has made negative counts as 0. */
static ag_tensor *root(ag_tensor *a) {
    ag_tensor *w, *v;
    ag_eigh(ag_stop_gradient(a), &w, &v);
    w = ag_sqrt(ag_maximum(w, ag_resolved(w, w, 1)));
    return applied(&function_ops[ROOT], AG_LIST(a, w, v));
}

static ag_tensor *logarithm(ag_tensor *a) {
    ag_tensor *w, *v;
    ag_eigh(ag_stop_gradient(a), &w, &v);
    return applied(&function_ops[LOGARITHM], AG_LIST(a, w, v));
}

static ag_tensor *polar(ag_tensor *a) {
    if (a && a->shape[a->rank - 2] < a->shape[a->rank - 1])
        return ag_transposed(polar(ag_transposed(a)));
    ag_tensor *u, *s, *vh;
    ag_svd(ag_stop_gradient(a), &u, &s, &vh);
    return applied(&polar_op, AG_LIST(a, ag_resolved(s, s, 1), ag_adjoint_of(vh), times(u, vh)));
}

static ag_tensor *checked(const char *op, ag_tensor *(*function)(ag_tensor *), ag_tensor *a) {
    AG_HOLD_FOR_OP(a);
    ag_tensor *x = ag_enter_matrices(op, AG_LIST(a), function != polar);
    return x ? ag_blame(op, AG_LIST(a), function(x)) : NULL;
}

ag_tensor *ag_expm(ag_tensor *a) { return checked("expm", exponential, a); }
ag_tensor *ag_sqrtm(ag_tensor *a) { return checked("sqrtm", root, a); }
ag_tensor *ag_logm(ag_tensor *a) { return checked("logm", logarithm, a); }
ag_tensor *ag_polar(ag_tensor *a) { return checked("polar", polar, a); }
