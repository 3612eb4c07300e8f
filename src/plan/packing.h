/* A product first copies its right operand into the panels that its kernel reads. Where several
 * products, or the slabs or loop steps of one, have the same operand, a step of its own does that
 * once for all. */
#ifndef AG_PLAN_PACKING_H
#define AG_PLAN_PACKING_H

#include "plan/groups.h"

/* For groups whose pipelines have been found. Gives the first, or NULL. */
ag_group *ag_share_packed_operands(ag_graph *graph, ag_group *groups);

#endif
