/* The ways to run a trial other than eagerly. */
#ifndef TESTS_DIFFERENTIAL_BACK_ENDS_H
#define TESTS_DIFFERENTIAL_BACK_ENDS_H

#include "trial.h"

typedef enum {
    INTERPRETER,
    MACHINE_CODE,
    FENCED_AT_START,
    FENCED_AT_END,
    EXPORTED_C,
    BACK_ENDS
} back_end;

extern const char *const back_end_names[BACK_ENDS];

/* The results, which have the types of `like`. There are none if the trial is too large for this
 * back end. An error stays in the trial's context. */
tensors run_on(back_end which, const trial *t, const tensors *like);

#endif
