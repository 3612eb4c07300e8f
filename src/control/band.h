/* The LU factors of a matrix that is known only by its products, if its entries lie in a band. */
#ifndef AG_CONTROL_BAND_H
#define AG_CONTROL_BAND_H

#include "control/vector_map.h"

#include <ambigrad/types.h>

typedef struct ag_band ag_band;

/* Whether the factors of a band of `width` diagonals on each side of the main one take at most 256
 * MiB. A width of n - 1 is the whole matrix. */
bool ag_band_fits(int n, int width);

/* Takes 2 `width` + 2 products. Gives a block for the caller to release, or NULL: if the matrix has
 * entries outside the band, if it is singular, or with an error. */
ag_band *ag_band_factor(ag_ctx *ctx, const ag_vector_map *matrix, int width);

/* Returns false with an error. */
bool ag_band_solve(ag_ctx *ctx, ag_band *band, const double *b, double *x);

#endif
