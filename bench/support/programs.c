/* The programs of python/programs.py. */
#include "workloads.h"

#define sum_of(x) ag_sum(x, AG_ALL_AXES)
#define mean_square(x) ag_mean(ag_square(x), AG_ALL_AXES)

static ag_tensor *squared_distances(ag_tensor *x) {
    return ag_sum(ag_square(ag_sub(ag_unsqueeze(x, 1), x)), AG_AXES(-1));
}

static ag_tensor *identity(ag_tensor *like, int64_t side) {
    return ag_eye(ag_context_of(like), ag_dtype_of(like), side);
}

static ag_tensor *gaussian_process(ag_list in, void *user) {
    (void)user;
    ag_tensor *scales = in.at[0], *noise = in.at[1], *x = in.at[2], *y = in.at[3];
    ag_tensor *kernel = ag_exp(ag_mul(-0.5, squared_distances(ag_mul(x, ag_exp(scales)))));
    ag_tensor *factor =
        ag_cholesky(ag_add(kernel, ag_mul(ag_exp(noise), identity(x, ag_size(x, 0)))));
    ag_tensor *white = ag_solve_triangular(factor, y, true);
    return ag_add(ag_mul(0.5, sum_of(ag_square(white))), sum_of(ag_log(ag_diagonal(factor))));
}

static void gaussian_process_inputs(bench_problem *p) {
    add_parameter(p, AG_SHAPE(3), -0.5, 0.5);
    add_parameter(p, AG_SCALAR, -2, -1);
    add_data(p, p->dtype, AG_SHAPE(p->sizes[0], 3), -2, 2);
    add_data(p, p->dtype, AG_SHAPE(p->sizes[0], 1), -1, 1);
}

static ag_tensor *embedding(ag_list in, void *user) {
    (void)user;
    ag_tensor *table = in.at[0], *w = in.at[1], *tokens = in.at[2], *y = in.at[3];
    ag_tensor *rows = ag_index_select(table, ag_reshape(tokens, AG_SHAPE(-1)), 0);
    ag_tensor *bags = ag_mean(ag_reshape(rows, AG_SHAPE(ag_size(tokens, 0), 20, -1)), AG_AXES(1));
    return ag_cross_entropy(ag_matmul(bags, w), y);
}

static void embedding_inputs(bench_problem *p) {
    int64_t batch = p->sizes[0], words = p->sizes[1], width = p->sizes[2];
    add_parameter(p, AG_SHAPE(words, width), -1, 1);
    add_weights(p, AG_SHAPE(width, 10));
    add_data(p, AG_I64, AG_SHAPE(batch, 20), 0, words);
    add_data(p, AG_I64, AG_SHAPE(batch), 0, 10);
}

static ag_tensor *nbody(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *mass = in.at[1];
    ag_tensor *closeness = ag_rsqrt(ag_add(squared_distances(x), 0.01));
    return ag_mul(-0.5, sum_of(ag_mul(ag_mul(ag_unsqueeze(mass, 1), mass), closeness)));
}

static void nbody_inputs(bench_problem *p) {
    add_parameter(p, AG_SHAPE(p->sizes[0], 3), -1, 1);
    add_data(p, p->dtype, AG_SHAPE(p->sizes[0]), 0.5, 2);
}

static ag_tensor *kalman(ag_list in, void *user) {
    (void)user;
    ag_tensor *a = in.at[0], *h = in.at[1], *measured = in.at[2];
    ag_tensor *at = ag_transpose(a, 0, 1), *ht = ag_transpose(h, 0, 1);
    ag_tensor *drift = ag_mul(0.1, identity(a, 4)), *noise = ag_mul(0.5, identity(a, 2));
    ag_tensor *x = ag_zeros(ag_context_of(a), AG_F64, AG_SHAPE(4, 1)), *p = identity(a, 4);
    ag_tensor *total = ag_number(ag_context_of(a), 0);
    for (int64_t k = 0, steps = ag_size(measured, 0); k < steps; k++) {
        x = ag_matmul(a, x);
        p = ag_add(ag_matmul(ag_matmul(a, p), at), drift);
        ag_tensor *surprise = ag_sub(ag_at(measured, k), ag_matmul(h, x)), *hp = ag_matmul(h, p);
        ag_tensor *s = ag_add(ag_matmul(hp, ht), noise), *weighted = ag_solve(s, surprise);
        total = ag_add(total, ag_add(sum_of(ag_mul(surprise, weighted)), ag_logdet(s)));
        x = ag_add(x, ag_matmul(ag_transpose(hp, 0, 1), weighted));
        p = ag_sub(p, ag_matmul(ag_transpose(hp, 0, 1), ag_solve(s, hp)));
    }
    return total;
}

