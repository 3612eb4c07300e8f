/* One stage of a quadrotor's controller, with a drag that a small network has learned, as plain C.
 * It writes quadrotor_stage.c and quadrotor_jacobian.c with their headers, which CasADi loads as
 * "stage" and its Jacobian, and the library's own results at one point, as .npy files. */
#include "support/adamw.h"
#include "support/verdict.h"

enum { STATES = 13, ROTORS = 4, HIDDEN = 16, SAMPLES = 64, TRAINING_STEPS = 1500 };
static const double TIME_STEP = 0.04, GRAVITY = 9.81, MASS = 0.75, LEVER = 0.17, YAW = 0.016;

/* The deceleration at velocities [..., 3]. */
static ag_tensor *learned_drag(ag_dict *model, ag_tensor *v) {
    ag_tensor *inner = ag_add(ag_matmul(v, ag_get(model, "inner")), ag_get(model, "bias"));
    return ag_matmul(ag_tanh(inner), ag_get(model, "outer"));
}

/* What flight tests would have measured grows with the square of the speed. */
static ag_tensor *misfit(ag_dict *model, ag_tensor *seed, void *user) {
    (void)user;
    ag_tensor *v = ag_uniform(seed, AG_F64, AG_SHAPE(SAMPLES, 3), -2, 2);
    ag_tensor *speed = ag_norm(v, AG_KEEP_AXES(1)), *drag = learned_drag(model, v);
    return ag_mean(AG_MATH(square(drag - (0.1 + 0.05 * speed) * v), drag, speed, v), AG_ALL_AXES);
}

/* The state is a position, a quaternion (a, q), a velocity v and an angular velocity w. */
static ag_tensor *rates(ag_dict *model, ag_tensor *x, ag_tensor *thrusts) {
    ag_ctx *ctx = ag_context_of(x);
    ag_tensor *a = ag_narrow(x, 0, 3, 1), *q = ag_narrow(x, 0, 4, 3);
    ag_tensor *v = ag_narrow(x, 0, 7, 3), *w = ag_narrow(x, 0, 10, 3);
    ag_tensor *z = ag_from(ctx, AG_F64, AG_SHAPE(3), (double[]){0, 0, 1});
    ag_tensor *inertia = ag_from(ctx, AG_F64, AG_SHAPE(3), (double[]){0.0025, 0.0021, 0.0043});
    const double mixing[3][ROTORS] = {
        {0, LEVER, 0, -LEVER}, {-LEVER, 0, LEVER, 0}, {YAW, -YAW, YAW, -YAW}};
    ag_tensor *torque = ag_matmul(ag_from(ctx, AG_F64, AG_SHAPE(3, ROTORS), mixing), thrusts);
    ag_tensor *lift = ag_div(ag_sum(thrusts, AG_ALL_AXES), MASS), *drag = learned_drag(model, v);
    ag_tensor *qz = ag_cross(q, z), *qqz = ag_cross(q, qz), *qw = ag_cross(q, w);
    ag_tensor *up = AG_MATH(z + 2 * (a * qz + qqz), z, a, qz, qqz);
    return ag_cat(AG_LIST(v, ag_mul(-0.5, ag_sum(ag_mul(q, w), AG_KEEP_AXES(0))),
                          AG_MATH((a * w + qw) / 2, a, w, qw),
                          AG_MATH(lift * up - GRAVITY * z - drag, lift, up, GRAVITY, z, drag),
                          ag_div(ag_sub(torque, ag_cross(w, ag_mul(inertia, w))), inertia)),
                  0);
}

/* (state, thrusts) -> the next state, by the classical Runge-Kutta method. */
static ag_tensor *stage(ag_list in, void *model) {
    ag_tensor *x = in.at[0], *u = in.at[1], *k1 = rates(model, x, u);
    ag_tensor *k2 = rates(model, ag_add(x, ag_mul(TIME_STEP / 2, k1)), u);
    ag_tensor *k3 = rates(model, ag_add(x, ag_mul(TIME_STEP / 2, k2)), u);
    ag_tensor *k4 = rates(model, ag_add(x, ag_mul(TIME_STEP, k3)), u);
    return AG_MATH(x + TIME_STEP / 6 * (k1 + 2 * (k2 + k3) + k4), x, TIME_STEP, k1, k2, k3, k4);
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_dict *model = ag_dict_new(ctx);
    ag_put(model, ag_normal(ag_integer(ctx, -1), AG_F64, AG_SHAPE(3, HIDDEN), 0, 0.5), "inner");
    ag_put(model, ag_normal(ag_integer(ctx, -2), AG_F64, AG_SHAPE(HIDDEN), 0, 1), "bias");
    ag_put(model, ag_zeros(ctx, AG_F64, AG_SHAPE(HIDDEN, 3)), "outer");
    trainer t = {misfit,     NULL,      TRAINING_STEPS,         .rate = 0.02,
                 .decay = 0, .clip = 1, first_state(ctx, model)};
    train(ctx, &t, TRAINING_STEPS, NULL);
    double error = ag_item(ag_sqrt(misfit(model, ag_integer(ctx, -3), NULL)));
    printf("the learned drag is off by %.4f m/s^2\n", error);

    ag_tensor *x = ag_uniform(ag_integer(ctx, -4), AG_F64, AG_SHAPE(STATES), -1, 1);
    ag_tensor *u = ag_uniform(ag_integer(ctx, -5), AG_F64, AG_SHAPE(ROTORS), 1.5, 2);
    ag_fn *f = ag_function(ctx, stage, model), *jacobian = ag_jacobian(f, AG_WRT(0, 1), AG_FORWARD);
    ag_export_c(f, AG_LIST(x, u), "quadrotor_stage",
                (ag_export_options){
                    .inputs = AG_NAMES("x", "u"), .results = AG_NAMES("next"), .casadi = "stage"});
    /* CasADi looks for the Jacobian of "stage" under this name, and also passes it the result. */
    ag_tensor *next = ag_eval(f, AG_LIST(x, u)), *slopes[2] = {0};
    ag_export_c(jacobian, AG_LIST(x, u, next), "quadrotor_jacobian",
                (ag_export_options){.inputs = AG_NAMES("x", "u", "out_next"),
                                    .results = AG_NAMES("jac_next_x", "jac_next_u"),
                                    .casadi = "jac_stage"});

    ag_call(jacobian, AG_LIST(x, u), (ag_slots){slopes, 2});
    ag_save_npy("quadrotor_point.npy", ag_cat(AG_LIST(x, u, next), 0));
    ag_save_npy("quadrotor_slopes.npy", ag_cat((ag_list){slopes, 2}, 1));
    return verdict(ctx, error < 0.03);
}
