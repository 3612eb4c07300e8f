/* Monte Carlo prices. A model gives the discounted payoff of one path, from the market's inputs and
 * that path's normal draws, in tensor ops and as scalar code. */
#ifndef BENCH_CONTROL_PRICING_H
#define BENCH_CONTROL_PRICING_H

#include "by_hand.h"

#include <ambigrad/scalar.h>

typedef struct {
    int inputs, draws, paths;
    ag_tensor *(*market)(ag_ctx *ctx);
    ag_body *in_tensors;
    /* The `x` of these two is the inputs and then the draws. */
    ag_traced_body traced;
    void (*taped)(const ag_taped *x, ag_taped *y, void *user);
} pricing;

extern const pricing heston, libor;

/* Sets the second result of a peer to the gradient of the mean payoff, by a scalar tape. */
void sensitivities_by_tape(const pricing *model, const hand_call *c);

#endif
