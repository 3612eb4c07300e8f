/* Divides rows by their root mean square, each while it is in the cache. */
#ifndef AG_KERNELS_NORMALISE_H
#define AG_KERNELS_NORMALISE_H

#include "kernels/array.h"
#include "kernels/isa.h"

/* y = x / sqrt(mean square + eps), for contiguous rows. */
typedef struct {
    int64_t length;
    double eps;
    const char *x;
    char *y;
} ag_row_norm;

/* Each is an ag_range_task over the rows of an ag_row_norm. */
typedef struct {
    void (*f32)(const void *job, int64_t begin, int64_t end, int thread);
    void (*f64)(const void *job, int64_t begin, int64_t end, int thread);
} ag_normaliser_table;
AG_DECLARE_PER_ISA(ag_normaliser_table, ag_normalisers)

#endif
