/* Times the plans of networks.h, and prints a JSON line a row. `results` holds a fingerprint for
 * each group of the first call's results, and `extra_bytes` the most memory beyond the inputs. */
#include "networks.h"
#include "wave.h"

#include "support/compare.h"
#include "support/fingerprint.h"
#include "support/timing.h"

#include <getopt.h>
#include <string.h>

static const char usage[] =
    "usage: networks [REGEX] [--budget SECONDS] [--plan] [--inputs FOLDER]\n"
    "  REGEX     picks rows by their names\n"
    "  --budget  the time spent on each row after warm-up (0.3)\n"
    "  --plan    also writes each plan, with the times of its steps, to standard error\n"
    "  --inputs  times nothing, and saves the inputs there as ROW-POSITION-NAME.npy\n";

#define ROW(name)                                                                                  \
    { #name, name }
static const struct {
    const char *name;
    network_maker *make;
} rows[] = {ROW(gpt),  ROW(resnet),   ROW(forces),     ROW(force_loss), ROW(attention),
            ROW(wave), ROW(heat3d),   ROW(conv3d),     ROW(optics),     ROW(topk),
            ROW(ctc),  ROW(radiance), ROW(elasticity), ROW(sinkhorn),   ROW(state_space)};

typedef struct {
    double budget;
    bool print_plan;
    const char *input_folder;
} settings;

enum { MOST_RESULTS = 256 };

typedef struct {
    ag_fn *plan;
    ag_list in;
    ag_tensor *out[MOST_RESULTS];
} plan_call;

static bool call_plan(void *user) {
    plan_call *c = user;
    return ag_call(c->plan, c->in, (ag_slots){c->out, ag_result_count(c->plan)}) == AG_OK;
}

static void print_group(const char *name, ag_list tensors) {
    printf("\"%.*s\": {", (int)strcspn(name, "."), name);
    print_fingerprint(fingerprint_of(tensors));
    printf("}");
}

/* The state of a training step is grouped by the first word of its names. */
static void print_results(const network *n, const plan_call *c) {
    printf(", \"results\": {");
    print_group("value", (ag_list){c->out, 1});
    if (!n->state_count) {
        printf(", ");
        print_group("gradient", (ag_list){c->out + 1, ag_result_count(c->plan) - 1});
    }
    for (int k = 0; k < n->state_count && !ag_status(n->ctx);) {
        const char *name = ag_dict_name(n->inputs, k);
        int count = ag_dict_wrt(n->inputs, say("%.*s.", (int)strcspn(name, "."), name).text).count;
        printf(", ");
        print_group(name, (ag_list){c->out + 1 + k, count});
        k += count;
    }
    printf("}");
}

static void time_plan(const network *n, ag_fn *function, const settings *how) {
    plan_call c = {ag_compile(function), ag_dict_list(n->inputs), {0}};
    for (int k = 0; k < n->state_count && k < c.in.count; k++) c.out[1 + k] = c.in.at[k];
    ag_reset_peak(n->ctx);
    size_t before = ag_memory(n->ctx).live_bytes;
    double start = seconds_now();
    if (!call_plan(&c)) return;
    printf(", \"first_call\": %.6g", seconds_now() - start);
    printf(", \"extra_bytes\": %zu", ag_memory(n->ctx).peak_bytes - before);
    print_results(n, &c);
    timing time = measure(call_plan, &c, how->budget);
    if (!ag_status(n->ctx)) printf(", \"seconds\": %.6g", time.seconds);
    if (how->print_plan) ag_print_plan(stderr, c.plan, c.in, AG_PLAN_TIMED);
}

typedef struct {
    const float *courant, *damping, *wavelet, *observed;
    float gradient[SIDE * SIDE];
} wave_call;

static bool call_by_hand(void *user) {
    wave_call *c = user;
    wave_by_hand(c->courant, c->damping, c->wavelet, c->observed, c->gradient);
    return true;
}

static void time_wave_by_hand(const network *n, const settings *how) {
    static wave_call c;
    c.courant = ag_data(ag_get(n->inputs, "model.courant"));
    c.damping = ag_data(ag_get(n->inputs, "damping"));
    c.wavelet = ag_data(ag_get(n->inputs, "wavelet"));
    c.observed = ag_data(ag_get(n->inputs, "observed"));
    if (ag_status(n->ctx)) return;
    double seconds = measure(call_by_hand, &c, how->budget).seconds;
    printf("{\"row\": \"wave\", \"peer\": \"by-hand\", \"seconds\": %.6g, \"results\": {", seconds);
    print_group("gradient", AG_LIST(ag_from(n->ctx, AG_F32, AG_SHAPE(SIDE, SIDE), c.gradient)));
    printf("}}\n");
}

static void save_inputs(const network *n, const char *row, const char *folder) {
    ag_list in = ag_dict_list(n->inputs);
    for (int k = 0; k < in.count; k++)
        ag_save_npy(say("%s/%s-%03d-%s.npy", folder, row, k, ag_dict_name(n->inputs, k)).text,
                    in.at[k]);
}

static bool run_row(const char *name, network_maker *make, const settings *how) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    network n = {.ctx = ctx, .dtype = AG_F32, .inputs = ag_dict_new(ctx)};
    ag_fn *function = make(&n);
    printf("{\"row\": \"%s\", \"peer\": \"ambigrad\", \"dtype\": \"%s\"", name,
           dtype_name(n.dtype));
    if (how->input_folder)
        save_inputs(&n, name, how->input_folder);
    else
        time_plan(&n, function, how);
    bool good = !ag_status(ctx);
    if (!good) print_error_field(ag_message(ctx));
    printf("}\n");
    if (make == wave && !how->input_folder) time_wave_by_hand(&n, how);
    fflush(stdout);
    ag_ctx_free(ctx);
    return good;
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"budget", required_argument, NULL, 'b'},
                                            {"plan", no_argument, NULL, 'p'},
                                            {"inputs", required_argument, NULL, 'i'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    settings how = {.budget = 0.3};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'b': how.budget = positive_option("--budget", optarg); break;
        case 'p': how.print_plan = true; break;
        case 'i': how.input_folder = optarg; break;
        default: return print_usage(usage, option == 'h');
        }
    }
    if (argc > optind + 1) return print_usage(usage, false);
    regex_t pattern;
    compile_pattern(&pattern, optind < argc ? argv[optind] : "");
    int matched = 0, failures = 0;
    for (size_t k = 0; k < sizeof rows / sizeof *rows; k++) {
        if (!matches(&pattern, rows[k].name)) continue;
        matched++;
        failures += !run_row(rows[k].name, rows[k].make, &how);
    }
    regfree(&pattern);
    if (!matched) fprintf(stderr, "no row matches \"%s\"\n", argv[optind]);
    return failures || !matched;
}
