/* Small models from robotics, control and chemistry, in tensor ops on f64. Each is an ag_body that
 * needs no `user`. python/control_models.py has the first three for CasADi. */
#ifndef BENCH_MODELS_H
#define BENCH_MODELS_H

#include <ambigrad/ambigrad.h>

enum { ARM_JOINTS = 7, ARM_INPUTS = 3 * ARM_JOINTS };

typedef struct {
    double frame[9], origin[3]; /* of the joint at angle 0, in the link before it */
    double mass, centre[3];
    double inertia[9]; /* about the centre of mass */
} arm_link;

extern const arm_link arm_links[ARM_JOINTS];

/* (the joints' angles, speeds and accelerations, in one vector) -> their torques. */
ag_tensor *arm_torques(ag_list in, void *user);
/* Half the squared norm of those torques. */
ag_tensor *arm_effort(ag_list in, void *user);

/* Model predictive control (MPC) of a quadrotor by multiple shooting. A stage is a state and then
 * the controls; the unknowns are all stages and then the final state. */
enum {
    QUADROTOR_STATES = 13,
    QUADROTOR_CONTROLS = 4,
    MPC_STAGE = QUADROTOR_STATES + QUADROTOR_CONTROLS,
    MPC_STAGES = 50,
    MPC_UNKNOWNS = MPC_STAGES * MPC_STAGE + QUADROTOR_STATES,
    MPC_DEFECTS = MPC_STAGES * QUADROTOR_STATES
};

/* Where each part of the state starts. */
enum { QUADROTOR_ATTITUDE = 3, QUADROTOR_VELOCITY = 7, QUADROTOR_SPIN = 10 };

typedef struct {
    double time_step, gravity, mass, drag, inertia[3];
    double lever, yaw; /* torques for each unit of thrust */
} quadrotor_constants;
extern const quadrotor_constants quadrotor;

/* (a stage) -> the next state. */
ag_tensor *quadrotor_step(ag_list in, void *user);
/* (the unknowns) -> how far each stage's step is from the next state, as one vector. */
ag_tensor *mpc_defects(ag_list in, void *user);
/* (the unknowns) -> (the cost, the defects), as an ag_body_n. `user` may be a function that gives
 * the defects. */
void mpc_cost_and_defects(ag_list in, ag_tensor **out, void *user);
/* The unknowns of a flight that hovers at the origin. The context owns them. */
ag_tensor *mpc_hovering(ag_ctx *ctx);

enum { REACTION_SPECIES = 3, REACTION_PARAMETERS = 8 };

/* (concentrations, parameters) -> the right-hand side of Robertson's stiff ODE. The first rate is a
 * cubic B-spline of the first concentration. The parameters are its 6 coefficients, then the
 * logarithms of factors on the other two rates. */
ag_tensor *reaction_rates(ag_list in, void *user);

/* (coefficients, the numbers 0 to n - 1) -> half the squared error of that polynomial against the
 * sign function, at n points of [-1, 1]. This is GradBench's llsq. */
ag_tensor *polynomial_misfit(ag_list in, void *user);

/* The cross product of two vectors of 3 elements. */
static inline ag_tensor *cross_product(ag_tensor *a, ag_tensor *b) {
    return ag_sub(ag_mul(ag_roll(a, -1, 0), ag_roll(b, 1, 0)),
                  ag_mul(ag_roll(a, 1, 0), ag_roll(b, -1, 0)));
}

#endif
