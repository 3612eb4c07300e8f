/* A tool for GradBench: answers each line of JSON on standard input with one on standard output. */
#include "job.h"
#include "support/timing.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] = "usage: gradbench [--multithreaded] [--print-plans] < MESSAGES\n"
                            "  --multithreaded  let plans use OpenMP's threads\n"
                            "  --print-plans    write each plan to standard error\n";

enum { MOST_RUNS = 1 << 27, MOST_SECONDS = 3600 };

extern const eval ba_eval, det_eval, gmm_eval, hello_eval, ht_eval, kmeans_eval, llsq_eval,
    lse_eval, lstm_eval, ode_eval, particle_eval, saddle_eval;
static const eval *const evals[] = {&ba_eval,   &det_eval,    &gmm_eval,      &hello_eval,
                                    &ht_eval,   &kmeans_eval, &llsq_eval,     &lse_eval,
                                    &lstm_eval, &ode_eval,    &particle_eval, &saddle_eval};

static bool print_plans;

/* In nanoseconds. */
typedef struct {
    long long prepare, *runs;
    size_t count;
} timings;

static const char *text_of(json_object *message, const char *key) {
    const char *text = json_object_get_string(json_object_object_get(message, key));
    return text ? text : "";
}

static const char *json_text(json_object *x) {
    return json_object_to_json_string_ext(x, JSON_C_TO_STRING_PLAIN);
}

static const eval *find_eval(job *j, const char *module) {
    for (size_t k = 0; k < sizeof evals / sizeof *evals; k++)
        if (strcmp(evals[k]->module, module) == 0) return evals[k];
    refuse(j, "\"module\" names no eval of this tool");
    return NULL;
}

static void set_up(job *j, const eval *e, const char *function) {
    for (size_t k = 0; k < sizeof e->functions / sizeof *e->functions; k++)
        if (e->functions[k] && strcmp(e->functions[k], function) == 0) {
            j->function = (int)k;
            e->set_up(j);
            return;
        }
    refuse(j, "\"function\" names no function of %s", e->module);
}

static long long time_one_run(job *j) {
    double start = seconds_now();
    j->run(j);
    return llround(1e9 * (seconds_now() - start));
}

static timings time_runs(job *j) {
    int64_t min_runs = has_field(j, "min_runs") ? read_integer(j, "min_runs", 0, MOST_RUNS) : 1;
    double seconds_left = has_field(j, "min_seconds") ? read_number(j, "min_seconds") : 0;
    if (seconds_left > MOST_SECONDS) refuse(j, "\"min_seconds\" is past %d", MOST_SECONDS);
    timings t = {0};
    /* A plan is recorded by its first call. No number of that call is used again. */
    if (j->plan && !failed(j)) t.prepare = time_one_run(j);
    if (j->plan && print_plans)
        ag_print_plan(stderr, j->plan, (ag_list){j->in, j->inputs}, AG_PLAN_TEXT);
    for (size_t room = 0; !t.count || (int64_t)t.count < min_runs || seconds_left > 0; t.count++) {
        if (t.count == MOST_RUNS) refuse(j, "\"min_seconds\" needs over %d runs", MOST_RUNS);
        if (t.count == room) {
            long long *more = take(j, (int64_t)(room = 2 * room + 1024), sizeof *more);
            if (more && t.count) memcpy(more, t.runs, t.count * sizeof *more);
            t.runs = more;
        }
        if (!t.runs || failed(j)) break;
        t.runs[t.count] = time_one_run(j);
        seconds_left -= 1e-9 * (double)t.runs[t.count];
    }
    return t;
}

static void evaluate(job *j, json_object *message) {
    const eval *e = find_eval(j, text_of(message, "module"));
    j->input = json_object_object_get(message, "input");
    if (e) set_up(j, e, text_of(message, "function"));
    if (failed(j)) return;
    timings t = time_runs(j);
    if (failed(j)) return;
    json_object *output = j->answer ? j->answer(j) : tensor_json(j->out[0]);
    printf(",\"success\":true,\"output\":%s,\"timings\":[", json_text(output));
    json_object_put(output);
    /* There can be millions, which as JSON objects would take gigabytes. */
    if (j->plan) printf("{\"name\":\"prepare\",\"nanoseconds\":%lld},", t.prepare);
    for (size_t k = 0; k < t.count; k++)
        printf("%s{\"name\":\"evaluate\",\"nanoseconds\":%lld}", k ? "," : "", t.runs[k]);
    printf("]");
}

static json_object *parse(job *j, const char *line, size_t length) {
    json_tokener *tokener = length < INT32_MAX ? json_tokener_new() : NULL;
    if (!tokener) return refuse(j, "the message is too long"), NULL;
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    json_object *message = json_tokener_parse_ex(tokener, line, (int)length + 1);
    enum json_tokener_error error = json_tokener_get_error(tokener);
    if (error)
        refuse(j, "the message is not JSON: %s at byte %zu", json_tokener_error_desc(error),
               json_tokener_get_parse_end(tokener));
    else if (!json_object_object_get(message, "kind"))
        refuse(j, "the message is no object with a \"kind\"");
    json_tokener_free(tokener);
    return message;
}

static void respond(const char *line, size_t length) {
    job j = {.ctx = ag_ctx_new(NULL)};
    json_object *message = parse(&j, line, length);
    const char *kind = text_of(message, "kind");
    printf("{\"id\":%s", json_text(json_object_object_get(message, "id")));
    if (strcmp(kind, "start") == 0) printf(",\"tool\":\"ambigrad\"");
    if (strcmp(kind, "define") == 0 && find_eval(&j, text_of(message, "module")))
        printf(",\"success\":true");
    if (strcmp(kind, "evaluate") == 0) evaluate(&j, message);
    if (failed(&j)) {
        printf(",\"success\":false");
        print_error_field(ag_message(j.ctx));
    }
    printf("}\n");
    json_object_put(message);
    ag_ctx_free(j.ctx);
}

int main(int argc, char **argv) {
    bool multithreaded = false;
    for (int k = 1; k < argc; k++) {
        if (strcmp(argv[k], "--multithreaded") == 0)
            multithreaded = true;
        else if (strcmp(argv[k], "--print-plans") == 0)
            print_plans = true;
        else
            return print_usage(usage, strcmp(argv[k], "--help") == 0);
    }
    if (!multithreaded) omp_set_num_threads(1);
    char *line = NULL;
    size_t room = 0;
    for (ssize_t length; fflush(stdout) == 0 && (length = getline(&line, &room, stdin)) >= 0;)
        if (strspn(line, " \t\r\n") < (size_t)length) respond(line, (size_t)length);
    free(line);
    return ferror(stdin) || ferror(stdout);
}
