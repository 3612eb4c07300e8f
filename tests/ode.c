/* ag_ode against solutions in closed form, under every transform, and how it fails. */
#include "support/bodies.h"
#include "support/dense.h"
#include "support/fixture.h"
#include "support/nestings.h"

#include <ambigrad/scalar.h>

#include <math.h>

SUITE_WITH_CONTEXT(ode);

/* The inputs of a rate, and of a solve. */
#define Y in.at[0]
#define T in.at[1]
#define P in.at[2]
#define SOLVER(rate, ...) ag_ode(FN(rate), (ag_ode_options){__VA_ARGS__})

/* Each element less the first, as a column. */
static ag_tensor *since_start(ag_tensor *x) { return ag_unsqueeze(ag_sub(x, ag_at(x, 0)), 1); }

/* y' = p cos(t) y (1 - y), whose logit grows by p (sin t - sin t0). */
BODY(logistic, ag_mul(ag_mul(P, ag_cos(T)), ag_mul(Y, ag_sub(1, Y))))
BODY(logistic_solution,
     ag_sigmoid(ag_add(ag_log(ag_div(Y, ag_sub(1, Y))), ag_mul(P, since_start(ag_sin(T))))))

/* Three states and parameters have their gradient from sensitivities, and nine from the adjoint. */
static const int64_t sizes[] = {3, 9};

static tensors logistic_inputs(int64_t n) {
    return joined(AG_LIST(ag_linspace(ctx, AG_F64, 0.2, 0.7, n), REALS(0.3, 1, 2.5),
                          ag_linspace(ctx, AG_F64, 1.5, -0.5, n)),
                  AG_EMPTY);
}

/* The tolerance is for each step, and errors add up over a way of 46. */
Test(ode, is_accurate_to_its_tolerance_at_times_in_any_order) {
    ag_tensor *times = REALS(1, 1, 1 + 0x1p-52, 4, 4, 4.001, 20, -3, 1);
    ag_list in = AG_LIST(REALS(0.2, 0.7), times, REALS(2, -1));
    ag_tensor *expected = logistic_solution(in, NULL);
    for (int digits = 4; digits <= 12; digits += 4) {
        double tolerance = pow(10, -digits);
        ag_fn *f = SOLVER(logistic, .rtol = tolerance, .atol = tolerance);
        EXPECT_CLOSE(ag_eval(f, in), expected, 0, 100 * tolerance, "%d digits", digits);
        EXPECT_CLOSE(ag_eval(ag_compile(f), in), expected, 0, 100 * tolerance, "%d, planned",
                     digits);
    }
    EXPECT_SAME(ag_eval(SOLVER(logistic, 0), AG_LIST(REALS(0.2), INTEGERS(3), SCALAR(1))),
                MATRIX(1, 0.2));
}

static void expect_right_under(const char *const *nestings, int count) {
    for (int s = 0; s < 2; s++)
        for (int k = 0; k < count; k++) {
            tensors in = logistic_inputs(sizes[s]);
            phrase why = nesting_difference(SOLVER(logistic, 0), FN(logistic_solution),
                                            list_of(&in), AG_WRT(0, 1, 2), nestings[k], 1e-6);
            cr_expect_str_empty(why.text, "size %d: %s", (int)sizes[s], why.text);
        }
}

Test(ode, has_first_derivatives_by_the_start_the_times_and_the_parameters) {
    expect_right_under(
        (const char *[]){"m", "f", "r", "fm", "mf", "rm", "mr", "fc", "rc", "mrc", "rmc"}, 11);
}

Test(ode, has_higher_derivatives) {
    expect_right_under((const char *[]){"ff", "fr", "rf", "rr", "rfc", "rrc", "rmr", "rff"}, 8);
}

/* y' = -k (y - c) at y = c, where nothing but the derivatives moves. */
BODY(relaxing, ag_mul(-25, ag_sub(Y, P)))
BODY(relaxing_solution, ag_add(P, ag_mul(ag_sub(Y, P), ag_exp(ag_mul(-25, since_start(T))))))
/* The same with a square, which shows only in second derivatives. */
BODY(squared, ag_sub(ag_mul(ag_square(P), ag_cos(ag_mul(30, T))), ag_mul(0, Y)))
BODY(squared_solution,
     ag_add(Y, ag_mul(ag_square(P), since_start(ag_div(ag_sin(ag_mul(30, T)), 30)))))

