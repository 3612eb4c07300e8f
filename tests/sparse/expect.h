/* Sparse derivatives against dense ones. */
#ifndef TESTS_SPARSE_EXPECT_H
#define TESTS_SPARSE_EXPECT_H

#include "support/dense.h"
#include "support/fixture.h"

#define DEFAULTS ((ag_sparse_options){0})
#define BODY_NAMED(name)                                                                           \
    static inline ag_tensor *name(ag_list in, __attribute__((unused)) void *user)
#define X in.at[0]

static inline ag_tensor *random_reals(ag_ints shape) {
    static rng r = {7};
    return random_tensor(&r, ctx, AG_F64, shape, 0.5, 1.5);
}

/* The matrix that a pattern's two forms and the values describe. */
static inline ag_tensor *expanded(ag_pattern p, ag_tensor *values) {
    ag_ctx *own = ag_context_of(values);
    for (int64_t i = 0; own && i < p.rows; i++)
        for (int64_t k = p.row_start[i]; k < p.row_start[i + 1]; k++)
            if (p.row[k] != i || (k > p.row_start[i] && p.column[k] <= p.column[k - 1]))
                return ag_fail(own, "the entries are out of order");
    ag_tensor *places = ag_add(ag_mul(ag_from(own, AG_I64, AG_SHAPE(p.count), p.row), p.columns),
                               ag_from(own, AG_I64, AG_SHAPE(p.count), p.column));
    ag_tensor *zeros = ag_zeros(own, ag_dtype_of(values), AG_SHAPE(p.rows * p.columns));
    return ag_reshape(ag_index_add(zeros, places, values, 0), AG_SHAPE(p.rows, p.columns));
}

/* The pattern is found from zeros, at which much is zero that is not elsewhere. */
static inline phrase against_dense(ag_fn *f, bool hessian, ag_ints wrt, ag_list in,
                                   ag_sparse_options how, bool compiled) {
    tensors zeros = joined(in, AG_EMPTY);
    for (int k = 0; k < in.count; k++) zeros.at[k] = ag_zeros_like(in.at[k]);
    ag_fn *sparse =
        (hessian ? ag_sparse_hessian : ag_sparse_jacobian)(f, wrt, list_of(&zeros), how);
    if (compiled) sparse = ag_compile(sparse);
    ag_tensor *got = ag_eval(sparse, in);
    ag_tensor *whole = dense_jacobian(hessian ? ag_grad(f, wrt) : f, wrt, in);
    if (how.triangle) whole = (how.triangle == AG_LOWER_TRIANGLE ? ag_tril : ag_triu)(whole, 0);
    got = how.dense ? got : expanded(ag_pattern_of(sparse), got);
    return matrix_difference(got, ag_cast(whole, ag_dtype_of(got)));
}

static inline int64_t entries(ag_fn *f, ag_list like) {
    return ag_pattern_of(ag_sparse_jacobian(f, AG_WRT(0), like, DEFAULTS)).count;
}

BODY_NAMED(nothing) { return ag_floor(X); }

#endif
