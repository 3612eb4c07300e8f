/* A plan repeats cheap ops in a later loop where that saves storing large tensors. */
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/plan_text.h"
#include "support/routes.h"

#include "backend/native/native.h"

SUITE_WITH_CONTEXT(recomputation);

enum { ROWS = 512, COLUMNS = 40, FACTORS = 6 };

/* The gradient needs each partial product, and a matrix product keeps its loop apart. */
static ag_tensor *products(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = ag_matmul(in.at[0], in.at[1]), *y = ag_tanh(x);
    for (int k = 1; k <= FACTORS; k++) y = ag_mul(y, ag_add(x, k));
    return ag_sum(ag_square(ag_matmul(y, in.at[1])), AG_ALL_AXES);
}

static tensors inputs_of(int64_t rows) {
    return joined(
        AG_LIST(ag_uniform(ag_integer(ctx, 1), AG_F64, AG_SHAPE(rows, COLUMNS), -1, 1),
                ag_uniform(ag_integer(ctx, 2), AG_F64, AG_SHAPE(COLUMNS, COLUMNS), -0.2, 0.2)),
        AG_EMPTY);
}

Test(recomputation, repeats_cheap_ops_on_large_tensors_only) {
    ag_fn *gradient = ag_grad(FN(products), AG_WRT(0)), *compiled = ag_compile(gradient);
    tensors large = inputs_of(ROWS), small = inputs_of(ROWS / 8);
    cr_expect_eq(occurrences_in_plan(compiled, list_of(&large), "add(3, "),
                 ag_native_target() ? 2 : 1);
    cr_expect_eq(occurrences_in_plan(compiled, list_of(&large), "= tanh"), 1);
    cr_expect_eq(occurrences_in_plan(compiled, list_of(&small), "add(3, "), 1);
    ag_tensor *expected = ag_eval(gradient, list_of(&large));
    EXPECT_CLOSE(ag_eval(compiled, list_of(&large)), expected, 0, 1e-13 * largest_part(expected),
                 "the gradient");
}

/* Views, broadcasts and row sums meet the values that may be repeated. */
static ag_tensor *random_chain(ag_list in, void *seed) {
    enum { VALUES = 40 };
    rng r = {*(const uint64_t *)seed};
    ag_tensor *x[VALUES] = {in.at[0]};
    for (int k = 1; k < VALUES; k++) {
        ag_tensor *a = x[k - 1], *b = x[random_int(&r, k > 4 ? k - 5 : 0, k - 1)];
        switch (random_int(&r, 0, 11)) {
        case 0: x[k] = ag_matmul(a, in.at[1]); break;
        case 1: x[k] = ag_tanh(a); break;
        case 2: x[k] = ag_mul(a, ag_flip(b, random_int(&r, 0, 1))); break;
        case 3: x[k] = ag_sub(a, ag_mean(b, AG_KEEP_AXES(random_int(&r, 0, 1)))); break;
        case 4: x[k] = ag_where(ag_lt(b, 0.1), a, ag_at(b, 3)); break;
        case 5: x[k] = ag_add(a, ag_roll(b, 1, 0)); break;
        default: x[k] = ag_mul(ag_affine(a, 0.5, 0.6), ag_affine(b, -0.4, 0.7));
        }
    }
    return ag_sum(ag_square(x[VALUES - 1]), AG_ALL_AXES);
}

Test(recomputation, random_gradients_agree_with_eager_ones) {
    tensors in = inputs_of(ROWS);
    for (uint64_t seed = 0; seed < 25; seed++) {
        ag_mark mark = ag_mark_now(ctx);
        ag_fn *f = ag_value_and_grad(ag_function(ctx, random_chain, &seed), AG_WRT(0, 1));
        tensors got = call_all(ag_compile(f), list_of(&in)), expected = call_all(f, list_of(&in));
        for (int k = 0; k < got.count; k++)
            EXPECT_CLOSE(got.at[k], expected.at[k], 0, 1e-10 * largest_part(expected.at[k]),
                         "seed %d, result %d", (int)seed, k);
        ag_collect(mark, AG_EMPTY);
    }
}
