/* How the tensors of a vertex are seen as items and their components. */
#include "core/view.h"
#include "kernels/linalg/factor.h"
#include "ops/reduce_ops.h"
#include "plan/components/components.h"
#include "plan/groups.h"

/* The terms of a product of two matrices of 4 x 4. */
#define MOST_TERMS 64

/* The last axis on which the items lie, or -1 if they end within no axis. `*within` is how many
 * indices of that axis go to each item. */
static int last_axis_of_items(ag_type type, int64_t items, int64_t *within) {
    int axis = type.rank - 1;
    *within = ag_elements(type) / items;
    if (axis < 0 || ag_elements(type) % items) return -1;
    while (axis > 0 && *within % type.shape[axis] == 0) *within /= type.shape[axis--];
    return type.shape[axis] % *within == 0 && axis + 2 <= AG_RANK_CAPACITY ? axis : -1;
}

void ag_component_view(const ag_ref *x, int64_t items, int64_t j, ag_component *c) {
    int64_t within;
    int last = last_axis_of_items(x->type, items, &within);
    assert(last >= 0);
    for (int d = 0; d <= last; d++) {
        c->shape[d] = x->type.shape[d] / (d == last ? within : 1);
        c->stride[d] = c->shape[d] == 1 ? 0 : x->stride[d] * (d == last ? within : 1);
    }
    c->shape[last + 1] = 1, c->stride[last + 1] = 0;
    c->ref = (ag_ref){
        x->buffer, {x->type.dtype, last + 2, c->shape}, c->stride, ag_offset_of_component(x, j)};
}

bool ag_within_component(ag_component *view, int64_t width, int64_t *j) {
    for (int d = 0; d < view->ref.type.rank; d++)
        if (view->stride[d] % width) return false;
    for (int d = 0; d < view->ref.type.rank; d++) view->stride[d] /= width;
    *j = view->ref.offset % width;
    view->ref.offset /= width;
    return true;
}

/* `x` on the axes [..., m, n, k] of a product's terms, of which it lacks number `absent`. */
static const ag_ref *on_terms(ag_graph *graph, const ag_ref *x, ag_type terms, int absent,
                              bool transposed) {
    int batch = terms.rank - 3;
    int64_t stride[AG_RANK_CAPACITY] = {0};
    for (int d = 0; d < batch; d++) stride[d] = x->stride[d];
    for (int k = 0, own = transposed; k < 3; k++)
        if (k != absent) stride[batch + k] = x->stride[batch + own], own = !own;
    return ag_graph_ref(graph, x->buffer, terms, stride, x->offset);
}

static bool itemise_product(ag_graph *graph, const ag_vertex *v, ag_itemised *x) {
    ag_type out = v->out->type;
    if (out.rank == AG_RANK_CAPACITY) return false;
    int64_t shape[AG_RANK_CAPACITY];
    for (int d = 0; d < out.rank; d++) shape[d] = out.shape[d];
    shape[out.rank] = v->in[0]->type.shape[out.rank - 1];
    ag_type terms = {out.dtype, out.rank + 1, shape};
    x->job = AG_MULTIPLYING;
    x->operand[0] = on_terms(graph, v->in[0], terms, 1, false);
    x->operand[1] = on_terms(graph, v->in[1], terms, 0, true);
    x->target[0] = on_terms(graph, v->out->whole, terms, 2, false);
    return shape[out.rank] > 0;
}

static bool itemise_factorisation(ag_graph *graph, const ag_vertex *v, ag_itemised *x) {
    x->job = AG_FACTORING;
    for (int k = ag_reads_lu(v->op->rule) && v->inputs > 1; k < v->inputs; k++) {
        ag_type type = v->in[k]->type;
        int64_t shape[AG_RANK_CAPACITY];
        for (int d = 0; d < type.rank; d++)
            shape[d] = d < type.rank - 2 ? v->out->type.shape[d] : type.shape[d];
        if (!ag_elements(type) || shape[type.rank - 1] > AG_LONGEST_FACTORED_SIDE) return false;
        x->operand[k] =
            ag_graph_broadcast(graph, v->in[k], (ag_type){type.dtype, type.rank, shape});
    }
    return true;
}

