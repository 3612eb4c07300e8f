/* Only the box of a large tensor that is read gets computed. A slice thus moves back through the
 * elementwise ops and assemblies before it, and its reader can join their loop. */
#include "plan/rewrite/blocks.h"
#include "plan/rewrite/rules.h"

/* The note of a vertex's first result is the smallest box that holds all that is read of any.
 * This notes that `part` of `x` is read, or all of its buffer if `part` is NULL. */
static void note_read(ag_graph *graph, const ag_ref *x, const ag_box *part) {
    const ag_vertex *writer = x->buffer->writer;
    if (!writer || (writer->kind != AG_MAP && writer->kind != AG_ASSEMBLE)) return;
    ag_buffer *buffer = writer->out;
    if (buffer->count < AG_LARGE_TENSOR) return;
    ag_box window, *read = buffer->note;
    if (part && ag_find_window(x, &window)) {
        ag_box within = *part;
        ag_move_box(&within, window.start, x->type.rank);
        window = within;
    } else {
        window = ag_box_of(buffer->type);
    }
    if (!read && (buffer->note = read = ag_graph_take(graph, sizeof *read))) *read = window;
    for (int d = 0; read && d < buffer->type.rank; d++) {
        read->start[d] = ag_min64(read->start[d], window.start[d]);
        read->end[d] = ag_max64(read->end[d], window.end[d]);
    }
}

static void note_all_read(ag_graph *graph, const ag_ref *x) {
    ag_box all = ag_box_of(x->type);
    note_read(graph, x, &all);
}

/* A cropped op leaves the loop of its inputs, so those that others read too must be stored. */
static int shared_inputs(const ag_vertex *v) {
    int shared = 0;
    for (int k = 0; k < v->inputs; k++)
        shared += ag_map_behind(v->in[k]) && v->in[k]->buffer->readers > 1;
    return shared;
}

/* Leaves the note only on the vertices that are to be cropped. */
static void survey(ag_graph *graph, ag_vertex *v) {
    for (int k = 0; v == graph->last && k < graph->results; k++)
        if (graph->result[k]) note_all_read(graph, graph->result[k]);
    const ag_box *box = v->out->note;
    ag_block block[AG_MOST_BLOCKS];
    if (box && (ag_box_count(box, v->out->type.rank) == v->out->count ||
                (v->kind == AG_MAP ? shared_inputs(v) > 1 : !ag_blocks_of(graph, v, block))))
        box = v->out->note = NULL;
    /* A cropped part of an assembly would only leave its loop; shifts.c avoids its copy as it is.
     */
    for (int k = 0; k < v->inputs; k++)
        if (ag_fixes_strides(v) || v->kind == AG_ASSEMBLE)
            note_read(graph, v->in[k], NULL);
        else if (box && v->kind == AG_MAP)
            note_read(graph, v->in[k], box);
        else
            note_all_read(graph, v->in[k]);
}

static bool crop_map(ag_graph *graph, ag_vertex *v, const ag_box *box) {
    const ag_ref *in[AG_MOST_MAP_INPUTS] = {0};
    for (int k = 0; k < v->inputs; k++) in[k] = ag_graph_window(graph, v->in[k], box);
    const ag_vertex *part = ag_graph_map_again(graph, v, in);
    for (int k = 0; part && k < v->outputs; k++)
        ag_replace(&v->out[k], ag_graph_extend(graph, part->out[k].whole, box, v->out[k].type));
    return part;
}

static bool crop_assembly(ag_graph *graph, ag_vertex *v, const ag_box *box) {
    ag_block block[AG_MOST_BLOCKS];
    int kept = ag_clip_blocks(graph, block, ag_blocks_of(graph, v, block), box, block);
    int64_t shape[AG_RANK_CAPACITY];
    const ag_ref *part = ag_graph_assemble(graph, block, kept, ag_is_exact(v),
                                           ag_box_type(box, v->out->type, shape));
    return ag_replace(v->out, ag_graph_extend(graph, part, box, v->out->type));
}

static bool crop(ag_graph *graph, ag_vertex *v) {
    return v->out->note && (v->kind == AG_MAP ? crop_map : crop_assembly)(graph, v, v->out->note);
}

bool ag_crop_to_reads(ag_graph *graph) { return ag_survey_and_rewrite(graph, survey, crop); }
