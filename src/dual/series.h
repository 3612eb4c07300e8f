/* Taylor mode: a level whose wrappers are series. A series is a value x and its derivatives x',
 * x'',
 * ... by one variable t, up to the level's order. series.c says how they pass through an op. */
#ifndef AG_DUAL_SERIES_H
#define AG_DUAL_SERIES_H

#include "core/level.h"

/* The level ends with its scope. NULL with an error. */
ag_level *ag_series_begin(ag_ctx *ctx, int order);

/* The series of the value `x`. Derivative n is `derivative[(n - 1) * stride]` up to number `given`,
 * and zero beyond. The caller has checked their types. */
ag_tensor *ag_make_series(ag_level *level, ag_tensor *x, ag_tensor *const *derivative, int stride,
                          int given);

/* Derivative `n` of `y`, from 0 to the level's order, which `y` owns; NULL if it is zero. */
ag_tensor *ag_series_derivative(const ag_level *level, ag_tensor *y, int n);

#endif
