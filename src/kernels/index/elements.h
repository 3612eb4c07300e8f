/* The loop over a panel in which each element has an index of its own, for gathers and scatters. */
#ifndef AG_KERNELS_INDEX_ELEMENTS_H
#define AG_KERNELS_INDEX_ELEMENTS_H

#include "kernels/index/panels.h"
#include "kernels/move.h"

/* A shorter line makes a poor inner loop. */
#define AG_SHORTEST_LINE 4

/* One panel, as a local value whose strides the compiler may know. */
typedef struct {
    char *data[AG_PANEL_ARRAYS];
    int64_t along[AG_PANEL_ARRAYS], sideways[AG_PANEL_ARRAYS], width;
    void *scratch;
} ag_panel;

#define AG_INLINED static inline __attribute__((always_inline, unused))

/* The offset of element `at` of line `line` in one of the arrays. */
AG_INLINED int64_t ag_offset_in(const ag_panel *p, int array, int64_t at, int64_t line) {
    return at * p->along[array] + line * p->sideways[array];
}

/* Handles element `at` of line `line`, whose index is `index`. */
typedef void ag_element_visitor(const ag_panel *p, int64_t at, int64_t line, int64_t index);

AG_INLINED bool ag_visit_element(ag_element_visitor *visit, const ag_panels *work,
                                 const ag_panel *p, uint64_t range, int64_t at, int64_t line) {
    int64_t index = ((const int64_t *)p->data[AG_INDICES])[ag_offset_in(p, AG_INDICES, at, line)];
    if (__builtin_expect((uint64_t)index >= range, 0) && !ag_panel_index(work, &index))
        return false;
    visit(p, at, line, index);
    return true;
}

AG_INLINED void ag_visit_along(ag_element_visitor *visit, const ag_panels *work, ag_panel p) {
    const int64_t length = work->length, range = work->range;
    for (int64_t line = 0; line < p.width; line++) {
#pragma GCC unroll 4
        for (int64_t at = 0; at < length; at++)
            if (!ag_visit_element(visit, work, &p, (uint64_t)range, at, line)) return;
    }
}

/* The rows of a panel lie too far apart for the hardware to foresee. */
AG_INLINED void ag_visit_across(ag_element_visitor *visit, const ag_panels *work, ag_panel p,
                                int in_order) {
    const int64_t length = work->length, range = work->range;
    const int64_t size = ag_dtype_size(work->array[in_order]->dtype);
    const bool leaps = p.along[AG_INDICES] > p.width;
    for (int64_t at = 0; at < length; at++) {
        if (leaps) {
            int64_t later = at + AG_ROWS_AHEAD;
            ag_prefetch_row(p.data[AG_INDICES], later * p.along[AG_INDICES] * 8, p.width * 8);
            ag_prefetch_row(p.data[in_order], later * p.along[in_order] * size, p.width * size);
        }
#pragma GCC unroll 4
        for (int64_t line = 0; line < p.width; line++)
            if (!ag_visit_element(visit, work, &p, (uint64_t)range, at, line)) return;
    }
}

static inline bool ag_are_ones(const int64_t *stride) {
    return stride[AG_VALUES] == 1 && stride[AG_INDICES] == 1 && stride[AG_RESULTS] == 1;
}

static inline ag_panel ag_panel_of(const ag_panels *work, char *const *panel, int64_t width,
                                   void *scratch) {
    const int64_t *along = work->along, *sideways = work->sideways;
    return (ag_panel){{panel[0], panel[1], panel[2]},
                      {along[0], along[1], along[2]},
                      {sideways[0], sideways[1], sideways[2]},
                      width,
                      scratch};
}

/* Visits the elements of each line in order, until an index is out of range. `in_order` is the
 * array that the indices do not point into. */
AG_INLINED void ag_visit_elements(ag_element_visitor *visit, const ag_panels *work, ag_panel p,
                                  int in_order) {
    bool by_lines = p.width == 1 || (p.along[AG_RESULTS] == 1 && work->length >= AG_SHORTEST_LINE);
    /* Setting the strides to what they are gives the common cases loops of their own. */
    if (by_lines && ag_are_ones(work->along)) {
        p.along[AG_VALUES] = p.along[AG_INDICES] = p.along[AG_RESULTS] = 1;
        ag_visit_along(visit, work, p);
    } else if (by_lines) {
        ag_visit_along(visit, work, p);
    } else if (ag_are_ones(work->sideways)) {
        p.sideways[AG_VALUES] = p.sideways[AG_INDICES] = p.sideways[AG_RESULTS] = 1;
        ag_visit_across(visit, work, p, in_order);
    } else {
        ag_visit_across(visit, work, p, in_order);
    }
}

#endif
