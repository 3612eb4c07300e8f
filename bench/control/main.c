/* Times compiled plans on the rows of rows.c, and prints a JSON line a row. `making` is the time to
 * make the function, which finds a sparse pattern; `set_up` is the first call less a warm one. */
#include "rows.h"
#include "turns.h"

#include "support/timing.h"

#include <getopt.h>
#include <math.h>

static const char usage[] =
    "usage: control [REGEX] [--turns N] [--calls N] [--plan]\n"
    "  REGEX    picks rows by their names, MODEL/RESULT\n"
    "  --turns  how often each row is timed; the best turn counts (25)\n"
    "  --calls  the calls in a turn, for counting instructions (as many as take 10 ms)\n"
    "  --plan   also writes each row's plan to standard error\n";

typedef struct {
    int turns;
    int64_t calls;
    bool print_plan;
} settings;

/* A row's plan, with its tensors also as the plain arrays that a solver would pass. */
typedef struct {
    control_row *row;
    ag_fn *plan;
    ag_input in[MAX_INPUTS];
    ag_output out[MAX_RESULTS];
} plan_call;

static void call_on_arrays(void *user) {
    const plan_call *c = user;
    ag_call_arrays(c->plan, (ag_inputs){c->in, c->row->input_count},
                   (ag_outputs){c->out, c->row->result_count});
}

static void call_on_tensors(void *user) {
    const plan_call *c = user;
    ag_call(c->plan, (ag_list){c->row->in, c->row->input_count},
            (ag_slots){c->row->out, c->row->result_count});
}

static ag_output array_of(ag_tensor *x) {
    ag_output array = {(double *)ag_data(x), ag_rank(x), {0}};
    for (int k = 0; k < array.rank; k++) array.shape[k] = ag_size(x, k);
    return array;
}

/* Calls go through ag_call_arrays(), unless a result has more axes than that takes. */
static side our_side(plan_call *c) {
    const control_row *row = c->row;
    if (ag_rank(row->out[0]) > 2) return (side){.call = call_on_tensors, .user = c};
    for (int k = 0; k < row->result_count; k++) c->out[k] = array_of(row->out[k]);
    for (int k = 0; k < row->input_count; k++) {
        ag_output array = array_of(row->in[k]);
        c->in[k] = (ag_input){array.data, array.rank, {array.shape[0], array.shape[1]}};
    }
    return (side){.call = call_on_arrays, .user = c};
}

static bool time_row(const row_entry *entry, settings how) {
    control_row row = {.ctx = ag_ctx_new(NULL)};
    double start = seconds_now();
    entry->make(&row);
    plan_call call = {.row = &row, .plan = ag_compile(row.function)};
    double making = seconds_now() - start;

    side ours = our_side(&call);
    ours.calls = how.calls;
    double first_call = seconds_per_call(&ours, 1);
    if (!ag_status(row.ctx)) take_turns(&ours, 1, how.turns);
    if (how.print_plan)
        ag_print_plan(stderr, call.plan, (ag_list){row.in, row.input_count}, AG_PLAN_TEXT);

    bool good = !ag_status(row.ctx);
    printf("{\"row\": \"%s\", \"peer\": \"ambigrad\"", entry->name);
    if (good)
        printf(", \"seconds\": %.4g, \"set_up\": %.4g, \"making\": %.4g, \"isa\": \"%s\"",
               ours.seconds, first_call - ours.seconds, making, ag_instruction_set());
    else
        print_error_field(ag_message(row.ctx));
    printf("}\n");
    fflush(stdout);
    ag_ctx_free(row.ctx);
    return good;
}

/* A positive option, rounded up. */
static int count_option(const char *option, const char *text) {
    return (int)fmin(ceil(positive_option(option, text)), INT32_MAX);
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"turns", required_argument, NULL, 't'},
                                            {"calls", required_argument, NULL, 'c'},
                                            {"plan", no_argument, NULL, 'p'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    settings how = {.turns = 25};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 't': how.turns = count_option("--turns", optarg); break;
        case 'c': how.calls = count_option("--calls", optarg); break;
        case 'p': how.print_plan = true; break;
        default: return print_usage(usage, option == 'h');
        }
    }
    if (argc > optind + 1) return print_usage(usage, false);
    regex_t pattern;
    compile_pattern(&pattern, optind < argc ? argv[optind] : "");

    int rows = 0, failures = 0;
    for (const row_entry *entry = control_rows; entry->name; entry++) {
        if (!matches(&pattern, entry->name)) continue;
        rows++;
        failures += !time_row(entry, how);
    }
    regfree(&pattern);
    if (!rows) fprintf(stderr, "no row matches \"%s\"\n", argv[optind]);
    return failures || !rows;
}
