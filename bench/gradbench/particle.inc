/* The particle's flight over the type NUMBER, with the force from a gradient over AG_S. Undefines
 * both, and REVERSE. */
#include "gradient.inc"

/* Of the charges at (10, height[0]) and (10, height[1]). */
INLINE AG_S AG_NAME(potential)(nest *n, const AG_S *x, const AG_S *height) {
    (void)n;
    AG_S across = ag_square(ag_sub(x[0], 10));
    return ag_add(ag_rsqrt(ag_add(across, ag_square(ag_sub(x[1], height[0])))),
                  ag_rsqrt(ag_add(across, ag_square(ag_sub(x[1], height[1])))));
}

/* The squared distance from the origin at which Euler's steps cross the x axis. */
static NUMBER AG_NAME(miss)(nest *n, const NUMBER *w, const NUMBER *unused) {
    (void)unused;
    const double dt = 0.1;
    NUMBER height[] = {ag_sub(10, *w), ag_as(NUMBER, 0)}, slope[PLANE];
    NUMBER x[] = {ag_as(NUMBER, 0), ag_as(NUMBER, 8)};
    NUMBER v[] = {ag_as(NUMBER, 0.75), ag_as(NUMBER, 0)};
    for (int step = 0; step < LONGEST_FLIGHT; step++) {
        AG_NAME(gradient)(AG_NAME(potential), n, n->inner, PLANE, x, height, slope);
        for (int k = 0; k < PLANE; k++) x[k] = ag_add(x[k], ag_mul(dt, v[k]));
        if (ag_le(x[1], 0)) return ag_square(ag_sub(x[0], ag_mul(ag_div(x[1], v[1]), v[0])));
        for (int k = 0; k < PLANE; k++) v[k] = ag_sub(v[k], ag_mul(dt, slope[k]));
    }
    refuse(n->job, "with w = %g the particle does not reach the axis in %d steps", ag_item(*w),
           LONGEST_FLIGHT);
    return ag_as(NUMBER, NAN);
}

#undef AG_S
#undef NUMBER
#undef REVERSE
