/* The power flow of model.h. */
#include "model.h"

#include "support/compare.h"

#include <ambigrad/scalar.h>

/* The rows of the grid's tables. G + iB is an admittance between the ends From and To. */
enum { G_FF, B_FF, G_FT, B_FT, G_TF, B_TF, G_TT, B_TT };
enum { ACTIVE_DEMAND, REACTIVE_DEMAND, G_SHUNT, B_SHUNT };
enum { QUADRATIC, LINEAR, FIXED };

static ag_tensor *load(ag_ctx *ctx, const char *folder, const char *name) {
    return ag_load_npy(ctx, say("%s/%s.npy", folder, name).text);
}

grid load_grid(ag_ctx *ctx, const char *folder) {
    grid g = {.from = load(ctx, folder, "from"),
              .to = load(ctx, folder, "to"),
              .generator_bus = load(ctx, folder, "generator_bus"),
              .admittances = load(ctx, folder, "admittances"),
              .loads = load(ctx, folder, "loads"),
              .prices = load(ctx, folder, "prices"),
              .unknown_bounds = load(ctx, folder, "unknown_bounds"),
              .constraint_bounds = load(ctx, folder, "constraint_bounds")};
    g.buses = ag_size(g.loads, 1);
    g.generators = ag_count(g.generator_bus);
    g.lines = ag_count(g.from);
    g.unknowns = 2 * (g.buses + g.generators);
    g.constraints = 2 * g.buses + 3 * g.lines;
    return g;
}

ag_tensor *flat_start(const grid *g) {
    ag_tensor *magnitudes = ag_ones(ag_context_of(g->loads), AG_F64, AG_SHAPE(g->buses));
    return ag_pad(magnitudes, 0, g->buses, 2 * g->generators);
}

static ag_tensor *tensor_cost(ag_list in, void *user) {
    const grid *g = user;
    ag_tensor *power = ag_narrow(in.at[0], 0, 2 * g->buses, g->generators);
    ag_tensor *price = ag_add(ag_at(g->prices, LINEAR), ag_mul(ag_at(g->prices, QUADRATIC), power));
    return ag_sum(ag_add(ag_at(g->prices, FIXED), ag_mul(price, power)), AG_ALL_AXES);
}

static ag_tensor *times(const grid *g, int admittance, ag_tensor *x) {
    return ag_mul(ag_at(g->admittances, admittance), x);
}

/* What a bus takes itself and sends into its lines, less what its generators give. */
static ag_tensor *balance(const grid *g, ag_tensor *taken, ag_tensor *sent_from, ag_tensor *sent_to,
                          ag_tensor *given) {
    ag_tensor *sum = ag_index_add(ag_index_add(taken, g->from, sent_from, 0), g->to, sent_to, 0);
    return ag_index_add(sum, g->generator_bus, ag_neg(given), 0);
}

static ag_tensor *tensor_constraints(ag_list in, void *user) {
    const grid *g = user;
    ag_tensor *x = in.at[0], *angle = ag_narrow(x, 0, 0, g->buses);
    ag_tensor *voltage = ag_narrow(x, 0, g->buses, g->buses);
    ag_tensor *active = ag_narrow(x, 0, 2 * g->buses, g->generators);
    ag_tensor *reactive = ag_narrow(x, 0, 2 * g->buses + g->generators, g->generators);

    ag_tensor *d = ag_sub(ag_index_select(angle, g->from, 0), ag_index_select(angle, g->to, 0));
    ag_tensor *vf = ag_index_select(voltage, g->from, 0), *vt = ag_index_select(voltage, g->to, 0);
    ag_tensor *ff = ag_square(vf), *tt = ag_square(vt), *ft = ag_mul(vf, vt);
    ag_tensor *c = ag_mul(ft, ag_cos(d)), *s = ag_mul(ft, ag_sin(d));
    ag_tensor *pf = ag_add(ag_add(times(g, G_FF, ff), times(g, G_FT, c)), times(g, B_FT, s));
    ag_tensor *qf = ag_sub(ag_sub(times(g, G_FT, s), times(g, B_FT, c)), times(g, B_FF, ff));
    ag_tensor *pt = ag_sub(ag_add(times(g, G_TT, tt), times(g, G_TF, c)), times(g, B_TF, s));
    ag_tensor *qt =
        ag_neg(ag_add(ag_add(times(g, G_TF, s), times(g, B_TF, c)), times(g, B_TT, tt)));

    ag_tensor *squared = ag_square(voltage);
    ag_tensor *p =
        ag_add(ag_at(g->loads, ACTIVE_DEMAND), ag_mul(ag_at(g->loads, G_SHUNT), squared));
    ag_tensor *q =
        ag_sub(ag_at(g->loads, REACTIVE_DEMAND), ag_mul(ag_at(g->loads, B_SHUNT), squared));
    return ag_cat(AG_LIST(balance(g, p, pf, pt, active), balance(g, q, qf, qt, reactive),
                          ag_add(ag_square(pf), ag_square(qf)),
                          ag_add(ag_square(pt), ag_square(qt)), d),
                  0);
}

