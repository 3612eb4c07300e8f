/* The incomplete gamma and beta functions and their mixed derivatives, as kernels. */
#ifndef AG_KERNELS_SPECIAL_INCOMPLETE_H
#define AG_KERNELS_SPECIAL_INCOMPLETE_H

#include "kernels/elementwise.h"
#include "kernels/isa.h"

#include <ambigrad/scalar/incomplete.h>

/* Every mixed derivative up to this total order can be computed. */
#define AG_INCOMPLETE_ORDER 9
/* The most terms of a series that this needs: 4 powers of a, 4 of b and 3 of x. */
#define AG_INCOMPLETE_TERMS 48

/* {a, b, x, f, y}, for f32 or f64, where f is splat, and is an ag_incomplete_partial_ at the start
 * of an i64. */
ag_kernel *ag_incomplete_kernel(ag_incomplete_partial_ f, ag_dtype dtype);

/* Any order at any point, one number at a time. */
double ag_incomplete_slowly(ag_incomplete_partial_ f, double a, double b, double x);

/* The same kernels in vectors: for values and densities, and for first derivatives by a or b. */
typedef struct {
    ag_kernel *f32, *f64;
} ag_incomplete_kernels;
AG_DECLARE_PER_ISA(ag_incomplete_kernels, ag_incomplete_values)
AG_DECLARE_PER_ISA(ag_incomplete_kernels, ag_incomplete_slopes)

#endif
