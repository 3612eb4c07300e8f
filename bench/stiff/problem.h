/* What both sides of the stiff row share: its constants, and the parts that are plain doubles. */
#ifndef BENCH_STIFF_PROBLEM_H
#define BENCH_STIFF_PROBLEM_H

#include <math.h>

enum { SPECIES = 3, PARAMETERS = 8, TIMES = 20, RESULTS = 2 * TIMES, STAGES = 5 };

static const double KNOT_SPACING = 0.4, RTOL = 1e-8, ATOL = 1e-12;

/* Hairer and Wanner's SDIRK 4(3): the weights of earlier stages, and those of the error. */
static const double DIAGONAL = 0.25;
static const double STAGE_WEIGHTS[STAGES][STAGES - 1] = {
    {0},
    {0.5},
    {17.0 / 50, -1.0 / 25},
    {371.0 / 1360, -137.0 / 2720, 15.0 / 544},
    {25.0 / 24, -49.0 / 48, 125.0 / 16, -85.0 / 12}};
static const double ERROR_WEIGHTS[STAGES] = {25.0 / 24 - 59.0 / 48, -49.0 / 48 + 17.0 / 96,
                                             125.0 / 16 - 225.0 / 32, 0, 0.25};

typedef struct {
    double at[SPECIES][SPECIES];
} matrix;

/* The slopes of the rates by the amounts, which each side finds with its own jets. */
static matrix slopes_of_rates(const double *amount, const double *p);

static inline double sample_time(int k) { return pow(10, -3 + 8.0 * k / (TIMES - 1)); }

static inline double in_tolerances(double change, double amount) {
    return fabs(change) / (ATOL + RTOL * fabs(amount));
}

/* The inverse of I - gamma J, by cofactors. */
static matrix newton_inverse(const double *amount, const double *p, double gamma) {
    matrix a = slopes_of_rates(amount, p), inverse;
    for (int i = 0; i < SPECIES; i++)
        for (int j = 0; j < SPECIES; j++) a.at[i][j] = (i == j) - gamma * a.at[i][j];
    for (int i = 0; i < SPECIES; i++)
        for (int j = 0; j < SPECIES; j++) {
            const double *next = a.at[(i + 1) % 3], *last = a.at[(i + 2) % 3];
            inverse.at[j][i] =
                next[(j + 1) % 3] * last[(j + 2) % 3] - next[(j + 2) % 3] * last[(j + 1) % 3];
        }
    double determinant = 0;
    for (int j = 0; j < SPECIES; j++) determinant += a.at[0][j] * inverse.at[j][0];
    for (int i = 0; i < SPECIES; i++)
        for (int j = 0; j < SPECIES; j++) inverse.at[i][j] /= determinant;
    return inverse;
}

#endif
