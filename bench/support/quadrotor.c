/* A quadrotor, and the problem of flying it to a goal. Its state is a position, a quaternion, a
 * velocity and an angular velocity; its controls are the thrusts of the rotors. */
#include "models.h"

enum { ATTITUDE = QUADROTOR_ATTITUDE, VELOCITY = QUADROTOR_VELOCITY, SPIN = QUADROTOR_SPIN };

const quadrotor_constants quadrotor = {0.04, 9.81, 0.75, 0.1, {0.0025, 0.0021, 0.0043},
                                       0.17, 0.016};

static ag_tensor *rates(ag_tensor *x, ag_tensor *thrusts) {
    ag_ctx *ctx = ag_context_of(x);
    /* The quaternion has the real part `a` and the imaginary parts `q`. */
    ag_tensor *a = ag_narrow(x, 0, ATTITUDE, 1), *q = ag_narrow(x, 0, ATTITUDE + 1, 3);
    ag_tensor *v = ag_narrow(x, 0, VELOCITY, 3), *w = ag_narrow(x, 0, SPIN, 3);
    ag_tensor *z = ag_from(ctx, AG_F64, AG_SHAPE(3), (double[]){0, 0, 1});
    ag_tensor *inertia = ag_from(ctx, AG_F64, AG_SHAPE(3), quadrotor.inertia);
    const double lever = quadrotor.lever, yaw = quadrotor.yaw;
    const double mixing[3][QUADROTOR_CONTROLS] = {
        {0, lever, 0, -lever}, {-lever, 0, lever, 0}, {yaw, -yaw, yaw, -yaw}};
    ag_tensor *mixer = ag_from(ctx, AG_F64, AG_SHAPE(3, QUADROTOR_CONTROLS), mixing);

    ag_tensor *t = ag_mul(2, cross_product(q, z));
    ag_tensor *up = ag_add(z, ag_add(ag_mul(a, t), cross_product(q, t))); /* z, rotated */
    ag_tensor *lift = ag_div(ag_sum(thrusts, AG_ALL_AXES), quadrotor.mass);
    ag_tensor *da = ag_mul(-0.5, ag_sum(ag_mul(q, w), AG_KEEP_AXES(0)));
    ag_tensor *dq = ag_mul(0.5, ag_add(ag_mul(a, w), cross_product(q, w)));
    ag_tensor *dv =
        ag_sub(ag_sub(ag_mul(lift, up), ag_mul(quadrotor.gravity, z)), ag_mul(quadrotor.drag, v));
    ag_tensor *torque = ag_sub(ag_matmul(mixer, thrusts), cross_product(w, ag_mul(inertia, w)));
    return ag_cat(AG_LIST(v, da, dq, dv, ag_div(torque, inertia)), 0);
}

/* The classical Runge-Kutta method. */
ag_tensor *quadrotor_step(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = ag_narrow(in.at[0], 0, 0, QUADROTOR_STATES);
    ag_tensor *thrusts = ag_narrow(in.at[0], 0, QUADROTOR_STATES, QUADROTOR_CONTROLS);
    ag_tensor *k1 = rates(x, thrusts);
    ag_tensor *k2 = rates(ag_add(x, ag_mul(quadrotor.time_step / 2, k1)), thrusts);
    ag_tensor *k3 = rates(ag_add(x, ag_mul(quadrotor.time_step / 2, k2)), thrusts);
    ag_tensor *k4 = rates(ag_add(x, ag_mul(quadrotor.time_step, k3)), thrusts);
    return ag_add(
        x, ag_mul(quadrotor.time_step / 6, ag_add(ag_add(k1, k4), ag_mul(2, ag_add(k2, k3)))));
}

ag_tensor *mpc_defects(ag_list in, void *user) {
    ag_tensor *x = in.at[0];
    ag_ints by_stage = AG_SHAPE(MPC_STAGES, MPC_STAGE);
    ag_fn *steps = ag_vmap(ag_function(ag_context_of(x), quadrotor_step, user), AG_INTS(0));
    ag_tensor *stages = ag_reshape(ag_narrow(x, 0, 0, MPC_UNKNOWNS - QUADROTOR_STATES), by_stage);
    ag_tensor *reached = ag_eval(steps, AG_LIST(stages));
    /* The final state has no controls, so it is padded to a whole stage. */
    ag_tensor *later =
        ag_pad(ag_narrow(x, 0, MPC_STAGE, MPC_UNKNOWNS - MPC_STAGE), 0, 0, QUADROTOR_CONTROLS);
    ag_tensor *next = ag_narrow(ag_reshape(later, by_stage), 1, 0, QUADROTOR_STATES);
    return ag_reshape(ag_sub(reached, next), AG_SHAPE(-1));
}

/* The unknowns that have `of_part(i)` at position i of every stage. */
static ag_tensor *in_every_stage(ag_ctx *ctx, double (*of_part)(int)) {
    double unknowns[MPC_UNKNOWNS];
    for (int k = 0; k < MPC_UNKNOWNS; k++) unknowns[k] = of_part(k % MPC_STAGE);
    return ag_from(ctx, AG_F64, AG_SHAPE(MPC_UNKNOWNS), unknowns);
}

static double hovering(int i) {
    return i < QUADROTOR_STATES ? i == ATTITUDE
                                : quadrotor.mass * quadrotor.gravity / QUADROTOR_CONTROLS;
}
static double goal(int i) { return i < ATTITUDE ? (double[]){2, -1, 1}[i] : hovering(i); }
static double weight(int i) { return i < ATTITUDE ? 10 : i < SPIN ? 1 : 0.1; }

ag_tensor *mpc_hovering(ag_ctx *ctx) { return in_every_stage(ctx, hovering); }

void mpc_cost_and_defects(ag_list in, ag_tensor **out, void *user) {
    ag_ctx *ctx = ag_context_of(in.at[0]);
    ag_tensor *miss = ag_sub(in.at[0], in_every_stage(ctx, goal));
    out[0] = ag_sum(ag_mul(in_every_stage(ctx, weight), ag_square(miss)), AG_ALL_AXES);
    out[1] = user ? ag_eval(user, in) : mpc_defects(in, NULL);
}
