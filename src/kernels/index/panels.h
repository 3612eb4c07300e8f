/* Walks arrays of one rank along one axis, for kernels that treat each line on its own. The work is
 * cut into panels: all of `axis`, by up to `width` neighbouring lines. Threads share the panels. */
#ifndef AG_KERNELS_INDEX_PANELS_H
#define AG_KERNELS_INDEX_PANELS_H

#include "kernels/index/lines.h"

#include <stdatomic.h>

/* The arrays differ in size only on the axis. A kernel without indices has its operand there. */
enum { AG_VALUES, AG_INDICES, AG_RESULTS, AG_PANEL_ARRAYS };

typedef struct ag_panels ag_panels;
/* `panel` has the first element of each array. */
typedef void ag_panel_kernel(const ag_panels *work, char *const *panel, int64_t width,
                             void *scratch);

struct ag_panels {
    const ag_array *array[AG_PANEL_ARRAYS];
    int axis, across; /* `across` is -1 if panels are single lines */
    int64_t width;
    bool splits;           /* threads may share the indices of a single panel, with their results */
    int64_t length, range; /* of the axis in the indices, and in what they point into */
    int64_t along[AG_PANEL_ARRAYS], sideways[AG_PANEL_ARRAYS]; /* strides of `axis` and `across` */
    ag_panel_kernel *visit;
    bool reversed; /* for a kernel that can go either way */
    char *scratch;
    int64_t scratch_bytes; /* for each thread */
    atomic_llong *bad;     /* stays 0, which is in range, unless an index is not */
};

/* Panels of lines that are neighbours on the axis `across`, or single lines if that is -1. */
ag_panels ag_panels_across(const ag_array *values, const ag_array *indices, int axis,
                           const ag_array *out, int across, int64_t width);

/* Panels run across the last axis after `axis`; short lines are also grouped by one before it. */
ag_panels ag_lay_out_panels(const ag_array *values, const ag_array *indices, int axis,
                            const ag_array *out, int64_t width);

/* The axis other than `axis` on which the elements of `x` lie closest, or -1 if there is none. */
int ag_closest_axis(const ag_array *x, int axis);

/* At most `most`, and narrow enough that every thread gets a part of the last axis. */
int64_t ag_shared_width(const ag_array *out, int threads, int64_t most);

/* If the kernel met an index out of range, sets `*bad` to it and returns false. A kernel that takes
 * no indices may pass NULL. */
bool ag_visit_panels(ag_panels *work, int threads, int64_t *bad);

/* ag_resolve_index, which notes a failure. */
static inline bool ag_panel_index(const ag_panels *work, int64_t *index) {
    if (ag_resolve_index(index, work->range)) return true;
    atomic_store_explicit(work->bad, *index, memory_order_relaxed);
    return false;
}

#endif
