/* Solves and factorisations, on both sides of the size at which LAPACK takes over. */
#include "support/matrices.h"

SUITE_WITH_CONTEXT(linear_algebra);

static const int64_t sides[] = {0, 1, 2, 3, 8, 9, 17, 70};

Test(linear_algebra, results_satisfy_their_equations) {
    static const int64_t columns[] = {0, 1, 1, 2, 5, 300};
    rng r = {1};
    for (int trial = 0; trial < 240; trial++) {
        ag_mark mark = ag_mark_now(ctx);
        ag_dtype dtype = trial / 8 % 2 ? AG_F32 : AG_F64;
        double tolerance = dtype == AG_F32 ? 2e-5 : 1e-13;
        int64_t n = sides[trial % 8];
        ag_tensor *a = near_identity(&r, dtype, trial % 3 ? 3 : 1, n);
        ag_tensor *x =
            random_tensor(&r, ctx, dtype, AG_SHAPE(2, 3, n, RANDOM_ITEM(&r, columns)), -1, 1);
        ag_tensor *rolled = ag_roll(a, 2, -2); /* needs pivoting */
        EXPECT_CLOSE(ag_solve(laid_out(&r, rolled), laid_out(&r, ag_matmul(rolled, x))), x, 0,
                     tolerance, "solve %d", trial);
        ag_tensor *l = ag_tril(a, 0), *u = ag_triu(a, 0),
                  *unread = ag_triu(ag_full_like(a, NAN), 1);
        EXPECT_CLOSE(ag_solve_triangular(laid_out(&r, ag_add(l, unread)), ag_matmul(l, x), true), x,
                     0, tolerance, "lower %d", trial);
        EXPECT_CLOSE(ag_solve_triangular(laid_out(&r, a), ag_matmul(u, x), false), x, 0, tolerance,
                     "upper %d", trial);
        EXPECT_CLOSE(ag_cholesky(laid_out(&r, ag_add(ag_matmul(l, transposed(l)), unread))), l, 0,
                     tolerance, "cholesky %d", trial);
        EXPECT_CLOSE(ag_logdet(laid_out(&r, ag_roll(ag_matmul(l, u), 1, -2))),
                     ag_mul(2, ag_sum(ag_log(ag_diagonal(a)), AG_AXES(-1))), 0, tolerance,
                     "logdet %d", trial);
        ag_collect(mark, AG_EMPTY);
    }
}

Test(linear_algebra, subnormal_pivots) {
    rng r = {3};
    for (int trial = 0; trial < 8; trial++) {
        ag_dtype dtype = trial % 2 ? AG_F32 : AG_F64;
        double tiny = dtype == AG_F32 ? 0x1p-130 : 0x1p-1026,
               tolerance = dtype == AG_F32 ? 1e-4 : 1e-12;
        int64_t n = sides[4 + trial / 2];
        ag_tensor *a = near_identity(&r, dtype, 1, n), *rolled = ag_roll(a, 2, -2);
        ag_tensor *small = ag_mul(rolled, tiny), *l = ag_mul(ag_tril(a, 0), tiny);
        ag_tensor *eye = ag_unsqueeze(ag_eye(ctx, dtype, n), 0);
        EXPECT_CLOSE(ag_logdet(small), ag_add(ag_logdet(rolled), (double)n * log(tiny)), tolerance,
                     0, "logdet %d", trial);
        EXPECT_CLOSE(ag_solve(small, small), eye, 0, tolerance, "solve %d", trial);
        EXPECT_CLOSE(ag_solve_triangular(l, l, true), eye, 0, tolerance, "lower %d", trial);
    }
}

static ag_tensor *all_ops(ag_list in, void *user) {
    ag_tensor *a = in.at[0], *b = in.at[1], *rolled = ag_roll(a, 2, -2);
    ag_tensor *x = ag_solve_triangular(a, ag_solve_triangular(ag_cholesky(a), b, true), false);
    (void)user;
    return ag_add(ag_sum(ag_sin(ag_solve(rolled, x)), AG_ALL_AXES),
                  ag_sum(ag_logdet(rolled), AG_ALL_AXES));
}

