/* Lowering: from the vertices of a graph to programs. */
#ifndef AG_PLAN_LOWER_H
#define AG_PLAN_LOWER_H

#include "ir/build.h"
#include "plan/plan.h"

/* One element of result k of an elementwise vertex, from one of each input, as this type. */
ag_value ag_lower_element(ag_builder *b, const ag_vertex *v, int k, ag_dtype dtype,
                          const ag_value *x);

/* Ends the building of a program: drops its dead code, and verifies it in a debug build. False if
 * there is no memory. */
bool ag_finish_program(ag_builder *b);

/* The program of a fused loop, whose buffers have been placed. For a `target`, light rules become
 * primitives. False if there is no memory. */
bool ag_lower_loop(const ag_group *group, const ag_target *target, ag_bump_allocator memory,
                   ag_program *program);

#endif
