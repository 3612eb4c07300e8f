/* The products without ambigrad: oneDNN or BLAS called on preallocated row-major arrays. */
#ifndef BENCH_OPS_DIRECT_H
#define BENCH_OPS_DIRECT_H

#include <ambigrad/ambigrad.h>

/* Each times the product of `a` and `b`, and leaves it in `result`; NaN if the library has none.
 * The matrices are square. The convolution has stride 1 and padding 1. */
double time_direct_matmul(ag_tensor *a, ag_tensor *b, void *result, double budget);
double time_direct_conv2d(ag_tensor *a, ag_tensor *b, void *result, double budget);

#endif
