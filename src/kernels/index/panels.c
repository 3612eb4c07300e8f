/* Implements panels.h. */
#include "kernels/index/panels.h"

#include "kernels/parallel.h"

#include <stdlib.h>

/* A line that is shorter costs less than a visit of its own does. */
#define SHORT_LINE 24

ag_panels ag_panels_across(const ag_array *values, const ag_array *indices, int axis,
                           const ag_array *out, int across, int64_t width) {
    ag_panels work = {.array = {values, indices, out}, .axis = axis, .across = across, .width = 1};
    work.length = indices->shape[axis];
    if (across >= 0) work.width = ag_min64(width, out->shape[across]);
    for (int a = 0; a < AG_PANEL_ARRAYS; a++) {
        work.along[a] = work.array[a]->stride[axis];
        work.sideways[a] = across < 0 ? 0 : work.array[a]->stride[across];
    }
    return work;
}

ag_panels ag_lay_out_panels(const ag_array *values, const ag_array *indices, int axis,
                            const ag_array *out, int64_t width) {
    int64_t length = indices->shape[axis];
    int across = -1;
    for (int d = length < SHORT_LINE ? 0 : axis + 1; d < out->rank; d++)
        if (d != axis && out->shape[d] > 1) across = d;
    /* A kernel passes over such a panel once for each element of a line, so it must stay in L1. */
    if (across < axis && length >= AG_SHORTEST_ROW) width = ag_min64(width, 1024 / length);
    return ag_panels_across(values, indices, axis, out, across, width);
}

int ag_closest_axis(const ag_array *x, int axis) {
    int closest = -1;
    for (int d = 0; d < x->rank; d++)
        if (d != axis && x->shape[d] > 1 &&
            (closest < 0 || llabs(x->stride[d]) <= llabs(x->stride[closest])))
            closest = d;
    return closest;
}

int64_t ag_shared_width(const ag_array *out, int threads, int64_t most) {
    int64_t share = ag_ceil_div(out->shape[out->rank - 1], threads);
    return threads == 1 ? most : ag_min64(most, ag_max64(ag_round_up(share, 16), 16));
}

static int64_t panels_on(const ag_panels *work, int d) {
    int64_t size = work->array[AG_RESULTS]->shape[d];
    return d == work->axis ? 1 : d == work->across ? ag_ceil_div(size, work->width) : size;
}

static void visit_panels(const void *argument, int64_t begin, int64_t end, int thread) {
    const ag_panels *work = argument;
    const ag_array *out = work->array[AG_RESULTS];
    int64_t at[AG_RANK_CAPACITY], count[AG_RANK_CAPACITY], rest = begin;
    for (int d = out->rank - 1; d >= 0; d--) {
        count[d] = panels_on(work, d);
        at[d] = rest % count[d];
        rest /= count[d];
    }
    for (int64_t k = begin; k < end; k++) {
        char *panel[AG_PANEL_ARRAYS];
        for (int a = 0; a < AG_PANEL_ARRAYS; a++) {
            const ag_array *array = work->array[a];
            int64_t offset = 0;
            for (int d = 0; d < out->rank; d++)
                offset += at[d] * array->stride[d] * (d == work->across ? work->width : 1);
            panel[a] = array->data + offset * ag_dtype_size(array->dtype);
        }
        int across = work->across;
        int64_t width =
            across < 0 ? 1 : ag_min64(work->width, out->shape[across] - at[across] * work->width);
        work->visit(work, panel, width,
                    work->scratch ? work->scratch + thread * work->scratch_bytes : NULL);
        for (int d = out->rank - 1; d >= 0 && ++at[d] == count[d]; d--) at[d] = 0;
    }
}

/* One panel's stretch of the indices, for a thread. */
static void visit_stretch(const void *argument, int64_t begin, int64_t end, int thread) {
    ag_panels work = *(const ag_panels *)argument;
    char *panel[AG_PANEL_ARRAYS];
    (void)thread;
    for (int a = 0; a < AG_PANEL_ARRAYS; a++)
        panel[a] =
            work.array[a]->data +
            (a == AG_VALUES ? 0 : begin * work.along[a] * ag_dtype_size(work.array[a]->dtype));
    work.length = end - begin;
    work.visit(&work, panel, work.width, NULL);
}

bool ag_visit_panels(ag_panels *work, int threads, int64_t *bad) {
    int64_t panels = 1;
    for (int d = 0; d < work->array[AG_RESULTS]->rank; d++) panels *= panels_on(work, d);
    atomic_llong found = 0;
    work->bad = &found;
    if (panels == 1 && work->splits)
        ag_parallel_for(work->length, threads, visit_stretch, work);
    else if (work->length)
        ag_parallel_for(panels, threads, visit_panels, work);
    work->bad = NULL;
    if (bad) *bad = found;
    return found == 0;
}
