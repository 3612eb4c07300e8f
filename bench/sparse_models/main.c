/* Times the compiled sparse derivatives of the models in model.h, each in both forms and in turns
 * with its peer, and prints a JSON line for each side. `whole_set_up` is all that comes before a
 * warm call: tracing, the pattern, and the plan. */
#include "ceres.h"
#include "model.h"

#include "control/generated.h"
#include "control/turns.h"
#include "support/compare.h"
#include "support/timing.h"

#include <dlfcn.h>
#include <string.h>

static const char usage[] =
    "usage: sparse_models FOLDER REGEX [--solve]\n"
    "  FOLDER   holds the grids and the peers; python/sparse_models_peers.py fills it\n"
    "  REGEX    picks rows by their names, MODEL/RESULT\n"
    "  --solve  also runs Ipopt, for which the grids must be pglib-opf's\n";

enum { FORMS = 2, PEER = FORMS, TURNS = 15 };
static const char OURS[] = "ambigrad", TRACED[] = "/traced";

/* Of each entry; and of the largest one, which bounds the error of a sum that cancels. */
static const double RELATIVE_TOLERANCE = 1e-10, TOLERANCE_OF_LARGEST = 1e-13;

typedef struct {
    ag_fn *plan;
    ag_list in;
    ag_tensor *entries;
    double set_up;
} derivative;

static void call_plan(void *user) {
    derivative *d = user;
    ag_call(d->plan, d->in, (ag_slots){&d->entries, 1});
}

/* `start` is when the making of `sparse` began. */
static derivative compiled(ag_fn *sparse, ag_list in, double start) {
    derivative d = {ag_compile(sparse), in, .entries = NULL};
    call_plan(&d);
    d.set_up = seconds_now() - start;
    return d;
}

/* The entries that `wanted` lists, from a matrix that has those of `own` and zeros elsewhere. */
static ag_tensor *entries_at(ag_ctx *ctx, ag_pattern wanted, ag_pattern own, const double *values) {
    ag_tensor *found = ag_zeros(ctx, AG_F64, AG_SHAPE(wanted.count));
    for (int64_t i = 0; found && i < wanted.rows; i++)
        for (int64_t k = wanted.row_start[i]; k < wanted.row_start[i + 1]; k++)
            for (int64_t j = own.row_start[i]; j < own.row_start[i + 1]; j++)
                if (own.column[j] == wanted.column[k]) ((double *)ag_data(found))[k] = values[j];
    return found;
}

/* At the entries of each side in turn, since their patterns may list different zeros. */
static void compare(ag_ctx *ctx, const derivative *ours, ag_pattern pattern, const double *values) {
    ag_pattern both[] = {ag_pattern_of(ours->plan), pattern};
    for (int k = 0; k < 2 && !ag_status(ctx); k++) {
        ag_tensor *theirs = entries_at(ctx, both[k], pattern, values);
        phrase why = difference(entries_at(ctx, both[k], both[0], ag_data(ours->entries)), theirs,
                                RELATIVE_TOLERANCE, TOLERANCE_OF_LARGEST * largest_part(theirs));
        if (why.text[0]) ag_fail(ctx, say("the entries differ from the peer's: %s", why.text).text);
    }
}

/* Leaves the line open for more fields. */
static void begin_line(const char *row, model_form form, const char *side_name) {
    printf("{\"row\": \"%s%s\", \"peer\": \"%s\"", row, form == SCALAR_FORM ? TRACED : "",
           side_name);
}

static void time_sides(ag_ctx *ctx, const char *row, derivative ours[FORMS], side peer) {
    side sides[FORMS + 1] = {[PEER] = peer};
    for (int k = 0; k < FORMS; k++) sides[k] = (side){OURS, call_plan, .user = &ours[k]};
    if (!ag_status(ctx)) take_turns(sides, FORMS + 1, TURNS, 0);
    for (int k = 0; k < FORMS && !ag_status(ctx); k++) {
        begin_line(row, k, OURS);
        printf(", \"seconds\": %.4g, \"whole_set_up\": %.4g, \"isa\": \"%s\"}\n", sides[k].seconds,
               ours[k].set_up, ag_instruction_set());
        begin_line(row, k, peer.name);
        printf(", \"seconds\": %.4g}\n", sides[PEER].seconds);
    }
}

static ag_tensor *counting(ag_ctx *ctx, int64_t count) {
    return ag_arange(ctx, AG_F64, 0, (double)count, 1);
}

static void time_power_flow(ag_ctx *ctx, const char *folder, const char *row, bool hessian) {
    grid g = load_grid(ctx, say("%s/power_flow/case2869_pegase", folder).text);
    ag_tensor *x = ag_add(flat_start(&g), ag_mul(0.05, ag_sin(counting(ctx, g.unknowns))));
    ag_list in = AG_LIST(x, ag_ones(ctx, AG_F64, AG_SCALAR), ag_cos(counting(ctx, g.constraints)));
    if (!hessian) in.count = 1;
    power_flow models[FORMS];
    derivative ours[FORMS];
    for (model_form form = 0; form < (int)FORMS; form++) {
        double start = seconds_now();
        power_flow *p = &models[form];
        *p = power_flow_of(&g, form);
        ours[form] =
            compiled(hessian ? power_flow_hessian(p, in) : power_flow_jacobian(p, in), in, start);
    }
    generated peer = generated_open(ctx, say("%s/%s.so", folder, row).text, in, 1);
    time_sides(ctx, row, ours, (side){"CasADi", generated_call, .user = &peer});
    for (int k = 0; k < FORMS && !ag_status(ctx); k++)
        compare(ctx, &ours[k], generated_pattern(&peer, 0), peer.out[0]);
    generated_close(&peer);
}

