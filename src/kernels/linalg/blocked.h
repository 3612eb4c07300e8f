/* Tasks of factor.h on one large real matrix. Each halves the matrix again and again, so that
 * nearly all of its work is in products. The rows of x are contiguous, and the system's `helper` is
 * scratch of ag_blocks_scratch(). */
#ifndef AG_KERNELS_LINALG_BLOCKED_H
#define AG_KERNELS_LINALG_BLOCKED_H

#include "kernels/linalg/factor.h"

int64_t ag_blocks_scratch(ag_dtype dtype, int64_t n, int64_t columns);

void ag_substitute_in_blocks(ag_dtype dtype, ag_triangular triangle, ag_system system);

/* One of the three tasks of Cholesky. Here x begins as the transpose of what it would otherwise. */
void ag_cholesky_in_blocks(ag_dtype dtype, ag_factor_task task, ag_system system);

#endif
