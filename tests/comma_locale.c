/* Every text is the same in a locale whose numbers have a comma. The build makes that locale. */
#include "support/fixture.h"

#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

SUITE_WITH_CONTEXT(comma_locale);

typedef void writer(FILE *stream);

static char *written(writer *write) {
    char *text;
    size_t bytes;
    FILE *stream = open_memstream(&text, &bytes);
    write(stream);
    fclose(stream);
    return text;
}

static void expect_same_text(writer *write, const char *part) {
    char *plain = written(write);
    cr_expect(strstr(plain, part), "no \"%s\" in: %s", part, plain);
    setenv("LOCPATH", BUILD_FOLDER "/locales", true);
    setenv("LANGUAGE", "de", true);
    cr_assert(setlocale(LC_ALL, "comma"));
    char *local = written(write);
    cr_expect(strcmp(local, plain) == 0, "%s", local);
    cr_expect(strcmp(say("%g", 0.5).text, "0,5") == 0, "the caller has lost the comma");
    setlocale(LC_ALL, "C");
    free(plain), free(local);
}

static void write_message(FILE *stream) {
    fputs(ag_message(ctx), stream);
    ag_clear_error(ctx);
}

static void tensors(FILE *stream) {
    ag_print(stream, REALS(1234.5, 1e-20));
    ag_print(stream, ag_complex(REALS(0.5), REALS(-1.25)));
}

Test(comma_locale, tensors) { expect_same_text(tensors, "1234.5"); }

static ag_tensor *kinked(ag_list in, void *user) {
    (void)user;
    return ag_sum(ag_mul(1.5, ag_maximum(in.at[0], 0.25)), AG_ALL_AXES);
}

static void plans(FILE *stream) {
    ag_fn *f = ag_compile(ag_function(ctx, kinked, NULL));
    ag_print_plan(stream, f, AG_LIST(REALS(1, 2)), AG_PLAN_TEXT);
    ag_print_plan(stream, f, AG_LIST(REALS(1, 2)), AG_PLAN_GRAPHVIZ);
}

Test(comma_locale, plans) { expect_same_text(plans, "0.25"); }

static void report(FILE *stream) {
    ag_report found;
    ag_check(ag_function(ctx, kinked, NULL), AG_WRT(0), AG_LIST(REALS(0.25, 2)), &found);
    ag_print_report(stream, &found);
}

Test(comma_locale, reports) { expect_same_text(report, "here 0.25"); }

static ag_tensor *rotated_less(ag_list in, void *user) {
    (void)user;
    return ag_sub(ag_roll(in.at[0], 1, 0), in.at[1]);
}

static ag_tensor *first(ag_list in, void *user) {
    (void)user;
    return in.at[0];
}

static void failed_solve(FILE *stream) {
    ag_fn *root = ag_root(ag_function(ctx, rotated_less, NULL), ag_function(ctx, first, NULL),
                          (ag_implicit_options){.method = AG_SOLVE_MATRIX_FREE, .max_products = 1});
    ag_tensor *zeros = REALS(0, 0, 0, 0), *out[2] = {0};
    ag_call(ag_jvp(root, AG_WRT(1)), AG_LIST(zeros, zeros, REALS(1, 0, 0, 0)), AG_OUT(out));
    write_message(stream);
}

Test(comma_locale, messages) { expect_same_text(failed_solve, "not 1.0e-10"); }

static void files(FILE *stream) {
    phrase path = say(BUILD_FOLDER "/comma-%d.npy", getpid());
    ag_save_npy(path.text, ag_full(ctx, AG_F64, AG_SHAPE(1000, 2), 0.5));
    ag_print(stream, ag_load_npy(ctx, path.text));
    unlink(path.text);
    ag_load_npy(ctx, path.text);
    write_message(stream);
}

Test(comma_locale, files) { expect_same_text(files, "No such file"); }
