/* Times the statistical rows, in turns with Stan, and prints a JSON line for each side with its
 * value and gradient. python/compare_statistics.py adds the other peers, and compares. */
#include "control/turns.h"
#include "rows.h"
#include "stan/gradient.h"
#include "support/timing.h"

#include <dlfcn.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: statistics FOLDER [ROWS] [--stan LIBRARY] [--turns N] [--plan]\n"
    "  FOLDER  the data, as python/statistics_data.py writes them\n"
    "  ROWS    a regular expression\n"
    "  --stan  the library that python/statistics_peers.py builds\n"
    "  --turns of 10 ms for each side, of which the best counts; default: 10\n"
    "  --plan  print each plan, with its steps' times, to standard error\n";

#define OURS "ambigrad"

static struct {
    const char *folder;
    stan_opener *open_stan;
    int turns;
    bool print_plan;
    int rows, failures;
} run = {.turns = 10};

ag_tensor *field(const row_data *data, const char *name) {
    char path[sizeof data->folder + 100];
    snprintf(path, sizeof path, "%s/%s.npy", data->folder, name);
    return ag_load_npy(data->ctx, path);
}

static void begin_row(row_data *data, const char *row) {
    data->ctx = ag_ctx_new(NULL);
    snprintf(data->folder, sizeof data->folder, "%s/%s", run.folder, row);
    run.rows++;
}

static void end_row(row_data *data, const char *row) {
    if (ag_status(data->ctx)) {
        printf("{\"row\": \"%s\", \"peer\": \"" OURS "\"", row);
        print_error_field(ag_message(data->ctx));
        printf("}\n");
        run.failures++;
    }
    ag_ctx_free(data->ctx);
}

static void print_number(const char *before, double x) {
    if (isfinite(x))
        printf("%s%.17g", before, x);
    else
        printf("%sInfinity", before);
}

static void print_line(const char *row, const side *s, double tolerance, double value,
                       const double *gradient, int64_t size) {
    printf("{\"row\": \"%s\", \"peer\": \"%s\", \"seconds\": %.4g, \"isa\": \"%s\", "
           "\"tolerance\": %g",
           row, s->name, s->seconds, ag_instruction_set(), tolerance);
    print_number(", \"results\": [", value);
    for (int64_t k = 0; k < size; k++) print_number(", ", gradient[k]);
    printf("]}\n");
    fflush(stdout);
}

/* The value and gradient of a function of one vector, at either of two points. */
typedef struct {
    ag_fn *plan;
    int64_t size;
    const double *point, *other_point;
    double value, *gradient;
} evaluation;

static evaluation evaluation_of(const row_data *data, ag_fn *f) {
    ag_tensor *points = field(data, "q");
    int64_t size = ag_size(points, 1);
    const double *q = ag_data(points);
    ag_fn *plan = ag_compile(ag_value_and_grad(f, AG_WRT(0)));
    if (run.print_plan) ag_print_plan(stderr, plan, AG_LIST(ag_at(points, 0)), AG_PLAN_TIMED);
    double *gradient = (double *)ag_data(ag_zeros(data->ctx, AG_F64, AG_SHAPE(size)));
    return (evaluation){plan, size, q, q ? q + size : NULL, .gradient = gradient};
}

static void evaluate_at(evaluation *e, const double *point) {
    ag_call_arrays(e->plan, AG_INPUTS(AG_1D(point, e->size)),
                   AG_OUTPUTS(AG_0D(&e->value), AG_1D(e->gradient, e->size)));
}

static void evaluate(void *e) { evaluate_at(e, ((evaluation *)e)->point); }

/* Stan drops other constants than we do, so a density's value is given less that at the other
 * point. Each side is left at the first point. */
static double stan_at(stan_gradient *stan, const double *point) {
    memcpy(stan->point, point, sizeof *point * (size_t)stan->size);
    stan->evaluate(stan);
    return stan->value;
}

static stan_gradient *stan_for(const row_data *data, const char *program, int64_t size) {
    char path[sizeof data->folder + 10];
    snprintf(path, sizeof path, "%s.json", data->folder);
    stan_gradient *stan = run.open_stan(program, path);
    if (stan && stan->size == size) return stan;
    fprintf(stderr, "Stan's %s cannot take %s\n", program, path);
    exit(1);
}

