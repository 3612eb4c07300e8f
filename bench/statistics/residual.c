/* The loss of a physics-informed network, whose equation is of high order. */
#include "rows.h"

/* (first [1, 64], hidden [2, 64, 64], last [64, 1], x [n, 1]) -> u(x) */
static ag_tensor *network(ag_list in, void *user) {
    (void)user;
    ag_tensor *h = ag_tanh(ag_matmul(in.at[3], in.at[0]));
    for (int k = 0; k < 2; k++) h = ag_tanh(ag_matmul(h, ag_div(ag_at(in.at[1], k), 8)));
    return ag_matmul(h, ag_div(in.at[2], 8));
}

static ag_tensor *loss(ag_list in, void *derivative) {
    ag_list along_x = AG_LIST(in.at[0], in.at[1], in.at[2], in.at[3], ag_ones_like(in.at[3]));
    return ag_mean(ag_square(ag_sub(ag_eval(derivative, along_x), 1)), AG_ALL_AXES);
}

ag_fn *network_residual(ag_ctx *ctx, int order) {
    return ag_function(ctx, loss, ag_taylor(ag_function(ctx, network, NULL), AG_WRT(3), order));
}
