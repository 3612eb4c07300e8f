/* How often a body runs, and on which type, for each count of inputs and results. */
#include "support/fixture.h"

#include <ambigrad/scalar.h>

SUITE_WITH_CONTEXT(scalar_runs);

typedef struct {
    int n, m;
    double factor;
} problem;

static int runs;
static size_t last_scalar_bytes;

AG_BODY(products, {
    const problem *p = user;
    runs++, last_scalar_bytes = sizeof(AG_S);
    for (int i = 0; i < p->m; i++)
        for (int j = 0; j < p->n; j++)
            y[i] = ag_add(y[i], ag_mul(ag_mul(p->factor, x[j]), ag_sin(ag_mul(i + 1, x[0]))));
})

static ag_tensor *products_of_tensors(ag_list in, void *user) {
    const problem *p = user;
    ag_tensor *waves = ag_sin(ag_mul(ag_arange(ctx, AG_F64, 1, p->m + 1, 1), ag_at(in.at[0], 0)));
    return ag_mul(ag_mul(p->factor, ag_sum(in.at[0], AG_ALL_AXES)), waves);
}

static ag_fn *code_for(problem *p) {
    return ag_scalar_function(ctx, AG_BODIES(products), p->n, AG_SHAPE(p->m), p);
}

static ag_tensor *loss(ag_list in, void *f) {
    return ag_sum(ag_square(ag_eval(f, in)), AG_ALL_AXES);
}

static ag_fn *loss_and_gradient(ag_fn *f) {
    return ag_value_and_grad(ag_function(ctx, loss, f), AG_WRT(0));
}

static void expect_runs(ag_fn *f, ag_fn *reference, ag_tensor *x, int count) {
    ag_tensor *expected[2] = {0};
    ag_call(reference, AG_LIST(x), AG_OUT(expected));
    for (int compiled = 0; compiled < 2; compiled++, f = ag_compile(f))
        for (int call = 0; call < 2; call++) {
            ag_tensor *got[2] = {0};
            runs = 0;
            ag_call(f, AG_LIST(x), AG_OUT(got));
            for (int k = 0; k < 2; k++) EXPECT_CLOSE(got[k], expected[k], 1e-11, 0, "result %d", k);
            if (count) cr_expect_eq(runs, count, "%d runs, compiled: %d", runs, compiled);
        }
}

static problem problems[] = {{1, 1, 2}, {1, 20, 2}, {8, 1, 2},  {8, 20, 2},
                             {9, 1, 2}, {9, 8, 2},  {30, 20, 2}};
#define EACH_PROBLEM(p) for (problem *p = problems; p < problems + sizeof problems / sizeof *p; p++)

Test(scalar_runs, a_value_and_gradient_take_one_run) {
    EACH_PROBLEM(p) {
        ag_fn *f = loss_and_gradient(code_for(p));
        ag_fn *reference = loss_and_gradient(ag_function(ctx, products_of_tensors, p));
        expect_runs(f, reference, ag_linspace(ctx, AG_F64, 1, 2, p->n), 1);
        ag_tensor *batch = ag_reshape(ag_linspace(ctx, AG_F64, 1, 2, 3L * p->n), AG_SHAPE(3, -1));
        expect_runs(ag_vmap(f, AG_INTS(0)), ag_vmap(reference, AG_INTS(0)), batch,
                    p->n > 8 && p->m > 8 ? 0 : 3);

        ag_tensor *only_the_value[] = {NULL, AG_SKIP};
        ag_call(ag_compile(f), AG_LIST(ag_at(batch, 0)), AG_OUT(only_the_value));
        cr_expect_eq(last_scalar_bytes, sizeof(double));
    }
}

