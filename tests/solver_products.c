/* Gauss-Newton products, linearizations, diagonals, Laplacians and per-example gradients. */
#include "support/dense.h"
#include "support/fixture.h"
#include "support/nestings.h"

SUITE_WITH_CONTEXT(solver_products);

static ag_fn *maybe_compiled(rng *r, ag_fn *f) { return random_chance(r, 0.5) ? ag_compile(f) : f; }

static ag_tensor *flat_call(ag_fn *f, ag_list in) {
    tensors out = call_all(f, in);
    return flattened(list_of(&out));
}

static tensors random_tangents(const program *p, rng *r) {
    tensors v = {.count = p->wrt_count};
    for (int k = 0; k < v.count; k++) v.at[k] = random_like(r, p->inputs[p->wrt[k]]);
    return v;
}

static ag_tensor *soft_maximum(ag_list in, void *user) {
    (void)user;
    return ag_logsumexp(in.at[0], AG_ALL_AXES);
}

static phrase gauss_newton_property(program *p, rng *r) {
    ag_fn *f = program_function(p), *loss = ag_function(p->ctx, soft_maximum, NULL);
    ag_list in = program_inputs(p);
    tensors v = random_tangents(p, r), all = joined(in, list_of(&v));
    ag_tensor *j = dense_jacobian(f, program_wrt(p), in),
              *jv = ag_matmul(j, flattened(list_of(&v)));
    bool plain = random_chance(r, 0.5);
    if (!plain)
        jv = ag_matmul(dense_jacobian(ag_grad(loss, AG_WRT(0)), AG_WRT(0), AG_LIST(ag_eval(f, in))),
                       jv);
    ag_fn *product =
        plain ? ag_gauss_newton(f, program_wrt(p)) : ag_gauss_newton_with(f, loss, program_wrt(p));
    return matrix_difference(flat_call(maybe_compiled(r, product), list_of(&all)),
                             ag_matmul(jv, j));
}

static phrase linearize_property(program *p, rng *r) {
    ag_fn *f = program_function(p);
    ag_list in = program_inputs(p);
    ag_tensor *y[1] = {0}, *j = dense_jacobian(f, program_wrt(p), in);
    ag_linear linear = ag_linearize(f, program_wrt(p), in, AG_OUT(y));
    phrase why = matrix_difference(y[0], ag_eval(f, in));
    for (int round = 0; round < 2 && !why.text[0]; round++) {
        tensors v = random_tangents(p, r);
        ag_tensor *w = random_like(r, y[0]);
        ag_tensor *got[] = {flat_call(maybe_compiled(r, linear.jvp), list_of(&v)),
                            flat_call(maybe_compiled(r, linear.vjp), AG_LIST(w))};
        why = matrix_difference(flattened((ag_list){got, 2}),
                                flattened(AG_LIST(ag_matmul(j, flattened(list_of(&v))),
                                                  ag_matmul(flattened(AG_LIST(w)), j))));
    }
    return why;
}

static ag_tensor *dense_diagonal(ag_fn *f, ag_ints wrt, ag_list in) {
    return ag_diagonal(dense_jacobian(ag_grad(f, wrt), wrt, in));
}

static phrase diagonal_property(program *p, rng *r) {
    ag_fn *f = scalar_function(p->ctx, p);
    ag_ints wrt = program_wrt(p);
    ag_list in = program_inputs(p);
    ag_tensor *expected = dense_diagonal(f, wrt, in);
    phrase why =
        matrix_difference(flat_call(maybe_compiled(r, ag_hessian_diagonal(f, wrt)), in), expected);
    return why.text[0] ? why
                       : matrix_difference(ag_eval(maybe_compiled(r, ag_laplacian(f, wrt)), in),
                                           ag_sum(expected, AG_ALL_AXES));
}

Test(solver_products, gauss_newton_on_random_programs) {
    EXPECT_NO_DIFFERENCE(for_random_programs(3000, 250, gauss_newton_property));
}
Test(solver_products, linearizations_of_random_programs) {
    EXPECT_NO_DIFFERENCE(for_random_programs(4000, 250, linearize_property));
}
Test(solver_products, diagonals_and_laplacians_of_random_programs) {
    EXPECT_NO_DIFFERENCE(for_random_programs(5000, 250, diagonal_property));
}

