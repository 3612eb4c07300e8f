/* Rewrites: passes that turn a recorded graph into a cheaper one with the same results. They run in
 * two stages, and each gives false after an error. After either, the graph holds only the vertices
 * that are needed, and each buffer knows its readers. pass.h says how to write a pass. */
#ifndef AG_PLAN_REWRITE_REWRITE_H
#define AG_PLAN_REWRITE_REWRITE_H

#include "plan/graph.h"

/* Algebra, and the sharing of equal vertices. The graph stays plain: it has only the kinds of
 * vertex that recording makes, each buffer has one writer, and a result may be any view. */
bool ag_simplify(ag_graph *graph);

/* Turns a plain graph into what fusion and lowering take: no assembly is left, and each result is
 * all of a buffer of its own. */
bool ag_prepare_loops(ag_graph *graph);

/* Whether a plain vertex has rows so short that ag_prepare_loops is likely to split them. */
bool ag_has_short_rows(const ag_vertex *v);

#endif
