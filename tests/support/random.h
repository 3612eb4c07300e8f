/* Seeded random numbers and tensors. Tensors belong to the context that is passed in. */
#ifndef TESTS_RANDOM_H
#define TESTS_RANDOM_H

#include <ambigrad/ambigrad.h>

/* Start one as `rng r = {seed};`. */
typedef struct {
    uint64_t state;
} rng;

/* What each draw adds to the state. */
#define RANDOM_INCREMENT 0x9E3779B97F4A7C15U

uint64_t random_bits(rng *r);
/* In [low, high). */
double random_real(rng *r, double low, double high);
/* In [low, high], both included. */
int64_t random_int(rng *r, int64_t low, int64_t high);
bool random_chance(rng *r, double probability);
void random_permutation(rng *r, int64_t *order, int count);
#define RANDOM_ITEM(r, array) ((array)[random_int(r, 0, sizeof(array) / sizeof((array)[0]) - 1)])

/* Row-major, with each number (both parts, if complex) in [low, high). Integers are rounded down,
 * and bools are true where the number is positive. */
ag_tensor *random_tensor(rng *r, ag_ctx *ctx, ag_dtype dtype, ag_ints shape, double low,
                         double high);
/* The type and shape of `x`, in [-1, 1). */
ag_tensor *random_like(rng *r, ag_tensor *x);
/* `count` tensors like `x`, stacked. Each element is one of `x`, and if real up to 10 % smaller, so
 * it stays in the same domain. */
ag_tensor *random_batch(rng *r, ag_tensor *x, int64_t count);
/* The value of `x` in new memory, with axes in a random order, some reversed, and gaps of NaN. */
ag_tensor *random_strides(rng *r, ag_tensor *x);

#endif
