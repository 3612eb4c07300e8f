/* The comparisons that make a report's rows. Each leaves no error but lack of memory. */
#ifndef AG_CHECK_COMPARE_H
#define AG_CHECK_COMPARE_H

#include "check/subject.h"

typedef struct {
    bool thorough;      /* take both directions, even if the first decides */
    ag_verdict narrows; /* this verdict and graver ones are narrowed down; none if AG_SKIPPED */
    bool strict;        /* pass only if the slope of each input has shown, on short steps */
} ag_effort;

/* Forward mode against differences, and reverse mode against forward mode. Outputs whose value is
 * not finite are left out. */
void ag_compare_modes(const ag_subject *s, ag_effort effort, ag_finding *forward,
                      ag_finding *reverse);

/* Whether the value repeats, and is finite. */
void ag_compare_values(const ag_subject *s, ag_finding *finding);

/* One pass of two subjects that should differ only by rounding; `cause` is for when they do not. */
void ag_compare_twins(const ag_subject *s, const ag_subject *twin, ag_pass pass, ag_cause cause,
                      ag_finding *finding);

/* Fails unless each element of a pass is the same for both; skips if one of them lacks it. */
ag_verdict ag_same_pass(const ag_subject *a, const ag_subject *b, ag_pass pass);

/* Makes `finding` AG_NOT_FINITE, and returns true, if that pass gives a NaN or inf. */
bool ag_find_non_finite(const ag_subject *s, ag_pass pass, ag_finding *finding);

#endif
