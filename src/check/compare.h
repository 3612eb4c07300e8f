/* The comparison of first derivatives. It leaves no error but lack of memory. */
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

#endif
