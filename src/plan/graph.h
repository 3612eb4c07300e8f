/* A recorded function. Vertices compute row-major buffers; views have become the strides with
 * which later vertices read them. Equal vertices are shared as they are added. */
#ifndef AG_PLAN_GRAPH_H
#define AG_PLAN_GRAPH_H

#include "core/arena.h"
#include "core/function.h"

typedef struct ag_vertex ag_vertex;
typedef struct ag_group ag_group;

typedef enum { AG_COMPUTED, AG_FROM_INPUT, AG_FROM_CONSTANT } ag_origin;

typedef struct {
    ag_origin origin;
    int number; /* unique in the graph; an input's is its position */
    ag_type type;
    int64_t count;
    ag_vertex *writer; /* the last one, if it is computed */
    const char *data;  /* of a constant */
    void *memory;      /* holds a constant's data, unless it is one element that was copied */
    bool live;
    int readers; /* live vertices, and results */
    void *note;  /* for the pass at work */
} ag_buffer;

/* A strided view of a buffer. The stride of an axis of size 1 is 0. */
typedef struct {
    ag_buffer *buffer;
    ag_type type;
    const int64_t *stride;
    int64_t offset; /* in elements, from the buffer's first or an input's origin */
} ag_ref;

typedef enum {
    AG_MAP,    /* elementwise; its inputs have the shape of its domain */
    AG_REDUCE, /* its domain is its input's shape */
    AG_PLACE,  /* writes or adds its input into a part of a buffer that others write too */
    AG_CALL,   /* an op with its own `run` */
    /* Rows of a table. The inputs are its first row and the rows' positions, each with the shape of
     * the domain, and the attribute is the stride from row to row. */
    AG_LOOKUP,
    AG_ROLL, /* of a row-major input; the attributes are the period and the shift, in elements */
    /* What fusion makes of some products. The inputs are a matrix and a vector, and the domain is
     * the matrix's rows. */
    AG_ROW_PRODUCTS,
    AG_WEIGHTED_ROWS,
} ag_vertex_kind;

struct ag_vertex {
    ag_vertex *previous, *next; /* in the order of recording */
    int number;                 /* in that order */
    int fence;                  /* see ag_fence_begin */
    ag_vertex_kind kind;
    const ag_op *op;
    ag_ints attr;
    ag_list operands; /* the types and names of the inputs, if the op has effects */
    void *payload;
    const ag_ref **in;
    ag_buffer *out; /* a heavy unary op has one for each order, since they share their work */
    int inputs, outputs;
    ag_type domain;
    int64_t count; /* of the domain */
    bool live;
    bool tried; /* see ag_trial_begin */

    const ag_ref *target; /* AG_PLACE: where */
    ag_vertex *after;     /* AG_PLACE, or a product that adds: the buffer's previous writer */
    bool clears;          /* AG_PLACE: the buffer is to be zero before */
    bool adds, overlaps;  /* AG_PLACE: to what is there; other writers touch these elements */

    ag_group *group; /* set by fusion, as are the two below */
    bool per_row;    /* the domain is the rows of the group's */
    bool by_rows;    /* a reduction whose result the rest of the group can use */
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

typedef struct {
    ag_ctx *ctx;
    ag_arena arena;
    ag_vertex *first, *last;
    uint64_t digest; /* of the results, if a run was being watched */
    int inputs, results, buffers, fence;
    bool *weak_result;
    const ag_ref **input, **result; /* NULL for an empty input, and for a skipped result */
    ag_capture *captures;
    ag_table vertices, constants, captured;
} ag_graph;

/* Records `f` on tensors with the types and strides of `in`, and finds what is live. `slot` may be
 * NULL; a result whose slot is AG_SKIP is left out. The context owns the graph. */
ag_graph *ag_record(ag_ctx *ctx, ag_fn *f, ag_list in, ag_tensor *const *slot);

/* What is recorded between these two shares neither a vertex nor a loop with what came before, so
 * that it is computed again, and no earlier. Without a recording they do nothing. */
int ag_fence_begin(ag_ctx *ctx);
void ag_fence_end(ag_ctx *ctx, int begun);

/* A plan drops what is recorded between these two and is not used, even if it has effects. */
int ag_trial_begin(ag_ctx *ctx);
void ag_trial_end(ag_ctx *ctx, int begun);

/* What follows is for building a graph. Each gives NULL with an error if there is no memory. */

ag_graph *ag_graph_new(ag_ctx *ctx);
void *ag_graph_take(ag_graph *graph, size_t bytes); /* zeroed */

ag_buffer *ag_graph_buffers(ag_graph *graph, ag_origin origin, const ag_type *type, int count);
const ag_ref *ag_graph_ref(ag_graph *graph, ag_buffer *buffer, ag_type type, const int64_t *stride,
                           int64_t offset);
const ag_ref *ag_graph_whole(ag_graph *graph, ag_buffer *buffer);

/* Stand-ins for tensors in an error message, in an arena. */
ag_list ag_describe_operands(ag_ctx *ctx, ag_arena *arena, ag_list operands);

/* Notes that the graph depends on the contents of a plain tensor. */
void ag_graph_capture(ag_graph *graph, const ag_tensor *plain);
const ag_ref *ag_graph_constant(ag_graph *graph, const ag_tensor *plain);

/* Adds a copy of `model`, with results of the given types, or finds an equal vertex. Without types,
 * it writes `model->out`, and is never shared. */
ag_vertex *ag_graph_add(ag_graph *graph, const ag_vertex *model, const ag_type *type);

/* Adds an elementwise op on inputs that broadcast, or something simpler with the same result. */
const ag_ref *ag_graph_map(ag_graph *graph, const ag_op *op, const ag_ref *const *in, int inputs,
                           ag_type type);

/* `x` in a row-major buffer of its own. */
const ag_ref *ag_graph_copy(ag_graph *graph, const ag_ref *x);

void ag_graph_find_live(ag_graph *graph);

/* The value of a real constant that is the same everywhere, or NaN. */
double ag_number_in(const ag_ref *x);

/* What `x` is the negation of, or NULL. */
const ag_ref *ag_negated(const ag_ref *x);

bool ag_same_ref(const ag_ref *a, const ag_ref *b);

/* Whether a view is one run of memory, in order. */
static inline bool ag_ref_is_dense(const ag_ref *ref) {
    return ag_is_row_major(&(ag_array){.type = ref->type, .stride = ref->stride});
}

/* Whether a view is all of a computed buffer, in order. */
bool ag_ref_is_whole(const ag_ref *ref);

#endif
