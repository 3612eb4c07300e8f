/* Implements mosaic.h; start at ag_graph_mosaic. */
#include "plan/rewrite/mosaic.h"

#include "ops/elementwise.h"

/* A smaller tensor is a tile or two, which are at its seams and so are copied anyway. */
#define LEAST_MASKED_BYTES 16384
/* Rows that are longer than this leave most tiles without a seam, and need no mask. */
#define LONGEST_PERIOD_BYTES 8192

struct ag_mask_table {
    struct ag_mask_table *next;
    int64_t period;
    const ag_ref *table;
};

bool ag_can_mask(const ag_graph *graph, ag_type type) {
    return graph->target && ag_is_real_float(type.dtype) && ag_bytes_of(type) >= LEAST_MASKED_BYTES;
}

int ag_zeros_around(ag_graph *graph, const ag_box *box, ag_type type, ag_block *block) {
    int count = 0;
    ag_box rest = ag_box_of(type);
    for (int d = 0; d < type.rank; d++) {
        ag_box side[] = {rest, rest};
        side[0].end[d] = rest.start[d] = box->start[d];
        side[1].start[d] = rest.end[d] = box->end[d];
        for (int k = 0; k < 2; k++) {
            int64_t shape[AG_RANK_CAPACITY];
            if (!ag_box_count(&side[k], type.rank)) continue;
            const ag_ref *zeros = ag_graph_number(graph, ag_box_type(&side[k], type, shape), 0);
            block[count++] = (ag_block){zeros, side[k]};
        }
    }
    return count;
}

static const ag_ref *add_pieces(ag_graph *graph, const ag_block *block, int count, int64_t period,
                                ag_type type) {
    static const ag_op pieces = {.name = "pieces"}, repeat = {.name = "repeat"};
    if (graph->ctx->status) return NULL;
    const ag_ref *part[AG_MOST_BLOCKS];
    int64_t words[1 + AG_RANK_CAPACITY * AG_MOST_BLOCKS];
    ag_ints attr = {words, 1};
    words[0] = period;
    for (int k = 0; k < count; k++) {
        part[k] = block[k].value;
        for (int d = 0; d < part[k]->type.rank; d++) words[attr.count++] = block[k].box.start[d];
    }
    ag_vertex model = {.kind = AG_PIECES,
                       .op = period ? &repeat : &pieces,
                       .attr = attr,
                       .in = part,
                       .inputs = count};
    return ag_graph_value(graph, model, type);
}

static bool is_short_on(const ag_box *box, ag_type type, int axis) {
    return box->end[axis] - box->start[axis] < type.shape[axis];
}

/* A repeating mask serves the axes from this one on. It is the rank if none needs that. */
static int first_masked_axis(const ag_box *box, ag_type type) {
    int first = type.rank;
    int64_t bytes = ag_dtype_size(type.dtype);
    for (int d = type.rank - 1; d >= 0 && (bytes *= type.shape[d]) <= LONGEST_PERIOD_BYTES; d--)
        if (is_short_on(box, type, d)) first = d;
    return first;
}

/* A constant that repeats these elements. A graph has each such table once. */
static const ag_ref *table_of(ag_graph *graph, const char *pattern, int64_t period,
                              ag_dtype dtype) {
    int64_t bytes = period * ag_dtype_size(dtype), length = period + AG_PERIOD_OVERHANG;
    for (const struct ag_mask_table *known = graph->masks; known; known = known->next)
        if (known->period == period && known->table->type.dtype == dtype &&
            memcmp(known->table->buffer->data, pattern, (size_t)bytes) == 0)
            return known->table;
    ag_tensor *table = ag_tensor_new(graph->ctx, (ag_type){dtype, 1, &length});
    if (!table) return NULL;
    for (int64_t at = 0, end = ag_bytes_of(table->type); at < end; at += bytes)
        memcpy(table->data + at, pattern, (size_t)ag_min64(bytes, end - at));
    const ag_ref *constant = ag_graph_constant(graph, table);
    struct ag_mask_table *made = constant ? ag_graph_take(graph, sizeof *made) : NULL;
    if (!made) return NULL;
    *made = (struct ag_mask_table){graph->masks, period, constant};
    graph->masks = made;
    return constant;
}

/* All bits are set where the axes from `first` on are within the box. */
static const ag_ref *inner_mask(ag_graph *graph, const ag_box *box, int first, ag_type type) {
    char pattern[LONGEST_PERIOD_BYTES];
    int64_t size = ag_dtype_size(type.dtype), period = 1;
    memset(pattern, UINT8_MAX, (size_t)size);
    /* Slab 0 is the pattern of the axes after d, so it changes last. */
    for (int d = type.rank - 1; d >= first; period *= type.shape[d--])
        for (int64_t k = type.shape[d] - 1, bytes = period * size; k >= 0; k--)
            if (k < box->start[d] || k >= box->end[d])
                memset(pattern + k * bytes, 0, (size_t)bytes);
            else if (k)
                memcpy(pattern + k * bytes, pattern, (size_t)bytes);
    ag_block table = {.value = table_of(graph, pattern, period, type.dtype)};
    return add_pieces(graph, &table, 1, period, type);
}

