/* Convolution of row-major f32 or f64, as a form that is linear in each of three arrays. Any one of
 * them is computed from the other two. */
#ifndef AG_KERNELS_IMAGE_CONV_H
#define AG_KERNELS_IMAGE_CONV_H

#include "kernels/image/window.h"
#include "kernels/linalg/gemm.h"

typedef enum {
    AG_CONV_IMAGE,  /* [images, groups, inputs, in] */
    AG_CONV_KERNEL, /* [groups, outputs, inputs, kernel] */
    AG_CONV_RESULT, /* [images, groups, outputs, out] */
} ag_conv_role;

/* No size is 0. */
typedef struct {
    ag_conv_role target; /* the array that is computed */
    ag_dtype dtype;
    int64_t images, groups, inputs, outputs;
    ag_window window;
} ag_conv;

typedef struct ag_onednn_conv ag_onednn_conv;

typedef struct {
    ag_conv conv;
    int capacity;
    int64_t work;
    ag_onednn_conv *onednn; /* if set, the rest is unused */
    ag_staging staging;
    ag_gemm_kernel *gemm;
    bool pointwise;        /* the image is its own matrix of columns */
    int64_t chunk, chunks; /* the input channels go to im2col `chunk` at a time */
    int64_t stride;        /* between the rows of the columns */
    int64_t parts;         /* the kernel is a sum of this many, whatever the number of threads */
    int64_t columns_at, gemm_at, thread_bytes;
} ag_conv_plan;

typedef enum { AG_CONV_FASTEST, AG_CONV_BY_COLUMNS, AG_CONV_BY_ONEDNN } ag_conv_method;

/* Fills a zeroed plan. What oneDNN cannot do is done by columns. Returns the bytes of scratch, or
 * -1 if they are too many. */
int64_t ag_conv_prepare(ag_conv_plan *plan, const ag_conv *conv, ag_conv_method method);
void ag_conv_discard(ag_conv_plan *plan);

/* `array` is indexed by role. False if oneDNN or OpenBLAS has no memory. */
bool ag_conv_run(const ag_conv_plan *plan, char *const array[3], char *scratch);

#endif