Test(ode, controls_the_derivatives_where_the_state_rests) {
    const char *first[] = {"f", "r", "rc", "mr"}, *second[] = {"ff", "rf", "fr", "rr"};
    for (int s = 0; s < 2; s++)
        for (int k = 0; k < 4; k++) {
            ag_tensor *zeros = ag_zeros(ctx, AG_F64, AG_SHAPE(sizes[s]));
            ag_list in = AG_LIST(zeros, REALS(0, 0.1, 2), zeros);
            EXPECT_NO_DIFFERENCE(nesting_difference(SOLVER(relaxing, 0), FN(relaxing_solution), in,
                                                    AG_WRT(0, 2), first[k], 1e-6));
            EXPECT_NO_DIFFERENCE(nesting_difference(SOLVER(squared, 0), FN(squared_solution), in,
                                                    AG_WRT(0, 2), second[k], 1e-5));
        }
}

Test(ode, is_as_accurate_for_tiny_and_huge_seeds) {
    for (int s = 0; s < 2; s++)
        for (int exponent = -30; exponent <= 30; exponent += 30) {
            ag_tensor *zeros = ag_zeros(ctx, AG_F64, AG_SHAPE(2 * sizes[s])),
                      *times = REALS(0, 0.1);
            ag_tensor *seed = ag_add(zeros, pow(10, exponent));
            ag_tensor *expected = ag_mul(seed, -expm1(-2.5));
            ag_tensor *tangent =
                ag_eval(ag_jvp(SOLVER(relaxing, 0), AG_WRT(2)), AG_LIST(zeros, times, zeros, seed));
            EXPECT_CLOSE(ag_at(tangent, 1), expected, 1e-7, 0, "a tangent of 1e%d", exponent);
            EXPECT_CLOSE(ag_eval(ag_vjp(SOLVER(relaxing, 0), AG_WRT(2)),
                                 AG_LIST(zeros, times, zeros, ag_stack(AG_LIST(seed, seed), 0))),
                         expected, 1e-7, 0, "a cotangent of 1e%d", exponent);
        }
}

/* Going back in time from the end, this state would grow by e^250. */
Test(ode, has_a_stable_adjoint_for_a_decaying_state) {
    ag_tensor *y = ag_linspace(ctx, AG_F64, 1, 2, 20);
    EXPECT_NO_DIFFERENCE(nesting_difference(SOLVER(relaxing, 0), FN(relaxing_solution),
                                            AG_LIST(y, REALS(0, 10), ag_cos(y)), AG_WRT(0, 2), "rc",
                                            1e-6));
}

/* (position, velocity, t, frequency) */
static void spring(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] = in.at[1];
    out[1] = ag_mul(ag_neg(ag_square(in.at[3])), in.at[0]);
}

static void spring_solution(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *w = in.at[3], *angle = ag_mul(w, ag_sub(in.at[2], ag_at(in.at[2], 0)));
    ag_tensor *c = ag_cos(angle), *s = ag_sin(angle);
    out[0] = ag_add(ag_mul(in.at[0], c), ag_mul(ag_div(in.at[1], w), s));
    out[1] = ag_sub(ag_mul(in.at[1], c), ag_mul(ag_mul(in.at[0], w), s));
}

BODY(turning, ag_mul(ag_complex(ag_mul(0, P), P), Y))
BODY(turning_solution,
     ag_mul(Y, ag_exp(ag_complex(ag_mul(0, T), ag_mul(P, ag_sub(T, ag_at(T, 0)))))))

