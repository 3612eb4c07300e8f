/* Implicit functions, against the derivatives of an unrolled iteration or of a closed form. */
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/nestings.h"
#include "support/random.h"

#include <math.h>

SUITE_WITH_CONTEXT(implicit);

/* (x, w, b) -> tanh(w x + b), a contraction for a small w. x is a matrix. */
BODY(squash, ag_tanh(ag_add(ag_matmul(in.at[1], in.at[0]), in.at[2])))
/* Zero where `squash` is fixed, with rows that are scaled by the solution. */
BODY(imbalance, ag_mul(ag_exp(in.at[0]), ag_sub(in.at[0], squash(in, user))))

static ag_tensor *unrolled(ag_list in, void *user) {
    ag_tensor *x = in.at[0];
    for (int k = 0; k < 45; k++) x = squash(AG_LIST(x, in.at[1], in.at[2]), user);
    return x;
}

/* It reads values and overwrites its guess, so it could be neither recorded nor mapped. */
static ag_tensor *until_settled(ag_list in, void *user) {
    ag_tensor *x = in.at[0];
    for (int k = 0; k < 100; k++) {
        ag_tensor *next = squash(in, user);
        if (ag_allclose(next, x, 0, 0) || ag_write(x, next)) break;
    }
    return x;
}

static ag_list problem(rng *r, ag_dtype dtype, int64_t n, ag_tensor **in) {
    double size = 0.4 / sqrt((double)n);
    in[0] = ag_zeros(ctx, dtype, AG_SHAPE(n, 2));
    in[1] = random_strides(r, random_tensor(r, ctx, dtype, AG_SHAPE(n, n), -size, size));
    in[2] = random_tensor(r, ctx, dtype, AG_SHAPE(n, 1), -1, 1);
    return (ag_list){in, 3};
}

Test(implicit, both_methods_give_every_nesting) {
    rng r = {1};
    ag_tensor *in[3];
    for (ag_solve_method method = AG_SOLVE_DENSE; method <= AG_SOLVE_MATRIX_FREE; method++) {
        ag_implicit_options options = {.method = method};
        EXPECT_NO_DIFFERENCE(
            any_nesting_difference(ag_root(FN(imbalance), FN(until_settled), options), FN(unrolled),
                                   problem(&r, AG_F64, 3, in), AG_WRT(1, 2), 3, 1e-9));
        EXPECT_NO_DIFFERENCE(
            any_nesting_difference(ag_fixed_point(FN(squash), ag_compile(FN(unrolled)), options),
                                   FN(unrolled), problem(&r, AG_F32, 2, in), AG_WRT(2), 2, 1e-4));
    }
}

Test(implicit, random_sizes_with_and_without_restarts) {
    rng r = {2};
    ag_tensor *in[3];
    for (int round = 0; round < 12; round++) {
        ag_implicit_options options = {.method = round % 2 ? AG_SOLVE_MATRIX_FREE : AG_SOLVE_AUTO,
                                       .restart = round % 3};
        EXPECT_NO_DIFFERENCE(
            nesting_difference(ag_fixed_point(FN(squash), FN(until_settled), options), FN(unrolled),
                               problem(&r, AG_F64, random_int(&r, 1, 200), in), AG_WRT(1, 2),
                               round % 4 < 2 ? "rf" : "rfc", 1e-9));
    }
}

BODY(in_units, ag_mul(user, imbalance(in, user)))

Test(implicit, equations_in_very_different_units) {
    rng r = {4};
    ag_tensor *in[3];
    for (int round = 0; round < 6; round++) {
        int64_t n = round < 2 ? 5 : 150;
        ag_tensor *units =
            ag_exp10(ag_round(random_tensor(&r, ctx, AG_F64, AG_SHAPE(n, 1), -8, 8)));
        if (round % 2) units = ag_where(ag_gt(units, 1), 1e8, 1e-8);
        ag_fn *f =
            ag_root(ag_function(ctx, in_units, units), FN(until_settled), (ag_implicit_options){0});
        ag_list x = problem(&r, AG_F64, n, in);
        EXPECT_NO_DIFFERENCE(nesting_difference(f, FN(unrolled), x, AG_WRT(2), "f", 1e-6));
        EXPECT_NO_DIFFERENCE(nesting_difference(f, FN(unrolled), x, AG_WRT(2), "r", 1e-6));
    }
}