/* Each body below takes (x, data), and `user` counts its runs or is the function to work on. */
static ag_tensor *residuals(ag_list in, void *user) {
    if (user) ++*(int *)user;
    return ag_tanh(ag_mul(ag_mul(in.at[0], ag_roll(in.at[0], 1, 0)), in.at[1]));
}

static ag_tensor *total(ag_list in, void *user) { return ag_sum(residuals(in, user), AG_ALL_AXES); }

static ag_tensor *weighted_loss(ag_list in, void *user) {
    (void)user;
    return ag_sum(ag_mul(ag_exp(in.at[0]), in.at[2]), AG_ALL_AXES);
}

/* These three take the direction as a third input. */
static ag_tensor *dense_gauss_newton(ag_list in, void *user) {
    ag_tensor *j = dense_jacobian(user, AG_WRT(0), in);
    ag_tensor *curvature = ag_mul(ag_exp(ag_eval(user, in)), in.at[1]);
    return ag_matmul(ag_mul(curvature, ag_matmul(j, in.at[2])), j);
}

static ag_tensor *dense_normal_product(ag_list in, void *user) {
    ag_tensor *j = dense_jacobian(user, AG_WRT(0), in);
    return ag_add(ag_matmul(ag_matmul(j, in.at[2]), j), ag_eval(user, in));
}

static ag_tensor *linearized_normal_product(ag_list in, void *user) {
    ag_tensor *y[1] = {0};
    ag_linear linear = ag_linearize(user, AG_WRT(0), in, AG_OUT(y));
    return ag_add(ag_eval(linear.vjp, AG_LIST(ag_eval(linear.jvp, AG_LIST(in.at[2])))), y[0]);
}

static ag_tensor *diagonal_of(ag_list in, void *user) {
    return dense_diagonal(user, AG_WRT(0), in);
}

static ag_tensor *laplacian_of_each(ag_list in, void *user) {
    ag_tensor *hessians =
        ag_eval(ag_jacobian(ag_jacobian(user, AG_WRT(0), AG_AUTO), AG_WRT(0), AG_AUTO), in);
    return ag_sum(ag_diagonal(hessians), AG_AXES(-1));
}

static ag_tensor *gradient_of_each(ag_list in, void *user) {
    ag_fn *gradient = ag_grad(user, AG_WRT(0));
    tensors each = {.count = (int)ag_size(in.at[1], 0)};
    for (int k = 0; k < each.count; k++)
        each.at[k] = ag_eval(gradient, AG_LIST(in.at[0], ag_at(in.at[1], k)));
    return ag_stack(list_of(&each), 0);
}

static ag_tensor *random_vector(uint64_t seed, int64_t n) {
    return random_tensor(&(rng){seed}, ctx, AG_F64, AG_SHAPE(n), -1, 1);
}

Test(solver_products, they_nest_in_every_transform) {
    ag_tensor *in[] = {random_vector(1, 6), random_vector(2, 6), random_vector(3, 6)};
    ag_fn *f = ag_function(ctx, residuals, NULL), *sum = ag_function(ctx, total, NULL);
    const struct {
        ag_fn *f, *reference;
        int inputs;
    } pairs[] = {{ag_gauss_newton_with(f, ag_function(ctx, weighted_loss, NULL), AG_WRT(0)),
                  ag_function(ctx, dense_gauss_newton, f), 3},
                 {ag_function(ctx, linearized_normal_product, f),
                  ag_function(ctx, dense_normal_product, f), 3},
                 {ag_hessian_diagonal(sum, AG_WRT(0)), ag_function(ctx, diagonal_of, sum), 2},
                 {ag_laplacian(f, AG_WRT(0)), ag_function(ctx, laplacian_of_each, f), 2},
                 {ag_per_example_grad(sum, AG_WRT(0)), ag_function(ctx, gradient_of_each, sum), 2}};
    for (int k = 0; k < 5; k++) {
        ag_ints wrt = {(int64_t[]){0, 1, 2}, pairs[k].inputs};
        phrase why = any_nesting_difference(pairs[k].f, pairs[k].reference,
                                            (ag_list){in, wrt.count}, wrt, 2, 1e-11);
        cr_expect(!why.text[0], "pair %d: %s", k, why.text);
    }
}

