/* Rewrites of matrix products. Seeds of derivatives cause most of those that need less work than
 * their shapes say: they are often the same along an axis. */
#include "plan/products.h"
#include "ops/elementwise.h"
#include "ops/matrices.h"
#include "ops/reduce_ops.h"
#include "ops/view_ops.h"

static bool is_uniform_along(const ag_ref *x, int axis) { return x->stride[axis] == 0; }

/* Whether an operand is one constant number for each matrix of the batch. */
static bool is_weight(const ag_tensor *x, const ag_ref *ref, int inner, int outer) {
    return !x->level && x->shape[outer] == 1 && is_uniform_along(ref, inner);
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
    if (inner == 1) return ag_add(ag_mul(a, b), 0); /* a sum of one term is never -0 */
    for (int d = 0; d <= columns; d++) {
        bool from_a = d != columns, from_b = d != rows;
        if (step->type->shape[d] == 1 || (from_a && !is_uniform_along(in[0], d)) ||
            (from_b && !is_uniform_along(in[1], d)))
            continue;
        return product_of(step, from_a ? ag_narrowed(a, d, 0, 1) : a,
                          from_b ? ag_narrowed(b, d, 0, 1) : b);
    }
    /* The weight stays inside the sum, which could otherwise overflow, or hide a zero from inf. */
    if (inner && is_weight(a, in[0], columns, rows))
        return ag_reduce(AG_SUM, ag_mul(ag_narrowed(a, columns, 0, 1), b), 2, true);
    if (inner && is_weight(b, in[1], rows, columns))
        return ag_reduce(AG_SUM, ag_mul(a, ag_narrowed(b, rows, 0, 1)), 1, true);
    return NULL;
}

bool ag_is_matrix_times_vector(const ag_vertex *product) {
    ag_type a = product->in[0]->type, b = product->in[1]->type;
    int64_t m = a.shape[a.rank - 2], n = b.shape[b.rank - 1];
    return m * n == product->out->count && (m == 1) != (n == 1);
}

/* The product that computes a term, if nothing else reads it. One with a vector may join a loop. */
static ag_vertex *lone_product(const ag_ref *term) {
    ag_vertex *v = term->buffer->writer;
    bool lone = ag_ref_is_whole(term) && term->buffer->readers == 1;
    return lone && v->op->family == AG_PRODUCT && !ag_is_matrix_times_vector(v) ? v : NULL;
}

void ag_accumulate_products(ag_graph *graph) {
    static const int64_t adding = true;
    for (ag_vertex *v = graph->first; v; v = v->next) {
        if (!v->live || v->op != &ag_binary_ops[AG_RULE_add]) continue;
        ag_vertex *term[] = {lone_product(v->in[0]), lone_product(v->in[1])};
        if (!term[0] || !term[1] || (term[0]->adds && term[1]->adds)) continue;
        /* The sum takes the place of a term, and adds to the other. */
        bool second = !term[1]->adds;
        v->kind = AG_CALL;
        v->op = term[second]->op;
        v->in = term[second]->in;
        v->attr = (ag_ints){&adding, 1};
        v->adds = true;
        v->after = term[!second];
        term[second]->live = false;
    }
    for (ag_vertex *v = graph->last; v; v = v->previous)
        if (v->kind == AG_CALL && v->adds) v->after->out = v->out;
}