static void kalman_inputs(bench_problem *p) {
    add_weights(p, AG_SHAPE(4, 4));
    add_weights(p, AG_SHAPE(2, 4));
    add_data(p, p->dtype, AG_SHAPE(p->sizes[0], 2, 1), -1, 1);
}

static ag_tensor *depthwise(ag_list in, void *user) {
    (void)user;
    ag_tensor *each = in.at[0], *across = in.at[1], *x = in.at[2];
    ag_conv_options apart = {.padding = {1, 1}, .groups = ag_size(x, 1)};
    ag_tensor *hidden = ag_silu(ag_conv2d(x, each, apart));
    return mean_square(ag_sub(ag_conv2d(hidden, across, (ag_conv_options){0}), x));
}

static void depthwise_inputs(bench_problem *p) {
    int64_t batch = p->sizes[0], channels = p->sizes[1], side = p->sizes[2];
    add_weights(p, AG_SHAPE(channels, 1, 3, 3));
    add_weights(p, AG_SHAPE(channels, channels, 1, 1));
    add_data(p, p->dtype, AG_SHAPE(batch, channels, side, side), -1, 1);
}

static ag_tensor *spectrum(ag_list in, void *user) {
    (void)user;
    ag_tensor *damping = in.at[0], *frequency = in.at[1], *amplitude = in.at[2], *t = in.at[3];
    ag_tensor *waves = ag_exp(ag_mul(ag_unsqueeze(ag_complex(damping, frequency), 1), t));
    ag_tensor *model = ag_sum(ag_mul(ag_unsqueeze(amplitude, 1), waves), AG_AXES(0));
    return mean_square(ag_abs(ag_sub(model, ag_complex(in.at[4], in.at[5]))));
}

static void spectrum_inputs(bench_problem *p) {
    add_parameter(p, AG_SHAPE(4), -1, 0);
    add_parameter(p, AG_SHAPE(4), 1, 9);
    add_parameter(p, AG_SHAPE(4), 0, 1);
    add_data(p, p->dtype, AG_SHAPE(p->sizes[0]), 0, 3);
    for (int k = 0; k < 2; k++) add_data(p, p->dtype, AG_SHAPE(p->sizes[0]), -1, 1);
}

static ag_tensor *example_loss(ag_list in, void *user) {
    (void)user;
    ag_tensor *logits = ag_matmul(ag_tanh(ag_matmul(in.at[2], in.at[0])), in.at[1]);
    return ag_neg(ag_index_select(ag_log_softmax(logits, 0), in.at[3], 0));
}

static ag_tensor *per_example(ag_list in, void *user) {
    (void)user;
    ag_fn *gradient = ag_grad(ag_function(ag_context_of(in.at[0]), example_loss, NULL), AG_WRT(0));
    return ag_eval(ag_vmap(gradient, AG_INTS(AG_UNMAPPED, AG_UNMAPPED, 0, 0)), in);
}

static void per_example_inputs(bench_problem *p) {
    int64_t batch = p->sizes[0], width = p->sizes[2] = p->sizes[1];
    add_weights(p, AG_SHAPE(width, width));
    add_weights(p, AG_SHAPE(width, 10));
    add_data(p, p->dtype, AG_SHAPE(batch, width), -1, 1);
    add_data(p, AG_I64, AG_SHAPE(batch), 0, 10);
    p->result_shape = (ag_ints){p->sizes, 3};
}

static ag_tensor *window(ag_tensor *edged, int64_t row, int64_t column) {
    ag_tensor *rows = ag_narrow(edged, 0, row, ag_size(edged, 0) - 2);
    return ag_narrow(rows, 1, column, ag_size(edged, 1) - 2);
}

static ag_tensor *diffusion(ag_list in, void *user) {
    (void)user;
    ag_tensor *conductivity = in.at[0], *u = in.at[1], *target = in.at[2];
    for (int k = 0; k < 10; k++) {
        ag_tensor *edged = ag_pad(ag_pad(u, 0, 1, 1), 1, 1, 1);
        ag_tensor *around = ag_add(window(edged, 0, 1), window(edged, 2, 1));
        around = ag_add(ag_add(around, window(edged, 1, 0)), window(edged, 1, 2));
        u = ag_add(u, ag_mul(conductivity, ag_sub(around, ag_mul(4, u))));
    }
    return sum_of(ag_square(ag_sub(u, target)));
}

