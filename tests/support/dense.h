/* Dense derivatives as one matrix, against which the solvers' derivatives are tested. */
#ifndef TESTS_DENSE_H
#define TESTS_DENSE_H

#include "routes.h"

/* The elements of all the tensors, as one vector. */
ag_tensor *flattened(ag_list parts);

/* The blocks of ag_jacobian(), joined: a row for each element of the results, and a column for each
 * element of the inputs in `wrt`. */
ag_tensor *dense_jacobian(ag_fn *f, ag_ints wrt, ag_list in);

/* A function of `ctx` that borrows `p`: the sum of the sines of the program's result. */
ag_fn *scalar_function(ag_ctx *ctx, program *p);

/* Runs `property` on `count` seeded programs, each in a context of its own, and prints those for
 * which it, or the context, names a fault. Gives the first fault. */
phrase for_random_programs(uint64_t first_seed, int count, phrase (*property)(program *p, rng *r));

/* difference(), with a tolerance for the type that is relative to the largest element. */
phrase matrix_difference(ag_tensor *got, ag_tensor *expected);

#endif
