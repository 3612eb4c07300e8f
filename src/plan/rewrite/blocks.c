/* Arithmetic on boxes, and the translation between an assembly's attribute and its blocks. */
#include "plan/rewrite/blocks.h"

#include "core/view.h"
#include "plan/rewrite/rules.h"

#include <math.h>

ag_box ag_box_of(ag_type type) {
    ag_box box = {0};
    for (int d = 0; d < type.rank; d++) box.end[d] = type.shape[d];
    return box;
}

int64_t ag_box_count(const ag_box *box, int rank) {
    int64_t count = 1;
    for (int d = 0; d < rank; d++) count *= box->end[d] - box->start[d];
    return count;
}

void ag_move_box(ag_box *box, const int64_t *by, int rank) {
    for (int d = 0; d < rank; d++) box->start[d] += by[d], box->end[d] += by[d];
}

bool ag_intersect_box(ag_box *box, const ag_box *other, int rank) {
    for (int d = 0; d < rank; d++) {
        box->start[d] = ag_max64(box->start[d], other->start[d]);
        box->end[d] = ag_min64(box->end[d], other->end[d]);
        if (box->start[d] >= box->end[d]) return false;
    }
    return true;
}

ag_type ag_box_type(const ag_box *box, ag_type whole, int64_t *shape) {
    for (int d = 0; d < whole.rank; d++) shape[d] = box->end[d] - box->start[d];
    return (ag_type){whole.dtype, whole.rank, shape};
}

bool ag_find_window(const ag_ref *x, ag_box *window) {
    const ag_ref *whole = x->buffer->whole;
    if (!whole || whole->type.rank != x->type.rank) return false;
    int64_t rest = x->offset;
    for (int d = x->type.rank - 1; d >= 0; rest /= whole->type.shape[d--]) {
        window->start[d] = rest % whole->type.shape[d];
        window->end[d] = window->start[d] + x->type.shape[d];
        if (window->end[d] > whole->type.shape[d] ||
            (x->type.shape[d] > 1 && x->stride[d] != whole->stride[d]))
            return false;
    }
    return true;
}

bool ag_find_bounds(const ag_ref *x, ag_box *bounds) {
    const ag_ref *whole = x->buffer->whole;
    int64_t unit = 1, change[AG_RANK_CAPACITY];
    int own = x->type.rank;
    bool in_order = true;
    for (int d = whole->type.rank - 1; d >= 0; unit *= whole->type.shape[d--]) {
        if (!ag_follow_digit(x, unit, whole->type.shape[d], change, &bounds->start[d],
                             &bounds->end[d])) {
            *bounds = ag_box_of(whole->type);
            return ag_ref_is_whole(x);
        }
        int64_t extent = bounds->end[d] - bounds->start[d];
        if (extent == 1) continue;
        while (own > 0 && x->type.shape[--own] == 1) continue;
        in_order = in_order && x->type.shape[own] == extent && x->stride[own] == unit;
    }
    return in_order && ag_elements(x->type) == ag_box_count(bounds, whole->type.rank);
}

bool ag_has_strides_of(const ag_ref *x, ag_type type) {
    int64_t unit = 1;
    for (int d = type.rank - 1; d >= 0; unit *= type.shape[d--])
        if (x->type.shape[d] > 1 && x->stride[d] != unit) return false;
    return true;
}

bool ag_is_one_element(const ag_ref *x) {
    for (int d = 0; d < x->type.rank; d++)
        if (x->stride[d]) return false;
    return true;
}

bool ag_is_plain_zero(const ag_ref *x) { return ag_number_in(x) == 0 && !signbit(ag_number_in(x)); }

const ag_ref *ag_graph_window(ag_graph *graph, const ag_ref *x, const ag_box *box) {
    if (!x) return NULL;
    int64_t shape[AG_RANK_CAPACITY], offset = x->offset;
    for (int d = 0; d < x->type.rank; d++) offset += box->start[d] * x->stride[d];
    return ag_graph_ref(graph, x->buffer, ag_box_type(box, x->type, shape), x->stride, offset);
}

const ag_ref *ag_graph_extend(ag_graph *graph, const ag_ref *part, const ag_box *box,
                              ag_type whole) {
    if (!part) return NULL;
    int64_t offset = part->offset;
    for (int d = 0; d < whole.rank; d++) offset -= box->start[d] * part->stride[d];
    return ag_graph_ref(graph, part->buffer, whole, part->stride, offset);
}

const ag_block *ag_bulk_of(const ag_block *block, int count, ag_type type) {
    for (int k = 0; k < count; k++)
        if (ag_is_most_of(ag_box_count(&block[k].box, type.rank), ag_elements(type)))
            return &block[k];
    return NULL;
}

