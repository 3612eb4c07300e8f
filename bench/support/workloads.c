#include "workloads.h"

#include "rollout.h"

#include <math.h>

static ag_tensor *activations(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0];
    ag_tensor *pairs =
        ag_add(ag_mul(ag_gelu(x), ag_tanh(x)), ag_mul(ag_softplus(x), ag_sigmoid(x)));
    return ag_sum(ag_add(pairs, ag_mish(x)), AG_ALL_AXES);
}

static void activations_inputs(bench_problem *p) { add_parameter(p, AG_SHAPE(p->sizes[0]), -4, 4); }

static ag_tensor *rosenbrock(ag_list in, void *user) {
    (void)user;
    ag_tensor *head = ag_slice(in.at[0], 0, 0, -1, 1),
              *tail = ag_slice(in.at[0], 0, 1, INT64_MAX, 1);
    ag_tensor *valley = ag_mul(100, ag_square(ag_sub(tail, ag_square(head))));
    return ag_sum(ag_add(valley, ag_square(ag_sub(1, head))), AG_ALL_AXES);
}

static void rosenbrock_inputs(bench_problem *p) { add_parameter(p, AG_SHAPE(p->sizes[0]), -2, 2); }

static ag_tensor *normal_cdf(ag_tensor *d) {
    return ag_add(0.5, ag_mul(0.5, ag_erf(ag_mul(d, M_SQRT1_2))));
}

static ag_tensor *options(ag_list in, void *user) {
    (void)user;
    ag_tensor *spot = in.at[0], *vol = in.at[1], *rate = in.at[2];
    ag_tensor *strike = in.at[3], *years = in.at[4];
    ag_tensor *spread = ag_mul(vol, ag_sqrt(years));
    ag_tensor *drift = ag_add(ag_log(ag_div(spot, strike)), ag_mul(rate, years));
    ag_tensor *d1 = ag_add(ag_div(drift, spread), ag_mul(0.5, spread));
    ag_tensor *discounted = ag_mul(strike, ag_exp(ag_mul(ag_neg(rate), years)));
    ag_tensor *prices =
        ag_sub(ag_mul(spot, normal_cdf(d1)), ag_mul(discounted, normal_cdf(ag_sub(d1, spread))));
    return ag_sum(prices, AG_ALL_AXES);
}

static void options_inputs(bench_problem *p) {
    ag_ints book = {p->sizes, 1};
    add_parameter(p, book, 50, 150);
    add_parameter(p, book, 0.1, 0.6);
    add_parameter(p, book, 0, 0.1);
    add_data(p, p->dtype, book, 50, 150);
    add_data(p, p->dtype, book, 0.1, 3);
}

static ag_tensor *logistic(ag_list in, void *user) {
    (void)user;
    ag_tensor *w = in.at[0], *x = in.at[1], *y = in.at[2];
    ag_tensor *z = ag_matmul(x, w);
    ag_tensor *loss = ag_mean(ag_sub(ag_softplus(z), ag_mul(y, z)), AG_ALL_AXES);
    return ag_add(loss, ag_mul(0.01, ag_sum(ag_square(w), AG_ALL_AXES)));
}

static void logistic_inputs(bench_problem *p) {
    int64_t rows = p->sizes[0], features = p->sizes[1];
    add_weights(p, AG_SHAPE(features));
    add_data(p, p->dtype, AG_SHAPE(rows, features), -1, 1);
    add_data(p, AG_I64, AG_SHAPE(rows), 0, 2);
    p->inputs[2] = ag_cast(p->inputs[2], p->dtype);
}

/* Two tanh layers and a product, with the weights w1, b1, w2, b2, w3. */
static ag_tensor *tanh_network(ag_tensor *x, ag_tensor *const *w) {
    x = ag_tanh(ag_add(ag_matmul(x, w[0]), w[1]));
    x = ag_tanh(ag_add(ag_matmul(x, w[2]), w[3]));
    return ag_matmul(x, w[4]);
}

static void hidden_layers(bench_problem *p, int64_t inputs, int64_t width) {
    add_weights(p, AG_SHAPE(inputs, width));
    add_weights(p, AG_SHAPE(width));
    add_weights(p, AG_SHAPE(width, width));
    add_weights(p, AG_SHAPE(width));
}

