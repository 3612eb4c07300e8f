/* Times sparse derivatives and the products for solvers, compiled. python/sparse_peers.py has the
 * products in JAX. */
#include "support/table.h"

#include <math.h>
#include <string.h>

#define DEFAULTS ((ag_sparse_options){0})

/* One of the shared workloads, at the row's sizes. */
static ag_fn *borrow(row *r, const char *name) {
    workload w = workloads[0];
    for (int k = 1; strcmp(w.name, name) != 0; k++) w = workloads[k];
    memcpy(w.sizes[0], r->size, sizeof w.sizes[0]);
    problem_init(&r->problem, r->ctx, &w, false, 1);
    r->inputs = r->problem.input_count;
    memcpy(r->in, r->problem.inputs, sizeof r->in);
    return r->problem.function;
}

/* A pendulum's swing-up by the trapezoidal rule. The duration is free, which gives the Jacobian a
 * dense column and the Hessian an arrow. The unknowns are angles, speeds, torques and the duration.
 */
static void swing_up(ag_list in, ag_tensor **out, void *user) {
    (void)user;
    int64_t n = ag_count(in.at[0]) / 3;
    ag_tensor *state = ag_reshape(ag_narrow(in.at[0], 0, 0, 2 * n), AG_SHAPE(2, n));
    ag_tensor *angle = ag_at(state, 0), *speed = ag_at(state, 1);
    ag_tensor *torque = ag_narrow(in.at[0], 0, 2 * n, n), *step = ag_div(ag_at(in.at[0], -1), n);
    ag_tensor *drag = ag_mul(0.1, ag_mul(speed, ag_square(speed)));
    ag_tensor *push = ag_sub(ag_sub(ag_mul(torque, ag_cos(angle)), ag_sin(angle)), drag);
    ag_tensor *rate = ag_stack(AG_LIST(speed, push), 0);
    ag_tensor *rates = ag_add(ag_narrow(rate, 1, 1, n - 1), ag_narrow(rate, 1, 0, n - 1));
    ag_tensor *change = ag_sub(ag_narrow(state, 1, 1, n - 1), ag_narrow(state, 1, 0, n - 1));
    out[0] = ag_mul(step, ag_sum(ag_square(torque), AG_ALL_AXES));
    out[1] = ag_sub(change, ag_mul(ag_mul(0.5, step), rates));
}

static ag_tensor *defects(ag_list in, void *user) {
    ag_tensor *out[2];
    swing_up(in, out, user);
    return out[1];
}

/* The inputs are w1, b1, w2, b2, w3, the points and, for the loss, their labels. */
static ag_tensor *network(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[5];
    for (int k = 0; k < 4; k += 2) x = ag_tanh(ag_add(ag_matmul(x, in.at[k]), in.at[k + 1]));
    return ag_matmul(x, in.at[4]);
}

static ag_tensor *loss_of_scores(ag_list in, void *user) {
    (void)user;
    return ag_cross_entropy(in.at[0], in.at[7]);
}

static ag_tensor *loss_of_one(ag_list in, void *user) {
    return ag_cross_entropy(ag_unsqueeze(network(in, user), 0), ag_unsqueeze(in.at[6], 0));
}

#define WEIGHTS AG_WRT(0, 1, 2, 3, 4)

static ag_fn *network_with_inputs(row *r, ag_dtype dtype) {
    int64_t points = r->size[0], inputs = r->size[1], width = r->size[2], outputs = r->size[3];
    const ag_ints shapes[] = {AG_SHAPE(inputs, width), AG_SHAPE(width), AG_SHAPE(width, width),
                              AG_SHAPE(width), AG_SHAPE(width, outputs)};
    for (int k = 0; k < 5; k++) {
        double bound = pow((double)shapes[k].at[0], -0.5);
        add_input(r, k, dtype, shapes[k], -bound, bound);
    }
    add_input(r, 100, dtype, AG_SHAPE(points, inputs), -1, 1);
    add_input(r, 101, AG_I64, AG_SHAPE(points), 0, (double)outputs);
    return ag_function(r->ctx, network, NULL);
}

static void add_direction(row *r, int k, ag_tensor *like) {
    add_input(r, 200 + k, ag_dtype_of(like), ag_shape_of(like), -1, 1);
}

