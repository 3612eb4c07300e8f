/* What keeps an implicit function from a wrong number: the residual test of the solver's answer,
 * and a linear solve that is accurate in each entry, by the library's methods or the user's. */
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/nestings.h"
#include "support/random.h"

#include <math.h>

SUITE_WITH_CONTEXT(implicit_accuracy);

#define USUAL ((ag_implicit_options){0})
#define REFUSED "the solver's answer does not solve the equation"

/* A solver that gives the tensor `user`, whatever it is asked. */
BODY(given, user)
BODY(square_minus, ag_sub(ag_square(in.at[0]), in.at[1]))
BODY(tiny_square_minus, ag_mul(1e-30, square_minus(in, user)))
BODY(square_root, ag_sqrt(in.at[1]))
BODY(exp_minus, ag_sub(ag_sub(ag_exp(in.at[0]), 1), in.at[1]))
BODY(slow_decay, ag_sub(in.at[1], ag_mul(0.001, in.at[0])))

static ag_fn *answering(ag_fn *equation, ag_tensor *answer, ag_implicit_options options) {
    return ag_root(equation, ag_function(ctx, given, answer), options);
}

Test(implicit_accuracy, the_residual_test_does_not_depend_on_units) {
    const struct {
        ag_fn *equation;
        double guess, parameter, answer;
        bool accepted;
    } cases[] = {
        {FN(square_minus), 1, 4, 2 + 1e-6, true},   {FN(square_minus), 1, 4, 2.01, false},
        {FN(tiny_square_minus), 1, 4, 2.01, false}, {FN(square_minus), 1, 4e20, 2e10 + 1, true},
        {FN(square_minus), 1, 4e-30, 2e-15, true},  {FN(square_minus), 1, 4e-30, 1e-9, false},
        {FN(square_minus), 1, 4, 0, false},         {FN(square_minus), 1, 0, 0, true},
        {FN(square_minus), 1, NAN, 1, false},       {FN(square_minus), 1, -1, NAN, true},
        {FN(slow_decay), 0, 1, 990, false},         {FN(slow_decay), 0, 1e-12, 95e-12, false},
        {FN(exp_minus), 0, 0, 5e-13, true},         {FN(exp_minus), 1, 0, 1e-8, true},
        {FN(exp_minus), 0, 1e-13, 1e-13, true},     {FN(exp_minus), 1, 0, 1e-3, false}};
    for (size_t k = 0; k < 2 * sizeof cases / sizeof *cases; k++) {
        ag_fn *f = answering(cases[k / 2].equation, SCALAR(cases[k / 2].answer), USUAL);
        ag_eval(k % 2 ? ag_compile(f) : f,
                AG_LIST(SCALAR(cases[k / 2].guess), SCALAR(cases[k / 2].parameter)));
        cr_expect_eq(ag_status(ctx), cases[k / 2].accepted ? AG_OK : AG_ERROR_EXTERNAL,
                     "case %zu: %s", k / 2, ag_message(ctx));
        ag_clear_error(ctx);
    }
}

Test(implicit_accuracy, one_unsolved_element_or_lane_is_refused_as_the_option_says) {
    ag_tensor *answer = REALS(1e3, 1.01e-6, 2);
    ag_list in = AG_LIST(REALS(1, 1, 1), REALS(1e6, 1e-12, 4));
    EXPECT_ERROR(ag_eval(answering(FN(square_minus), answer, USUAL), in), AG_ERROR_EXTERNAL,
                 REFUSED ": element 1 is off by 2e-14");
    ag_fn *lanes = ag_vmap(answering(FN(square_minus), SCALAR(2), USUAL), AG_INTS(0, 0));
    EXPECT_ERROR(ag_eval(ag_compile(lanes), AG_LIST(REALS(1, 1), REALS(4, 5))), AG_ERROR_EXTERNAL,
                 REFUSED);
    ag_implicit_options lax = {.max_residual = 0.02}, strict = {.max_residual = 1e-9};
    EXPECT_SAME(ag_eval(answering(FN(square_minus), answer, lax), in), answer);
    EXPECT_ERROR(ag_eval(answering(FN(square_minus), REALS(1e3, 1e-6, 2 + 1e-7), strict), in),
                 AG_ERROR_EXTERNAL, "`max_residual` allows 1.0e-09");
}

/* (a x - the neighbours of x) / h^2, along each axis of a grid. */
typedef struct {
    double centre, drift;
    bool periodic;
} stencil;

static ag_tensor *neighbour(const stencil *s, ag_tensor *x, int axis, int side) {
    if (s->periodic) return ag_roll(x, side, axis);
    return ag_narrow(ag_pad(x, axis, 1, 1), axis, 1 - side, ag_size(x, axis));
}

static ag_tensor *applied(const stencil *s, ag_tensor *x) {
    ag_tensor *sum = ag_mul(s->centre, x);
    for (int axis = 0; axis < ag_rank(x); axis++)
        for (int side = -1; side <= 1; side += 2)
            sum = ag_sub(sum, ag_mul(1 + side * s->drift, neighbour(s, x, axis, side)));
    return ag_mul(sum, 65536);
}

