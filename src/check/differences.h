/* Finite differences along one direction, held against a claimed tangent.
 *
 * The steps form a ladder, each a quarter of the last. A window of three steps gives a slope of
 * sixth order, and the jump of the slope across the point. An element that agrees with its claim to
 * half of the digits is settled at once, so a right derivative usually costs one window. The others
 * go down the whole ladder, where the scatter between windows measures the function's noise. */
#ifndef AG_CHECK_DIFFERENCES_H
#define AG_CHECK_DIFFERENCES_H

#include "check/subject.h"

/* The one-sided slopes are `slope` plus and minus `kink`. */
typedef struct {
    double slope, kink;
} ag_estimate;

typedef struct {
    ag_row row;           /* AG_EXPLAINED means a kink */
    int64_t output;       /* the element that the verdict is about, unless it passed */
    int window;           /* the one that showed it */
    ag_estimate estimate; /* from that window */
} ag_judgement;

/* Judges `claim`, the tangent along `v`, on all outputs that are finite or `only` one (else -1).
 * Sets `bound[i]` to the largest error that the claim for output i can have, or to NaN if
 * differences contradict it. */
ag_judgement ag_judge(const ag_subject *s, const double *v, const double *claim, int64_t only,
                      double *bound);

/* One window's estimate for one output; NaN if the function fails there. */
ag_estimate ag_estimate_at(const ag_subject *s, const double *v, int window, int64_t output);

/* The step on a rung of the ladder, and so the longest of the window with that number. */
double ag_step_length(const ag_subject *s, int rung);

/* Sets `x` to the point `h` times `v` away, and `y` to the results there: NaN if the call fails. */
void ag_sample(const ag_subject *s, const double *v, double h, double *x, double *y);

#endif
