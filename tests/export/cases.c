/* Every reference case, exported with all its figures as one function. AG_CASES and AG_CASE choose
 * the cases as for tests/cases.c. tcc compiles them, and AG_ALL_COMPILERS adds gcc and clang. */
#include "support/case_file.h"
#include "support/exported.h"
#include "support/routes.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CASES = 8192, MOST_FIGURES = 3 + 2 * MAX_INPUTS, ROOM_FOR_ANY_RESULT = 1 << 16 };

static const char *const routes[FIGURE_COUNT] = {"", "f", "r", "rf", "fff"};
static const char *const figure_names[FIGURE_COUNT] = {"value", "jvp", "vjp", "hvp", "third"};

static struct {
    exported_library library;
    int number[MOST_CASES]; /* of each case's function, or -1 */
    int visited, refused;
} run;

static bool has_op(const program *p, const char *names) {
    for (int k = 0; k < p->step_count; k++)
        if (strstr(names, say(" %s ", p->steps[k].op).text)) return true;
    return false;
}

static int results_of(const reference_case *c, figure which) {
    if (c->error || !c->program.wrt_count) return which == VALUE;
    /* Past its slope, the derivatives of a determinant take an SVD. */
    if (!c->expected[which][0] || (which > VJP && has_op(&c->program, " det "))) return 0;
    return which == VJP || which == HVP ? c->program.wrt_count : 1;
}

static void all_figures(ag_list in, ag_tensor **out, void *user) {
    reference_case *c = user;
    for (figure which = VALUE; which < FIGURE_COUNT; which++) {
        if (!results_of(c, which)) continue;
        route_stage stages[MAX_STAGES];
        tensors results = call_all(route_function(&c->program, routes[which], stages), in);
        for (int k = 0; k < results_of(c, which); k++) *out++ = results.at[k];
    }
}

static tensors arguments_of(const reference_case *c) {
    const program *p = &c->program;
    tensors in = joined(program_inputs(p), (ag_list){c->tangents, c->error ? 0 : p->wrt_count});
    if (c->cotangent) in.at[in.count++] = c->cotangent;
    return in;
}

static bool is_chosen(const reference_case *c) {
    const char *only = getenv("AG_CASE");
    return !only || strstr(c->name.text, only);
}

static void export_case(reference_case *c, void *user) {
    (void)user;
    if (!is_chosen(c)) return;
    cr_assert(!c->problem.text[0] && run.visited < MOST_CASES, "%s: %s", c->name.text,
              c->problem.text);
    int results = 0;
    for (figure which = VALUE; which < FIGURE_COUNT; which++) results += results_of(c, which);
    ag_ctx *ctx = c->program.ctx;
    tensors in = arguments_of(c);
    int number = run.number[run.visited++] =
        exported_add(&run.library, ag_function_n(ctx, all_figures, results, (void *)c),
                     list_of(&in), (ag_export_options){.comment = c->name.text});
    if (number >= 0 || c->error) return;
    run.refused++;
    if (!has_op(&c->program, " eigh svd qr lstsq sqrtm logm polar ") ||
        !strstr(ag_message(ctx), "has no form in plain C"))
        cr_expect_fail("%s: %s", c->name.text, ag_message(ctx));
}

static void check_case(reference_case *c, void *user) {
    (void)user;
    int number = is_chosen(c) ? run.number[run.visited++] : -1;
    if (number < 0) return;
    tensors in = arguments_of(c);
    if (c->error) {
        ag_tensor *room = ag_copy(ag_zeros(c->program.ctx, AG_F64, AG_SHAPE(ROOM_FOR_ANY_RESULT)));
        if (!exported_call(&run.library, number, list_of(&in), AG_LIST(room)))
            cr_expect_fail("%s: neither the export nor the call fails", c->name.text);
        return;
    }
    ag_tensor *out[MOST_FIGURES];
    int count = 0;
    for (figure which = VALUE; which < FIGURE_COUNT; which++)
        for (int k = 0; k < results_of(c, which); k++)
            out[count++] = ag_copy(ag_full_like(c->expected[which][k], 7));
    int status = exported_call(&run.library, number, list_of(&in), (ag_list){out, count});
    if (status) cr_expect_fail("%s: status %d", c->name.text, status);
    count = 0;
    for (figure which = VALUE; which < FIGURE_COUNT; which++)
        for (int k = 0; k < results_of(c, which); k++)
            EXPECT_CLOSE(out[count++], c->expected[which][k], c->rtol, c->atol, "%s (f%d), %s %d",
                         c->name.text, number, figure_names[which], k);
}

static void check_all_cases(const char *compiler) {
    run.library = exported_begin();
    for_each_case(getenv("AG_CASES"), NULL, export_case, NULL);
    printf("cases: %d exported, %d need LAPACK, %d fail as they should\n", run.library.count,
           run.refused, run.visited - run.library.count - run.refused);
    fflush(stdout);
    run.visited = 0;
    if (exported_build(&run.library, compiler))
        for_each_case(getenv("AG_CASES"), NULL, check_case, NULL);
    cr_expect_gt(run.visited, 0, "%s did not build any case", compiler);
    exported_end(&run.library);
}

Test(cases, by_tcc) { check_all_cases(BY_TCC); }

Test(cases, by_gcc) {
    if (!getenv("AG_ALL_COMPILERS")) cr_skip_test("AG_ALL_COMPILERS is not set");
    check_all_cases(BY_GCC);
}

Test(cases, by_clang) {
    if (!getenv("AG_ALL_COMPILERS")) cr_skip_test("AG_ALL_COMPILERS is not set");
    check_all_cases(BY_CLANG);
}