BODY(on_grid, ag_sub(applied(user, in.at[0]), in.at[1]))

static ag_fn *grid_root(const stencil *s, ag_tensor *answer, ag_implicit_options options) {
    return answering(ag_function(ctx, on_grid, (void *)s), answer, options);
}

Test(implicit_accuracy, a_half_solved_poisson_equation_is_refused) {
    const stencil poisson = {.centre = 2};
    ag_tensor *x = ag_sin(ag_linspace(ctx, AG_F64, M_PI / 501, 500 * M_PI / 501, 500));
    ag_list in = AG_LIST(ag_zeros_like(x), applied(&poisson, x));
    EXPECT_ERROR(ag_eval(grid_root(&poisson, ag_mul(x, 0.99), USUAL), in), AG_ERROR_EXTERNAL,
                 REFUSED);
    EXPECT_SAME(ag_eval(grid_root(&poisson, x, USUAL), in), x);
}

/* The solution of a linear equation for the right side b, as its derivative in either mode. */
static ag_tensor *linear_solution(const stencil *s, ag_tensor *b, bool reverse,
                                  ag_implicit_options options) {
    ag_tensor *zeros = ag_zeros_like(b), *out[2] = {0};
    ag_fn *f = (reverse ? ag_vjp : ag_jvp)(grid_root(s, zeros, options), AG_WRT(1));
    ag_call(reverse ? ag_compile(f) : f, AG_LIST(zeros, zeros, b), AG_OUT(out));
    return out[1];
}

Test(implicit_accuracy, the_default_solves_discretised_equations) {
    const struct {
        stencil s;
        ag_ints shape;
        ag_dtype dtype;
        double error;
    } cases[] = {{{2, 0, false}, AG_SHAPE(500), AG_F64, 1e-9},
                 {{2, 0, false}, AG_SHAPE(500), AG_F32, 1e-2},
                 {{2, 0, false}, AG_SHAPE(50000), AG_F64, 1e-6},
                 {{2, 0.5, false}, AG_SHAPE(2000), AG_F64, 1e-9},
                 {{1.5, 0, false}, AG_SHAPE(700), AG_F64, 1e-8},
                 {{2.0001, 0, true}, AG_SHAPE(500), AG_F64, 1e-8},
                 {{3.7, 0, false}, AG_SHAPE(40, 40), AG_F64, 1e-7},
                 {{4, 0, false}, AG_SHAPE(50, 50), AG_F64, 1e-7},
                 {{4, 0, false}, AG_SHAPE(30, 30), AG_F32, 1e-3},
                 {{2.5, 0, true}, AG_SHAPE(20000), AG_F32, 1e-3}};
    rng r = {1};
    for (size_t k = 0; k < 2 * sizeof cases / sizeof *cases; k++) {
        stencil s = cases[k / 2].s, transposed = s;
        transposed.drift = -s.drift;
        ag_tensor *u = random_tensor(&r, ctx, cases[k / 2].dtype, cases[k / 2].shape, 1, 2);
        ag_tensor *b = applied(k % 2 ? &transposed : &s, u);
        EXPECT_CLOSE(linear_solution(&s, b, k % 2, USUAL), u, cases[k / 2].error, 0, "case %zu", k);
        ag_clear_error(ctx);
    }
}

Test(implicit_accuracy, a_smooth_load_on_a_poisson_equation) {
    for (int k = 0; k < 4; k++) {
        int64_t n = k < 2 ? 500 : 3000;
        ag_tensor *i = ag_linspace(ctx, k % 2 ? AG_F32 : AG_F64, 1, (double)n, n);
        ag_tensor *u = ag_div(ag_mul(i, ag_sub((double)n + 1, i)), 2 * 65536);
        EXPECT_CLOSE(linear_solution(&(stencil){.centre = 2}, ag_ones_like(u), true, USUAL), u,
                     k % 2 ? 1e-5 : 1e-9, 0, "case %d", k);
    }
}

/* With a centre of 2.5, the response halves from each point to the next. */
Test(implicit_accuracy, the_response_to_a_point_source_is_right_far_into_its_tail) {
    ag_tensor *distance = ag_abs(ag_linspace(ctx, AG_F64, -2500, 2500, 5001));
    ag_tensor *source = ag_mul(ag_cast(ag_eq(distance, 0), AG_F64), 1.5 * 65536);
    for (int periodic = 0; periodic < 2; periodic++)
        EXPECT_CLOSE(linear_solution(&(stencil){2.5, 0, periodic}, source, true, USUAL),
                     ag_exp2(ag_neg(distance)), 1e-7, 1e-28, "periodic: %d", periodic);
}

