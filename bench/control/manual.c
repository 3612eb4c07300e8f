/* The gradient of llsq by the algorithm of GradBench's `manual` tool, built with its flags: first
 * all residuals, then each one's share of the gradient, with the powers as running products. */
#include "by_hand.h"

static int64_t point_count(const ag_input *in) { return in[1].shape[0]; }

static double point(int64_t i, int64_t count) { return 2.0 * i / (double)(count - 1) - 1; }

static void llsq(void *user) {
    const hand_call *c = user;
    const double *coefficients = c->in[0].data;
    double *residuals = c->scratch, *gradient = c->out[0];
    int64_t terms = c->in[0].shape[0], points = point_count(c->in);
    for (int64_t i = 0; i < points; i++) {
        double t = point(i, points), residual = (t > 0) - (t < 0), power = 1;
        for (int64_t k = 0; k < terms; k++, power *= t) residual -= coefficients[k] * power;
        residuals[i] = residual;
    }
    for (int64_t k = 0; k < terms; k++) gradient[k] = 0;
    for (int64_t i = 0; i < points; i++) {
        double t = point(i, points), residual = residuals[i], power = 1;
        for (int64_t k = 0; k < terms; k++, power *= t) gradient[k] -= residual * power;
    }
}

const hand_peer manual_llsq = {"manual", llsq, point_count, NULL};
