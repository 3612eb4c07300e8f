/* Buffers that several vertices write, each a part. Both give NULL after an error. */
#ifndef AG_PLAN_ASSEMBLY_H
#define AG_PLAN_ASSEMBLY_H

#include "plan/graph.h"

/* Adds a step of the family AG_ASSEMBLY. Uses the list of its parts as scratch. */
const ag_ref *ag_graph_assemble(ag_graph *graph, const ag_step *step, const ag_ref **part);

/* A copy of `x` in a buffer that no equal copy shares. */
const ag_ref *ag_graph_own_buffer(ag_graph *graph, const ag_ref *x);

#endif