AG_BODY(scalar_cost, {
    const grid *g = user;
    const double(*prices)[g->generators] = ag_data(g->prices);
    const AG_S *power = x + 2 * g->buses;
    for (int64_t k = 0; k < g->generators; k++) {
        AG_S price = ag_add(prices[LINEAR][k], ag_mul(prices[QUADRATIC][k], power[k]));
        y[0] = ag_add(y[0], ag_add(prices[FIXED][k], ag_mul(price, power[k])));
    }
})

AG_BODY(scalar_constraints, {
    const grid *g = user;
    const int64_t *from = ag_data(g->from), *to = ag_data(g->to), *at = ag_data(g->generator_bus);
    const double(*a)[g->lines] = ag_data(g->admittances), (*loads)[g->buses] = ag_data(g->loads);
    const AG_S *angle = x, *voltage = angle + g->buses;
    const AG_S *active = voltage + g->buses, *reactive = active + g->generators;
    AG_S *p = y, *q = p + g->buses, *of_lines = q + g->buses;
    for (int64_t i = 0; i < g->buses; i++) {
        AG_S squared = ag_square(voltage[i]);
        p[i] = ag_add(loads[ACTIVE_DEMAND][i], ag_mul(loads[G_SHUNT][i], squared));
        q[i] = ag_sub(loads[REACTIVE_DEMAND][i], ag_mul(loads[B_SHUNT][i], squared));
    }
    for (int64_t k = 0; k < g->generators; k++) {
        p[at[k]] = ag_sub(p[at[k]], active[k]);
        q[at[k]] = ag_sub(q[at[k]], reactive[k]);
    }
    for (int64_t k = 0; k < g->lines; k++) {
        int64_t f = from[k], t = to[k];
        AG_S d = ag_sub(angle[f], angle[t]), ft = ag_mul(voltage[f], voltage[t]);
        AG_S ff = ag_square(voltage[f]), tt = ag_square(voltage[t]);
        AG_S c = ag_mul(ft, ag_cos(d)), s = ag_mul(ft, ag_sin(d));
        AG_S pf =
            ag_add(ag_add(ag_mul(a[G_FF][k], ff), ag_mul(a[G_FT][k], c)), ag_mul(a[B_FT][k], s));
        AG_S qf =
            ag_sub(ag_sub(ag_mul(a[G_FT][k], s), ag_mul(a[B_FT][k], c)), ag_mul(a[B_FF][k], ff));
        AG_S pt =
            ag_sub(ag_add(ag_mul(a[G_TT][k], tt), ag_mul(a[G_TF][k], c)), ag_mul(a[B_TF][k], s));
        AG_S qt = ag_neg(
            ag_add(ag_add(ag_mul(a[G_TF][k], s), ag_mul(a[B_TF][k], c)), ag_mul(a[B_TT][k], tt)));
        p[f] = ag_add(p[f], pf), q[f] = ag_add(q[f], qf);
        p[t] = ag_add(p[t], pt), q[t] = ag_add(q[t], qt);
        of_lines[k] = ag_add(ag_square(pf), ag_square(qf));
        of_lines[g->lines + k] = ag_add(ag_square(pt), ag_square(qt));
        of_lines[2 * g->lines + k] = d;
    }
})

power_flow power_flow_of(grid *g, model_form form) {
    ag_ctx *ctx = ag_context_of(g->loads);
    if (form == SCALAR_FORM)
        return (power_flow){
            ag_traced_function(ctx, AG_TRACED(scalar_cost), g->unknowns, AG_SCALAR, g),
            ag_traced_function(ctx, AG_TRACED(scalar_constraints), g->unknowns,
                               AG_SHAPE(g->constraints), g)};
    return (power_flow){ag_function(ctx, tensor_cost, g), ag_function(ctx, tensor_constraints, g)};
}

ag_fn *power_flow_jacobian(const power_flow *p, ag_list like) {
    return ag_sparse_jacobian(p->constraints, AG_WRT(0), like, (ag_sparse_options){0});
}

static void cost_and_constraints(ag_list in, ag_tensor **out, void *user) {
    const power_flow *p = user;
    out[0] = ag_eval(p->cost, in);
    out[1] = ag_eval(p->constraints, in);
}

ag_fn *power_flow_hessian(power_flow *p, ag_list like) {
    ag_fn *both = ag_function_n(ag_context_of(like.at[0]), cost_and_constraints, 2, p);
    return ag_sparse_hessian(ag_lagrangian(both), AG_WRT(0), like,
                             (ag_sparse_options){.triangle = AG_LOWER_TRIANGLE});
}
