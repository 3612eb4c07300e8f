/* Unrolls factorisations and solves of small matrices, in the layouts of kernels/linalg/factor.h.
 * Each lane pivots for itself, by selects. A singular or indefinite matrix fails a guard. */
#include "kernels/linalg/factor.h"
#include "plan/unroll/elements.h"

#define LONGEST_SIDE 12

/* With one more row, for the pivots of LU factors. */
typedef ag_value matrix[LONGEST_SIDE + 1][LONGEST_SIDE];

static ag_value less_product(ag_builder *b, ag_value from, ag_value x, ag_value y) {
    return ag_emit2(b, AG_OP_SUB, from, ag_emit2(b, AG_OP_MUL, x, y));
}

/* Exchanges element j of `x` with the one at `pivot`, which is j or later. */
static void exchange(ag_unroller *u, ag_value *x, int n, int j, ag_value pivot) {
    ag_value own = x[j];
    for (int i = j + 1; i < n; i++) {
        ag_value chosen = ag_emit2(&u->b, AG_OP_EQ, pivot, ag_unrolled_number(u, i));
        x[j] = ag_emit(&u->b, AG_OP_SELECT, chosen, x[i], x[j]);
        x[i] = ag_emit(&u->b, AG_OP_SELECT, chosen, own, x[i]);
    }
}

/* Works on the transpose, whose rows are the matrix's columns. */
static void lu(ag_unroller *u, matrix column, int n) {
    ag_builder *b = &u->b;
    for (int j = 0; j < n; j++) {
        ag_value pivot = ag_unrolled_number(u, j), largest = ag_emit1(b, AG_OP_ABS, column[j][j]);
        for (int i = j + 1; i < n; i++) {
            ag_value size = ag_emit1(b, AG_OP_ABS, column[j][i]);
            ag_value larger = ag_emit2(b, AG_OP_LT, largest, size);
            pivot = ag_emit(b, AG_OP_SELECT, larger, ag_unrolled_number(u, i), pivot);
            largest = ag_emit(b, AG_OP_SELECT, larger, size, largest);
        }
        column[n][j] = pivot;
        for (int k = 0; k < n; k++) exchange(u, column[k], n, j, pivot);
        for (int i = j + 1; i < n; i++) {
            column[j][i] = ag_emit2(b, AG_OP_DIV, column[j][i], column[j][j]);
            ag_guard(b, column[j][i]);
            for (int k = j + 1; k < n; k++)
                column[k][i] = less_product(b, column[k][i], column[k][j], column[j][i]);
        }
    }
}

static void cholesky(ag_unroller *u, matrix l, int n) {
    ag_builder *b = &u->b;
    for (int j = 0; j < n; j++) {
        for (int i = 0; i < j; i++) l[i][j] = u->zero;
        for (int i = j; i < n; i++) {
            ag_value rest = l[i][j];
            for (int k = 0; k < j; k++) rest = less_product(b, rest, l[i][k], l[j][k]);
            if (i == j) ag_require(u, ag_emit2(b, AG_OP_LT, u->zero, rest));
            l[i][j] =
                i == j ? ag_emit1(b, AG_OP_SQRT, rest) : ag_emit2(b, AG_OP_DIV, rest, l[j][j]);
        }
    }
}

static ag_value logdet(ag_unroller *u, matrix factors, int n) {
    ag_value total = u->zero;
    for (int i = 0; i < n; i++) {
        ag_value size = ag_emit1(&u->b, AG_OP_ABS, factors[i][i]);
        total = ag_emit2(&u->b, AG_OP_ADD, total, ag_emit_derivative(&u->b, AG_RULE_log, 0, size));
    }
    return total;
}

typedef struct {
    bool lower, unit, transposed;
} triangle;

static void substitute(ag_builder *b, matrix t, triangle how, ag_value *x, int n) {
    for (int done = 0; done < n; done++) {
        int i = how.lower ? done : n - 1 - done, first = how.lower ? 0 : i + 1;
        for (int k = first; k < first + done; k++)
            x[i] = less_product(b, x[i], how.transposed ? t[k][i] : t[i][k], x[k]);
        if (!how.unit) x[i] = ag_emit2(b, AG_OP_DIV, x[i], t[i][i]);
    }
}

