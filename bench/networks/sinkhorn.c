/* The cost of entropic optimal transport between two clouds of points, differentiated through
 * Sinkhorn's iterations on the logarithms. */
#include "networks.h"

enum { SOURCES = 700, TARGETS = 600, DIMENSIONS = 16, ITERATIONS = 20 };
static const double blur = 0.05;

/* (f [SOURCES, 1], g [1, TARGETS]; cost) -> the next potentials */
static void iterate(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *g = in.at[1], *cost = in.at[2];
    ag_tensor *f = AG_MATH(-blur * (logsumexp((g - cost) / blur, keep(1)) - log(TARGETS)), g, cost,
                           blur, TARGETS);
    out[0] = f;
    out[1] = AG_MATH(-blur * (logsumexp((f - cost) / blur, keep(0)) - log(SOURCES)), f, cost, blur,
                     SOURCES);
}

static ag_tensor *transport_cost(ag_list in, void *names) {
    (void)names;
    ag_tensor *x = in.at[0], *y = ag_transpose(in.at[1], 0, 1);
    ag_ctx *ctx = ag_context_of(x);
    ag_tensor *cost =
        AG_MATH(sum(square(x), keep(1)) + sum(square(y), keep(0)) - 2 * matmul(x, y), x, y);
    ag_fn *run = ag_scan(ag_function_n(ctx, iterate, 2, NULL),
                         (ag_scan_options){.carried = 2, .steps = ITERATIONS});
    ag_tensor *potentials[2] = {0};
    ag_call(run,
            AG_LIST(ag_zeros(ctx, AG_F32, AG_SHAPE(SOURCES, 1)),
                    ag_zeros(ctx, AG_F32, AG_SHAPE(1, TARGETS)), cost),
            AG_OUT(potentials));
    ag_tensor *f = potentials[0], *g = potentials[1];
    return AG_MATH(mean(exp((f + g - cost) / blur) * cost), f, g, cost, blur);
}

ag_fn *sinkhorn(network *n) {
    ag_put(n->inputs, draw_uniform(n, 0, 0.5, AG_SHAPE(SOURCES, DIMENSIONS)), "model.sources");
    ag_put(n->inputs, draw_normal(n, 0.2, AG_SHAPE(TARGETS, DIMENSIONS)), "model.targets");
    return gradient_of(n, transport_cost, "model.");
}
