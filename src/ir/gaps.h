/* Laying out a workspace ahead of time, so that things which do not live at once share a place. */
#ifndef AG_IR_GAPS_H
#define AG_IR_GAPS_H

#include <stdint.h>

/* How many gaps are looked at for the best fit; it bounds the time on any graph. */
#define AG_MOST_GAPS 64

typedef struct {
    int64_t offset, size;
} ag_gap;

/* Starts zeroed. Sizes are in any one unit. */
typedef struct {
    ag_gap gap[AG_MOST_GAPS];
    int gaps;
    int64_t end; /* the size that the workspace needs so far */
} ag_gaps;

/* Gives the offset of a free place of this size. */
int64_t ag_occupy(ag_gaps *w, int64_t size);
void ag_vacate(ag_gaps *w, ag_gap freed);

#endif
