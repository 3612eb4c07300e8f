/* Rewrites each chosen vertex as ops on components. */
#include "ops/elementwise.h"
#include "ops/reduce_ops.h"
#include "plan/components/components.h"
#include "plan/rewrite/rules.h"

typedef struct {
    ag_arithmetic on; /* has the type of a component of the result, before any reduction */
    ag_vertex *vertex;
    ag_itemised itemised;
} splitter;

/* The note of a stack that this pass has made. */
static char is_stack;

/* A strided view that is read many times over is first copied to contiguous memory. */
static const ag_ref *packed(ag_graph *graph, const ag_ref *x) {
    if (!x) return NULL;
    int64_t shape[AG_RANK_CAPACITY], innermost = 0;
    for (int d = 0; d < x->type.rank; d++) {
        shape[d] = x->stride[d] ? x->type.shape[d] : 1;
        if (x->type.shape[d] > 1) innermost = x->stride[d];
    }
    ag_type distinct = {x->type.dtype, x->type.rank, shape};
    if (innermost == 0 || innermost == 1 || ag_same_shape(distinct, x->type)) return x;
    return ag_graph_broadcast(graph, ag_graph_copy(graph, ag_graph_broadcast(graph, x, distinct)),
                              x->type);
}

/* A component of a constant that is the same for all items is a number, which simplifies. */
static const ag_ref *as_number(ag_graph *graph, const ag_ref *x) {
    for (int d = 0; d < x->type.rank; d++)
        if (x->stride[d]) return NULL;
    if (!x->buffer->memory) return NULL;
    char *element = (char *)x->buffer->data + x->offset * ag_dtype_size(x->type.dtype);
    return ag_graph_constant(
        graph, &(ag_tensor){.array = {.type = x->type, x->stride, element}, .count = 1});
}

static const ag_ref *component_of(const splitter *s, int k, int64_t j) {
    ag_graph *graph = s->on.graph;
    ag_component view;
    ag_component_view(s->itemised.operand[k], s->itemised.items, j, &view);
    const ag_vertex *stack = view.ref.buffer->note == &is_stack ? view.ref.buffer->writer : NULL;
    const ag_ref *x = as_number(graph, &view.ref);
    int64_t part;
    if (stack && ag_within_component(&view, stack->inputs, &part)) {
        x = ag_compose_views(graph, &view.ref, stack->in[part]);
        if (!x) ag_component_view(s->itemised.operand[k], s->itemised.items, j, &view);
    }
    if (!x) x = ag_graph_ref(graph, view.ref.buffer, view.ref.type, view.stride, view.ref.offset);
    return packed(graph, x);
}

static int64_t width_of(const splitter *s, int k) {
    const ag_ref *x = s->itemised.operand[k];
    return x ? ag_elements(x->type) / s->itemised.items : 0;
}

/* Replaces a result by the stack of its components. */
static bool stack(ag_graph *graph, const ag_ref **component, int count, ag_buffer *result) {
    if (graph->ctx->status || !component[0]) return false;
    if (count == 1)
        return ag_replace(result, ag_ref_is_whole(*component) ? *component
                                                              : ag_graph_copy(graph, *component));
    ag_block block[AG_MOST_COMPONENTS];
    ag_type type = component[0]->type;
    ag_box all = ag_box_of(type);
    for (int k = 0; k < count; k++) {
        all.end[type.rank - 1] = k + 1;
        block[k] = (ag_block){component[k], all};
        block[k].box.start[type.rank - 1] = k;
    }
    int64_t shape[AG_RANK_CAPACITY];
    const ag_ref *whole =
        ag_graph_assemble(graph, block, count, true, ag_box_type(&all, type, shape));
    if (whole) whole->buffer->note = &is_stack;
    return ag_replace(result, whole);
}

static bool split_map(const splitter *s) {
    ag_graph *graph = s->on.graph;
    const ag_vertex *v = s->vertex;
    const ag_ref *result[AG_COMPILED_ORDER + 1][AG_MOST_COMPONENTS] = {0};
    int width = (int)width_of(s, 0);
    for (int j = 0; j < width; j++) {
        const ag_ref *in[AG_MOST_MAP_INPUTS] = {0};
        for (int k = 0; k < v->inputs; k++) in[k] = component_of(s, k, j);
        const ag_vertex *jet = v->outputs > 1 ? ag_graph_map_again(graph, v, in) : NULL;
        for (int k = 0; jet && k < v->outputs; k++) result[k][j] = jet->out[k].whole;
        if (v->outputs == 1)
            result[0][j] =
                ag_is_copy(v) ? in[0] : ag_graph_map(graph, v->op, in, v->inputs, s->on.type);
    }
    for (int k = 0; k < v->outputs; k++)
        if (v->out[k].live) stack(graph, result[k], width, &v->out[k]);
    return true;
}