int ag_clip_blocks(ag_graph *graph, const ag_block *block, int count, const ag_box *box,
                   ag_block *clipped) {
    int kept = 0;
    for (int k = 0; k < count; k++) {
        int rank = block[k].value->type.rank;
        ag_box place = block[k].box, own = {0};
        if (!ag_intersect_box(&place, box, rank)) continue;
        for (int d = 0; d < rank; d++) {
            own.start[d] = place.start[d] - block[k].box.start[d];
            own.end[d] = place.end[d] - block[k].box.start[d];
            place.start[d] -= box->start[d], place.end[d] -= box->start[d];
        }
        const ag_ref *value = ag_graph_window(graph, block[k].value, &own);
        if (value) clipped[kept++] = (ag_block){value, place};
    }
    return kept;
}

/* False for a part that goes to every other element, or to a diagonal. */
static bool find_block(ag_graph *graph, const ag_ref *part, const ag_axis_map *map, ag_type whole,
                       ag_block *block) {
    int64_t shape[AG_RANK_CAPACITY], stride[AG_RANK_CAPACITY];
    *block = (ag_block){0};
    for (int d = 0; d < whole.rank; d++) {
        shape[d] = map[d].axis < 0 ? 1 : part->type.shape[map[d].axis];
        stride[d] = map[d].axis < 0 ? 0 : part->stride[map[d].axis];
        if (shape[d] > 1 && map[d].step != 1) return false;
        block->box.start[d] = map[d].start;
        block->box.end[d] = map[d].start + shape[d];
    }
    ag_type type = {whole.dtype, whole.rank, shape};
    return ag_elements(type) == ag_elements(part->type) &&
           (block->value = ag_graph_ref(graph, part->buffer, type, stride, part->offset));
}

int ag_blocks_of(ag_graph *graph, const ag_vertex *v, ag_block *block) {
    if (!ag_may_have_blocks(v)) return 0;
    ag_type whole = v->out->type;
    int count = 0;
    for (int k = 0; k < v->inputs; k++)
        if (ag_elements(v->in[k]->type) &&
            !find_block(graph, v->in[k], ag_assembly_map(v->attr, whole.rank, k), whole,
                        &block[count++]))
            return 0;
    return count;
}

const ag_ref *ag_graph_assemble(ag_graph *graph, const ag_block *block, int count, bool exact,
                                ag_type type) {
    static const ag_op op = {.name = "assemble", .family = AG_ASSEMBLY};
    assert(count <= AG_MOST_BLOCKS);
    if (graph->ctx->status) return NULL;
    if (count == 0) return ag_graph_number(graph, type, 0);
    if (count == 1 && ag_same_shape(block->value->type, type)) return block->value;
    const ag_ref *part[AG_MOST_BLOCKS];
    int64_t words[1 + 3 * AG_RANK_CAPACITY * AG_MOST_BLOCKS];
    words[0] = exact;
    ag_ints attr = {words, 1 + 3 * type.rank * count};
    for (int k = 0; k < count; k++) {
        ag_axis_map *map = (ag_axis_map *)ag_assembly_map(attr, type.rank, k);
        for (int d = 0; d < type.rank; d++) map[d] = (ag_axis_map){d, block[k].box.start[d], 1};
        part[k] = block[k].value;
    }
    ag_vertex model = {.kind = AG_ASSEMBLE, .op = &op, .attr = attr, .in = part, .inputs = count};
    return ag_graph_value(graph, model, type);
}

const ag_vertex *ag_graph_map_again(ag_graph *graph, const ag_vertex *v, const ag_ref **in) {
    if (graph->ctx->status) return NULL;
    ag_type type[AG_COMPILED_ORDER + 1];
    for (int k = 0; k < v->outputs; k++) type[k] = ag_retyped(in[0]->type, v->out[k].type.dtype);
    ag_vertex model = *v;
    model.in = in;
    return ag_graph_share(graph, &model, type);
}

/* Replaces block k by its own blocks, if it is an assembly that nothing else reads. */
static int splice(ag_graph *graph, ag_block *block, int count, int k) {
    const ag_buffer *part = block[k].value->buffer;
    if (!part->writer || part->readers > 1 || !ag_same_ref(block[k].value, part->whole))
        return count;
    ag_block inner[AG_MOST_BLOCKS];
    int added = ag_blocks_of(graph, part->writer, inner);
    if (!added || !ag_is_exact(part->writer) || count - 1 + added > AG_MOST_BLOCKS) return count;
    ag_box place = block[k].box;
    for (int j = 0; j < added; j++) {
        ag_move_box(&inner[j].box, place.start, part->type.rank);
        block[j ? count++ : k] = inner[j];
    }
    return count;
}

bool ag_flatten_assembly(ag_graph *graph, ag_vertex *v) {
    ag_block block[AG_MOST_BLOCKS];
    int own = ag_blocks_of(graph, v, block), count = own;
    for (int k = 0; k < own && ag_is_exact(v); k++) count = splice(graph, block, count, k);
    const ag_ref *flat =
        count > own ? ag_graph_assemble(graph, block, count, true, v->out->type) : NULL;
    if (flat) flat->buffer->readers += v->out->readers;
    return ag_replace(v->out, flat);
}
