/* Implements gaps.h by the best fit. */
#include "ir/gaps.h"

#include "kernels/array.h"

int64_t ag_occupy(ag_gaps *w, int64_t size) {
    ag_gap *best = NULL, *last = NULL;
    for (ag_gap *g = w->gap; g < w->gap + w->gaps; g++) {
        if (g->size >= size && (!best || g->size <= best->size)) best = g;
        if (g->offset + g->size == w->end) last = g;
    }
    if (!best) best = last;
    int64_t offset = best ? best->offset : w->end;
    /* An absurd total saturates, and then fails to be allocated. */
    w->end = ag_min64(ag_max64(w->end, offset + size), INT64_MAX / 2);
    if (best)
        *best = best->size > size ? (ag_gap){offset + size, best->size - size} : w->gap[--w->gaps];
    return offset;
}

void ag_vacate(ag_gaps *w, ag_gap freed) {
    ag_gap *smallest = w->gap;
    for (int k = w->gaps - 1; k >= 0; k--) {
        ag_gap *g = &w->gap[k];
        if (g->offset + g->size != freed.offset && freed.offset + freed.size != g->offset) continue;
        freed = (ag_gap){ag_min64(freed.offset, g->offset), freed.size + g->size};
        *g = w->gap[--w->gaps];
    }
    if (w->gaps < AG_MOST_GAPS) {
        w->gap[w->gaps++] = freed;
        return;
    }
    for (ag_gap *g = w->gap; g < w->gap + AG_MOST_GAPS; g++)
        if (g->size < smallest->size) smallest = g;
    if (smallest->size < freed.size) *smallest = freed;
}
