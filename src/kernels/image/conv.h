/* Convolution of row-major f32 or f64, as a form that is linear in each of three arrays. Any one of
 * them is computed from the other two. */
#ifndef AG_KERNELS_IMAGE_CONV_H
#define AG_KERNELS_IMAGE_CONV_H

#include "kernels/image/conv_layout.h"

typedef struct {
    ag_conv conv;
    ag_conv_layout layout;
    const ag_real_convs *kernels;
    int capacity;
    int64_t work;
    int64_t parts; /* the kernel is a sum of this many, whatever the number of threads */
    int64_t staged_bytes, dense_at, panel_at, vectors_at, thread_bytes; /* of a thread's scratch */
} ag_conv_plan;

/* Returns the bytes of scratch, or -1 if they are too many. */
int64_t ag_conv_prepare(ag_conv_plan *plan, const ag_conv *conv);

/* `array` is indexed by role. */
void ag_conv_run(const ag_conv_plan *plan, char *const array[3], char *scratch);

#endif
