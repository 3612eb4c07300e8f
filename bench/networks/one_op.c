/* Short programs that each lean on one kind of op. */
#include "networks.h"

/* Causal attention of 4 heads over a context of 2048. */
static ag_tensor *attended(ag_list in, void *names) {
    (void)names;
    ag_tensor *qkv = in.at[0];
    return AG_MATH(sum(square(attention(qkv[0], qkv[1], qkv[2], true))), qkv);
}

ag_fn *attention(network *n) {
    ag_put(n->inputs, draw_normal(n, 1, AG_SHAPE(3, 4, 2048, 32)), "model.qkv");
    return gradient_of(n, attended, "model.");
}

/* (u; diffusivity) -> the next u */
static ag_tensor *diffuse(ag_list in, void *user) {
    (void)user;
    ag_tensor *u = in.at[0], *bend = ag_mul(-6, u);
    for (int axis = 0; axis < 3; axis++) {
        ag_tensor *p = ag_pad(u, axis, 1, 1);
        int64_t side = ag_size(u, axis);
        bend = ag_add(bend, ag_add(ag_narrow(p, axis, 0, side), ag_narrow(p, axis, 2, side)));
    }
    return ag_add(u, ag_mul(in.at[1], bend));
}

/* What is left after 50 steps of the heat equation. */
static ag_tensor *heat_left(ag_list in, void *names) {
    (void)names;
    ag_fn *run = ag_scan(ag_function(ag_context_of(in.at[0]), diffuse, NULL),
                         (ag_scan_options){.carried = 1, .steps = 50, .segment = 5});
    ag_tensor *u = ag_eval(run, AG_LIST(in.at[1], ag_mul(0.1, ag_sigmoid(in.at[0]))));
    return AG_MATH(sum(square(u)), u);
}

ag_fn *heat3d(network *n) {
    ag_put(n->inputs, draw_normal(n, 1, AG_SHAPE(64, 64, 64)), "model.diffusivity");
    ag_put(n->inputs, draw_normal(n, 1, AG_SHAPE(64, 64, 64)), "start");
    return gradient_of(n, heat_left, "model.");
}

static ag_tensor *convolved(ag_list in, void *names) {
    (void)names;
    ag_tensor *y = ag_conv3d(in.at[1], in.at[0], (ag_conv3d_options){.padding = {1, 1, 1}});
    return AG_MATH(sum(square(y)), y);
}

ag_fn *conv3d(network *n) {
    ag_put(n->inputs, draw_normal(n, 1, AG_SHAPE(16, 16, 3, 3, 3)), "model.kernel");
    ag_put(n->inputs, draw_normal(n, 1, AG_SHAPE(2, 16, 32, 32, 32)), "model.volumes");
    return gradient_of(n, convolved, "model.");
}

/* Phase retrieval: the misfit of the far field's intensity. */
static ag_tensor *far_field_misfit(ag_list in, void *names) {
    (void)names;
    ag_tensor *phase = in.at[0], *target = in.at[1];
    int64_t count = ag_count(phase);
    ag_tensor *far = AG_MATH(fft(fft(complex(cos(phase), sin(phase)), 1), 0), phase);
    ag_tensor *power = AG_MATH(square(real(far)) + square(imag(far)), far);
    return AG_MATH(mean(square(power / count - target)), power, count, target);
}

ag_fn *optics(network *n) {
    ag_put(n->inputs, draw_normal(n, 1, AG_SHAPE(512, 512)), "model.phase");
    ag_put(n->inputs, draw_normal(n, 1, AG_SHAPE(512, 512)), "target");
    return gradient_of(n, far_field_misfit, "model.");
}

static ag_tensor *greatest_squares(ag_list in, void *names) {
    (void)names;
    ag_tensor *x = in.at[0];
    return AG_MATH(sum(square(topk(x, 16, 1)[0])), x);
}

ag_fn *topk(network *n) {
    ag_put(n->inputs, draw_normal(n, 1, AG_SHAPE(1024, 1024)), "model.scores");
    return gradient_of(n, greatest_squares, "model.");
}
