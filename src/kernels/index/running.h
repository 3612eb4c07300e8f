/* Kernels in which each result follows from the one before it on an axis. The arrays have one
 * shape, and `out` is row-major. Products and sums of f32 are kept in f64. */
#ifndef AG_KERNELS_INDEX_RUNNING_H
#define AG_KERNELS_INDEX_RUNNING_H

#include "kernels/array.h"

/* In a maximum NaN wins, and the first of equals stays. */
typedef enum { AG_RUNNING_PRODUCT, AG_RUNNING_MAX } ag_running;

/* For i64, f32 and f64. */
void ag_running_array(ag_running what, const ag_array *x, int axis, const ag_array *out);

/* out[j] = terms[j] + chain(links[j], out[j - 1]), or `backwards` its transpose, which is
 * out[j] = terms[j] + chain(links[j + 1], out[j + 1]). links[0] has no effect. For f32 and f64. */
void ag_recurrence_array(const ag_array *links, const ag_array *terms, int axis, bool backwards,
                         const ag_array *out);

#endif
