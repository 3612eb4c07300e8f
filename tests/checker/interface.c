/* Arguments, memory, and the printed report. */
#include "expect.h"

#include <stdlib.h>

SUITE_WITH_CONTEXT(interface);

BODY_OF_X(sine, ag_sin(x))
BODY_OF_X(doubled_rule, ag_mul(in.at[2], ag_mul(2, ag_cos(x))))
BODY_OF_X(misshapen, ag_matmul(x, ag_narrow(x, 0, 0, 1)))

Test(interface, bad_arguments_are_errors) {
    ag_report r;
    ag_tensor *x = REALS(1, 2);
    EXPECT_ERROR(ag_check(NULL, AG_WRT(0), AG_LIST(x), &r), AG_ERROR_ARGUMENT, "function is NULL");
    cr_expect(r.verdict == AG_UNDECIDED && strstr(r.detail, "function is NULL"));
    EXPECT_ERROR(ag_check(FN(sine), AG_WRT(0), AG_LIST(x), NULL), AG_ERROR_ARGUMENT, "report");
    EXPECT_ERROR(ag_check(FN(sine), AG_WRT(0), AG_EMPTY, &r), AG_ERROR_ARGUMENT, "no input");
    EXPECT_ERROR(ag_check(FN(sine), AG_WRT(0), AG_LIST(NULL), &r), AG_ERROR_ARGUMENT, "NULL");
    EXPECT_ERROR(ag_check(FN(sine), AG_WRT(1), AG_LIST(x), &r), AG_ERROR_ARGUMENT, "input 1");
    EXPECT_ERROR(ag_check(FN(sine), AG_WRT(0, 0), AG_LIST(x), &r), AG_ERROR_ARGUMENT, "repeated");
    EXPECT_ERROR(ag_check(FN(sine), AG_WRT(0), AG_LIST(INTEGERS(1)), &r), AG_ERROR_TYPE,
                 "floating");
    EXPECT_ERROR(ag_check(FN(misshapen), AG_WRT(0), AG_LIST(x), &r), AG_ERROR_SHAPE, "ag_matmul");
    ag_tensor *watched = ag_watch(ag_tape_begin(ctx), x);
    EXPECT_ERROR(ag_check(FN(sine), AG_WRT(0), AG_LIST(watched), &r), AG_ERROR_STATE, "tracked");
    cr_expect_eq(ag_check(NULL, AG_WRT(0), AG_EMPTY, &r), AG_ERROR_ARGUMENT);
}

static void several(ag_list in, ag_tensor **out, void *rule) {
    double on_stack[] = {0.5, 2};
    out[0] = ag_argmax(in.at[0], 0, false);
    out[1] = ag_add(ag_exp(in.at[0]), ag_wrap(ctx, AG_F64, AG_SHAPE(2), on_stack));
    out[2] = ag_mul(CALL(rule, in.at[2]), in.at[1]);
}

Test(interface, several_inputs_and_results_of_mixed_types) {
    ag_list in = AG_LIST(REALS(1, 2), INTEGERS(0, 4), ag_cast(REALS(0.5, 0.25), AG_F32));
    ag_report r;
    ag_check(ag_function_n(ctx, several, 3, FN(sine)), AG_WRT(2, 0), in, &r);
    EXPECT_PASS(r);
    ag_check(ag_function_n(ctx, several, 3, with_rules("r", sine, doubled_rule, NULL)),
             AG_WRT(2, 0), in, &r);
    EXPECT_REPORT(r, AG_FAILED, AG_WRONG_SLOPE, "r");
    cr_expect_str_eq(r.entry.input.text, "input 2 at [1]");
    cr_expect_str_eq(r.entry.output.text, "result 2 at [1]");
}

Test(interface, the_printed_report_keeps_names_as_text) {
    char name[200] = "a\n%s\x1b";
    while (strlen(name) < 190) memcpy(name + strlen(name), "\xc3\xa9", 3);
    ag_report r = checked(with_rules(name, sine, doubled_rule, NULL), ag_named(SCALAR(0), "t\r"));
    cr_expect(!strncmp(r.op.name, "a?%s?\xc3\xa9", 7) && strlen(r.op.name) % 2 == 1);
    char text[2000] = "";
    FILE *stream = fmemopen(text, sizeof text - 1, "w");
    cr_expect_eq(ag_print_report(stream, &r), AG_OK);
    fclose(stream);
    cr_expect(strstr(text, "FAILED, a wrong slope"), "%s", text);
    cr_expect(strstr(text, "in \"t?\" is given as 2, but is 1\n"), "%s", text);
    stream = fmemopen(text, 20, "w");
    cr_expect_eq(ag_print_report(stream, &r), AG_ERROR_EXTERNAL);
    fclose(stream);
    cr_expect_eq(ag_print_report(NULL, &r), AG_ERROR_ARGUMENT);
}

typedef struct {
    int64_t left, live;
} budget;

static void *allocate(size_t bytes, void *user) {
    budget *b = user;
    return b->left-- == 0 ? NULL : (b->live++, aligned_alloc(64, bytes));
}
static void release(void *memory, size_t bytes, void *user) {
    (void)bytes;
    ((budget *)user)->live--;
    free(memory);
}

BODY_OF_X(calling, SUM(ag_exp(CALL(user, x))))
BODY_OF_X(stopping, SUM(ag_mul(ag_abs(x), ag_stop_gradient(x))))
BODY_OF_X(singular, ag_sqrt(ag_square(ag_log(ag_add(x, 1)))))
BODY_OF_X(infinite, ag_sqrt(ag_sin(x)))

/* Refuses one allocation, and returns whether the check got by without it. */
static bool survives(ag_body *body, int64_t refused) {
    budget b = {-1, 0};
    ag_ctx *own = ctx;
    ctx = ag_ctx_new(&(ag_options){{allocate, release, &b}, .pool_bytes = 1});
    ag_fn *f = ag_function(ctx, body, with_rules("r", sine, doubled_rule, NULL));
    ag_tensor *x = ag_cast(REALS(0, 1), AG_F32);
    ag_report first = checked(f, x), r;
    size_t before = ag_memory(ctx).live_bytes;
    b.left = refused;
    ag_code code = ag_check(f, AG_WRT(0), AG_LIST(x), &r);
    cr_expect_eq(code, b.left < 0 ? AG_ERROR_MEMORY : AG_OK, "at %d: %s", (int)refused, r.detail);
    cr_expect_eq(r.verdict, code ? AG_UNDECIDED : first.verdict);
    cr_expect_eq(ag_memory(ctx).live_bytes, before);
    ag_ctx_free(ctx);
    ctx = own;
    cr_expect_eq(b.live, 0);
    return code == AG_OK;
}

Test(interface, any_allocation_may_fail_and_nothing_is_left_behind) {
    ag_body *bodies[] = {calling, stopping, singular, infinite};
    int64_t stride = getenv("AG_EVERY_ALLOCATION") ? 1 : 29;
    for (int k = 0; k < 4; k++)
        for (int64_t refused = 0; !survives(bodies[k], refused);) refused += stride;
}