/* With a tolerance, our side is named after it. */
static void time_model(model m, double tolerance) {
    row_data data = {.tolerance = tolerance};
    begin_row(&data, m.row);
    evaluation ours = evaluation_of(&data, ag_function(data.ctx, m.density, (void *)&data));
    char names[3][60] = {OURS};
    if (tolerance > 0) snprintf(names[0], sizeof *names, "ambigrad to %.1e", tolerance);
    side sides[3] = {{names[0], evaluate, &ours, 0, 0}};
    evaluate_at(&ours, ours.other_point);
    double other_value[3] = {ours.value};
    int count = 1;
    for (; run.open_stan && !ag_status(data.ctx) && count < 3 && m.stan[count - 1]; count++) {
        stan_gradient *stan = stan_for(&data, m.stan[count - 1], ours.size);
        snprintf(names[count], sizeof *names, "Stan %s", m.stan[count - 1]);
        sides[count] = (side){names[count], stan->evaluate, stan, 0, 0};
        other_value[count] = stan_at(stan, ours.other_point);
        stan_at(stan, ours.point);
    }
    if (!ag_status(data.ctx)) take_turns(sides, count, run.turns, 0);
    if (!ag_status(data.ctx))
        print_line(m.row, sides, tolerance, ours.value - other_value[0], ours.gradient, ours.size);
    for (int k = 1; k < count; k++) {
        stan_gradient *stan = sides[k].user;
        print_line(m.row, &sides[k], 0, stan->value - other_value[k], stan->gradient, stan->size);
        stan->close(stan);
    }
    end_row(&data, m.row);
}

/* Stan has its default tolerance in the first row's data, and a tight one in the last's. */
static void time_ode(void) {
    for (int k = 8; k <= 16; k++) time_model(ode_model, pow(10, -0.5 * k));
    model exact = ode_model;
    exact.row = "lotka_exact";
    time_model(exact, 1e-13);
}

/* Each evaluation starts from the mode at the other point, as in a fit. */
static void evaluate_both_points(void *e) {
    evaluate_at(e, ((evaluation *)e)->other_point);
    evaluate(e);
}

static void time_laplace(const char *row) {
    row_data data;
    struct spatial_marginal *memory;
    begin_row(&data, row);
    evaluation ours = evaluation_of(&data, spatial_marginal_new(&data, &memory));
    side s = {OURS, evaluate_both_points, &ours, 0, 0};
    if (!ag_status(data.ctx)) take_turns(&s, 1, run.turns, 1);
    s.seconds /= 2;
    if (!ag_status(data.ctx)) print_line(row, &s, 0, ours.value, ours.gradient, ours.size);
    end_row(&data, row);
    spatial_marginal_free(memory);
}

typedef struct {
    ag_fn *plan;
    ag_tensor *in[4], *out[4];
} training_step;

static void train(void *user) {
    training_step *t = user;
    ag_call(t->plan, (ag_list){t->in, 4}, AG_OUT(t->out));
}

static void time_residual(const char *row, int order) {
    const char *const fields[] = {"first", "hidden", "last", "x"};
    row_data data;
    begin_row(&data, row);
    ag_fn *loss = network_residual(data.ctx, order);
    training_step t = {.plan = ag_compile(ag_value_and_grad(loss, AG_WRT(0, 1, 2)))};
    for (int k = 0; k < 4; k++) t.in[k] = ag_cast(field(&data, fields[k]), AG_F32);
    if (run.print_plan) ag_print_plan(stderr, t.plan, (ag_list){t.in, 4}, AG_PLAN_TIMED);
    side s = {OURS, train, &t, 0, 0};
    if (!ag_status(data.ctx)) take_turns(&s, 1, run.turns, 0);
    for (int k = 1; k < 4; k++) t.out[k] = ag_reshape(t.out[k], AG_SHAPE(-1));
    ag_tensor *gradient = ag_cast(ag_cat((ag_list){t.out + 1, 3}, 0), AG_F64);
    if (gradient) print_line(row, &s, 0, ag_item(t.out[0]), ag_data(gradient), ag_count(gradient));
    end_row(&data, row);
}

static stan_opener *opener_in(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    stan_opener *opener = NULL;
    if (library) *(void **)&opener = dlsym(library, "stan_open");
    if (opener) return opener;
    fprintf(stderr, "%s\n", dlerror());
    exit(1);
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"stan", required_argument, NULL, 's'},
                                            {"turns", required_argument, NULL, 't'},
                                            {"plan", no_argument, NULL, 'p'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 's': run.open_stan = opener_in(optarg); break;
        case 't': run.turns = (int)fmin(ceil(positive_option("--turns", optarg)), INT32_MAX); break;
        case 'p': run.print_plan = true; break;
        default: return print_usage(usage, option == 'h');
        }
    }
    if (argc <= optind || argc > optind + 2) return print_usage(usage, false);
    run.folder = argv[optind];
    const char *rows = optind + 1 < argc ? argv[optind + 1] : "";
    regex_t pattern;
    compile_pattern(&pattern, rows);

    for (const model *m = models; m->row; m++)
        if (matches(&pattern, m->row)) time_model(*m, 0);
    if (matches(&pattern, ode_model.row)) time_ode();
    if (matches(&pattern, "laplace")) time_laplace("laplace");
    if (matches(&pattern, "residual4")) time_residual("residual4", 4);
    if (matches(&pattern, "residual6")) time_residual("residual6", 6);
    regfree(&pattern);
    if (!run.rows) fprintf(stderr, "no row matches \"%s\"\n", rows);
    return run.failures || !run.rows;
}
