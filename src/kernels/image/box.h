/* A box of elements that lies both in an image, where it may be strided, and in a staged copy,
 * whose rows are contiguous. Convolution and pooling move boxes between the two. */
#ifndef AG_KERNELS_IMAGE_BOX_H
#define AG_KERNELS_IMAGE_BOX_H

#include "kernels/array.h"

#define AG_BOX_RANK 5

/* The last axis is that of the rows. Pitches are in elements, and no count is 0. */
typedef struct {
    int64_t count, image_pitch, staged_pitch;
} ag_box_axis;

typedef enum {
    AG_BOX_STAGE, /* staged = image */
    AG_BOX_ADD,   /* image += staged */
    AG_BOX_CLEAR, /* image = 0, where the image's rows are contiguous too */
} ag_box_move;

typedef void ag_box_mover(ag_box_move move, const ag_box_axis box[AG_BOX_RANK], void *image,
                          void *staged);

/* The numbers from `begin` to before `end`. */
typedef struct {
    int64_t begin, end;
} ag_interval;

/* The part of `within` whose j have 0 <= origin + j step < size. It may end before it begins. */
static inline ag_interval ag_inside(ag_interval within, int64_t origin, int64_t step,
                                    int64_t size) {
    int64_t begin = -origin, end = size - origin;
    if (step > 1) begin = ag_ceil_div(begin, step), end = ag_ceil_div(end, step);
    return (ag_interval){ag_max64(within.begin, begin), ag_min64(within.end, end)};
}

#endif
