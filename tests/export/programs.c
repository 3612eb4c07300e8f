/* Whole programs: random ones, the control benchmark's, and those whose loops and failures no
 * reference case has. */
#include "same.h"
#include "support/fixture.h"
#include "support/models.h"
#include "support/routes.h"

#include <ambigrad/scalar.h>

#include <math.h>
#include <stdlib.h>

enum { INDEX_OUT_OF_RANGE = 1, OTHER_BRANCH, LOOP_UNFINISHED, NOT_FINITE };

SUITE_WITH_CONTEXT(programs);

static ag_fn *function(ag_body *body) { return ag_function(ctx, body, NULL); }

static ag_tensor *scattered(ag_ints shape) {
    return ag_uniform(ag_integer(ctx, shape.count), AG_F64, shape, -1, 1);
}

/* `x` with this number as element k. */
static ag_tensor *with(ag_tensor *x, int64_t k, double number) {
    ag_tensor *place =
        ag_reshape(ag_arange(ctx, AG_F64, 0, (double)ag_count(x), 1), ag_shape_of(x));
    return ag_where(ag_eq(place, (double)k), number, x);
}

static char *source_of(int number) {
    return exported_text(exported_so_far(), say("f%d.c", number).text);
}

static void expect_in_source(int number, const char *words) {
    char *text = source_of(number);
    cr_expect(strstr(text, words), "f%d.c lacks \"%s\"", number, words);
    free(text);
}

Test(programs, random_ones_and_their_derivatives) {
    enum { PROGRAMS = 36, LANES = 11 };
    program *all = calloc(PROGRAMS, sizeof *all);
    cr_assert_not_null(all);
    for (int seed = 0; seed < PROGRAMS; seed++) {
        program *p = &all[seed];
        *p = random_program(ctx, seed,
                            (program_options){seed % 4 ? AG_F64 : AG_F32, 12,
                                              .elements = seed % 3 ? 0 : 300, .smooth = true});
        ag_fn *f = program_function(p);
        tensors in = joined(program_inputs(p), AG_EMPTY);
        in.at[in.count++] = ag_cos(ag_eval(f, program_inputs(p)));
        f = ag_vjp(f, program_wrt(p));
        int64_t axes[MAX_ARGUMENTS];
        for (int k = 0; k < in.count; k++) axes[k] = k + 1 < in.count ? AG_UNMAPPED : 0;
        if (seed % 2) {
            ag_tensor *lane[LANES];
            for (int k = 0; k < LANES; k++) lane[k] = ag_sin(ag_mul(k, in.at[in.count - 1]));
            in.at[in.count - 1] = ag_stack((ag_list){lane, LANES}, 0);
            f = ag_vmap(f, (ag_ints){axes, in.count});
        }
        expect_same_later(say("seed %d", seed).text, f, list_of(&in));
    }
    expect_all_same(BY_ALL);
    for (int seed = 0; seed < PROGRAMS; seed++) program_free(&all[seed]);
    free(all);
}

/* These run on plain products in vectors, and after inf or NaN from their tables. */
Test(programs, controllers_keep_the_conventions) {
    ag_tensor *x = scattered(AG_SHAPE(ARM_INPUTS));
    int arm = expect_same_later("arm", ag_jacobian(function(arm_torques), AG_WRT(0), AG_AUTO),
                                AG_LIST(x));
    expect_in_source(arm, "careful_step"), expect_in_source(arm, "vector_f64");
    expect_same_at("arm, with an infinite acceleration",
                   AG_LIST(with(x, ARM_INPUTS - 1, INFINITY)));
    expect_same_later("torques", function(arm_torques), AG_LIST(x));
    expect_same_at("torques, with a NaN", AG_LIST(with(x, ARM_INPUTS - 1, NAN)));
    x = ag_add(mpc_hovering(ctx), ag_mul(0.3, scattered(AG_SHAPE(MPC_UNKNOWNS))));
    ag_fn *defects =
        ag_sparse_jacobian(function(mpc_defects), AG_WRT(0), AG_LIST(x), (ag_sparse_options){0});
    expect_same_later("defects", defects, AG_LIST(x));
    expect_same_at("defects, with a NaN in one stage", AG_LIST(with(x, 5L * MPC_STAGE + 8, NAN)));
    expect_all_same((const char *[]){BY_TCC, BY_GCC " -O2 -march=native", BY_CLANG, NULL});
}

