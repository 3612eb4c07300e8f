/* Fetches memory into L2 a little at a time, while a kernel is busy with arithmetic. */
#ifndef AG_KERNELS_PREFETCH_H
#define AG_KERNELS_PREFETCH_H

#include "kernels/array.h"

/* Runs of contiguous memory that are soon needed. */
typedef struct {
    const char *data;
    int64_t runs, stride, bytes;
    int64_t done; /* the bytes of the first run that have been asked for */
} ag_upcoming;

/* Asks for as large a share of what is left as `part` is of `left`. */
static inline void ag_prefetch_share(ag_upcoming *next, int64_t part, int64_t left) {
    if (next->runs == 0) return;
    ag_upcoming u = *next;
    int64_t share = ag_ceil_div((u.runs * u.bytes - u.done) * part, left);
    while (share > 0 && u.runs > 0) {
        int64_t end = ag_min64(u.bytes, u.done + share);
        share -= end - u.done;
        for (; u.done < end; u.done += AG_ALIGNMENT) __builtin_prefetch(u.data + u.done, 0, 2);
        if (u.done >= u.bytes) u.done = 0, u.runs--, u.data += u.stride;
    }
    *next = u;
}

#endif
