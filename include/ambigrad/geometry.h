/** @file
 * Curves through a table of points, and rotations in space.
 *
 * Each result belongs to the operands' context. An op fails on shapes other than those that it
 * names, and but for ag_cross() on complex tensors.
 */
#ifndef AMBIGRAD_GEOMETRY_H
#define AMBIGRAD_GEOMETRY_H

#include "types.h"

/** @name Interpolation at the points `x`, of any shape. `knots` and `values` are vectors of one
 * length, which is at least 1. Unless the knots ascend, all results are NaN. Past the ends the end
 * value holds. All three operands have derivatives. @{ */
/** Linear. At a knot it has the slope of the piece to the right. Two equal knots make a jump. */
AG_API ag_tensor *ag_interp(ag_tensor *x, ag_tensor *knots, ag_tensor *values);
/** The natural cubic spline. Two equal knots give NaN too. */
AG_API ag_tensor *ag_interp_cubic(ag_tensor *x, ag_tensor *knots, ag_tensor *values);
/** @} */

/** The cross product of vectors [..., 3], whose other axes broadcast. */
AG_API ag_tensor *ag_cross(ag_tensor *a, ag_tensor *b);

/** The matrices [..., 3, 3] that turn about each vector [..., 3] by its length, in radians. */
AG_API ag_tensor *ag_so3_exp(ag_tensor *vector);
/** The inverse of ag_so3_exp(), with angles up to pi. Of its slopes, only those along rotations
 * mean anything. Both ops are smooth at the angle 0. */
AG_API ag_tensor *ag_so3_log(ag_tensor *matrix);

#endif
