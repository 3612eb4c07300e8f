/* How the state of a loop gets from one run of its step's plan to the next, with no copy.
 *
 * Take (u, previous) -> (f(u, previous), u), where f reads u at shifts. The second result is only a
 * pointer that is passed on. The first overwrites `previous`, which f reads index for index. So two
 * arrays take turns. A state that the loop stacks for a backward pass is computed in its row. */
#ifndef AG_PLAN_FLOW_STATES_H
#define AG_PLAN_FLOW_STATES_H

#include "plan/flow/flow.h"

/* Where the next value of one state goes. */
typedef struct {
    /* The donors are a permutation of the states. */
    enum {
        AG_NEW_STATE,         /* to spare memory, and the donor's is spare afterwards */
        AG_OVERWRITING_STATE, /* the plan lets it have the donor's memory */
        AG_PASSED_STATE,      /* it is the donor's value, and no result of the plan */
    } kind;
    int donor;
    bool donates;
    int stack; /* the result that is this state before the step, and none of the plan's; or 0 */
} ag_state_route;

/* A block. */
struct ag_state_routes {
    int count;
    bool all_stacks_are_states;
    ag_state_route of[];
};

/* Takes from a step the results that are only its states, and sets its routes. Gives one reference
 * to those, or NULL with an error. */
ag_state_routes *ag_route_states(ag_graph *step, int carried);

/* Completes the routes of a step whose buffers have been placed, and moves some of those. */
void ag_overwrite_states(ag_graph *step, const ag_group *groups);

/* The scratch memory that the following needs. */
int64_t ag_repeat_scratch(const ag_frame *frame);

/* Runs the plan of a loop's step up to so many times. False after an error. */
bool ag_repeat_plan(const ag_frame *frame, int64_t steps);

#endif