static bool itemise_assembly(ag_graph *graph, const ag_vertex *v, ag_itemised *x) {
    const ag_ref *whole = v->out->whole;
    x->job = AG_ASSEMBLING;
    for (int k = 0, rank = whole->type.rank; k < v->inputs; k++) {
        ag_type part = v->in[k]->type;
        int64_t stride[AG_RANK_CAPACITY];
        if (!ag_elements(part)) continue;
        int64_t offset =
            ag_map_strides(ag_assembly_map(v->attr, rank, k), rank, whole->stride, part, stride);
        x->operand[k] = v->in[k];
        x->target[k] = ag_graph_ref(graph, v->out, part, stride, offset);
    }
    return true;
}

static bool itemise_reduction(ag_graph *graph, const ag_vertex *v, ag_itemised *x) {
    ag_vertex reduction = {.domain = v->in[0]->type, .attr = v->attr};
    int64_t stride[AG_RANK_CAPACITY];
    ag_result_strides(&reduction, stride);
    x->job = AG_REDUCING;
    x->operand[0] = v->in[0];
    x->target[0] = ag_graph_ref(graph, v->out, reduction.domain, stride, 0);
    return true;
}

static bool itemise_map(ag_graph *graph, const ag_vertex *v, ag_itemised *x) {
    (void)graph;
    x->job = AG_BY_ELEMENT;
    for (int k = 0; k < v->inputs; k++) x->operand[k] = v->in[k];
    x->target[0] = v->out->whole;
    return true;
}

bool ag_itemise(ag_graph *graph, const ag_vertex *v, ag_itemised *x) {
    bool real = ag_is_real_float(v->out->type.dtype);
    bool (*itemise)(ag_graph *, const ag_vertex *, ag_itemised *) =
        v->kind == AG_MAP                                             ? itemise_map
        : ag_reduces_in_parts(v) || (real && v->op == &ag_product_op) ? itemise_reduction
        : ag_may_have_blocks(v)                                       ? itemise_assembly
        : real && v->op->family == AG_PRODUCT                         ? itemise_product
        : real && v->op->family == AG_FACTORISATION                   ? itemise_factorisation
                                                                      : NULL;
    if (!itemise || v->required || !v->inputs) return false;
    *x = (ag_itemised){.operand = ag_graph_take(graph, 2 * sizeof *x->operand * (size_t)v->inputs)};
    if (!x->operand) return false;
    x->target = x->operand + v->inputs;
    return itemise(graph, v, x) && !graph->ctx->status;
}

/* Whether each item of an operand goes into the same item of the result. */
static bool stays_in_its_item(const ag_ref *target, int64_t items) {
    int64_t width = target->buffer->count / items, j;
    if (width * items != target->buffer->count || width > AG_MOST_COMPONENTS) return false;
    for (int64_t k = 0; k < ag_elements(target->type) / items; k++)
        if (ag_offset_of_component(target, k) >= width) return false;
    ag_component first;
    ag_component_view(target, items, 0, &first);
    return ag_within_component(&first, width, &j) && ag_ref_is_dense(&first.ref);
}

static bool have_items_alike(const ag_ref *a, const ag_ref *b, int64_t items) {
    ag_component of_a, of_b;
    ag_component_view(a, items, 0, &of_a);
    ag_component_view(b, items, 0, &of_b);
    return ag_same_shape(of_a.ref.type, of_b.ref.type);
}

bool ag_has_items(const ag_vertex *v, const ag_itemised *x, int64_t items) {
    const ag_ref *first = NULL;
    for (int k = 0; k < v->inputs; k++) {
        if (!x->operand[k]) continue;
        ag_type type = x->operand[k]->type;
        int64_t within, most = x->job == AG_MULTIPLYING ? MOST_TERMS : AG_MOST_COMPONENTS;
        if (ag_elements(type) / items > most || last_axis_of_items(type, items, &within) < 0)
            return false;
        if (x->job == AG_FACTORING && ag_product(type.shape, type.rank - 2) != items) return false;
        if (!first) first = x->operand[k];
        if (x->job == AG_ASSEMBLING && !have_items_alike(first, x->operand[k], items)) return false;
        /* A reduction in parts may also run across the items. */
        if (x->target[k] && v->kind != AG_REDUCE && !stays_in_its_item(x->target[k], items))
            return false;
    }
    return first && (v->op != &ag_product_op ||
                     ag_elements(first->type) <= AG_LONGEST_FACTORED_SIDE * v->out->count);
}
