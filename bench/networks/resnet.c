/* A step of training ResNet-14 on images of 32 x 32: batch norm with running statistics, and SGD
 * with momentum. */
#include "networks.h"

#include <math.h>

enum { BATCH = 32, SIDE = 32, CLASSES = 10, BLOCKS = 6, UNITS = 15, STATISTICS = 2 * UNITS };

static int64_t channels_of(int block) { return 16L << (block / 2); }
static int64_t stride_of(int block) { return block == 2 || block == 4 ? 2 : 1; }

/* Walks through the units, each a convolution and its batch norm. */
typedef struct {
    ag_dict *in;
    int unit;
    ag_tensor **statistics;
} cursor;

static ag_tensor *per_channel(ag_tensor *x) { return ag_reshape(x, AG_SHAPE(-1, 1, 1)); }

static ag_tensor *next_unit(cursor *c, ag_tensor *x, int64_t stride) {
    int k = c->unit++;
    ag_tensor *kernel = ag_get(c->in, "model.%d.kernel", k);
    int64_t pad = ag_size(kernel, -1) / 2;
    x = ag_conv2d(x, kernel, (ag_conv_options){.stride = {stride, stride}, .padding = {pad, pad}});
    ag_tensor *mean = ag_mean(x, AG_AXES(0, 2, 3)), *var = ag_var(x, AG_AXES(0, 2, 3), 0);

    double n = (double)ag_count(x) / (double)ag_count(mean);
    ag_tensor *old_mean = ag_get(c->in, "running.%d.mean", k);
    ag_tensor *old_var = ag_get(c->in, "running.%d.var", k);
    *c->statistics++ = AG_MATH(0.9 * old_mean + 0.1 * mean, old_mean, mean);
    *c->statistics++ = AG_MATH(0.9 * old_var + 0.1 * n / (n - 1) * var, old_var, var, n);

    ag_tensor *scale = ag_mul(ag_get(c->in, "model.%d.gain", k), ag_rsqrt(ag_add(var, 1e-5)));
    return ag_add(ag_mul(ag_sub(x, per_channel(mean)), per_channel(scale)),
                  per_channel(ag_get(c->in, "model.%d.bias", k)));
}

/* Gives the loss, and then the new running statistics. */
static void loss(ag_list inputs, ag_tensor **out, void *names) {
    cursor c = {ag_dict_like(names, inputs), 0, out + 1};
    ag_tensor *h = ag_relu(next_unit(&c, ag_get(c.in, "images"), 1));
    for (int block = 0; block < BLOCKS; block++) {
        int64_t stride = stride_of(block);
        ag_tensor *y = next_unit(&c, ag_relu(next_unit(&c, h, stride)), 1);
        h = ag_relu(ag_add(y, stride > 1 ? next_unit(&c, h, stride) : h));
    }
    ag_tensor *logits = dense(c.in, "model.classes", ag_mean(h, AG_AXES(2, 3)));
    out[0] = ag_cross_entropy(logits, ag_get(c.in, "labels"));
}

/* The inputs begin with the running statistics, the parameters, and their velocities. */
static void train(ag_list in, ag_tensor **out, void *user) {
    const network *n = user;
    ag_fn *gradient = ag_value_and_grad(ag_function_n(n->ctx, loss, 1 + STATISTICS, n->inputs),
                                        ag_dict_wrt(n->inputs, "model."));
    ag_list slopes = ag_dict_list(ag_dict_call(gradient, in, (ag_slots){out, 1 + STATISTICS},
                                               ag_dict_part(n->inputs, "model.")));
    for (int k = 0; k < slopes.count; k++) {
        int parameter = STATISTICS + k, velocity = parameter + slopes.count;
        out[1 + velocity] = ag_add(ag_mul(0.9, in.at[velocity]), slopes.at[k]);
        out[1 + parameter] = ag_sub(in.at[parameter], ag_mul(0.01, out[1 + velocity]));
    }
}

static void add_unit(network *n, ag_dict *model, int64_t from, int64_t to, int64_t side) {
    int k = ag_dict_list(model).count / 3;
    ag_tensor *kernel =
        draw_normal(n, sqrt(2 / (double)(from * side * side)), AG_SHAPE(to, from, side, side));
    ag_put(model, kernel, "%d.kernel", k);
    ag_put(model, ag_ones(n->ctx, n->dtype, AG_SHAPE(to)), "%d.gain", k);
    ag_put(model, ag_zeros(n->ctx, n->dtype, AG_SHAPE(to)), "%d.bias", k);
    ag_put(n->inputs, ag_zeros(n->ctx, n->dtype, AG_SHAPE(to)), "running.%d.mean", k);
    ag_put(n->inputs, ag_ones(n->ctx, n->dtype, AG_SHAPE(to)), "running.%d.var", k);
}

ag_fn *resnet(network *n) {
    ag_dict *model = ag_dict_new(n->ctx);
    add_unit(n, model, 3, channels_of(0), 3);
    for (int block = 0; block < BLOCKS; block++) {
        int64_t to = channels_of(block), from = to / stride_of(block);
        add_unit(n, model, from, to, 3);
        add_unit(n, model, to, to, 3);
        if (from != to) add_unit(n, model, from, to, 1);
    }
    for (int k = 0; k < ag_dict_list(model).count; k++)
        ag_put(n->inputs, ag_dict_list(model).at[k], "model.%s", ag_dict_name(model, k));
    add_dense(n, "model.classes", channels_of(BLOCKS - 1), CLASSES);
    add_zeros_like_model(n, "velocity");
    n->state_count = ag_dict_list(n->inputs).count;
    ag_put(n->inputs, draw_normal(n, 1, AG_SHAPE(BATCH, 3, SIDE, SIDE)), "images");
    ag_put(n->inputs, draw_integers(n, CLASSES, AG_SHAPE(BATCH)), "labels");
    return ag_function_n(n->ctx, train, 1 + n->state_count, n);
}
