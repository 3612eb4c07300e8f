/* Reductions of contiguous tiles. An accumulator is a double, or an int64_t for integers. */
#ifndef AG_KERNELS_REDUCE_H
#define AG_KERNELS_REDUCE_H

#include "kernels/array.h"
#include "kernels/isa.h"

/* NaN wins in the extremes. The last two give the position of the first, as a number of the type of
 * x; they take only contiguous rows of at most AG_LONGEST_SEARCH elements, and never fold. */
typedef enum { AG_SUM, AG_PROD, AG_MAX, AG_MIN, AG_ARGMAX, AG_ARGMIN } ag_reduction;

#define AG_LONGEST_SEARCH 1024

/* More terms of single precision than this are summed in double. */
#define AG_SHORT_SUM 64

static inline bool ag_can_fold(ag_reduction how) { return how < AG_ARGMAX; }

typedef struct {
    /* Sets n accumulators to the neutral value. */
    void (*start)(int64_t n, void *total);
    /* out[r] = the reduction of row r, in the type of x. */
    void (*rows)(int64_t rows, int64_t length, const void *x, void *out);
    /* Folds row r into total[r * stride]. */
    void (*fold_rows)(int64_t rows, int64_t length, const void *x, void *total, int64_t stride);
    /* Folds column c into total[c * stride]. */
    void (*fold_columns)(int64_t rows, int64_t length, const void *x, void *total, int64_t stride);
} ag_reducer;

/* For i64, f32 and f64. */
typedef struct {
    const ag_reducer *of[AG_DTYPE_COUNT];
} ag_reducer_table;
AG_DECLARE_PER_ISA(ag_reducer_table, ag_reducers)

static inline const ag_reducer *ag_reducer_for(ag_reduction reduction, ag_dtype dtype) {
    return &ag_reducers()->of[dtype][reduction];
}

static inline ag_dtype ag_accumulator_dtype(ag_dtype dtype) {
    return dtype == AG_F32 ? AG_F64 : dtype;
}

/* In a mask of axes, bit 0 is the last axis. */
static inline bool ag_reduces(uint32_t mask, int rank, int axis) {
    return mask >> (rank - 1 - axis) & 1;
}

#endif
