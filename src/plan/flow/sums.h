/* Running sums: states of a loop to which each step only adds a term, as the gradient of a
 * parameter is. No other value depends on them, so their terms may be added in any way. */
#ifndef AG_PLAN_FLOW_SUMS_H
#define AG_PLAN_FLOW_SUMS_H

#include "plan/flow/rebuild.h"

typedef struct {
    const ag_ref *term; /* NULL if the state is no running sum */
    bool subtracts;
} ag_running_sum;

/* One for each state of a loop whose step is simplified. The context owns them. */
ag_running_sum *ag_find_running_sums(ag_ctx *ctx, const ag_flow *loop);

/* ag_rebuild_flow for a loop, which also takes out the running sums whose terms are mostly zeros.
 * The gradient of a table is one: a step that looks up one entry would add a whole table. The loop
 * stacks the few entries instead, and they are put in their places once, after it. The same
 * goes for sums of thin products, which become one product. */
bool ag_rebuild_without_sparse_sums(ag_flow_edit *edit);

#endif