/* Long enough for vectors, with a pole, ties and a branch that is not taken. */
static ag_tensor *kinked(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *y = x;
    for (int k = 1; k <= 6; k++) {
        ag_tensor *root = ag_where(ag_gt(x, 0), ag_sqrt(ag_mul(k, x)), ag_mul(y, x));
        y = ag_add(ag_mul(0.25, ag_maximum(root, y)), ag_div(ag_square(y), ag_add(k, ag_abs(y))));
    }
    return ag_sum(ag_tanh(y), AG_ALL_AXES);
}

Test(programs, lanes_of_any_number_and_type) {
    for (const int *count = (int[]){5, 16, 37, 0}; *count; count++)
        for (ag_dtype dtype = AG_F32; dtype <= AG_F64; dtype++) {
            ag_tensor *x = ag_cast(scattered(AG_SHAPE(*count)), dtype), *positive = ag_abs(x);
            int number =
                expect_same_later("kinks", ag_grad(function(kinked), AG_WRT(0)), AG_LIST(positive));
            expect_in_source(number, "_where(");
            expect_same_at("kinks, with negative numbers", AG_LIST(x));
            expect_same_at("kinks, with inf first", AG_LIST(with(positive, 0, INFINITY)));
            expect_same_at("kinks, with 0 last", AG_LIST(with(positive, *count - 1, 0)));
        }
    expect_all_same((const char *[]){BY_TCC, BY_GCC, BY_CLANG, BY_GCC " -march=native", NULL});
}

Test(programs, finite_only_fails_in_place_of_the_careful_step) {
    exported_library l = exported_begin();
    ag_tensor *x = ag_abs(scattered(AG_SHAPE(9))), *got = ag_copy(x);
    ag_fn *f = ag_grad(function(kinked), AG_WRT(0));
    exported_add(&l, f, AG_LIST(x), (ag_export_options){.finite_only = true});
    cr_assert(exported_build(&l, BY_GCC));
    cr_expect_eq(exported_call(&l, 0, AG_LIST(x), AG_LIST(got)), 0);
    EXPECT_CLOSE(got, ag_eval(f, AG_LIST(x)), 1e-12, 0, "at finite numbers");
    cr_expect_eq(exported_call(&l, 0, AG_LIST(with(x, 8, INFINITY)), AG_LIST(got)), NOT_FINITE);
    EXPECT_CLOSE(got, ag_full_like(x, NAN), 0, 0, "at infinity");
    exported_end(&l);
}

Test(programs, the_text_does_not_grow_with_a_batch) {
    size_t length[2];
    for (int k = 0; k < 2; k++) {
        ag_fn *stages =
            ag_vmap(ag_jacobian(function(quadrotor_step), AG_WRT(0), AG_FORWARD), AG_INTS(0));
        char *text = source_of(expect_same_later(
            "stages", stages, AG_LIST(scattered(AG_SHAPE(k ? 400 : 40, MPC_STAGE)))));
        length[k] = strlen(text);
        free(text);
    }
    cr_expect_lt(length[1], length[0] + length[0] / 100);
    expect_all_same((const char *[]){BY_TCC, NULL});
}

/* (state, slice, parameter) -> (next state, output) */
static void filter_step(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *mixing = MATRIX(2, 0.5, -0.25, 0.125, 0.75);
    out[0] = ag_tanh(ag_add(ag_matmul(mixing, in.at[0]), ag_mul(in.at[1], in.at[2])));
    out[1] = ag_sum(ag_square(out[0]), AG_ALL_AXES);
}

