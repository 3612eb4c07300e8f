/* Small plans run as one unrolled program. A plan falls back on its ordinary steps without a word,
 * so these tests run that program themselves, and look at its size. */
#include "backend/native/tiles.h"
#include "plan/plan.h"
#include "support/bodies.h"
#include "support/fixture.h"
#include "support/models.h"
#include "support/random.h"

#include <math.h>

static void open_if_native(void) {
    open_context();
    if (!ag_native_target()) cr_skip_test("this instruction set has no native back end");
}

TestSuite(unrolling, .init = open_if_native, .fini = close_context);

typedef struct {
    bool unrolled, held; /* whether its guards did */
    int64_t lanes;
    int instructions, arithmetic;
    ag_tensor *last; /* result */
} outcome;

static outcome run_unrolled(ag_fn *f, ag_list in) {
    ctx->keeps_graphs = true;
    const ag_plan *plan = ag_own(ctx, ag_plan_of(ctx, f, in, NULL));
    ctx->keeps_graphs = false;
    cr_assert(plan, "%s", ag_message(ctx));
    outcome seen = {.unrolled = plan->unrolled};
    if (!seen.unrolled) return seen;
    const ag_program *p = plan->graph->unrolled;
    seen.lanes = p->shape[0], seen.instructions = p->code.count;
    for (ag_value v = 0; v < p->code.count; v++)
        seen.arithmetic += ag_is_elementwise_opcode(&p->code.at[v]);
    char **data = ag_plan_bind(plan, ag_scratch(ctx, (size_t)plan->workspace_bytes));
    for (int k = 0; k < in.count; k++) data[k] = in.at[k]->data;
    for (int k = 0; k < plan->results; k++)
        data[in.count + k] = (seen.last = ag_tensor_new(ctx, plan->result[k]))->data;
    seen.held = ag_run_unrolled(plan->unrolled, data - AG_BASE_INPUTS);
    return seen;
}

/* It unrolls, its guards hold, and it gives the eager result. */
static outcome expect_unrolled(const char *name, ag_fn *f, ag_list in) {
    outcome seen = run_unrolled(f, in);
    cr_expect(seen.unrolled && seen.held, "%s of %s: unrolled %d, held %d", name,
              tensor_type(in.at[0]).text, seen.unrolled, seen.held);
    ag_tensor *expected = ag_eval(f, in);
    double precision = ag_dtype_of(expected) == AG_F32 ? 2e-5 : 1e-13;
    if (seen.held)
        EXPECT_CLOSE(seen.last, expected, 0, precision * largest_part(expected), "%s of %s", name,
                     tensor_type(in.at[0]).text);
    return seen;
}

static rng r = {7};
#define DRAWN(...) random_tensor(&r, ctx, AG_F64, AG_SHAPE(__VA_ARGS__), -1, 1)
#define X in.at[0]

static ag_tensor *definite(ag_tensor *x) {
    return ag_add(ag_matmul(x, ag_transpose(x, 0, 1)), ag_eye(ctx, ag_dtype_of(x), 3));
}
static ag_tensor *computed_index(ag_tensor *x) {
    return ag_cast(ag_mul(2.9, ag_tanh(ag_at(x, 0))), AG_I64);
}

BODY(elementwise, ag_mul(ag_sin(X), ag_logaddexp(ag_relu(X), ag_div(X, ag_exp(X)))))
BODY(masks, ag_where(ag_logical_or(ag_gt(X, 0.3), ag_eq(ag_lt(X, 0), ag_gt(X, -0.5))), ag_square(X),
                     ag_cos(X)))
BODY(rows, ag_mul(ag_softmax(X, 0), ag_sub(ag_max(X, AG_AXES(1)), ag_min(X, AG_ALL_AXES))))
BODY(products, ag_matmul(ag_matmul(X, X), ag_transpose(X, 0, 1)))
BODY(moves,
     ag_mul(ag_roll(X, 1, 0), ag_narrow(ag_pad(ag_tril(ag_flip(X, 1), 0), 1, 1, 0), 1, 0, 3)))
BODY(running, ag_square(ag_cumsum(X, 1)))
BODY(known_indices,
     ag_index_add(X, INTEGERS(2, -1), ag_square(ag_index_select(X, INTEGERS(1, 1), 0)), 0))
BODY(computed_indices, ag_square(ag_index_select(X, computed_index(X), 1)))
BODY(solves, ag_solve(ag_add(ag_roll(definite(X), 1, 0), ag_mul(0.1, X)), X))
BODY(triangles, ag_solve_triangular(ag_cholesky(definite(X)), X, true))
BODY(determinant, ag_logdet(ag_flip(definite(X), 0)))
/* A plan that is all elementwise would stay a loop. */
BODY(after_product, ag_eval(user, AG_LIST(ag_matmul(X, X))))
BODY(energy, ag_sum(ag_square(ag_eval(user, in)), AG_ALL_AXES))

