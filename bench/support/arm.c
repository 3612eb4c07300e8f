/* The inverse dynamics of a robot arm much like the Panda, by the recursive Newton-Euler algorithm:
 * velocities and accelerations go out from the base, and forces and moments come back. */
#include "models.h"

/* clang-format off */
#define ABOUT_X(cosine, sine) {1, 0, 0, 0, cosine, -(sine), 0, sine, cosine}
#define SYMMETRIC(xx, yy, zz, xy, xz, yz) {xx, xy, xz, xy, yy, yz, xz, yz, zz}
const arm_link arm_links[ARM_JOINTS] = {
    {ABOUT_X(1, 0), {0, 0, 0.333}, 4.97, {0.0039, 0.0021, -0.0476},
     SYMMETRIC(0.703, 0.707, 0.0091, -0.0001, 0.0068, 0.0192)},
    {ABOUT_X(0, -1), {0, 0, 0}, 0.647, {-0.0031, -0.0287, 0.0035},
     SYMMETRIC(0.008, 0.0281, 0.026, -0.0039, 0.0103, 0.0007)},
    {ABOUT_X(0, 1), {0, -0.316, 0}, 3.23, {0.0275, 0.0393, -0.0665},
     SYMMETRIC(0.0372, 0.0362, 0.0108, -0.0048, -0.0114, -0.0128)},
    {ABOUT_X(0, 1), {0.0825, 0, 0}, 3.59, {-0.0532, 0.1044, 0.0275},
     SYMMETRIC(0.0259, 0.0196, 0.0283, 0.0078, -0.0013, 0.0086)},
    {ABOUT_X(0, -1), {-0.0825, 0.384, 0}, 1.23, {-0.012, 0.0411, -0.0384},
     SYMMETRIC(0.0355, 0.0295, 0.0086, -0.0021, -0.004, 0.0002)},
    {ABOUT_X(0, 1), {0, 0, 0}, 1.67, {0.0601, -0.0141, -0.0105},
     SYMMETRIC(0.002, 0.0044, 0.0054, 0.0001, -0.0012, 0.0003)},
    {ABOUT_X(0, 1), {0.088, 0, 0}, 0.736, {0.0105, -0.0043, 0.0616},
     SYMMETRIC(0.0125, 0.01, 0.0048, -0.0004, -0.0012, -0.0007)},
};
/* clang-format on */

static ag_tensor *vector(ag_ctx *ctx, const double *elements) {
    return ag_from(ctx, AG_F64, AG_SHAPE(3), elements);
}

static ag_tensor *matrix(ag_ctx *ctx, const double *elements) {
    return ag_from(ctx, AG_F64, AG_SHAPE(3, 3), elements);
}

static ag_tensor *about_z(ag_ctx *ctx, ag_tensor *angle) {
    ag_tensor *c = ag_cos(angle), *s = ag_sin(angle);
    ag_tensor *zero = ag_zeros(ctx, AG_F64, AG_SCALAR), *one = ag_ones_like(zero);
    return ag_reshape(ag_stack(AG_LIST(c, ag_neg(s), zero, s, c, zero, zero, zero, one), 0),
                      AG_SHAPE(3, 3));
}

/* The acceleration of the point `r` of a body whose origin accelerates by `a`, and which has the
 * angular velocity `w` and the angular acceleration `dw`. */
static ag_tensor *acceleration_at(ag_tensor *r, ag_tensor *a, ag_tensor *w, ag_tensor *dw) {
    return ag_add(a, ag_add(cross_product(dw, r), cross_product(w, cross_product(w, r))));
}

ag_tensor *arm_torques(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *rotation[ARM_JOINTS], *force[ARM_JOINTS], *moment[ARM_JOINTS];
    ag_ctx *ctx = ag_context_of(x);
    ag_tensor *z = vector(ctx, (double[]){0, 0, 1});
    /* Gravity acts as an upward acceleration of the base. */
    ag_tensor *w = ag_zeros_like(z), *dw = w, *a = ag_mul(9.81, z);
    for (int i = 0; i < ARM_JOINTS; i++) {
        const arm_link *link = &arm_links[i];
        ag_tensor *inertia = matrix(ctx, link->inertia), *centre = vector(ctx, link->centre);
        rotation[i] = ag_matmul(matrix(ctx, link->frame), about_z(ctx, ag_at(x, i)));
        a = ag_matmul(acceleration_at(vector(ctx, link->origin), a, w, dw), rotation[i]);
        ag_tensor *carried = ag_matmul(w, rotation[i]), *spin = ag_mul(ag_at(x, ARM_JOINTS + i), z);
        w = ag_add(carried, spin);
        dw = ag_add(ag_matmul(dw, rotation[i]), cross_product(carried, spin));
        dw = ag_add(dw, ag_mul(ag_at(x, 2 * ARM_JOINTS + i), z));
        force[i] = ag_mul(link->mass, acceleration_at(centre, a, w, dw));
        moment[i] = ag_add(ag_matmul(inertia, dw), cross_product(w, ag_matmul(inertia, w)));
        moment[i] = ag_add(moment[i], cross_product(centre, force[i]));
    }
    for (int i = ARM_JOINTS - 1; i > 0; i--) {
        ag_tensor *passed = ag_matmul(rotation[i], force[i]);
        ag_tensor *lever = cross_product(vector(ctx, arm_links[i].origin), passed);
        force[i - 1] = ag_add(force[i - 1], passed);
        moment[i - 1] = ag_add(moment[i - 1], ag_add(ag_matmul(rotation[i], moment[i]), lever));
    }
    ag_tensor *torques[ARM_JOINTS];
    for (int i = 0; i < ARM_JOINTS; i++) torques[i] = ag_at(moment[i], 2);
    return ag_stack((ag_list){torques, ARM_JOINTS}, 0);
}

ag_tensor *arm_effort(ag_list in, void *user) {
    return ag_mul(0.5, ag_sum(ag_square(arm_torques(in, user)), AG_ALL_AXES));
}
