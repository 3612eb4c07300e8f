/* Exports the models of the control benchmark, compiles them as CasADi's C is compiled, and times
 * the two in turns. It prints a JSON line for each side. */
#include "control/generated.h"
#include "control/rows.h"
#include "control/turns.h"
#include "sparse_models/model.h"
#include "support/exported.h"
#include "support/models.h"
#include "support/timing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static const char usage[] = "usage: export FOLDER REGEX [--finite-only]\n"
                            "  FOLDER  holds the peers and the grid; see python/compare_export.py\n"
                            "  REGEX   picks rows by their names, MODEL/RESULT\n";

static const char GCC[] = "gcc -O2 -march=native -fno-math-errno", TRACED[] = "/traced";
enum { TURNS = 15, SHORT_HORIZON = 50, LONG_HORIZON = 500 };

static struct {
    const char *peers;
    regex_t rows;
    bool finite_only;
    int failures;
} run;

typedef struct {
    exported_function f;
    void *array[MAX_INPUTS + 1], *work;
} exported_side;

static void call_exported(void *user) {
    const exported_side *ours = user;
    ours->f.call(ours->array, ours->work);
}

static double seconds_of_children(void) {
    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
           1e-6 * (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec);
}

/* The code and the constants of a library. */
static long object_bytes(const char *path) {
    FILE *size = popen(say("size '%s' | awk 'NR == 2 { print $1 + $2 }'", path).text, "r");
    char line[32] = "";
    if (size && !fgets(line, sizeof line, size)) line[0] = 0;
    if (size) pclose(size);
    return strtol(line, NULL, 10);
}

/* A matrix times a vector without a pattern, since the two sides may list different zeros. Without
 * `row_start` the matrix is dense. */
static ag_tensor *projection(ag_ctx *ctx, ag_pattern m, const double *entry) {
    ag_tensor *y = ag_copy(ag_zeros(ctx, AG_F64, AG_SHAPE(m.rows)));
    for (int64_t i = 0, k = 0; y && i < m.rows; i++)
        for (; k < (m.row_start ? m.row_start[i + 1] : (i + 1) * m.columns); k++)
            ((double *)ag_data(y))[i] +=
                entry[k] * sin(1 + (m.row_start ? m.column[k] : k % m.columns));
    return y;
}

static void compare(const control_row *row, const generated *peer) {
    ag_pattern theirs = generated_pattern(peer, 0), ours = row->pattern;
    if (!ours.row_start) ours = (ag_pattern){theirs.rows, .columns = theirs.columns};
    ag_tensor *wanted = projection(row->ctx, theirs, peer->out[0]);
    phrase why = difference(projection(row->ctx, ours, ag_data(row->out[0])), wanted, 1e-10,
                            1e-12 * largest_part(wanted));
    if (why.text[0]) ag_fail(row->ctx, say("the result differs from CasADi's: %s", why.text).text);
}

static void time_beside_peer(const char *name, const control_row *row, const exported_library *l) {
    exported_side ours = {exported_find(l, 0), .work = NULL};
    ours.work =
        (void *)ag_data(ag_zeros(row->ctx, AG_F64, AG_SHAPE((int64_t)ours.f.work_bytes / 8 + 1)));
    for (int k = 0; k < row->input_count; k++) ours.array[k] = (void *)ag_data(row->in[k]);
    ours.array[row->input_count] = (void *)ag_data(row->out[0]);
    const char *form = strstr(name, TRACED);
    phrase path = say("%s/%.*s.so", run.peers, (int)(form ? form - name : (int)strlen(name)), name);
    generated peer = generated_open(row->ctx, path.text, row_inputs(row), 1);
    side sides[] = {{"export", call_exported, .user = &ours},
                    {"CasADi", generated_call, .user = &peer}};
    if (!ag_status(row->ctx)) take_turns(sides, 2, TURNS, 0);
    if (!ag_status(row->ctx)) compare(row, &peer);
    printf(
        ", \"seconds\": %.4g, \"work_bytes\": %zu, \"casadi_seconds\": %.4g, \"casadi_bytes\": %ld",
        sides[0].seconds, ours.f.work_bytes, sides[1].seconds, object_bytes(path.text));
    generated_close(&peer);
}

