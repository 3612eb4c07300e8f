/* Cross products of dense triples. */
#ifndef AG_KERNELS_CROSS_H
#define AG_KERNELS_CROSS_H

#include "kernels/isa.h"
#include "kernels/parallel.h"

typedef struct {
    const char *a, *b;
    char *out;
} ag_triples;

/* Each is a task over the triples of an ag_triples. */
typedef struct {
    ag_range_task *f32, *f64;
} ag_cross_table;
AG_DECLARE_PER_ISA(ag_cross_table, ag_cross_products)

#endif
