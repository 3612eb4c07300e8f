/* Implements lanes.h: moves matrices into the lanes of vectors, and back. */
#include "kernels/linalg/lanes.h"

#include "kernels/image/window.h"

#include <string.h>

int64_t ag_group_size(ag_dtype dtype) {
    return ag_window_kernels()->vector_bytes / ag_dtype_size(dtype);
}

void ag_matrices_init(ag_matrices *matrices, const ag_array *x, const ag_array *other) {
    matrices->dtype = x->dtype;
    matrices->rows = x->shape[x->rank - 2], matrices->columns = x->shape[x->rank - 1];
    matrices->first = ag_first_matrix(x);
    ag_matrix_batch_init(&matrices->batch, x, other);
}

ag_matrix ag_matrix_at(const ag_matrices *matrices, int64_t index) {
    int64_t offset[2];
    ag_matrix_batch_offsets(&matrices->batch, index, offset);
    ag_matrix x = matrices->first;
    x.data += offset[0] * ag_dtype_size(matrices->dtype);
    return x;
}

int64_t ag_load_group(const ag_matrices *matrices, int64_t first, char *vectors) {
    const ag_matrix_batch *batch = &matrices->batch;
    ag_mover *move = ag_movers()->of[matrices->dtype];
    int64_t size = ag_dtype_size(matrices->dtype), lanes = ag_group_size(matrices->dtype);
    int64_t count = ag_min64(lanes, batch->count - first);
    int64_t rows = matrices->rows, columns = matrices->columns;
    if (count < lanes) memset(vectors, 0, rows * columns * lanes * size);
    if (batch->rank != 1) {
        for (int64_t lane = 0; lane < count; lane++) {
            ag_matrix x = ag_matrix_at(matrices, first + lane);
            move(rows, columns, &(ag_plane){(char *)x.data, x.row_stride, x.column_stride},
                 &(ag_plane){vectors + lane * size, columns * lanes, lanes});
        }
        return count;
    }
    /* The matrices are evenly spaced, so each run of their elements is one transposition. */
    ag_matrix x = ag_matrix_at(matrices, first);
    int64_t runs = rows, length = columns, next_run = columns * lanes, next_element = lanes;
    if (x.row_stride == columns * x.column_stride)
        runs = 1, length = rows * columns;
    else if (x.row_stride == 1)
        x = ag_matrix_transposed(x), runs = columns, length = rows, next_run = lanes,
        next_element = columns * lanes;
    for (int64_t run = 0; run < runs; run++)
        move(length, count,
             &(ag_plane){(char *)x.data + run * x.row_stride * size, x.column_stride,
                         batch->axis[0].stride[0]},
             &(ag_plane){vectors + run * next_run * size, next_element, 1});
    return count;
}

void ag_store_group(ag_dtype dtype, const char *vectors, int64_t elements, int64_t count,
                    char *to) {
    ag_movers()->of[dtype](count, elements, &(ag_plane){(char *)vectors, 1, ag_group_size(dtype)},
                           &(ag_plane){to, elements, 1});
}
