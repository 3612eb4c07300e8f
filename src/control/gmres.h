/* Restarted GMRES (Saad and Schultz, 1986) on vectors of doubles. */
#ifndef AG_CONTROL_GMRES_H
#define AG_CONTROL_GMRES_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    int n, restart, max_products;
    double tolerance;
    /* Sets `product` to the matrix times `v`. False ends the solve. */
    bool (*multiply)(const double *v, double *product, void *user);
    void *user;
} ag_gmres_problem;

typedef struct {
    bool converged;
    double residual; /* of the solution itself, not an estimate, over the right side's norm */
    int products;
} ag_gmres_outcome;

size_t ag_gmres_doubles(const ag_gmres_problem *problem);

/* Sets `x`, using `room` for so many doubles. A right side that is not finite converges to NaN. */
ag_gmres_outcome ag_gmres(const ag_gmres_problem *problem, const double *b, double *x,
                          double *room);

#endif
