/* Unrolling: a whole small plan as one program, in which each element of each tensor is a value.
 *
 * A product of two 3 x 3 matrices becomes 27 multiply-adds, and those with a constant zero drop
 * out. One axis may stay rolled, and fill the lanes of a vector: a batch, or the directions of a
 * Jacobian. With lanes of 64, a tensor [64, 3] is three values, and a tensor [3] is three uniform
 * ones.
 *
 * The program is speculative (ir/program.h), so a plan keeps its ordinary steps too, and runs those
 * if a guard fails. That is also how an index out of range gets its message.
 *
 * choose.c decides whether and how to unroll, elements.c walks through tensors, and each of the
 * other files unrolls a family of ops. */
#ifndef AG_PLAN_UNROLL_UNROLL_H
#define AG_PLAN_UNROLL_UNROLL_H

#include "backend/native/unrolled.h"
#include "plan/graph.h"

/* The program of a simplified graph, as a block with one reference. NULL if the graph has an op
 * that does not unroll, if its ordinary steps are likely to be faster, or after an error. */
ag_program *ag_unroll(ag_graph *graph, const ag_target *target);
ag_program *ag_unroll_without_lanes(ag_graph *graph, const ag_target *target);

/* Products with zero stay in the `exact` program of a graph, which may be NULL, for the sign of a
 * result that is zero. This one drops them, and its guards fail at such a result. It is NULL unless
 * that gains much. */
ag_program *ag_unroll_without_signs(ag_graph *graph, const ag_program *exact);

#endif
