/* A selective state-space layer, as in Mamba: a linear recurrence whose rates and projections
 * depend on the input. */
#include "networks.h"

enum { LENGTH = 256, BATCH = 8, WIDTH = 64, CHANNELS = 128, STATES = 16 };

/* (h [BATCH, CHANNELS, STATES]; x and dt [BATCH, CHANNELS], b and c [BATCH, STATES]; the rates
 * [CHANNELS, STATES]) -> (the next h; y [BATCH, CHANNELS]) */
static void advance(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *h = in.at[0], *x = ag_unsqueeze(in.at[1], 2), *dt = ag_unsqueeze(in.at[2], 2);
    ag_tensor *b = ag_unsqueeze(in.at[3], 1), *c = ag_unsqueeze(in.at[4], 1), *rates = in.at[5];
    out[0] = h = AG_MATH(exp(dt * rates) * h + dt * x * b, dt, rates, h, x, b);
    out[1] = AG_MATH(sum(h * c, 2), h, c);
}

static ag_tensor *loss(ag_list inputs, void *names) {
    ag_dict *in = ag_dict_like(names, inputs);
    ag_tensor *u = ag_rms_norm(ag_get(in, "sequence"), 1e-5), *target = ag_get(in, "target");
    ag_ctx *ctx = ag_context_of(u);
    ag_tensor *x = ag_silu(dense(in, "model.signal", u)), *gate = dense(in, "model.gate", u);
    ag_tensor *dt = ag_softplus(ag_sub(dense(in, "model.interval", x), 3));
    ag_tensor *b = dense(in, "model.write", x), *c = dense(in, "model.read", x);
    ag_tensor *rates = ag_neg(ag_exp(ag_get(in, "model.log_rates")));
    ag_fn *run = ag_scan(ag_function_n(ctx, advance, 2, NULL),
                         (ag_scan_options){.carried = 1, .scanned = 4});
    ag_tensor *rest = ag_zeros(ctx, AG_F32, AG_SHAPE(BATCH, CHANNELS, STATES));
    ag_tensor *y = ag_eval(run, AG_LIST(rest, x, dt, b, c, rates)),
              *skip = ag_get(in, "model.skip");
    y = dense(in, "model.project", AG_MATH((y + skip * x) * silu(gate), y, skip, x, gate));
    return AG_MATH(mean(square(y - target)), y, target);
}

ag_fn *state_space(network *n) {
    add_dense(n, "model.signal", WIDTH, CHANNELS);
    add_dense(n, "model.gate", WIDTH, CHANNELS);
    add_dense(n, "model.interval", CHANNELS, CHANNELS);
    add_dense(n, "model.write", CHANNELS, STATES);
    add_dense(n, "model.read", CHANNELS, STATES);
    add_dense(n, "model.project", CHANNELS, WIDTH);
    ag_put(n->inputs, draw_uniform(n, 0, 2.8, AG_SHAPE(CHANNELS, STATES)), "model.log_rates");
    ag_put(n->inputs, draw_normal(n, 1, AG_SHAPE(CHANNELS)), "model.skip");
    ag_put(n->inputs, draw_normal(n, 1, AG_SHAPE(LENGTH, BATCH, WIDTH)), "sequence");
    ag_put(n->inputs, draw_normal(n, 1, AG_SHAPE(LENGTH, BATCH, WIDTH)), "target");
    return gradient_of(n, loss, "model.");
}
