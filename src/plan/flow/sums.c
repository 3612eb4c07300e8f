/* Implements sums.h. A sparse term is a tree of linear ops over small leaves, and the sum over the
 * steps passes through those ops. A leaf may also be a thin product, such as the gradient of a
 * recurrent network's weights: the sum of those is one product of the stacked factors. `collect`
 * and `total` walk the same tree. */
#include "plan/flow/sums.h"

#include "ops/elementwise.h"
#include "ops/matrices.h"
#include "ops/view_ops.h"
#include "plan/flow/graft.h"
#include "plan/rewrite/pass.h"

/* A smaller tensor is cheap to add in each step. */
#define LEAST_ELEMENTS 64
/* A term is sparse if it has this many times the elements of its leaves. */
#define SPARSITY 8
#define MOST_NODES 1024
/* A smaller product is done in each step about as fast. */
#define LEAST_PRODUCT 1024

static bool is_binary(const ag_vertex *v, ag_binary_rule rule) {
    return v->op == &ag_binary_ops[rule];
}

static ag_running_sum running_sum(const ag_graph *step, int k, const int *reads) {
    const ag_ref *state = step->input[k], *next = step->result[k];
    const ag_vertex *v = next->buffer->writer;
    if (state && v && reads[k] == 1 && next->buffer->readers == 1 && ag_ref_is_whole(next) &&
        ag_is_floating(state->type.dtype)) {
        if (is_binary(v, AG_RULE_sub) && ag_same_ref(v->in[0], state))
            return (ag_running_sum){v->in[1], true};
        for (int side = 0; side < 2 && is_binary(v, AG_RULE_add); side++)
            if (ag_same_ref(v->in[side], state)) return (ag_running_sum){v->in[!side], false};
    }
    return (ag_running_sum){NULL, false};
}

ag_running_sum *ag_find_running_sums(ag_ctx *ctx, const ag_flow *loop) {
    const ag_graph *step = loop->graph[0];
    int *reads = ag_scratch(ctx, sizeof *reads * (size_t)step->buffers);
    ag_running_sum *sum = ag_scratch(ctx, sizeof *sum * (size_t)loop->layout.carried);
    if (!reads || !sum) return NULL;
    for (const ag_vertex *v = step->first; v; v = v->next)
        for (int k = 0; k < v->inputs; k++) reads[v->in[k]->buffer->number]++;
    for (int k = 0; k < step->results; k++) reads[step->result[k]->buffer->number]++;
    for (int k = 0; k < loop->layout.carried; k++) sum[k] = running_sum(step, k, reads);
    return sum;
}

static bool is_zero(const ag_ref *x) {
    static const char zero[16];
    return !ag_elements(x->type) ||
           (x->buffer->origin == AG_FROM_CONSTANT && !x->buffer->memory &&
            memcmp(x->buffer->data, zero, (size_t)ag_dtype_size(x->type.dtype)) == 0);
}

/* The linear op that gives a large `x`, or NULL for a leaf. */
static const ag_vertex *linear_writer(const ag_ref *x) {
    const ag_vertex *v = x->buffer->writer;
    if (!v || ag_elements(x->type) < LEAST_ELEMENTS) return NULL;
    bool linear = is_binary(v, AG_RULE_add) || is_binary(v, AG_RULE_sub) ||
                  v->op == &ag_unary_ops[AG_RULE_neg][0] || v->kind == AG_ASSEMBLE ||
                  v->op->family == AG_SCATTER ||
                  (v->op == &ag_cast_op &&
                   ag_wide_dtype(v->in[0]->type.dtype) == ag_wide_dtype(x->type.dtype));
    return linear ? v : NULL;
}

/* A product of [k, m] transposed and [k, n], whose factors are smaller than itself. */
typedef struct {
    const ag_ref *left, *right;
} thin_product;

/* Both factors are NULL unless `x` views such a product. With k = 1 that has become a mul. */
static thin_product factors_of(ag_graph *graph, const ag_ref *x) {
    const ag_vertex *v = x->buffer->writer;
    ag_type type = x->buffer->type;
    bool outer = v && is_binary(v, AG_RULE_mul);
    if (!v || (!outer && v->op->family != AG_PRODUCT) || type.rank < 2 || x->buffer->readers > 1 ||
        x->buffer->count < LEAST_PRODUCT || ag_product(type.shape, type.rank - 2) != 1)
        return (thin_product){0};
    int swapped = outer && v->in[0]->stride[type.rank - 1];
    const ag_ref *left = ag_graph_matrix(graph, v->in[swapped], true);
    const ag_ref *right = ag_graph_matrix(graph, v->in[!swapped], false);
    if (!left || !right || (outer && (left->stride[0] || right->stride[0])))
        return (thin_product){0};
    if (outer)
        left = ag_graph_narrow(graph, left, 0, 0, 1),
        right = ag_graph_narrow(graph, right, 0, 0, 1);
    bool thin = left && right && ag_elements(left->type) &&
                ag_elements(left->type) + ag_elements(right->type) <= x->buffer->count;
    return thin ? (thin_product){left, right} : (thin_product){0};
}

