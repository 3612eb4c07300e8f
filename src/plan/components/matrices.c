/* The tasks of kernels/linalg/factor.h on components, by running the kernels' own loops on them.
 * Each item pivots for itself, by selections. */
#include "kernels/linalg/factor.h"
#include "ops/elementwise.h"
#include "ops/logic.h"
#include "plan/components/components.h"

#include <math.h>

typedef const ag_ref *value;

static value number(const ag_arithmetic *on, double x) {
    return ag_graph_number(on->graph, on->type, x);
}

static value unary(const ag_arithmetic *on, ag_unary_rule rule, value x) {
    return ag_graph_map(on->graph, &ag_unary_ops[rule][0], &x, 1, on->type);
}

static value binary(const ag_arithmetic *on, ag_binary_rule rule, value a, value b) {
    return ag_graph_binary(on->graph, rule, a, b, on->type);
}

static value compare(const ag_arithmetic *on, ag_comparison how, value a, value b) {
    return ag_graph_map(on->graph, &ag_comparison_ops[how], (value[]){a, b}, 2,
                        ag_retyped(on->type, AG_BOOL));
}

static value where(const ag_arithmetic *on, value condition, value a, value b) {
    return ag_graph_map(on->graph, &ag_where_op, (value[]){condition, a, b}, 3, on->type);
}

static value positive_root(const ag_arithmetic *on, value x) {
    value positive = compare(on, AG_RULE_lt, number(on, 0), x);
    return where(on, positive, unary(on, AG_RULE_sqrt, x), number(on, NAN));
}

#define NUMBER value
#define CONDITION value
#define TYPED(name) name
#define CONSTANT(c) number(s.helper, (double)(c))
#define SUBTRACT(x, y) binary(s.helper, AG_RULE_sub, x, y)
#define MULTIPLY(x, y) binary(s.helper, AG_RULE_mul, x, y)
#define DIVIDE(x, y) binary(s.helper, AG_RULE_div, x, y)
#define MAGNITUDE(x) unary(s.helper, AG_RULE_abs, x)
#define LESS(x, y) compare(s.helper, AG_RULE_lt, x, y)
#define EQUAL(x, y) compare(s.helper, AG_RULE_eq, x, y)
#define SELECT(condition, x, y) where(s.helper, condition, x, y)
#define MAY_HOLD(condition) true
#define POSITIVE_ROOT(x) positive_root(s.helper, x)
#include "kernels/linalg/elimination.inc"

static void order_by_size(const ag_arithmetic *on, value *smaller, value *larger) {
    value a = *smaller, b = *larger;
    value swaps = compare(on, AG_RULE_lt, unary(on, AG_RULE_abs, b), unary(on, AG_RULE_abs, a));
    *smaller = where(on, swaps, b, a);
    *larger = where(on, swaps, a, b);
}

/* If the largest factor times the smallest leaves the range, all others lie on that side of 1. */
const ag_ref *ag_product_in_range(const ag_arithmetic *on, const ag_ref **factor, int count) {
    for (; count > 1; count--) {
        for (int k = 1; k < count && count > 2; k++) order_by_size(on, &factor[0], &factor[k]);
        for (int k = 1; k < count - 1; k++) order_by_size(on, &factor[k], &factor[count - 1]);
        factor[0] = binary(on, AG_RULE_mul, factor[0], factor[count - 1]);
    }
    return factor[0];
}

static value of_determinant(ag_factor_task task, ag_system s) {
    const ag_arithmetic *on = s.helper;
    value pivot[AG_LONGEST_FACTORED_SIDE] = {0}, zero = number(on, 0);
    value total = task == AG_LOGDET ? zero : parity(s);
    for (int64_t i = 0; i < s.n; i++) pivot[i] = ((const value *)s.a.data)[i * (s.n + 1)];
    if (task == AG_DETERMINANT)
        return binary(on, AG_RULE_mul, total, ag_product_in_range(on, pivot, (int)s.n));
    for (int64_t i = 0; i < s.n; i++) {
        value size = unary(on, AG_RULE_abs, pivot[i]);
        if (task == AG_LOGDET) {
            total = binary(on, AG_RULE_add, total, unary(on, AG_RULE_log, size));
        } else {
            value sign = where(on, compare(on, AG_RULE_eq, size, zero), zero,
                               binary(on, AG_RULE_div, pivot[i], size));
            total = binary(on, AG_RULE_add, binary(on, AG_RULE_mul, total, sign), zero);
        }
    }
    return total;
}

static void spoil_if_indefinite(const ag_arithmetic *on, int64_t n, value *factor) {
    value spoilt = compare(on, AG_RULE_ne, factor[n * n - 1], factor[n * n - 1]);
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j <= i; j++)
            factor[i * n + j] = where(on, spoilt, number(on, NAN), factor[i * n + j]);
}

void ag_factor_components(const ag_arithmetic *on, const ag_vertex *v,
                          const ag_ref *(*operand)[AG_MOST_COMPONENTS], const ag_ref **result) {
    ag_factor_task task = v->op->rule;
    int matrix = ag_reads_lu(task) ? v->inputs - 1 : 0;
    int start = ag_has_right_side(task) ? 1 : matrix;
    ag_type a = v->in[matrix]->type, b = v->in[start]->type;
    int64_t n = a.shape[a.rank - 1], columns = b.shape[b.rank - 1];
    ag_system s = {
        n, columns, {(char *)operand[matrix], n, 1}, {(char *)result, columns, 1}, (void *)on};
    if (ag_gives_number(task)) {
        result[0] = of_determinant(task, s);
        return;
    }
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < columns; j++)
            result[i * columns + j] = operand[start][task == AG_LU ? j * n + i : i * columns + j];
    eliminate(task, s);
    if (task == AG_CHOLESKY) spoil_if_indefinite(on, n, result);
}
