/* Implements pool.h: cuts the planes into chunks, and shares those among threads. */
#include "kernels/image/pool.h"

#include "kernels/capacity.h"

#include <math.h>
#include <string.h>

/* What is staged at a time stays in L1. */
#define STAGED_BYTES 16384

int64_t ag_pool_prepare(ag_pool_plan *plan, ag_pooling pooling, ag_dtype dtype, int64_t planes,
                        const ag_window *w) {
    int64_t size = ag_dtype_size(dtype);
    plan->pooling = pooling, plan->dtype = dtype, plan->planes = planes;
    plan->work = planes * w->in[AG_HEIGHT] * w->in[AG_WIDTH];
    plan->capacity = ag_thread_capacity(plan->work);
    plan->pairs = true;
    for (int axis = AG_HEIGHT; axis <= AG_WIDTH; axis++)
        plan->pairs &= w->kernel[axis] == 2 && w->stride[axis] == 2 && w->padding[axis] == 0;
    int64_t windows = STAGED_BYTES / size / w->stride[AG_HEIGHT] / w->stride[AG_WIDTH];
    if (!ag_staging_init(&plan->staging, dtype, *w, windows)) return -1;
    if (plan->pairs) return 0;
    plan->chunk = ag_min64(planes, ag_max64(1, STAGED_BYTES / size / plan->staging.plane));
    plan->thread_bytes =
        ag_offsets_bytes(w) + ag_round_up(plan->chunk * plan->staging.plane * size, AG_ALIGNMENT);
    return plan->capacity * plan->thread_bytes;
}

typedef struct {
    const ag_pool_plan *plan;
    char *image, *windows, *positions, *scratch;
} job;

static job from_plane(job work, int64_t plane) {
    const ag_window *w = &work.plan->staging.window;
    int64_t size = ag_dtype_size(work.plan->dtype);
    work.image += plane * w->in[AG_HEIGHT] * w->in[AG_WIDTH] * size;
    work.windows += plane * w->out[AG_HEIGHT] * w->out[AG_WIDTH] * size;
    if (work.positions) work.positions += plane * w->out[AG_HEIGHT] * w->out[AG_WIDTH] * size;
    return work;
}

static void pool_chunk(job work, ag_band band) {
    const ag_pool_plan *plan = work.plan;
    const ag_window *w = &plan->staging.window;
    const ag_real_windows *kernels = ag_windows_of(plan->dtype);
    bool transposed = plan->pooling >= AG_POOL_PLACE;
    if (transposed)
        memset(work.image, 0,
               band.planes * w->in[AG_HEIGHT] * w->in[AG_WIDTH] * ag_dtype_size(plan->dtype));
    for (int64_t number = 0; number < plan->staging.bands; number++) {
        ag_select_band(&band, number);
        kernels->fill(&band, plan->pooling == AG_POOL_MAX ? -INFINITY : 0);
        if (!transposed) ag_move_band(AG_BOX_STAGE, plan->dtype, &band, work.image);
        kernels->pool(plan->pooling, &band, work.windows, work.positions);
        if (transposed) ag_move_band(AG_BOX_ADD, plan->dtype, &band, work.image);
    }
}

static void pool_planes(const void *opaque, int64_t begin, int64_t end, int thread) {
    job work = from_plane(*(const job *)opaque, begin);
    const ag_pool_plan *plan = work.plan;
    if (plan->pairs) {
        ag_windows_of(plan->dtype)
            ->pool_pairs(plan->pooling, &plan->staging.window, end - begin, work.image,
                         work.windows, work.positions);
        return;
    }
    ag_band band = ag_band_in(&plan->staging, work.scratch + thread * plan->thread_bytes);
    for (int64_t plane = 0; plane < end - begin; plane += plan->chunk) {
        band.planes = ag_min64(plan->chunk, end - begin - plane);
        pool_chunk(from_plane(work, plane), band);
    }
}

void ag_pool_run(const ag_pool_plan *plan, char *image, char *windows, char *positions,
                 char *scratch) {
    ag_parallel_for(plan->planes, ag_threads_within(plan->capacity, plan->work), pool_planes,
                    &(job){plan, image, windows, positions, scratch});
}