static ag_tensor *mlp(ag_list in, void *user) {
    (void)user;
    return ag_cross_entropy(ag_add(tanh_network(in.at[6], in.at), in.at[5]), in.at[7]);
}

static void mlp_inputs(bench_problem *p) {
    int64_t batch = p->sizes[0], inputs = p->sizes[1], width = p->sizes[2], classes = p->sizes[3];
    hidden_layers(p, inputs, width);
    add_weights(p, AG_SHAPE(width, classes));
    add_weights(p, AG_SHAPE(classes));
    add_data(p, p->dtype, AG_SHAPE(batch, inputs), -1, 1);
    add_data(p, AG_I64, AG_SHAPE(batch), 0, classes);
    p->flops_one_varies = 2.0 * batch * inputs * width;
    p->flops_both_vary = 2.0 * batch * width * (width + classes);
}

static ag_tensor *cnn(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[5];
    for (int k = 0; k < 4; k += 2) {
        x = ag_conv2d(x, in.at[k], (ag_conv_options){.padding = {1, 1}});
        x = ag_relu(ag_add(x, ag_reshape(in.at[k + 1], AG_SHAPE(-1, 1, 1))));
        x = ag_max_pool2d(x, (ag_pool_options){.kernel = {2, 2}});
    }
    ag_tensor *features = ag_reshape(x, AG_SHAPE(ag_size(x, 0), -1));
    return ag_cross_entropy(ag_matmul(features, in.at[4]), in.at[6]);
}

static void cnn_inputs(bench_problem *p) {
    int64_t batch = p->sizes[0], side = p->sizes[1], c = p->sizes[2];
    int64_t half = side / 2, features = 2 * c * (side / 4) * (side / 4);
    add_weights(p, AG_SHAPE(c, 3, 3, 3));
    add_weights(p, AG_SHAPE(c));
    add_weights(p, AG_SHAPE(2 * c, c, 3, 3));
    add_weights(p, AG_SHAPE(2 * c));
    add_weights(p, AG_SHAPE(features, 10));
    add_data(p, p->dtype, AG_SHAPE(batch, 3, side, side), -1, 1);
    add_data(p, AG_I64, AG_SHAPE(batch), 0, 10);
    p->flops_one_varies = 2.0 * batch * side * side * c * 3 * 9;
    p->flops_both_vary = 2.0 * batch * (half * half * 2 * c * c * 9 + features * 10);
}

static ag_tensor *attention(ag_list in, void *user) {
    const int64_t *sizes = ((const bench_problem *)user)->sizes;
    int64_t batch = sizes[0], length = sizes[1], width = sizes[2], heads = sizes[3];
    ag_tensor *x = in.at[6], *normed = ag_layer_norm(x, 1e-5), *qkv[3];
    for (int k = 0; k < 3; k++) {
        ag_tensor *split =
            ag_reshape(ag_matmul(normed, in.at[k]), AG_SHAPE(batch, length, heads, -1));
        qkv[k] = ag_transpose(split, 1, 2);
    }
    ag_tensor *scores = ag_matmul(qkv[0], ag_transpose(qkv[1], 2, 3));
    scores = ag_softmax(ag_mul(scores, sqrt((double)heads / (double)width)), -1);
    ag_tensor *mixed = ag_transpose(ag_matmul(scores, qkv[2]), 1, 2);
    x = ag_add(x, ag_matmul(ag_reshape(mixed, AG_SHAPE(batch, length, width)), in.at[3]));
    ag_tensor *hidden = ag_gelu(ag_matmul(ag_layer_norm(x, 1e-5), in.at[4]));
    return ag_mean(ag_square(ag_add(x, ag_matmul(hidden, in.at[5]))), AG_ALL_AXES);
}

static void attention_inputs(bench_problem *p) {
    int64_t batch = p->sizes[0], length = p->sizes[1], width = p->sizes[2];
    for (int k = 0; k < 4; k++) add_weights(p, AG_SHAPE(width, width));
    add_weights(p, AG_SHAPE(width, 4 * width));
    add_weights(p, AG_SHAPE(4 * width, width));
    add_data(p, p->dtype, AG_SHAPE(batch, length, width), -1, 1);
    p->flops_one_varies = 2.0 * batch * length * width * 3 * width;
    p->flops_both_vary = 2.0 * batch * length * width * (2 * length + 9 * width);
}