/* The same for the axes before `first`. NULL if the box has all of them. */
static const ag_ref *outer_mask(ag_graph *graph, ag_box box, int first, ag_type type) {
    for (int d = first; d < type.rank; d++) box.start[d] = 0, box.end[d] = type.shape[d];
    ag_block block[AG_MOST_BLOCKS];
    int count = ag_zeros_around(graph, &box, type, block);
    if (!count) return NULL;
    int64_t bits = -1, shape[AG_RANK_CAPACITY], still[AG_RANK_CAPACITY] = {0};
    ag_tensor ones = {.array = {.type = ag_box_type(&box, type, shape), still, (char *)&bits},
                      .count = ag_box_count(&box, type.rank)};
    block[count] = (ag_block){ag_graph_constant(graph, &ones), box};
    return add_pieces(graph, block, count + 1, 0, type);
}

/* `x` where the mask is set, and else `edges`. NULL stands for a full mask, and for zeros. */
static const ag_ref *blend(ag_graph *graph, const ag_ref *x, const ag_ref *mask,
                           const ag_ref *edges) {
    static const ag_op masks = {.name = "mask", .family = AG_ELEMENTWISE, .opcode = AG_OP_BIT_AND},
                       blends = {
                           .name = "blend", .family = AG_ELEMENTWISE, .opcode = AG_OP_BIT_XOR};
    if (!x || !mask) return x;
    ag_vertex model = {.kind = AG_MAP,
                       .op = edges ? &blends : &masks,
                       .in = (const ag_ref *[]){x, mask, edges},
                       .inputs = edges ? 3 : 2};
    return ag_graph_value(graph, model, x->type);
}

/* The tensor of this type that has all the blocks where they go, or NULL. */
static const ag_ref *whole_around_all(ag_graph *graph, const ag_block *block, int count,
                                      ag_type type) {
    const ag_ref *whole = NULL;
    for (int k = 0; k < count; k++)
        if (block[k].value->buffer != block->value->buffer ||
            !(whole = ag_whole_around(graph, &block[k], type)))
            return NULL;
    return whole;
}

/* What has some blocks where they go, or NULL if they are all zeros. */
static const ag_ref *edges_of(ag_graph *graph, const ag_block *block, int count, ag_type type) {
    int zeros = 0;
    while (zeros < count && ag_is_plain_zero(block[zeros].value)) zeros++;
    if (zeros == count || graph->ctx->status) return NULL;
    const ag_ref *whole = whole_around_all(graph, block, count, type);
    return whole ? whole : add_pieces(graph, block, count, 0, type);
}

/* For a bulk whose value `x` is known at every index. */
static const ag_ref *with_edges(ag_graph *graph, const ag_ref *x, const ag_block *block, int count,
                                const ag_block *bulk, ag_type type) {
    if (count == 1) return x;
    ag_block edge[AG_MOST_BLOCKS];
    int edges = 0, first = first_masked_axis(&bulk->box, type);
    for (int k = 0; k < count; k++)
        if (&block[k] != bulk) edge[edges++] = block[k];
    const ag_ref *inner = first < type.rank ? inner_mask(graph, &bulk->box, first, type) : NULL;
    const ag_ref *outer = outer_mask(graph, bulk->box, first, type);
    const ag_ref *border = edges_of(graph, edge, edges, type);
    return blend(graph, blend(graph, x, inner, border), outer, border);
}

/* For a bulk that lies in memory as the loop's indices do. */
static const ag_ref *masked_load(ag_graph *graph, const ag_block *block, int count,
                                 const ag_block *bulk, ag_type type) {
    ag_block within[AG_MOST_BLOCKS], beside[AG_MOST_BLOCKS];
    within[0] = *bulk;
    int withins = 1, besides = 0, first = first_masked_axis(&bulk->box, type);
    for (int k = 0; k < count; k++) {
        bool meets = true, sticks_out = false;
        for (int d = first; d < type.rank; d++) {
            int64_t start = block[k].box.start[d], end = block[k].box.end[d];
            meets = meets && start < bulk->box.end[d] && bulk->box.start[d] < end;
            sticks_out = sticks_out || start < bulk->box.start[d] || bulk->box.end[d] < end;
        }
        if (meets && &block[k] != bulk) within[withins++] = block[k];
        if (sticks_out) beside[besides++] = block[k];
    }
    const ag_ref *x = add_pieces(graph, within, withins, 0, type);
    if (!besides) return x;
    const ag_ref *inner = inner_mask(graph, &bulk->box, first, type);
    return blend(graph, x, inner, edges_of(graph, beside, besides, type));
}

