/* A recorded function. Vertices compute row-major buffers, and stand in a list in which each comes
 * after those whose buffers it reads. A slice, transpose or broadcast is no vertex: it has become
 * the strides of the ag_ref through which a later vertex reads a buffer.
 *
 * record.c makes a graph, the passes in rewrite/ improve it, and fuse.c cuts it into steps. */
#ifndef AG_PLAN_GRAPH_H
#define AG_PLAN_GRAPH_H

#include "backend/native/target.h"
#include "core/arena.h"
#include "core/function.h"

#include <assert.h>

typedef struct ag_vertex ag_vertex;
typedef struct ag_ref ag_ref;
typedef struct ag_group ag_group;
typedef struct ag_state_routes ag_state_routes;

typedef enum { AG_COMPUTED, AG_FROM_INPUT, AG_FROM_CONSTANT } ag_origin;

typedef struct {
    ag_origin origin;
    int number; /* unique in the graph; an input's is its position */
    ag_type type;
    int64_t count;
    const ag_ref *whole; /* computed: all of it, in its own shape */
    ag_vertex *writer;   /* computed: the last vertex that writes it */
    const char *data;    /* constant: its first element */
    void *memory;        /* constant: holds the data, unless that is one element that was copied */
    int live_input;      /* wrapped memory: its position among the live inputs, plus 1 */
    int readers;         /* computed: vertices and results, as ag_graph_prune counted them */
    bool live;           /* computed: it has readers */
    bool is_result;      /* set by ag_prepare_loops */
    const ag_ref *replacement; /* during a rewrite: what is to be read in its place, or NULL */
    void *note;                /* for fusion, and then for lowering */
} ag_buffer;

/* A strided view of a buffer. The stride of an axis of size 1 is 0. */
struct ag_ref {
    ag_buffer *buffer;
    ag_type type;
    const int64_t *stride;
    int64_t offset; /* in elements, from the buffer's first or an input's origin */
};

typedef enum {
    /* The plain kinds, which recording makes. */
    AG_MAP,      /* elementwise; its inputs have the shape of its domain */
    AG_REDUCE,   /* its domain is its input's shape */
    AG_ASSEMBLE, /* its inputs are the parts, and core/view.h explains its attribute */
    AG_CALL,     /* an op with its own `run` */

    /* The kinds that ag_prepare_loops makes. */
    AG_PLACE, /* writes or adds its input into a part of a buffer that others write too */
    /* Rows of a table. The inputs are its first row and the rows' positions, each with the shape of
     * the domain, and the attribute is the stride from row to row. */
    AG_LOOKUP,
    /* An ag_pieces of ir/program.h, whose pieces are the inputs. The attributes are its period, and
     * then where each piece starts. */
    AG_PIECES,
    /* The inputs of these two are a matrix and a vector, and the domain is the matrix's rows. */
    AG_ROW_PRODUCTS,  /* each row times the vector */
    AG_WEIGHTED_ROWS, /* the sum of the rows, each times its element of the vector */
} ag_vertex_kind;

/* When a vertex, or the one that it was rewritten from, was recorded. See ag_fence_begin. */
typedef struct {
    int time;  /* how many fences had begun */
    int fence; /* the time at which the innermost open one began, or 0 */
} ag_moment;

/* What only an AG_CALL has. */
typedef struct {
    ag_list operands; /* the types and names of the user's operands, if the op has effects */
    void *payload;
} ag_call_details;

/* What only an AG_PLACE has. */
typedef struct {
    const ag_ref *target;
    bool clears;   /* the buffer is to be zero before */
    bool adds;     /* to what is there */
    bool overlaps; /* other writers touch these elements too */
} ag_placement;

struct ag_vertex {
    ag_vertex *previous, *next;
    int number; /* grows along the list */
    ag_vertex_kind kind;
    ag_moment recorded;
    const ag_op *op;
    ag_ints attr;
    const ag_ref **in;
    ag_buffer *out; /* a costly unary op has one for each order, since they share their work */
    int inputs, outputs;
    ag_type domain;   /* the indices that a loop runs it on; a call and an assembly have none */
    int64_t count;    /* of the domain */
    ag_vertex *after; /* the previous writer of its buffer, or NULL */
    union {
        ag_call_details call;
        ag_placement place;
    };
    bool required; /* for its effects, even if nothing reads its results */