/* The place of a leaf among those that the loop stacks, or their number. */
static int32_t place_of(const ag_flow_edit *edit, const ag_ref *leaf) {
    int32_t k = 0;
    while (k < edit->shown.count && !ag_same_ref(edit->shown.at[k], leaf)) k++;
    return k;
}

typedef struct {
    ag_flow_edit *edit;
    int64_t spare_elements, spare_nodes, bytes; /* the last of one step's leaves */
} collector;

static bool stack(collector *c, const ag_ref *leaf) {
    ag_arena_user memory = {c->edit->outer->ctx, &c->edit->outer->arena};
    if (place_of(c->edit, leaf) < c->edit->shown.count) return true;
    c->bytes += ag_bytes_of(leaf->type);
    return AG_APPEND(ag_arena_allocator(&memory), c->edit->shown, leaf);
}

static bool show(collector *c, const ag_ref *leaf) {
    return (c->spare_elements -= ag_elements(leaf->type)) >= 0 && ag_elements(leaf->type) &&
           leaf->type.rank + 1 < AG_RANK_CAPACITY && stack(c, leaf);
}

/* Has the loop stack the leaves of `x`. False if they are too many. */
static bool collect(collector *c, const ag_ref *x) {
    if (is_zero(x)) return true;
    const ag_vertex *v = linear_writer(x);
    thin_product product = factors_of(c->edit->outer, x);
    if (product.left) return stack(c, product.left) && stack(c, product.right);
    if (!v) return show(c, x);
    bool sparse = c->spare_nodes-- > 0;
    for (int k = 0; sparse && k < v->inputs; k++)
        sparse = k && v->op->family == AG_SCATTER ? show(c, v->in[k]) : collect(c, v->in[k]);
    return sparse;
}

static bool collect_if_sparse(ag_flow_edit *edit, const ag_ref *term) {
    int32_t before = edit->shown.count;
    collector c = {edit, ag_elements(term->type) / SPARSITY, MOST_NODES, 0};
    double affordable = (double)ag_max64(AG_LOOP_MEMORY, 4 * ag_bytes_of(term->type));
    bool sparse = (linear_writer(term) || factors_of(edit->outer, term).left) &&
                  collect(&c, term) &&
                  (double)c.bytes * (double)edit->flow->layout.steps <= affordable;
    if (!sparse) edit->shown.count = before;
    return sparse;
}

typedef struct {
    const ag_flow_edit *edit;
    const ag_buffer *stacked; /* the first leaf */
} adder;

/* A stacked leaf as this type, with zeros in the rows of steps that have not run. */
static const ag_ref *stacked(const adder *a, const ag_ref *leaf, ag_dtype dtype) {
    ag_graph *graph = a->edit->outer;
    const ag_ref *rows = a->stacked[place_of(a->edit, leaf)].whole;
    ag_type type = rows->type;
    if (a->edit->flow->layout.ending == AG_COUNTED_STEPS) {
        const ag_tensor *iota = ag_iota(graph->ctx, type.shape[0], type.rank - 1);
        if (!iota) return NULL;
        const ag_ref *count = a->edit->call->in[a->edit->call->inputs - 1];
        const ag_ref *left =
            ag_graph_binary(graph, AG_RULE_sub, count, ag_graph_constant(graph, iota), iota->type);
        left = ag_graph_binary(graph, AG_RULE_maximum, left, ag_graph_number(graph, iota->type, 0),
                               iota->type);
        const ag_ref *in[] = {
            ag_graph_map(graph, &ag_cast_op, &left, 1, ag_retyped(iota->type, AG_BOOL)), rows,
            ag_graph_number(graph, type, 0)};
        rows = ag_graph_map(graph, &ag_where_op, in, 3, type);
    }
    return dtype == type.dtype
               ? rows
               : ag_graph_map(graph, &ag_cast_op, &rows, 1, ag_retyped(type, dtype));
}

