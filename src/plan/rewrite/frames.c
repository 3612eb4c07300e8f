/* Work on the interior of a grid is done on the whole grid, its frame.
 *
 * Take pad(u[2:, 1:-1] - u[:-2, 1:-1]). A loop over the interior would stop at the end of each row,
 * and the pad would take another loop. On the frame, the difference is one flat loop, which the pad
 * joins as a mask. It computes nonsense on the border, and nothing reads that.
 *
 * An input gets its border from an exact assembly of one block, which leaves the rest undefined.
 * Bools and integers get zeros there. shifts.c then turns that into a load at an offset. */
#include "plan/groups.h"
#include "plan/rewrite/mosaic.h"
#include "plan/rewrite/rules.h"

typedef struct {
    ag_type type;                    /* of rank 0 if there is no frame */
    bool for_loop;                   /* a loop reads the assembly that it comes from */
    int64_t start[AG_RANK_CAPACITY]; /* of the tensor within it */
} frame;

/* The note of a vertex's first result. */
typedef struct {
    frame frame;
    bool read_by_loop; /* all of an assembly is */
    bool grown;        /* it is new, and is its own frame */
} notes;

static notes *notes_of(ag_graph *graph, const ag_vertex *v) {
    return v->out->note = v->out->note ? v->out->note : ag_graph_take(graph, sizeof(notes));
}

/* The user's C must not see the border. */
static bool may_grow(const ag_vertex *v) {
    if (v->kind != AG_MAP) return ag_may_have_blocks(v) && ag_is_floating(v->out->type.dtype);
    return v->op->family == AG_UNARY || v->op->family == AG_BINARY || v->op->opcode != AG_NO_OPCODE;
}

/* A tensor that only lacks some first or last rows is flat already, and is written in its place. */
static bool gains(ag_type type, const frame *f) {
    bool ragged = false;
    for (int d = 0; d < type.rank; d++) {
        if (type.shape[d] > f->type.shape[d]) return false;
        ragged = ragged || (type.shape[d] < f->type.shape[d] && ag_product(type.shape, d) > 1);
    }
    int64_t count = ag_elements(type), whole = ag_elements(f->type);
    return count < whole && ag_is_most_of(count, whole) && (ragged || f->for_loop);
}

/* Offers a frame to what computes `x`, such that `x` lands at `start` within a tensor that has it.
 * A tensor that is wanted at several places goes in the middle. */
static void offer(ag_graph *graph, const ag_ref *x, const frame *f, const int64_t *start) {
    const ag_vertex *v = x->buffer->writer;
    ag_type type = x->buffer->type;
    ag_box window;
    if (!v || !may_grow(v) || !ag_find_window(x, &window) || !gains(type, f)) return;
    notes *own = notes_of(graph, v);
    bool first = own && !own->frame.type.rank;
    if (first) own->frame = *f;
    for (int d = 0; own && ag_same_shape(own->frame.type, f->type) && d < type.rank; d++) {
        int64_t room = f->type.shape[d] - type.shape[d];
        int64_t wanted = ag_min64(ag_max64(f->start[d] + start[d] - window.start[d], 0), room);
        own->frame.start[d] = first || own->frame.start[d] == wanted ? wanted : room / 2;
    }
}

static void survey(ag_graph *graph, ag_vertex *v) {
    static const int64_t origin[AG_RANK_CAPACITY];
    for (int k = 0; ag_reads_in_order(v) && k < v->inputs; k++) {
        const ag_vertex *writer = v->in[k]->buffer->writer;
        bool whole = writer && ag_may_have_blocks(writer) && ag_ref_is_whole(v->in[k]);
        notes *read = whole ? notes_of(graph, writer) : NULL;
        if (read) read->read_by_loop = true;
    }
    const notes *own = v->out->note;
    for (int k = 0; own && v->kind == AG_MAP && k < v->inputs; k++)
        offer(graph, v->in[k], &own->frame, origin);
    if (!ag_may_have_blocks(v) || !ag_can_mask(graph, v->out->type)) return;
    frame f = own && own->frame.type.rank
                  ? own->frame
                  : (frame){v->out->type, .for_loop = own && own->read_by_loop};
    ag_block block[AG_MOST_BLOCKS];
    for (int k = 0, count = ag_blocks_of(graph, v, block); k < count; k++)
        offer(graph, block[k].value, &f, block[k].box.start);
}

/* Whether `x` is a window of memory that has the frame's rows. An assembly will have no memory, and
 * its windows will be read from its bulk. */
static bool is_framed(ag_graph *graph, const ag_ref *x, ag_type type) {
    if (!ag_has_strides_of(x, type) || ag_elements(x->type) >= x->buffer->count) return false;
    const ag_vertex *v = x->buffer->writer;
    if (!v || v->kind != AG_ASSEMBLE) return true;
    ag_block block[AG_MOST_BLOCKS];
    const ag_block *bulk = ag_bulk_of(block, ag_blocks_of(graph, v, block), v->out->type);
    return !bulk || ag_has_strides_of(bulk->value, v->out->type);
}