Test(linear_algebra, both_modes_match_finite_differences) {
    rng r = {2};
    ag_fn *f = ag_function(ctx, all_ops, NULL);
    for (int trial = 0; trial < 16; trial++) {
        int64_t n = sides[trial % 8];
        ag_tensor *a = near_identity(&r, AG_F64, trial < 8 ? 1 : 2, n), *da = random_like(&r, a),
                  *out[2] = {0}, *g[2] = {0};
        ag_tensor *b = random_tensor(&r, ctx, AG_F64, AG_SHAPE(3, 1, n, 2), -1, 1),
                  *db = random_like(&r, b), *moved[2];
        for (int side = 0; side < 2; side++) {
            double h = side ? -1e-6 : 1e-6;
            moved[side] = ag_eval(f, AG_LIST(ag_add(a, ag_mul(h, da)), ag_add(b, ag_mul(h, db))));
        }
        ag_call(ag_jvp(f, AG_INTS(0, 1)), AG_LIST(a, b, da, db), AG_OUT(out));
        ag_call(ag_grad(f, AG_INTS(0, 1)), AG_LIST(a, b), AG_OUT(g));
        EXPECT_CLOSE(out[1], ag_div(ag_sub(moved[0], moved[1]), 2e-6), 1e-6, 1e-6, "forward %d",
                     trial);
        EXPECT_CLOSE(
            ag_add(ag_sum(ag_mul(g[0], da), AG_ALL_AXES), ag_sum(ag_mul(g[1], db), AG_ALL_AXES)),
            out[1], 1e-11, 1e-11, "reverse %d", trial);
    }
}

Test(linear_algebra, a_bad_matrix_spoils_only_its_own_result) {
    static const double bad[] = {0, NAN};
    for (int trial = 0; trial < 12; trial++) {
        int64_t n = sides[2 + trial / 2];
        ag_tensor *a = ag_stack(
            AG_LIST(ag_full(ctx, AG_F64, AG_SHAPE(n, n), bad[trial % 2]), ag_eye(ctx, AG_F64, n)),
            0);
        ag_tensor *b = ag_ones(ctx, AG_F64, AG_SHAPE(n, 1 + trial % 3));
        ag_tensor *results[] = {ag_solve(a, b), ag_solve_triangular(a, b, true), ag_cholesky(a),
                                ag_logdet(a)};
        for (int k = 0; k < 4; k++)
            cr_expect(!has_finite_sum(ag_at(results[k], 0)) && has_finite_sum(ag_at(results[k], 1)),
                      "trial %d, op %d", trial, k);
    }
    cr_expect(ag_status(ctx) == AG_OK, "%s", ag_message(ctx));
}

/* A batch of 19 fills one group of lanes or more, and a part of another. */
Test(linear_algebra, complex_matrices_and_matrices_in_lanes) {
    rng r = {4};
    for (int trial = 0; trial < 64; trial++) {
        ag_mark mark = ag_mark_now(ctx);
        ag_dtype dtype = floating_types[trial / 8 % 4];
        int64_t n = sides[trial % 8], batch = trial < 32 || n > 17 ? 1 : 19;
        double tolerance = 200 * rounding_of(dtype);
        ag_tensor *a = near_identity(&r, dtype, batch, n), *rolled = ag_roll(a, 1, -2);
        ag_tensor *x = random_tensor(&r, ctx, dtype, AG_SHAPE(n), -1, 1), *sign, *log;
        ag_tensor *inverse = ag_inv(laid_out(&r, rolled));
        EXPECT_CLOSE(ag_matmul(inverse, rolled),
                     ag_broadcast_to(ag_eye(ctx, dtype, n), ag_shape_of(a)), 0, tolerance, "inv %d",
                     trial);
        EXPECT_CLOSE(ag_solve(laid_out(&r, rolled), x), ag_matmul(inverse, x), 0, tolerance,
                     "solve %d", trial);
        ag_tensor *diagonal = ag_real(ag_diagonal(a));
        ag_tensor *l = ag_add(ag_tril(a, -1), ag_diag_embed(diagonal));
        ag_tensor *unread = ag_triu(ag_full_like(a, NAN), 1);
        EXPECT_CLOSE(ag_cholesky(laid_out(&r, ag_add(ag_matmul(l, adjoint(l)), unread))), l, 0,
                     tolerance, "cholesky %d", trial);
        ag_tensor *product = ag_roll(ag_matmul(l, ag_triu(a, 0)), 1, -2);
        ag_tensor *det = ag_exp(ag_sum(ag_log(ag_mul(diagonal, ag_diagonal(a))), AG_AXES(-1)));
        if (n > 0 && n % 2 == 0) det = ag_neg(det);
        ag_slogdet(laid_out(&r, product), &sign, &log);
        EXPECT_CLOSE(ag_det(product), det, 0, tolerance, "det %d", trial);
        EXPECT_CLOSE(ag_mul(sign, ag_exp(log)), det, 0, tolerance, "slogdet %d", trial);
        ag_collect(mark, AG_EMPTY);
    }
}