/* The axes of the items that a reduction runs across. */
static uint32_t reduced_items(const splitter *s) {
    ag_component target;
    ag_component_view(s->itemised.target[0], s->itemised.items, 0, &target);
    uint32_t mask = 0;
    for (int d = 0, rank = target.ref.type.rank; d < rank; d++)
        if (target.shape[d] > 1 && !target.stride[d]) mask |= 1U << (rank - 1 - d);
    return mask;
}

static const ag_ref *term_of(const splitter *s, int64_t j) {
    const ag_ref *x = component_of(s, 0, j);
    return s->itemised.job == AG_MULTIPLYING
               ? ag_graph_binary(s->on.graph, AG_RULE_mul, x, component_of(s, 1, j), s->on.type)
               : x;
}

/* Of a matrix product too, which is a sum of its terms. */
static bool split_reduction(const splitter *s) {
    ag_graph *graph = s->on.graph;
    ag_reduction how = s->itemised.job == AG_MULTIPLYING ? AG_SUM : s->vertex->op->rule;
    const ag_ref *target = s->itemised.target[0], *result[AG_MOST_COMPONENTS] = {0};
    int64_t terms = width_of(s, 0);
    int width = (int)ag_offset_of_component(target, terms - 1) + 1;
    for (int r = 0; r < width; r++) {
        const ag_ref *factor[AG_LONGEST_FACTORED_SIDE], *total = NULL;
        int count = 0;
        for (int64_t j = 0; j < terms; j++) {
            if (ag_offset_of_component(target, j) != r) continue;
            const ag_ref *term = term_of(s, j);
            if (how == AG_PROD)
                factor[count++] = term;
            else
                total = total ? ag_graph_combine(graph, how, total, term) : term;
        }
        result[r] = how == AG_PROD ? ag_product_in_range(&s->on, factor, count)
                                   : ag_graph_reduce_keeping(graph, how, total, reduced_items(s));
    }
    return stack(graph, result, width, s->vertex->out);
}

static bool split_assembly(const splitter *s) {
    ag_graph *graph = s->on.graph;
    const ag_ref *result[AG_MOST_COMPONENTS] = {0};
    int width = (int)(s->vertex->out->count / s->itemised.items);
    for (int k = 0; k < s->vertex->inputs; k++)
        for (int64_t j = 0; j < width_of(s, k); j++) {
            const ag_ref **total = &result[ag_offset_of_component(s->itemised.target[k], j)];
            const ag_ref *part = component_of(s, k, j);
            *total = *total ? ag_graph_combine(graph, AG_SUM, *total, part) : part;
        }
    for (int j = 0; j < width; j++)
        if (!result[j]) result[j] = ag_graph_number(graph, s->on.type, 0);
    return stack(graph, result, width, s->vertex->out);
}

static bool split_factorisation(const splitter *s) {
    const ag_ref *operand[AG_MOST_MAP_INPUTS][AG_MOST_COMPONENTS], *result[AG_MOST_COMPONENTS];
    assert(s->vertex->inputs <= AG_MOST_MAP_INPUTS);
    for (int k = 0; k < s->vertex->inputs; k++)
        for (int64_t j = 0; j < width_of(s, k); j++) operand[k][j] = component_of(s, k, j);
    ag_factor_components(&s->on, s->vertex, operand, result);
    return stack(s->on.graph, result, (int)(s->vertex->out->count / s->itemised.items),
                 s->vertex->out);
}

static bool split(ag_graph *graph, ag_vertex *v) {
    const ag_itemised *chosen = v->out->note;
    splitter s = {.on.graph = graph, .vertex = v};
    /* The inputs have been rewritten since the choice. */
    if (!chosen || !ag_itemise(graph, v, &s.itemised)) return false;
    s.itemised.items = chosen->items;
    int k = 0;
    while (!s.itemised.operand[k]) k++;
    ag_component first;
    ag_component_view(s.itemised.operand[k], chosen->items, 0, &first);
    s.on.type = ag_retyped(first.ref.type, v->out->type.dtype);
    switch (s.itemised.job) {
    case AG_BY_ELEMENT: return split_map(&s);
    case AG_ASSEMBLING: return split_assembly(&s);
    case AG_FACTORING: return split_factorisation(&s);
    default: return split_reduction(&s);
    }
}

bool ag_split_into_components(ag_graph *graph) {
    if (ag_choose_items(graph)) ag_rewrite(graph, split);
    for (ag_vertex *v = graph->first; v; v = v->next)
        for (int k = 0; k < v->outputs; k++) v->out[k].note = NULL;
    return !graph->ctx->status;
}