Test(ode, takes_several_states_and_every_floating_type) {
    ag_fn *solve = ag_ode(ag_function_n(ctx, spring, 2, NULL), (ag_ode_options){0});
    ag_fn *exact = ag_function_n(ctx, spring_solution, 2, NULL);
    ag_tensor *in[] = {SCALAR(1), SCALAR(-0.5), REALS(0, 1, 3), SCALAR(1.3)}, *single[4];
    for (int k = 0; k < 4; k++) single[k] = ag_cast(in[k], AG_F32);
    ag_list complex = AG_LIST(ag_complex(in[0], in[1]), in[2], in[3]);
    for (int k = 0; k < 3; k++) {
        const char *nesting = (const char *[]){"f", "r", "rfc"}[k];
        ag_ints all = AG_WRT(0, 1, 2, 3);
        EXPECT_NO_DIFFERENCE(
            nesting_difference(solve, exact, (ag_list){in, 4}, all, nesting, 1e-6));
        EXPECT_NO_DIFFERENCE(
            nesting_difference(solve, exact, (ag_list){single, 4}, all, nesting, 5e-4));
        EXPECT_NO_DIFFERENCE(nesting_difference(SOLVER(turning, 0), FN(turning_solution), complex,
                                                AG_WRT(0, 1, 2), nesting, 1e-6));
    }
    /* These times would be equal in f32. */
    ag_tensor *late = ag_eval(solve, AG_LIST(single[0], single[1], ag_add(in[2], 1e9), single[3]));
    EXPECT_CLOSE(late, ag_eval(exact, (ag_list){single, 4}), 0, 1e-4, "times in f64");
    ag_tensor *none = ag_zeros(ctx, AG_F64, AG_SHAPE(0));
    cr_expect_eq(
        ag_count(ag_eval(ag_vjp(SOLVER(relaxing, 0), AG_WRT(0)),
                         AG_LIST(none, in[2], none, ag_zeros(ctx, AG_F64, AG_SHAPE(3, 0))))),
        0);
}

AG_BODY(traced_logistic, for (int i = 0; i < 3; i++) y[i] = ag_mul(ag_mul(x[4 + i], ag_cos(x[3])),
                                                                   ag_mul(x[i], ag_sub(1, x[i])));)

Test(ode, takes_a_rate_in_traced_scalar_code) {
    ag_fn *rate = ag_traced_function(ctx, AG_TRACED(traced_logistic), 7, AG_SHAPE(3), NULL);
    tensors in = logistic_inputs(3);
    for (int k = 0; k < 3; k++)
        EXPECT_NO_DIFFERENCE(nesting_difference(
            ag_ode(rate, (ag_ode_options){0}), FN(logistic_solution), list_of(&in), AG_WRT(0, 1, 2),
            (const char *[]){"r", "mrc", "rfc"}[k], 1e-6));
}

BODY(pulse, ag_mul(ag_ones_like(Y), ag_logical_and(ag_gt(T, 50), ag_lt(T, 50.5))))

Test(ode, finds_a_pulse_with_a_bounded_step) {
    EXPECT_CLOSE(
        ag_eval(ag_compile(SOLVER(pulse, .max_step = 0.25)), AG_LIST(SCALAR(0), REALS(0, 100))),
        REALS(0, 0.5), 0, 1e-5, "the integral");
}

/* Rates that jump. Each solution holds for times on both sides of the jump, or after it. */
#define ELAPSED since_start(T)
#define NOW ag_unsqueeze(T, 1)
#define START ag_at(T, 0)
BODY(timed, ag_where(ag_lt(T, P), ag_mul(P, Y), ag_neg(Y)))
BODY(timed_solution,
     ag_mul(Y, ag_exp(ag_sub(ag_mul(ag_add(P, 1), ag_sub(ag_minimum(NOW, P), START)), ELAPSED))))
/* Growth up to p, and from there a rate of t. */
BODY(capped, ag_where(ag_lt(Y, P), Y, T))
static ag_tensor *capped_solution(ag_list in, void *user) {
    (void)user;
    ag_tensor *then = ag_minimum(NOW, ag_add(START, ag_log(ag_div(P, Y))));
    return ag_add(ag_mul(Y, ag_exp(ag_sub(then, START))),
                  ag_mul(0.5, ag_sub(ag_square(NOW), ag_square(then))));
}
BODY(ramp, ag_relu(ag_sub(T, P)))
BODY(ramp_by_where, ag_where(ag_gt(T, P), ag_sub(T, P), 0))
BODY(ramp_solution, ag_add(Y, ag_mul(0.5, ag_square(ag_relu(ag_sub(NOW, P))))))

static void expect_solution(ag_fn *solve, ag_fn *exact, int64_t n, const char *nesting) {
    ag_list in = AG_LIST(ag_linspace(ctx, AG_F64, 0.2, 0.4, n), REALS(0.3, 1, 2.5),
                         ag_linspace(ctx, AG_F64, 1.45, 0.6, n));
    EXPECT_NO_DIFFERENCE(nesting_difference(solve, exact, in, AG_WRT(0, 1, 2), nesting, 1e-6));
}

#define EXACTLY(rate) SOLVER(rate, .rtol = 1e-10, .atol = 1e-10)

