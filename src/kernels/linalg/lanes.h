/* Batches of small matrices in the lanes of vectors. A group of matrices becomes one matrix whose
 * elements are vectors, on which an algorithm without branches works for all of them at once. */
#ifndef AG_KERNELS_LINALG_LANES_H
#define AG_KERNELS_LINALG_LANES_H

#include "kernels/linalg/batch.h"
#include "kernels/linalg/gemm.h"
#include "kernels/move.h"

/* Past this side, a matrix of vectors leaves the first cache. */
#define AG_LONGEST_SIDE_IN_LANES 16

/* Whether so many matrices, with no side longer than this, fill enough lanes. */
static inline bool ag_suits_lanes(ag_dtype dtype, int64_t side, int64_t count) {
    return ag_is_real_float(dtype) && side <= AG_LONGEST_SIDE_IN_LANES && count >= 4;
}

typedef struct {
    int64_t count; /* of a vector */
    /* From `count` arrays of `length` numbers, which start `stride` apart, to `length` vectors; the
     * other lanes become 0. With several `columns`, the arrays are column-major matrices. */
    void (*fill)(const char *from, int64_t stride, int64_t count, int64_t length, int64_t columns,
                 char *vectors);
    /* Back, to consecutive arrays. */
    void (*drain)(const char *vectors, int64_t length, int64_t count, char *to);
} ag_real_lanes;

typedef struct {
    ag_real_lanes f32, f64;
} ag_lane_table;
AG_DECLARE_PER_ISA(ag_lane_table, ag_lane_kernels)

static inline const ag_real_lanes *ag_lanes_for(ag_dtype dtype) {
    return dtype == AG_F32 ? &ag_lane_kernels()->f32 : &ag_lane_kernels()->f64;
}

/* How many matrices a group has. */
static inline int64_t ag_group_size(ag_dtype dtype) { return ag_lanes_for(dtype)->count; }

/* The bytes of a matrix of vectors with so many elements, on any instruction set. */
static inline int64_t ag_group_bytes(int64_t elements) { return elements * AG_ALIGNMENT; }

typedef struct {
    ag_dtype dtype;
    int64_t rows, columns;
    ag_matrix first;
    ag_matrix_batch batch;
} ag_matrices;

/* The matrices of `x`, with its batch axes broadcast against those of `other`. */
void ag_matrices_init(ag_matrices *matrices, const ag_array *x, const ag_array *other);

static inline void ag_transpose_matrices(ag_matrices *matrices) {
    int64_t rows = matrices->rows;
    matrices->rows = matrices->columns, matrices->columns = rows;
    matrices->first = ag_matrix_transposed(matrices->first);
}

ag_matrix ag_matrix_at(const ag_matrices *matrices, int64_t index);

/* Copies the group that begins with matrix `first` to a row-major matrix of vectors. Lanes past the
 * end of the batch get zeros. Returns the number of the others. */
int64_t ag_load_group(const ag_matrices *matrices, int64_t first, char *vectors);

/* Copies each of the first `count` lanes of an array of vectors to an array of its own. */
static inline void ag_store_group(ag_dtype dtype, const char *vectors, int64_t elements,
                                  int64_t count, char *to) {
    ag_lanes_for(dtype)->drain(vectors, elements, count, to);
}

#endif
