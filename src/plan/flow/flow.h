/* Control flow in a graph: a loop or a branch is a call whose payload holds the graph of its body.
 *
 * A body has an input for each operand of the call, and no live inputs. It reads the state from
 * row-major memory, and any other operand with the strides that this has in the outer graph.
 *
 * A loop's operands are the first state, the scanned tensors and the parameters. Its results are
 * the last state, and the step's further results stacked on a new first axis. A branch runs its
 * first body if operand 0, a bool, holds, and else its second. A plan also makes calls that run one
 * body once (regions.c), after ag_simplify.
 *
 * These calls have no derivatives: the ops of control/ record one for each transformed body.
 * record.c makes them, settle.c rewrites them along with the outer graph, and run.c runs them. A
 * loop hands on its state as states.h says. */
#ifndef AG_PLAN_FLOW_FLOW_H
#define AG_PLAN_FLOW_FLOW_H

#include "plan/plan.h"

typedef enum {
    AG_ALL_STEPS,
    /* The last operand, an i64 of at most `steps`, says how many steps run. They have the first so
     * many slices and rows, and the other rows of a result are undefined. */
    AG_COUNTED_STEPS,
    /* It runs for as long as state 0, a bool, holds, and fails if that still does after `steps`.
     * Nothing is scanned or stacked. */
    AG_WHILE_TRUE,
} ag_loop_ending;

typedef struct {
    int carried, scanned;
    int64_t steps;  /* at least 1 */
    bool backwards; /* the first step has the last slices and rows */
    ag_loop_ending ending;
} ag_scan_layout;

static inline bool ag_is_scanned(ag_scan_layout layout, int input) {
    return input >= layout.carried && input < layout.carried + layout.scanned;
}

/* What a loop may keep of all its steps, in bytes, to save computing it again. */
#define AG_LOOP_MEMORY ((int64_t)32 << 20)

enum { AG_LOOP_BODIES = 1, AG_BRANCH_BODIES = 2 };

/* A block. Several graphs may share it, so a rewrite makes a new one. */
typedef struct {
    int bodies;
    ag_scan_layout layout; /* zero unless it is a loop */
    ag_graph *graph[2];    /* plain; released once planned, unless the context keeps graphs */
    ag_plan *plan[2];      /* set when a plan prepares the call */
    struct ag_machine_loop *machine; /* likewise, if a loop has that form */
    ag_state_routes *routes;         /* likewise, of a loop */
    bool last_state_unread;
    enum { AG_AS_RECORDED, AG_TRIMMED, AG_SETTLED } stage;
    int results_read; /* when it was last rewritten */
} ag_flow;

/* NULL if the vertex is neither a loop nor a branch. */
ag_flow *ag_flow_of(const ag_vertex *v);
ag_flow *ag_flow_of_call(const ag_frame *frame);

static inline bool ag_is_loop(const ag_flow *flow) { return flow->layout.steps; }

/* A copy of body k that may be rewritten and planned. The context owns it. */
ag_graph *ag_flow_body_copy(ag_ctx *ctx, const ag_flow *flow, int k);

/* Each records its bodies, and dispatches the call. A branch's second function may be NULL, which
 * gives zeros. */
void ag_dispatch_loop(ag_ctx *ctx, ag_fn *step, ag_scan_layout layout, ag_list in, ag_tensor **out);
void ag_dispatch_branch(ag_ctx *ctx, ag_fn *if_true, ag_fn *if_false, ag_list in, ag_tensor **out);

/* A tensor without data, for ag_record. It is row-major if `stride` is NULL. */
ag_tensor *ag_stand_in(ag_ctx *ctx, ag_type type, const int64_t *stride, bool weak);

/* Stand-ins with the types and strides of what a body gets. */
ag_list ag_step_inputs(ag_ctx *ctx, ag_scan_layout layout, ag_list in);

/* Fails unless result `k` of a step has the type that the state, or the first step's result, has.
 */
bool ag_check_steady(ag_ctx *ctx, const char *op, int k, ag_type got, ag_type before);

/* Fails unless the two branches give result `k` one type. */
bool ag_check_alike(ag_ctx *ctx, int k, ag_type if_true, ag_type if_false);

/* Sets the error of a loop that has reached its bound, and returns false. */
bool ag_refuse_endless_loop(ag_ctx *ctx, int64_t steps);

/* What follows is for the files of this folder, and for the driver of rewrites. */

/* A call's scratch memory begins with so many bytes for the plan of a body. */
static inline int64_t ag_workspace_of_body(const ag_plan *plan) {
    return ag_round_up(plan->workspace_bytes, AG_ALIGNMENT);
}

/* Without bodies yet. The context owns it. */
ag_flow *ag_flow_new(ag_ctx *ctx, int bodies, ag_scan_layout layout);

/* The op of a call with these bodies, which has their effects. */
const ag_op *ag_flow_op(const ag_flow *flow);

/* The type of result k of the call; `shape` is room for AG_RANK_CAPACITY sizes. */
ag_type ag_flow_result_type(const ag_flow *flow, int k, int64_t *shape);

/* Whether the rule below has work left in a pruned graph. */
bool ag_has_unsettled_flow(const ag_graph *graph);
bool ag_settle_flow(ag_graph *graph, ag_vertex *v);

bool ag_has_flow(const ag_graph *graph);

/* For a simplified graph with a target. False after an error. */
bool ag_unroll_between_flow(ag_graph *graph);

#endif
