/* Implements moments.h. The attribute is the mask of axes, and whether the squares are centred. */
#include "ops/moments.h"

#include "backend/interpret/map.h"
#include "ops/recorded.h"
#include "ops/reduce_ops.h"

/* Each line has a cost of its own, while a formula treats short ones in lanes. */
#define SHORTEST_LINE 128
#define FEW_LINES 32

static ag_line_layout layout_of(const ag_frame *frame) {
    ag_line_layout layout = {0};
    ag_lay_out_lines(frame->in->type, (uint32_t)frame->attr.at[0], &layout);
    return layout;
}

/* If a plan's rewrites have turned the operand into a view, the scratch starts with a copy. */
static int64_t bytes_of_copy(const ag_array *x) {
    return ag_is_row_major(x) ? 0 : ag_round_up(ag_bytes_of(x->type), AG_ALIGNMENT);
}

static int64_t prepare(const ag_frame *frame, void *state) {
    (void)state;
    return bytes_of_copy(frame->in) + ag_moments_scratch(layout_of(frame));
}

static bool run(const ag_frame *frame) {
    ag_array x = frame->in[0];
    int64_t copied = bytes_of_copy(&x), stride[AG_RANK_CAPACITY];
    if (copied) {
        ag_row_major_strides(x.type, stride);
        x.stride = stride, x.data = frame->scratch;
        ag_copy_array(frame->in, &x);
    }
    char *result[AG_MOMENTS];
    for (int k = 0; k < AG_MOMENTS; k++) result[k] = frame->out[k].data;
    ag_moments_of(x.dtype, x.data, layout_of(frame), frame->attr.at[1], result,
                  (char *)frame->scratch + copied);
    return true;
}

const ag_op ag_moments_op = {.name = "moments",
                             .skips_unread = true,
                             .run = run,
                             .prepare = prepare,
                             .batch = ag_batch_leading};

bool ag_suits_moments(const ag_tensor *x, uint32_t mask, bool centred) {
    ag_line_layout layout;
    if (!ag_suits_kernel(x) || !ag_lay_out_lines(x->type, mask, &layout)) return false;
    /* On a small tensor, the ten eager ops that centre it cost more than its elements. */
    if (x->count < AG_FEWEST_FOR_CALL)
        return centred && layout.matrices * layout.lines <= FEW_LINES;
    if (layout.rows * layout.run < SHORTEST_LINE) return false;
    /* A formula must store what it centres too, unless that is whole rows. */
    return ag_is_stored(x) || (centred && !ag_reduces_short_rows(x->type, mask));
}

ag_moments ag_reduce_moments(ag_tensor *x, uint32_t mask, bool centred) {
    int64_t shape[AG_RANK_CAPACITY];
    ag_type type[AG_MOMENTS];
    for (int k = 0; k < AG_MOMENTS; k++) type[k] = ag_reduced_type(x->type, mask, true, shape);
    ag_moments moments;
    ag_dispatch(&(ag_step){&ag_moments_op, x->ctx, AG_LIST(x), type, AG_MOMENTS,
                           AG_INTS(mask, centred), NULL},
                moments.at);
    return moments;
}
