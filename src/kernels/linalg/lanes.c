/* Implements lanes.h: moves matrices into the lanes of vectors, and back. */
#include "kernels/linalg/lanes.h"

#include <string.h>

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
    ag_matrix x = ag_matrix_at(matrices, first);
    int64_t apart = batch->rank == 1 ? batch->axis[0].stride[0] : 0;
    bool by_rows = x.column_stride == 1 && (x.row_stride == columns || rows == 1);
    bool by_columns = x.row_stride == 1 && x.column_stride == rows;
    if (batch->rank <= 1 && count > 1 && 2 * rows * columns > lanes && (by_rows || by_columns)) {
        ag_lanes_for(matrices->dtype)
            ->fill(x.data, apart, count, rows * columns, by_rows ? 1 : columns, vectors);
        return count;
    }
    if (count < lanes) memset(vectors, 0, rows * columns * lanes * size);
    /* One plane of the copy is a row of all matrices if they are evenly spaced, or else a matrix.
     */
    for (int64_t i = 0; batch->rank == 1 && i < rows; i++)
        move(columns, count,
             &(ag_plane){(char *)x.data + i * x.row_stride * size, x.column_stride, apart},
             &(ag_plane){vectors + i * columns * lanes * size, lanes, 1});
    for (int64_t lane = 0; batch->rank != 1 && lane < count; lane++) {
        x = ag_matrix_at(matrices, first + lane);
        move(rows, columns, &(ag_plane){(char *)x.data, x.row_stride, x.column_stride},
             &(ag_plane){vectors + lane * size, columns * lanes, lanes});
    }
    return count;
}
