/* Wrapped memory can change unseen, so whatever needs its contents later keeps a copy. */
#ifndef AG_REVERSE_SNAPSHOT_H
#define AG_REVERSE_SNAPSHOT_H

#include "core/level.h"

#define AG_RECENT_COPIES 16

/* The latest copies, so that a loop which reads the same arrays again and again keeps each once.
 * Starts zeroed. */
typedef struct {
    const char *source[AG_RECENT_COPIES];
    ag_tensor *copy[AG_RECENT_COPIES]; /* references */
    int next;
} ag_copies;

/* ag_snapshot for a tensor that is tracked or foreign. */
ag_tensor *ag_snapshot_slowly(ag_tensor *x, ag_list steady, ag_copies *copies);

/* `x`, or a copy if it is wrapped memory that none of `steady` views. `x` and `copies` may be NULL.
 */
static inline ag_tensor *ag_snapshot(ag_tensor *x, ag_list steady, ag_copies *copies) {
    bool own = !x || (!x->level && !ag_header_of(x->memory)->foreign);
    return own ? x : ag_snapshot_slowly(x, steady, copies);
}

void ag_copies_clear(ag_ctx *ctx, ag_copies *copies);

#endif
