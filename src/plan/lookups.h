/* Rolls, and gathers and scatters of whole rows, without a copy of all that they move. */
#ifndef AG_PLAN_LOOKUPS_H
#define AG_PLAN_LOOKUPS_H

#include "plan/graph.h"

/* Adds a gather as a vertex that can join a loop, if it moves long enough rows. Otherwise NULL. */
const ag_ref *ag_graph_lookup(ag_graph *graph, const ag_step *gather, const ag_ref *const *in);

/* The same for an assembly of two parts that cover the whole, if it is a roll of dense memory. */
const ag_ref *ag_graph_roll(ag_graph *graph, const ag_ref *const *part,
                            const ag_ref *const *target);

/* Adds a scatter that picks and weights its own rows, if its source is a lookup or a broadcast,
 * perhaps with a factor for each row. Otherwise NULL. */
const ag_ref *ag_graph_scatter_rows(ag_graph *graph, const ag_step *scatter,
                                    const ag_ref *const *in);

#endif
