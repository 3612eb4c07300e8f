/* Implements packing.h. */
#include "plan/packing.h"

#include "kernels/linalg/gemm.h"
#include "ops/matrices.h"
#include "plan/pipeline/pipeline.h"

/* A smaller matrix is packed in less time than a step takes to start. */
#define LEAST_BYTES 2048
/* The panels of a larger one would leave the cache before they are read. */
#define MOST_BYTES (1 << 20)

static bool sums_over_slabs(const ag_group *group) {
    return group->pipeline && group->split->touch[2].role == AG_TOTALS;
}

static ag_matrix layout_of(const ag_ref *x) {
    return ag_first_matrix(&(ag_array){.type = x->type, .stride = x->stride});
}

static bool packs_one_matrix(const ag_group *group) {
    const ag_vertex *v = group->vertex[0];
    if (group->space.count || v->op->family != AG_PRODUCT || sums_over_slabs(group)) return false;
    ag_type right = v->in[1]->type;
    int64_t k = right.shape[right.rank - 2], n = right.shape[right.rank - 1];
    int64_t bytes = ag_bytes_of(right);
    if (ag_elements(right) != k * n || bytes < LEAST_BYTES || bytes > MOST_BYTES) return false;
    ag_gemm product = {v->out->count / n, n, k, layout_of(v->in[0]), layout_of(v->in[1]),
                       .c_stride = n};
    return ag_gemm_packs(right.dtype, &product);
}

/* The vertex that packs a product's operand. Equal operands share it, whatever their rank. */
static ag_vertex *packer_of(ag_graph *graph, const ag_vertex *product) {
    const ag_ref *x = product->in[1];
    int rows = x->type.rank - 2;
    ag_type type = {x->type.dtype, 2, x->type.shape + rows};
    const ag_ref *matrix = ag_graph_ref(graph, x->buffer, type, x->stride + rows, x->offset);
    type.shape = (int64_t[]){type.shape[0], ag_packed_columns(type.dtype, type.shape[1])};
    ag_vertex model = {
        .kind = AG_CALL, .op = &ag_pack_op, .in = &matrix, .inputs = 1, .outputs = 1};
    return matrix ? ag_graph_share(graph, &model, &type) : NULL;
}

/* The packed form of `x`. It keeps the shape; its strides only have to stay in the buffer. */
static const ag_ref *in_panels(ag_graph *graph, const ag_ref *x, ag_buffer *panels) {
    int64_t stride[AG_RANK_CAPACITY];
    ag_row_major_strides(x->type, stride);
    return ag_graph_ref(graph, panels, x->type, stride, 0);
}

/* Whether a loop can pack `x` once for all its steps. Unrolled code takes over the workspace, so no
 * panels would last from one step whose guard fails to the next. */
static bool packs_once(const ag_graph *graph, const ag_buffer *x) {
    return graph->first_parameter && !graph->unrolled && x->origin != AG_COMPUTED &&
           (x->origin == AG_FROM_CONSTANT || x->number >= graph->first_parameter);
}

/* Gives the packer a group before the product's, and before that one's pipeline. */
static bool add_step(ag_graph *graph, ag_vertex *packer, ag_group *reader, ag_group *first) {
    ag_group *group = packer->group = ag_graph_take(graph, sizeof *group);
    ag_vertex **vertex = ag_graph_take(graph, sizeof *vertex);
    if (!group || !vertex) return false;
    *vertex = packer;
    bool once = packs_once(graph, packer->in[0]->buffer);
    *group = (ag_group){.in_prologue = once, .vertex = vertex, .vertices = 1};
    while (once && first->previous) first = first->previous;
    ag_move_group_before(group, once ? first : reader->pipeline ? reader->pipeline->first : reader);
    return true;
}

static void read_panels(ag_graph *graph, ag_group *group, ag_buffer *panels) {
    ag_vertex *v = group->vertex[0];
    int64_t flags = AG_PRODUCT_PACKED | (v->attr.count ? v->attr.at[0] : 0);
    v->attr = (ag_ints){ag_arena_words(graph->ctx, &graph->arena, &flags, 1), 1};
    v->in[1] = in_panels(graph, v->in[1], panels);
    panels->live = true;
    if (!group->pipeline) return;
    ag_touch *touch = &group->split->touch[1];
    touch->view = in_panels(graph, touch->view, touch->buffer = panels);
}

ag_group *ag_share_packed_operands(ag_graph *graph, ag_group *groups) {
    const ag_group *product = groups;
    while (product && !packs_one_matrix(product)) product = product->next;
    if (!product) return groups;
    /* The list of vertices is made anew at the end, without the packers that get no step. */
    ag_graph_begin_pass(graph);
    for (const ag_group *group = product; group; group = group->next) {
        const ag_vertex *packer =
            packs_one_matrix(group) ? packer_of(graph, group->vertex[0]) : NULL;
        if (!packer) continue;
        /* Slabs and the steps of a loop count as several readers. */
        bool repeated = group->pipeline || packs_once(graph, packer->in[0]->buffer);
        packer->out->readers += repeated ? 2 : 1;
    }
    for (ag_group *group = groups; group && !graph->ctx->status; group = group->next) {
        ag_vertex *packer = packs_one_matrix(group) ? packer_of(graph, group->vertex[0]) : NULL;
        if (packer && packer->out->readers > 1 &&
            (packer->group || add_step(graph, packer, group, groups)))
            read_panels(graph, group, packer->out);
    }
    return graph->ctx->status ? NULL : ag_list_in_order(graph, groups);
}
