/* The greatest common divisor of two sizes, of which one may be 0. */
#ifndef AG_KERNELS_DIVISOR_H
#define AG_KERNELS_DIVISOR_H

#include <stdint.h>

static inline int64_t ag_common_divisor(int64_t a, int64_t b) {
    return b ? ag_common_divisor(b, a % b) : a;
}

#endif
