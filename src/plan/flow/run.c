/* The ops of loops and branches, which plan their bodies and run those plans. */
#include "plan/flow/machine_loop.h"
#include "plan/flow/states.h"

bool ag_refuse_endless_loop(ag_ctx *ctx, int64_t steps) {
    return ag_error(ctx, AG_ERROR_LIMIT, "while", AG_EMPTY,
                    "the condition still holds after %lld steps, which is the bound",
                    (long long)steps);
}

static bool plan_bodies(const ag_frame *frame) {
    ag_ctx *ctx = frame->ctx;
    ag_flow *flow = frame->payload;
    size_t height = ctx->height;
    if (ag_is_loop(flow) && !flow->plan[0] && flow->stage != AG_AS_RECORDED)
        flow->machine = ag_retain(ag_compile_loop(frame));
    for (int k = 0; k < flow->bodies && !flow->plan[k] && !ctx->status; k++) {
        ag_graph *body = ag_flow_body_copy(ctx, flow, k);
        if (body && ag_is_loop(flow)) {
            ag_release(ctx, flow->routes);
            body->first_parameter = flow->layout.carried + flow->layout.scanned;
            flow->routes = ag_route_states(body, flow->layout.carried);
        }
        if (!ctx->status) flow->plan[k] = ag_plan_build(body, ag_plan_groups(body));
        if (ctx->keeps_graphs) continue;
        ag_release(ctx, flow->graph[k]);
        flow->graph[k] = NULL;
    }
    ag_unwind(ctx, height, AG_EMPTY);
    return !ctx->status;
}

static int64_t prepare(const ag_frame *frame, void *state) {
    (void)state;
    ag_flow *flow = frame->payload;
    if (!plan_bodies(frame) || !flow->plan[0] || !flow->plan[flow->bodies - 1]) return -1;
    if (!ag_is_loop(flow))
        return ag_max64(ag_workspace_of_body(flow->plan[0]),
                        ag_workspace_of_body(flow->plan[flow->bodies - 1]));
    return ag_max64(ag_repeat_scratch(frame),
                    flow->machine ? ag_recurrence_scratch(flow->machine->code) : 0);
}

static bool run_once(const ag_frame *frame) {
    const ag_flow *flow = frame->payload;
    const ag_plan *plan = flow->plan[flow->bodies == AG_BRANCH_BODIES && !*frame->in[0].data];
    char **data = ag_plan_bind(plan, frame->scratch);
    for (int k = 0; k < frame->inputs; k++) data[k] = frame->in[k].data;
    for (int k = 0; k < frame->outputs; k++) data[frame->inputs + k] = frame->out[k].data;
    return ag_plan_run_steps(plan, frame->ctx, frame->scratch);
}

static bool run_loop(const ag_frame *frame) {
    const ag_flow *flow = frame->payload;
    int64_t steps = flow->layout.ending == AG_COUNTED_STEPS
                        ? *(const int64_t *)frame->in[frame->inputs - 1].data
                        : flow->layout.steps;
    assert(steps >= 0 && steps <= flow->layout.steps);
    bool is_idle = !steps || (flow->layout.ending == AG_WHILE_TRUE && !*frame->in[0].data);
    ag_recurrence_call call = {frame->in, frame->out, steps, frame->scratch};
    bool done = flow->machine && !is_idle && ag_run_recurrence(flow->machine->code, &call);
    if (!done && !ag_repeat_plan(frame, steps)) return false;
    return flow->layout.ending != AG_WHILE_TRUE || !*frame->out[0].data ||
           ag_refuse_endless_loop(frame->ctx, steps);
}

static ag_child_plan child(const ag_frame *frame, int k) {
    const ag_flow *flow = frame->payload;
    if (k >= flow->bodies) return (ag_child_plan){NULL, NULL};
    if (flow->bodies == AG_BRANCH_BODIES)
        return (ag_child_plan){k ? "false branch" : "true branch", flow->plan[k]};
    return (ag_child_plan){ag_is_loop(flow) ? "step" : "body", flow->plan[0]};
}

ag_flow *ag_flow_of(const ag_vertex *v) {
    return v->kind == AG_CALL && v->op->child == child ? v->call.payload : NULL;
}

ag_flow *ag_flow_of_call(const ag_frame *frame) {
    return frame->op->child == child ? frame->payload : NULL;
}

enum { EFFECTS = 1, IMPURE = 2, ORDERED = 4, TRAITS = 8 };

#define OP(title, function, traits)                                                                \
    {                                                                                              \
        .name = (title), .effects = EFFECTS & (traits), .impure = IMPURE & (traits),               \
        .ordered = ORDERED & (traits), .run = (function), .prepare = prepare, .child = child       \
    }
#define WITH_ALL_TRAITS(...)                                                                       \
    {                                                                                              \
        OP(__VA_ARGS__, 0), OP(__VA_ARGS__, 1), OP(__VA_ARGS__, 2), OP(__VA_ARGS__, 3),            \
            OP(__VA_ARGS__, 4), OP(__VA_ARGS__, 5), OP(__VA_ARGS__, 6), OP(__VA_ARGS__, 7)         \
    }

const ag_op *ag_flow_op(const ag_flow *flow) {
    static const ag_op scans[TRAITS] = WITH_ALL_TRAITS("scan", run_loop),
                       whiles[TRAITS] = WITH_ALL_TRAITS("while", run_loop),
                       branches[TRAITS] = WITH_ALL_TRAITS("cond", run_once),
                       region = OP("region", run_once, 0);
    int traits = flow->layout.ending == AG_WHILE_TRUE ? EFFECTS : 0;
    for (int k = 0; k < flow->bodies; k++)
        for (const ag_vertex *v = flow->graph[k]->first; v; v = v->next)
            traits |= v->required * EFFECTS | v->op->impure * IMPURE | v->op->ordered * ORDERED;
    if (!ag_is_loop(flow)) return flow->bodies == AG_BRANCH_BODIES ? &branches[traits] : &region;
    return flow->layout.ending == AG_ALL_STEPS ? &scans[traits] : &whiles[traits];
}
