/* Up to four 32-bit words, moved in parts. A masked store takes tens of cycles on AMD, and a load
 * is forwarded only from a store that holds all of it, so loads use the parts that stores do. */
#ifndef AG_KERNELS_SIMD_QUAD_H
#define AG_KERNELS_SIMD_QUAD_H

#include <stdint.h>
#include <string.h>

typedef int32_t quad __attribute__((vector_size(16)));
typedef int64_t quad_halves __attribute__((vector_size(16)));

static inline quad load_quad(const char *from, int64_t words) {
    quad whole;
    int64_t pair = 0;
    uint32_t last = 0;
    if (words == 4) return memcpy(&whole, from, 16), whole;
    if (words & 1) memcpy(&last, from + 4 * (words - 1), 4);
    if (words < 2) return (quad){(int32_t)last};
    memcpy(&pair, from, 8);
    return (quad)(quad_halves){pair, last};
}

static inline void store_quad(char *to, quad v, int64_t words) {
    int64_t pair = ((quad_halves)v)[0];
    int32_t last = words == 1 ? v[0] : v[2];
    if (words == 4) memcpy(to, &v, 16);
    if (words & 2) memcpy(to, &pair, 8);
    if (words & 1) memcpy(to + 4 * (words - 1), &last, 4);
}

#endif
