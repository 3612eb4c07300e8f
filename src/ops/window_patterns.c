/* States the sparsity patterns of convolution and pooling. */
#include "kernels/image/conv.h"
#include "ops/patterns.h"
#include "ops/windows.h"

#include <string.h>

/* The row-major number of the pixel under a tap of a window; -1 in the padding. */
static int64_t pixel_under(const ag_window *w, int64_t window, int64_t tap) {
    int64_t pixel = 0, pitch = 1;
    for (int d = AG_WIDTH; d >= 0; window /= w->out[d], tap /= w->kernel[d], pitch *= w->in[d--]) {
        int64_t at =
            window % w->out[d] * w->stride[d] + tap % w->kernel[d] * w->dilation[d] - w->padding[d];
        if (at < 0 || at >= w->in[d]) return -1;
        pixel += at * pitch;
    }
    return pixel;
}

/* Joins each tap of each window of some planes with the element of the image under it. The sets of
 * the taps are `tap_stride` apart, and those of the planes `plane_stride`. */
static void join_taps(ag_dependence *trace, int64_t planes, ag_set *image, ag_set *taps,
                      int64_t plane_stride, int64_t tap_stride, bool to_image) {
    const ag_window *w = ag_window_in(trace->step->attr);
    int64_t pixels = ag_product(w->in, AG_WINDOW_AXES),
            windows = ag_product(w->out, AG_WINDOW_AXES);
    for (int64_t t = 0; planes > 0 && t < ag_taps(w); t++)
        for (int64_t window = 0; window < windows; window++) {
            int64_t under = pixel_under(w, window, t);
            for (int64_t p = 0; under >= 0 && p < planes; p++) {
                ag_set *pixel = &image[p * pixels + under];
                ag_set *tap = &taps[p * plane_stride + t * tap_stride + window];
                *(to_image ? pixel : tap) = ag_union(trace, *pixel, *tap);
            }
        }
}

void ag_pool_pattern(ag_dependence *trace) {
    const ag_step *step = trace->step;
    const ag_window *w = ag_window_in(step->attr);
    int64_t planes = ag_product(step->type->shape, step->type->rank - 2);
    int64_t windows = ag_product(w->out, AG_WINDOW_AXES);
    bool transposed = step->op->rule >= AG_POOL_PLACE;
    ag_set *in = trace->in[0], *out = trace->out[0];
    join_taps(trace, planes, transposed ? out : in, transposed ? in : out, windows, 0, transposed);
    for (int64_t k = 0; step->outputs == 2 && k < planes * windows; k++)
        trace->out[1][k] = AG_INDEPENDENT;
}

/* For each image and group, a product with the matrix that has a column of taps for each window. */
void ag_conv_pattern(ag_dependence *trace) {
    const ag_step *step = trace->step;
    const ag_window *w = ag_window_in(step->attr);
    int target = step->op->rule;
    ag_set *sets[3];
    const int64_t *shape[3];
    for (int role = 0, k = 0; role < 3; k += role++ != target) {
        sets[role] = role == target ? trace->out[0] : trace->in[k];
        shape[role] = role == target ? step->type->shape : step->in.at[k]->shape;
    }
    const int64_t *x = shape[AG_CONV_IMAGE];
    int64_t groups = x[1], inputs = x[2], outputs = shape[AG_CONV_RESULT][2];
    int64_t windows = ag_product(w->out, AG_WINDOW_AXES), taps = inputs * ag_taps(w);
    size_t bytes = sizeof(ag_set) * (size_t)(taps * windows);
    ag_set *columns = ag_scratch(step->ctx, bytes);
    for (int64_t k = 0; k < x[0] * groups && !step->ctx->status; k++) {
        ag_set *image = sets[AG_CONV_IMAGE] + k * inputs * ag_product(w->in, AG_WINDOW_AXES);
        ag_set *kernel = sets[AG_CONV_KERNEL] + k % groups * outputs * taps;
        ag_set *result = sets[AG_CONV_RESULT] + k * outputs * windows;
        bool to_image = target == AG_CONV_IMAGE;
        memset(columns, 0, bytes);
        if (to_image)
            ag_add_product_pattern(trace, (ag_set_lines){kernel, taps, 1, taps},
                                   (ag_set_lines){result, windows, 1, windows}, outputs, columns);
        join_taps(trace, inputs, image, columns, ag_taps(w) * windows, windows, to_image);
        if (target == AG_CONV_RESULT)
            ag_add_product_pattern(trace, (ag_set_lines){kernel, outputs, taps, 1},
                                   (ag_set_lines){columns, windows, 1, windows}, taps, result);
        if (target == AG_CONV_KERNEL)
            ag_add_product_pattern(trace, (ag_set_lines){result, outputs, windows, 1},
                                   (ag_set_lines){columns, taps, windows, 1}, windows, kernel);
    }
}
