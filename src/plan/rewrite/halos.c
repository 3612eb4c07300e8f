/* Shifts and pads as strides. A large tensor that is padded with zeros is written once into the
 * middle of a larger buffer, whose border, the halo, is zero. Each pad or shift of it is then a
 * view of that buffer.
 *
 * The gradient of a stencil is an assembly that adds one tensor at several shifts. It becomes a sum
 * of such views, which joins the loop that reads it, and so needs no memory to add into.
 *
 * A shift that brings in other values than zeros, such as cat(edge, y[:-1]), gets a buffer of its
 * own that has room for all of y, with the edge as its halo. */
#include "plan/rewrite/blocks.h"
#include "plan/rewrite/rules.h"

#include <math.h>

/* A loop whose rows are shorter than this is much slower than a flat one. */
#define SHORTEST_PADDED_ROW 64

/* Aligned rows made a stencil 7 % faster. A pad with fewer readers is often a result, or a call's
 * input, and is better left dense. */
#define FEWEST_ALIGNED_READS 3
#define FEWEST_ALIGNED_LINES 16

/* A block as a shift: element i of the assembly is element i + offset of the source, or zero. */
typedef struct {
    ag_buffer *source; /* NULL for a block that is zero, or that fills the assembly */
    int64_t offset[AG_RANK_CAPACITY];
} shift;

/* The note of a buffer, which may be both a source and an assembly of shifts. */
typedef struct {
    ag_box footprint;     /* of a source: the indices that shifts read, its own included */
    int reads;            /* of a source: how often its shifts are read */
    const ag_ref *padded; /* of a source: the elements in `footprint`, once they have been added */
    const shift *shifts;  /* of an assembly: one for each block */
} notes;

static notes *notes_of(ag_graph *graph, ag_buffer *buffer) {
    if (!buffer->note && (buffer->note = ag_graph_take(graph, sizeof(notes))))
        ((notes *)buffer->note)->footprint = ag_box_of(buffer->type);
    return buffer->note;
}

static bool is_zero(const ag_ref *x) { return ag_number_in(x) == 0 && !signbit(ag_number_in(x)); }

static bool is_most_of(const ag_ref *part, const ag_buffer *whole) {
    return ag_elements(part->type) >= whole->count - whole->count / 4;
}

/* Wherever the block leaves a gap in the assembly, its source must end too. */
static bool find_shift(const ag_block *block, const ag_buffer *whole, shift *found) {
    ag_buffer *source = block->value->buffer;
    ag_box window;
    if (!ag_find_window(block->value, &window) || !is_most_of(block->value, whole) ||
        !is_most_of(block->value, source))
        return false;
    for (int d = 0; d < whole->type.rank; d++) {
        if ((block->box.start[d] > 0 && window.start[d] > 0) ||
            (block->box.end[d] < whole->type.shape[d] && window.end[d] < source->type.shape[d]))
            return false;
        found->offset[d] = window.start[d] - block->box.start[d];
    }
    found->source = source;
    return true;
}

/* Each source is stored, so several pay only if they are used twice each. */
static bool shifts_pay(const shift *shifts, int count) {
    int uses = 0, sources = 0;
    for (int k = 0; k < count; k++) {
        int first = 0;
        while (shifts[first].source != shifts[k].source) first++;
        uses += shifts[k].source != NULL;
        sources += shifts[k].source && first == k;
    }
    return sources <= 1 || 2 * sources <= uses;
}

static void widen(ag_box *footprint, const shift *s, ag_type assembly) {
    for (int d = 0; d < assembly.rank; d++) {
        footprint->start[d] = ag_min64(footprint->start[d], s->offset[d]);
        footprint->end[d] = ag_max64(footprint->end[d], s->offset[d] + assembly.shape[d]);
    }
}

static void survey(ag_graph *graph, ag_vertex *v) {
    ag_block block[AG_MOST_BLOCKS];
    int count = ag_blocks_of(graph, v, block), terms = 0;
    if (!count || 2 * v->out->type.rank >= AG_MOST_BLOCKS) return;
    shift *shifts = ag_graph_take(graph, sizeof *shifts * (size_t)count);
    for (int k = 0; shifts && k < count; k++) {
        if (is_zero(block[k].value)) continue;
        bool fills = ag_elements(block[k].value->type) == v->out->count;
        if (!fills && !find_shift(&block[k], v->out, &shifts[k])) return;
        terms++;
    }
    notes *own = shifts && terms && shifts_pay(shifts, count) ? notes_of(graph, v->out) : NULL;
    if (!own) return;
    own->shifts = shifts;
    for (int k = 0; k < count; k++) {
        notes *source = shifts[k].source ? notes_of(graph, shifts[k].source) : NULL;
        if (!source) continue;
        widen(&source->footprint, &shifts[k], v->out->type);
        source->reads += v->out->readers;
    }
}

static const int64_t origin[AG_RANK_CAPACITY];

/* The box of `type` at these indices of a source, in the indices of a buffer that holds
 * `footprint`. */
static ag_box box_within(const ag_box *footprint, const int64_t *start, ag_type type) {
    ag_box box = {0};
    for (int d = 0; d < type.rank; d++) {
        box.start[d] = start[d] - footprint->start[d];
        box.end[d] = box.start[d] + type.shape[d];
    }
    return box;
}

static ag_block zeros_in(ag_graph *graph, ag_box box, ag_type like) {
    int64_t shape[AG_RANK_CAPACITY];
    return (ag_block){ag_graph_number(graph, ag_box_type(&box, like, shape), 0), box};
}

