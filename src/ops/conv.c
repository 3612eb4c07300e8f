/* Three bilinear ops, each of which computes one array of kernels/image/conv.h from the other two,
 * in the order of their roles. They are each other's transposes, so every order of derivative
 * follows. Each array has three leading axes, and then one to three of the window. */
#include "kernels/image/conv.h"
#include "backend/interpret/map.h"
#include "ops/in_c/in_c.h"
#include "ops/patterns.h"
#include "ops/view_ops.h"
#include "ops/windows.h"

#include <inttypes.h>

enum { MOST_RANK = 3 + AG_WINDOW_AXES };

static ag_conv_role role_of_input(ag_conv_role target, int input) {
    return input + (input >= (int)target);
}

static bool has_empty_input(const ag_frame *frame) {
    return ag_elements(frame->in[0].type) == 0 || ag_elements(frame->in[1].type) == 0;
}

_Static_assert(sizeof(ag_conv_plan) <= AG_STATE_BYTES, "eager calls keep the plan on the stack");

static int64_t prepare(const ag_frame *frame, void *state) {
    if (has_empty_input(frame)) return 0;
    ag_conv_role target = frame->op->rule;
    const int64_t *x = (target == AG_CONV_IMAGE ? frame->out : &frame->in[0])->shape;
    const int64_t *y = (target == AG_CONV_RESULT ? frame->out : &frame->in[1])->shape;
    ag_conv conv = {target, frame->out->dtype, x[0], x[1], x[2], y[2], *ag_window_in(frame->attr)};
    return ag_scratch_with_inputs(frame, ag_conv_prepare(state, &conv));
}

static bool run(const ag_frame *frame) {
    if (has_empty_input(frame)) return ag_clear_array(frame->out), true;
    ag_conv_role target = frame->op->rule;
    char *in[2], *array[3], *scratch = ag_row_major_inputs(frame, in);
    for (int k = 0; k < 2; k++) array[role_of_input(target, k)] = in[k];
    array[target] = frame->out->data;
    ag_conv_run(frame->state, array, scratch);
    return true;
}

static const ag_op ops[3];

static ag_tensor *compute(ag_conv_role target, ag_tensor *const array[3], ag_type type,
                          ag_ints attr) {
    ag_list in = AG_LIST(array[role_of_input(target, 0)], array[role_of_input(target, 1)]);
    return ag_apply(&ops[target], in, type, attr);
}

static void pull(const ag_pull *from, ag_tensor **gradient) {
    ag_conv_role target = from->step.op->rule;
    ag_tensor *array[3];
    for (int k = 0; k < 2; k++) array[role_of_input(target, k)] = from->step.in.at[k];
    array[target] = from->cotangent[0];
    for (int k = 0; k < 2; k++)
        if (from->wanted[k])
            gradient[k] =
                compute(role_of_input(target, k), array, from->in_type[k], from->step.attr);
}

/* `type` with `size` times as much of one axis. */
static ag_type widened(ag_type type, int axis, int64_t size, int64_t *shape) {
    for (int d = 0; d < type.rank; d++) shape[d] = type.shape[d] * (d == axis ? size : 1);
    return (ag_type){type.dtype, type.rank, shape};
}

/* The batch joins the axis that the batched arrays have, and no other: one convolution does it. */
static void batch(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out) {
    enum { ALL = 3 };
    static const int axis_of[4][3] = {[AG_CONV_IMAGE] = {-1, 1, 2},  /* outputs */
                                      [AG_CONV_KERNEL] = {0, -1, 0}, /* images */
                                      [AG_CONV_RESULT] = {2, 2, -1}, /* inputs */
                                      [ALL] = {1, 0, 1}};            /* groups */
    ag_conv_role target = step->op->rule;
    const int *axis =
        axis_of[batched[0] && batched[1] ? ALL : (int)role_of_input(target, batched[0])];
    int64_t shape[AG_RANK_CAPACITY];
    ag_tensor *array[3];
    for (int k = 0; k < 2; k++) {
        ag_conv_role role = role_of_input(target, k);
        ag_tensor *x = array[role] = step->in.at[k];
        if (!batched[k]) continue;
        ag_type type = widened(ag_inner_type(x->type, 1), axis[role], size, shape);
        array[role] = ag_reshaped(ag_move_axis(x, 0, axis[role]), type);
    }
    ag_type type = *step->type;
    ag_tensor *y = compute(target, array, widened(type, axis[target], size, shape), step->attr);
    for (int d = 0; d <= type.rank; d++)
        shape[d] = d == axis[target] ? size : type.shape[d - (d > axis[target])];
    *out =
        ag_move_axis(ag_reshaped(y, (ag_type){type.dtype, type.rank + 1, shape}), axis[target], 0);
}

static int axis_of_images(int rank, ag_ints attr) {
    (void)rank, (void)attr;
    return 1;
}

/* The kernel is the first input, the result, or the second input. */
#define OP(role, text)                                                                             \
    [role] = {.name = text,                                                                        \
              .rule = role,                                                                        \
              .run = run,                                                                          \
              .write_c = ag_convolution_in_c,                                                      \
              .prepare = prepare,                                                                  \
              .state_bytes = sizeof(ag_conv_plan),                                                 \
              .push = ag_bilinear_push,                                                            \
              .pull = pull,                                                                        \
              .reads = ag_bilinear_reads,                                                          \
              .pattern = ag_conv_pattern,                                                          \
              .batch_axes = axis_of_images,                                                        \
              .unbatched = role == AG_CONV_KERNEL  ? 4                                             \
                           : role == AG_CONV_IMAGE ? 1                                             \
                                                   : 2,                                            \
              .batch = batch}