Test(ode, has_first_derivatives_across_jumps_that_move) {
    const char *nesting[] = {"f", "r", "fc", "rc", "mr", "rmc"};
    for (int k = 0; k < 12; k++) {
        int64_t n = k < 6 ? 2 : 7;
        expect_solution(EXACTLY(timed), FN(timed_solution), n, nesting[k % 6]);
        expect_solution(EXACTLY(capped), FN(capped_solution), n, nesting[k % 6]);
    }
}

Test(ode, has_higher_derivatives_across_jumps_and_kinks) {
    const char *nesting[] = {"ff", "rf", "rrc", "fff"};
    for (int k = 0; k < 4; k++) {
        expect_solution(EXACTLY(capped), FN(capped_solution), k == 2 ? 7 : 2, nesting[k]);
        expect_solution(EXACTLY(ramp), FN(ramp_solution), k == 2 ? 7 : 2, nesting[k]);
    }
    expect_solution(EXACTLY(timed), FN(timed_solution), 2, "fr");
    expect_solution(EXACTLY(ramp_by_where), FN(ramp_solution), 2, "ff");
    expect_solution(EXACTLY(ramp_by_where), FN(ramp_solution), 7, "rc");
}

BODY(until_p, ag_where(ag_lt(T, P), ag_ones_like(Y), 0))
BODY(filling, ag_where(ag_lt(Y, P), ag_ones_like(Y), 0))
BODY(split_at_p, ag_add(ag_mul(ag_lt(Y, P), 1.0), ag_mul(ag_gt(Y, P), 3.0)))
BODY(by_sign, ag_sign(ag_sub(P, T)))
BODY(by_floor, ag_floor(ag_div(T, P)))
BODY(by_remainder, ag_remainder(T, P))
BODY(by_table,
     ag_at(ag_index_select(REALS(3, 1),
                           ag_searchsorted(ag_unsqueeze(P, 0), ag_unsqueeze(T, 0), false), 0),
           0))
BODY(in_checkpoint, ag_eval(ag_checkpoint(FN(until_p)), in))
BODY(at_fixed_time, ag_where(ag_lt(T, 1), P, 0))
BODY(from_rest, ag_add(ag_mul(P, T), ag_where(ag_gt(Y, 0), Y, 0)))
BODY(in_c, ag_mul(ag_ones_like(Y), ag_item(T) < ag_item(P) ? 1 : 0))
BODY(in_c_at_fixed_time, ag_mul(P, ag_item(T) < 1 ? 1 : 0))
BODY(sticking, ag_sign(ag_sub(P, Y)))

/* The slope of y(2) by p = 0.75, from y(0) = 0. */
static ag_tensor *slope_by_p(ag_fn *rate, ag_dtype dtype, bool planned) {
    ag_fn *f = ag_jvp(ag_ode(rate, (ag_ode_options){0}), AG_WRT(2));
    ag_tensor *in[] = {SCALAR(0), REALS(0, 2), SCALAR(0.75), SCALAR(1)};
    for (int k = 0; k < 4; k++) in[k] = ag_cast(in[k], dtype);
    return ag_at(ag_eval(planned ? ag_compile(f) : f, (ag_list){in, 4}), 1);
}

/* The state rests on its kink until t = 1, and the solution is linear in p. */
BODY(woken, ag_add(ag_where(ag_lt(T, 1), 0, P), ag_where(ag_gt(Y, 0.3), ag_sub(0.3, Y), 0)))

Test(ode, does_not_cross_a_switch_on_which_the_state_rests) {
    ag_fn *f = ag_jvp(ag_vjp(SOLVER(woken, 0), AG_WRT(0, 2)), AG_WRT(2));
    ag_list in = AG_LIST(SCALAR(0.3), REALS(0, 1, 7.3), SCALAR(0.77), REALS(1, 1, 1), SCALAR(1));
    EXPECT_CLOSE(ag_eval(ag_compile(f), in), SCALAR(0), 0, 1e-6, "the curvature in p");
}

AG_BODY(traced_choice, *y = ag_where(ag_lt(x[1], x[2]), x[2], x[1]);)
AG_BODY(traced_branch, *y = ag_lt(x[1], x[2]) ? x[1] : ag_mul(3, x[1]);)

