/* A convolution of one channel by a small constant kernel is a stencil. Written as a weighted sum
 * of shifts, it joins the loop of the ops around it. */
#include "kernels/image/conv.h"
#include "ops/patterns.h"
#include "ops/windows.h"
#include "plan/rewrite/mosaic.h"
#include "plan/rewrite/rules.h"

#include <math.h>

#define MOST_TAPS 27

/* The axes of a convolution's arrays before those of its window. */
enum { LEADING_AXES = 3 };

/* Element `tap` of a constant kernel, in row-major order. */
static double weight_of(const ag_ref *kernel, int64_t tap) {
    ag_array layout = {.type = kernel->type, .stride = kernel->stride};
    int64_t at = kernel->offset + ag_item_offset(&layout, kernel->type.rank, tap);
    return kernel->type.dtype == AG_F32 ? ((const float *)kernel->buffer->data)[at]
                                        : ((const double *)kernel->buffer->data)[at];
}

static bool is_stencil(const ag_ref *kernel, const ag_window *window) {
    if (kernel->buffer->origin != AG_FROM_CONSTANT || ag_taps(window) > MOST_TAPS ||
        ag_elements(kernel->type) != ag_taps(window) ||
        ag_product(window->stride, AG_WINDOW_AXES) != 1)
        return false;
    for (int64_t tap = 0; tap < ag_taps(window); tap++)
        if (!isfinite(weight_of(kernel, tap))) return false;
    return true;
}

/* What one tap reads of `x` for each element of the result, with zeros beyond its ends. */
static const ag_ref *shifted(ag_graph *graph, const ag_vertex *v, const ag_ref *x, int64_t tap) {
    const ag_window *window = ag_window_in(v->attr);
    ag_type type = v->out->type;
    ag_block block = {x, ag_box_of(x->type)};
    ag_box read = ag_box_of(type);
    int64_t by[AG_RANK_CAPACITY] = {0};
    for (int d = type.rank - 1, axis = AG_WIDTH; d >= LEADING_AXES; tap /= window->kernel[axis--]) {
        int64_t ahead = tap % window->kernel[axis] * window->dilation[axis] - window->padding[axis];
        by[d--] = v->op->rule == AG_CONV_RESULT ? ahead : -ahead;
    }
    ag_move_box(&read, by, type.rank);
    return ag_graph_assemble(graph, &block, ag_clip_blocks(graph, &block, 1, &read, &block), false,
                             type);
}

bool ag_convolve_by_shifts(ag_graph *graph, ag_vertex *v) {
    ag_type type = v->out->type;
    if (v->op->pattern != ag_conv_pattern || v->op->rule == AG_CONV_KERNEL ||
        !ag_can_mask(graph, type))
        return false;
    bool transposed = v->op->rule == AG_CONV_IMAGE;
    const ag_ref *x = v->in[transposed], *kernel = v->in[!transposed];
    if (!ag_elements(x->type) || !is_stencil(kernel, ag_window_in(v->attr))) return false;
    /* A weight of zero stays, since it makes a NaN of an infinity. */
    const ag_ref *sum = ag_graph_number(graph, type, 0);
    for (int64_t tap = 0; tap < ag_elements(kernel->type); tap++) {
        const ag_ref *weight = ag_graph_number(graph, type, weight_of(kernel, tap));
        const ag_ref *term =
            ag_graph_binary(graph, AG_RULE_mul, weight, shifted(graph, v, x, tap), type);
        sum = ag_graph_binary(graph, AG_RULE_add, sum, term, type);
    }
    return ag_replace(v->out, sum);
}
