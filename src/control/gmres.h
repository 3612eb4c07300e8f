/* Restarted GMRES (Saad and Schultz, 1986) on vectors of doubles. */
#ifndef AG_CONTROL_GMRES_H
#define AG_CONTROL_GMRES_H

#include "control/vector_map.h"

#include <stddef.h>

typedef struct {
    const ag_vector_map *matrix;
    const double *weight; /* of each row, in the norm of a residual */
    int restart, max_products;
    double tolerance; /* of the residual over the right side */
    double stalled;   /* it gives up after a cycle that leaves more of the residual than this */
} ag_gmres_problem;

typedef struct {
    double residual; /* that is left, over the right side; NaN if a product has failed */
    int products;
} ag_gmres_outcome;

size_t ag_gmres_doubles(int n, int restart);

/* Sets `x` for a right side that is not zero. `workspace` holds ag_gmres_doubles() numbers. */
ag_gmres_outcome ag_gmres(const ag_gmres_problem *problem, const double *b, double *x,
                          double *workspace);

#endif
