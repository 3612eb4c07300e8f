/* Replaces a loop or a branch by one that does only what is needed of it. */
#ifndef AG_PLAN_FLOW_REBUILD_H
#define AG_PLAN_FLOW_REBUILD_H

#include "plan/flow/flow.h"

/* A value of a step that the outer graph computes instead: once, or for all steps. */
typedef struct {
    const ag_ref *operand; /* NULL if the step still computes it */
    bool sliced;
} ag_supplied;

typedef struct {
    ag_graph *outer;
    ag_vertex *call;
    const ag_flow *flow;
    bool *wanted;          /* for each result: whether the new call is to replace it */
    ag_supplied *supplied; /* for each buffer of the first body, by number */
    /* Values of a step that are to be stacked, as the last results of the new call. */
    AG_VECTOR_OF(const ag_ref *) shown;
} ag_flow_edit;

/* An edit that changes nothing, and wants the results that are read. False after an error. */
bool ag_begin_flow_edit(ag_flow_edit *edit, ag_graph *outer, ag_vertex *call);

/* Adds the new call, with simplified bodies, to the outer graph. Results, states and operands that
 * nothing needs are dropped, a state that never changes becomes a parameter, and a parameter that
 * is one number moves into the body. NULL after an error. */
ag_vertex *ag_rebuild_flow(const ag_flow_edit *edit);

#endif
