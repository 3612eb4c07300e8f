/* Pads, shifts and rolls with no copy. An assembly that is mostly one block is dissolved: whoever
 * reads a box of it gets a mosaic of just the blocks in that box.
 *
 * So each window of a padded tensor becomes a load of the tensor itself, at an offset. The gradient
 * of a stencil, an assembly that adds one tensor at several shifts, becomes a sum of such loads. It
 * gathers, and needs no memory to add into. */
#include "ops/elementwise.h"
#include "plan/groups.h"
#include "plan/rewrite/mosaic.h"
#include "plan/rewrite/rules.h"

typedef struct {
    ag_block *at;
    int count;
    bool exact; /* the blocks do not meet; otherwise they are added, to zeros */
} blocks;

/* The note of a large assembly, and of a sum that is only a term of another. */
typedef struct {
    int large_reads;
    bool in_memory;   /* some reader cannot take a mosaic */
    blocks dissolved; /* none unless it is */
} notes;

static bool is_small_part(int64_t part, int64_t whole) { return part <= whole / 4; }

static bool is_sum(const ag_vertex *v) { return v && v->op == &ag_binary_ops[AG_RULE_add]; }

static void note_read(ag_graph *graph, const ag_ref *x, const ag_vertex *reader) {
    ag_buffer *buffer = x->buffer;
    bool is_term = is_sum(reader) && is_sum(ag_map_behind(x)) && buffer->readers == 1;
    if (!is_term && !(buffer->writer && ag_may_have_blocks(buffer->writer))) return;
    notes *own = buffer->note = buffer->note ? buffer->note : ag_graph_take(graph, sizeof *own);
    if (!own) return;
    ag_box box;
    bool in_order = ag_find_bounds(x, &box);
    if (!reader || ag_fixes_strides(reader)) own->in_memory = true;
    if (!reader || is_small_part(ag_box_count(&box, buffer->type.rank), buffer->count)) return;
    const notes *outer =
        reader->kind == AG_ASSEMBLE && ag_is_exact(reader) ? reader->out->note : NULL;
    own->large_reads += outer && outer->large_reads > 1 ? 2 : 1;
    if (!in_order || !(ag_reads_in_order(reader) || ag_may_have_blocks(reader)))
        own->in_memory = true;
}

static void survey(ag_graph *graph, ag_vertex *v) {
    for (int k = 0; v == graph->last && k < graph->results; k++)
        if (graph->result[k]) note_read(graph, graph->result[k], NULL);
    for (int k = 0; k < v->inputs; k++) note_read(graph, v->in[k], v);
}

static const blocks *dissolved(const ag_ref *x) {
    const notes *own = x->buffer->note;
    return own && own->dissolved.count ? &own->dissolved : NULL;
}

static bool suits_mosaics(blocks b, ag_type type) {
    if (ag_elements(type) < AG_LARGE_TENSOR || 4 * type.rank > AG_MOST_BLOCKS) return false;
    bool rolls = b.exact && b.count == 2 && b.at[0].value->buffer == b.at[1].value->buffer;
    for (int k = 0; !b.exact && k < b.count; k++) {
        int64_t count = ag_elements(b.at[k].value->type);
        if (!ag_is_most_of(count, ag_elements(type)) && !is_small_part(count, ag_elements(type)))
            return false;
    }
    return rolls || ag_bulk_of(b.at, b.count, type);
}

static bool meets_any(const ag_block *block, const ag_block *others, int count, int rank) {
    for (int k = 0; k < count; k++) {
        ag_box both = block->box;
        if (ag_intersect_box(&both, &others[k].box, rank)) return true;
    }
    return false;
}

/* One term of a sum: block `first`, and those that fit beside it. These join a bulk only if they
 * have its source, as the wrapped end of a roll has. Marks them as taken. */
