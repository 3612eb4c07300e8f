/* Telling a wrong slope from the error of an iteration or an adaptive integrator.
 *
 * Such code stops at a tolerance. Between the points where its number of steps changes, its value
 * is smooth, so differences converge, but to a slope that is off by some hundred times that
 * tolerance. The exact derivative then looks slightly wrong. At those points the value makes a tiny
 * jump. */
#ifndef AG_CHECK_SOLVER_ERROR_H
#define AG_CHECK_SOLVER_ERROR_H

#include "check/subject.h"

/* A mismatch between a claim and differences, for one output along the direction `v`. */
typedef struct {
    const double *v;
    int64_t output;
    double claim, slope;
    double step; /* the longest that the differences took */
} ag_mismatched_slope;

/* A solver whose number of steps is steady shows no jump, so a relative gap below this is never
 * called a fault. It is just under the factor of 1.001 that the checker promises to catch. */
#define AG_SOLVER_LEEWAY 8e-4

typedef enum {
    AG_NO_SOLVER_ERROR,
    AG_MAYBE_SOLVER_ERROR, /* it is small enough, but the value shows no jump */
    AG_SOLVER_ERROR,       /* the value makes jumps that account for it */
} ag_solver_evidence;

ag_solver_evidence ag_find_solver_error(const ag_subject *s, const ag_mismatched_slope *mismatch);

/* Makes `finding` undecided, with a note that its `gap`, a relative one, may be a solver's. */
void ag_put_down_to_solver(ag_finding *finding, double gap);

/* Does so if the numbers of `finding`, those of one entry, differ by less than the leeway. */
void ag_allow_solver_leeway(ag_finding *finding);

static inline bool ag_is_put_down_to_solver(const ag_finding *finding) {
    return finding->row.verdict == AG_UNDECIDED && finding->detail[0];
}

#endif