static ag_tensor *filtered(ag_list in, void *series) {
    ag_fn *scan =
        ag_scan(ag_function_n(ctx, filter_step, 2, NULL), (ag_scan_options){1, .scanned = 1});
    ag_list all = AG_LIST(in.at[0], series ? series : in.at[2], in.at[1]);
    return ag_sum(ag_eval(scan, all), AG_ALL_AXES);
}

Test(programs, scans) {
    ag_tensor *series = scattered(AG_SHAPE(30, 2));
    ag_list in = AG_LIST(REALS(0.3, -0.2), SCALAR(0.7), series);
    expect_in_source(expect_same_later("scan", function(filtered), in), "turn < 30");
    expect_same_later("its gradient", ag_grad(function(filtered), AG_WRT(0, 1, 2)), in);
    expect_same_later("its Hessian", ag_hessian(function(filtered), AG_WRT(0)), in);
    ag_tensor *strided = ag_flip(ag_slice(series, 0, 1, 30, 3), 0);
    expect_same_later("over a constant", ag_grad(ag_function(ctx, filtered, strided), AG_WRT(1)),
                      (ag_list){in.at, 2});
    expect_all_same(BY_ALL);
}

static ag_tensor *is_far(ag_list in, void *user) {
    (void)user;
    return ag_gt(ag_abs(ag_sub(ag_square(in.at[0]), in.at[1])), 1e-9);
}

static ag_tensor *newton_step(ag_list in, void *user) {
    (void)user;
    return ag_mul(0.5, ag_add(in.at[0], ag_div(in.at[1], in.at[0])));
}

static ag_tensor *root(ag_list in, void *user) {
    (void)user;
    return ag_eval(ag_while(function(is_far), function(newton_step), 12),
                   AG_LIST(SCALAR(1), in.at[0]));
}

static ag_tensor *cube(ag_list in, void *user) {
    (void)user;
    return ag_pow(in.at[0], 3);
}

static ag_tensor *root_or_cube(ag_list in, void *user) {
    (void)user;
    return ag_eval(ag_cond(function(root), function(cube)), AG_LIST(ag_gt(in.at[0], 0), in.at[0]));
}

Test(programs, branches_and_while_loops) {
    ag_fn *value = function(root_or_cube), *slope = ag_grad(value, AG_WRT(0));
    for (ag_fn *const *f = (ag_fn *[]){value, slope, ag_grad(slope, AG_WRT(0)), NULL}; *f; f++) {
        expect_same_later("a root", *f, AG_LIST(SCALAR(2)));
        expect_same_at("without a step", AG_LIST(SCALAR(1)));
        expect_same_at("a cube", AG_LIST(SCALAR(-2)));
        expect_status_at("past the bound", AG_LIST(SCALAR(1e30)), LOOP_UNFINISHED);
    }
    expect_same_later("in lanes", ag_vmap(slope, AG_INTS(0)), AG_LIST(REALS(2, -3, 1, 40, 0.5)));
    expect_all_same(BY_ALL);
}

/* y' = p y^2, whose solution ends at t = 1 / (p y). */
static ag_tensor *growth(ag_list in, void *user) {
    (void)user;
    return ag_mul(in.at[2], ag_square(in.at[0]));
}

Test(programs, an_integrator) {
    ag_fn *solve =
        ag_ode(function(growth), (ag_ode_options){.rtol = 1e-12, .atol = 1e-12, .max_steps = 500});
    ag_tensor *start = REALS(0.5, -1), *times = REALS(0, 0.4, 1);
    ag_fn *forms[] = {solve, ag_jacobian(solve, AG_WRT(0, 2), AG_FORWARD),
                      ag_jacobian(solve, AG_WRT(2), AG_REVERSE)};
    for (int k = 0; k < 3; k++) {
        expect_same_later("ode", forms[k], AG_LIST(start, times, SCALAR(0.8)));
        expect_status_at("past its end", AG_LIST(start, times, SCALAR(3)), LOOP_UNFINISHED);
    }
    expect_all_same(BY_ALL);
}

