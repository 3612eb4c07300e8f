/* Fusion: the vertices of a graph, in groups that each become one step of a plan. A group is one
 * call, or a loop that runs all its vertices on one tile of elements after another. What passes
 * between the vertices of a loop stays in the cache, and only what other steps read is stored.
 *
 * Take matmul(e / sum(e, rows), w), with e = exp(x) and x of shape [1000, 50]:
 *
 *     t1 = exp(x)      starts a loop over 50000 elements
 *     t2 = sum(t1)     reads t1 at the same index, so it joins, and cuts the loop into rows of 50
 *     t3 = div(t1, t2) joins, since t2 for the same row is done once a tile has whole rows
 *     t4 = matmul(t3, w) is a call, and so a second step
 *
 * Only t3 is stored. A sum down the columns would join too, but it is complete only after the last
 * tile, so a division by it would start another loop, and t1 would be stored for that.
 *
 * fuse.c chooses the groups, and space.c tells which vertices can share a loop's axes. */
#ifndef AG_PLAN_GROUPS_H
#define AG_PLAN_GROUPS_H

#include "plan/graph.h"

/* The axes of a loop. Vertices of different shapes share one if each can walk its memory by strides
 * on these axes. A cut is the number of elements between neighbours on one axis; each divides the
 * next.
 */
typedef struct {
    int64_t count; /* of elements; 0 for a group that is one call */
    int64_t row;   /* the length of the rows that are reduced inside the loop, or 0 */
    int64_t cut[AG_RANK_CAPACITY];
    int cuts;
    bool flat; /* there must be no cut */
} ag_space;

typedef struct ag_link {
    struct ag_link *next;
    ag_group *group;
} ag_link;

typedef struct ag_pipeline ag_pipeline;
typedef struct ag_split ag_split;

struct ag_group {
    ag_group *previous, *next; /* in the order of execution */
    int64_t position;          /* grows along that order */
    int number;                /* in that order, once fusion is done */
    int founder;               /* when the vertex that began it was recorded */
    bool pinned;               /* never moves before another group */
    bool in_prologue;          /* it comes first, and a loop runs it only in its first step */
    ag_space space;
    ag_link *needs; /* groups that must run before */
    uint64_t visited;
    const ag_group *tried_with; /* the last source for which ag_recompute has looked at it */
    ag_vertex **vertex;
    int vertices;
    ag_pipeline *pipeline; /* or NULL; see pipeline/pipeline.h */
    ag_split *split;       /* how that cuts it; without one, only a way that was tried */
};

/* The most vertices that fusion puts in one loop. */
#define AG_LARGEST_GROUP 512

/* Returns the first group, or NULL if there is none or no memory. */
ag_group *ag_fuse(ag_graph *graph);

/* The end of fusion: lets loops repeat cheap ops of earlier ones, whose results then need not be
 * stored. If it returns true, the groups have new counts of vertices, to be listed again. */
bool ag_recompute(ag_graph *graph, ag_group *groups);

/* `group` may be new, and not yet in the list. */
void ag_move_group_before(ag_group *group, ag_group *next);

/* Numbers all groups of the list that holds `any`, and puts the graph's vertices in their order.
 * Gives the first group. */
ag_group *ag_list_in_order(ag_graph *graph, ag_group *any);

/* How a vertex of a loop gets an input that the same loop computes. */
typedef enum { AG_APART, AG_SAME_INDEX, AG_SAME_ROW } ag_edge;
ag_edge ag_edge_of(const ag_vertex *reader, int input);

/* Adds what `v` asks of a loop's axes. Returns false, and leaves `space` spoilt, if they clash.
 * Sets `per_row` and `by_rows` of the vertex for that loop. */
bool ag_space_admit(ag_space *space, ag_vertex *v);

/* Sets the shape of the loop, and returns its rank. */
int ag_space_shape(const ag_space *space, int64_t *shape);

/* The strides on the loop's axes of a view that `v` reads or writes over its domain. */
void ag_space_strides(const ag_space *space, const ag_vertex *v, ag_type type, const int64_t *own,
                      int64_t *stride);

/* The strides of a reduction's result over its domain. */
void ag_result_strides(const ag_vertex *v, int64_t *stride);

/* Whether a vertex reads just the element of each input that its loop is at. */
static inline bool ag_reads_in_order(const ag_vertex *v) {
    return v->kind == AG_MAP || v->kind == AG_REDUCE || v->kind == AG_PLACE;
}

/* The inputs of a vertex, and after them its results. */
static inline const ag_ref *ag_operand_of(const ag_vertex *v, int k) {
    return k < v->inputs ? v->in[k] : v->out[k - v->inputs].whole;
}

/* Whether a vertex stores each element of its buffer, at the index that its loop is at. */
static inline bool ag_can_overwrite(const ag_vertex *v) {
    if (v->kind != AG_PLACE) return v->kind == AG_MAP;
    return ag_ref_is_whole(v->place.target) && !v->place.adds && !v->place.clears;
}

/* Whether a vertex leaves its result in a register, for others in its loop. */
static inline bool ag_yields_value(const ag_vertex *v) {
    return v->kind == AG_MAP || v->kind == AG_LOOKUP || v->kind == AG_PIECES ||
           v->kind == AG_ROW_PRODUCTS || v->by_rows;
}

#endif
