/* Talks to the GradBench tool: with that benchmark's cases if they lie beside the project, and with
 * requests whose answers are known in closed form. */
#include "support/compare.h"

#include <criterion/criterion.h>
#include <glob.h>
#include <json-c/json.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AT(object, key) json_object_object_get(object, key)

/* Sends the text, and gives the list of answers. A ' in the text stands for a ". */
static json_object *converse(const char *text) {
    char path[] = BUILD_FOLDER "/tests/gradbench-XXXXXX", *line = NULL;
    FILE *file = fdopen(mkstemp(path), "w");
    cr_assert_not_null(file);
    for (; *text; text++) fputc(*text == '\'' ? '"' : *text, file);
    fclose(file);
    cr_assert_eq(setenv("PROGRAM", BUILD_FOLDER "/bench/gradbench", 1) | setenv("FILE", path, 1),
                 0);
    FILE *pipe = popen("\"$PROGRAM\" < \"$FILE\"", "r");
    cr_assert_not_null(pipe);
    json_object *answers = json_object_new_array();
    for (size_t room = 0; getline(&line, &room, pipe) > 0;)
        json_object_array_add(answers, json_tokener_parse(line));
    free(line);
    cr_expect_eq(pclose(pipe), 0);
    unlink(path);
    return answers;
}

static json_object *evaluate(const char *module, const char *function, const char *input) {
    size_t room = strlen(input) + 256;
    char *text = malloc(room);
    snprintf(text, room, "{'id':1,'kind':'evaluate','module':'%s','function':'%s','input':%s}",
             module, function, input);
    json_object *answers = converse(text);
    json_object *answer = json_object_get(json_object_array_get_idx(answers, 0));
    json_object_put(answers);
    free(text);
    return answer;
}

/* GradBench's own measure; infinite if the forms differ. */
static double distance(json_object *a, json_object *b) {
    if (!a || json_object_get_type(a) != json_object_get_type(b)) return INFINITY;
    double worst = 0, x = json_object_get_double(a), y = json_object_get_double(b);
    if (json_object_is_type(a, json_type_array)) {
        if (json_object_array_length(a) != json_object_array_length(b)) return INFINITY;
        for (size_t k = 0; k < json_object_array_length(a); k++)
            worst = fmax(
                worst, distance(json_object_array_get_idx(a, k), json_object_array_get_idx(b, k)));
        return worst;
    }
    if (json_object_is_type(a, json_type_object)) {
        if (json_object_object_length(a) != json_object_object_length(b)) return INFINITY;
        json_object_object_foreach(a, key, value) worst = fmax(worst, distance(value, AT(b, key)));
        return worst;
    }
    if (x == y) return 0;
    bool comparable = json_object_is_type(a, json_type_double) && isfinite(x - y);
    return comparable ? fabs(x - y) / fmax(1, fabs(x) + fabs(y)) : INFINITY;
}

static void expect_output(const char *module, const char *function, const char *input,
                          json_object *expected) {
    json_object *answer = evaluate(module, function, input);
    cr_expect_leq(distance(AT(answer, "output"), expected), 1e-8, "%s %s of %.60s: %.300s", module,
                  function, input, json_object_get_string(answer));
    json_object_put(answer);
}

Test(gradbench, the_benchmarks_cases_are_reproduced) {
    glob_t files;
    if (glob(PROJECT_FOLDER "/../shared/gradbench/*.jsonl", 0, NULL, &files) != 0)
        cr_skip_test("GradBench's cases are not in ../shared/gradbench");
    for (size_t i = 0; i < files.gl_pathc; i++) {
        FILE *file = fopen(files.gl_pathv[i], "r");
        cr_assert_not_null(file);
        char *line = NULL;
        int cases = 0;
        for (size_t room = 0; getline(&line, &room, file) > 1; cases++) {
            json_object *c = json_tokener_parse(line);
            cr_assert_not_null(c, "%s:%d", files.gl_pathv[i], cases + 1);
            expect_output(json_object_get_string(AT(c, "module")),
                          json_object_get_string(AT(c, "function")),
                          json_object_to_json_string(AT(c, "input")), AT(c, "output"));
            json_object_put(c);
        }
        cr_expect_gt(cases, 0, "%s is empty", files.gl_pathv[i]);
        free(line);
        fclose(file);
    }
    globfree(&files);
}

