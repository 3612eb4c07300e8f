/* What a failed call leaves in its slots, and how a solver's callback goes on afterwards. */
#include "support/fixture.h"

#include <math.h>

SUITE_WITH_CONTEXT(failed_calls);

/* From weights and indices: the next weights, and the loss. */
static void descend(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    out[0] = ag_mul(in.at[0], 0.5);
    out[1] = ag_sum(ag_index_select(in.at[0], in.at[1], 0), AG_ALL_AXES);
}

Test(failed_calls, a_slot_that_is_an_input_keeps_its_contents) {
    ag_fn *eager = ag_function_n(ctx, descend, 2, NULL), *steps[] = {eager, ag_compile(eager)};
    for (int k = 0; k < 4; k++) {
        ag_tensor *w = REALS(4, 6, 8), *good = INTEGERS(0), *bad = INTEGERS(7);
        ag_tensor *out[] = {k < 2 ? w : ag_reshape(ag_flip(ag_flip(w, 0), 0), AG_SHAPE(3)),
                            SCALAR(0)};
        cr_expect_eq(ag_call(steps[k % 2], AG_LIST(w, good), AG_OUT(out)), AG_OK);
        ag_call(steps[k % 2], AG_LIST(w, bad), AG_OUT(out));
        EXPECT_ERROR(ag_call(steps[k % 2], AG_LIST(w, good), AG_OUT(out)), AG_ERROR_INDEX, "7");
        EXPECT_ERROR(ag_call(steps[k % 2], AG_LIST(w, NULL), AG_OUT(out)), AG_ERROR_ARGUMENT,
                     "NULL");
        EXPECT_SAME(w, REALS(2, 3, 4));
        cr_expect(isnan(ag_item(out[1])));
    }
}

static int logarithm(const double *x, double *y, void *user) {
    (void)user;
    *y = log(*x);
    return *x <= 0;
}

static ag_fn *model(void) {
    return ag_extern(ctx, (ag_extern_callbacks){.name = "model", .inputs = 1, .value = logarithm});
}

static ag_code evaluate(ag_fn *f, double x, double *y) {
    return ag_call_arrays(f, AG_INPUTS(AG_1D(&x, 1)), AG_OUTPUTS(AG_0D(y)));
}

Test(failed_calls, a_solver_can_back_off_from_a_refused_point) {
    ag_fn *forms[] = {model(), ag_compile(model())};
    for (int k = 0; k < 2; k++) {
        double y;
        for (int refusals = 0; refusals < 2; refusals++) {
            cr_expect_eq(evaluate(forms[k], -1, &y), AG_ERROR_EXTERNAL);
            cr_expect(isnan(y) && ag_status(ctx) == AG_ERROR_EXTERNAL);
        }
        cr_expect_eq(evaluate(forms[k], 2, &y), AG_OK);
        cr_expect(y == log(2) && ag_status(ctx) == AG_OK);
        cr_expect(strstr(ag_message(ctx), "`value` returned 1"), "%s", ag_message(ctx));
    }
}

Test(failed_calls, an_output_that_is_an_input_keeps_its_contents) {
    double x = -1;
    EXPECT_ERROR(ag_call_arrays(model(), AG_INPUTS(AG_1D(&x, 1)), AG_OUTPUTS(AG_0D(&x))),
                 AG_ERROR_EXTERNAL, "returned 1");
    cr_expect_eq(x, -1);
}

Test(failed_calls, no_other_error_is_forgotten) {
    ag_fn *f = model();
    ag_tensor *parameter = SCALAR(1), *next = SCALAR(2);
    double y;
    ag_fail(ctx, "earlier");
    cr_expect_eq(evaluate(f, 2, &y), AG_ERROR_EXTERNAL);
    EXPECT_ERROR(evaluate(f, 2, &y), AG_ERROR_EXTERNAL, "earlier");

    evaluate(f, -1, &y);
    ag_write(parameter, next);
    EXPECT_ERROR(evaluate(f, 2, &y), AG_ERROR_EXTERNAL, "returned 1");
    cr_expect(isnan(y));
}
