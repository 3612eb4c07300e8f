/* A backward pass that runs a user's function again must get what the first run gave. The op's
 * `digest` hook sums that up for the tape, and its pullback compares. */
#ifndef AG_CONTROL_RERUN_H
#define AG_CONTROL_RERUN_H

#include "core/function.h"

/* A `digest` hook: that of the step's results. */
uint64_t ag_results_digest(const ag_step *step, ag_tensor *const *out);

/* Fails unless the hook gives now what it gave when the step was taped. */
bool ag_check_rerun(const ag_pull *p);

/* The same function as its inner one, which notes the digest of its first results. A pullback that
 * finds the step's own there is spared ag_check_rerun. Any other proves nothing, since a function
 * may round differently under a tape. */
typedef struct {
    ag_fn fn;
    uint64_t digest;
    bool ran;
} ag_echo;

ag_echo *ag_echo_new(ag_ctx *ctx, ag_fn *f);

#endif