#define UNTURNED_CAMERA "'cam':[0,0,0, 0,0,0, 2, 0,0, 0,0],'x':[1,2,1],'w':3,'feat':[1,1]"
#define ONE_GAUSSIAN                                                                               \
    "{'d':1,'k':1,'n':1,'x':[[2]],'m':0,'gamma':1,'alpha':[0],'mu':[[0]],'q':[[0]],"

Test(gradbench, small_requests_have_their_closed_forms) {
    static const char *const cases[][4] = {
        {"hello", "double", "4", "8.0"},
        {"lse", "primal", "{'x':[-1000,-1000]}", "-999.30685281944"},
        {"lse", "gradient", "{'x':[1000,1000,0]}", "[0.5,0.5,0.0]"},
        {"det", "primal", "{'ell':2,'A':[1,2,3,4]}", "-2.0"},
        {"det", "gradient", "{'ell':1,'A':[5]}", "[1.0]"},
        {"det", "gradient", "{'ell':3,'A':[2,0,0,0,3,1,0,0,4]}",
         "[12.0,0.0,0.0,0.0,8.0,0.0,0.0,-2.0,6.0]"},
        {"llsq", "gradient", "{'n':3,'x':[1,2]}", "[3.0,2.0]"},
        {"ode", "primal", "{'s':3,'x':[3,5]}", "[6.0,30.0]"},
        {"ode", "gradient", "{'s':5,'x':[3,5,6]}", "[40.0,24.0,20.0]"},
        {"ode", "gradient", "{'s':1,'x':[3]}", "[2.0]"},
        {"kmeans", "dir",
         "{'points':[[1e9],[1000000001],[1000000004]],'centroids':[[1e9],[1000000003]]}",
         "[[-0.5],[-1.0]]"},
        {"kmeans", "dir", "{'points':[[1],[3]],'centroids':[[0],[2]]}", "[[-1.0],[-1.0]]"},
        {"gmm", "jacobian", ONE_GAUSSIAN "'l':[[]]}",
         "{\"alpha\":[0.0],\"mu\":[[2.0]],\"q\":[[-4.0]],\"l\":[[]]}"},
        {"lstm", "objective",
         "{'sequence':[[0],[1]],'state':[[0],[0]],'extra_params':[[0],[0],[0]],'main_params':[[0,0,"
         "0,0],[0,0,0,0]]}",
         "1.09861228866811"},
        {"ba", "objective", "{'n':2,'m':2,'p':5," UNTURNED_CAMERA "}",
         "{\"reproj_error\":{\"elements\":[3.0,9.0],\"repeated\":5},\"w_err\":{\"element\":-8.0,"
         "\"repeated\":5}}"},
        {"saddle", "fr", "{'start':[0,0]}", "[0.0,0.0,0.0,0.0]"}};
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        json_object *expected = json_tokener_parse(cases[k][3]);
        expect_output(cases[k][0], cases[k][1], cases[k][2], expected);
        json_object_put(expected);
    }
}