/* `x` in the middle of `type`. The halo is cut into two slabs for each axis. */
static const ag_ref *with_halo(ag_graph *graph, const ag_ref *x, ag_box middle, ag_type type) {
    ag_block block[AG_MOST_BLOCKS];
    block[0] = (ag_block){x, middle};
    int count = 1;
    ag_box rest = ag_box_of(type);
    for (int d = 0; d < type.rank; d++) {
        ag_box before = rest, after = rest;
        before.end[d] = rest.start[d] = middle.start[d];
        after.start[d] = rest.end[d] = middle.end[d];
        if (ag_box_count(&before, type.rank)) block[count++] = zeros_in(graph, before, type);
        if (ag_box_count(&after, type.rank)) block[count++] = zeros_in(graph, after, type);
    }
    return ag_graph_assemble(graph, block, count, true, type);
}

/* Lets later readers of a source read it in a larger buffer, so that it is not stored twice. */
static void read_from(ag_graph *graph, ag_buffer *source, const ag_ref *larger, const ag_box *box) {
    const ag_ref *inside = ag_graph_window(graph, larger, box);
    if (inside && source->writer->kind == AG_MAP &&
        (ag_ref_is_dense(inside) ||
         source->type.shape[source->type.rank - 1] >= SHORTEST_PADDED_ROW))
        ag_replace(source, inside);
}

/* Widens a halo beside long rows until each row of the source starts a cache line. */
static void align_rows(ag_box *footprint, ag_type source) {
    int last = source.rank - 1;
    int64_t line = AG_ALIGNMENT / ag_dtype_size(source.dtype), length = source.shape[last];
    if (last == 0 || length < FEWEST_ALIGNED_LINES * line ||
        footprint->end[last] - footprint->start[last] == length)
        return;
    footprint->start[last] = -ag_round_up(-footprint->start[last], line);
    footprint->end[last] = ag_round_up(footprint->end[last], line);
}

static const ag_ref *padded_source(ag_graph *graph, ag_buffer *source) {
    notes *own = source->note;
    if (own->padded) return own->padded;
    if (own->reads >= FEWEST_ALIGNED_READS) align_rows(&own->footprint, source->type);
    int64_t shape[AG_RANK_CAPACITY];
    ag_box middle = box_within(&own->footprint, origin, source->type);
    own->padded = with_halo(graph, source->replacement ? source->replacement : source->whole,
                            middle, ag_box_type(&own->footprint, source->type, shape));
    read_from(graph, source, own->padded, &middle);
    return own->padded;
}

static bool sum_shifts(ag_graph *graph, ag_vertex *v, const shift *shifts) {
    ag_block block[AG_MOST_BLOCKS];
    ag_type type = v->out->type;
    const ag_ref *sum = NULL;
    for (int k = 0, count = ag_blocks_of(graph, v, block); k < count; k++) {
        const ag_ref *term = block[k].value;
        if (shifts[k].source) {
            const ag_ref *padded = padded_source(graph, shifts[k].source);
            const notes *source = shifts[k].source->note;
            ag_box box = box_within(&source->footprint, shifts[k].offset, type);
            term = ag_graph_window(graph, padded, &box);
        } else if (is_zero(term)) {
            continue;
        }
        sum = sum ? ag_graph_binary(graph, AG_RULE_add, sum, term, type) : term;
    }
    return ag_replace(v->out, sum);
}

/* For an exact assembly that is mostly a slice of what a loop computes. That loop then writes all
 * of its result into a larger buffer, which saves the copy of the slice. */
static bool shift_beside_edges(ag_graph *graph, ag_vertex *v) {
    ag_block block[AG_MOST_BLOCKS];
    int count = ag_blocks_of(graph, v, block), bulk = 0;
    shift s = {0};
    while (bulk < count && !find_shift(&block[bulk], v->out, &s)) bulk++;
    if (!s.source || !ag_is_exact(v) || s.source->writer->kind != AG_MAP ||
        ag_ref_is_whole(block[bulk].value))
        return false;
    /* A roll needs no copy either. */
    if (count == 2 && block[!bulk].value->buffer == s.source) return false;
    ag_type type = v->out->type;
    ag_box footprint = ag_box_of(s.source->type);
    widen(&footprint, &s, type);
    int64_t edges = v->out->count - ag_elements(block[bulk].value->type);
    if (ag_box_count(&footprint, type.rank) != s.source->count + edges) return false;
    ag_box own = box_within(&footprint, s.offset, type);
    for (int k = 0; k < count; k++) ag_move_box(&block[k].box, own.start, type.rank);
    block[bulk] = (ag_block){s.source->whole, box_within(&footprint, origin, s.source->type)};
    int64_t shape[AG_RANK_CAPACITY];
    const ag_ref *larger =
        ag_graph_assemble(graph, block, count, true, ag_box_type(&footprint, type, shape));
    read_from(graph, s.source, larger, &block[bulk].box);
    return ag_replace(v->out, ag_graph_window(graph, larger, &own));
}

static bool shift_by_strides(ag_graph *graph, ag_vertex *v) {
    const notes *own = v->out->note;
    return own && own->shifts ? sum_shifts(graph, v, own->shifts) : shift_beside_edges(graph, v);
}

bool ag_shift_within_halos(ag_graph *graph) {
    return ag_survey_and_rewrite(graph, survey, shift_by_strides);
}
