/* eigh, svd, qr and the functions of matrices: in lanes and by LAPACK, and at their poles. */
#include "support/matrices.h"

SUITE_WITH_CONTEXT(decompositions);

/* Batch, rows and columns. */
static const int64_t shapes[][3] = {{1, 1, 1},  {19, 2, 2}, {19, 3, 3}, {2, 6, 4},   {19, 8, 8},
                                    {1, 8, 8},  {5, 16, 3}, {4, 5, 16}, {4, 16, 16}, {2, 40, 33},
                                    {1, 9, 70}, {2, 0, 3},  {0, 4, 4}};
enum { SHAPES = sizeof shapes / sizeof *shapes };

static void expect_orthonormal(ag_tensor *q, double tolerance, int trial) {
    ag_tensor *product = ag_matmul(adjoint(q), q);
    ag_tensor *eye = ag_eye(ctx, ag_dtype_of(q), ag_size(q, -1));
    EXPECT_CLOSE(product, ag_broadcast_to(eye, ag_shape_of(product)), 0, tolerance, "trial %d",
                 trial);
}

static void expect_ascending(ag_tensor *x, int trial) {
    ag_tensor *falls = ag_gt(ag_slice(x, -1, 0, -1, 1), ag_slice(x, -1, 1, INT64_MAX, 1));
    cr_expect_eq(ag_item(ag_sum(falls, AG_ALL_AXES)), 0, "trial %d", trial);
}

static ag_tensor *recomposed(ag_tensor *u, ag_tensor *s, ag_tensor *vh) {
    return ag_matmul(ag_mul(u, ag_unsqueeze(s, -2)), vh);
}

/* Full rank, rank 1, and with squares that overflow or underflow. */
Test(decompositions, the_factors_are_orthonormal_and_give_the_matrix) {
    rng r = {1};
    for (int trial = 0; trial < 16 * SHAPES; trial++) {
        ag_mark mark = ag_mark_now(ctx);
        ag_dtype dtype = floating_types[trial / SHAPES % 4];
        int kind = trial / SHAPES / 4;
        double scale = kind < 2 ? 1 : pow(rounding_of(dtype), kind == 2 ? 4 : -4);
        if (rounding_of(dtype) < 1e-10) scale = pow(scale, 4);
        double tolerance = 300 * rounding_of(dtype);
        ag_ints shape = {shapes[trial % SHAPES], 3};
        ag_tensor *a = random_tensor(&r, ctx, dtype, shape, -1, 1), *u, *s, *vh, *q, *t;
        if (kind == 1) a = ag_mul(ag_narrow(a, 2, 0, 1), ag_mean(a, AG_KEEP_AXES(1)));
        a = ag_mul(a, scale);
        ag_svd(laid_out(&r, a), &u, &s, &vh);
        EXPECT_CLOSE(recomposed(u, s, vh), a, 0, tolerance * scale, "svd %d", trial);
        expect_orthonormal(u, tolerance, trial);
        expect_orthonormal(adjoint(vh), tolerance, trial);
        expect_ascending(ag_neg(ag_pad(s, -1, 0, 1)), trial);
        ag_qr(laid_out(&r, a), &q, &t);
        EXPECT_CLOSE(ag_matmul(q, t), a, 0, tolerance * scale, "qr %d", trial);
        EXPECT_SAME(t, ag_add(ag_triu(t, 1), ag_tril(ag_triu(ag_abs(t), 0), 0)));
        expect_orthonormal(q, tolerance, trial);
        ag_tensor *square = ag_narrow(ag_narrow(a, 1, 0, ag_size(s, -1)), 2, 0, ag_size(s, -1));
        ag_tensor *h = ag_add(square, adjoint(square)), *w, *v;
        ag_eigh(laid_out(&r, ag_add(h, ag_triu(ag_full_like(h, NAN), 1))), &w, &v);
        EXPECT_CLOSE(recomposed(v, w, adjoint(v)), h, 0, tolerance * scale, "eigh %d", trial);
        expect_orthonormal(v, tolerance, trial);
        expect_ascending(w, trial);
        ag_collect(mark, AG_EMPTY);
    }
}

/* The matrices of a batch need different numbers of squarings. */
Test(decompositions, functions_of_matrices_undo_each_other) {
    rng r = {2};
    for (int trial = 0; trial < 4 * SHAPES; trial++) {
        ag_dtype dtype = floating_types[trial / SHAPES];
        int64_t batch = shapes[trial % SHAPES][0], n = shapes[trial % SHAPES][1];
        double tolerance = 1000 * rounding_of(dtype);
        ag_tensor *b = near_identity(&r, dtype, batch, n), *a = ag_matmul(b, adjoint(b));
        ag_tensor *root = ag_sqrtm(laid_out(&r, a));
        EXPECT_CLOSE(ag_matmul(root, root), a, 0, tolerance, "sqrtm %d", trial);
        EXPECT_CLOSE(ag_matmul(root, ag_polar(b)), b, 0, tolerance, "polar %d", trial);
        ag_tensor *shift = random_tensor(&r, ctx, dtype, AG_SHAPE(batch, 1, 1), -9, 9);
        ag_tensor *log = ag_add(ag_logm(a), ag_mul(shift, ag_eye(ctx, dtype, n)));
        EXPECT_CLOSE(ag_div(ag_expm(laid_out(&r, log)), ag_exp(shift)), a, 0, tolerance, "expm %d",
                     trial);
    }
}