AG_BODY(springs, {
    for (int k = 0; k < 39; k++) y[k] = ag_mul(ag_sin(ag_sub(x[k + 1], x[k * 7 % 40])), k + 0.5);
    if (ag_lt(x[0], 5)) y[0] = ag_mul(y[0], x[3]);
})

Test(programs, traced_code_checks_its_branches) {
    ag_tensor *x = scattered(AG_SHAPE(40));
    ag_fn *f = ag_traced_function(ctx, AG_TRACED(springs), 40, AG_SHAPE(39), NULL);
    ag_fn *forms[] = {f, ag_jacobian(f, AG_WRT(0), AG_AUTO),
                      ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(x), (ag_sparse_options){0})};
    for (int k = 0; k < 3; k++) {
        expect_same_later("springs", forms[k], AG_LIST(x));
        expect_same_at("on the same branch", AG_LIST(ag_mul(2, x)));
        expect_status_at("on the other", AG_LIST(with(x, 0, 6)), OTHER_BRANCH);
    }
    expect_all_same(BY_ALL);
}

static ag_tensor *looked_up(ag_list in, void *user) {
    (void)user;
    return ag_sum(ag_square(ag_index_select(in.at[0], in.at[1], 0)), AG_ALL_AXES);
}

Test(programs, an_index_is_checked) {
    ag_tensor *x = REALS(1, 2, 3);
    expect_same_later("lookup", ag_grad(function(looked_up), AG_WRT(0)),
                      AG_LIST(x, INTEGERS(2, -3)));
    expect_status_at("one too far", AG_LIST(x, INTEGERS(0, 3)), INDEX_OUT_OF_RANGE);
    expect_status_at("one too early", AG_LIST(x, INTEGERS(-4, 0)), INDEX_OUT_OF_RANGE);
    expect_status_at("2^32 too far", AG_LIST(x, INTEGERS(1, 1L << 32)), INDEX_OUT_OF_RANGE);
    expect_all_same(BY_ALL);
}

/* In f32, a plain running total would stop growing at 2^24. */
static void long_sums(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *first = ag_zeros(ctx, AG_I64, ag_shape_of(in.at[0]));
    out[0] = ag_sum(in.at[0], AG_ALL_AXES);
    out[1] = ag_cumsum(in.at[0], 0);
    out[2] = ag_index_add(ag_zeros(ctx, AG_F32, AG_SHAPE(1)), first, in.at[0], 0);
    out[3] = ag_normal(in.at[1], AG_F32, AG_SHAPE(3, 5), 0, 1);
    out[4] = ag_argmax(ag_neg(in.at[0]), 0, false);
    out[5] = ag_sort(in.at[0], 0, false);
}

static ag_tensor *attended(ag_list in, void *user) {
    (void)user;
    return ag_sum(ag_square(ag_attention(in.at[0], ag_sin(in.at[0]), in.at[0], true)), AG_ALL_AXES);
}

Test(programs, attention_of_a_length_that_the_library_takes_in_blocks) {
    expect_same_later("attention", ag_grad(function(attended), AG_WRT(0)),
                      AG_LIST(scattered(AG_SHAPE(2, 40, 6))));
    expect_all_same(BY_ALL);
}

Test(programs, long_lines_and_random_numbers) {
    ag_tensor *x = ag_cast(with(ag_ones(ctx, AG_F64, AG_SHAPE(20000)), 0, 0x1p24), AG_F32);
    expect_same_later("long lines", ag_function_n(ctx, long_sums, 6, NULL),
                      AG_LIST(x, ag_integer(ctx, -5)));
    expect_all_same(BY_ALL);
}
