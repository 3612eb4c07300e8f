/* The steps of einsum, factorisations, matrix functions, Fourier transforms and networks. */
#include "step_tables.h"

static ag_conv1d_options along_one(const program_step *s) {
    return (ag_conv1d_options){s->stride.at[0], s->padding.at[0], s->dilation.at[0], s->groups};
}

static ag_conv3d_options along_three(const program_step *s) {
    ag_conv3d_options o = {.groups = s->groups};
    for (int k = 0; k < 3; k++)
        o.stride[k] = s->stride.at[k], o.padding[k] = s->padding.at[k],
        o.dilation[k] = s->dilation.at[k];
    return o;
}

/* clang-format off */
#define ALL_OPS                                                                                    \
    OP(einsum, ANY_COUNT, s->spec, (ag_list){x, s->operand_count})                                 \
    OP(inv, 1, x[0]) OP(det, 1, x[0]) OP(lstsq, 2, x[0], x[1])                                     \
    OP(expm, 1, x[0]) OP(sqrtm, 1, x[0]) OP(logm, 1, x[0]) OP(polar, 1, x[0])                      \
    OP(fft, 1, x[0], (int)s->axis) OP(ifft, 1, x[0], (int)s->axis)                                 \
    OP(rfft, 1, x[0], (int)s->axis) OP(irfft, 1, x[0], (int)s->axis, s->n)                         \
    OP(conv1d, 2, x[0], x[1], along_one(s)) OP(conv3d, 2, x[0], x[1], along_three(s))              \
    OP(rms_norm, 1, x[0], s->eps) OP(attention, 3, x[0], x[1], x[2], s->causal)                    \
    SEVERAL(slogdet, 1, 2, x[0], &y[0], &y[1])                                                     \
    SEVERAL(eigh, 1, 2, x[0], &y[0], &y[1])                                                        \
    SEVERAL(svd, 1, 3, x[0], &y[0], &y[1], &y[2])                                                  \
    SEVERAL(qr, 1, 2, x[0], &y[0], &y[1])
/* clang-format on */

#define TABLE matrix_steps
#include "step_table.inc"
