/* The ops that a formula runs on tensors alone. X(name, ...) lists what ag_name takes, in the words
 * of tensor_ops.c. SEVERAL(name, count, ...) is an op that ends with places for its results. */
#ifndef AG_FORMULA_OPS_H
#define AG_FORMULA_OPS_H

/* clang-format off */
#define AG_TENSOR_OPS(X, SEVERAL)                                                                  \
    SEVERAL(sincos, 2, tensor) X(affine, tensor, real, real) X(hard_sigmoid, tensor, real, real)   \
    X(masked_fill, tensor, tensor, real) X(cast, tensor, dtype)                                    \
    X(conj, tensor) X(real, tensor) X(imag, tensor) X(complex, tensor, tensor)                     \
                                                                                                   \
    X(sum, tensor, axes) X(mean, tensor, axes) X(prod, tensor, axes) X(logsumexp, tensor, axes)    \
    X(norm, tensor, axes) X(max, tensor, axes) X(min, tensor, axes)                                \
    X(var, tensor, axes, integer_or_0) X(std, tensor, axes, integer_or_0)                          \
    X(argmax, tensor, axis, flag) X(argmin, tensor, axis, flag) X(cumsum, tensor, axis)            \
    X(softmax, tensor, axis) X(log_softmax, tensor, axis) X(layer_norm, tensor, real)              \
    X(cumprod, tensor, axis) X(cummax, tensor, axis) X(logcumsumexp, tensor, axis)                 \
    X(sort, tensor, axis, flag) X(argsort, tensor, axis, flag)                                     \
    SEVERAL(topk, 2, tensor, integer, axis) X(searchsorted, tensor, tensor, flag)                  \
    X(cross_entropy_ignoring, tensor, tensor, integer)                                             \
    X(cross_entropy, tensor, tensor)                                                               \
                                                                                                   \
    X(reshape, tensor, integers) X(broadcast_to, tensor, integers) X(permute, tensor, integers)    \
    X(transpose, tensor, axis, axis) X(squeeze, tensor, axis) X(unsqueeze, tensor, axis)           \
    X(flip, tensor, axis) X(narrow, tensor, axis, integer, integer) X(at, tensor, integer)         \
    X(slice, tensor, axis, integer, integer, integer) X(diagonal, tensor) X(copy, tensor)          \
    X(cat, tensors, axis) X(stack, tensors, axis) X(roll, tensor, integer, axis)                   \
    X(pad, tensor, axis, integer, integer) X(tril, tensor, integer_or_0)                           \
    X(triu, tensor, integer_or_0) X(diag_embed, tensor)                                            \
    X(pad_edge, tensor, axis, integer, integer) X(pad_reflect, tensor, axis, integer, integer)     \
    X(pad_wrap, tensor, axis, integer, integer)                                                    \
    X(scatter, tensor, tensor, tensor, axis) X(scatter_max, tensor, tensor, tensor, axis)          \
    X(gather, tensor, tensor, axis) X(index_select, tensor, tensor, axis)                          \
    X(scatter_add, tensor, tensor, tensor, axis) X(index_add, tensor, tensor, tensor, axis)        \
                                                                                                   \
    X(matmul, tensor, tensor) X(solve, tensor, tensor) X(solve_triangular, tensor, tensor, flag)   \
    X(einsum, text, tensors) X(lstsq, tensor, tensor) X(inv, tensor) X(det, tensor)                \
    SEVERAL(slogdet, 2, tensor) SEVERAL(eigh, 2, tensor) SEVERAL(svd, 3, tensor)                   \
    SEVERAL(qr, 2, tensor) X(expm, tensor) X(sqrtm, tensor) X(logm, tensor) X(polar, tensor)       \
    X(cholesky, tensor) X(logdet, tensor)                                                          \
                                                                                                   \
    X(interp, tensor, tensor, tensor) X(interp_cubic, tensor, tensor, tensor)                      \
    X(cross, tensor, tensor) X(so3_exp, tensor) X(so3_log, tensor)                                 \
                                                                                                   \
    X(fft, tensor, axis) X(ifft, tensor, axis) X(rfft, tensor, axis)                               \
    X(irfft, tensor, axis, integer)                                                                \
                                                                                                   \
    X(attention, tensor, tensor, tensor, flag) X(rms_norm, tensor, real)                           \
    X(conv1d, tensor, tensor, conv1d_options) X(conv3d, tensor, tensor, conv3d_options)            \
    X(conv2d, tensor, tensor, conv_options) X(conv_transpose2d, tensor, tensor, conv_options)      \
    X(max_pool2d, tensor, pool_options) X(avg_pool2d, tensor, pool_options)                        \
                                                                                                   \
    X(zeros_like, tensor) X(ones_like, tensor) X(full_like, tensor, real)                          \
    X(zeros, context, dtype, integers) X(ones, context, dtype, integers)                           \
    X(full, context, dtype, integers, real) X(eye, context, dtype, integer)                        \
    X(arange, context, dtype, real, real, real) X(linspace, context, dtype, real, real, integer)   \
    X(split_seed, tensor, integer)                                                                 \
    X(uniform, tensor, dtype, integers, real, real) X(normal, tensor, dtype, integers, real, real)
/* clang-format on */

#endif