/* Scaled by its own norm, this matrix would take 40 squarings, and lose as many bits. */
Test(decompositions, a_large_corner_costs_expm_few_digits) {
    EXPECT_CLOSE(ag_expm(MATRIX(2, 1, 1e12, 0, -1)), MATRIX(2, exp(1), 1e12 * sinh(1), 0, exp(-1)),
                 1e-11, 0, "expm");
}

enum { EIGH, SVD, QR, EXPM, SQRTM, LOGM, POLAR, DET, CHOLESKY, OPS };

/* Nothing here depends on the phase of a vector. */
static ag_tensor *of_matrices(int op, ag_tensor *a) {
    static ag_tensor *(*const plain[])(ag_tensor *) = {[EXPM] = ag_expm, ag_sqrtm, ag_logm,
                                                       ag_polar,         ag_det,   ag_cholesky};
    ag_tensor *u, *s, *vh;
    if (op == EIGH) return ag_eigh(a, &s, &u), recomposed(u, ag_log(s), adjoint(u));
    if (op == SVD) return ag_svd(a, &u, &s, &vh), recomposed(u, ag_log(s), vh);
    if (op == QR) return ag_qr(a, &u, &s), ag_add(u, s);
    return plain[op](a);
}

static ag_tensor *of_all(ag_list in, void *op) {
    return real_sum(ag_sin(ag_add(of_matrices(*(int *)op, in.at[0]), 0.5)));
}

Test(decompositions, derivatives_of_larger_matrices_and_in_lanes) {
    rng r = {3};
    for (int op = 0; op < OPS; op++)
        for (int trial = 0; trial < 3; trial++) {
            ag_tensor *a =
                near_identity(&r, trial ? AG_F64 : AG_C128, trial < 2 ? 1 : 19, trial < 2 ? 18 : 4);
            expect_two_derivatives(&r, ag_function(ctx, of_all, &op), a,
                                   say("op %d, trial %d", op, trial).text);
        }
}

/* The logarithm of 1 makes the vectors' cotangent 0, which must not hide their infinite slope. */
Test(decompositions, the_vectors_of_a_repeated_value_have_no_finite_derivative) {
    rng r = {4};
    for (int op = EIGH; op <= SVD; op++)
        for (int trial = 0; trial < 8; trial++) {
            int64_t n = trial % 2 ? 3 : 20;
            ag_tensor *q = ag_polar(random_tensor(&r, ctx, AG_F64, AG_SHAPE(n, n), -1, 1));
            ag_tensor *values = ag_maximum(ag_arange(ctx, AG_F64, 0, (double)n, 1), 1);
            ag_tensor *a = trial & 2 ? ag_eye(ctx, AG_F64, n) : recomposed(q, values, adjoint(q));
            ag_fn *f = ag_function(ctx, of_all, &op), *g = ag_grad(f, AG_WRT(0));
            if (trial & 4) g = ag_compile(g);
            cr_expect(!has_finite_sum(ag_eval(g, AG_LIST(a))), "op %d, reverse %d", op, trial);
            cr_expect(!has_finite_sum(tangent_of(f, a, q)), "op %d, forward %d", op, trial);
        }
}

static ag_tensor *of_last_vector(ag_list in, void *user) {
    ag_tensor *v;
    (void)user;
    ag_eigh(in.at[0], NULL, &v);
    return ag_square(ag_at(ag_at(v, 0), -1));
}

static ag_tensor *strain_energy(ag_list in, void *user) {
    ag_tensor *w;
    (void)user;
    ag_eigh(in.at[0], &w, NULL);
    return real_sum(ag_square(ag_sub(w, 1)));
}

Test(decompositions, beside_a_repeated_value) {
    ag_tensor *a = MATRIX(3, 2, 1, 1, 1, 2, 1, 1, 1, 2), *da = MATRIX(3, 1, 0, 0, 0, 0, 0, 0, 0, 0);
    ag_fn *f = ag_function(ctx, of_last_vector, NULL);
    EXPECT_SAME(tangent_of(f, a, da), SCALAR(4.0 / 27));
    EXPECT_SAME(ag_at(ag_at(ag_eval(ag_grad(f, AG_WRT(0)), AG_LIST(a)), 0), 0), SCALAR(4.0 / 27));
    /* At rest the gradient is 0, and the curvature goes through the vectors. */
    ag_fn *force = ag_grad(ag_function(ctx, strain_energy, NULL), AG_WRT(0));
    cr_expect(!has_finite_sum(tangent_of(force, ag_eye(ctx, AG_F64, 3), a)));
}