/* Frees the row's context. */
static void measure_row(const char *name, const control_row *row, bool has_peer) {
    exported_library l = exported_begin();
    double start = seconds_now();
    exported_add(&l, row->function, row_inputs(row),
                 (ag_export_options){.finite_only = run.finite_only});
    printf("{\"row\": \"%s\", \"peer\": \"export\", \"export_seconds\": %.4g", name,
           seconds_now() - start);
    start = seconds_of_children();
    if (!ag_status(row->ctx) && !exported_build(&l, GCC)) ag_fail(row->ctx, "gcc has failed");
    if (!ag_status(row->ctx)) {
        printf(", \"gcc_seconds\": %.4g", seconds_of_children() - start);
        printf(", \"bytes\": %ld", object_bytes(say("%s/all.so", l.folder.text).text));
        if (has_peer) time_beside_peer(name, row, &l);
    }
    if (ag_status(row->ctx)) print_error_field(ag_message(row->ctx)), run.failures++;
    printf("}\n");
    fflush(stdout);
    exported_end(&l);
    ag_ctx_free(row->ctx);
}

static void take_sparse(control_row *row, ag_fn *sparse) {
    row->function = sparse;
    row->pattern = ag_pattern_of(sparse);
    row->out[row->result_count++] = ag_zeros(row->ctx, AG_F64, AG_SHAPE(row->pattern.count));
}

static void measure_power_flow(const char *name, bool hessian, model_form form) {
    if (!matches(&run.rows, name)) return;
    ag_ctx *ctx = ag_ctx_new(NULL);
    grid g = load_grid(ctx, say("%s/power_flow/case2869_pegase", run.peers).text);
    ag_tensor *wobble = ag_mul(0.05, ag_sin(ag_arange(ctx, AG_F64, 0, (double)g.unknowns, 1)));
    control_row row = {ctx, .input_count = hessian ? 3 : 1,
                       .in = {ag_add(flat_start(&g), wobble), ag_ones(ctx, AG_F64, AG_SCALAR),
                              ag_cos(ag_arange(ctx, AG_F64, 0, (double)g.constraints, 1))}};
    power_flow p = power_flow_of(&g, form);
    take_sparse(&row, hessian ? power_flow_hessian(&p, row_inputs(&row))
                              : power_flow_jacobian(&p, row_inputs(&row)));
    measure_row(name, &row, true);
}

/* The sparse Jacobian of so many stages of the quadrotor. */
static void measure_horizon(int stages) {
    phrase name = say("horizon/%d", stages);
    if (!matches(&run.rows, name.text)) return;
    control_row row = {ag_ctx_new(NULL), .input_count = 1};
    row.in[0] = ag_ones(row.ctx, AG_F64, AG_SHAPE(stages, MPC_STAGE));
    ag_fn *steps = ag_vmap(ag_function(row.ctx, quadrotor_step, NULL), AG_INTS(0));
    take_sparse(&row,
                ag_sparse_jacobian(steps, AG_WRT(0), row_inputs(&row), (ag_sparse_options){0}));
    measure_row(name.text, &row, false);
}

int main(int argc, char **argv) {
    run.finite_only = argc == 4 && strcmp(argv[3], "--finite-only") == 0;
    if (argc != 3 + run.finite_only) return print_usage(usage, false);
    run.peers = argv[1];
    compile_pattern(&run.rows, argv[2]);
    for (const row_entry *entry = control_rows; entry->name; entry++) {
        bool is_controller = !strncmp(entry->name, "arm/", 4) || !strncmp(entry->name, "mpc/", 4);
        if (!is_controller || !matches(&run.rows, entry->name)) continue;
        control_row row = {ag_ctx_new(NULL), .traced = strstr(entry->name, TRACED)};
        entry->make(&row);
        measure_row(entry->name, &row, true);
    }
    measure_power_flow("power_flow/jacobian", false, TENSOR_FORM);
    measure_power_flow("power_flow/jacobian/traced", false, SCALAR_FORM);
    measure_power_flow("power_flow/hessian", true, TENSOR_FORM);
    measure_power_flow("power_flow/hessian/traced", true, SCALAR_FORM);
    measure_horizon(SHORT_HORIZON);
    measure_horizon(LONG_HORIZON);
    regfree(&run.rows);
    return run.failures != 0;
}
