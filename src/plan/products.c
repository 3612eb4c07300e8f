/* Matrix products that need less work than their shapes say. Seeds of derivatives cause most: they
 * are often the same along an axis. */
#include "plan/products.h"
#include "ops/matrices.h"
#include "ops/reduce_ops.h"
#include "ops/view_ops.h"

static bool is_uniform_along(const ag_ref *x, int axis) { return x->stride[axis] == 0; }

static bool is_finite_constant(ag_tensor *x) {
    return x && !x->level && x->rank <= AG_MAX_RANK && !ag_is_complex(x->dtype) &&
           ag_item(ag_min(ag_isfinite(x), AG_ALL_AXES)) == 1;
}

static ag_tensor *product_of(const ag_step *step, ag_tensor *a, ag_tensor *b) {
    int64_t shape[AG_RANK_CAPACITY];
    if (!a || !b) return NULL;
    ag_tensor *y =
        ag_apply(step->op, AG_LIST(a, b), ag_product_type(a->type, b->type, shape), AG_NO_ATTR);
    return ag_broadcast(y, step->type[0]);
}

ag_tensor *ag_simpler_product(const ag_step *step, const ag_ref *const *in) {
    ag_tensor *a = step->in.at[0], *b = step->in.at[1];
    int rows = a->rank - 2, columns = a->rank - 1;
    int64_t inner = a->shape[columns];
    if (inner == 1) return ag_mul(a, b);
    for (int d = 0; d <= columns; d++) {
        bool from_a = d != columns, from_b = d != rows;
        if (step->type->shape[d] == 1 || (from_a && !is_uniform_along(in[0], d)) ||
            (from_b && !is_uniform_along(in[1], d)))
            continue;
        return product_of(step, from_a ? ag_narrowed(a, d, 0, 1) : a,
                          from_b ? ag_narrowed(b, d, 0, 1) : b);
    }
    /* Only a finite constant can be taken out of a sum: inf times a sum hides a zero term. */
    if (inner && is_uniform_along(in[0], columns) &&
        is_finite_constant(ag_narrowed(a, columns, 0, 1)))
        return ag_mul(ag_narrowed(a, columns, 0, 1), ag_reduce(AG_SUM, b, 2, true));
    if (inner && is_uniform_along(in[1], rows) && is_finite_constant(ag_narrowed(b, rows, 0, 1)))
        return ag_mul(ag_reduce(AG_SUM, a, 1, true), ag_narrowed(b, rows, 0, 1));
    return NULL;
}