static const ag_ref *layer_from(ag_graph *graph, blocks b, int first, bool *taken, ag_type type) {
    const ag_block *bulk = ag_bulk_of(&b.at[first], 1, type);
    ag_block layer[AG_MOST_BLOCKS];
    int zeros = 1;
    if (bulk)
        zeros = ag_zeros_around(graph, &bulk->box, type, layer);
    else
        layer[0] = (ag_block){ag_graph_number(graph, type, 0), ag_box_of(type)};
    ag_block *own = layer + zeros;
    int count = 0;
    int64_t covered = 0;
    for (int k = 0; k < b.count && zeros + count < AG_MOST_BLOCKS; k++) {
        const ag_block *next = &b.at[(first + k) % b.count];
        if (taken[next - b.at] || (bulk && next->value->buffer != bulk->value->buffer) ||
            meets_any(next, own, count, type.rank))
            continue;
        taken[next - b.at] = true;
        own[count++] = *next;
        covered += ag_elements(next->value->type);
    }
    return covered == ag_elements(type) ? ag_graph_mosaic(graph, own, count, type)
                                        : ag_graph_mosaic(graph, layer, zeros + count, type);
}

typedef enum { UNSHIFTED, SHIFTED, SMALL, KINDS_OF_TERM } kind_of_term;

static kind_of_term kind_of(ag_graph *graph, const ag_block *block, ag_type type) {
    if (!ag_bulk_of(block, 1, type)) return SMALL;
    bool fills = ag_elements(block->value->type) == ag_elements(type);
    return fills || ag_is_computed_in_place(graph, block, type) ? UNSHIFTED : SHIFTED;
}

/* The unshifted terms come first. The loop that computes them can then store just their sum. */
static const ag_ref *sum_of(ag_graph *graph, blocks b, ag_type type) {
    bool taken[AG_MOST_BLOCKS] = {0};
    const ag_ref *sum = NULL;
    for (kind_of_term kind = UNSHIFTED; kind < KINDS_OF_TERM; kind++)
        for (int k = 0; k < b.count && !graph->ctx->status; k++) {
            if (taken[k] || kind_of(graph, &b.at[k], type) != kind) continue;
            const ag_ref *term = layer_from(graph, b, k, taken, type);
            sum = sum ? ag_graph_binary(graph, AG_RULE_add, sum, term, type) : term;
        }
    return sum;
}

static const ag_ref *value_of(ag_graph *graph, blocks b, ag_type type) {
    if (graph->ctx->status) return NULL;
    if (!suits_mosaics(b, type)) return ag_graph_assemble(graph, b.at, b.count, b.exact, type);
    return b.exact ? ag_graph_mosaic(graph, b.at, b.count, type) : sum_of(graph, b, type);
}

/* What `x` reads, with no dissolved assembly. */
static const ag_ref *reread(ag_graph *graph, const ag_ref *x) {
    const blocks *all = dissolved(x);
    if (!all) return x;
    ag_box box;
    ag_find_bounds(x, &box);
    ag_block block[AG_MOST_BLOCKS];
    blocks part = {block, ag_clip_blocks(graph, all->at, all->count, &box, block), all->exact};
    int64_t shape[AG_RANK_CAPACITY];
    ag_type whole = x->buffer->type;
    const ag_ref *value = value_of(graph, part, ag_box_type(&box, whole, shape));
    const ag_ref *view = ag_compose_views(graph, x, ag_graph_extend(graph, value, &box, whole));
    if (!view && (value = ag_graph_copy(graph, value)))
        view = ag_compose_views(graph, x, ag_graph_extend(graph, value, &box, whole));
    return view;
}

/* Replaces the blocks that are windows of dissolved assemblies by the blocks of those. */
static void splice(ag_graph *graph, blocks *b) {
    for (int k = b->count - 1; k >= 0 && !graph->ctx->status; k--) {
        ag_block *block = &b->at[k];
        const blocks *inner = dissolved(block->value);
        if (!inner) continue;
        ag_box window;
        ag_block part[AG_MOST_BLOCKS];
        int count = (inner->exact || !b->exact) && ag_find_window(block->value, &window)
                        ? ag_clip_blocks(graph, inner->at, inner->count, &window, part)
                        : 0;
        if (!count || b->count - 1 + count > AG_MOST_BLOCKS) {
            block->value = reread(graph, block->value);
            continue;
        }
        for (int j = count - 1; j >= 0; j--) {
            ag_move_box(&part[j].box, block->box.start, block->value->type.rank);
            b->at[j ? b->count++ : k] = part[j];
        }
    }
}