static ag_fn *brusselator_value(row *r) { return borrow(r, "brusselator"); }

static ag_fn *brusselator_jacobian(row *r) {
    ag_fn *f = borrow(r, "brusselator");
    r->sparse = true;
    return ag_sparse_jacobian(f, AG_WRT(0), inputs_of(r), DEFAULTS);
}

static ag_fn *control_jacobian(row *r) {
    add_input(r, 0, AG_F64, AG_SHAPE(3 * r->size[0] + 1), 0.5, 2);
    r->sparse = true;
    return ag_sparse_jacobian(ag_function(r->ctx, defects, NULL), AG_WRT(0), inputs_of(r),
                              DEFAULTS);
}

static ag_fn *control_hessian(row *r) {
    add_input(r, 0, AG_F64, AG_SHAPE(3 * r->size[0] + 1), 0.5, 2);
    add_input(r, 100, AG_F64, AG_SCALAR, 0.5, 2);
    add_input(r, 101, AG_F64, AG_SHAPE(2, r->size[0] - 1), -1, 1);
    r->sparse = true;
    return ag_sparse_hessian(ag_lagrangian(ag_function_n(r->ctx, swing_up, 2, NULL)), AG_WRT(0),
                             inputs_of(r), (ag_sparse_options){.triangle = AG_LOWER_TRIANGLE});
}

static ag_fn *gauss_newton(row *r) {
    ag_fn *f = network_with_inputs(r, AG_F32);
    for (int k = 0; k < 5; k++) add_direction(r, k, r->in[k]);
    return ag_gauss_newton_with(f, ag_function(r->ctx, loss_of_scores, NULL), WEIGHTS);
}

static ag_linear linearized(row *r, ag_fn *f, ag_ints wrt) {
    ag_tensor *value[1] = {0};
    ag_linear linear = ag_linearize(f, wrt, inputs_of(r), AG_OUT(value));
    r->inputs = 0;
    add_direction(r, 0, value[0]);
    return linear;
}

static ag_fn *linearized_jvp(row *r) {
    return linearized(r, borrow(r, "brusselator"), AG_WRT(0)).jvp;
}

static ag_fn *linearized_vjp(row *r) {
    return linearized(r, network_with_inputs(r, AG_F32), WEIGHTS).vjp;
}

static ag_fn *banded_diagonal(row *r) {
    return ag_hessian_diagonal(borrow(r, "rosenbrock"), AG_WRT(0));
}
static ag_fn *dense_diagonal(row *r) {
    return ag_hessian_diagonal(borrow(r, "logistic"), AG_WRT(0));
}
static ag_fn *laplacian(row *r) { return ag_laplacian(network_with_inputs(r, AG_F64), AG_WRT(5)); }

static ag_fn *per_example(row *r) {
    network_with_inputs(r, AG_F32);
    return ag_per_example_grad(ag_function(r->ctx, loss_of_one, NULL), WEIGHTS);
}

static const table_entry table[] = {
    {"brusselator/value", brusselator_value, {{6}, {256}}},
    {"brusselator/sparse_jacobian", brusselator_jacobian, {{6}, {256}}},
    {"swing_up/sparse_jacobian", control_jacobian, {{50}, {20000}}},
    {"swing_up/sparse_hessian", control_hessian, {{50}, {20000}}},
    {"network/gauss_newton", gauss_newton, {{16, 8, 32, 4}, {128, 784, 512, 10}}},
    {"brusselator/linearized_jvp", linearized_jvp, {{6}, {256}}},
    {"network/linearized_vjp", linearized_vjp, {{16, 8, 32, 4}, {128, 784, 512, 10}}},
    {"rosenbrock/hessian_diagonal", banded_diagonal, {{100}, {2000}}},
    {"logistic/hessian_diagonal", dense_diagonal, {{200, 10}, {5000, 100}}},
    {"network/laplacian", laplacian, {{32, 2, 16, 1}, {4096, 8, 64, 1}}},
    {"network/per_example_grad", per_example, {{16, 8, 32, 4}, {64, 256, 128, 10}}},
};

int main(int argc, char **argv) {
    return time_table(table, sizeof table / sizeof *table, argc, argv);
}
