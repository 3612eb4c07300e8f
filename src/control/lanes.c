/* Runs code that knows no batch once for each lane, on row-major copies of strided inputs. */
#include "control/lanes.h"

#include "backend/interpret/map.h"
#include "ops/view_ops.h"

/* The scratch memory holds an array for each operand, then the strides and the data of each input
 * that has to be copied. */
#define STRIDE_BYTES ag_round_up(AG_RANK_CAPACITY * sizeof(int64_t), AG_ALIGNMENT)

static int leading_axes(const ag_frame *frame) { return frame->out->rank - (int)frame->attr.at[0]; }

static int64_t arrays_bytes(const ag_frame *frame) {
    return ag_round_up((frame->inputs + frame->outputs) * (int64_t)sizeof(ag_array), AG_ALIGNMENT);
}

static ag_array lane_of(const ag_array *x, int leading, int64_t lane) {
    ag_array part = {.type = ag_inner_type(x->type, leading), .stride = x->stride + leading};
    /* While a plan is built, arrays have no data yet. */
    if (x->data) part.data = x->data + ag_item_offset(x, leading, lane) * ag_dtype_size(x->dtype);
    return part;
}

static int64_t copy_bytes(const ag_array *lane) {
    if (ag_is_row_major(lane)) return 0;
    return STRIDE_BYTES + ag_round_up(ag_bytes_of(lane->type), AG_ALIGNMENT);
}

int64_t ag_prepare_lanes(const ag_frame *frame, void *state) {
    (void)state;
    int64_t bytes = arrays_bytes(frame);
    for (int k = 0; k < frame->inputs; k++) {
        ag_array lane = lane_of(&frame->in[k], leading_axes(frame), 0);
        bytes += copy_bytes(&lane);
    }
    return bytes;
}

bool ag_run_lanes(const ag_frame *frame, ag_lane_task *task) {
    int leading = leading_axes(frame);
    ag_array *array = frame->scratch;
    ag_frame one = *frame;
    one.in = array;
    one.out = array + frame->inputs;
    one.scratch = NULL;
    for (int64_t lane = 0, lanes = ag_product(frame->out->shape, leading); lane < lanes; lane++) {
        char *spare = (char *)array + arrays_bytes(frame);
        for (int k = 0; k < frame->inputs; k++) {
            ag_array given = array[k] = lane_of(&frame->in[k], leading, lane);
            int64_t bytes = copy_bytes(&given);
            if (!bytes) continue;
            ag_row_major_strides(given.type, (int64_t *)spare);
            array[k].stride = (int64_t *)spare;
            array[k].data = spare + STRIDE_BYTES;
            ag_copy_array(&given, &array[k]);
            spare += bytes;
        }
        for (int k = 0; k < frame->outputs; k++)
            array[frame->inputs + k] = lane_of(&frame->out[k], leading, lane);
        if (!task(&one)) return false;
    }
    return true;
}
