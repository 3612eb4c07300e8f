/* How a view reads its source, as an attribute: three words for each axis of the source, whose
 * index is start + step * (the index on `axis` of the view), or just start if `axis` is -1. An axis
 * of the view that no entry names is broadcast.
 *
 * An assembly is the transpose of such views: it adds each input into zeros, where its view would
 * read it. Its attribute is a word that is 1 if the inputs cover the result exactly once, then the
 * words of each input's view. */
#ifndef AG_CORE_VIEW_H
#define AG_CORE_VIEW_H

#include "kernels/array.h"

typedef struct {
    int64_t axis, start, step;
} ag_axis_map;

static inline ag_ints ag_map_words(const ag_axis_map *map, int source_rank) {
    return (ag_ints){&map->axis, 3 * source_rank};
}

static inline const ag_axis_map *ag_map_of(ag_ints attr) { return (const ag_axis_map *)attr.at; }

static inline const ag_axis_map *ag_assembly_map(ag_ints attr, int rank, int input) {
    return (const ag_axis_map *)(attr.at + 1) + (ptrdiff_t)rank * input;
}

/* The map of a view of a view, from the first one's source. */
static inline void ag_compose_maps(const ag_axis_map *first, int source_rank,
                                   const ag_axis_map *second, ag_axis_map *both) {
    for (int s = 0; s < source_rank; s++) {
        both[s] = first[s];
        if (first[s].axis < 0) continue;
        ag_axis_map next = second[first[s].axis];
        both[s] = (ag_axis_map){next.axis, first[s].start + first[s].step * next.start,
                                first[s].step * next.step};
    }
}

/* Sets the strides of a view of the given type, and returns its offset in elements. */
static inline int64_t ag_map_strides(const ag_axis_map *map, int source_rank,
                                     const int64_t *source_stride, ag_type view, int64_t *stride) {
    int64_t offset = 0;
    for (int d = 0; d < view.rank; d++) stride[d] = 0;
    if (ag_elements(view) == 0) return 0;
    for (int s = 0; s < source_rank; s++) {
        offset += map[s].start * source_stride[s];
        if (map[s].axis >= 0) stride[map[s].axis] += map[s].step * source_stride[s];
    }
    return offset;
}

#endif
