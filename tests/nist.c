/* Runs the example fit_nist: on NIST's files if they lie beside the project, and on its own. */
#include "support/compare.h"

#include <criterion/criterion.h>
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    int status;
    char text[2048]; /* both streams */
} outcome;

static outcome fit(const char *path) {
    cr_assert_eq(setenv("PROGRAM", BUILD_FOLDER "/examples/fit_nist", 1) | setenv("FILE", path, 1),
                 0);
    FILE *pipe = popen("\"$PROGRAM\" \"$FILE\" 2>&1", "r");
    cr_assert_not_null(pipe);
    outcome o = {0};
    o.text[fread(o.text, 1, sizeof o.text - 1, pipe)] = 0;
    int status = pclose(pipe);
    o.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    return o;
}

static void expect_digits(const outcome *o, const char *name, int k, double value,
                          double deviation) {
    const char *line = strstr(o->text, say("b%d ", k).text);
    double got[2];
    cr_assert(o->status == 0 && line && sscanf(line, "%*s %lf %lf", got, got + 1) == 2, "%s: %s",
              name, o->text);
    cr_expect_leq(fabs(got[0] / value - 1), 1e-6, "%s: b%d is %.11g, not %.11g", name, k, got[0],
                  value);
    /* Lanczos1's residuals are rounding errors. */
    if (!strstr(name, "Lanczos1"))
        cr_expect_leq(fabs(got[1] / deviation - 1), 1e-5,
                      "%s: the deviation of b%d is %.11g, not %.11g", name, k, got[1], deviation);
}

Test(nist, certified_values_are_reproduced) {
    glob_t files;
    if (glob(PROJECT_FOLDER "/../shared/nist/*.dat", 0, NULL, &files) != 0)
        cr_skip_test("NIST's files are not in ../shared/nist");
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *path = files.gl_pathv[i];
        outcome o = fit(path);
        FILE *file = fopen(path, "r");
        cr_assert_not_null(file);
        int k = 0;
        double value, deviation;
        for (char line[256]; fgets(line, sizeof line, file);)
            if (sscanf(line, " b%d = %*f %*f %lf %lf", &k, &value, &deviation) == 3)
                expect_digits(&o, path, k, value, deviation);
        cr_expect_geq(k, 2, "%s has no certified values", path);
        fclose(file);
    }
    globfree(&files);
}

/* log y = 1, 3, 2, 5 at x = 0, 1, 2, 3, whose least-squares line is known in closed form. */
static const char sample[] = "Data: 1 Response\n"
                             "      4 Observations\n"
                             "Model: Linear Class\n"
                             "       2 Parameters (b1 and b2)\n"
                             "\n"
                             "       log[y] = b1 +\n"
                             "                b2*x  +  e\n"
                             "   Starting values     Certified Values\n"
                             "  Start 1  Start 2   Parameter  Standard Deviation\n"
                             "  b1 =  1  2  7.7  7.7\n"
                             "  b2 =  1  2  7.7  7.7\n"
                             "Data: y x\n"
                             "  2.718281828459045 0\n"
                             "  20.085536923187668 1\n"
                             "  7.38905609893065 2\n"
                             "  148.4131591025766 3\n";

/* Fits the sample with every `from` replaced. */
static outcome fit_edited(const char *from, const char *to) {
    char path[] = BUILD_FOLDER "/tests/nist-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    cr_assert(file && strstr(sample, from));
    for (const char *c = sample; *c;) {
        bool found = strncmp(c, from, strlen(from)) == 0;
        found ? fputs(to, file) : fputc(*c, file);
        c += found ? strlen(from) : 1;
    }
    fclose(file);
    outcome o = fit(path);
    unlink(path);
    return o;
}

Test(nist, a_file_fits_alike_however_it_was_saved) {
    static const char *const edits[][2] = {{"\n", "\n"},
                                           {"\n", "\r\n"},
                                           {"\n", "\r"},
                                           {"\n", " \n\n"},
                                           {" ", "\t"},
                                           {"6 3\n", "6 3"},
                                           {"6 3\n", "6 3\n\n \n"},
                                           {"7.7", "?"},
                                           {"  7.7  7.7", ""},
                                           {"Data: 1", "\xEF\xBB\xBF"
                                                       "Data: 1"}};
    for (size_t k = 0; k < sizeof edits / sizeof *edits; k++) {
        outcome o = fit_edited(edits[k][0], edits[k][1]);
        expect_digits(&o, say("edit %zu", k).text, 1, 1.1, sqrt(1.35 * 0.7));
        expect_digits(&o, say("edit %zu", k).text, 2, 1.1, sqrt(1.35 / 5));
    }
}

Test(nist, a_damaged_file_gets_the_line_and_the_cause) {
    static const char *const edits[][3] = {
        {"7.38905609893065", "7,389", "line 15: \"7,389\" is not a finite number"},
        {"7.38905609893065", "nan", "line 15: \"nan\" is not a finite number"},
        {"65 2", "65", "line 15: a number is missing"},
        {"65 2", "65 2 2", "line 15: more than 2 values"},
        {"  148.4131591025766 3\n", "", "line 15: the file ends after 3 of 4 observations"},
        {"6 3\n", "6 3\n1 4\n", "line 17: more than the 4 observations"},
        {"b2 =  1  2", "b2 =  1", "line 11: expected 2 or 4 values"},
        {"b2 =", "b3 =", "line 11: expected \"b2 =\""},
        {"b2*x", "b2*z", "`z` is not among the operands, at line 7"},
        {"log[y]", "log[y", "expected an operator or `)`, at line 6"},
        {"  +  e", "", "line 7: the model does not end"},
        {"b2*x", "x", "line 7: the model leaves out"},
        {"Model:", "Muddle:", "line 16: the file ends before \"Model:\""},
        {"2.718", "-2.718", "not finite"}};
    for (size_t k = 0; k < sizeof edits / sizeof *edits; k++) {
        outcome o = fit_edited(edits[k][0], edits[k][1]);
        cr_expect(o.status == 1 && strstr(o.text, edits[k][2]), "expected %s, got %d: %s",
                  edits[k][2], o.status, o.text);
    }
}
