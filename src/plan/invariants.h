/* What must hold of a graph between passes, for assert(). */
#ifndef AG_PLAN_INVARIANTS_H
#define AG_PLAN_INVARIANTS_H

#include "plan/groups.h"

/* Each view of a computed buffer lies within it, and is read after its last writer. */
bool ag_graph_is_sound(const ag_graph *graph);

/* What ag_simplify and ag_prepare_loops promise. */
bool ag_graph_is_plain(const ag_graph *graph);
bool ag_graph_is_ready_to_fuse(const ag_graph *graph);

/* What a vertex reads is complete by its step, or is a value of its own loop. */
bool ag_groups_are_in_order(const ag_graph *graph);

#endif
