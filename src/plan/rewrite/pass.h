/* How a pass is written. A pass is one rule, which the driver shows each vertex in order. The rule
 * may add other vertices, and name one of their results as the replacement of the vertex's own.
 * Later vertices then read the replacement, through whatever view they had of the old buffer.
 *
 * Take t1 = neg(in0), t2 = add(in1, t1), t3 = exp(t2+1). At t2 the rule adds t4 = sub(in1, in0) and
 * replaces t2 by t4. It next sees t3 = exp(t4+1). Nothing reads t1 any more, so it is dropped. */
#ifndef AG_PLAN_REWRITE_PASS_H
#define AG_PLAN_REWRITE_PASS_H

#include "plan/graph.h"

/* Returns false to keep `v`, and true if it has replaced the results of `v` or added other writers
 * of them. The inputs of `v` have been rewritten. A buffer's count of readers is from before the
 * pass, so a new buffer has none. */
typedef bool ag_rewrite_rule(ag_graph *graph, ag_vertex *v);

/* Runs a pass over a pruned graph, and prunes it again. False after an error. */
bool ag_rewrite(ag_graph *graph, ag_rewrite_rule *rule);

/* A pass that must know a vertex's readers looks at all vertices first, from the last back, and
 * leaves notes on their results for the rule. The notes are cleared afterwards. */
typedef void ag_rewrite_survey(ag_graph *graph, ag_vertex *v);
bool ag_survey_and_rewrite(ag_graph *graph, ag_rewrite_survey *survey, ag_rewrite_rule *rule);

/* A call that carries a function, such as a scan, has planned it for the strides of its inputs. */
static inline bool ag_fixes_strides(const ag_vertex *v) {
    return v->kind == AG_CALL && v->call.payload;
}

/* `by` has the buffer's elements in the same order, in any shape. False if it is NULL. */
bool ag_replace(ag_buffer *buffer, const ag_ref *by);

/* The fewest axes that walk the elements of `x` in order, innermost first. Returns their number. */
int ag_merged_axes(const ag_ref *x, int64_t *size, int64_t *stride);

/* What `view` reads, if `contents` holds the elements of its buffer. NULL if no strides can say
 * that, as for a flat view of a broadcast. */
const ag_ref *ag_compose_views(ag_graph *graph, const ag_ref *view, const ag_ref *contents);

/* Takes the positions of a view as numbers, and follows the digit that is worth `unit` and has
 * `size` values. Sets how much a step on each axis changes it, and its range. False if it ever
 * carries. */
bool ag_follow_digit(const ag_ref *view, int64_t unit, int64_t size, int64_t *change,
                     int64_t *start, int64_t *end);

/* These add plain vertices, or simpler ones with the same result. They pass NULL on. */

#define AG_MOST_MAP_INPUTS 3

/* An elementwise op on inputs that broadcast to `type`. */
const ag_ref *ag_graph_map(ag_graph *graph, const ag_op *op, const ag_ref *const *in, int inputs,
                           ag_type type);
const ag_ref *ag_graph_binary(ag_graph *graph, ag_binary_rule rule, const ag_ref *a,
                              const ag_ref *b, ag_type type);
const ag_ref *ag_graph_reduce(ag_graph *graph, ag_reduction how, const ag_ref *x, uint32_t mask,
                              ag_type type);
const ag_ref *ag_graph_product(ag_graph *graph, const ag_op *op, const ag_ref *a, const ag_ref *b);

/* A reduction that keeps its axes, which may all have size 1. */
const ag_ref *ag_graph_reduce_keeping(ag_graph *graph, ag_reduction how, const ag_ref *x,
                                      uint32_t mask);

/* Whether `v` is a reduction that can be done in parts, and the op that joins two parts. */
bool ag_reduces_in_parts(const ag_vertex *v);
const ag_ref *ag_graph_combine(ag_graph *graph, ag_reduction how, const ag_ref *a, const ag_ref *b);

/* The view as a matrix of its last two axes, or of their transpose. */
const ag_ref *ag_graph_matrix(ag_graph *graph, const ag_ref *x, bool transposed);

/* What `x` is the negation of, or NULL. */
const ag_ref *ag_negated(const ag_ref *x);

#endif
