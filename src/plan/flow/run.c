/* The ops of loops and branches, which plan their bodies and run those plans. */
#include "backend/interpret/map.h"
#include "plan/flow/machine_loop.h"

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
        if (body) flow->plan[k] = ag_plan_build(body, ag_plan_groups(body));
        if (ctx->keeps_graphs) continue;
        ag_release(ctx, flow->graph[k]);
        flow->graph[k] = NULL;
    }
    ag_unwind(ctx, height, AG_EMPTY);
    return !ctx->status;
}

/* A loop's scratch memory: the plan's workspace, a shift for each address, then a second state. */
static int64_t workspace_bytes(const ag_plan *plan) {
    return ag_round_up(plan->workspace_bytes, AG_ALIGNMENT);
}
static int64_t shift_bytes(const ag_frame *frame) {
    return ag_round_up((frame->inputs + frame->outputs) * (int64_t)sizeof(int64_t), AG_ALIGNMENT);
}

static int64_t prepare(const ag_frame *frame, void *state) {
    (void)state;
    ag_flow *flow = frame->payload;
    if (!plan_bodies(frame) || !flow->plan[0] || !flow->plan[flow->bodies - 1]) return -1;
    int64_t bytes = workspace_bytes(flow->plan[0]);
    if (!ag_is_loop(flow)) return ag_max64(bytes, workspace_bytes(flow->plan[flow->bodies - 1]));
    bytes += shift_bytes(frame);
    for (int k = 0; k < flow->layout.carried; k++)
        bytes += ag_round_up(ag_bytes_of(frame->out[k].type), AG_ALIGNMENT);
    return ag_max64(bytes, flow->machine ? ag_recurrence_scratch(flow->machine->code) : 0);
}

static bool run_once(const ag_frame *frame) {
    const ag_flow *flow = frame->payload;
    const ag_plan *plan = flow->plan[flow->bodies == AG_BRANCH_BODIES && !*frame->in[0].data];
    char **data = ag_plan_bind(plan, frame->scratch);
    for (int k = 0; k < frame->inputs; k++) data[k] = frame->in[k].data;
    for (int k = 0; k < frame->outputs; k++) data[frame->inputs + k] = frame->out[k].data;
    return ag_plan_run_steps(plan, frame->ctx, frame->scratch);
}

/* Points `*data` at the first slice of `x` to be visited, and gives the bytes to the next. */
static int64_t aim_at_slices(bool backwards, int64_t steps, const ag_array *x, char **data) {
    int64_t shift = steps && ag_elements(x->type) ? x->stride[0] * ag_dtype_size(x->dtype) : 0;
    *data = x->data + (backwards ? (steps - 1) * shift : 0);
    return backwards ? -shift : shift;
}

static bool repeat_plan(const ag_frame *frame, const ag_flow *flow, int64_t steps) {
    const ag_plan *plan = flow->plan[0];
    ag_scan_layout layout = flow->layout;
    char *workspace = frame->scratch;
    int64_t *shift = (int64_t *)(workspace + workspace_bytes(plan));
    char *spare = (char *)shift + shift_bytes(frame);
    char **in = ag_plan_bind(plan, workspace), **out = in + frame->inputs;
    /* The state alternates between two places, so that after all steps it is in the results. */
    for (int k = 0; k < layout.carried; k++) {
        ag_array first = frame->out[k];
        out[k] = steps % 2 ? first.data : spare;
        in[k] = first.data = steps % 2 ? spare : first.data;
        ag_copy_array(&frame->in[k], &first);
        spare += ag_round_up(ag_bytes_of(first.type), AG_ALIGNMENT);
    }
    for (int k = layout.carried; k < frame->inputs; k++) {
        in[k] = frame->in[k].data;
        if (ag_is_scanned(layout, k))
            shift[k] = aim_at_slices(layout.backwards, steps, &frame->in[k], &in[k]);
    }
    int64_t *out_shift = shift + frame->inputs;
    for (int k = layout.carried; k < frame->outputs; k++)
        out_shift[k] = aim_at_slices(layout.backwards, steps, &frame->out[k], &out[k]);

    bool conditional = layout.ending == AG_WHILE_TRUE;
    for (int64_t left = steps; left && (!conditional || *in[0]);) {
        if (!ag_plan_run_steps(plan, frame->ctx, workspace)) return false;
        for (int k = 0; k < layout.carried; k++) {
            char *next = out[k];
            out[k] = in[k];
            in[k] = next;
        }
        if (--left == 0) break;
        for (int k = layout.carried; k < layout.carried + layout.scanned; k++) in[k] += shift[k];
        for (int k = layout.carried; k < frame->outputs; k++) out[k] += out_shift[k];
    }
    for (int k = 0; k < layout.carried; k++)
        if (in[k] != frame->out[k].data)
            memcpy(frame->out[k].data, in[k], (size_t)ag_bytes_of(frame->out[k].type));
    return true;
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
    if (!done && !repeat_plan(frame, flow, steps)) return false;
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
