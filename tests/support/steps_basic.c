/* The steps of elementwise ops, reductions, movement, images and the basic linear algebra. */
#include "step_tables.h"

static ag_axes axes(const program_step *s) { return (ag_axes){ints(&s->axes), s->keepdims}; }

#define PAIR(list)                                                                                 \
    { (list).at[0], (list).at[1] }

static ag_conv_options conv(const program_step *s) {
    return (ag_conv_options){PAIR(s->stride), PAIR(s->padding), PAIR(s->dilation), s->groups};
}

static ag_pool_options pool(const program_step *s) {
    return (ag_pool_options){PAIR(s->kernel), PAIR(s->stride), PAIR(s->padding)};
}

/* clang-format off */
#define PARAMETRIC(name, ...) OP(name, 1, x[0], s->alpha)
#define REDUCTION(name) OP(name, 1, x[0], axes(s))
#define ALL_OPS                                                                                    \
    AG_UNARY_OPS(UNARY) AG_BINARY_OPS(BINARY) AG_COMPARISON_OPS(BINARY)                            \
    AG_PARAMETRIC_OPS(PARAMETRIC)                                                                  \
    UNARY(logical_not, _) UNARY(isnan, _) UNARY(isfinite, _) UNARY(stop_gradient, _)               \
    UNARY(conj, _) UNARY(real, _) UNARY(imag, _) UNARY(copy, _) UNARY(diagonal, _)                 \
    UNARY(diag_embed, _) UNARY(cholesky, _) UNARY(logdet, _)                                       \
    BINARY(logical_and, _) BINARY(logical_or, _) BINARY(complex, _)                                \
    BINARY(matmul, _) BINARY(solve, _)                                                             \
    REDUCTION(sum) REDUCTION(mean) REDUCTION(prod) REDUCTION(max) REDUCTION(min)                   \
    REDUCTION(logsumexp) REDUCTION(norm)                                                           \
    ALONG_AXIS(cumsum) ALONG_AXIS(softmax) ALONG_AXIS(log_softmax) ALONG_AXIS(squeeze)             \
    ALONG_AXIS(unsqueeze) ALONG_AXIS(flip)                                                         \
    OP(affine, 1, x[0], s->scale, s->shift)                                                        \
    OP(hard_sigmoid, 1, x[0], s->alpha, s->beta)                                                   \
    OP(where, 3, x[0], x[1], x[2])                                                                 \
    OP(clamp, 3, x[0], x[1], x[2])                                                                 \
    OP(masked_fill, 2, x[0], x[1], s->value)                                                       \
    OP(cast, 1, x[0], s->dtype)                                                                    \
    OP(var, 1, x[0], axes(s), s->ddof)                                                             \
    OP(std, 1, x[0], axes(s), s->ddof)                                                             \
    OP(argmax, 1, x[0], (int)s->axis, s->keepdims)                                                 \
    OP(argmin, 1, x[0], (int)s->axis, s->keepdims)                                                 \
    OP(layer_norm, 1, x[0], s->eps)                                                                \
    OP(reshape, 1, x[0], ints(&s->shape))                                                          \
    OP(broadcast_to, 1, x[0], ints(&s->shape))                                                     \
    OP(permute, 1, x[0], ints(&s->axes))                                                           \
    OP(transpose, 1, x[0], (int)s->axis0, (int)s->axis1)                                           \
    OP(narrow, 1, x[0], (int)s->axis, s->start, s->length)                                         \
    OP(slice, 1, x[0], (int)s->axis, s->start, s->stop, s->step)                                   \
    OP(cat, ANY_COUNT, (ag_list){x, s->operand_count}, (int)s->axis)                               \
    OP(stack, ANY_COUNT, (ag_list){x, s->operand_count}, (int)s->axis)                             \
    OP(roll, 1, x[0], (int64_t)s->shift, (int)s->axis)                                             \
    OP(pad, 1, x[0], (int)s->axis, s->before, s->after)                                            \
    OP(tril, 1, x[0], s->k)                                                                        \
    OP(triu, 1, x[0], s->k)                                                                        \
    OP(gather, 2, x[0], x[1], (int)s->axis)                                                        \
    OP(index_select, 2, x[0], x[1], (int)s->axis)                                                  \
    OP(scatter_add, 3, x[0], x[1], x[2], (int)s->axis)                                             \
    OP(index_add, 3, x[0], x[1], x[2], (int)s->axis)                                               \
    OP(conv2d, 2, x[0], x[1], conv(s))                                                             \
    OP(conv_transpose2d, 2, x[0], x[1], conv(s))                                                   \
    OP(max_pool2d, 1, x[0], pool(s))                                                               \
    OP(avg_pool2d, 1, x[0], pool(s))                                                               \
    SEVERAL(sincos, 1, 2, x[0], &y[0], &y[1])                                                      \
    OP(solve_triangular, 2, x[0], x[1], s->lower)
/* clang-format on */

#define TABLE basic_steps
#include "step_table.inc"
