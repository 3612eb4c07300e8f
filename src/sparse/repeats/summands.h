/* Adds elements of several tensors into known places of one vector, by the cheapest ops that do. */
#ifndef AG_SPARSE_REPEATS_SUMMANDS_H
#define AG_SPARSE_REPEATS_SUMMANDS_H

#include "core/tensor.h"

/* Element `pick[k]` of the source, in row-major order, goes to `place[k]` unless that is negative.
 */
typedef struct {
    ag_tensor *source;
    int axis; /* along which the places may be evenly spaced; -1 if there is none */
    int64_t count;
    const int32_t *pick;
    int32_t *place;
} ag_summands;

/* A vector of `type`, which all sources have the dtype of. It overwrites the places. */
ag_tensor *ag_add_up_summands(ag_ctx *ctx, ag_summands *summands, int count, ag_type type);

/* Positions as an index tensor. */
ag_tensor *ag_index_vector(ag_ctx *ctx, const int32_t *position, int64_t count);

/* All elements of `x` as a vector. Passes NULL on. */
ag_tensor *ag_flat(ag_tensor *x);

#endif
