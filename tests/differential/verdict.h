/* Whether all back ends give the eager results of a trial.
 *
 * Each element must be within a tight tolerance, relative to the largest of its tensor. Where one
 * is not, the program may be to blame, as when a rounding crosses a kink or terms cancel. So the
 * eager program runs again with noise of a few roundings in each step, and an element is excused if
 * that moves it about as far. */
#ifndef TESTS_DIFFERENTIAL_VERDICT_H
#define TESTS_DIFFERENTIAL_VERDICT_H

#include "trial.h"

typedef struct {
    phrase fault; /* empty if there is none */
    bool excused; /* some element was */
} verdict;

/* A fault in the trial's `p.after_step` is planted in all but the eager runs. */
verdict judge(trial *t);

#endif
