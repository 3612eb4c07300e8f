/* Activity analysis: which results of a function are active, that is, can have a derivative when
 * some of its inputs do. A higher-order op leaves the others untracked, so that nothing later asks
 * for the derivative of a clock or a constant. */
#ifndef AG_CONTROL_ACTIVITY_H
#define AG_CONTROL_ACTIVITY_H

#include "core/function.h"

/* The same function as its inner one. It belongs to one call, since running it changes it. */
typedef struct {
    ag_fn fn;
    int64_t *input, *result; /* marks; the next run sets those of the results if `pending` */
    bool pending;
} ag_activity;

/* Marks the inputs for which `seed` is not NULL and, if `level` is not NULL, is that level's. */
ag_activity *ag_activity_new(ag_ctx *ctx, ag_fn *f, ag_list seed, const ag_level *level);

/* The inner function, if `f` is one of these; otherwise `f`. */
ag_fn *ag_without_activity(ag_fn *f);

#endif