/* The slices of `rows`, joined along their axis `axis`. */
static const ag_ref *joined(ag_graph *graph, const ag_ref *rows, int axis) {
    if (!rows) return NULL;
    int64_t shape[AG_RANK_CAPACITY] = {0}, stride[AG_RANK_CAPACITY];
    ag_type type = {rows->type.dtype, rows->type.rank, shape};
    for (int d = 0; d < type.rank; d++) {
        int from = d == axis ? 0 : d + (d < axis);
        shape[d] = rows->type.shape[from];
        stride[d] = rows->stride[from];
    }
    const ag_ref *dense =
        ag_graph_copy(graph, ag_graph_ref(graph, rows->buffer, type, stride, rows->offset));
    type.rank--;
    for (int d = 0; d < type.rank; d++)
        shape[d] = rows->type.shape[d + 1] * (d == axis ? rows->type.shape[0] : 1);
    ag_row_major_strides(type, stride);
    return dense ? ag_graph_ref(graph, dense->buffer, type, stride, 0) : NULL;
}

/* The sum of a thin product over all steps. */
static const ag_ref *total_product(const adder *a, thin_product product, ag_dtype dtype) {
    ag_graph *graph = a->edit->outer;
    ag_dtype own = product.left->type.dtype;
    const ag_ref *left = joined(graph, stacked(a, product.left, own), 0);
    const ag_ref *right = joined(graph, stacked(a, product.right, own), 0);
    const ag_ref *sum =
        left ? ag_graph_product(graph, &ag_matmul_op, ag_graph_matrix(graph, left, true), right)
             : NULL;
    if (sum && dtype != own)
        sum = ag_graph_map(graph, &ag_cast_op, &sum, 1, ag_retyped(sum->type, dtype));
    return ag_graph_copy(graph, sum);
}

/* The sum of `x` over all steps, in the outer graph. */
static const ag_ref *total(const adder *a, const ag_ref *x, ag_dtype dtype) {
    ag_graph *graph = a->edit->outer;
    ag_type type = ag_retyped(x->type, dtype);
    if (is_zero(x)) return ag_graph_number(graph, type, 0);
    const ag_vertex *v = linear_writer(x);
    thin_product product = factors_of(graph, x);
    if (graph->ctx->status) return NULL;
    if (product.left) {
        const ag_ref *sum = total_product(a, product, dtype);
        return sum ? ag_graph_ref(graph, sum->buffer, type, x->stride, x->offset) : NULL;
    }
    if (!v) {
        const ag_ref *rows = stacked(a, x, dtype);
        if (a->edit->flow->layout.steps == 1 && rows)
            return ag_graph_ref(graph, rows->buffer, type, rows->stride + 1, rows->offset);
        return ag_graph_reduce(graph, AG_SUM, rows, 1U << type.rank, type);
    }
    AG_TEMPORARY(graph->ctx, const ag_ref *, in, v->inputs);
    for (int k = 0; in && k < v->inputs; k++)
        in[k] = k && v->op->family == AG_SCATTER
                    ? joined(graph, stacked(a, v->in[k], k == 1 ? AG_I64 : dtype),
                             v->out->type.rank + (int)v->attr.at[0])
                    : total(a, v->in[k], dtype);
    const ag_ref *whole =
        ag_graph_value(graph, ag_model_for(graph, v, in), ag_retyped(v->out->type, dtype));
    return whole ? ag_graph_ref(graph, whole->buffer, type, x->stride, x->offset) : NULL;
}

bool ag_rebuild_without_sparse_sums(ag_flow_edit *edit) {
    ag_running_sum *sum = ag_find_running_sums(edit->outer->ctx, edit->flow);
    ag_scan_layout layout = edit->flow->layout;
    for (int k = 0; sum && k < layout.carried; k++) {
        bool moves = sum[k].term && edit->wanted[k] && layout.ending != AG_WHILE_TRUE &&
                     collect_if_sparse(edit, sum[k].term);
        if (moves)
            edit->wanted[k] = false;
        else
            sum[k].term = NULL;
    }
    const ag_vertex *loop = sum ? ag_rebuild_flow(edit) : NULL;
    if (!loop) return false;
    adder a = {edit, loop->out + loop->outputs - edit->shown.count};
    for (int k = 0; k < layout.carried; k++) {
        ag_buffer *last = &edit->call->out[k];
        if (!sum[k].term) continue;
        const ag_ref *terms = total(&a, sum[k].term, last->type.dtype);
        ag_replace(last, ag_graph_binary(edit->outer, sum[k].subtracts ? AG_RULE_sub : AG_RULE_add,
                                         edit->call->in[k], terms, last->type));
    }
    return !edit->outer->ctx->status;
}
