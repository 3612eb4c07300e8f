/* The sparsity pattern of traced code that branches is an assumption; see core/pattern.h. Sets of
 * columns cannot decide a branch, so a run on values comes first, and notes the paths that each
 * body takes. On sets, a call then depends on all that any of those paths does. */
#ifndef AG_TRACE_PATHS_H
#define AG_TRACE_PATHS_H

#include "trace/schedule.h"

/* What tells one traced function from another, since a body may make its own anew in each call. */
typedef struct {
    void (*run)(const ag_traced *x, ag_traced *y, void *user);
    const void *user;
    int64_t results;
} ag_code_identity;

/* For a call on values, whose schedule is NULL if those were not known after all. */
void ag_note_path(ag_ctx *ctx, ag_code_identity code, ag_schedule *s);

/* For a call whose branches had to be guessed: the vector of its results, if they are sets and the
 * paths are known. Otherwise NULL. */
ag_tensor *ag_depend_as_paths_do(ag_ctx *ctx, ag_code_identity code, ag_list in);

#endif
