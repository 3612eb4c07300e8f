/* Adds a multiple of one row to another, which is the inner loop of a weighted scatter. */
#ifndef AG_KERNELS_INDEX_ADD_MULTIPLE_H
#define AG_KERNELS_INDEX_ADD_MULTIPLE_H

#include "kernels/array.h"
#include "kernels/isa.h"

/* sum += weight x, for n elements. With `chain`, a zero on either side wins over inf and NaN. */
typedef void ag_add_multiple(int64_t n, const void *weight, bool chain, const void *x, void *sum);

typedef struct {
    ag_add_multiple *f32, *f64;
} ag_add_multiple_table;
AG_DECLARE_PER_ISA(ag_add_multiple_table, ag_add_multiples)

#endif
