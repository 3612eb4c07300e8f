/* A European call under Heston's dynamics: Euler steps of the log price and the variance, with full
 * truncation. */
#include "pricing.h"

#include <math.h>

enum { SPOT, VARIANCE, KAPPA, THETA, XI, RHO, RATE, INPUTS };
enum { STEPS = 100, DRAWS = 2 * STEPS, PATHS = 10000 };
static const double EXPIRY = 1, STRIKE = 100, DT = 1.0 / STEPS;

static ag_tensor *market(ag_ctx *ctx) {
    return ag_from(ctx, AG_F64, AG_SHAPE(INPUTS),
                   (double[]){100, 0.04, 1.5, 0.04, 0.3, -0.7, 0.03});
}

static double plain_path(const double *x, const double *z) {
    double s = log(x[SPOT]) + x[RATE] * EXPIRY, v = x[VARIANCE];
    double pull = x[KAPPA] * DT, push = pull * x[THETA];
    double along = x[XI] * x[RHO], across = x[XI] * sqrt(1 - x[RHO] * x[RHO]);
    for (int k = 0; k < STEPS; k++, z += 2) {
        double kept = v > 0 ? v : 0, root = sqrt(kept * DT);
        s += root * z[0] - 0.5 * DT * kept;
        v += push - pull * kept + root * (along * z[0] + across * z[1]);
    }
    double gain = exp(s) - STRIKE;
    return exp(-x[RATE] * EXPIRY) * (gain > 0 ? gain : 0);
}

AG_BODY(path, {
    const AG_S *z = x + INPUTS;
    AG_S s = ag_add(ag_log(x[SPOT]), ag_mul(x[RATE], EXPIRY)), v = x[VARIANCE];
    AG_S pull = ag_mul(x[KAPPA], DT), push = ag_mul(pull, x[THETA]), along = ag_mul(x[XI], x[RHO]);
    AG_S across = ag_mul(x[XI], ag_sqrt(ag_sub(1, ag_square(x[RHO]))));
    for (int k = 0; k < STEPS; k++, z += 2) {
        AG_S kept = ag_relu(v), root = ag_sqrt(ag_mul(kept, DT));
        AG_S shock = ag_add(ag_mul(along, z[0]), ag_mul(across, z[1]));
        s = ag_add(s, ag_sub(ag_mul(root, z[0]), ag_mul(0.5 * DT, kept)));
        v = ag_add(v, ag_add(ag_sub(push, ag_mul(pull, kept)), ag_mul(root, shock)));
    }
    *y = ag_mul(ag_exp(ag_mul(x[RATE], -EXPIRY)), ag_relu(ag_sub(ag_exp(s), STRIKE)));
})

/* The variance has to go step by step, and the price is then a sum over the steps. */
static ag_tensor *in_tensors(ag_list in, AG_UNUSED void *user) {
    ag_tensor *x[INPUTS], *kept[STEPS], *root[STEPS];
    for (int k = 0; k < INPUTS; k++) x[k] = ag_at(in.at[0], k);
    ag_tensor *z = ag_transpose(ag_reshape(in.at[1], AG_SHAPE(STEPS, 2)), 0, 1);
    ag_tensor *across = ag_mul(x[XI], ag_sqrt(ag_sub(1, ag_square(x[RHO]))));
    ag_tensor *shock =
        ag_add(ag_mul(ag_mul(x[XI], x[RHO]), ag_at(z, 0)), ag_mul(across, ag_at(z, 1)));
    ag_tensor *v = x[VARIANCE], *pull = ag_mul(x[KAPPA], DT), *push = ag_mul(pull, x[THETA]);
    for (int k = 0; k < STEPS; k++) {
        kept[k] = ag_relu(v), root[k] = ag_sqrt(ag_mul(kept[k], DT));
        v = ag_add(v,
                   ag_add(ag_sub(push, ag_mul(pull, kept[k])), ag_mul(root[k], ag_at(shock, k))));
    }
    ag_tensor *moves = ag_sub(ag_mul(ag_stack((ag_list){root, STEPS}, 0), ag_at(z, 0)),
                              ag_mul(0.5 * DT, ag_stack((ag_list){kept, STEPS}, 0)));
    ag_tensor *s =
        ag_add(ag_add(ag_log(x[SPOT]), ag_mul(x[RATE], EXPIRY)), ag_sum(moves, AG_ALL_AXES));
    return ag_mul(ag_exp(ag_mul(x[RATE], -EXPIRY)), ag_relu(ag_sub(ag_exp(s), STRIKE)));
}

const pricing heston = {INPUTS,       DRAWS, PATHS, market, in_tensors, {"heston", path_ag_traced},
                        path_ag_taped};

static void price(void *user) {
    const hand_call *c = user;
    double sum = 0;
    for (int64_t k = 0; k < PATHS; k++) sum += plain_path(c->in[0].data, c->in[1].data + k * DRAWS);
    *c->out[0] = sum / PATHS;
}

static void sensitivities(const hand_call *c) { sensitivities_by_tape(&heston, c); }

const hand_peer plain_heston = {"the value in C", price, NULL, sensitivities};
