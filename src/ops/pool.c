/* One op for each ag_pooling, over any leading axes. The maximum has the positions as a second
 * result; its derivatives pick from those positions, and place into them. */
#include "kernels/image/pool.h"
#include "ops/in_c/in_c.h"
#include "ops/patterns.h"
#include "ops/steep.h"
#include "ops/windows.h"

/* Positions are counted in f32. */
#define MOST_TAPS (1 << 24)

static int64_t prepare(const ag_frame *frame, void *state) {
    const ag_array *x = frame->in;
    int64_t planes = ag_product(x->shape, x->rank - 2);
    return ag_scratch_with_inputs(frame, ag_pool_prepare(state, frame->op->rule, x->dtype, planes,
                                                         ag_window_in(frame->attr)));
}

static bool run(const ag_frame *frame) {
    char *in[2] = {0}, *scratch = ag_row_major_inputs(frame, in), *out = frame->out->data;
    char *positions = frame->outputs == 2 ? frame->out[1].data : in[1];
    bool transposed = frame->op->rule >= AG_POOL_PLACE;
    ag_pool_run(frame->state, transposed ? out : in[0], transposed ? in[0] : out, positions,
                scratch);
    return true;
}

static const ag_op ops[AG_POOL_SPREAD + 1];

/* `positions` is NULL for a pooling that has none. */
static ag_tensor *linear(ag_pooling pooling, ag_tensor *x, ag_tensor *positions, ag_type type,
                         ag_ints attr) {
    bool picks = pooling == AG_POOL_PICK || pooling == AG_POOL_PLACE;
    return ag_apply(&ops[pooling], (ag_list){(ag_tensor *[]){x, positions}, 1 + picks}, type, attr);
}

static ag_tensor *positions_of(const ag_step *step, ag_tensor *const *out) {
    if (step->outputs == 2) return ag_stop_gradient(out[1]);
    return step->in.count == 2 ? step->in.at[1] : NULL;
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    ag_pooling pooling = step->op->rule == AG_POOL_MAX ? AG_POOL_PICK : step->op->rule;
    if (ag_dispatch(step, out))
        *out_tangent =
            linear(pooling, tangent[0], positions_of(step, out), *step->type, step->attr);
}

static void pull(const ag_pull *from, ag_tensor **gradient) {
    static const ag_pooling partner[] = {[AG_POOL_MAX] = AG_POOL_PLACE,
                                         [AG_POOL_PICK] = AG_POOL_PLACE,
                                         [AG_POOL_MEAN] = AG_POOL_SPREAD,
                                         [AG_POOL_PLACE] = AG_POOL_PICK,
                                         [AG_POOL_SPREAD] = AG_POOL_MEAN};
    const ag_step *step = &from->step;
    gradient[0] = linear(partner[step->op->rule], from->cotangent[0], positions_of(step, from->out),
                         from->in_type[0], step->attr);
}

static unsigned reads(const ag_step *step, unsigned wanted) {
    (void)wanted;
    return step->outputs == 2 ? AG_RESULTS_BIT : AG_INPUT_BIT(1);
}

#define OP(pooling, text)                                                                          \
    [pooling] = {.name = text,                                                                     \
                 .rule = pooling,                                                                  \
                 .run = run,                                                                       \
                 .write_c = ag_pooling_in_c,                                                       \
                 .prepare = prepare,                                                               \
                 .state_bytes = sizeof(ag_pool_plan),                                              \
                 .push = push,                                                                     \
                 .pull = pull,                                                                     \
                 .steep = &ag_reach_by_pull,                                                       \
                 .reads = reads,                                                                   \
                 .pattern = ag_pool_pattern,                                                       \
                 .batch_axes = ag_axes_before_planes,                                              \
                 .batch = ag_batch_leading}

static const ag_op ops[AG_POOL_SPREAD + 1] = {
    OP(AG_POOL_MAX, "max_pool2d"),           OP(AG_POOL_PICK, "max_pool2d_pick"),
    OP(AG_POOL_MEAN, "avg_pool2d"),          OP(AG_POOL_PLACE, "max_pool2d_place"),
    OP(AG_POOL_SPREAD, "avg_pool2d_spread"),
};

static ag_tensor *pool(ag_pooling pooling, ag_tensor *x, ag_pool_options options) {
    AG_HOLD_FOR_OP(x);
    const char *op = ops[pooling].name;
    ag_list operands = AG_LIST(x);
    ag_ctx *ctx = ag_enter_images(op, operands, 4);
    if (!ctx) return NULL;
    ag_window w = AG_UNIT_WINDOW;
    bool overpadded = false, whole_plane = true;
    for (int k = 0; k < 2; k++) {
        w.in[AG_HEIGHT + k] = x->shape[2 + k];
        w.kernel[AG_HEIGHT + k] = options.kernel[k];
        w.stride[AG_HEIGHT + k] = options.stride[k] ? options.stride[k] : options.kernel[k];
        w.padding[AG_HEIGHT + k] = options.padding[k];
        overpadded |= options.padding[k] > options.kernel[k] / 2;
        whole_plane &= options.kernel[k] == x->shape[2 + k] && options.padding[k] == 0;
    }
    if (!ag_fit_window(op, operands, &w, 2, false)) return NULL;
    if (overpadded)
        return ag_error(ctx, AG_ERROR_ARGUMENT, op, operands,
                        "the padding %s exceeds half the kernel's size %s",
                        ag_ints_text((ag_ints){options.padding, 2}).text,
                        ag_ints_text((ag_ints){options.kernel, 2}).text);
    if (ag_taps(&w) > MOST_TAPS)
        return ag_error(ctx, AG_ERROR_LIMIT, op, operands, "a window has more than %d elements",
                        MOST_TAPS);
    /* One window to a plane would fill only one lane. */
    if (pooling == AG_POOL_MEAN && whole_plane)
        return ag_blame(op, operands, ag_mean(x, AG_KEEP_AXES(2, 3)));
    const int64_t shape[] = {x->shape[0], x->shape[1], w.out[AG_HEIGHT], w.out[AG_WIDTH]};
    ag_type type = {ag_floating(x->dtype), 4, shape};
    ag_tensor *out[2];
    ag_dispatch(&(ag_step){&ops[pooling], ctx, AG_LIST(ag_convert(x, type.dtype)),
                           (ag_type[]){type, type}, pooling == AG_POOL_MAX ? 2 : 1,
                           ag_window_attr(&w), NULL},
                out);
    return ag_blame(op, operands, out[0]);
}

ag_tensor *ag_max_pool2d(ag_tensor *x, ag_pool_options options) {
    return pool(AG_POOL_MAX, x, options);
}
ag_tensor *ag_avg_pool2d(ag_tensor *x, ag_pool_options options) {
    return pool(AG_POOL_MEAN, x, options);
}