static const ag_op ops[3] = {
    OP(AG_CONV_IMAGE, "conv_transpose"),
    OP(AG_CONV_KERNEL, "conv_kernel_gradient"),
    OP(AG_CONV_RESULT, "conv"),
};

static bool check_channels(const char *op, ag_list operands, int64_t groups, bool transposed) {
    ag_ctx *ctx = operands.at[0]->ctx;
    int64_t channels = operands.at[0]->shape[1];
    const int64_t *kernel = operands.at[1]->shape;
    if (groups < 1)
        return ag_error(ctx, AG_ERROR_ARGUMENT, op, operands,
                        "the number of groups is negative (%" PRId64 ")", groups);
    if (channels % groups != 0 || kernel[0] % groups != 0)
        return ag_error(ctx, AG_ERROR_SHAPE, op, operands,
                        "%" PRId64 " groups do not divide the images' %" PRId64
                        " channels and the kernel's first size, %" PRId64,
                        groups, channels, kernel[0]);
    if (transposed ? kernel[0] != channels : kernel[1] != channels / groups)
        return ag_error(ctx, AG_ERROR_SHAPE, op, operands,
                        "the kernel's %s size must be %" PRId64 ", the images' channels%s",
                        transposed ? "first" : "second", transposed ? channels : channels / groups,
                        transposed ? "" : " in a group");
    return true;
}

static int64_t or_one(int64_t setting) { return setting ? setting : 1; }

/* The first `axes` entries of the options count. */
static ag_tensor *convolve(const char *op, ag_conv_role target, int axes, ag_tensor *x,
                           ag_tensor *kernel, ag_conv3d_options options) {
    AG_HOLD_FOR_OP(x);
    ag_list operands = AG_LIST(x, kernel);
    bool transposed = target == AG_CONV_IMAGE;
    int64_t groups = or_one(options.groups);
    if (!ag_enter_images(op, operands, 2 + axes) ||
        !check_channels(op, operands, groups, transposed))
        return NULL;
    ag_window w = AG_UNIT_WINDOW;
    int first = AG_WINDOW_AXES - axes;
    for (int k = 0; k < axes; k++) {
        w.in[first + k] = w.out[first + k] = x->shape[2 + k];
        w.kernel[first + k] = kernel->shape[2 + k];
        w.stride[first + k] = or_one(options.stride[k]);
        w.padding[first + k] = options.padding[k];
        w.dilation[first + k] = or_one(options.dilation[k]);
    }
    if (!ag_fit_window(op, operands, &w, axes, transposed)) return NULL;

    ag_dtype dtype = ag_floating(ag_promoted(operands));
    int64_t images = x->shape[0], outputs = kernel->shape[0] / groups, inputs = kernel->shape[1];
    int64_t shape[3][MOST_RANK] = {
        {images, groups, inputs}, {groups, outputs, inputs}, {images, groups, outputs}};
    for (int k = 0; k < axes; k++) {
        shape[AG_CONV_IMAGE][3 + k] = w.in[first + k];
        shape[AG_CONV_KERNEL][3 + k] = w.kernel[first + k];
        shape[AG_CONV_RESULT][3 + k] = w.out[first + k];
    }
    const int64_t *made = shape[target];
    ag_type type = {dtype, 3 + axes, made};
    if (!ag_check_type(x->ctx, op, operands, type)) return NULL;
    ag_tensor *array[3] = {x, kernel, x};
    for (int k = 0; k < 2; k++) {
        ag_conv_role role = role_of_input(target, k);
        array[role] =
            ag_reshaped(ag_convert(array[role], dtype), (ag_type){dtype, type.rank, shape[role]});
    }
    ag_tensor *y = compute(target, array, type, ag_window_attr(&w));
    const int64_t joined[] = {images, groups * made[2], made[3], made[4], made[5]};
    return ag_blame(op, operands, ag_reshaped(y, (ag_type){dtype, 2 + axes, joined}));
}

static ag_conv3d_options of_planes(ag_conv_options o) {
    return (ag_conv3d_options){{o.stride[0], o.stride[1]},
                               {o.padding[0], o.padding[1]},
                               {o.dilation[0], o.dilation[1]},
                               o.groups};
}

ag_tensor *ag_conv1d(ag_tensor *x, ag_tensor *kernel, ag_conv1d_options o) {
    ag_conv3d_options along = {{o.stride}, {o.padding}, {o.dilation}, o.groups};
    return convolve("conv1d", AG_CONV_RESULT, 1, x, kernel, along);
}

ag_tensor *ag_conv2d(ag_tensor *x, ag_tensor *kernel, ag_conv_options options) {
    return convolve("conv2d", AG_CONV_RESULT, 2, x, kernel, of_planes(options));
}

ag_tensor *ag_conv3d(ag_tensor *x, ag_tensor *kernel, ag_conv3d_options options) {
    return convolve("conv3d", AG_CONV_RESULT, 3, x, kernel, options);
}

ag_tensor *ag_conv_transpose2d(ag_tensor *x, ag_tensor *kernel, ag_conv_options options) {
    return convolve("conv_transpose2d", AG_CONV_IMAGE, 2, x, kernel, of_planes(options));
}
