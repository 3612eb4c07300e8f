/* Implements windows.h: checks the images and the settings of a window, and fits it to them. */
#include "ops/windows.h"

#include "backend/interpret/map.h"

#include <inttypes.h>

ag_ctx *ag_enter_images(const char *op, ag_list operands, int rank) {
    ag_ctx *ctx = ag_enter(op, operands);
    if (!ctx || !ag_check_real(op, operands)) return NULL;
    for (int k = 0; k < operands.count; k++)
        if (operands.at[k]->rank != rank)
            return ag_error(ctx, AG_ERROR_SHAPE, op, operands, "the %s must have %d axes, not %d",
                            k ? "kernel" : "images", rank, operands.at[k]->rank);
    return ctx;
}

/* The limit keeps the arithmetic on windows within 64 bits. */
static bool check_setting(const char *op, ag_list operands, const char *name, ag_ints setting,
                          int64_t least) {
    for (int axis = 0; axis < setting.count; axis++) {
        bool low = setting.at[axis] < least;
        if (low || setting.at[axis] > INT32_MAX)
            return ag_error(operands.at[0]->ctx, low ? AG_ERROR_ARGUMENT : AG_ERROR_LIMIT, op,
                            operands, "the %s is %s, but must be at %s %" PRId64, name,
                            ag_ints_text(setting).text, low ? "least" : "most",
                            low ? least : INT32_MAX);
    }
    return true;
}

bool ag_fit_window(const char *op, ag_list operands, ag_window *w, int axes, bool transposed) {
    static const char *const sides[] = {"depth", "height", "width"};
    ag_ctx *ctx = operands.at[0]->ctx;
    int first = AG_WINDOW_AXES - axes;
    if (!check_setting(op, operands, "kernel's size", (ag_ints){w->kernel + first, axes}, 1) ||
        !check_setting(op, operands, "stride", (ag_ints){w->stride + first, axes}, 1) ||
        !check_setting(op, operands, "padding", (ag_ints){w->padding + first, axes}, 0) ||
        !check_setting(op, operands, "dilation", (ag_ints){w->dilation + first, axes}, 1) ||
        !check_setting(op, operands, "image's size",
                       (ag_ints){(transposed ? w->out : w->in) + first, axes}, 1))
        return false;
    for (int axis = first; axis < AG_WINDOW_AXES; axis++) {
        const char *side = sides[axis];
        int64_t span = ag_window_span(w, axis, 1);
        if (transposed)
            w->in[axis] = (w->out[axis] - 1) * w->stride[axis] + span - 2 * w->padding[axis];
        if (w->in[axis] < 1)
            return ag_error(ctx, AG_ERROR_SHAPE, op, operands,
                            "the padding leaves the result a %s of %" PRId64, side, w->in[axis]);
        int64_t padded = w->in[axis] + 2 * w->padding[axis];
        if (span > padded)
            return ag_error(ctx, AG_ERROR_SHAPE, op, operands,
                            "the window's %s (%" PRId64 ") exceeds the padded image's (%" PRId64
                            ")",
                            side, span, padded);
        w->out[axis] = (padded - span) / w->stride[axis] + 1;
    }
    return true;
}

static int64_t copy_bytes(const ag_array *x) {
    if (ag_is_row_major(x)) return 0;
    return ag_round_up(ag_bytes_of(x->type), AG_ALIGNMENT);
}

int64_t ag_scratch_with_inputs(const ag_frame *frame, int64_t bytes) {
    if (bytes < 0) {
        ag_error(frame->ctx, AG_ERROR_LIMIT, frame->op->name, frame->operands,
                 "the padded windows are too large to hold in memory");
        return -1;
    }
    for (int k = 0; k < frame->inputs; k++) bytes += copy_bytes(&frame->in[k]);
    return bytes;
}

char *ag_row_major_inputs(const ag_frame *frame, char **data) {
    char *scratch = frame->scratch;
    for (int k = 0; k < frame->inputs; k++) {
        const ag_array *x = &frame->in[k];
        int64_t bytes = copy_bytes(x), stride[AG_RANK_CAPACITY];
        data[k] = bytes ? scratch : x->data;
        if (!bytes) continue;
        ag_row_major_strides(x->type, stride);
        ag_copy_array(x, &(ag_array){.type = x->type, .stride = stride, .data = scratch});
        scratch += bytes;
    }
    return scratch;
}
