/* Implements scalar_models.h. Only the instance on ag_traced is needed, so the code is written on
 * it.
 */
#include "scalar_models.h"

#include "support/models.h"

#include <ambigrad/scalar.h>

typedef ag_traced real;

typedef struct {
    real at[3];
} vector;

typedef struct {
    real at[9];
} matrix;

static vector constant(const double *x) {
    vector v;
    for (int i = 0; i < 3; i++) v.at[i] = ag_as(real, x[i]);
    return v;
}

static vector plus(vector a, vector b) {
    for (int i = 0; i < 3; i++) a.at[i] = ag_add(a.at[i], b.at[i]);
    return a;
}

static vector cross(vector a, vector b) {
    vector c;
    for (int i = 0; i < 3; i++) {
        int j = (i + 1) % 3, k = (i + 2) % 3;
        c.at[i] = ag_sub(ag_mul(a.at[j], b.at[k]), ag_mul(a.at[k], b.at[j]));
    }
    return c;
}

static vector times(const matrix *m, bool transposed, vector v) {
    vector product;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) {
            real term = ag_mul(m->at[transposed ? 3 * j + i : 3 * i + j], v.at[j]);
            product.at[i] = j ? ag_add(product.at[i], term) : term;
        }
    return product;
}

static vector acceleration_at(const double *r, vector a, vector w, vector dw) {
    return plus(a, plus(cross(dw, constant(r)), cross(w, cross(w, constant(r)))));
}

/* The link's frame, turned about its z axis. */
static matrix rotation_of(const arm_link *link, real angle) {
    real c = ag_cos(angle), s = ag_sin(angle);
    matrix m;
    for (int i = 0; i < 9; i += 3) {
        m.at[i] = ag_add(ag_mul(link->frame[i], c), ag_mul(link->frame[i + 1], s));
        m.at[i + 1] = ag_sub(ag_mul(link->frame[i + 1], c), ag_mul(link->frame[i], s));
        m.at[i + 2] = ag_as(real, link->frame[i + 2]);
    }
    return m;
}

static void torques_ag_traced(const real *x, real *torque, AG_UNUSED void *user) {
    matrix rotation[ARM_JOINTS], inertia;
    vector force[ARM_JOINTS], moment[ARM_JOINTS];
    vector w = constant((double[]){0, 0, 0}), dw = w, a = constant((double[]){0, 0, 9.81});
    for (int i = 0; i < ARM_JOINTS; i++) {
        const arm_link *link = &arm_links[i];
        real speed = x[ARM_JOINTS + i];
        rotation[i] = rotation_of(link, x[i]);
        a = times(&rotation[i], true, acceleration_at(link->origin, a, w, dw));
        w = times(&rotation[i], true, w), dw = times(&rotation[i], true, dw);
        dw.at[0] = ag_add(dw.at[0], ag_mul(w.at[1], speed));
        dw.at[1] = ag_sub(dw.at[1], ag_mul(w.at[0], speed));
        dw.at[2] = ag_add(dw.at[2], x[2 * ARM_JOINTS + i]);
        w.at[2] = ag_add(w.at[2], speed);
        force[i] = acceleration_at(link->centre, a, w, dw);
        for (int k = 0; k < 3; k++) force[i].at[k] = ag_mul(link->mass, force[i].at[k]);
        for (int k = 0; k < 9; k++) inertia.at[k] = ag_as(real, link->inertia[k]);
        moment[i] = plus(times(&inertia, false, dw), cross(w, times(&inertia, false, w)));
        moment[i] = plus(moment[i], cross(constant(link->centre), force[i]));
    }
    for (int i = ARM_JOINTS - 1; i > 0; i--) {
        vector passed = times(&rotation[i], false, force[i]);
        vector lever = cross(constant(arm_links[i].origin), passed);
        force[i - 1] = plus(force[i - 1], passed);
        moment[i - 1] = plus(moment[i - 1], plus(times(&rotation[i], false, moment[i]), lever));
    }
    for (int i = 0; i < ARM_JOINTS; i++) torque[i] = moment[i].at[2];
}

