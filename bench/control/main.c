/* Times compiled plans on the rows of rows.c, alone or in turns with their peers, and prints a JSON
 * line for each side. `set_up` is the plan's first call less a warm one, and `pattern` the time to
 * make a sparse derivative before that. */
#include "sides.h"

#include "support/compare.h"
#include "support/timing.h"

#include <getopt.h>
#include <math.h>
#include <string.h>

static const char usage[] =
    "usage: control [REGEX] [--peers FOLDER] [--turns N] [--calls N] [--plan]\n"
    "  REGEX    picks rows by their names, MODEL/RESULT or MODEL/RESULT/traced\n"
    "  --peers  also compares and times the peers; python/control_peers.py fills the folder\n"
    "  --turns  how often each side is timed; its best turn counts (25)\n"
    "  --calls  the calls in a turn, for counting instructions (as many as take 10 ms)\n"
    "  --plan   also writes each row's plan to standard error\n";

typedef struct {
    const char *peers;
    int turns, calls;
    bool print_plan;
} settings;

/* Results are compared before the turns, and again after them, since a first call records. */
static void take_turns_with_peer(side sides[2], const control_row *row, const peer_call *peer,
                                 settings how) {
    if (ag_status(row->ctx)) return;
    sides[1].call(sides[1].user);
    compare_results(row, peer);
    if (ag_status(row->ctx)) return;
    take_turns(sides, 2, how.turns, how.calls);
    compare_results(row, peer);
}

/* Of MODEL/RESULT in the row's name. */
static size_t stem_length(const row_entry *entry) {
    const char *form = strstr(entry->name, "/traced");
    return form ? (size_t)(form - entry->name) : strlen(entry->name);
}

/* Times `sides[0]`, which is ours. If there is a peer to time, it becomes `sides[1]`. */
static void time_sides(side sides[2], const row_entry *entry, const plan_call *ours, settings how) {
    const control_row *row = ours->row;
    peer_call peer;
    if (how.peers && entry->by_hand) {
        sides[1] = hand_side(&peer, ours, entry->by_hand);
        take_turns_with_peer(sides, row, &peer, how);
    } else if (how.peers && entry->casadi) {
        sides[1] = casadi_side(
            &peer, row, say("%s/%.*s.so", how.peers, (int)stem_length(entry), entry->name).text);
        take_turns_with_peer(sides, row, &peer, how);
        generated_close(&peer.casadi);
    } else {
        take_turns(sides, 1, how.turns, how.calls);
    }
}

static bool time_row(const row_entry *entry, settings how) {
    control_row row = {ag_ctx_new(NULL), .traced = entry->name[stem_length(entry)] != 0};
    double start = seconds_now();
    entry->make(&row);
    double making = seconds_now() - start;

    plan_call ours;
    side sides[2] = {plan_side(&ours, &row)};
    double first_call = seconds_per_call(&sides[0], 1);
    if (!ag_status(row.ctx)) time_sides(sides, entry, &ours, how);
    if (how.print_plan) ag_print_plan(stderr, ours.plan, row_inputs(&row), AG_PLAN_TEXT);

    bool good = !ag_status(row.ctx);
    printf("{\"row\": \"%s\", \"peer\": \"%s\"", entry->name, sides[0].name);
    if (good)
        printf(", \"seconds\": %.4g, \"set_up\": %.4g, \"isa\": \"%s\"", sides[0].seconds,
               first_call - sides[0].seconds, ag_instruction_set());
    else
        print_error_field(ag_message(row.ctx));
    if (row.pattern.count) printf(", \"pattern\": %.4g", making);
    printf("}\n");
    if (good && sides[1].name)
        printf("{\"row\": \"%s\", \"peer\": \"%s\", \"seconds\": %.4g}\n", entry->name,
               sides[1].name, sides[1].seconds);
    fflush(stdout);
    ag_ctx_free(row.ctx);
    return good;
}

/* A positive option, rounded up. */
static int count_option(const char *option, const char *text) {
    return (int)fmin(ceil(positive_option(option, text)), INT32_MAX);
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"peers", required_argument, NULL, 'P'}, {"turns", required_argument, NULL, 't'},
        {"calls", required_argument, NULL, 'c'}, {"plan", no_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},        {NULL, 0, NULL, 0}};
    settings how = {.turns = 25};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'P': how.peers = optarg; break;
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