Test(ode, follows_a_jump_in_traced_code_or_refuses_it) {
    ag_fn *choice = ag_traced_function(ctx, AG_TRACED(traced_choice), 3, AG_SCALAR, NULL);
    ag_fn *branch = ag_traced_function(ctx, AG_TRACED(traced_branch), 3, AG_SCALAR, NULL);
    EXPECT_CLOSE(slope_by_p(choice, AG_F64, true), SCALAR(0.75), 1e-5, 0, "a choice");
    EXPECT_CLOSE(slope_by_p(branch, AG_F64, false), SCALAR(-1.5), 1e-5, 0, "a branch");
    EXPECT_ERROR(slope_by_p(branch, AG_F64, true), AG_ERROR_DERIVATIVE, "no switch shows");
}

Test(ode, follows_each_kind_of_switch) {
    ag_fn *rate[] = {FN(until_p),       FN(filling),      FN(split_at_p), FN(by_sign),
                     FN(by_floor),      FN(by_remainder), FN(by_table),   FN(in_checkpoint),
                     FN(at_fixed_time), FN(from_rest)};
    double slope[] = {1, 1, -2, 2, -3, 0.5, 2, 1, 1, exp(2) - 3};
    for (int k = 0; k < 10; k++)
        for (int way = 0; way < 3; way++)
            cr_expect_float_eq(ag_item(slope_by_p(rate[k], way < 2 ? AG_F64 : AG_F32, way)),
                               slope[k], way < 2 ? 1e-5 : 1e-2, "rate %d, way %d: %s", k, way,
                               ag_message(ctx));
    EXPECT_CLOSE(slope_by_p(FN(in_c_at_fixed_time), AG_F64, false), SCALAR(1), 1e-5, 0, "C code");

    ag_list in = AG_LIST(SCALAR(0), REALS(0, 2), SCALAR(0.75));
    ag_fn *sparse =
        ag_sparse_jacobian(SOLVER(until_p, 0), AG_WRT(2), in, (ag_sparse_options){.dense = true});
    EXPECT_CLOSE(ag_eval(sparse, in), MATRIX(2, 0, 1), 1e-6, 0, "sparse");
}

Test(ode, refuses_a_jump_that_it_cannot_follow) {
    EXPECT_ERROR(slope_by_p(FN(in_c), AG_F64, false), AG_ERROR_DERIVATIVE, "no switch shows");
    for (int planned = 0; planned < 2; planned++)
        EXPECT_ERROR(slope_by_p(FN(sticking), AG_F64, planned), AG_ERROR_DERIVATIVE,
                     "from both sides");
    EXPECT_ERROR(ag_eval(ag_jacobian(SOLVER(until_p, 0), AG_WRT(2), AG_AUTO),
                         AG_LIST(REALS(0, 0), REALS(0, 2), REALS(0.7, 0.7))),
                 AG_ERROR_DERIVATIVE, "flip at once");
}

BODY(at_the_end, ag_at(ag_eval(user, AG_LIST(Y, REALS(0, 1), SCALAR(1.5))), 1))

Test(ode, works_in_sparse_patterns_taylor_mode_and_the_checker) {
    ag_fn *shots = ag_vmap(ag_function(ctx, at_the_end, SOLVER(logistic, 0)), AG_INTS(0));
    ag_list starts = AG_LIST(ag_reshape(ag_linspace(ctx, AG_F64, 0.1, 0.9, 10), AG_SHAPE(5, 2)));
    ag_fn *sparse =
        ag_sparse_jacobian(shots, AG_WRT(0), starts, (ag_sparse_options){.dense = true});
    cr_expect_leq(ag_pattern_of(sparse).count, 5L * 2 * 2);
    EXPECT_CLOSE(ag_eval(sparse, starts), dense_jacobian(shots, AG_WRT(0), starts), 1e-6, 0,
                 "sparse");

    tensors in = logistic_inputs(3), both = joined(list_of(&in), list_of(&in));
    EXPECT_CLOSE(ag_eval(ag_taylor(SOLVER(logistic, 0), AG_WRT(0, 1, 2), 3), list_of(&both)),
                 ag_eval(ag_taylor(FN(logistic_solution), AG_WRT(0, 1, 2), 3), list_of(&both)),
                 1e-6, 1e-6, "Taylor mode");
    ag_report report;
    ag_check(SOLVER(logistic, 0), AG_WRT(0, 1, 2), list_of(&in), &report);
    cr_expect_eq(report.verdict, AG_PASSED);
}

