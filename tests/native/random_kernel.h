/* Seeded random kernels, whose results do not depend on whether a product and a sum round once. */
#ifndef TESTS_NATIVE_RANDOM_KERNEL_H
#define TESTS_NATIVE_RANDOM_KERNEL_H

#include "ir/build.h"
#include "pages.h"

/* A kernel's memory is a number of runs. The first ones hold only powers of two and special values,
 * by which a product is exact. The inputs end with those that are also outputs. */
enum { POWER_RUNS = 8, INPUT_RUNS = 48, RUNS = 112, MOST_BASES = 40, LAST_BASE = 9000 };

typedef struct {
    ag_dtype dtype;
    int steps, live, bases; /* it keeps `live` values alive all along */
    bool speculative;
    int64_t pitch; /* the bytes from one run to the next */
} kernel_options;

typedef struct {
    ag_program program;
    int runs; /* that it uses */
    /* Each base must be bound to the first run, less its bias. */
    int base[MOST_BASES];
    int64_t bias[MOST_BASES];
} random_kernel;

/* Borrows `length`, and lives in compiler_memory. */
random_kernel draw_kernel(rng *r, kernel_options options, const int64_t *length);

#endif