    /* Set by fusion. */
    bool per_row; /* the domain is the rows of the group's */
    bool by_rows; /* a reduction whose result the rest of the group can use */
    bool floats;  /* pieces or a lookup, of which each loop that reads it gets its own copy */
    ag_group *group;
};

/* A hash table of things in the arena. */
typedef struct {
    struct ag_table_entry {
        uint64_t hash;
        void *item;
    } * entry;
    size_t size, used;
} ag_table;

/* Captured memory, of which the graph holds one reference. */
typedef struct ag_capture {
    struct ag_capture *next;
    void *memory;
    uint64_t version;
} ag_capture;

/* Wrapped memory that the function captures: a further input, whose address is bound at each call.
 */
typedef struct ag_live_input {
    struct ag_live_input *next;
    ag_tensor *view; /* a reference */
    int position;
} ag_live_input;

typedef struct {
    ag_ctx *ctx;
    ag_arena arena;
    ag_vertex *first, *last;
    uint64_t digest; /* of the results; see core/digest.h */
    uint64_t path;   /* a hash of its guards, or 0 if it has none; see ops/guard.h */
    int inputs, results, buffers;
    ag_moment now;        /* of the vertices that are being added */
    ag_vertex *rewritten; /* the one that a pass is at, until it is in the list again */
    bool *weak_result;
    const ag_ref **input, **result; /* NULL for an empty input, and for a skipped result */
    ag_capture *captures;
    ag_live_input *live;  /* the last first */
    ag_capture *payloads; /* of the calls; their versions mean nothing */
    ag_table vertices, constants, captured;
    const ag_target *target;     /* NULL if the plan is to be interpreted */
    ag_program *unrolled;        /* all of it as one program, if that is faster; see unroll/ */
    ag_program *signless;        /* a faster one for results that are not zero, or NULL */
    struct ag_mask_table *masks; /* see rewrite/mosaic.c */
    ag_state_routes *routes;     /* borrowed, if it is a loop's step; see flow/states.h */
    int first_parameter; /* of such a step: its inputs from this one on never change; or 0 */
} ag_graph;

/* The bases of a plan are its inputs, then its results, then its live inputs. */
static inline int ag_base_of_result(const ag_graph *graph, int k) {
    return AG_BASE_INPUTS + graph->inputs + k;
}
static inline int ag_base_of_input(const ag_graph *graph, const ag_buffer *input) {
    return input->live_input ? ag_base_of_result(graph, graph->results + input->live_input - 1)
                             : AG_BASE_INPUTS + input->number;
}

/* Records `f` on tensors with the types and strides of `in`, as plain vertices. `slot` may be
 * NULL; a result whose slot is AG_SKIP is left out. The context owns the graph. */
ag_graph *ag_record(ag_ctx *ctx, ag_fn *f, ag_list in, ag_tensor *const *slot);

/* The same on plain inputs, whose values decide the branches of traced code. The graph then holds
 * only where its guards do. */
ag_graph *ag_record_guarded(ag_ctx *ctx, ag_fn *f, ag_list in, ag_tensor *const *slot);

/* For a branch: the plain tensor that `x` is, or stands for in a guarded recording. NULL if there
 * is none, or if a recording that can have no guards would freeze it. */
const ag_tensor *ag_present_value(ag_tensor *x);

/* What is recorded between these two shares neither a vertex nor a loop with what came before, so
 * that it is computed again, and no earlier. Without a recording they do nothing. */
int ag_fence_begin(ag_ctx *ctx);
void ag_fence_end(ag_ctx *ctx, int begun);

/* Makes the graph that is being recorded depend on what an inner plan captures. */
void ag_record_dependencies(ag_ctx *ctx, const ag_capture *captures, const ag_live_input *live);

/* What follows is for building a graph. Each gives NULL with an error if there is no memory. */

ag_graph *ag_graph_new(ag_ctx *ctx);
void *ag_graph_take(ag_graph *graph, size_t bytes); /* zeroed */

ag_buffer *ag_graph_buffers(ag_graph *graph, ag_origin origin, const ag_type *type, int count);
const ag_ref *ag_graph_ref(ag_graph *graph, ag_buffer *buffer, ag_type type, const int64_t *stride,
                           int64_t offset);

