/* Pooling of row-major planes of f32 or f64, split over threads. */
#ifndef AG_KERNELS_IMAGE_POOL_H
#define AG_KERNELS_IMAGE_POOL_H

#include "kernels/image/window.h"

typedef struct {
    ag_pooling pooling;
    ag_dtype dtype;
    bool pairs; /* windows of 2 by 2 tile the planes */
    int capacity;
    int64_t planes, chunk; /* `chunk` planes are staged at a time */
    int64_t work, thread_bytes;
    ag_staging staging;
} ag_pool_plan;

/* Fills a zeroed plan; no size is 0. Returns the bytes of scratch, or -1 if they are too many. */
int64_t ag_pool_prepare(ag_pool_plan *plan, ag_pooling pooling, ag_dtype dtype, int64_t planes,
                        const ag_window *window);

/* `positions` is NULL for a pooling that has none. */
void ag_pool_run(const ag_pool_plan *plan, char *image, char *windows, char *positions,
                 char *scratch);

#endif