Test(scalar_runs, a_jacobian_of_few_inputs_is_one_run_on_jets) {
    problem p = {8, 20, 2};
    ag_list in = AG_LIST(ag_linspace(ctx, AG_F64, 1, 2, p.n));
    ag_tensor *got = ag_eval(ag_compile(ag_jacobian(code_for(&p), AG_WRT(0), AG_AUTO)), in);
    cr_expect(runs == 1 && last_scalar_bytes == sizeof(ag_wide_jet));
    ag_bodies without_jets = AG_BODIES(products);
    without_jets.wide_jet = NULL;
    ag_fn *taped = ag_scalar_function(ctx, without_jets, p.n, AG_SHAPE(p.m), &p);
    EXPECT_CLOSE(got, ag_eval(ag_jacobian(taped, AG_WRT(0), AG_AUTO), in), 1e-12, 0,
                 "the Jacobian");
}

Test(scalar_runs, a_gradient_belongs_to_the_data_of_its_call) {
    EACH_PROBLEM(p) {
        ag_list in = AG_LIST(ag_linspace(ctx, AG_F64, 1, 2, p->n));
        ag_tensor *expected =
            ag_eval(loss_and_gradient(ag_function(ctx, products_of_tensors, p)), in);
        ag_tape *tape = ag_tape_begin(ctx);
        ag_tensor *x = ag_watch(tape, in.at[0]), *y = loss(AG_LIST(x), code_for(p));
        p->factor++;
        ag_eval(loss_and_gradient(code_for(p)), in);
        ag_backward(tape, y, NULL);
        EXPECT_CLOSE(ag_gradient(tape, x), expected, 1e-11, 0, "%d inputs", p->n);
    }
}

static ag_tensor *many_calls(ag_list in, void *f) {
    ag_tensor *x = in.at[0];
    for (int k = 0; k < 50; k++) x = ag_add(x, ag_mul(1e-4, ag_eval(f, AG_LIST(x))));
    return x;
}

Test(scalar_runs, more_calls_than_a_plan_keeps_recordings_for) {
    problem p = {12, 12, 2};
    ag_fn *f[] = {code_for(&p), ag_function(ctx, products_of_tensors, &p)};
    for (int k = 0; k < 2; k++) f[k] = loss_and_gradient(ag_function(ctx, many_calls, f[k]));
    expect_runs(f[0], f[1], ag_linspace(ctx, AG_F64, 1, 2, p.n), 0);
}

Test(scalar_runs, a_kept_recording_serves_derivatives_by_the_cotangent) {
    problem p = {12, 10, 2};
    ag_list in = AG_LIST(ag_linspace(ctx, AG_F64, 1, 2, p.n), ag_linspace(ctx, AG_F64, -1, 2, p.m));
    ag_fn *f[] = {code_for(&p), ag_function(ctx, products_of_tensors, &p)};
    for (ag_mode mode = AG_FORWARD; mode <= AG_REVERSE; mode++) {
        ag_fn *g[2];
        for (int k = 0; k < 2; k++) g[k] = ag_jacobian(ag_vjp(f[k], AG_WRT(0)), AG_WRT(1), mode);
        EXPECT_CLOSE(ag_eval(g[0], in), ag_eval(g[1], in), 1e-11, 0, "eager");
        EXPECT_CLOSE(ag_eval(ag_compile(g[0]), in), ag_eval(g[1], in), 1e-11, 0, "compiled");
    }
}

AG_BODY(saturated, { *y = ag_add(ag_recip(ag_add(1, ag_exp(x[0]))), ag_mul(0, ag_sqrt(x[1]))); })

Test(scalar_runs, the_tape_decides_where_jets_give_nan) {
    ag_fn *f = ag_scalar_function(ctx, AG_BODIES(saturated), 2, AG_SCALAR, NULL);
    EXPECT_SAME(ag_eval(ag_grad(f, AG_WRT(0)), AG_LIST(REALS(0, 0))), REALS(-0.25, 0));
    EXPECT_SAME(ag_eval(ag_jacobian(f, AG_WRT(0), AG_FORWARD), AG_LIST(REALS(0, 0))),
                REALS(-0.25, 0));
}
