/* A recorded loop as one call, which runs the plan of its step again and again. */
#include "backend/interpret/map.h"
#include "control/inner_plan.h"
#include "control/repeat.h"

typedef struct {
    ag_plan *plan;
    ag_scan_layout layout;
} planned_loop;

/* The scratch memory: the plan's workspace, a shift for each address, then a second state. */
static int64_t workspace_bytes(const ag_plan *plan) {
    return ag_round_up(plan->workspace_bytes, AG_ALIGNMENT);
}
static int64_t shift_bytes(const ag_frame *frame) {
    return ag_round_up((frame->inputs + frame->outputs) * (int64_t)sizeof(int64_t), AG_ALIGNMENT);
}

static int64_t prepare(const ag_frame *frame, void *state) {
    (void)state;
    const planned_loop *self = frame->payload;
    int64_t bytes = workspace_bytes(self->plan) + shift_bytes(frame);
    for (int k = 0; k < self->layout.carried; k++)
        bytes += ag_round_up(ag_bytes_of(frame->out[k].type), AG_ALIGNMENT);
    return bytes;
}

/* Points `*data` at the first slice of `x` to be visited, and gives the bytes to the next. */
static int64_t aim_at_slices(ag_scan_layout layout, const ag_array *x, char **data) {
    int64_t shift = ag_elements(x->type) ? x->stride[0] * ag_dtype_size(x->dtype) : 0;
    *data = x->data + (layout.backwards ? (layout.steps - 1) * shift : 0);
    return layout.backwards ? -shift : shift;
}

static bool run(const ag_frame *frame) {
    const planned_loop *self = frame->payload;
    ag_scan_layout layout = self->layout;
    char *workspace = frame->scratch;
    int64_t *shift = (int64_t *)(workspace + workspace_bytes(self->plan));
    char *spare = (char *)shift + shift_bytes(frame);
    char **in = ag_plan_bind(self->plan, workspace), **out = in + frame->inputs;
    /* The state alternates between two places, so that the last one lands in the results. */
    for (int k = 0; k < layout.carried; k++) {
        ag_array first = frame->out[k];
        out[k] = layout.steps % 2 ? first.data : spare;
        in[k] = first.data = layout.steps % 2 ? spare : first.data;
        ag_copy_array(&frame->in[k], &first);
        spare += ag_round_up(ag_bytes_of(first.type), AG_ALIGNMENT);
    }
    for (int k = layout.carried; k < frame->inputs; k++) {
        in[k] = frame->in[k].data;
        if (ag_is_scanned(layout, k)) shift[k] = aim_at_slices(layout, &frame->in[k], &in[k]);
    }
    int64_t *out_shift = shift + frame->inputs;
    for (int k = layout.carried; k < frame->outputs; k++)
        out_shift[k] = aim_at_slices(layout, &frame->out[k], &out[k]);

    for (int64_t left = layout.steps; ag_plan_run_steps(self->plan, frame->ctx, workspace);) {
        if (--left == 0) return true;
        for (int k = 0; k < layout.carried; k++) {
            char *next = out[k];
            out[k] = in[k];
            in[k] = next;
        }
        for (int k = layout.carried; k < layout.carried + layout.scanned; k++) in[k] += shift[k];
        for (int k = layout.carried; k < frame->outputs; k++) out[k] += out_shift[k];
    }
    return false;
}

ag_list ag_step_inputs(ag_ctx *ctx, ag_scan_layout layout, ag_list in) {
    ag_tensor **x = ag_extended_list(ctx, AG_EMPTY, in.count);
    for (int k = 0; x && k < in.count; k++) {
        const ag_tensor *whole = ag_current(in.at[k]);
        int sliced = ag_is_scanned(layout, k);
        const int64_t *stride =
            k >= layout.carried && whole->stride ? whole->stride + sliced : NULL;
        x[k] = ag_stand_in(ctx, ag_inner_type(whole->type, sliced), stride,
                           k >= layout.carried && whole->weak);
    }
    return (ag_list){x, in.count};
}

static void release_plan(ag_ctx *ctx, void *block) {
    ag_release(ctx, ((planned_loop *)block)->plan);
}

static bool has_effects(const ag_plan *plan) {
    for (int k = 0; k < plan->steps; k++)
        if (!plan->step[k].loop && plan->step[k].frame.op->effects) return true;
    return false;
}

static ag_child_plan child(const ag_frame *frame, int k) {
    return (ag_child_plan){"step", k == 0 ? ((planned_loop *)frame->payload)->plan : NULL};
}

#define LOOP_OP(has_effects, is_impure)                                                            \
    {                                                                                              \
        .name = "scan", .effects = has_effects, .impure = is_impure, .run = run, .child = child,   \
        .prepare = prepare                                                                         \
    }

void ag_repeat_planned(const ag_step *step, ag_tensor **out) {
    static const ag_op ops[2][2] = {{LOOP_OP(false, false), LOOP_OP(false, true)},
                                    {LOOP_OP(true, false), LOOP_OP(true, true)}};
    typedef int64_t sizes[AG_RANK_CAPACITY];
    ag_ctx *ctx = step->ctx;
    const ag_repeat *repeat = step->payload;
    ag_scan_layout layout = repeat->layout;
    ag_plan *plan =
        ag_inner_plan(ctx, repeat->base.fn.inner, ag_step_inputs(ctx, layout, step->in));
    planned_loop *self = ag_own(ctx, ag_block_zeroed(ctx, sizeof *self, release_plan));
    sizes *shape = ag_scratch(ctx, sizeof(sizes) * (size_t)step->outputs);
    AG_TEMPORARY(ctx, ag_type, type, step->outputs);
    if (!plan || !self || !shape || !type) return;
    *self = (planned_loop){ag_retain(plan), layout};
    for (int k = 0; k < step->outputs; k++) {
        type[k] = plan->result[k];
        if (k < layout.carried)
            ag_check_steady(ctx, k, type[k], step->in.at[k]->type);
        else if (type[k].rank + 1 < AG_RANK_CAPACITY)
            type[k] = ag_batched_type(type[k], layout.steps, shape[k]);
        else
            ag_error(ctx, AG_ERROR_LIMIT, "scan", step->in, "an output has too many axes");
    }
    /* The attribute makes the step a part of the digest of the loop's results. */
    ag_dispatch(&(ag_step){&ops[has_effects(plan)][plan->live || ag_calls_impure_op(plan)], ctx,
                           step->in, type, step->outputs, AG_INTS((int64_t)plan->digest), self},
                out);
}
