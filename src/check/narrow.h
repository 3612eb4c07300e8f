/* From a mismatch along a direction to one entry of the Jacobian, by bisection. */
#ifndef AG_CHECK_NARROW_H
#define AG_CHECK_NARROW_H

#include "check/differences.h"

/* Whether the entry that was found is right after all. The gap is then no sum over entries, as a
 * wrong derivative's would be. */
bool ag_entry_agrees(const ag_subject *s, const ag_finding *finding);

/* Each sets the elements and numbers of `finding`. */

/* For a wrong slope or a kink that `judged` shows in `claim`. The finding becomes undecided if
 * steps in the guilty input alone bear the claim out, or if the gap may be a solver's error. */
void ag_narrow_slope(const ag_subject *s, const double *v, const double *claim,
                     const ag_judgement *judged, ag_finding *finding);

/* For an element of `pass` on which two subjects differ along `seed`. */
void ag_narrow_twins(const ag_subject *s, const ag_subject *twin, ag_pass pass, const double *seed,
                     ag_finding *finding);

/* For a `gap` between w.(J v) and g.v, where `g` is what reverse mode gives for `w`. */
void ag_narrow_transpose(const ag_subject *s, const double *v, const double *w, const double *g,
                         double gap, ag_finding *finding);

/* For a finding about the gradient of w.y, with its input known, when there is no forward mode. */
void ag_narrow_output(const ag_subject *s, const double *w, ag_finding *finding);

#endif