static void solve(ag_unroller *u, ag_factor_task task, matrix a, ag_value *x, int n) {
    if (task == AG_SOLVE_LU) {
        for (int j = 0; j < n; j++) exchange(u, x, n, j, a[n][j]);
        substitute(&u->b, a, (triangle){.lower = true, .unit = true, .transposed = true}, x, n);
        substitute(&u->b, a, (triangle){.transposed = true}, x, n);
    } else if (task == AG_SOLVE_LU_TRANSPOSED) {
        substitute(&u->b, a, (triangle){.lower = true}, x, n);
        substitute(&u->b, a, (triangle){.unit = true}, x, n);
        for (int j = n - 1; j >= 0; j--) exchange(u, x, n, j, a[n][j]);
    } else {
        substitute(&u->b, a, (triangle){.lower = task == AG_SOLVE_LOWER}, x, n);
    }
}

enum { MATRIX = 1, RIGHT_SIDE = 2 };

static void fetch_matrix(ag_unroller *u, const ag_nest *nest, bool transposed, matrix m) {
    const ag_ref *a = nest->ref[MATRIX];
    const int64_t *shape = a->type.shape + a->type.rank - 2, *stride = a->stride + a->type.rank - 2;
    for (int i = 0; i < shape[0]; i++)
        for (int j = 0; j < shape[1]; j++)
            *(transposed ? &m[j][i] : &m[i][j]) =
                ag_fetch(u, nest, MATRIX, i * stride[0] + j * stride[1]);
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
        matrix m = {{0}};
        ag_value x[LONGEST_SIDE] = {0};
        fetch_matrix(u, &nest, false, m);
        for (int i = 0; i < n; i++) x[i] = ag_fetch(u, &nest, RIGHT_SIDE, i * sides->stride[row]);
        solve(u, v->op->rule, m, x, n);
        for (int i = 0; i < n; i++)
            *ag_element_at(u, v->out, nest.offset[AG_RESULT] + i * whole->stride[row]) = x[i];
    } while (ag_nest_next(u, &nest));
}

static void unroll_factors(ag_unroller *u, const ag_vertex *v, const ag_ref *a, int n) {
    ag_factor_task task = v->op->rule;
    ag_nest nest;
    ag_nest_begin(&nest, a->type.rank - 2, a->type.shape);
    ag_nest_view(&nest, AG_RESULT, v->out->whole);
    ag_nest_view(&nest, MATRIX, a);
    ag_nest_choose_lanes(u, &nest, UINT32_MAX, true);
    if (!ag_begin_elements(u, v->out, nest.lane_stride[AG_RESULT])) return;
    int count = task == AG_LOGDET ? 1 : n * (n + (task == AG_LU));
    do {
        matrix m = {{0}};
        fetch_matrix(u, &nest, task == AG_LU, m);
        if (task == AG_LOGDET)
            m[0][0] = logdet(u, m, n);
        else
            (task == AG_LU ? lu : cholesky)(u, m, n);
        for (int k = 0; k < count; k++)
            *ag_element_at(u, v->out, nest.offset[AG_RESULT] + k) = m[k / n][k % n];
    } while (ag_nest_next(u, &nest));
}

void ag_unroll_factorisation(ag_unroller *u, const ag_vertex *v) {
    ag_factor_task task = v->op->rule;
    bool uses_factors = task == AG_LOGDET || task == AG_SOLVE_LU || task == AG_SOLVE_LU_TRANSPOSED;
    const ag_ref *a = v->in[uses_factors ? v->inputs - 1 : 0];
    int64_t n = a->type.shape[a->type.rank - 1];
    if (n < 1 || n > LONGEST_SIDE)
        u->declined = true;
    else if (task == AG_LU || task == AG_CHOLESKY || task == AG_LOGDET)
        unroll_factors(u, v, a, (int)n);
    else
        unroll_solve(u, v, a, (int)n);
}