Test(gradbench, a_bad_request_is_told_its_cause) {
    static const char *const cases[][4] = {
        {"gmn", "objective", "{}", "names no eval"},
        {"lse", "hessian", "{'x':[1]}", "no function of lse"},
        {"lse", "primal", "null", "\"x\" is missing"},
        {"lse", "primal", "{'x':3}", "\"x\" must be a list"},
        {"lse", "primal", "{'x':[1,'2']}", "only finite numbers"},
        {"lse", "primal", "{'x':[1e999]}", "only finite numbers"},
        {"lse", "gradient", "{'x':[]}", "empty"},
        {"lse", "primal", "{'x':[1],'min_runs':-1}", "\"min_runs\" has -1"},
        {"lse", "primal", "{'x':[1],'min_seconds':1e9}", "\"min_seconds\" is past"},
        {"hello", "square", "[]", "\"input\" must be a finite number"},
        {"det", "primal", "{'ell':2,'A':[1,2,3]}", "has length 3 on axis 0, and needs 4"},
        {"det", "primal", "{'ell':40,'A':[]}", "from 1 to 12"},
        {"llsq", "primal", "{'n':2.5,'x':[1]}", "needs an integer"},
        {"kmeans", "dir", "{'points':[[1,2],[3]],'centroids':[[1,2]]}", "length 1 on axis 1"},
        {"kmeans", "cost", "{'points':[[1]],'centroids':[]}", "is empty"},
        {"gmm", "objective", ONE_GAUSSIAN "'l':[[1]]}", "\"l\" has length 1"},
        {"ba", "jacobian", "{'n':0,'m':1,'p':1," UNTURNED_CAMERA "}", "\"n\" has 0"},
        {"ba", "jacobian", "{'n':1,'m':1,'p':1e12," UNTURNED_CAMERA "}", "\"p\" has"},
        {"ht", "jacobian", "{'data':3}", "data.model.base_relatives"},
        {"lstm", "jacobian", "{'sequence':[[0],[1]],'state':[[0]]}", "two rows for each layer"},
        {"ode", "gradient", "{'s':0,'x':[1]}", "\"s\" has 0"},
        {"particle", "ff", "{'w':9}", "does not reach the axis"},
        {"saddle", "rr", "{'start':[1e300,1]}", "no minimum"}};
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        json_object *answer = evaluate(cases[k][0], cases[k][1], cases[k][2]);
        const char *error = json_object_get_string(AT(answer, "error"));
        cr_expect(error && strstr(error, cases[k][3]) &&
                      !json_object_get_boolean(AT(answer, "success")),
                  "expected %s, got %s", cases[k][3], json_object_get_string(answer));
        json_object_put(answer);
    }
}

Test(gradbench, every_line_gets_its_answer) {
    json_object *answers = converse("{'id':0,'kind':'start'}\r\n\n"
                                    "{'id':1,'kind':'define','module':'ht'}\n"
                                    "{'id':2,'kind':'define','module':'other'}\n"
                                    "{'id':3,'kind':'defi\n"
                                    "[4]\n"
                                    "{'id':5,'kind':'analysis','of':1,'valid':true}");
    static const char *const starts[] = {
        "{\"id\":0,\"tool\":\"ambigrad\"}", "{\"id\":1,\"success\":true}",
        "{\"id\":2,\"success\":false,",     "{\"id\":null,\"success\":false,",
        "{\"id\":null,\"success\":false,",  "{\"id\":5}"};
    cr_assert_eq(json_object_array_length(answers), 6);
    for (size_t k = 0; k < 6; k++) {
        const char *got = json_object_to_json_string_ext(json_object_array_get_idx(answers, k), 0);
        cr_expect_eq(strncmp(got, starts[k], strlen(starts[k])), 0, "%s", got);
    }
    json_object_put(answers);
}

Test(gradbench, runs_reach_both_minimums) {
    const struct {
        int runs;
        double seconds;
    } asked[] = {{2000, 0}, {1, 0.002}};
    for (int k = 0; k < 2; k++) {
        json_object *answer = evaluate(
            "lse", "primal",
            say("{'x':[1,2],'min_runs':%d,'min_seconds':%g}", asked[k].runs, asked[k].seconds)
                .text);
        json_object *timings = AT(answer, "timings");
        cr_assert_not_null(timings);
        int runs = 0;
        int64_t total = 0;
        for (size_t i = 0; i < json_object_array_length(timings); i++) {
            json_object *timing = json_object_array_get_idx(timings, i);
            if (strcmp(json_object_get_string(AT(timing, "name")), "evaluate") != 0) continue;
            runs++, total += json_object_get_int64(AT(timing, "nanoseconds"));
        }
        cr_expect(asked[k].seconds ? total >= 1e9 * asked[k].seconds : runs == asked[k].runs);
        json_object_put(answer);
    }
}
