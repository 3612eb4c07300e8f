/* The misfit of wave.h in tensor ops. */
#include "wave.h"

#include "networks.h"

static ag_tensor *window(ag_tensor *padded, int row, int column) {
    return ag_narrow(ag_narrow(padded, 0, row, SIDE), 1, column, SIDE);
}

static ag_tensor *laplacian(ag_tensor *u) {
    ag_tensor *p = ag_pad(ag_pad(u, 0, 1, 1), 1, 1, 1);
    ag_tensor *up = window(p, 0, 1), *down = window(p, 2, 1);
    ag_tensor *left = window(p, 1, 0), *right = window(p, 1, 2);
    return AG_MATH((up + down) + (left + right) - 4 * u, up, down, left, right, u);
}

/* (u, the previous u; amplitude; squared Courant number, damping) -> (the next u, u; trace) */
static void advance(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    ag_tensor *u = in.at[0], *previous = in.at[1], *c2 = in.at[3], *damping = in.at[4];
    ag_tensor *bend = laplacian(u);
    ag_tensor *next =
        AG_MATH(damping * (2 * u - previous + c2 * bend), damping, u, previous, c2, bend);
    int64_t source = SOURCE_ROW * SIDE + SOURCE_COLUMN;
    ag_tensor *at = ag_from(ag_context_of(u), AG_I64, AG_SHAPE(1), &source);
    next = ag_index_add(ag_reshape(next, AG_SHAPE(-1)), at, ag_unsqueeze(in.at[2], 0), 0);
    out[0] = ag_reshape(next, AG_SHAPE(SIDE, SIDE));
    out[1] = ag_mul(damping, u);
    out[2] = ag_at(out[0], RECEIVER_ROW);
}

static ag_tensor *misfit(ag_list inputs, void *names) {
    ag_dict *in = ag_dict_like(names, inputs);
    ag_tensor *courant = ag_get(in, "model.courant"), *observed = ag_get(in, "observed");
    ag_tensor *rest = ag_zeros_like(courant);
    ag_fn *run = ag_scan(ag_function_n(ag_context_of(courant), advance, 3, NULL),
                         (ag_scan_options){.carried = 2, .scanned = 1});
    ag_tensor *traces = ag_eval(
        run, AG_LIST(rest, rest, ag_get(in, "wavelet"), ag_square(courant), ag_get(in, "damping")));
    return AG_MATH(0.5 * sum(square(traces - observed)), traces, observed);
}

ag_fn *wave(network *n) {
    ag_tensor *x = ag_arange(n->ctx, n->dtype, 0, SIDE, 1), *z = ag_unsqueeze(x, 1);
    ag_tensor *lens = AG_MATH(exp(-(square(x - 140) + square(z - 70)) / 400), x, z);
    ag_put(n->inputs, AG_MATH(0.35 + 0.15 * z / SIDE + 0.05 * lens, z, lens, SIDE),
           "model.courant");
    ag_tensor *inside = AG_MATH(minimum(minimum(x, SIDE - 1 - x), SIDE - 1 - z), x, z, SIDE);
    ag_put(n->inputs, AG_MATH(exp(-square(0.015 * maximum(0, 20 - inside))), inside), "damping");
    ag_tensor *t = ag_arange(n->ctx, n->dtype, 0, STEPS, 1);
    ag_tensor *a = AG_MATH(square(pi * (t - 50) / 40), t);
    ag_put(n->inputs, AG_MATH((1 - 2 * a) * exp(-a), a), "wavelet");
    ag_put(n->inputs, draw_normal(n, 0.01, AG_SHAPE(STEPS, SIDE)), "observed");
    return gradient_of(n, misfit, "model.");
}