Test(solver_products, a_linearization_runs_the_function_once_and_keeps_its_point) {
    double point[] = {0.5, 1, -1};
    int runs = 0;
    ag_fn *f = ag_function(ctx, residuals, &runs);
    ag_tensor *x = ag_wrap(ctx, AG_F64, AG_SHAPE(3), point), *data = REALS(1, 2, 3),
              *v = REALS(3, 1, 2);
    ag_tensor *j = dense_jacobian(f, AG_WRT(0), AG_LIST(x, data)), *y[] = {AG_SKIP};
    runs = 0;
    ag_linear linear = ag_linearize(f, AG_WRT(0), AG_LIST(x, data), AG_OUT(y));
    ag_fn *compiled = ag_compile(linear.jvp);
    point[0] = 7;
    EXPECT_SAME(ag_eval(compiled, AG_LIST(v)), ag_matmul(j, v));
    EXPECT_SAME(ag_eval(linear.vjp, AG_LIST(v)), ag_matmul(v, j));
    cr_expect_eq(runs, 1);

    ag_ctx *other = ag_ctx_new(NULL);
    EXPECT_SAME(ag_share(ctx, ag_eval(linear.jvp, AG_LIST(ag_share(other, v)))), ag_matmul(j, v));
    ag_ctx_free(other);

    EXPECT_ERROR(ag_eval(linear.jvp, AG_LIST(v, v)), AG_ERROR_ARGUMENT, "1 tangents, not 2");
    EXPECT_ERROR(ag_eval(linear.vjp, AG_LIST(REALS(1))), AG_ERROR_SHAPE,
                 "cotangent 0 must be f64[3]");
    ag_write(data, v);
    EXPECT_ERROR(ag_eval(linear.vjp, AG_LIST(v)), AG_ERROR_STATE, "overwritten");
    EXPECT_ERROR(ag_eval(compiled, AG_LIST(v)), AG_ERROR_STATE, "overwritten");
}

static ag_tensor *doubled_direction(ag_list in, void *user) {
    (void)user;
    return ag_mul(in.at[3], 2);
}

Test(solver_products, a_linearization_follows_custom_rules) {
    ag_fn *rule = ag_function(ctx, doubled_direction, NULL),
          *body = ag_function(ctx, residuals, NULL);
    ag_list in = AG_LIST(REALS(1, 2), REALS(3, 4));
    for (int k = 0; k < 2; k++) {
        ag_tensor *y[1] = {0};
        ag_fn *f =
            ag_custom(body, AG_WRT(0), (ag_rules){.jvp = k ? NULL : rule, .vjp = k ? rule : NULL});
        ag_linear linear = ag_linearize(f, AG_WRT(0), in, AG_OUT(y));
        EXPECT_SAME(y[0], ag_eval(body, in));
        EXPECT_SAME(ag_eval(linear.jvp, AG_LIST(REALS(5, 6))), REALS(10, 12));
        EXPECT_SAME(ag_eval(linear.vjp, AG_LIST(REALS(5, 6))), REALS(10, 12));
    }
}

Test(solver_products, a_sparse_hessians_diagonal_takes_few_products) {
    int runs = 0;
    ag_tensor *x = random_vector(4, 50000), *data = random_vector(5, 50000);
    ag_fn *f = ag_function(ctx, total, &runs);
    ag_tensor *diagonal = ag_eval(ag_hessian_diagonal(f, AG_WRT(0)), AG_LIST(x, data));
    ag_tensor *trace = ag_eval(ag_laplacian(f, AG_WRT(0)), AG_LIST(x, data));
    cr_expect_eq(runs, 4, "each needs one run for its structure, and one for all its products");
    EXPECT_CLOSE(trace, ag_sum(diagonal, AG_ALL_AXES), 1e-10, 0, "the trace");
}