BODY(square_minus, ag_sub(ag_square(in.at[0]), in.at[1]))
BODY(square_root, ag_sqrt(in.at[1]))

static ag_fn *root_by(ag_solve_method method) {
    return ag_root(FN(square_minus), FN(square_root),
                   (ag_implicit_options){"side", .method = method});
}

Test(implicit, the_guess_has_no_derivative_and_cotangents_have_any_size) {
    ag_tensor *guess = REALS(1, 1), *area = REALS(4, 16), *none = ag_narrow(area, 0, 0, 0);
    for (ag_solve_method method = AG_SOLVE_DENSE; method <= AG_SOLVE_MATRIX_FREE; method++) {
        ag_fn *f = root_by(method);
        EXPECT_SAME(ag_eval(ag_jvp(f, AG_WRT(0)), AG_LIST(guess, area, guess)), REALS(0, 0));
        EXPECT_SAME(ag_eval(ag_vjp(f, AG_WRT(0)), AG_LIST(guess, area, guess)), REALS(0, 0));
        EXPECT_SAME(ag_eval(ag_vjp(f, AG_WRT(1)), AG_LIST(none, none, none)), none);
        const double sizes[] = {0, 1e-300, 1e300, NAN};
        for (int k = 0; k < 4; k++)
            EXPECT_SAME(
                ag_eval(ag_vjp(f, AG_WRT(1)), AG_LIST(guess, area, ag_mul(guess, sizes[k]))),
                ag_mul(REALS(0.25, 0.125), sizes[k]));
    }
}

Test(implicit, a_solve_that_does_not_converge_is_no_gradient) {
    rng r = {3};
    ag_tensor *ones = REALS(1, 1), *in[4];
    ag_list singular = AG_LIST(ones, REALS(0, 4), ones);
    ag_implicit_options few_products = {.method = AG_SOLVE_MATRIX_FREE, .max_products = 3};
    ag_fn *slow = ag_fixed_point(FN(squash), FN(until_settled), few_products);
    in[3] = ag_ones_like(problem(&r, AG_F64, 20, in).at[0]);
    for (int k = 0; k < 4; k++) {
        ag_fn *f = (k % 2 ? ag_jvp : ag_vjp)(root_by(AG_SOLVE_MATRIX_FREE), AG_WRT(1));
        EXPECT_ERROR(ag_eval(k < 2 ? f : ag_compile(f), singular), AG_ERROR_DERIVATIVE,
                     "ag_root: \"side\": the linear solve did not converge");
        EXPECT_ERROR(ag_eval(k % 2 ? ag_vjp(slow, AG_WRT(2)) : ag_compile(ag_vjp(slow, AG_WRT(2))),
                             (ag_list){in, 4}),
                     AG_ERROR_DERIVATIVE,
                     "ag_fixed_point: the linear solve did not converge: after 3 products");
    }
    ag_tensor *dense = ag_eval(ag_vjp(root_by(AG_SOLVE_DENSE), AG_WRT(1)), singular);
    cr_expect_not(isfinite(ag_item(ag_at(dense, 0))));
}

BODY(giving_up, ag_fail(ctx, "no bracket"))
BODY(one_number, ag_sum(in.at[0], AG_ALL_AXES))
BODY(minus_captured, ag_sub(in.at[0], user))
BODY(captured, user)

/* `user` says whether the solver captures the input, or else the equation. */
static ag_tensor *capturing(ag_list in, void *user) {
    ag_fn *equation = user ? FN(square_minus) : ag_function(ctx, minus_captured, in.at[0]);
    ag_fn *solver = user ? ag_function(ctx, captured, in.at[0]) : FN(square_root);
    return ag_eval(ag_root(equation, solver, (ag_implicit_options){0}),
                   AG_LIST(SCALAR(1), SCALAR(4)));
}

