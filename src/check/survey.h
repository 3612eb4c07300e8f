/* Filling a report's rows for one function, without looking for the op at fault. */
#ifndef AG_CHECK_SURVEY_H
#define AG_CHECK_SURVEY_H

#include "check/describe.h"

typedef struct {
    ag_report *report;
    bool of_op;         /* the function is one step of a trace */
    bool of_library_op; /* which, like sum, need not show a term that is lost in the others */
    bool broken;        /* some pass has failed with an error */
} ag_survey;

/* Adds a finding about `p`. */
void ag_survey_add(ag_survey *survey, const ag_probe *p, ag_pass pass, const ag_finding *finding);

/* The rows of forward mode, reverse mode and second order. */
void ag_survey_modes(ag_survey *survey, const ag_probe *p);

/* The row of `p` compiled against `p`. */
void ag_survey_compiled(ag_survey *survey, const ag_probe *p);

/* The row of `single` against `wide`. */
void ag_survey_single(ag_survey *survey, const ag_probe *single, const ag_probe *wide);

/* Whether two functions have the same first derivatives, and second ones if both have any. */
bool ag_same_derivatives(const ag_probe *a, const ag_probe *b);

#endif
