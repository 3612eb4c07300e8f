/* The state of unrolling, and how an op reads and defines the elements of tensors. */
#ifndef AG_PLAN_UNROLL_ELEMENTS_H
#define AG_PLAN_UNROLL_ELEMENTS_H

#include "ir/rules.h"
#include "plan/graph.h"

/* The elements of a computed buffer, without those of any lane but the first. */
typedef struct {
    ag_value *value;
    int64_t lane_stride; /* in the buffer, from one lane to the next; 0 if it has no lanes */
} ag_elements_of;

typedef struct {
    ag_builder b;
    const ag_graph *graph;
    ag_dtype dtype; /* the plan's one real type, which stands for integers too */
    int64_t lanes;
    ag_elements_of *buffer; /* by number */
    ag_value zero, *lane_scratch;
    int64_t budget;  /* of elements that may yet be read */
    bool declined;   /* the graph does not unroll, at least with these lanes */
    bool lost_zeros; /* some lanes of a constant were zero, and escaped constant folding */
} ag_unroller;

static inline bool ag_is_unrolling(const ag_unroller *u) { return !u->declined && !u->b.failed; }

/* A nest of loops over the elements of a result and of up to three operands. */
enum { AG_RESULT, AG_NESTED = 4 };
typedef struct {
    int rank;
    int64_t shape[AG_RANK_CAPACITY + 2], stride[AG_RANK_CAPACITY + 2][AG_NESTED];
    int64_t lane_stride[AG_NESTED];
    const ag_ref *ref[AG_NESTED];
    /* The element at hand: */
    int64_t index[AG_RANK_CAPACITY + 2], offset[AG_NESTED];
} ag_nest;

/* A nest over the first `rank` axes of `shape`, with no tensor in it yet. */
void ag_nest_begin(ag_nest *nest, int rank, const int64_t *shape);

/* Walks through a view with its own strides, as tensor k. */
void ag_nest_view(ag_nest *nest, int k, const ag_ref *ref);

/* Takes the lanes out of the nest, from one of the `allowed` axes (bit 0 is the first): from where
 * an operand has its lanes, or else if `freely` from the first axis of their number. */
void ag_nest_choose_lanes(const ag_unroller *u, ag_nest *nest, uint32_t allowed, bool freely);

/* Takes the lanes from where tensor k has this stride. False if it has no such place. */
bool ag_nest_take_lanes(const ag_unroller *u, ag_nest *nest, int k, int64_t lane_stride);

/* Goes to the next element. After the last it gives false, and is at the first again. */
bool ag_nest_next(const ag_unroller *u, ag_nest *nest);

/* The element of tensor k that lies `further` on from the one at hand. */
ag_value ag_fetch(ag_unroller *u, const ag_nest *nest, int k, int64_t further);

/* Makes room for the elements of a buffer, which start as zeros. False on failure. */
bool ag_begin_elements(ag_unroller *u, const ag_buffer *buffer, int64_t lane_stride);

/* Where the element at this offset, which must be in the first lane, is kept. */
ag_value *ag_element_at(const ag_unroller *u, const ag_buffer *buffer, int64_t offset);

static inline ag_value ag_unrolled_number(ag_unroller *u, double number) {
    return ag_emit_number(&u->b, u->dtype, number);
}

/* Makes a run count only if the mask holds. */
void ag_require(ag_unroller *u, ag_value mask);

/* Up to here, the real type holds every integer. */
static inline double ag_largest_integer(const ag_unroller *u) {
    return u->dtype == AG_F32 ? 0x1p23 : 0x1p52;
}

/* One for each family. */
void ag_unroll_map(ag_unroller *u, const ag_vertex *v);
void ag_unroll_guard(ag_unroller *u, const ag_vertex *v);
void ag_unroll_reduction(ag_unroller *u, const ag_vertex *v);
void ag_unroll_product(ag_unroller *u, const ag_vertex *v);
void ag_unroll_cumsum(ag_unroller *u, const ag_vertex *v);
void ag_unroll_assembly(ag_unroller *u, const ag_vertex *v);
void ag_unroll_gather(ag_unroller *u, const ag_vertex *v);
void ag_unroll_scatter(ag_unroller *u, const ag_vertex *v);
void ag_unroll_factorisation(ag_unroller *u, const ag_vertex *v);

/* Stores a result, in row-major order, at a base. */
void ag_unroll_result(ag_unroller *u, const ag_ref *result, int base);

#endif
