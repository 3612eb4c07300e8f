/* A pattern drops the entries of a constant matrix or kernel that are 0, so one product stands for
 * several columns. In IEEE arithmetic such a zero would spread one infinite slope to the others. */
#ifndef AG_SPARSE_CONSTANT_ZEROS_H
#define AG_SPARSE_CONSTANT_ZEROS_H

#include "batch/vmap.h"

/* A batch for seeds. Where a product of seeds and a constant may meet zero times infinity, it
 * leaves out the terms of the zeros. A plan cannot tell, and does so if the function `has_poles`.
 */
ag_batch *ag_begin_seed_lanes(ag_ctx *ctx, int64_t lanes, bool has_poles);

#endif