static ag_tensor *potential(ag_list in, void *user) {
    (void)user;
    return tanh_network(in.at[5], in.at);
}

static ag_tensor *pinn(ag_list in, void *user) {
    (void)user;
    ag_tensor *const *w = in.at, *x = in.at[5], *source = in.at[6], *second[2];
    ag_ctx *ctx = ag_context_of(x);
    ag_fn *curvature = ag_jvp(ag_jvp(ag_function(ctx, potential, NULL), AG_WRT(5)), AG_WRT(5));
    ag_tensor *axes = ag_eye(ctx, ag_dtype_of(x), 2);
    for (int k = 0; k < 2; k++) {
        ag_tensor *along = ag_broadcast_to(ag_at(axes, k), ag_shape_of(x));
        second[k] = ag_eval(curvature, AG_LIST(w[0], w[1], w[2], w[3], w[4], x, along, along));
    }
    return ag_mean(ag_square(ag_sub(ag_add(second[0], second[1]), source)), AG_ALL_AXES);
}

static void pinn_inputs(bench_problem *p) {
    int64_t points = p->sizes[0], width = p->sizes[1];
    hidden_layers(p, 2, width);
    add_weights(p, AG_SHAPE(width));
    add_data(p, p->dtype, AG_SHAPE(points, 2), -1, 1);
    add_data(p, p->dtype, AG_SHAPE(points), -1, 1);
}

static ag_tensor *brusselator(ag_list in, void *user) {
    (void)user;
    ag_tensor *state = in.at[0], *u = ag_at(state, 0), *v = ag_at(state, 1);
    ag_tensor *neighbours = ag_add(ag_roll(state, 1, 1), ag_roll(state, -1, 1));
    neighbours = ag_add(ag_add(neighbours, ag_roll(state, 1, 2)), ag_roll(state, -1, 2));
    ag_tensor *uuv = ag_mul(ag_mul(u, u), v);
    ag_tensor *du = ag_sub(ag_add(1, uuv), ag_mul(4.4, u)), *dv = ag_sub(ag_mul(3.4, u), uuv);
    return ag_add(ag_mul(10, ag_sub(neighbours, ag_mul(4, state))), ag_stack(AG_LIST(du, dv), 0));
}

static void brusselator_inputs(bench_problem *p) {
    add_parameter(p, AG_SHAPE(2, p->sizes[0], p->sizes[0]), 0.5, 3);
    p->result_shape = ag_shape_of(p->inputs[0]);
    p->sparse = true;
}

static void rollout_inputs(bench_problem *p) {
    add_parameter(p, AG_SHAPE(p->sizes[0]), -1, 1);
    p->inputs[p->input_count++] = ag_from(p->ctx, AG_F64, AG_SHAPE(4), (double[]){0, 0, 3, 0});
    p->result_shape = ag_shape_of(p->inputs[1]);
}

/* clang-format off */
const workload workloads[WORKLOAD_COUNT] = {
    WORKLOAD(activations, AG_F32, {{1000}, {4000000}}, {MODE_GRAD, MODE_HVP}),
    WORKLOAD(rosenbrock, AG_F64, {{100}, {1000000}}, {MODE_GRAD, MODE_HVP}),
    WORKLOAD(options, AG_F64, {{100}, {1000000}}, {MODE_JVP, MODE_GRAD}),
    WORKLOAD(logistic, AG_F64, {{200, 10}, {50000, 100}}, {MODE_GRAD, MODE_HVP, MODE_HESSIAN}),
    WORKLOAD(mlp, AG_F32, {{16, 8, 32, 4}, {128, 784, 512, 10}}, {MODE_GRAD, MODE_JVP, MODE_HVP}),
    WORKLOAD(cnn, AG_F32, {{4, 12, 8}, {32, 32, 32}}, {MODE_GRAD, MODE_HVP}),
    WORKLOAD(attention, AG_F32, {{2, 16, 32, 2}, {8, 128, 128, 4}}, {MODE_GRAD, MODE_JVP}),
    WORKLOAD(pinn, AG_F64, {{32, 16}, {4096, 64}}, {MODE_GRAD}),
    WORKLOAD(brusselator, AG_F64, {{6}, {32}}, {MODE_JACOBIAN}),
    WORKLOAD(rollout, AG_F64, {{10}, {500}}, {MODE_JACOBIAN}),
};
/* clang-format on */