/* Whether placing the blocks in memory would have to copy a large one. A loop that computes just
 * one block can write or add it in its place. */
static bool placing_copies(ag_graph *graph, blocks b, ag_type type) {
    for (const ag_block *block = b.at; block < b.at + b.count; block++) {
        if (!ag_bulk_of(block, 1, type) || ag_elements(block->value->type) == ag_elements(type))
            continue;
        bool alone = ag_map_behind(block->value);
        for (const ag_block *other = b.at; other < block; other++)
            alone = alone && other->value->buffer != block->value->buffer;
        if (ag_is_computed_in_place(graph, block, type) || (!b.exact && !alone)) return true;
    }
    return false;
}

static bool replace(ag_buffer *buffer, const ag_ref *by) {
    if (by && by->buffer->writer) by->buffer->readers += buffer->readers;
    return ag_replace(buffer, by);
}

static bool mark_dissolved(ag_graph *graph, notes *own, blocks b) {
    ag_block *kept = ag_graph_take(graph, sizeof *kept * (size_t)b.count);
    if (kept)
        own->dissolved =
            (blocks){memcpy(kept, b.at, sizeof *kept * (size_t)b.count), b.count, b.exact};
    return true;
}

static bool rewrite_assembly(ag_graph *graph, ag_vertex *v, blocks b) {
    notes *own = v->out->note;
    ag_type type = v->out->type;
    bool spliced = false;
    for (int k = 0; k < b.count; k++) spliced = spliced || dissolved(b.at[k].value);
    splice(graph, &b);
    if (!own || graph->ctx->status) return false;
    bool suits = suits_mosaics(b, type), copies = suits && placing_copies(graph, b, type);
    if (!suits || (own->in_memory && !copies))
        return spliced && replace(v->out, ag_graph_assemble(graph, b.at, b.count, b.exact, type));
    /* What takes arithmetic is done once for all its readers. */
    if (own->in_memory || (own->large_reads > 1 && (copies || !b.exact)))
        return replace(v->out, value_of(graph, b, type));
    return mark_dissolved(graph, own, b);
}

/* What is added to a sum of shifts becomes one of its unshifted terms. */
static bool join_sum(ag_graph *graph, ag_vertex *v, int side) {
    const blocks *sum = dissolved(v->in[side]);
    if (!sum || sum->exact || sum->count == AG_MOST_BLOCKS ||
        !ag_same_ref(v->in[side], v->in[side]->buffer->whole))
        return false;
    ag_block block[AG_MOST_BLOCKS];
    memcpy(block, sum->at, sizeof *block * (size_t)sum->count);
    block[sum->count] = (ag_block){reread(graph, v->in[!side]), ag_box_of(v->domain)};
    blocks all = {block, sum->count + 1, false};
    return v->out->note ? mark_dissolved(graph, v->out->note, all)
                        : replace(v->out, value_of(graph, all, v->domain));
}

static bool dissolve(ag_graph *graph, ag_vertex *v) {
    ag_block block[AG_MOST_BLOCKS];
    int count = ag_blocks_of(graph, v, block);
    if (count) return rewrite_assembly(graph, v, (blocks){block, count, ag_is_exact(v)});
    if (is_sum(v) && (join_sum(graph, v, 0) || join_sum(graph, v, 1))) return true;
    for (int k = 0; k < v->inputs; k++) {
        const ag_ref *x = reread(graph, v->in[k]);
        if (x) v->in[k] = x;
    }
    return false;
}

bool ag_dissolve_shifts(ag_graph *graph) { return ag_survey_and_rewrite(graph, survey, dissolve); }
