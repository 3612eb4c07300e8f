/* Times ambigrad on the workloads, and prints a JSON line a row, as python/run.py does for a peer.
 * `extra_bytes` is the most memory in use beyond the inputs and results. */
#include "support/compare.h"
#include "support/fingerprint.h"
#include "support/timing.h"
#include "support/workloads.h"

#include <getopt.h>
#include <string.h>

static const char usage[] =
    "usage: peers [REGEX] [--scale X] [--eager | --compiled] [--budget SECONDS] [--plan]\n"
    "             [--programs]\n"
    "  REGEX     picks rows by their names, WORKLOAD/MODE/SIZE\n"
    "  --scale   multiplies each workload's first size\n"
    "  --programs  times the further programs instead of the headline's workloads\n"
    "  --budget   the time spent on each row after warm-up (0.2)\n"
    "  --plan    also writes each compiled row's plan to standard error\n";

typedef struct {
    double scale, budget;
    bool print_plan;
} settings;

typedef struct {
    bench_row row;
    ag_mark mark;
    ag_tensor *results[sizeof(((bench_row *)0)->out) / sizeof(ag_tensor *)];
} timed_row;

static bool call_in_place(void *user) {
    timed_row *t = user;
    return ag_call(t->row.function, t->row.in, (ag_slots){t->results, t->row.out_count}) == AG_OK;
}

/* Each call frees the last one's results, and makes its own. */
static bool call_afresh(void *user) {
    timed_row *t = user;
    ag_collect(t->mark, AG_EMPTY);
    for (int k = 0; k < t->row.out_count; k++)
        if (t->results[k] != AG_SKIP) t->results[k] = NULL;
    return call_in_place(t);
}

static bool time_row(const char *name, const workload *w, bool large, bench_mode mode,
                     bool compiled, settings how) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    bench_problem problem;
    problem_init(&problem, ctx, w, large, how.scale);
    size_t without_results = ag_memory(ctx).live_bytes;
    timed_row t = {.row = problem_row(&problem, mode)};
    size_t result_bytes = ag_memory(ctx).live_bytes - without_results;
    memcpy(t.results, t.row.out, sizeof t.results);
    if (compiled) t.row.function = ag_compile(t.row.function);
    t.mark = ag_mark_now(ctx);

    ag_reset_peak(ctx);
    size_t expected = ag_memory(ctx).live_bytes + (compiled ? 0 : result_bytes);
    timing time = measure(compiled ? call_in_place : call_afresh, &t, how.budget);
    size_t peak = ag_memory(ctx).peak_bytes;
    int first = t.row.first_derivative;
    fingerprint derivative = fingerprint_of((ag_list){t.results + first, t.row.out_count - first});
    if (compiled && how.print_plan) ag_print_plan(stderr, t.row.function, t.row.in, AG_PLAN_TIMED);

    printf("{\"row\": \"%s\", \"peer\": \"%s\"", name, compiled ? "ambigrad" : "ambigrad-eager");
    bool good = ag_status(ctx) == AG_OK;
    if (good) {
        printf(", \"seconds\": %.6g, \"first_call\": %.6g, \"extra_bytes\": %zu, ", time.seconds,
               time.first_call, peak > expected ? peak - expected : 0);
        print_fingerprint(derivative);
        if (t.row.flops > 0) printf(", \"flops\": %.0f", t.row.flops);
        printf(", \"dtype\": \"%s\"", dtype_name(w->dtype));
    } else {
        print_error_field(ag_message(ctx));
    }
    printf("}\n");
    fflush(stdout);
    ag_ctx_free(ctx);
    return good;
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"scale", required_argument, NULL, 's'}, {"budget", required_argument, NULL, 'b'},
        {"eager", no_argument, NULL, 'e'},       {"compiled", no_argument, NULL, 'c'},
        {"plan", no_argument, NULL, 'p'},        {"programs", no_argument, NULL, 'P'},
        {"help", no_argument, NULL, 'h'},        {NULL, 0, NULL, 0}};
    settings how = {.scale = 1, .budget = 0.2};
    const workload *suite = workloads;
    bool eager = false, compiled = false;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 's': how.scale = positive_option("--scale", optarg); break;
        case 'b': how.budget = positive_option("--budget", optarg); break;
        case 'e': eager = true; break;
        case 'c': compiled = true; break;
        case 'P': suite = programs; break;
        case 'p': how.print_plan = true; break;
        default: return print_usage(usage, option == 'h');
        }
    }
    if (argc > optind + 1) return print_usage(usage, false);
    if (!eager && !compiled) eager = compiled = true;
    regex_t pattern;
    compile_pattern(&pattern, optind < argc ? argv[optind] : "");

    int rows = 0, failures = 0;
    for (const workload *w = suite; w < suite + WORKLOAD_COUNT; w++)
        for (int large = 0; large < 2; large++)
            for (const bench_mode *mode = w->modes; *mode; mode++) {
                phrase name = say("%s/%s/%s", w->name, mode_name(*mode), large ? "large" : "small");
                if (!matches(&pattern, name.text)) continue;
                rows++;
                /* The plan goes first, so that its first call finds no cache warmed by the other.
                 */
                if (compiled) failures += !time_row(name.text, w, large, *mode, true, how);
                if (eager) failures += !time_row(name.text, w, large, *mode, false, how);
            }
    regfree(&pattern);
    if (!rows) fprintf(stderr, "no row matches \"%s\"\n", argv[optind]);
    return failures || !rows;
}
