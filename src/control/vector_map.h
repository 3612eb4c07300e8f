/* A function from n doubles to n doubles. That is all that the numerical code behind implicit
 * functions knows of an equation, of its Jacobian, or of a user's linear solver. */
#ifndef AG_CONTROL_VECTOR_MAP_H
#define AG_CONTROL_VECTOR_MAP_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int n;
    double epsilon; /* of the type that it computes in */
    /* Returns false after an error, which it has recorded. */
    bool (*apply)(const double *x, double *y, void *user);
    void *user;
} ag_vector_map;

static inline bool ag_map_vector(const ag_vector_map *map, const double *x, double *y) {
    return map->apply(x, y, map->user);
}

/* A pseudo-random number of either sign and of size 1/2 to 1. In a product with a vector of these,
 * a probe, the terms of a row seldom cancel, so a few probes tell how large the terms are. */
static inline double ag_probe_entry(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U; /* Knuth's MMIX */
    double size = 0.5 + (double)(int32_t)(*state >> 32 & 0xffffff) * 0x1p-25;
    return (double)(1 - 2 * (int)(*state >> 63)) * size;
}

/* Raises `*largest` to the size of `x`, unless that is NaN. */
static inline void ag_keep_largest(double *largest, double x) {
    *largest = isgreater(fabs(x), *largest) ? fabs(x) : *largest;
}

static inline double ag_largest_entry(int n, const double *x) {
    double largest = 0;
    for (int i = 0; i < n; i++) ag_keep_largest(&largest, x[i]);
    return largest;
}

static inline bool ag_all_finite(int n, const double *x) {
    bool finite = true;
    for (int i = 0; i < n; i++) finite &= isfinite(x[i]) != 0;
    return finite;
}

#endif