Test(unrolling, each_family_of_ops_alone_differentiated_and_in_lanes) {
#define NAMED(body)                                                                                \
    { #body, body }
    const struct {
        const char *name;
        ag_body *body;
    } bodies[] = {
        NAMED(elementwise), NAMED(masks),     NAMED(rows),          NAMED(products),
        NAMED(moves),       NAMED(running),   NAMED(known_indices), NAMED(computed_indices),
        NAMED(solves),      NAMED(triangles), NAMED(determinant)};
    for (size_t k = 0; k < 2 * sizeof bodies / sizeof *bodies; k++) {
        const char *name = bodies[k / 2].name;
        ag_fn *f = ag_function(ctx, after_product, FN(bodies[k / 2].body)),
              *gradient = ag_grad(ag_function(ctx, energy, f), AG_WRT(0));
        int64_t batch = 31 + 5 * (int64_t)k;
        ag_tensor *x = ag_cast(DRAWN(batch, 3, 3), k % 2 ? AG_F32 : AG_F64);
        ag_list one = AG_LIST(ag_at(x, 0));
        expect_unrolled(name, f, one);
        expect_unrolled(name, ag_jacobian(gradient, AG_WRT(0), AG_FORWARD), one);
        outcome seen = expect_unrolled(name, ag_vmap(gradient, AG_INTS(0)), AG_LIST(x));
        cr_expect_eq(seen.lanes, batch, "%s: %d lanes", name, (int)seen.lanes);
    }
}

BODY(turned, ag_matmul(MATRIX(3, 0, -1, 0, 1, 0, 0, 0, 0, 2), X))
BODY(neighbours, ag_mul(X, ag_roll(X, 1, 0)))

Test(unrolling, zeros_and_ones_fold_away) {
    /* A sum of one term still adds 0, so that it is never -0. */
    cr_expect_eq(expect_unrolled("turned", FN(turned), AG_LIST(DRAWN(3))).arithmetic, 4);
    ag_fn *jacobian = ag_jacobian(FN(neighbours), AG_WRT(0), AG_FORWARD);
    cr_expect_eq(expect_unrolled("neighbours", jacobian, AG_LIST(DRAWN(5))).arithmetic, 0);
}

Test(unrolling, the_directions_of_a_jacobian_fill_the_lanes) {
    ag_fn *jacobian = ag_jacobian(FN(arm_torques), AG_WRT(0), AG_AUTO);
    outcome seen = expect_unrolled("arm", jacobian, AG_LIST(DRAWN(ARM_INPUTS)));
    cr_expect(seen.lanes == ARM_JOINTS && seen.instructions < 3000, "%d", seen.instructions);
}

Test(unrolling, the_stages_of_sparse_derivatives_fill_the_lanes) {
    ag_list in = AG_LIST(ag_add(mpc_hovering(ctx), ag_mul(0.3, DRAWN(MPC_UNKNOWNS))));
    ag_fn *jacobian = ag_sparse_jacobian(FN(mpc_defects), AG_WRT(0), in, (ag_sparse_options){0});
    outcome seen = expect_unrolled("MPC", jacobian, in);
    cr_expect(seen.lanes == MPC_STAGES && seen.instructions < 5000, "%d", seen.instructions);

    /* The last state has entries too, so these are no whole number of stages. */
    ag_list all = AG_LIST(in.at[0], SCALAR(2), DRAWN(MPC_DEFECTS));
    ag_fn *lagrangian = ag_lagrangian(ag_function_n(ctx, mpc_cost_and_defects, 2, NULL));
    ag_sparse_options lower = {.triangle = AG_LOWER_TRIANGLE};
    seen =
        expect_unrolled("its Hessian", ag_sparse_hessian(lagrangian, AG_WRT(0), all, lower), all);
    cr_expect(seen.lanes == MPC_STAGES && seen.instructions < 12000, "%d", seen.instructions);
}

/* The mean of the batch goes back into each lane, and the result is again a sum over them. */
static ag_tensor *centred_spread(ag_list in, void *user) {
    (void)user;
    ag_tensor *turned_rows = ag_matmul(ag_matmul(X, in.at[1]), X);
    ag_tensor *centred =
        ag_sub(turned_rows, ag_div(ag_sum(turned_rows, AG_AXES(0)), ag_size(X, 0)));
    return ag_sum(ag_tanh(ag_matmul(centred, centred)), AG_AXES(0));
}

Test(unrolling, sums_over_the_lanes_in_any_number_of_tiles_and_threads) {
    const int64_t batches[] = {24, 25, 63, 257, 20011};
    for (size_t k = 0; k < sizeof batches / sizeof *batches; k++) {
        ag_list in = AG_LIST(DRAWN(batches[k], 2, 2), DRAWN(2, 2));
        int64_t lanes = expect_unrolled("spread", FN(centred_spread), in).lanes;
        cr_expect_eq(lanes, batches[k], "%d lanes of %d", (int)lanes, (int)batches[k]);
        expect_unrolled("its gradient",
                        ag_grad(ag_function(ctx, energy, FN(centred_spread)), AG_WRT(0)), in);
    }
}

BODY(distance, ag_sqrt(ag_sum(ag_square(X), AG_ALL_AXES)))
BODY(looked_up, ag_index_select(X, ag_cast(X, AG_I64), 0))
BODY(factored, ag_cholesky(X))
BODY(zero_factor, ag_mul(REALS(0, 1), X))

Test(unrolling, a_failed_guard_leaves_the_call_to_the_ordinary_steps) {
    const struct {
        ag_fn *f;
        ag_tensor *x;
    } cases[] = {{ag_grad(FN(distance), AG_WRT(0)), REALS(0, 0, 0)},
                 {FN(turned), REALS(1, 2, INFINITY)},
                 {FN(factored), MATRIX(2, 1, 3, 3, 1)},
                 {ag_function(ctx, energy, FN(zero_factor)), REALS(NAN, 1)}};
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        ag_list in = AG_LIST(cases[k].x);
        outcome seen = run_unrolled(cases[k].f, in);
        cr_expect(seen.unrolled && !seen.held, "case %zu", k);
        EXPECT_CLOSE(ag_eval(ag_compile(cases[k].f), in), ag_eval(cases[k].f, in), 0, 0, "case %zu",
                     k);
    }
    ag_fn *f = ag_compile(FN(looked_up));
    EXPECT_SAME(ag_eval(f, AG_LIST(REALS(1.5, -2, 0))), REALS(-2, -2, 1.5));
    EXPECT_ERROR(ag_eval(f, AG_LIST(REALS(1, 3, 0))), AG_ERROR_INDEX, "index 3 is out of range");
}