static ag_tensor *branches_in_c(ag_list in, void *user) {
    return ag_item(ag_at(in.at[0], 0)) > 5 ? ag_at(in.at[0], 0) : total(in, user);
}

Test(solver_products, a_diagonal_needs_no_pattern) {
    ag_list in = AG_LIST(random_vector(6, 40), random_vector(7, 40));
    ag_fn *f = ag_function(ctx, branches_in_c, NULL);
    ag_tensor *expected = dense_diagonal(f, AG_WRT(0), in);
    EXPECT_NO_DIFFERENCE(
        matrix_difference(ag_eval(ag_hessian_diagonal(f, AG_WRT(0)), in), expected));
    EXPECT_NO_DIFFERENCE(
        matrix_difference(ag_eval(ag_laplacian(f, AG_WRT(0)), in), ag_sum(expected, AG_ALL_AXES)));
    f = ag_function(ctx, total, NULL);
    ag_tensor *empty = random_vector(8, 0);
    EXPECT_SAME(ag_eval(ag_hessian_diagonal(f, AG_WRT(0)), AG_LIST(empty, empty)), empty);
    EXPECT_SAME(ag_eval(ag_laplacian(f, AG_WRT(0)), AG_LIST(empty, empty)), SCALAR(0));
}

Test(solver_products, refusals) {
    ag_tensor *x = random_vector(9, 6), *y[2] = {0};
    ag_fn *f = ag_function(ctx, residuals, NULL), *sum = ag_function(ctx, total, NULL);
    EXPECT_ERROR(ag_eval(ag_gauss_newton(f, AG_WRT(0)), AG_LIST(x)), AG_ERROR_ARGUMENT,
                 "at least 2");
    EXPECT_ERROR(ag_eval(ag_gauss_newton(f, AG_WRT(0)), AG_LIST(x, x, REALS(1))), AG_ERROR_SHAPE,
                 "tangent");
    EXPECT_ERROR(ag_gauss_newton_with(f, NULL, AG_WRT(0)), AG_ERROR_ARGUMENT, "loss is NULL");
    EXPECT_ERROR(ag_eval(ag_gauss_newton_with(f, f, AG_WRT(0)), AG_LIST(x, x, x)), AG_ERROR_SHAPE,
                 "scalar");
    EXPECT_ERROR(ag_linearize(f, AG_WRT(0), AG_LIST(x, x), AG_OUT(y)), AG_ERROR_ARGUMENT,
                 "2 slots");
    EXPECT_ERROR(ag_linearize(f, AG_WRT(2), AG_LIST(x, x), ((ag_slots){y, 1})), AG_ERROR_ARGUMENT,
                 "input 2");
    EXPECT_ERROR(ag_linearize(f, AG_WRT(0), AG_LIST(INTEGERS(1), x), ((ag_slots){y, 1})),
                 AG_ERROR_TYPE, "floating");
    EXPECT_ERROR(ag_linearize(NULL, AG_WRT(0), AG_LIST(x), AG_OUT(y)), AG_ERROR_ARGUMENT, "NULL");
    EXPECT_ERROR(ag_eval(ag_hessian_diagonal(f, AG_WRT(0)), AG_LIST(x, x)), AG_ERROR_SHAPE,
                 "scalar");
    EXPECT_ERROR(ag_eval(ag_laplacian(f, AG_WRT(0)), AG_LIST(ag_cast(x, AG_C128), x)),
                 AG_ERROR_TYPE, "f32 or f64");
    EXPECT_ERROR(ag_eval(ag_laplacian(f, AG_WRT(0)), AG_LIST(x, REALS(1, 2))), AG_ERROR_SHAPE,
                 "broadcast");
    EXPECT_ERROR(ag_eval(ag_per_example_grad(sum, AG_WRT(0, 1)), AG_LIST(x, x)), AG_ERROR_ARGUMENT,
                 "no input is mapped");
}
