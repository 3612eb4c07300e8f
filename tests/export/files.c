/* The two files: what they say, that they are always the same, and what a failure leaves. */
#include "support/exported.h"
#include "support/fixture.h"
#include "support/models.h"

#include "kernels/isa.h"

#include <ambigrad/scalar.h>

#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

static exported_library files;

static void open_both(void) { open_context(), files = exported_begin(); }
static void close_both(void) { close_context(), exported_end(&files); }
TestSuite(files, .init = open_both, .fini = close_both);

static ag_tensor *squares(ag_list in, void *user) {
    (void)user;
    return ag_square(in.at[0]);
}

static ag_code export_as(ag_fn *f, ag_list like, const char *name, ag_export_options options) {
    options.folder = files.folder.text;
    return ag_export_c(f, like, name, options);
}

static ag_code export_squares(const char *name, ag_export_options options) {
    return export_as(ag_function(ctx, squares, NULL), AG_LIST(REALS(1, 2)), name, options);
}

static size_t files_in_folder(void) {
    glob_t found = {0};
    glob(say("%s/*", files.folder.text).text, 0, NULL, &found);
    glob(say("%s/.[!.]*", files.folder.text).text, GLOB_APPEND, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void expect_in(const char *file, const char *words) {
    char *text = exported_text(&files, file);
    cr_expect(text && strstr(text, words), "%s lacks \"%s\"", file, words);
    free(text);
}

static void run_in_folder(const char *command) {
    cr_expect_eq(system(say("cd '%s' && %s", files.folder.text, command).text), 0, "%s", command);
}

Test(files, the_header_gives_shapes_and_patterns_by_name) {
    ag_list like = AG_LIST(ag_named(MATRIX(2, 1, 2, 3, 4, 5, 6), "the state"));
    ag_fn *f = ag_sparse_jacobian(ag_function(ctx, squares, NULL), AG_WRT(0), like,
                                  (ag_sparse_options){0});
    export_as(ag_compile(f), like, "slopes",
              (ag_export_options){.inputs = AG_NAMES("x"), .results = AG_NAMES("entries")});
    for (const char *const *line =
             (const char *[]){"ag_export_c of ambigrad", "ag_sparse_jacobian of ag_function",
                              "the state", "#define SLOPES_X_DIM1 3", "#define SLOPES_X_SIZE 6",
                              "#define SLOPES_ENTRIES_ROWS 6",
                              "const double *in_x, double *out_entries", NULL};
         *line; line++)
        expect_in("slopes.h", *line);
    expect_in("slopes.c", "slopes_entries_row_start[7] = {\n    0, 1, 2, 3, 4, 5, 6,");
    expect_in("slopes.c", "slopes_entries_column[6] = {\n    0, 1, 2, 3, 4, 5,");
    run_in_folder("clang -xc++ -Wall -Wextra -Werror -fsyntax-only slopes.h");
}

/* Nothing to write to, and nothing to link but libm. */
Test(files, the_code_has_no_state) {
    ag_fn *f = ag_jacobian(ag_function(ctx, arm_torques, NULL), AG_WRT(0), AG_AUTO);
    export_as(f, AG_LIST(ag_ones(ctx, AG_F64, AG_SHAPE(ARM_INPUTS))), "arm",
              (ag_export_options){.casadi = "f"});
    run_in_folder(
        BY_GCC
        " -c -fno-stack-protector arm.c && ! nm arm.o | grep -v ' [TtRr] \\| U \\(sin\\|cos\\)$'");
}

Test(files, any_text_stays_a_comment) {
    static const char text[] = "*/ oops /* ?\?/\n\\\n*\\\n/ \\ \n#error\r@ {$x0 %s "
                               "\xE2\x80\xAE\xE2\x80\xAC caf\xC3\xA9 \\";
    exported_add(&files, ag_function(ctx, squares, NULL), AG_LIST(ag_named(REALS(1, 2), text)),
                 (ag_export_options){.comment = text});
    expect_in("f0.h", "@ {$x0 %s"), expect_in("f0.c", "caf\xC3\xA9");
    cr_expect(exported_build(&files, BY_TCC) && exported_build(&files, BY_GCC) &&
              exported_build(&files, BY_CLANG));
}

static ag_tensor *with_long_helpers(ag_list in, void *user) {
    (void)user;
    return ag_solve(ag_gammainc(in.at[0], in.at[0]), in.at[0]);
}

Test(files, a_name_may_be_one_that_a_helper_has) {
    for (const char *const *name = (const char *[]){"mul", "series", "X", "i0", "v1", NULL}; *name;
         name++) {
        export_as(ag_function(ctx, with_long_helpers, NULL), AG_LIST(MATRIX(2, 1, 2, 3, 4)), *name,
                  (ag_export_options){.inputs = AG_NAMES("work"), .casadi = "add"});
        run_in_folder(say(BY_TCC " -c %s.c", *name).text);
    }
}

Test(files, bad_names_are_refused) {
    const char *const bad[][2] = {{"", "no C identifier"},      {"2nd", "no C identifier"},
                                  {"../up", "no C identifier"}, {"a b", "no C identifier"},
                                  {"while", "keyword"},         {"class", "keyword"},
                                  {"sinf", "reserved"},         {"main", "reserved"},
                                  {"_Own", "reserved"},         {NULL, "is NULL"}};
    for (size_t k = 0; k < sizeof bad / sizeof *bad; k++)
        EXPECT_ERROR(export_squares(bad[k][0], (ag_export_options){0}), AG_ERROR_ARGUMENT,
                     bad[k][1]);
    EXPECT_ERROR(export_squares(say("f%0200d", 1).text, (ag_export_options){0}), AG_ERROR_ARGUMENT,
                 "longer");
    const struct {
        ag_export_options options;
        const char *words;
    } worse[] = {{{.inputs = AG_NAMES("x[0]")}, "an input, \"x[0]\", is no C identifier"},
                 {{.inputs = AG_NAMES("a", "b")}, "1 inputs, but 2 names"},
                 {{.inputs = AG_NAMES("x"), .results = AG_NAMES("X")}, "two arrays are named"},
                 {{.casadi = "f"}, "another name"},
                 {{.casadi = "f()"}, "CasADi, \"f()\""}};
    for (size_t k = 0; k < sizeof worse / sizeof *worse; k++)
        EXPECT_ERROR(export_squares("f", worse[k].options), AG_ERROR_ARGUMENT, worse[k].words);
    cr_expect_eq(files_in_folder(), 0);
}

AG_BODY(doubled, { y[0] = ag_mul(2, x[0]); })

static ag_tensor *eigenvalues(ag_list in, void *user) {
    (void)user;
    ag_tensor *values, *vectors;
    ag_eigh(in.at[0], &values, &vectors);
    return values;
}

static ag_tensor *plus_user(ag_list in, void *tensor) {
    return ag_add(in.at[0], (ag_tensor *)tensor);
}

static ag_tensor *outer_sum(ag_list in, void *user) {
    (void)user;
    return ag_add(in.at[0], ag_unsqueeze(in.at[0], 1));
}

Test(files, what_cannot_be_exported_is_named) {
    ag_export_options plain = {0};
    ag_list one = AG_LIST(REALS(1));
    ag_fn *foreign = ag_scalar_function(ctx, AG_BODIES(doubled), 1, AG_SCALAR, NULL);
    EXPECT_ERROR(export_as(foreign, one, "f", plain), AG_ERROR_ARGUMENT,
                 "scalar_function (\"doubled\")");
    EXPECT_ERROR(
        export_as(ag_function(ctx, eigenvalues, NULL), AG_LIST(MATRIX(2, 1, 0, 0, 2)), "f", plain),
        AG_ERROR_ARGUMENT, "op eigh");
    double changing = 1;
    ag_tensor *wrapped = ag_wrap(ctx, AG_F64, AG_SHAPE(1), &changing);
    EXPECT_ERROR(export_as(ag_function(ctx, plus_user, wrapped), one, "f", plain), AG_ERROR_STATE,
                 "wrapped memory");
    EXPECT_ERROR(export_as(ag_function(ctx, outer_sum, NULL),
                           AG_LIST(ag_zeros(ctx, AG_F32, AG_SHAPE(50000))), "f", plain),
                 AG_ERROR_LIMIT, "2^31");
    EXPECT_ERROR(export_as(ag_function(ctx, squares, NULL), AG_LIST(ag_cast(REALS(1), AG_C128)),
                           "f", (ag_export_options){.casadi = "g"}),
                 AG_ERROR_TYPE, "complex");
    EXPECT_ERROR(export_as(NULL, one, "f", plain), AG_ERROR_ARGUMENT, "function is NULL");
    EXPECT_ERROR(export_as(foreign, AG_LIST(NULL), "f", plain), AG_ERROR_ARGUMENT,
                 "input 0 is NULL");
    cr_expect_eq(files_in_folder(), 0);
}

Test(files, a_failure_leaves_the_old_files) {
    EXPECT_ERROR(
        ag_export_c(ag_function(ctx, squares, NULL), AG_LIST(REALS(1)), "f",
                    (ag_export_options){.folder = say("%s/absent", files.folder.text).text}),
        AG_ERROR_EXTERNAL, "No such file");
    run_in_folder("echo old > f.h && mkdir f.c");
    EXPECT_ERROR(export_squares("f", (ag_export_options){0}), AG_ERROR_EXTERNAL, "f.c");
    run_in_folder("rmdir f.c && echo old > f.c");
    /* Room for the header, but not for the source. */
    struct rlimit before, small;
    getrlimit(RLIMIT_FSIZE, &before);
    small = (struct rlimit){4000, before.rlim_max};
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    export_as(ag_function(ctx, arm_torques, NULL),
              AG_LIST(ag_ones(ctx, AG_F64, AG_SHAPE(ARM_INPUTS))), "f", (ag_export_options){0});
    setrlimit(RLIMIT_FSIZE, &before);
    EXPECT_ERROR(0, AG_ERROR_EXTERNAL, "f.c");
    expect_in("f.h", "old"), expect_in("f.c", "old");
    cr_expect_eq(files_in_folder(), 2);
    export_squares("f", (ag_export_options){0});
    expect_in("f.h", "int f("), expect_in("f.c", "int f(");
    cr_expect_eq(files_in_folder(), 2);
}

/* Its constants come from sums, products and functions, whose kernels round differently. */
static ag_tensor *with_folded_constants(ag_list in, void *user) {
    ag_tensor *table =
        ag_reshape(ag_lgamma(ag_linspace(ctx, AG_F64, 0.1, 9, 7L * 21)), AG_SHAPE(7, 21));
    ag_tensor *mixer = ag_gelu(ag_mul(1e-2, ag_matmul(table, ag_transpose(ag_sin(table), 0, 1))));
    return ag_matmul(ag_div(mixer, ag_sum(table, AG_ALL_AXES)), arm_torques(in, user));
}

static char *text_of_a_new_export(void) {
    ag_fn *f = ag_jacobian(ag_function(ctx, with_folded_constants, NULL), AG_WRT(0), AG_AUTO);
    export_as(f, AG_LIST(ag_ones(ctx, AG_F64, AG_SHAPE(ARM_INPUTS))), "f", (ag_export_options){0});
    return exported_text(&files, "f.c");
}

Test(files, the_text_is_the_same_on_any_host) {
    char *first = text_of_a_new_export();
    cr_assert_not_null(first, "%s", ag_message(ctx));
    for (int isa = (int)ag_chosen_isa; isa >= AG_ISA_PORTABLE; isa--) {
        ag_chosen_isa = isa;
        setenv("AG_BACKEND", isa % 2 ? "native" : "interpreter", 1);
        char *again = text_of_a_new_export();
        cr_expect(again && strcmp(first, again) == 0, "it differs for %s", ag_instruction_set());
        free(again);
    }
    free(first);
}