static ag_tensor *of_factor(ag_list in, void *user) {
    (void)user;
    return real_sum(ag_sin(ag_add(ag_cholesky(in.at[0]), 0.5)));
}

static ag_tensor *of_determinant(ag_list in, void *user) {
    (void)user;
    return real_sum(ag_sin(ag_det(ag_roll(in.at[0], 1, -2))));
}

Test(linear_algebra, derivatives_in_blocks_and_in_lanes) {
    static const int64_t shapes[][2] = {{1, 9}, {2, 33}, {1, 101}, {19, 3}, {5, 13}};
    rng r = {5};
    for (int trial = 0; trial < 10; trial++) {
        const int64_t *shape = shapes[trial / 2];
        ag_tensor *a = near_identity(&r, trial % 2 ? AG_C128 : AG_F64, shape[0], shape[1]);
        expect_two_derivatives(&r, ag_function(ctx, of_factor, NULL), laid_out(&r, a),
                               say("cholesky %d", trial).text);
        expect_two_derivatives(&r, ag_function(ctx, of_determinant, NULL), laid_out(&r, a),
                               say("det %d", trial).text);
    }
}

/* The shift has only zeros for pivots, and a single cofactor. */
Test(linear_algebra, the_determinant_of_a_singular_matrix_has_derivatives) {
    rng r = {6};
    ag_fn *f = ag_function(ctx, of_determinant, NULL);
    for (int64_t n = 2; n < 40; n = 2 * n - 1) {
        ag_tensor *a = near_identity(&r, AG_F64, 5, n);
        for (int64_t lost = 1; lost <= 2; lost++)
            expect_two_derivatives(
                &r, f, ag_matmul(ag_narrow(a, 2, lost, n - lost), ag_narrow(a, 1, lost, n - lost)),
                say("side %d less %d", (int)n, (int)lost).text);
        ag_tensor *shift = ag_triu(ag_roll(ag_eye(ctx, AG_F64, n), 1, 1), 0);
        EXPECT_SAME(ag_eval(ag_grad(f, AG_WRT(0)), AG_LIST(shift)),
                    ag_sub(ag_roll(ag_eye(ctx, AG_F64, n), 1, 1), shift));
    }
}

Test(linear_algebra, a_determinant_overflows_only_if_its_value_does) {
    ag_tensor *sizes = ag_cat(AG_LIST(ag_full(ctx, AG_F64, AG_SHAPE(30), 0x1p900),
                                      ag_full(ctx, AG_F64, AG_SHAPE(30), -0x1p-900)),
                              0);
    EXPECT_SAME(ag_det(ag_diag_embed(sizes)), SCALAR(1));
    EXPECT_SAME(ag_det(ag_diag_embed(ag_narrow(sizes, 0, 0, 31))), SCALAR(-INFINITY));
}

static ag_tensor *two_products(ag_list in, void *user) {
    (void)user;
    return ag_add(ag_matmul(in.at[0], in.at[1]), ag_matmul(ag_square(in.at[0]), in.at[1]));
}

/* A plan adds the second product to the first. */
Test(linear_algebra, small_products_in_lanes) {
    rng r = {7};
    for (int trial = 0; trial < 60; trial++) {
        ag_dtype dtype = floating_types[trial % 2];
        int64_t m = random_int(&r, 1, 5), n = random_int(&r, 1, 5), k = random_int(&r, 1, 5);
        int64_t batch = trial % 10 ? 37 : 1030;
        ag_tensor *a = random_tensor(&r, ctx, dtype, AG_SHAPE(trial % 7 ? batch : 1, m, k), -1, 1);
        ag_tensor *b = random_tensor(&r, ctx, dtype, AG_SHAPE(batch, k, n), -1, 1);
        ag_tensor *terms = ag_mul(ag_unsqueeze(ag_add(a, ag_square(a)), 3), ag_unsqueeze(b, 1));
        ag_fn *f = ag_function(ctx, two_products, NULL);
        EXPECT_CLOSE(
            ag_eval(trial % 3 ? f : ag_compile(f), AG_LIST(laid_out(&r, a), laid_out(&r, b))),
            ag_sum(terms, AG_AXES(2)), 0, 30 * rounding_of(dtype), "trial %d", trial);
    }
}
