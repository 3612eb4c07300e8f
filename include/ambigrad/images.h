/** @file
 * Convolution and pooling of real images of shape [N, C, H, W], and convolution of signals and
 * volumes.
 *
 * Each result belongs to the operands' context. An op fails on other ranks, on channels or groups
 * that do not fit, on negative settings, or on a window that is larger than the padded image.
 */
#ifndef AMBIGRAD_IMAGES_H
#define AMBIGRAD_IMAGES_H

#include "types.h"

/** Pairs are (height, width). A stride, dilation or group count left at 0 means 1. */
typedef struct {
    int64_t stride[2], padding[2], dilation[2], groups;
} ag_conv_options;

/** The same for signals, and for volumes, whose triples are (depth, height, width). */
typedef struct {
    int64_t stride, padding, dilation, groups;
} ag_conv1d_options;
typedef struct {
    int64_t stride[3], padding[3], dilation[3], groups;
} ag_conv3d_options;

/** Pairs are (height, width). A stride left at 0 means the kernel's size. */
typedef struct {
    int64_t kernel[2], stride[2], padding[2];
} ag_pool_options;

/** Cross-correlation with a kernel of shape [C_out, C / groups, KH, KW]. */
AG_API ag_tensor *ag_conv2d(ag_tensor *x, ag_tensor *kernel, ag_conv_options options);
/** As ag_conv2d(), for `x` of shape [N, C, L] and a kernel [C_out, C / groups, K]. */
AG_API ag_tensor *ag_conv1d(ag_tensor *x, ag_tensor *kernel, ag_conv1d_options options);
/** As ag_conv2d(), for `x` of shape [N, C, D, H, W] and a kernel [C_out, C / groups, KD, KH, KW].
 */
AG_API ag_tensor *ag_conv3d(ag_tensor *x, ag_tensor *kernel, ag_conv3d_options options);
/** The transpose of ag_conv2d(), with a kernel of shape [C, C_out / groups, KH, KW]. */
AG_API ag_tensor *ag_conv_transpose2d(ag_tensor *x, ag_tensor *kernel, ag_conv_options options);
/** The first maximum of each window. NaN wins, and padding never does. Both poolings also fail if
 * the padding exceeds half the kernel's size. */
AG_API ag_tensor *ag_max_pool2d(ag_tensor *x, ag_pool_options options);
/** The mean of each window, padding included. */
AG_API ag_tensor *ag_avg_pool2d(ag_tensor *x, ag_pool_options options);

#endif
