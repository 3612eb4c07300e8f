/* Solves A x = b from products with A, accurately in each entry or not at all. */
#ifndef AG_CONTROL_LINEAR_SYSTEM_H
#define AG_CONTROL_LINEAR_SYSTEM_H

#include "control/vector_map.h"

#include <ambigrad/types.h>

typedef struct {
    ag_vector_map matrix;
    const ag_vector_map *inverse; /* the user's solver, which is then the only method; or NULL */
    bool may_factorise;           /* besides GMRES */
    int restart, max_products;
    double tolerance;
} ag_linear_system;

typedef struct {
    bool solved;
    double residual; /* the greater of the two relative ones in linear_system.c */
    int products;    /* of GMRES, and one for each other correction */
} ag_linear_outcome;

/* Sets `x`, to NaN if `b` is not finite. Its memory stays in the context's current scope. */
ag_linear_outcome ag_solve_linear_system(ag_ctx *ctx, const ag_linear_system *system,
                                         const double *b, double *x);

#endif