BODY(exploding, ag_square(Y))
BODY(rooted, ag_neg(ag_sqrt(ag_sub(Y, T))))
BODY(stiff, ag_mul(-1e9, Y))
BODY(stiff_at_rest, ag_mul(-1e9, ag_sub(Y, P)))

Test(ode, says_how_far_it_got) {
    for (int planned = 0; planned < 2; planned++) {
#define RUN(f, ...) ag_eval(planned ? ag_compile(f) : (f), AG_LIST(__VA_ARGS__))
        ag_tensor *times = REALS(0, 0.25, 3, 4), *zeros = ag_zeros(ctx, AG_F64, AG_SHAPE(20));
        EXPECT_ERROR(RUN(SOLVER(exploding, 0), SCALAR(2), times), AG_ERROR_LIMIT,
                     "stopped at t = 0.50000000");
        EXPECT_ERROR(
            RUN(ag_vmap(SOLVER(exploding, 0), AG_INTS(0, AG_UNMAPPED)), REALS(0.1, 2), times),
            AG_ERROR_LIMIT, "on the way to 3: the steps have shrunk");
        EXPECT_ERROR(RUN(SOLVER(rooted, 0), SCALAR(-1), times), AG_ERROR_LIMIT,
                     "stopped at t = 0,");
        EXPECT_ERROR(RUN(SOLVER(stiff, .max_steps = 100), SCALAR(1), times), AG_ERROR_LIMIT,
                     "may be stiff");
        EXPECT_ERROR(RUN(ag_vjp(SOLVER(stiff_at_rest, .max_steps = 100), AG_WRT(2)), zeros, times,
                         zeros, ag_ones(ctx, AG_F64, AG_SHAPE(4, 20))),
                     AG_ERROR_LIMIT, "stopped at t = 3.99");
        EXPECT_ERROR(RUN(SOLVER(stiff, 0), SCALAR(0), REALS(0, INFINITY)), AG_ERROR_ARGUMENT,
                     "not finite");
        EXPECT_ERROR(RUN(SOLVER(stiff, 0), SCALAR(0), REALS(NAN)), AG_ERROR_ARGUMENT, "not finite");
    }
}

BODY(summed, ag_sum(Y, AG_ALL_AXES))
BODY(times_captured, ag_mul(Y, (ag_tensor *)user))
BODY(capturing, ag_sum(ag_eval(ag_ode(ag_function(ctx, times_captured, Y), (ag_ode_options){0}),
                               AG_LIST(SCALAR(1), REALS(0, 1))),
                       AG_ALL_AXES))

Test(ode, refuses_bad_arguments) {
    ag_fn *f = SOLVER(exploding, 0);
    ag_tensor *y = REALS(0.1, 0.2), *times = REALS(0, 1);
    EXPECT_ERROR(SOLVER(exploding, .rtol = -1), AG_ERROR_ARGUMENT, "negative");
    EXPECT_ERROR(SOLVER(exploding, .atol = NAN), AG_ERROR_ARGUMENT, "not a number");
    EXPECT_ERROR(ag_eval(f, AG_LIST(y)), AG_ERROR_ARGUMENT, "too few");
    EXPECT_ERROR(ag_eval(f, AG_LIST(INTEGERS(1), times)), AG_ERROR_TYPE, "must be floating");
    EXPECT_ERROR(ag_eval(f, AG_LIST(y, SCALAR(1))), AG_ERROR_SHAPE, "real vector");
    EXPECT_ERROR(ag_eval(f, AG_LIST(y, ag_narrow(times, 0, 0, 0))), AG_ERROR_SHAPE, "real vector");
    EXPECT_ERROR(ag_eval(SOLVER(summed, .name = "tank"), AG_LIST(y, times)), AG_ERROR_SHAPE,
                 "tank");
    EXPECT_ERROR(ag_eval(SOLVER(turning, 0), AG_LIST(y, times, y)), AG_ERROR_TYPE,
                 "the rate of state 0");
    EXPECT_ERROR(ag_eval(SOLVER(exploding, .rtol = 1e-9), AG_LIST(ag_cast(y, AG_F32), times)),
                 AG_ERROR_ARGUMENT, "below the rounding");
    EXPECT_ERROR(ag_eval(ag_grad(FN(capturing), AG_WRT(0)), AG_LIST(SCALAR(1))), AG_ERROR_STATE,
                 "captures a tracked tensor");
    cr_expect_null(ag_ode(NULL, (ag_ode_options){0}));
}
