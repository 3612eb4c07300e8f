/* Judging a derivative at a pole by a one-sided difference, which needs no rule of the library. */
#ifndef TESTS_INFINITE_SLOPES_ORACLE_H
#define TESTS_INFINITE_SLOPES_ORACLE_H

#include <math.h>
#include <stdbool.h>

/* The steps of a first and of a second difference. Their errors go with the root of the first, and
 * with the second. */
#define SLOPE_STEP 1e-10
#define CURVATURE_STEP 1e-4

/* A difference across an infinite slope is huge, and so matches no finite derivative here. */
static inline bool is_true(double derivative, double difference) {
    return fabs(derivative - difference) < 1e-2 * (1 + fabs(derivative));
}

static inline bool is_true_or_not_finite(double derivative, double difference) {
    return !isfinite(derivative) || is_true(derivative, difference);
}

#endif
