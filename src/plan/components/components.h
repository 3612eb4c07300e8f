/* Many small items, such as points or 3 x 3 matrices, are taken apart into their components. Each
 * component becomes a tensor of its own, with one element for each item.
 *
 * With p of shape [n, 3], the squared distances sum(square(p[i] - p[j])) are a loop over [n, n, 3]
 * that moves three elements at a time. Split, they are dx^2 + dy^2 + dz^2, a loop over [n, n] with
 * long rows, which the ops after the sum can join too. In the same way a broadcast, a slice or a
 * transpose within the items costs nothing, and their products and factorisations are arithmetic.
 *
 * Ops that read each other's items form a region, which is split as a whole or not at all. Each
 * result is replaced by a stack of its components. The region reads the components, so the stack is
 * dropped unless something else needs it.
 *
 * items.c sees tensors as items, choose.c finds the regions that gain, and split.c rewrites them,
 * with matrices.c for the factorisations. */
#ifndef AG_PLAN_COMPONENTS_COMPONENTS_H
#define AG_PLAN_COMPONENTS_COMPONENTS_H

#include "plan/rewrite/blocks.h"

#define AG_MOST_COMPONENTS AG_MOST_BLOCKS
/* Of a matrix that is factored, and of a line whose product is taken. */
#define AG_LONGEST_FACTORED_SIDE 4

/* A vertex whose operands all have the items on the same first axes. */
typedef struct {
    enum { AG_BY_ELEMENT, AG_REDUCING, AG_ASSEMBLING, AG_MULTIPLYING, AG_FACTORING } job;
    /* One for each input, or NULL if that is not read. The two of a matrix product are broadcast to
     * [..., m, n, k]. */
    const ag_ref **operand;
    /* Where each element of an operand ends up in the result. A factorisation has none, an assembly
     * one for each operand, and the others one in all. */
    const ag_ref **target;
    int64_t items; /* their number, if the vertex is to be split; else 0 */
} ag_itemised;

/* False if the vertex cannot be split, whatever its items, or if there is no memory. */
bool ag_itemise(ag_graph *graph, const ag_vertex *v, ag_itemised *itemised);

/* Whether the vertex can be split with so many items. */
bool ag_has_items(const ag_vertex *v, const ag_itemised *itemised, int64_t items);

/* A view with room for its own sizes and strides. */
typedef struct {
    ag_ref ref;
    int64_t shape[AG_RANK_CAPACITY], stride[AG_RANK_CAPACITY];
} ag_component;

/* Component j, in row-major order, of each item of `x`. Its last axis has size 1. */
void ag_component_view(const ag_ref *x, int64_t items, int64_t j, ag_component *component);

static inline int64_t ag_offset_of_component(const ag_ref *x, int64_t j) {
    return x->offset + ag_item_offset(&(ag_array){.type = x->type, x->stride}, x->type.rank, j);
}

/* Whether a view reads only one component of a buffer whose items have `width`. If so, it becomes a
 * view of that component, laid out densely, and `*j` is its number. */
bool ag_within_component(ag_component *view, int64_t width, int64_t *j);

/* Gives the first result of each vertex that is to be split its ag_itemised as a note. Returns
 * whether there are any. */
bool ag_choose_items(ag_graph *graph);

/* Elementwise ops on components of one type. All pass NULL on. */
typedef struct {
    ag_graph *graph;
    ag_type type;
} ag_arithmetic;

/* The product of up to AG_LONGEST_FACTORED_SIDE factors, which it reorders so that no partial
 * product leaves the range unless the whole does. */
const ag_ref *ag_product_in_range(const ag_arithmetic *on, const ag_ref **factor, int count);

/* Sets the components of a factorisation's result from those of each operand. */
void ag_factor_components(const ag_arithmetic *on, const ag_vertex *v,
                          const ag_ref *(*operand)[AG_MOST_COMPONENTS], const ag_ref **result);

#endif