static void effort_ag_traced(const real *x, real *y, void *user) {
    real torque[ARM_JOINTS];
    torques_ag_traced(x, torque, user);
    for (int i = 0; i < ARM_JOINTS; i++) *y = ag_add(*y, ag_square(torque[i]));
    *y = ag_mul(0.5, *y);
}

static void quadrotor_rates(const real *x, const real *u, real *rate) {
    const real *q = x + QUADROTOR_ATTITUDE, *v = x + QUADROTOR_VELOCITY, *w = x + QUADROTOR_SPIN;
    real *dq = rate + QUADROTOR_ATTITUDE, *dv = rate + QUADROTOR_VELOCITY;
    real lift = ag_div(ag_add(ag_add(u[0], u[1]), ag_add(u[2], u[3])), quadrotor.mass);
    real up[3], torque[3];
    up[0] = ag_mul(2, ag_add(ag_mul(q[1], q[3]), ag_mul(q[0], q[2])));
    up[1] = ag_mul(2, ag_sub(ag_mul(q[2], q[3]), ag_mul(q[0], q[1])));
    up[2] = ag_sub(1, ag_mul(2, ag_add(ag_square(q[1]), ag_square(q[2]))));
    torque[0] = ag_mul(quadrotor.lever, ag_sub(u[1], u[3]));
    torque[1] = ag_mul(quadrotor.lever, ag_sub(u[2], u[0]));
    torque[2] = ag_mul(quadrotor.yaw, ag_sub(ag_add(u[0], u[2]), ag_add(u[1], u[3])));
    dq[0] =
        ag_mul(-0.5, ag_add(ag_add(ag_mul(q[1], w[0]), ag_mul(q[2], w[1])), ag_mul(q[3], w[2])));
    for (int i = 0; i < 3; i++) {
        int j = (i + 1) % 3, k = (i + 2) % 3;
        const double *inertia = quadrotor.inertia;
        real turned = ag_sub(ag_mul(q[1 + j], w[k]), ag_mul(q[1 + k], w[j]));
        real gyroscopic = ag_mul(inertia[k] - inertia[j], ag_mul(w[j], w[k]));
        rate[i] = v[i];
        dq[1 + i] = ag_mul(0.5, ag_add(ag_mul(q[0], w[i]), turned));
        dv[i] = ag_sub(ag_mul(lift, up[i]), ag_mul(quadrotor.drag, v[i]));
        rate[QUADROTOR_SPIN + i] = ag_div(ag_sub(torque[i], gyroscopic), inertia[i]);
    }
    dv[2] = ag_sub(dv[2], quadrotor.gravity);
}

static void defects_ag_traced(const real *x, real *y, AG_UNUSED void *user) {
    const double dt = quadrotor.time_step;
    for (int stage = 0; stage < MPC_STAGES; stage++, x += MPC_STAGE, y += QUADROTOR_STATES) {
        real k[4][QUADROTOR_STATES], at[QUADROTOR_STATES];
        quadrotor_rates(x, x + QUADROTOR_STATES, k[0]);
        for (int s = 1; s < 4; s++) {
            for (int i = 0; i < QUADROTOR_STATES; i++)
                at[i] = ag_add(x[i], ag_mul(s == 3 ? dt : dt / 2, k[s - 1][i]));
            quadrotor_rates(at, x + QUADROTOR_STATES, k[s]);
        }
        for (int i = 0; i < QUADROTOR_STATES; i++) {
            real slope = ag_add(ag_add(k[0][i], k[3][i]), ag_mul(2, ag_add(k[1][i], k[2][i])));
            y[i] = ag_sub(ag_add(x[i], ag_mul(dt / 6, slope)), x[MPC_STAGE + i]);
        }
    }
}

ag_fn *traced_arm_torques(ag_ctx *ctx) {
    return ag_traced_function(ctx, AG_TRACED(torques), ARM_INPUTS, AG_SHAPE(ARM_JOINTS), NULL);
}

ag_fn *traced_arm_effort(ag_ctx *ctx) {
    return ag_traced_function(ctx, AG_TRACED(effort), ARM_INPUTS, AG_SCALAR, NULL);
}

ag_fn *traced_mpc_defects(ag_ctx *ctx) {
    return ag_traced_function(ctx, AG_TRACED(defects), MPC_UNKNOWNS, AG_SHAPE(MPC_DEFECTS), NULL);
}
