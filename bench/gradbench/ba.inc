/* The errors of one observation, over AG_S. */
#include "rotation.inc"

/* `in` holds the camera, the point and the weight. */
INLINE void AG_NAME(reprojection_error)(const AG_S *in, const double *feature, AG_S *error) {
    AG_S offset[3], seen[3];
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++) offset[i] = ag_sub(in[POINT + i], in[CENTRE + i]);
    AG_NAME(rotate)(in + ROTATION, offset, seen);
    AG_S depth = ag_recip(seen[2]), flat[] = {ag_mul(seen[0], depth), ag_mul(seen[1], depth)};
    AG_S r2 = ag_add(ag_square(flat[0]), ag_square(flat[1]));
    AG_S distortion = ag_add(1, ag_mul(r2, ag_add(in[RADIAL], ag_mul(r2, in[RADIAL + 1]))));
    AG_S scale = ag_mul(distortion, in[FOCUS]);
#pragma GCC unroll 2
    for (int i = 0; i < 2; i++)
        error[i] = ag_mul(in[WEIGHT],
                          ag_sub(ag_add(ag_mul(flat[i], scale), in[PRINCIPAL + i]), feature[i]));
}

INLINE AG_S AG_NAME(weight_error)(AG_S weight) { return ag_sub(1, ag_square(weight)); }

#undef AG_S