const ag_ref *ag_whole_around(ag_graph *graph, const ag_block *block, ag_type type) {
    const ag_ref *x = block->value;
    ag_buffer *buffer = x->buffer;
    const ag_ref *whole = buffer->origin == AG_FROM_INPUT && !buffer->live_input
                              ? graph->input[buffer->number]
                              : buffer->whole;
    if (!whole || buffer->count != ag_elements(type) || !ag_ref_is_dense(whole) ||
        !ag_has_strides_of(x, type))
        return NULL;
    int64_t stride[AG_RANK_CAPACITY], offset = 0;
    ag_row_major_strides(type, stride);
    for (int d = 0; d < type.rank; d++) offset += block->box.start[d] * stride[d];
    return offset == x->offset ? ag_graph_ref(graph, buffer, type, stride, 0) : NULL;
}

bool ag_is_computed_in_place(ag_graph *graph, const ag_block *block, ag_type type) {
    const ag_vertex *v = block->value->buffer->writer;
    return v && v->kind == AG_MAP && ag_can_mask(graph, type) &&
           ag_whole_around(graph, block, type);
}

/* The gradient of a stencil shifts a product for each tap: a weight times one cotangent. */
bool ag_is_repeated_at_shifts(const ag_graph *graph, const ag_block *block, ag_type type) {
    const ag_vertex *v = block->value->buffer->writer;
    if (!v || !ag_can_mask(graph, type) || !ag_find_window(block->value, &(ag_box){0}) ||
        (v->op != &ag_binary_ops[AG_RULE_mul] && v->op != &ag_binary_ops[AG_RULE_chain] &&
         v->op != &ag_unary_ops[AG_RULE_neg][0]))
        return false;
    int large = 0;
    for (int k = 0; k < v->inputs; k++) {
        const ag_buffer *x = v->in[k]->buffer;
        if (ag_repeats_elements(v->in[k])) continue;
        if (x->writer && x->writer->kind != AG_CALL && x->readers < 2) return false;
        large++;
    }
    /* A roll reads its operand twice. */
    return large <= 1 || v->out->readers <= 2;
}

/* The bulk, unless it is a background that fills the whole. */
static const ag_block *partial_bulk(const ag_block *block, int count, ag_type type) {
    const ag_block *bulk = ag_bulk_of(block, count, type);
    return bulk && !ag_same_shape(bulk->value->type, type) ? bulk : NULL;
}

static const ag_ref *mosaic_of_stored(ag_graph *graph, const ag_block *block, int count,
                                      ag_type type) {
    if (graph->ctx->status) return NULL;
    if (count == 1 && ag_same_shape(block->value->type, type)) return block->value;
    const ag_ref *whole = whole_around_all(graph, block, count, type);
    if (whole) return whole;
    const ag_block *bulk = partial_bulk(block, count, type);
    if (bulk && ag_can_mask(graph, type)) {
        whole = ag_whole_around(graph, bulk, type);
        if (whole) return with_edges(graph, whole, block, count, bulk, type);
        if (ag_has_strides_of(bulk->value, type))
            return masked_load(graph, block, count, bulk, type);
    }
    return add_pieces(graph, block, count, 0, type);
}

/* The op of a MAP on mosaics of its inputs, for blocks that are all windows of its result. */
static const ag_ref *repeated(ag_graph *graph, const ag_block *block, int count, ag_type type) {
    const ag_vertex *v = block->value->buffer->writer;
    const ag_ref *in[AG_MOST_MAP_INPUTS] = {0};
    for (int j = 0; j < v->inputs; j++) {
        ag_block own[AG_MOST_BLOCKS];
        for (int k = 0; k < count; k++) {
            ag_box window;
            ag_find_window(block[k].value, &window);
            own[k] = (ag_block){ag_graph_window(graph, v->in[j], &window), block[k].box};
        }
        in[j] = ag_is_one_element(v->in[j]) ? ag_graph_broadcast(graph, v->in[j], type)
                                            : mosaic_of_stored(graph, own, count, type);
    }
    const ag_vertex *again = ag_graph_map_again(graph, v, in);
    return again ? again->out->whole : NULL;
}

const ag_ref *ag_graph_mosaic(ag_graph *graph, const ag_block *block, int count, ag_type type) {
    if (graph->ctx->status) return NULL;
    const ag_block *bulk = partial_bulk(block, count, type);
    if (!bulk || ag_is_computed_in_place(graph, bulk, type) ||
        !ag_is_repeated_at_shifts(graph, bulk, type))
        return mosaic_of_stored(graph, block, count, type);
    int alike = 0, windows = 0;
    for (int k = 0; k < count; k++) {
        if (block[k].value->buffer != bulk->value->buffer) continue;
        alike++;
        windows += ag_find_window(block[k].value, &(ag_box){0});
    }
    if (windows == count) return repeated(graph, block, count, type);
    return alike > 1 ? mosaic_of_stored(graph, block, count, type)
                     : with_edges(graph, repeated(graph, bulk, 1, type), block, count, bulk, type);
}
