/* The sensitivities against which those of a plan are checked. */
#include "pricing.h"

#include <stdlib.h>

void sensitivities_by_tape(const pricing *model, const hand_call *c) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_scalar_tape *tape = ag_scalar_tape_new(ctx);
    ag_taped *x = malloc(sizeof *x * (size_t)(model->inputs + model->draws));
    const double *draw = c->in[1].data;
    for (int path = 0; tape && x && path < model->paths; path++) {
        ag_taped payoff = ag_taped_lift(0);
        ag_taped_begin(tape);
        ag_taped_watch_n(tape, model->inputs, c->in[0].data, x);
        for (int k = 0; k < model->draws; k++) x[model->inputs + k] = ag_taped_lift(*draw++);
        model->taped(x, &payoff, NULL);
        ag_taped_backward(tape, payoff);
        for (int k = 0; k < model->inputs; k++)
            c->out[1][k] = (path ? c->out[1][k] : 0) + ag_taped_gradient(tape, x[k]) / model->paths;
    }
    free(x);
    ag_ctx_free(ctx);
}