BODY(angle_of_zero, ag_atan2(ag_mul(REALS(0, 0), X), -1))

Test(unrolling, a_zero_keeps_its_sign_where_a_value_shows_it) {
    outcome seen = expect_unrolled("zero", FN(zero_factor), AG_LIST(REALS(-3, -0.0)));
    EXPECT_CLOSE(ag_recip(seen.last), REALS(-INFINITY, -INFINITY), 0, 0, "reciprocals");
    expect_unrolled("angle", ag_function(ctx, energy, FN(angle_of_zero)), AG_LIST(REALS(-3, 3)));
    expect_unrolled("angle", FN(angle_of_zero), AG_LIST(REALS(-3, 3)));
}

Test(unrolling, long_loops_and_large_products_stay_as_they_are) {
    cr_expect_not(run_unrolled(FN(elementwise), AG_LIST(DRAWN(100000))).unrolled);
    cr_expect_not(run_unrolled(FN(products), AG_LIST(DRAWN(96, 96))).unrolled);
}

static ag_tensor *waves(ag_list in, void *user) {
    (void)user;
    return ag_add(ag_sin(X), ag_log1p(ag_exp(ag_cos(X))));
}

Test(unrolling, inlined_circular_functions_leave_huge_arguments_to_the_kernels) {
    ag_fn *f = ag_function(ctx, waves, NULL);
    for (ag_dtype dtype = AG_F32; dtype <= AG_F64; dtype++) {
        ag_tensor *near = ag_cast(DRAWN(2), dtype), *far = ag_mul(1e30, near);
        expect_unrolled("waves", f, AG_LIST(near));
        cr_expect(!run_unrolled(f, AG_LIST(far)).held);
        EXPECT_CLOSE(ag_eval(ag_compile(f), AG_LIST(far)), ag_eval(f, AG_LIST(far)), 0, 1e-6,
                     "far");
    }
}

Test(unrolling, the_zeros_of_a_dense_jacobian_are_cleared_at_once) {
    ag_tensor *x = ag_linspace(ctx, AG_F64, 1, 2, 13);
    ag_fn *f = ag_sparse_jacobian(ag_function(ctx, neighbours, NULL), AG_WRT(0), AG_LIST(x),
                                  (ag_sparse_options){.dense = true});
    const ag_plan *plan = ag_own(ctx, ag_plan_of(ctx, f, AG_LIST(x), NULL));
    cr_assert(plan && plan->unrolled, "%s", ag_message(ctx));
    cr_expect_eq(plan->unrolled->clears.count, 1);
    ag_tensor *stale[] = {ag_copy(ag_full(ctx, AG_F64, AG_SHAPE(13, 13), NAN))};
    ag_call(ag_compile(f), AG_LIST(x), AG_OUT(stale));
    EXPECT_SAME(stale[0], ag_eval(f, AG_LIST(x)));
}