Test(implicit, faulty_functions) {
    ag_implicit_options usual = {0};
    ag_list in = AG_LIST(REALS(1, 1), REALS(4, 9));
    const struct {
        ag_fn *f;
        ag_code code;
        const char *words;
    } cases[] = {{ag_root(FN(square_minus), FN(giving_up), usual), AG_ERROR_EXTERNAL,
                  "no bracket (in the solver of \"root\")"},
                 {ag_root(FN(square_minus), FN(one_number), usual), AG_ERROR_SHAPE,
                  "the solver gives f64[], but the guess is f64[2]"},
                 {ag_fixed_point(FN(one_number), FN(square_root), usual), AG_ERROR_SHAPE,
                  "the equation gives f64[]"},
                 {ag_vmap(ag_function(ctx, capturing, NULL), AG_INTS(0, 0)), AG_ERROR_STATE,
                  "captures a tracked tensor"}};
    for (int k = 0; k < 4; k++) {
        EXPECT_ERROR(ag_eval(cases[k].f, in), cases[k].code, cases[k].words);
        EXPECT_ERROR(ag_eval(ag_compile(cases[k].f), in), cases[k].code, cases[k].words);
    }
    for (int solver = 0; solver < 2; solver++) {
        ag_fn *f = ag_grad(ag_function(ctx, capturing, solver ? ctx : NULL), AG_WRT(0));
        EXPECT_ERROR(ag_eval(f, AG_LIST(SCALAR(2))), AG_ERROR_STATE, "captures a tracked tensor");
    }
}

/* It is zero in its first run, and a single number in any later one. */
static ag_tensor *shrinking(ag_list in, void *runs) {
    ag_tensor *zero = ag_sub(in.at[0], in.at[0]);
    return ++*(int *)runs == 1 ? zero : ag_cast(ag_sum(zero, AG_ALL_AXES), AG_C128);
}
BODY(the_guess, in.at[0])

Test(implicit, an_equation_must_keep_its_type) {
    int runs = 0;
    ag_fn *root =
        ag_root(ag_function(ctx, shrinking, &runs), FN(the_guess), (ag_implicit_options){0});
    EXPECT_ERROR(ag_eval(root, AG_LIST(REALS(1, 2, 3))), AG_ERROR_TYPE,
                 "a later run of the equation gives c128[], but the guess is f64[3]");
}

Test(implicit, bad_arguments) {
    ag_fn *f = FN(square_minus), *solver = FN(square_root);
    EXPECT_ERROR(ag_root(f, NULL, (ag_implicit_options){0}), AG_ERROR_ARGUMENT, "solver is NULL");
    EXPECT_ERROR(ag_root(ag_jvp(f, AG_WRT(0)), solver, (ag_implicit_options){0}), AG_ERROR_ARGUMENT,
                 "one result each, not 2 and 1");
    EXPECT_ERROR(ag_fixed_point(f, solver, (ag_implicit_options){.tolerance = 1}),
                 AG_ERROR_ARGUMENT, "the tolerance in [0, 1)");
    EXPECT_ERROR(ag_root(f, solver, (ag_implicit_options){.max_residual = NAN}), AG_ERROR_ARGUMENT,
                 "`max_residual` must be 0 or more");
    EXPECT_ERROR(ag_root(f, solver, (ag_implicit_options){.linear_solver = ag_jvp(f, AG_WRT(0))}),
                 AG_ERROR_ARGUMENT, "a linear solver needs one result");
    EXPECT_ERROR(ag_eval(root_by(AG_SOLVE_AUTO), AG_EMPTY), AG_ERROR_ARGUMENT, "must be a guess");
    EXPECT_ERROR(ag_eval(root_by(AG_SOLVE_AUTO), AG_LIST(INTEGERS(1), REALS(1))), AG_ERROR_TYPE,
                 "f32 or f64");
}
