/* Comparisons that need no differences, since both sides are exact but for rounding. */
#ifndef AG_CHECK_AGREE_H
#define AG_CHECK_AGREE_H

#include "check/subject.h"

/* w.(J v) against (J'w).v, from the tangent `jv` and the gradient `g`. */
void ag_compare_transpose(const ag_subject *s, const double *v, const double *jv, const double *w,
                          const double *g, ag_finding *finding);

/* Makes `finding` AG_NOT_FINITE, and returns true, if `image`, from `pass`, holds a NaN or inf that
 * the value does not explain. */
bool ag_note_non_finite(const ag_subject *s, ag_pass pass, const double *image,
                        ag_finding *finding);

#endif