/* `x` with the shape of `type`: broadcast, or cut along axes on which it does not vary. */
const ag_ref *ag_graph_broadcast(ag_graph *graph, const ag_ref *x, ag_type type);
const ag_ref *ag_graph_narrow(ag_graph *graph, const ag_ref *x, int axis, int64_t start,
                              int64_t length);

/* Stand-ins for tensors in an error message, in an arena. */
ag_list ag_describe_operands(ag_ctx *ctx, ag_arena *arena, ag_list operands);

/* Notes that the graph depends on the contents of a plain tensor. */
void ag_graph_capture(ag_graph *graph, const ag_tensor *plain);
const ag_ref *ag_graph_constant(ag_graph *graph, const ag_tensor *plain);
const ag_ref *ag_graph_number(ag_graph *graph, ag_type type, double value);

/* Adds a copy of `model`, with new buffers of the given types. */
ag_vertex *ag_graph_add(ag_graph *graph, const ag_vertex *model, const ag_type *type);

/* The same, unless this pass has shared an equal vertex already. */
ag_vertex *ag_graph_share(ag_graph *graph, const ag_vertex *model, const ag_type *type);

/* ag_graph_share for a vertex with one result, which it gives. */
const ag_ref *ag_graph_value(ag_graph *graph, ag_vertex model, ag_type type);

/* ag_graph_share for the vertex that a pass is at. */
ag_vertex *ag_graph_keep(ag_graph *graph, ag_vertex *v);

/* Adds a copy of `model` as the next writer of a buffer. */
ag_vertex *ag_graph_write(ag_graph *graph, ag_vertex model, ag_buffer *buffer);

/* `x` in a row-major buffer. */
const ag_ref *ag_graph_copy(ag_graph *graph, const ag_ref *x);

/* For the driver of passes: empties the list and returns its first vertex; puts a vertex back. */
ag_vertex *ag_graph_begin_pass(ag_graph *graph);
void ag_graph_append(ag_graph *graph, ag_vertex *v);

/* Drops the vertices that nothing needs, and counts the readers of each buffer. */
void ag_graph_prune(ag_graph *graph);

/* Whether a vertex gives the elements of its input as they are. */
bool ag_is_copy(const ag_vertex *v);

/* Whether an elementwise op keeps the processor's divider busy. */
static inline bool ag_divides(const ag_op *op) {
    if (op->family == AG_BINARY) return op->rule == AG_RULE_div;
    return op->family == AG_UNARY &&
           (op->rule == AG_RULE_sqrt || op->rule == AG_RULE_rsqrt || op->rule == AG_RULE_recip);
}

/* The mask of an AG_REDUCE; bit 0 is the last axis. */
static inline uint32_t ag_reduced_axes(const ag_vertex *v) { return (uint32_t)v->attr.at[0]; }

static inline const int64_t *ag_start_of_piece(const ag_vertex *v, int input) {
    return v->attr.at + 1 + (ptrdiff_t)input * v->in[input]->type.rank;
}

/* The stride of `x` on an axis of a shape of this rank that it broadcasts to. */
static inline int64_t ag_ref_stride(const ag_ref *x, int rank, int axis) {
    int own = axis - (rank - x->type.rank);
    return own < 0 ? 0 : x->stride[own];
}

/* The value of a real constant that is the same everywhere, or NaN. */
double ag_number_in(const ag_ref *x);

bool ag_same_strides(const ag_ref *a, const ag_ref *b);
bool ag_same_ref(const ag_ref *a, const ag_ref *b);

/* Whether a view is one run of memory, in order. */
static inline bool ag_ref_is_dense(const ag_ref *ref) {
    return ag_is_row_major(&(ag_array){.type = ref->type, .stride = ref->stride});
}

/* Whether a view is a broadcast along some axis. */
static inline bool ag_repeats_elements(const ag_ref *x) {
    for (int d = 0; d < x->type.rank; d++)
        if (x->type.shape[d] > 1 && !x->stride[d]) return true;
    return false;
}

/* Whether a view is all of a computed buffer, in order. */
bool ag_ref_is_whole(const ag_ref *ref);

#endif
