/* Firmware: the Jacobian that examples/export_quadrotor.c has exported, against the library's. */
#include "quadrotor_jacobian.h"

#include <math.h>

enum { STATES = QUADROTOR_JACOBIAN_X_SIZE, ROTORS = QUADROTOR_JACOBIAN_U_SIZE };

static const double point[2 * STATES + ROTORS] = {
#include "quadrotor_point.inc"
};
static const double wanted[STATES * (STATES + ROTORS)] = {
#include "quadrotor_slopes.inc"
};

int main(void) {
    static quadrotor_jacobian_work work;
    static double by_state[STATES * STATES], by_thrust[STATES * ROTORS];
    int wrong = quadrotor_jacobian(point, point + STATES, point + STATES + ROTORS, by_state,
                                   by_thrust, &work);
    for (int i = 0; i < STATES; i++)
        for (int j = 0; j < STATES + ROTORS; j++) {
            double got = j < STATES ? by_state[i * STATES + j] : by_thrust[i * ROTORS + j - STATES];
            wrong |= !(fabs(got - wanted[i * (STATES + ROTORS) + j]) < 1e-12);
        }
    return wrong;
}
