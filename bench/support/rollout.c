/* Sequential code on a few numbers, so it is written over the generic scalar. */
#include "rollout.h"

#include "workloads.h"

#include <ambigrad/scalar.h>

AG_BODY(cart_pole, {
    int64_t steps = *(const int64_t *)user;
    const AG_S *forces = x, *start = x + steps;
    AG_S position = start[0], speed = start[1], angle = start[2], spin = start[3];
    for (int64_t k = 0; k < steps; k++) {
        AG_S sine = ag_sin(angle), cosine = ag_cos(angle);
        AG_S swing = ag_mul(ag_mul(ag_mul(0.05, spin), spin), sine);
        AG_S push = ag_div(ag_add(forces[k], swing), 1.1);
        AG_S inertia = ag_sub(2.0 / 3, ag_div(ag_mul(cosine, cosine), 22));
        AG_S turn = ag_div(ag_sub(ag_mul(9.8, sine), ag_mul(cosine, push)), inertia);
        position = ag_add(position, ag_mul(0.02, speed));
        speed = ag_add(speed, ag_mul(0.02, ag_sub(push, ag_div(ag_mul(turn, cosine), 22))));
        angle = ag_add(angle, ag_mul(0.02, spin));
        spin = ag_add(spin, ag_mul(0.02, turn));
    }
    y[0] = position, y[1] = speed, y[2] = angle, y[3] = spin;
})

ag_tensor *rollout(ag_list in, void *problem) {
    int64_t *steps = ((bench_problem *)problem)->sizes;
    ag_ctx *ctx = ag_context_of(in.at[0]);
    return ag_eval(ag_scalar_function(ctx, AG_BODIES(cart_pole), *steps + 4, AG_SHAPE(4), steps),
                   in);
}
