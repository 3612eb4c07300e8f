/* Strided copies of two axes. */
#ifndef AG_KERNELS_MOVE_H
#define AG_KERNELS_MOVE_H

#include "kernels/array.h"
#include "kernels/isa.h"

/* Memory with strides, in elements, between rows and within a row. */
typedef struct {
    char *data;
    int64_t row, step;
} ag_plane;

typedef void ag_mover(int64_t rows, int64_t length, const ag_plane *from, const ag_plane *to);

typedef struct {
    ag_mover *of[AG_DTYPE_COUNT];
} ag_mover_table;
AG_DECLARE_PER_ISA(ag_mover_table, ag_movers)

#endif
