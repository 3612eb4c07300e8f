/* The broadcast leading axes of two batches of matrices. */
#ifndef AG_KERNELS_LINALG_BATCH_H
#define AG_KERNELS_LINALG_BATCH_H

#include "kernels/array.h"

/* Axes of size 1 are dropped, and neighbours whose strides line up are merged. */
typedef struct {
    int64_t count;
    int rank;
    struct {
        int64_t size, stride[2];
    } axis[AG_RANK_CAPACITY];
} ag_matrix_batch;

static inline void ag_matrix_batch_init(ag_matrix_batch *batch, const ag_array *a,
                                        const ag_array *b) {
    const ag_array *operand[] = {a, b};
    batch->count = 1, batch->rank = 0;
    for (int back = (int)ag_max64(a->rank, b->rank); back > 2; back--) {
        int64_t size = 1, stride[2] = {0, 0};
        for (int i = 0; i < 2; i++) {
            int d = operand[i]->rank - back;
            if (d >= 0 && operand[i]->shape[d] != 1)
                size = operand[i]->shape[d], stride[i] = operand[i]->stride[d];
        }
        if (size == 1) continue;
        batch->count *= size;
        int d = batch->rank - 1;
        if (d >= 0 && batch->axis[d].stride[0] == size * stride[0] &&
            batch->axis[d].stride[1] == size * stride[1])
            size *= batch->axis[d].size;
        else
            d = batch->rank++;
        batch->axis[d].size = size;
        batch->axis[d].stride[0] = stride[0], batch->axis[d].stride[1] = stride[1];
    }
}

/* Where each operand's matrix number `index` starts, in elements. */
static inline void ag_matrix_batch_offsets(const ag_matrix_batch *batch, int64_t index,
                                           int64_t offset[2]) {
    offset[0] = offset[1] = 0;
    for (int d = batch->rank - 1; d >= 0; d--) {
        int64_t at = index;
        if (d > 0) at = index % batch->axis[d].size, index /= batch->axis[d].size;
        for (int i = 0; i < 2; i++) offset[i] += at * batch->axis[d].stride[i];
    }
}

#endif
