/* The solvers' derivatives of functions that carry code or rules of their own. */
#include "support/dense.h"
#include "support/fixture.h"
#include "support/nestings.h"

#include <math.h>

SUITE_WITH_CONTEXT(higher_order);

enum { N = 6 };

static ag_tensor *neighbours(ag_list in, void *user) {
    (void)user;
    return ag_sin(ag_mul(in.at[0], ag_roll(in.at[0], 1, 0)));
}

static void add_slice(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] = in.at[1];
    out[1] = ag_mul(ag_exp(in.at[0]), in.at[1]);
}

static ag_tensor *scanned(ag_list in, void *user) {
    return ag_eval(user, AG_LIST(SCALAR(1), in.at[0]));
}
static ag_tensor *solved(ag_list in, void *user) {
    return ag_eval(user, AG_LIST(in.at[0], in.at[0]));
}

static ag_tensor *cube_residual(ag_list in, void *user) {
    (void)user;
    return ag_sub(ag_pow(in.at[0], 3), in.at[1]);
}

static ag_tensor *cube_root(ag_list in, void *user) {
    (void)user;
    return ag_cbrt(in.at[1]);
}

static double own_value(double x, double value) { return (void)x, value; }

/* The first two elements, squared. */
static int squares(const double *x, double *y, void *user) {
    return (void)user, y[0] = x[0] * x[0], y[1] = x[1] * x[1], 0;
}

static int squares_jvp(const double *x, const double *v, double *product, void *user) {
    return (void)user, product[0] = 2 * x[0] * v[0], product[1] = 2 * x[1] * v[1], 0;
}

static int squares_vjp(const double *x, const double *w, double *product, void *user) {
    product[2] = 0;
    return squares_jvp(x, w, product, user);
}

static int squares_hvp(const double *x, const double *w, const double *v, double *product,
                       void *user) {
    (void)x;
    return squares_vjp(w, v, product, user);
}

static ag_tensor *partly_foreign(ag_list in, void *user) {
    return ag_cat(AG_LIST(ag_eval(user, AG_LIST(ag_narrow(in.at[0], 0, 1, 3))), in.at[0]), 0);
}

static ag_fn *foreign(bool forward, bool reverse) {
    ag_extern_callbacks code = {"squares",
                                3,
                                AG_SHAPE(2),
                                squares,
                                forward ? squares_jvp : NULL,
                                reverse ? squares_vjp : NULL,
                                .hvp = squares_hvp};
    return ag_function(ctx, partly_foreign, ag_extern(ctx, code));
}

static ag_tensor *sum_of_sines(ag_list in, void *user) {
    return ag_sum(ag_sin(ag_eval(user, in)), AG_ALL_AXES);
}

Test(higher_order, each_kind_has_its_pattern_and_its_products) {
    ag_fn *scan = ag_scan(ag_function_n(ctx, add_slice, 2, NULL), (ag_scan_options){1, 1, 0, 0});
    ag_fn *root = ag_root(ag_function(ctx, cube_residual, NULL), ag_function(ctx, cube_root, NULL),
                          (ag_implicit_options){0});
    const struct {
        ag_fn *f;
        int entries;
    } kinds[] = {{ag_checkpoint(ag_function(ctx, neighbours, NULL)), 2 * N},
                 {ag_function(ctx, scanned, scan), 2 * N - 1},
                 {ag_custom_unary(ctx, (ag_unary_callbacks){"exp", exp, own_value, own_value}), N},
                 {foreign(true, true), 2 * 3 + N},
                 {ag_function(ctx, solved, root), N * N}};
    ag_tensor *x = ag_linspace(ctx, AG_F64, 0.5, 2, N);
    ag_list in = AG_LIST(x);
    ag_sparse_options dense = {.dense = true};
    for (int k = 0; k < 10; k++) {
        ag_fn *f = kinds[k / 2].f, *sum = ag_function(ctx, sum_of_sines, f);
        ag_tensor *j = dense_jacobian(f, AG_WRT(0), in), *y[1] = {0};
        ag_tensor *h = dense_jacobian(ag_grad(sum, AG_WRT(0)), AG_WRT(0), in);
        ag_linear linear = ag_linearize(f, AG_WRT(0), in, AG_OUT(y));
        const struct {
            ag_fn *f;
            ag_list in;
            ag_tensor *expected;
        } checks[] = {{ag_sparse_jacobian(f, AG_WRT(0), in, dense), in, j},
                      {ag_sparse_hessian(sum, AG_WRT(0), in, dense), in, h},
                      {ag_hessian_diagonal(sum, AG_WRT(0)), in, ag_diagonal(h)},
                      {ag_laplacian(sum, AG_WRT(0)), in, ag_sum(ag_diagonal(h), AG_ALL_AXES)},
                      {ag_gauss_newton(f, AG_WRT(0)), AG_LIST(x, x), ag_matmul(ag_matmul(j, x), j)},
                      {linear.jvp, in, ag_matmul(j, x)},
                      {linear.vjp, AG_LIST(y[0]), ag_matmul(ag_eval(f, in), j)}};
        cr_expect_eq(ag_pattern_of(checks[0].f).count, kinds[k / 2].entries, "kind %d has %d: %s",
                     k / 2, (int)ag_pattern_of(checks[0].f).count, ag_message(ctx));
        for (int c = 0; c < 7; c++) {
            ag_fn *tested = k % 2 ? ag_compile(checks[c].f) : checks[c].f;
            EXPECT_CLOSE(ag_eval(tested, checks[c].in), checks[c].expected, 1e-11, 1e-13,
                         "kind %d, compiled %d, check %d", k / 2, k % 2, c);
            ag_clear_error(ctx);
        }
    }
}

Test(higher_order, code_with_one_mode_serves_that_mode) {
    ag_tensor *x = ag_linspace(ctx, AG_F64, 0.5, 2, N);
    ag_tensor *j = dense_jacobian(foreign(true, true), AG_WRT(0), AG_LIST(x));
    for (int forward = 0; forward < 2; forward++) {
        ag_fn *f = foreign(forward, !forward);
        ag_sparse_options how = {.mode = forward ? AG_FORWARD : AG_REVERSE, .dense = true};
        EXPECT_SAME(ag_eval(ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), how), AG_LIST(x)), j);
        ag_tensor *y[1] = {0};
        ag_linear linear = ag_linearize(f, AG_WRT(0), AG_LIST(x), AG_OUT(y));
        ag_fn *product[] = {linear.vjp, linear.jvp};
        ag_tensor *direction[] = {y[0], x};
        EXPECT_SAME(ag_eval(product[forward], AG_LIST(direction[forward])),
                    forward ? ag_matmul(j, x) : ag_matmul(y[0], j));
        EXPECT_ERROR(ag_eval(product[!forward], AG_LIST(direction[!forward])), AG_ERROR_DERIVATIVE,
                     "squares");
    }
}
