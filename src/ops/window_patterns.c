/* States the sparsity patterns of convolution and pooling. */
#include "kernels/image/conv.h"
#include "ops/patterns.h"
#include "ops/windows.h"

#include <string.h>

/* Joins each tap of each window of some planes with the element of the image under it. The sets of
 * the taps are `tap_stride` apart, and those of the planes `plane_stride`. */
static void join_taps(ag_dependence *trace, int64_t planes, ag_set *image, ag_set *taps,
                      int64_t plane_stride, int64_t tap_stride, bool to_image) {
    const ag_window *w = ag_window_in(trace->step->attr);
    for (int64_t p = 0; p < planes; p++, image += w->in[0] * w->in[1])
        for (int64_t t = 0; t < ag_taps(w); t++) {
            ag_set *tap = taps + p * plane_stride + t * tap_stride;
            int64_t top = t / w->kernel[1] * w->dilation[0] - w->padding[0];
            int64_t left = t % w->kernel[1] * w->dilation[1] - w->padding[1];
            for (int64_t i = 0; i < w->out[0]; i++)
                for (int64_t j = 0; j < w->out[1]; j++, tap++) {
                    int64_t row = top + i * w->stride[0], column = left + j * w->stride[1];
                    if (row < 0 || row >= w->in[0] || column < 0 || column >= w->in[1]) continue;
                    ag_set *pixel = &image[row * w->in[1] + column];
                    *(to_image ? pixel : tap) = ag_union(trace, *pixel, *tap);
                }
        }
}

void ag_pool_pattern(ag_dependence *trace) {
    const ag_step *step = trace->step;
    const ag_window *w = ag_window_in(step->attr);
    int64_t planes = ag_product(step->type->shape, step->type->rank - 2);
    int64_t windows = w->out[0] * w->out[1];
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
    int64_t windows = w->out[0] * w->out[1], taps = inputs * ag_taps(w);
    size_t bytes = sizeof(ag_set) * (size_t)(taps * windows);
    ag_set *columns = ag_scratch(step->ctx, bytes);
    for (int64_t k = 0; k < x[0] * groups && !step->ctx->status; k++) {
        ag_set *image = sets[AG_CONV_IMAGE] + k * inputs * x[3] * x[4];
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
