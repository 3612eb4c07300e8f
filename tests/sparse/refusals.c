/* What the sparse drivers refuse, and patterns that no longer hold. */
#include "expect.h"

SUITE_WITH_CONTEXT(refusals);

BODY_NAMED(weighted) { return ag_matmul(user, X); }
BODY_NAMED(rated) { return ag_add(X, ag_mul(*(double *)user, ag_flip(X, 0))); }

Test(refusals, a_changed_function_keeps_its_pattern_only_if_that_holds) {
    ag_tensor *x = REALS(1, 1), *weights = ag_copy(MATRIX(2, 1, 0, 2, 3));
    ag_fn *eager =
        ag_sparse_jacobian(ag_function(ctx, weighted, weights), AG_WRT(0), AG_LIST(x), DEFAULTS);
    ag_fn *both[] = {eager, ag_compile(eager)};
    for (int k = 0; k < 2; k++) {
        ag_write(weights, MATRIX(2, 4, 0, 0, 5));
        EXPECT_SAME(ag_eval(both[k], AG_LIST(x)), REALS(4, 0, 5));
        ag_write(weights, MATRIX(2, 4, 1, 0, 5));
        EXPECT_ERROR(ag_eval(both[k], AG_LIST(x)), AG_ERROR_STATE, "no longer holds");
    }
    double rate = 0;
    eager = ag_sparse_jacobian(ag_function(ctx, rated, &rate), AG_WRT(0), AG_LIST(x), DEFAULTS);
    rate = 2;
    EXPECT_SAME(ag_eval(eager, AG_LIST(x)), REALS(1, 2, 2, 1));
}

BODY_NAMED(branches_in_c) { return ag_item(ag_at(X, 0)) > 0 ? X : ag_flip(X, 0); }
BODY_NAMED(out_of_range) { return ag_index_select(X, INTEGERS(2), 0); }
BODY_NAMED(integral) { return ag_cast(X, AG_I64); }
BODY_NAMED(centred) { return ag_sub(X, ag_mean(X, AG_ALL_AXES)); }

Test(refusals, bad_functions_and_arguments) {
    ag_tensor *x = REALS(1, 2);
    ag_fn *f = ag_function(ctx, centred, NULL),
          *sparse = ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), DEFAULTS);
    EXPECT_ERROR(ag_eval(sparse, AG_LIST(REALS(1, 2, 3))), AG_ERROR_SHAPE, "pattern is for f64[2]");
    EXPECT_ERROR(ag_eval(sparse, AG_LIST(ag_cast(x, AG_F32))), AG_ERROR_TYPE, "pattern is for");
    EXPECT_ERROR(ag_eval(sparse, AG_LIST(x, x)), AG_ERROR_ARGUMENT, "1 inputs, not 2");
    EXPECT_ERROR(ag_pattern_of(f), AG_ERROR_ARGUMENT, "no sparse");
    EXPECT_ERROR(entries(f, AG_EMPTY), AG_ERROR_ARGUMENT, "input 0 is to vary");
    EXPECT_ERROR(entries(f, AG_LIST(x, NULL)), AG_ERROR_ARGUMENT, "input 1 is NULL");
    EXPECT_ERROR(entries(f, AG_LIST(INTEGERS(1))), AG_ERROR_TYPE, "input that varies");
    EXPECT_ERROR(entries(ag_function(ctx, integral, NULL), AG_LIST(x)), AG_ERROR_TYPE, "a result");
    EXPECT_ERROR(entries(ag_function(ctx, branches_in_c, NULL), AG_LIST(x)), AG_ERROR_STATE,
                 "ag_where");
    EXPECT_ERROR(entries(ag_function(ctx, out_of_range, NULL), AG_LIST(x)), AG_ERROR_INDEX,
                 "index 2");
    EXPECT_ERROR(entries(f, AG_LIST(random_reals(AG_SHAPE(200000)))), AG_ERROR_LIMIT,
                 "200000 by 200000");
    EXPECT_ERROR(ag_sparse_hessian(f, AG_WRT(0), AG_LIST(x), DEFAULTS), AG_ERROR_SHAPE, "scalar");
    EXPECT_ERROR(ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), (ag_sparse_options){.mode = 3}),
                 AG_ERROR_ARGUMENT, "no mode");
    EXPECT_ERROR(ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), (ag_sparse_options){.triangle = 3}),
                 AG_ERROR_ARGUMENT, "no triangle");
    cr_expect_null(ag_sparse_hessian(NULL, AG_WRT(0), AG_LIST(x), DEFAULTS));
}
