/* Rewrites of matrix products. Seeds of derivatives cause most of those that need less work than
 * their shapes say: they are often the same along an axis. */
#include "backend/interpret/loop.h"
#include "ops/elementwise.h"
#include "ops/matrices.h"
#include "plan/rewrite/rules.h"

/* A product joins a loop only if there are enough rows to cut into tiles. */
#define FEWEST_MATRIX_ROWS 64

static bool is_uniform_along(const ag_ref *x, int axis) { return x->stride[axis] == 0; }

/* Whether an operand is one constant number for each matrix of the batch. */
static bool is_weight(const ag_ref *x, int inner, int outer) {
    return x->buffer->origin == AG_FROM_CONSTANT && x->type.shape[outer] == 1 &&
           is_uniform_along(x, inner);
}

static const ag_ref *first_along(ag_graph *graph, const ag_ref *x, int axis) {
    return ag_graph_narrow(graph, x, axis, 0, 1);
}

/* The weight stays inside the sum, which could otherwise overflow, or hide a zero from inf. */
static const ag_ref *weighted_sum(ag_graph *graph, const ag_ref *weight, const ag_ref *x, int axis,
                                  ag_type type) {
    int64_t shape[AG_RANK_CAPACITY];
    for (int d = 0; d < type.rank; d++) shape[d] = d == axis ? x->type.shape[d] : type.shape[d];
    const ag_ref *terms =
        ag_graph_binary(graph, AG_RULE_mul, weight, x, (ag_type){type.dtype, type.rank, shape});
    return ag_graph_reduce(graph, AG_SUM, terms, 1U << (type.rank - 1 - axis), type);
}

/* A loop would broadcast along two short axes, three times slower than the product in lanes. */
static bool are_many_short_outer_products(ag_type type) {
    int64_t m = type.shape[type.rank - 2], n = type.shape[type.rank - 1];
    return type.rank == 3 && type.shape[0] >= 1024 && ag_is_real_float(type.dtype) &&
           ag_min64(m, n) >= 4 && ag_max64(m, n) <= 7;
}

const ag_ref *ag_graph_product(ag_graph *graph, const ag_op *op, const ag_ref *a, const ag_ref *b) {
    if (!a || !b) return NULL;
    int64_t shape[AG_RANK_CAPACITY];
    ag_type type = ag_product_type(a->type, b->type, shape);
    int rows = type.rank - 2, columns = type.rank - 1;
    /* A sum of one term is never -0. */
    if (a->type.shape[columns] == 1 && !are_many_short_outer_products(type))
        return ag_graph_binary(graph, AG_RULE_add, ag_graph_binary(graph, AG_RULE_mul, a, b, type),
                               ag_graph_number(graph, type, 0), type);
    for (int d = 0; d <= columns; d++) {
        bool from_a = d != columns, from_b = d != rows;
        if (shape[d] == 1 || (from_a && !is_uniform_along(a, d)) ||
            (from_b && !is_uniform_along(b, d)))
            continue;
        const ag_ref *once = ag_graph_product(graph, op, from_a ? first_along(graph, a, d) : a,
                                              from_b ? first_along(graph, b, d) : b);
        return ag_graph_broadcast(graph, once, type);
    }
    if (is_weight(a, columns, rows))
        return weighted_sum(graph, first_along(graph, a, columns), b, rows, type);
    if (is_weight(b, rows, columns))
        return weighted_sum(graph, first_along(graph, b, rows), a, columns, type);
    ag_vertex model = {.kind = AG_CALL, .op = op, .in = (const ag_ref *[]){a, b}, .inputs = 2};
    return ag_graph_value(graph, model, type);
}

/* Whether a product is of one matrix and one vector, on either side. */
static bool is_matrix_times_vector(const ag_vertex *product) {
    ag_type a = product->in[0]->type, b = product->in[1]->type;
    int64_t m = a.shape[a.rank - 2], n = b.shape[b.rank - 1];
    return m * n == product->out->count && (m == 1) != (n == 1);
}

/* The product that computes a term, if nothing else reads it. One with a vector may join a loop. */
static ag_vertex *lone_product(const ag_ref *term) {
    ag_vertex *v = term->buffer->writer;
    bool lone = ag_ref_is_whole(term) && term->buffer->readers == 1 && v->kind == AG_CALL;
    return lone && v->op->family == AG_PRODUCT && !is_matrix_times_vector(v) ? v : NULL;
}

bool ag_accumulate_product(ag_graph *graph, ag_vertex *v) {
    if (v->op != &ag_binary_ops[AG_RULE_add]) return false;
    ag_vertex *term[] = {lone_product(v->in[0]), lone_product(v->in[1])};
    if (!term[0] || !term[1] || (term[0]->after && term[1]->after)) return false;
    /* One product is done again in the place of the sum, and adds to the other's buffer. */
    int moved = !term[1]->after;
    ag_vertex adding = *term[moved];
    adding.attr = AG_INTS(AG_PRODUCT_ADDS);
    ag_buffer *total = term[!moved]->out;
    total->readers = v->out->readers;
    return ag_graph_write(graph, adding, total) && ag_replace(v->out, total->whole);
}

const ag_ref *ag_graph_matrix(ag_graph *graph, const ag_ref *x, bool transposed) {
    int rows = x->type.rank - 2 + transposed, columns = x->type.rank - 1 - transposed;
    ag_type type = {x->type.dtype, 2, (int64_t[]){x->type.shape[rows], x->type.shape[columns]}};
    return ag_graph_ref(graph, x->buffer, type, (int64_t[]){x->stride[rows], x->stride[columns]},
                        x->offset);
}

bool ag_product_in_loop(ag_graph *graph, ag_vertex *v) {
    ag_type result = v->out->type;
    if (v->op->family != AG_PRODUCT || !ag_is_real_float(result.dtype) ||
        !is_matrix_times_vector(v))
        return false;
    int64_t n = result.shape[result.rank - 1];
    /* With the vector on the right, the result has an element for each row of `a`. */
    const ag_ref *a = ag_graph_matrix(graph, v->in[n > 1], n > 1),
                 *x = ag_graph_matrix(graph, v->in[n == 1], n > 1);
    if (!a || !x) return false;
    bool weighted = a->stride[1] != 1;
    if (weighted) a = ag_graph_matrix(graph, a, true);
    if (!a || a->stride[1] != 1 || (!weighted && x->stride[0] != 1)) return false;
    int64_t rows = a->type.shape[0], columns = a->type.shape[1];
    if (rows < FEWEST_MATRIX_ROWS || rows < columns || columns > AG_MOST_COLUMNS) return false;
    ag_vertex model = {.kind = weighted ? AG_WEIGHTED_ROWS : AG_ROW_PRODUCTS,
                       .op = v->op,
                       .in = (const ag_ref *[]){a, x},
                       .inputs = 2};
    return ag_replace(v->out, ag_graph_value(graph, model, result));
}
