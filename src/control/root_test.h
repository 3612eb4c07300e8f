/* The residual test: whether a solver's answer solves its equation F(x) = 0. */
#ifndef AG_CONTROL_ROOT_TEST_H
#define AG_CONTROL_ROOT_TEST_H

#include "control/vector_map.h"

#include <ambigrad/types.h>

typedef struct {
    bool accepted;
    int equation;              /* if not, the worst one, */
    double residual, relative; /* its F, and the relative residual that is too large */
} ag_root_verdict;

/* Its memory stays in the context's current scope. After an error the verdict means nothing. */
ag_root_verdict ag_test_root(ag_ctx *ctx, const ag_vector_map *equation, const double *guess,
                             const double *x, double tolerance);

#endif
