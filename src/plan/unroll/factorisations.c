/* Unrolls the tasks of kernels/linalg/factor.h on small matrices, by running the kernels' own loops
 * on values of the program. Each lane pivots for itself, by selects. An indefinite matrix fails a
 * guard. */
#include "kernels/linalg/factor.h"
#include "plan/unroll/elements.h"

#define LONGEST_SIDE 12

/* With one more row, for the pivots of LU factors. */
typedef ag_value matrix[LONGEST_SIDE + 1][LONGEST_SIDE];

static ag_value positive_root(ag_unroller *u, ag_value x) {
    ag_require(u, ag_emit2(&u->b, AG_OP_LT, u->zero, x));
    return ag_emit1(&u->b, AG_OP_SQRT, x);
}

#define BUILDER (&((ag_unroller *)s.helper)->b)
#define NUMBER ag_value
#define CONDITION ag_value
#define TYPED(name) name
#define CONSTANT(c) ag_unrolled_number(s.helper, c)
#define SUBTRACT(x, y) ag_emit2(BUILDER, AG_OP_SUB, x, y)
#define MULTIPLY(x, y) ag_emit2(BUILDER, AG_OP_MUL, x, y)
#define DIVIDE(x, y) ag_emit2(BUILDER, AG_OP_DIV, x, y)
#define MAGNITUDE(x) ag_emit1(BUILDER, AG_OP_ABS, x)
#define LESS(x, y) ag_emit2(BUILDER, AG_OP_LT, x, y)
#define EQUAL(x, y) ag_emit2(BUILDER, AG_OP_EQ, x, y)
#define SELECT(condition, x, y) ag_emit(BUILDER, AG_OP_SELECT, condition, x, y)
#define MAY_HOLD(condition) true
#define POSITIVE_ROOT(x) positive_root(s.helper, x)
#include "kernels/linalg/elimination.inc"

static ag_system system_of(ag_unroller *u, int n, int count, matrix a, matrix x) {
    return (ag_system){n, count, {(char *)a, LONGEST_SIDE, 1}, {(char *)x, LONGEST_SIDE, 1}, u};
}

static ag_value of_determinant(ag_unroller *u, ag_factor_task task, int n, matrix factors) {
    ag_builder *b = &u->b;
    ag_value total = task == AG_LOGDET ? u->zero : parity(system_of(u, n, n, factors, NULL));
    for (int i = 0; i < n; i++) {
        ag_value pivot = factors[i][i];
        if (task == AG_LOGDET)
            pivot = ag_emit_derivative(b, AG_RULE_log, 0, ag_emit1(b, AG_OP_ABS, pivot));
        if (task == AG_DETERMINANT_SIGN) pivot = ag_emit_derivative(b, AG_RULE_sign, 0, pivot);
        total = ag_emit2(b, task == AG_LOGDET ? AG_OP_ADD : AG_OP_MUL, total, pivot);
    }
    /* The kernel does not overflow on the way. */
    if (task == AG_DETERMINANT) ag_guard(b, total);
    return total;
}

enum { MATRIX = 1, RIGHT_SIDE = 2 };

static void fetch_matrix(ag_unroller *u, const ag_nest *nest, int k, bool transposed, matrix m) {
    const ag_ref *a = nest->ref[k];
    const int64_t *shape = a->type.shape + a->type.rank - 2, *stride = a->stride + a->type.rank - 2;
    for (int i = 0; i < shape[0]; i++)
        for (int j = 0; j < shape[1]; j++)
            *(transposed ? &m[j][i] : &m[i][j]) =
                ag_fetch(u, nest, k, i * stride[0] + j * stride[1]);
}

/* The nest goes through the batch, and through the columns of the right side. */
static void unroll_solve(ag_unroller *u, const ag_vertex *v, const ag_ref *a, int n) {
    const ag_ref *sides = v->in[1], *whole = v->out->whole;
    int row = whole->type.rank - 2;
    ag_nest nest;
    ag_nest_begin(&nest, whole->type.rank, whole->type.shape);
    ag_nest_view(&nest, AG_RESULT, whole);
    ag_nest_view(&nest, MATRIX, a);
    ag_nest_view(&nest, RIGHT_SIDE, sides);
    nest.shape[row] = 1;
    nest.stride[row + 1][MATRIX] = 0;
    ag_nest_choose_lanes(u, &nest, UINT32_MAX, true);
    if (!ag_begin_elements(u, v->out, nest.lane_stride[AG_RESULT])) return;
    do {
        matrix m = {{0}}, x = {{0}};
        fetch_matrix(u, &nest, MATRIX, false, m);
        for (int i = 0; i < n; i++)
            x[i][0] = ag_fetch(u, &nest, RIGHT_SIDE, i * sides->stride[row]);
        eliminate(v->op->rule, system_of(u, n, 1, m, x));
        for (int i = 0; i < n; i++)
            *ag_element_at(u, v->out, nest.offset[AG_RESULT] + i * whole->stride[row]) = x[i][0];
    } while (ag_nest_next(u, &nest));
}

/* The nest goes through the batch. */
static void unroll_whole_matrices(ag_unroller *u, const ag_vertex *v, const ag_ref *a, int n) {
    ag_factor_task task = v->op->rule;
    ag_nest nest;
    ag_nest_begin(&nest, a->type.rank - 2, v->out->type.shape);
    ag_nest_view(&nest, AG_RESULT, v->out->whole);
    ag_nest_view(&nest, MATRIX, a);
    if (ag_has_right_side(task)) ag_nest_view(&nest, RIGHT_SIDE, v->in[1]);
    ag_nest_choose_lanes(u, &nest, UINT32_MAX, true);
    if (!ag_begin_elements(u, v->out, nest.lane_stride[AG_RESULT])) return;
    int count = ag_gives_number(task) ? 1 : n * (n + (task == AG_LU));
    do {
        matrix m = {{0}}, x = {{0}};
        fetch_matrix(u, &nest, MATRIX, task == AG_LU, task <= AG_CHOLESKY ? x : m);
        if (ag_has_right_side(task)) fetch_matrix(u, &nest, RIGHT_SIDE, false, x);
        if (ag_gives_number(task))
            x[0][0] = of_determinant(u, task, n, m);
        else
            eliminate(task, system_of(u, n, n, m, x));
        for (int k = 0; k < count; k++)
            *ag_element_at(u, v->out, nest.offset[AG_RESULT] + k) = x[k / n][k % n];
    } while (ag_nest_next(u, &nest));
}

void ag_unroll_factorisation(ag_unroller *u, const ag_vertex *v) {
    ag_factor_task task = v->op->rule;
    const ag_ref *a = v->in[ag_reads_lu(task) ? v->inputs - 1 : 0];
    int64_t n = a->type.shape[a->type.rank - 1];
    if (n < 1 || n > LONGEST_SIDE)
        u->declined = true;
    else if (task < AG_SOLVE_UPPER)
        unroll_whole_matrices(u, v, a, (int)n);
    else
        unroll_solve(u, v, a, (int)n);
}
