/* Comparisons that need no differences, since both sides are exact but for rounding. Each leaves
 * no error but lack of memory. */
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
