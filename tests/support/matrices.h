/* What the tests of ops on matrices share. */
#ifndef TESTS_MATRICES_H
#define TESTS_MATRICES_H

#include "fixture.h"
#include "random.h"

#include <math.h>

static const ag_dtype floating_types[] = {AG_F64, AG_F32, AG_C128, AG_C64};

static inline double rounding_of(ag_dtype dtype) {
    return dtype == AG_F32 || dtype == AG_C64 ? 0x1p-23 : 0x1p-52;
}

static inline ag_tensor *transposed(ag_tensor *x) { return ag_transpose(x, -1, -2); }
static inline ag_tensor *adjoint(ag_tensor *x) { return transposed(ag_conj(x)); }

/* Well conditioned, as is each of its triangles. */
static inline ag_tensor *near_identity(rng *r, ag_dtype dtype, int64_t batch, int64_t n) {
    ag_tensor *noise = random_tensor(r, ctx, dtype, AG_SHAPE(batch, n, n), -1, 1);
    return ag_add(ag_eye(ctx, dtype, n), ag_div(noise, n + 1.0));
}

static inline ag_tensor *laid_out(rng *r, ag_tensor *x) {
    return random_chance(r, 0.3)   ? x
           : random_chance(r, 0.5) ? random_strides(r, x)
                                   : transposed(ag_copy(transposed(x)));
}

static inline ag_tensor *real_sum(ag_tensor *x) { return ag_real(ag_sum(x, AG_ALL_AXES)); }

static inline bool has_finite_sum(ag_tensor *x) { return isfinite(ag_item(real_sum(ag_abs(x)))); }

/* The tangent of a function of one tensor. */
static inline ag_tensor *tangent_of(ag_fn *f, ag_tensor *x, ag_tensor *dx) {
    ag_tensor *out[2] = {0};
    ag_call(ag_jvp(f, AG_WRT(0)), AG_LIST(x, dx), AG_OUT(out));
    return out[1];
}

/* For a real number of one double tensor: both modes match central differences, and so does the
 * tangent of the gradient. */
static inline void expect_two_derivatives(rng *r, ag_fn *f, ag_tensor *x, const char *what) {
    const double h = 1e-6;
    ag_fn *gradient = ag_grad(f, AG_WRT(0));
    ag_tensor *dx = random_like(r, x), *ahead = ag_add(x, ag_mul(h, dx));
    ag_tensor *behind = ag_sub(x, ag_mul(h, dx)), *slope = tangent_of(f, x, dx);
    ag_fn *both[] = {f, gradient};
    for (int k = 0; k < 2; k++) {
        ag_tensor *rise =
            ag_sub(ag_eval(both[k], AG_LIST(ahead)), ag_eval(both[k], AG_LIST(behind)));
        ag_tensor *expected = ag_div(rise, 2 * h);
        EXPECT_CLOSE(k ? tangent_of(gradient, x, dx) : slope, expected, 0,
                     1e-5 * (1 + largest_part(expected)), "%s, derivative %d", what, k + 1);
    }
    EXPECT_CLOSE(real_sum(ag_mul(ag_conj(ag_eval(gradient, AG_LIST(x))), dx)), slope, 1e-10, 1e-10,
                 "%s, reverse", what);
}

#endif
