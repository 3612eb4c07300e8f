/* Finds the loops of the user's code again, in the trace that has unrolled them.
 *
 * The nodes are cut into units. Most are connected components, as one pass through a loop's body
 * is. Components that are alike node for node, and wait for the same level of other units, are
 * repeats: they run as one, each in a lane, whatever constants and outside values they read.
 *
 * Passes are often connected, though: by a value that was computed before the loop, by the array
 * of an earlier loop, or by a sum that all add to. So an edge is cut if it is longer than some
 * `reach`, which should lie between the length of a pass and that of its loop. A few are tried.
 *
 * Passes that really need each other, as steps in time do, form a recurrence, which is one unit. */
#ifndef AG_TRACE_REPEATS_H
#define AG_TRACE_REPEATS_H

#include "trace/trace.h"

/* Fewer do not fill a vector. */
#define AG_FEWEST_REPEATS 8

typedef struct {
    int32_t last;  /* the last node that reads it, or itself */
    uint8_t count; /* of its uses, as a result too; it stops at 255 */
    bool is_result;
} ag_uses;

/* `steps` passes of `period` nodes. An operand is either computed at a fixed distance, in its own
 * pass or the one before, or in all passes it is from outside. */
typedef struct {
    int32_t first, period, steps;
} ag_recurrence;

typedef enum {
    AG_IN_LANES,  /* repeats */
    AG_AS_SUMS,   /* chains of additions and subtractions, whose partial sums nothing else reads */
    AG_AS_SCAN,   /* one recurrence */
    AG_ONE_BY_ONE /* nodes, and not units */
} ag_way;

typedef struct {
    uint64_t signature;  /* equal for alike components */
    int32_t start, size; /* of its nodes in `member`, which are in the trace's order */
    ag_way way;
    int32_t period; /* of a recurrence */
} ag_unit;

/* Units or nodes that run together. */
typedef struct {
    ag_way way;
    int32_t level, start, count; /* its items in `item` */
} ag_task;

/* The context owns the arrays. */
typedef struct {
    const ag_uses *uses;
    int32_t *unit_of, *position; /* of each node; an input's unit is -1 */
    int32_t *member, *item;
    ag_unit *unit;
    ag_task *task; /* each after those that it needs */
    int32_t units, tasks;
} ag_grouping;

static inline const int32_t *ag_members_of(const ag_grouping *g, int32_t unit) {
    return g->member + g->unit[unit].start;
}

/* With `has_lanes`, a batch fills the vectors already, so only the plainest repeats are sought. */
bool ag_find_repeats(ag_ctx *ctx, const ag_trace *t, bool has_lanes, ag_grouping *g);

/* What follows are the parts of that. */

/* Uninitialised memory that the context owns. */
static inline void *ag_owned_array(ag_ctx *ctx, int64_t count, size_t size) {
    return ctx->status ? NULL : ag_own(ctx, ag_block_new(ctx, (size_t)count * size, NULL));
}

typedef struct {
    ag_recurrence *at;
    int32_t count;
} ag_recurrences;

/* Sets the units of `g`, which has its `uses`. False after an error. */
bool ag_cut_into_units(ag_ctx *ctx, const ag_trace *t, int32_t reach, ag_recurrences kept,
                       ag_grouping *g);

/* The long recurrences among the nodes that are marked `alone`. The context owns them. */
ag_recurrences ag_find_recurrences(ag_ctx *ctx, const ag_trace *t, const bool *alone);

#endif
