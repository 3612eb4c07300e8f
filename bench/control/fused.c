/* Values and gradients of three workloads, derived and fused by hand, for the compiler to
 * vectorise. They keep the workloads' algorithms: every pair of bodies, and one sweep a time step.
 */
#include "by_hand.h"

#include <math.h>
#include <string.h>

enum { LINE = 8 }; /* doubles in a cache line */

static int64_t whole_lines(int64_t count) { return (count + LINE - 1) / LINE * LINE; }

/* Writes the gradient at inner elements, and gives the sum of the terms that start at them. Each
 * valley is computed twice, which is cheaper than handing it to the next element. */
static double rosenbrock_span(const double *restrict x, double *restrict gradient, int64_t start,
                              int64_t end) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = start; i < end; i++) {
        double before = x[i] - x[i - 1] * x[i - 1], after = x[i + 1] - x[i] * x[i];
        double miss = 1 - x[i];
        sum += 100 * after * after + miss * miss;
        gradient[i] = 200 * before - 400 * x[i] * after - 2 * miss;
    }
    return sum;
}

static void rosenbrock(void *user) {
    const hand_call *c = user;
    const double *x = c->in[0].data;
    double *gradient = c->out[1];
    int64_t last = c->in[0].shape[0] - 1, aligned = last < LINE ? last : LINE;
    double valley = x[1] - x[0] * x[0], miss = 1 - x[0];
    gradient[0] = -400 * x[0] * valley - 2 * miss;
    gradient[last] = 200 * (x[last] - x[last - 1] * x[last - 1]);
    /* In two spans, so that the long one stores whole cache lines. */
    *c->out[0] = 100 * valley * valley + miss * miss + rosenbrock_span(x, gradient, 1, aligned) +
                 rosenbrock_span(x, gradient, aligned, last);
}

const hand_peer fused_rosenbrock = {"by hand", rosenbrock, NULL, NULL};

static int64_t nbody_scratch(const ag_input *in) { return 3 * whole_lines(in[0].shape[0]); }

/* The energy is symmetric in each pair, so a body's gradient is one sum over the others. */
static void nbody(void *user) {
    const hand_call *c = user;
    const double *position = c->in[0].data, *mass = c->in[1].data;
    int64_t n = c->in[0].shape[0];
    double *x = c->scratch, *y = x + whole_lines(n), *z = y + whole_lines(n), energy = 0;
    for (int64_t i = 0; i < n; i++)
        x[i] = position[3 * i], y[i] = position[3 * i + 1], z[i] = position[3 * i + 2];
    for (int64_t i = 0; i < n; i++) {
        double potential = 0, along_x = 0, along_y = 0, along_z = 0;
#pragma omp simd reduction(+ : potential, along_x, along_y, along_z)
        for (int64_t j = 0; j < n; j++) {
            double dx = x[i] - x[j], dy = y[i] - y[j], dz = z[i] - z[j];
            double closeness = 1 / sqrt(0.01 + dx * dx + dy * dy + dz * dz);
            double term = mass[j] * closeness, pull = term * (closeness * closeness);
            potential += term;
            along_x += pull * dx, along_y += pull * dy, along_z += pull * dz;
        }
        energy -= 0.5 * mass[i] * potential;
        double *gradient = c->out[1] + 3 * i;
        gradient[0] = mass[i] * along_x;
        gradient[1] = mass[i] * along_y;
        gradient[2] = mass[i] * along_z;
    }
    *c->out[0] = energy;
}

const hand_peer fused_nbody = {"by hand", nbody, nbody_scratch, NULL};

enum { STEPS = 10, FLUX_ROWS = 3 };

/* A padded row is followed by zeros, which are also the left edge of the next one. The states of
 * all steps lie one below the other, with a row of zeros above and below each. */
typedef struct {
    int64_t rows, columns, pitch;
    const double *conductivity;
    double *zeros, *states;
    double *flux;    /* conductivity times adjoint, in the padded rows around the current one */
    double *adjoint; /* not padded */
} plate;