static ag_box box_in(const frame *f, ag_type type) {
    ag_box box = ag_box_of(type);
    ag_move_box(&box, f->start, type.rank);
    return box;
}

/* Replaces a buffer by its box in a new one that fills the frame. */
static bool replace_by_window(ag_graph *graph, ag_buffer *buffer, const ag_ref *grown,
                              const frame *f) {
    const ag_vertex *v = grown ? grown->buffer->writer : NULL;
    notes *own = v ? notes_of(graph, v) : NULL;
    if (own) own->grown = true;
    ag_box box = box_in(f, buffer->type);
    return ag_replace(buffer, ag_graph_window(graph, grown, &box));
}

static bool grow_map(ag_graph *graph, ag_vertex *v, const frame *f) {
    bool framed = false;
    for (int k = 0; k < v->inputs; k++) framed = framed || is_framed(graph, v->in[k], f->type);
    if (!framed) return false;
    const ag_ref *in[AG_MOST_MAP_INPUTS] = {0};
    for (int k = 0; k < v->inputs; k++) {
        ag_type type = ag_retyped(f->type, v->in[k]->type.dtype);
        ag_block block = {v->in[k], box_in(f, v->domain)};
        in[k] = ag_is_one_element(v->in[k]) ? ag_graph_broadcast(graph, v->in[k], type)
                                            : ag_whole_around(graph, &block, type);
        if (!in[k]) in[k] = ag_graph_assemble(graph, &block, 1, ag_is_floating(type.dtype), type);
    }
    const ag_vertex *grown = ag_graph_map_again(graph, v, in);
    for (int k = 0; grown && k < v->outputs; k++)
        replace_by_window(graph, &v->out[k], grown->out[k].whole, f);
    return grown;
}

static bool grow_assembly(ag_graph *graph, ag_vertex *v, const frame *f) {
    ag_block block[AG_MOST_BLOCKS];
    int count = ag_blocks_of(graph, v, block);
    const ag_block *bulk = ag_bulk_of(block, count, f->type);
    if (!bulk || !is_framed(graph, bulk->value, f->type)) return false;
    for (int k = 0; k < count; k++) ag_move_box(&block[k].box, f->start, f->type.rank);
    const ag_ref *grown = ag_graph_assemble(graph, block, count, ag_is_exact(v),
                                            ag_retyped(f->type, v->out->type.dtype));
    return replace_by_window(graph, v->out, grown, f);
}

/* A sum over an interior stays in the loop of its terms if it takes zeros from the border. */
static bool grow_sum(ag_graph *graph, ag_vertex *v) {
    ag_block block = {.value = v->in[0]};
    ag_type whole = block.value->buffer->type;
    if (!ag_find_window(block.value, &block.box) || v->count == ag_elements(whole) ||
        !ag_bulk_of(&block, 1, whole) || !ag_is_computed_in_place(graph, &block, whole))
        return false;
    for (int d = 0; d < whole.rank; d++)
        if (v->domain.shape[d] < whole.shape[d] && !ag_reduces(ag_reduced_axes(v), whole.rank, d))
            return false;
    const ag_ref *terms = ag_graph_assemble(graph, &block, 1, false, whole);
    return ag_replace(v->out,
                      ag_graph_reduce(graph, AG_SUM, terms, ag_reduced_axes(v), v->out->type));
}

/* Takes the frame from an input that has grown, to stay in its loop. An op whose offered frame does
 * not suit it takes any input's. So a flux between cells, which is padded to more than the grid,
 * gets the grid. */
static bool follow_input(ag_graph *graph, ag_vertex *v, bool offered) {
    for (int k = 0; v->kind == AG_MAP && may_grow(v) && k < v->inputs; k++) {
        const ag_buffer *buffer = v->in[k]->buffer;
        const notes *input = buffer->writer ? buffer->writer->out->note : NULL;
        frame f = {buffer->type, .for_loop = input && input->grown};
        if (!(offered || f.for_loop) || f.type.rank != v->domain.rank || !gains(v->domain, &f) ||
            !is_framed(graph, v->in[k], f.type))
            continue;
        int64_t rest = ag_max64(v->in[k]->offset, 0);
        for (int d = f.type.rank - 1; d >= 0; rest /= f.type.shape[d--])
            f.start[d] = ag_min64(rest % f.type.shape[d], f.type.shape[d] - v->domain.shape[d]);
        return grow_map(graph, v, &f);
    }
    return false;
}

static bool grow(ag_graph *graph, ag_vertex *v) {
    if (v->kind == AG_REDUCE) return v->op->rule == AG_SUM && grow_sum(graph, v);
    const notes *own = v->out->note;
    bool offered = own && own->frame.type.rank;
    if (offered && (v->kind == AG_MAP ? grow_map : grow_assembly)(graph, v, &own->frame))
        return true;
    return follow_input(graph, v, offered);
}

bool ag_grow_to_frames(ag_graph *graph) { return ag_survey_and_rewrite(graph, survey, grow); }