typedef struct {
    int op;
    ag_tensor *batch;
} masked_batch;

static ag_tensor *of_first(ag_list in, void *user) {
    const masked_batch *m = user;
    ag_tensor *a = ag_mul(m->batch, ag_exp(in.at[0])), *u = NULL, *s = NULL;
    /* A product of the factors would follow IEEE. */
    if (m->op == EIGH) ag_eigh(a, &s, &u);
    if (m->op == SVD) ag_svd(a, &u, &s, NULL);
    ag_tensor *y = u ? ag_add(ag_square(u), ag_unsqueeze(s, -2)) : of_matrices(m->op, a);
    return real_sum(ag_sin(ag_at(y, 0)));
}

static ag_fn *derived(ag_fn *f, bool forward) {
    return ag_jacobian(f, AG_WRT(0), forward ? AG_FORWARD : AG_REVERSE);
}

Test(decompositions, an_unused_bad_matrix_changes_no_derivative) {
    ag_tensor *good = MATRIX(2, 2, 0.5, 0.25, 1), *x = REALS(0.1, -0.2);
    ag_tensor *bad[] = {ag_zeros_like(good), ag_full_like(good, NAN), MATRIX(2, -1, 0, 0, -1)};
    for (int op = 0; op < OPS; op++)
        for (int route = 0; route < 8; route++) {
            masked_batch alone = {op, ag_unsqueeze(good, 0)};
            masked_batch all = {op, ag_stack(AG_LIST(good, bad[0], bad[1], bad[2]), 0)};
            ag_tensor *found[2];
            for (int k = 0; k < 2; k++) {
                ag_fn *f = ag_function(ctx, of_first, k ? &all : &alone);
                f = derived(derived(f, route & 1), route & 2);
                found[k] = ag_eval(k && route & 4 ? ag_compile(f) : f, AG_LIST(x));
            }
            cr_expect(has_finite_sum(found[0]));
            EXPECT_CLOSE(found[1], found[0], 1e-11, 1e-11, "op %d, route %d", op, route);
        }
}

Test(decompositions, a_bad_matrix_has_no_finite_gradient) {
    ag_tensor *singular = MATRIX(3, 1, 2, 3, 4, 5, 6, 7, 8, 9);
    for (int op = 0; op < OPS; op++) {
        ag_fn *g = ag_grad(ag_function(ctx, of_all, &op), AG_WRT(0));
        for (int64_t n = 2; n < 30; n *= 10)
            cr_expect(!has_finite_sum(
                          ag_eval(g, AG_LIST(ag_full(ctx, AG_F64, AG_SHAPE(n, n), INFINITY)))),
                      "op %d", op);
        if (op == SVD) continue; /* one value of 0 leaves a square matrix its vectors */
        cr_expect_eq(has_finite_sum(ag_eval(g, AG_LIST(singular))), op == EXPM || op == DET,
                     "op %d", op);
    }
}

static ag_tensor *of_each(ag_list in, void *op) { return of_matrices(*(int *)op, in.at[0]); }

Test(decompositions, a_sparse_jacobian_has_a_block_for_each_matrix) {
    rng r = {5};
    ag_tensor *a = near_identity(&r, AG_F64, 3, 2);
    static const int64_t entries[] = {12, 16, 16, 16, 12, 12, 16, 4, 6};
    for (int op = 0; op < OPS; op++) {
        ag_fn *f = ag_function(ctx, of_each, &op);
        ag_fn *sparse = ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(a), (ag_sparse_options){0});
        ag_tensor *values = ag_eval(sparse, AG_LIST(a));
        cr_expect_eq(ag_count(values), 3 * entries[op], "op %d", op);
        EXPECT_CLOSE(ag_norm(values, AG_ALL_AXES),
                     ag_norm(ag_eval(derived(f, true), AG_LIST(a)), AG_ALL_AXES), 1e-12, 0, "op %d",
                     op);
    }
}

Test(decompositions, errors_name_their_cause) {
    ag_tensor *wide = MATRIX(1, 1, 2), *q = wide;
    EXPECT_ERROR(ag_lstsq(wide, REALS(1)), AG_ERROR_SHAPE, "ag_lstsq: the matrix has more columns");
    EXPECT_ERROR(ag_eigh(wide, NULL, &q), AG_ERROR_SHAPE, "ag_eigh: the matrix is not square");
    cr_expect_null(q);
    EXPECT_ERROR(ag_solve(MATRIX(1, 1), SCALAR(1)), AG_ERROR_SHAPE, "the right side has no axes");
}
