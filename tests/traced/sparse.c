/* Sparse derivatives of traced loops, with and without branches. */
#include "expect.h"

SUITE_WITH_CONTEXT(traced_sparse);

enum { CELLS = 40 };

/* The sign of a cell picks its neighbour, and its size picks only a formula. */
AG_BODY(upwind, {
    for (int k = 0; k < CELLS; k++) {
        AG_S own = ag_gt(ag_abs(x[k]), 1) ? ag_sin(x[k]) : ag_square(x[k]);
        y[k] = ag_mul(own, ag_gt(x[k], 0) ? x[(k + 1) % CELLS] : x[(k + 7) % CELLS]);
    }
})

static ag_tensor *squares(ag_list in, void *f) {
    return ag_sum(ag_square(ag_eval(f, in)), AG_ALL_AXES);
}

Test(traced_sparse, the_pattern_is_that_of_the_branches_and_is_checked) {
    ag_fn *f = TRACED(upwind, CELLS, CELLS, NULL), *reference = TAPED(upwind, CELLS, CELLS, NULL);
    ag_tensor *x = random_vector(1, CELLS), *larger = ag_mul(3, x);
    ag_sparse_options options = {.dense = true};
    ag_fn *sparse[] = {
        ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), options),
        ag_sparse_hessian(ag_function(ctx, squares, f), AG_WRT(0), AG_LIST(x), options)};
    ag_fn *dense[] = {ag_jacobian(reference, AG_WRT(0), AG_AUTO),
                      ag_hessian(ag_function(ctx, squares, reference), AG_WRT(0))};
    cr_expect_eq(ag_pattern_of(sparse[0]).count, 2L * CELLS);
    cr_expect_eq(ag_pattern_of(sparse[1]).count, 3L * CELLS);
    for (int k = 0; k < 4; k++) {
        ag_fn *g = k / 2 ? ag_compile(sparse[k % 2]) : sparse[k];
        EXPECT_CLOSE(ag_eval(g, AG_LIST(x)), ag_eval(dense[k % 2], AG_LIST(x)), 1e-12, 0, "%d", k);
        EXPECT_ERROR(ag_eval(g, AG_LIST(ag_neg(x))), AG_ERROR_STATE, "a branch went another way");
        EXPECT_CLOSE(ag_eval(g, AG_LIST(larger)), ag_eval(dense[k % 2], AG_LIST(larger)), 1e-12, 0,
                     "%d", k);
    }
}

static ag_tensor *in_a_checkpoint(ag_list in, void *f) { return ag_eval(ag_checkpoint(f), in); }

static ag_tensor *in_a_scan(ag_list in, void *f) {
    return ag_eval(ag_scan(f, (ag_scan_options){.carried = 1, .steps = 2}), in);
}

Test(traced_sparse, inside_another_op_a_branch_counts_as_dense) {
    ag_tensor *x = random_vector(1, CELLS);
    ag_body *around[] = {in_a_checkpoint, in_a_scan};
    for (int k = 0; k < 2; k++) {
        ag_fn *f = ag_function(ctx, around[k], TRACED(upwind, CELLS, CELLS, NULL));
        ag_fn *sparse =
            ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), (ag_sparse_options){.dense = true});
        ag_list other = AG_LIST(ag_neg(x));
        ag_tensor *expected = ag_eval(ag_jacobian(f, AG_WRT(0), AG_AUTO), other);
        EXPECT_CLOSE(ag_eval(sparse, other), expected, 1e-12, 0, "eager %d", k);
        EXPECT_CLOSE(ag_eval(ag_compile(sparse), other), expected, 1e-12, 0, "compiled %d", k);
    }
}

AG_BODY(negated, {
    for (int k = 0; k < CELLS; k++) y[k] = ag_neg(x[k]);
})

static ag_tensor *after_c_code(ag_list in, void *f) {
    return ag_eval(f, AG_LIST(ag_eval(TAPED(negated, CELLS, CELLS, NULL), in)));
}

Test(traced_sparse, a_plan_refuses_a_pattern_that_it_cannot_check) {
    ag_list in = AG_LIST(random_vector(1, CELLS));
    ag_fn *f = ag_function(ctx, after_c_code, TRACED(upwind, CELLS, CELLS, NULL));
    ag_fn *sparse = ag_sparse_jacobian(f, AG_WRT(0), in, (ag_sparse_options){0});
    cr_expect_eq(ag_count(ag_eval(sparse, in)), 2L * CELLS);
    EXPECT_ERROR(ag_eval(ag_compile(sparse), in), AG_ERROR_STATE, "a plan cannot check");
}
