/* The steps of einsum, factorisations, matrix functions, Fourier transforms and networks. */
#include "step_tables.h"

/* clang-format off */
#define ALL_OPS                                                                                    \
    OP(einsum, ANY_COUNT, s->spec, (ag_list){x, s->operand_count})                                 \
    OP(inv, 1, x[0]) OP(det, 1, x[0]) OP(lstsq, 2, x[0], x[1])                                     \
    OP(expm, 1, x[0]) OP(sqrtm, 1, x[0]) OP(logm, 1, x[0]) OP(polar, 1, x[0])                      \
    SEVERAL(slogdet, 1, 2, x[0], &y[0], &y[1])                                                     \
    SEVERAL(eigh, 1, 2, x[0], &y[0], &y[1])                                                        \
    SEVERAL(svd, 1, 3, x[0], &y[0], &y[1], &y[2])                                                  \
    SEVERAL(qr, 1, 2, x[0], &y[0], &y[1])
/* clang-format on */

#define TABLE matrix_steps
#include "step_table.inc"