static int64_t pitch_of(const ag_input *in) { return whole_lines(in[0].shape[1] + 1); }

static int64_t diffusion_scratch(const ag_input *in) {
    int64_t rows = in[0].shape[0];
    return (1 + STEPS * (rows + 1) + FLUX_ROWS + rows) * pitch_of(in);
}

static double *state_row(const plate *p, int step, int64_t i) {
    return p->states + (step * (p->rows + 1) + i) * p->pitch;
}

static inline double laplacian(const double *above, const double *row, const double *below,
                               int64_t j) {
    return (above[j] + below[j]) + (row[j - 1] + row[j + 1]) - 4 * row[j];
}

static inline double laplacian_of_state(const double *row, int64_t pitch, int64_t j) {
    return laplacian(row - pitch, row, row + pitch, j);
}

static void step_forward(plate p, int step) {
    for (int64_t i = 0; i < p.rows; i++) {
        const double *u = state_row(&p, step, i), *conductivity = p.conductivity + i * p.columns;
        double *next = state_row(&p, step + 1, i);
#pragma omp simd
        for (int64_t j = 0; j < p.columns; j++)
            next[j] = u[j] + conductivity[j] * laplacian_of_state(u, p.pitch, j);
    }
}

/* The last step gives the loss, and starts the adjoint and the gradient with no state stored. */
static double last_step(plate p, const double *target, double *gradient) {
    double loss = 0;
    for (int64_t i = 0; i < p.rows; i++) {
        const double *u = state_row(&p, STEPS - 1, i);
        int64_t at = i * p.columns;
#pragma omp simd reduction(+ : loss)
        for (int64_t j = 0; j < p.columns; j++) {
            double curvature = laplacian_of_state(u, p.pitch, j);
            double miss = u[j] + p.conductivity[at + j] * curvature - target[at + j];
            loss += miss * miss;
            p.adjoint[at + j] = 2 * miss;
            gradient[at + j] = 2 * miss * curvature;
        }
    }
    return loss;
}

static const double *flux_row(plate p, int64_t i) {
    if (i == p.rows) return p.zeros;
    double *flux = p.flux + i % FLUX_ROWS * p.pitch;
    int64_t at = i * p.columns;
#pragma omp simd
    for (int64_t j = 0; j < p.columns; j++) flux[j] = p.conductivity[at + j] * p.adjoint[at + j];
    return flux;
}

/* Takes the adjoint back to the result of `step`, in place, and adds that step's gradient. */
static void step_back(plate p, int step, double *gradient) {
    const double *above = p.zeros, *flux = flux_row(p, 0);
    for (int64_t i = 0; i < p.rows; i++) {
        const double *below = flux_row(p, i + 1), *u = state_row(&p, step, i);
        int64_t at = i * p.columns;
#pragma omp simd
        for (int64_t j = 0; j < p.columns; j++) {
            double adjoint = p.adjoint[at + j] + laplacian(above, flux, below, j);
            p.adjoint[at + j] = adjoint;
            gradient[at + j] += adjoint * laplacian_of_state(u, p.pitch, j);
        }
        above = flux, flux = below;
    }
}

static void diffusion(void *user) {
    const hand_call *c = user;
    plate p = {.rows = c->in[0].shape[0],
               .columns = c->in[0].shape[1],
               .pitch = pitch_of(c->in),
               .conductivity = c->in[0].data,
               .zeros = c->scratch};
    p.states = p.zeros + p.pitch;
    p.flux = state_row(&p, STEPS, 0);
    p.adjoint = p.flux + FLUX_ROWS * p.pitch;
    for (int64_t i = 0; i < p.rows; i++)
        memcpy(state_row(&p, 0, i), c->in[1].data + i * p.columns, p.columns * sizeof(double));
    for (int step = 0; step < STEPS - 1; step++) step_forward(p, step);
    *c->out[0] = last_step(p, c->in[2].data, c->out[1]);
    for (int step = STEPS - 2; step >= 0; step--) step_back(p, step, c->out[1]);
}

const hand_peer fused_diffusion = {"by hand", diffusion, diffusion_scratch, NULL};
