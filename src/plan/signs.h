/* Where the sign of a zero matters. Elsewhere 0 + x is x, and 0 x is 0 for a finite x. */
#ifndef AG_PLAN_SIGNS_H
#define AG_PLAN_SIGNS_H

#include "plan/graph.h"

/* For each buffer of a plain graph: whether the signs of its zeros can show in a value. Without
 * `of_results`, a result of 0 is as good as -0. NULL if there is no memory. */
bool *ag_signs_to_keep(ag_graph *graph, bool of_results);

#endif
