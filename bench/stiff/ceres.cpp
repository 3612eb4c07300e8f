// The Jacobian of model.inc on Ceres' jets, for which the ops are spelled as operators.
#include "problem.h"

#include <ceres/jet.h>

#include <cstdlib>

#define ag_add(a, b) ((a) + (b))
#define ag_sub(a, b) ((a) - (b))
#define ag_mul(a, b) ((a) * (b))
#define ag_div(a, b) ((a) / (b))
#define ag_neg(x) (-(x))
#define ag_square(x) ((x) * (x))
#define ag_exp(x) exp(x)
#define ag_item(x) ((x).a)
#define ag_as(type, x) type(x)
#define ag_fail_body(message) std::abort()
#define AG_NAME(name) name

template <class AG_S> struct model {
#include "model.inc"
};

static matrix slopes_of_rates(const double *amount, const double *p) {
    using jet = ceres::Jet<double, SPECIES>;
    jet y[SPECIES], constants[PARAMETERS], rate[SPECIES];
    for (int i = 0; i < SPECIES; i++) y[i] = jet(amount[i], i);
    for (int i = 0; i < PARAMETERS; i++) constants[i] = jet(p[i]);
    model<jet>::rates(y, constants, rate);
    matrix slopes;
    for (int i = 0; i < SPECIES; i++)
        for (int j = 0; j < SPECIES; j++) slopes.at[i][j] = rate[i].v[j];
    return slopes;
}

extern "C" void peer(const double *parameters, double *rows) {
    using jet = ceres::Jet<double, PARAMETERS>;
    jet p[PARAMETERS], out[RESULTS];
    for (int j = 0; j < PARAMETERS; j++) p[j] = jet(parameters[j], j);
    model<jet>::simulate(p, out, nullptr);
    for (int i = 0; i < RESULTS; i++)
        for (int j = 0; j < PARAMETERS; j++) rows[i * PARAMETERS + j] = out[i].v[j];
}
