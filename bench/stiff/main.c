/* Times the Jacobian of model.inc by ag_scalar_function, in turns with the same text on Ceres'
 * jets, and prints a JSON line for each side. python/compare_control.py builds the peer from
 * ceres.cpp. */
#include <ambigrad/scalar.h>

#include "problem.h"

#include "control/turns.h"
#include "support/compare.h"
#include "support/timing.h"

#include <dlfcn.h>

#define AG_SOURCE "stiff/model.inc"
#include <ambigrad/scalar/instances.inc>

static matrix slopes_of_rates(const double *amount, const double *p) {
    ag_jet y[SPECIES], constants[PARAMETERS], rate[SPECIES];
    for (int i = 0; i < SPECIES; i++) y[i] = ag_jet_seed(amount[i], i);
    for (int i = 0; i < PARAMETERS; i++) constants[i] = ag_as(ag_jet, p[i]);
    rates_ag_jet(y, constants, rate);
    matrix slopes;
    for (int i = 0; i < SPECIES; i++)
        for (int j = 0; j < SPECIES; j++) slopes.at[i][j] = rate[i].tangent[j];
    return slopes;
}

static const double parameters[PARAMETERS] = {1, 1.05, 0.95, 1, 1.1, 1, 0, 0};

typedef struct {
    ag_fn *plan;
    void (*peer)(const double *parameters, double *rows);
    double rows[2][RESULTS * PARAMETERS];
} jacobians;

static void call_plan(void *user) {
    jacobians *j = user;
    ag_call_arrays(j->plan, AG_INPUTS(AG_1D(parameters, PARAMETERS)),
                   AG_OUTPUTS(AG_2D(j->rows[0], RESULTS, PARAMETERS)));
}

static void call_peer(void *user) {
    jacobians *j = user;
    j->peer(parameters, j->rows[1]);
}

/* The sides round differently, so their steps differ, and they agree only as the integrator does.
 */
static void compare(ag_ctx *ctx, jacobians *j) {
    ag_ints shape = AG_SHAPE(RESULTS, PARAMETERS);
    ag_tensor *ours = ag_wrap(ctx, AG_F64, shape, j->rows[0]),
              *theirs = ag_wrap(ctx, AG_F64, shape, j->rows[1]);
    if (ag_status(ctx)) return;
    phrase why = difference(ours, theirs, 0, 100 * RTOL * largest_part(theirs));
    if (why.text[0]) ag_fail(ctx, say("the entries differ from the peer's: %s", why.text).text);
}

int main(int argc, char **argv) {
    if (argc != 2 || argv[1][0] == '-') return print_usage("usage: stiff PEER_LIBRARY\n", false);
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_fn *model =
        ag_scalar_function(ctx, AG_BODIES(simulate), PARAMETERS, AG_SHAPE(RESULTS), NULL);
    void *library = dlopen(argv[1], RTLD_NOW);
    jacobians j = {.plan = ag_compile(ag_jacobian(model, AG_WRT(0), AG_AUTO))};
    if (library) j.peer = dlsym(library, "peer");
    side sides[] = {{"ambigrad", call_plan, .user = &j}, {"Ceres", call_peer, .user = &j}};
    if (j.peer)
        take_turns(sides, 2, 25, 0);
    else
        ag_fail(ctx, say("cannot load the peer: %s", dlerror()).text);
    compare(ctx, &j);

    bool failed = ag_status(ctx);
    for (int k = 0; k < (failed ? 1 : 2); k++) {
        printf("{\"row\": \"stiff/jacobian\", \"peer\": \"%s\"", sides[k].name);
        if (failed)
            print_error_field(ag_message(ctx));
        else
            printf(", \"seconds\": %.4g, \"isa\": \"%s\"", sides[k].seconds, ag_instruction_set());
        printf("}\n");
    }
    if (library) dlclose(library);
    ag_ctx_free(ctx);
    return failed;
}
