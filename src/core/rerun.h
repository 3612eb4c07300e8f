/* The one check for every op that calls back: that is, whose derivative runs a user's code later
 * than the call. Whoever keeps such a step, as a tape does, keeps the digest of its first run. The
 * derivative fails unless a second run gives the same. */
#ifndef AG_CORE_RERUN_H
#define AG_CORE_RERUN_H

#include "core/digest.h"

/* Takes the digest of a step. If `dispatch` is set, it first dispatches the step into `out`;
 * otherwise `out` has stand-ins for the results. The context owns the run. */
ag_watched_run *ag_first_run(const ag_step *step, ag_tensor **out, bool dispatch);

/* Fails unless the step, with the same inputs and results, has that digest now. */
bool ag_check_repeats(const ag_step *step, ag_tensor *const *out, const ag_watched_run *first);

/* For an op whose derivative is a rule, when it has set `out`: adds the digest of that rule to each
 * enclosing run that takes rules. */
void ag_report_rule(const ag_step *step, ag_tensor *const *out);

/* Sets the error of ag_check_repeats. */
void ag_refuse_rerun(const ag_step *step);

/* ag_check_repeats for a pullback. */
static inline bool ag_check_rerun(const ag_pull *p) {
    return ag_check_repeats(&p->step, p->out, p->first);
}

#endif