static void jacobian_row(ag_ctx *ctx, const char *folder, const char *row) {
    time_power_flow(ctx, folder, row, false);
}

static void hessian_row(ag_ctx *ctx, const char *folder, const char *row) {
    time_power_flow(ctx, folder, row, true);
}

/* Ceres has a matrix for the camera and one for the point, where each of our rows goes through
 * both. */
static ag_tensor *row_by_row(ag_tensor *blocks) {
    int64_t of_camera = (int64_t)PIXEL_SIZE * CAMERA_SIZE,
            of_point = (int64_t)PIXEL_SIZE * POINT_SIZE;
    ag_tensor *cameras = ag_reshape(ag_narrow(blocks, 1, 0, of_camera), AG_SHAPE(-1, CAMERA_SIZE));
    ag_tensor *points =
        ag_reshape(ag_narrow(blocks, 1, of_camera, of_point), AG_SHAPE(-1, POINT_SIZE));
    return ag_cat(AG_LIST(cameras, points), 1);
}

static void bundle_row(ag_ctx *ctx, const char *folder, const char *row) {
    scene s = draw_scene(ctx);
    ag_list in = AG_LIST(s.cameras, s.points);
    derivative ours[FORMS];
    for (model_form form = 0; form < (int)FORMS; form++) {
        double start = seconds_now();
        ag_fn *errors = reprojection_errors(&s, form);
        ours[form] = compiled(ag_sparse_jacobian(errors, AG_WRT(0, 1), in, (ag_sparse_options){0}),
                              in, start);
    }
    int64_t count = ag_count(s.camera_of);
    ag_tensor *blocks =
        ag_zeros(ctx, AG_F64, AG_SHAPE(count, (int64_t)PIXEL_SIZE * (CAMERA_SIZE + POINT_SIZE)));
    ceres_call call = {count,
                       ag_data(s.camera_of),
                       ag_data(s.point_of),
                       ag_data(s.cameras),
                       ag_data(s.points),
                       ag_data(s.pixels),
                       (double *)ag_data(blocks)};
    void *library = dlopen(say("%s/%s.so", folder, row).text, RTLD_NOW);
    void (*peer)(void *) = library ? dlsym(library, "peer") : NULL;
    if (!peer) ag_fail(ctx, say("cannot load the peer: %s", dlerror()).text);
    if (peer) time_sides(ctx, row, ours, (side){"Ceres", peer, .user = &call});
    for (int k = 0; k < FORMS && !ag_status(ctx); k++)
        compare(ctx, &ours[k], ag_pattern_of(ours[k].plan), ag_data(row_by_row(blocks)));
    if (library) dlclose(library);
}

/* The row is named after the folder of its grid. */
static void solver_row(ag_ctx *ctx, const char *folder, const char *row) {
    grid g = load_grid(ctx, say("%s/%s", folder, row).text);
    for (model_form form = 0; form < (int)FORMS && !ag_status(ctx); form++) {
        solution s = solve_power_flow(&g, form);
        if (ag_status(ctx)) return;
        begin_line(row, form, "Ipopt");
        printf(
            ", \"cost\": %.10g, \"iterations\": %d, \"seconds\": %.4g, \"in_callbacks\": %.4g}\n",
            s.cost, s.iterations, s.seconds, s.callback_seconds);
    }
}

static const struct {
    const char *name;
    void (*run)(ag_ctx *ctx, const char *folder, const char *row);
} rows[] = {{"power_flow/jacobian", jacobian_row},
            {"power_flow/hessian", hessian_row},
            {"bundle/jacobian", bundle_row},
            {"power_flow/case118_ieee", solver_row},
            {"power_flow/case2869_pegase", solver_row}};

int main(int argc, char **argv) {
    bool solves = argc == 4 && strcmp(argv[3], "--solve") == 0;
    if (argc != 3 + solves) return print_usage(usage, false);
    regex_t pattern;
    compile_pattern(&pattern, argv[2]);
    int failures = 0;
    for (size_t k = 0; k < sizeof rows / sizeof *rows; k++) {
        bool picked = matches(&pattern, rows[k].name) ||
                      matches(&pattern, say("%s%s", rows[k].name, TRACED).text);
        if (!picked || (rows[k].run == solver_row && !solves)) continue;
        ag_ctx *ctx = ag_ctx_new(NULL);
        rows[k].run(ctx, argv[1], rows[k].name);
        if (ag_status(ctx)) {
            begin_line(rows[k].name, TENSOR_FORM, OURS);
            print_error_field(ag_message(ctx));
            printf("}\n");
            failures++;
        }
        fflush(stdout);
        ag_ctx_free(ctx);
    }
    regfree(&pattern);
    return failures != 0;
}