Test(implicit_accuracy, a_matrix_that_is_singular_but_for_rounding_gives_no_number) {
    const stencil floating = {2, 0.1, true};
    rng r = {2};
    EXPECT_ERROR(linear_solution(&floating, random_tensor(&r, ctx, AG_F64, AG_SHAPE(300), 0, 1),
                                 true, USUAL),
                 AG_ERROR_DERIVATIVE, "the linear solve did not converge");
    for (int n = 3; n < 200; n += 13) {
        ag_tensor *b = random_tensor(&r, ctx, AG_F64, AG_SHAPE(n), 0, 1);
        cr_expect_not(isfinite(ag_item(ag_at(linear_solution(&floating, b, true, USUAL), 0))),
                      "%d unknowns", n);
    }
}

Test(implicit_accuracy, badly_scaled_unknowns_are_right_in_each_entry) {
    for (int k = 0; k < 12; k++) {
        int64_t n = k % 3 == 0 ? 256 : k % 3 == 1 ? 257 : 5000;
        ag_implicit_options options = {.method = k % 2 ? AG_SOLVE_MATRIX_FREE : AG_SOLVE_AUTO};
        ag_tensor *p = ag_exp10(ag_linspace(ctx, AG_F64, k < 6 ? -14 : -80, 0, n));
        ag_fn *f = ag_vjp(ag_root(FN(square_minus), FN(square_root), options), AG_WRT(1));
        ag_tensor *out[2] = {0};
        ag_call(f, AG_LIST(p, p, ag_rsqrt(p)), AG_OUT(out));
        EXPECT_CLOSE(out[1], ag_div(0.5, p), 1e-9, 0, "case %d", k);
        ag_clear_error(ctx);
    }
}

/* (x, a, b) -> a exp(x) - b, whose Jacobian is not symmetric and depends on x. */
BODY(mixed, ag_sub(ag_matmul(in.at[1], ag_exp(in.at[0])), in.at[2]))
BODY(unmixed, ag_log(ag_solve(in.at[1], in.at[2])))

typedef struct {
    bool transposed;
    double factor; /* 1 for an exact answer */
    int calls;
} linear_solver;

static ag_tensor *solve_mixed(ag_list in, void *user) {
    linear_solver *self = user;
    self->calls++;
    cr_expect(in.count == 4 && !ag_is_tracked(in.at[0]));
    ag_tensor *jacobian = ag_mul(in.at[2], ag_transpose(ag_exp(in.at[1]), 0, 1));
    return ag_mul(self->factor,
                  ag_solve(self->transposed ? ag_transpose(jacobian, 0, 1) : jacobian, in.at[0]));
}

static ag_fn *mixed_root(linear_solver *forward, linear_solver *reverse) {
    return ag_root(
        FN(mixed), FN(unmixed),
        (ag_implicit_options){.linear_solver = ag_function(ctx, solve_mixed, forward),
                              .transposed_solver = ag_function(ctx, solve_mixed, reverse)});
}

static ag_list mixed_inputs(ag_tensor **in) {
    in[0] = ag_zeros(ctx, AG_F64, AG_SHAPE(2, 1));
    in[1] = ag_reshape(REALS(2, 1, -0.5, 3), AG_SHAPE(2, 2));
    in[2] = in[3] = ag_reshape(REALS(7, 5), AG_SHAPE(2, 1));
    return (ag_list){in, 3};
}

Test(implicit_accuracy, linear_solvers_of_the_user_serve_every_nesting) {
    linear_solver forward = {false, 1, 0}, reverse = {true, 1, 0};
    ag_tensor *in[4];
    ag_fn *f = mixed_root(&forward, &reverse);
    mixed_inputs(in);
    ag_eval(ag_vjp(f, AG_WRT(2)), (ag_list){in, 4});
    cr_expect(forward.calls == 0 && reverse.calls == 1);
    EXPECT_NO_DIFFERENCE(
        any_nesting_difference(f, FN(unmixed), mixed_inputs(in), AG_WRT(1, 2), 3, 1e-9));
    cr_expect_gt(forward.calls, 0);
}

Test(implicit_accuracy, a_rough_linear_solver_is_refined_and_a_wrong_one_refused) {
    linear_solver rough = {true, 1.05, 0}, wrong = {true, -1, 0};
    ag_tensor *in[4];
    EXPECT_NO_DIFFERENCE(nesting_difference(mixed_root(&wrong, &rough), FN(unmixed),
                                            mixed_inputs(in), AG_WRT(2), "r", 1e-9));
    EXPECT_ERROR(ag_eval(ag_vjp(mixed_root(&rough, &wrong), AG_WRT(2)), (ag_list){in, 4}),
                 AG_ERROR_DERIVATIVE, "the given linear solver may solve another system");
    ag_implicit_options misshapen = {.transposed_solver = ag_function(ctx, given, SCALAR(1))};
    EXPECT_ERROR(
        ag_eval(ag_vjp(ag_root(FN(mixed), FN(unmixed), misshapen), AG_WRT(2)), (ag_list){in, 4}),
        AG_ERROR_SHAPE, "the linear solver gives f64[]");
}