static void diffusion_inputs(bench_problem *p) {
    add_parameter(p, (ag_ints){p->sizes, 2}, 0.05, 0.2);
    for (int k = 0; k < 2; k++) add_data(p, p->dtype, (ag_ints){p->sizes, 2}, 0, 1);
}

static ag_tensor *mixture(ag_list in, void *user) {
    (void)user;
    ag_tensor *logits = in.at[0], *means = in.at[1], *precision = in.at[2], *x = in.at[3];
    ag_tensor *scaled = ag_mul(ag_sub(ag_unsqueeze(x, 1), means), ag_exp(precision));
    ag_tensor *prior = ag_add(ag_log_softmax(logits, 0), ag_sum(precision, AG_AXES(-1)));
    ag_tensor *joint = ag_sub(prior, ag_mul(0.5, ag_sum(ag_square(scaled), AG_AXES(-1))));
    return ag_neg(ag_mean(ag_logsumexp(joint, AG_AXES(1)), AG_ALL_AXES));
}

static void mixture_inputs(bench_problem *p) {
    add_parameter(p, AG_SHAPE(p->sizes[1]), -1, 1);
    for (int k = 0; k < 2; k++) add_parameter(p, (ag_ints){p->sizes + 1, 2}, -1, 1);
    add_data(p, p->dtype, AG_SHAPE(p->sizes[0], p->sizes[2]), -2, 2);
}

static ag_tensor *third(ag_tensor *x, int k) {
    int64_t width = ag_size(x, 1) / 3;
    return ag_narrow(x, 1, k * width, width);
}

static ag_tensor *recurrent(ag_list in, void *user) {
    (void)user;
    ag_tensor *wx = in.at[0], *wh = in.at[1], *xs = in.at[2], *h = ag_zeros_like(ag_at(xs, 0));
    for (int k = 0; k < 20; k++) {
        ag_tensor *from_x = ag_matmul(ag_at(xs, k), wx), *from_h = ag_matmul(h, wh);
        ag_tensor *reset = ag_sigmoid(ag_add(third(from_x, 0), third(from_h, 0)));
        ag_tensor *keep = ag_sigmoid(ag_add(third(from_x, 1), third(from_h, 1)));
        ag_tensor *fresh = ag_tanh(ag_add(third(from_x, 2), ag_mul(reset, third(from_h, 2))));
        h = ag_add(fresh, ag_mul(keep, ag_sub(h, fresh)));
    }
    return mean_square(h);
}

static void recurrent_inputs(bench_problem *p) {
    int64_t batch = p->sizes[0], width = p->sizes[1];
    for (int k = 0; k < 2; k++) add_weights(p, AG_SHAPE(width, 3 * width));
    add_data(p, p->dtype, AG_SHAPE(20, batch, width), -1, 1);
}

/* clang-format off */
const workload programs[WORKLOAD_COUNT] = {
    WORKLOAD(gaussian_process, AG_F64, {{16}, {100}}, {MODE_GRAD}),
    WORKLOAD(embedding, AG_F32, {{8, 100, 8}, {512, 10000, 64}}, {MODE_GRAD}),
    WORKLOAD(nbody, AG_F64, {{8}, {200}}, {MODE_GRAD}),
    WORKLOAD(kalman, AG_F64, {{10}, {200}}, {MODE_GRAD}),
    WORKLOAD(depthwise, AG_F32, {{2, 4, 8}, {8, 32, 32}}, {MODE_GRAD}),
    WORKLOAD(spectrum, AG_F64, {{64}, {10000}}, {MODE_GRAD}),
    WORKLOAD(per_example, AG_F32, {{8, 16}, {64, 128}}, {MODE_VALUE}),
    WORKLOAD(diffusion, AG_F64, {{8, 8}, {100, 200}}, {MODE_GRAD}),
    WORKLOAD(mixture, AG_F64, {{50, 3, 2}, {2000, 10, 5}}, {MODE_GRAD}),
    WORKLOAD(recurrent, AG_F32, {{4, 16}, {32, 128}}, {MODE_GRAD}),
};
/* clang-format on */
