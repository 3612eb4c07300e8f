/* Boxes of indices, and assemblies whose parts are boxes: what the passes on large tensors share.
 */
#ifndef AG_PLAN_REWRITE_BLOCKS_H
#define AG_PLAN_REWRITE_BLOCKS_H

#include "plan/rewrite/pass.h"

/* Below this many elements, a loop costs more to start than these passes could save in it. */
#define AG_LARGE_TENSOR 128

/* An assembly of more parts is left alone, which keeps the passes linear. */
#define AG_MOST_BLOCKS 32

/* The indices from `start` up to `end` on each axis. */
typedef struct {
    int64_t start[AG_RANK_CAPACITY], end[AG_RANK_CAPACITY];
} ag_box;

/* A part of an assembly, with the rank of the whole, and the box that it goes to. */
typedef struct {
    const ag_ref *value;
    ag_box box;
} ag_block;

ag_box ag_box_of(ag_type type); /* all its indices */
int64_t ag_box_count(const ag_box *box, int rank);
void ag_move_box(ag_box *box, const int64_t *by, int rank);

/* Cuts a box down to another. False if nothing is left. */
bool ag_intersect_box(ag_box *box, const ag_box *other, int rank);

/* The type of a box's elements; `shape` is room for its sizes. */
ag_type ag_box_type(const ag_box *box, ag_type whole, int64_t *shape);

/* Whether `x` is a box of a computed buffer, on that buffer's own axes. If so, sets the box. */
bool ag_find_window(const ag_ref *x, ag_box *window);

/* Sets a box of the computed buffer of `x` that holds all of `x`. Returns whether `x` is just that
 * box, in order, though perhaps in another shape. */
bool ag_find_bounds(const ag_ref *x, ag_box *bounds);

/* Whether `x` has the strides of a row-major tensor of this type. */
bool ag_has_strides_of(const ag_ref *x, ag_type type);

/* Whether `x` is one element, broadcast; and whether that is the constant +0. */
bool ag_is_one_element(const ag_ref *x);
bool ag_is_plain_zero(const ag_ref *x);

/* The elements of `x` in a box. Passes NULL on. */
const ag_ref *ag_graph_window(ag_graph *graph, const ag_ref *x, const ag_box *box);

/* The reverse: a view of type `whole` that is `part` in a box. Nothing may read the rest of it. */
const ag_ref *ag_graph_extend(ag_graph *graph, const ag_ref *part, const ag_box *box,
                              ag_type whole);

static inline bool ag_is_most_of(int64_t part, int64_t whole) { return part >= whole - whole / 3; }

/* The first block that is most of `type`, or NULL. */
const ag_block *ag_bulk_of(const ag_block *block, int count, ag_type type);

/* Lists in `clipped` what is left of the blocks in a box, with places that count from there, and
 * returns their number. The two lists may be the same. */
int ag_clip_blocks(ag_graph *graph, const ag_block *block, int count, const ag_box *box,
                   ag_block *clipped);

/* Whether the parts of an assembly cover it exactly once. Only frames.c leaves gaps in such. */
static inline bool ag_is_exact(const ag_vertex *assembly) { return assembly->attr.at[0]; }

static inline bool ag_may_have_blocks(const ag_vertex *v) {
    return v->kind == AG_ASSEMBLE && v->out->count >= AG_LARGE_TENSOR &&
           v->inputs <= AG_MOST_BLOCKS;
}

/* Lists the parts of `v` that are not empty, and returns their number. Gives 0 unless `v` is a
 * large assembly of up to AG_MOST_BLOCKS parts, all of them boxes. */
int ag_blocks_of(ag_graph *graph, const ag_vertex *v, ag_block *block);

/* Adds an assembly of up to AG_MOST_BLOCKS blocks. NULL after an error. */
const ag_ref *ag_graph_assemble(ag_graph *graph, const ag_block *block, int count, bool exact,
                                ag_type type);

/* Adds the op of an AG_MAP again, on other inputs of one shape. NULL after an error. */
const ag_vertex *ag_graph_map_again(ag_graph *graph, const ag_vertex *v, const ag_ref **in);

/* The AG_MAP whose result `x` reads index for index, or NULL. */
static inline ag_vertex *ag_map_behind(const ag_ref *x) {
    ag_vertex *v = x->buffer->writer;
    return v && v->kind == AG_MAP && ag_same_ref(x, x->buffer->whole) ? v : NULL;
}

#endif
