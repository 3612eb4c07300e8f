/* Makes each row's function, inputs and results. */
#include "rows.h"

#include "pricing.h"
#include "scalar_models.h"

#include "support/models.h"

#include <string.h>

enum { ARM_BATCH = 64, LLSQ_POINTS = 16, LLSQ_COEFFICIENTS = 128 };

static void take(control_row *row, ag_tensor *input) { row->in[row->input_count++] = input; }

static void give(control_row *row, ag_ints shape) {
    row->out[row->result_count++] = ag_zeros(row->ctx, AG_F64, shape);
}

static ag_tensor *counting(ag_ctx *ctx, int count) { return ag_arange(ctx, AG_F64, 0, count, 1); }

/* Numbers in [-1, 1] that have no pattern which either side could use. */
static ag_tensor *scattered(ag_ctx *ctx, int count) {
    return ag_sin(ag_add(1, counting(ctx, count)));
}

static ag_fn *torques(const control_row *row) {
    return row->traced ? traced_arm_torques(row->ctx) : ag_function(row->ctx, arm_torques, NULL);
}

static ag_fn *torque_jacobian(const control_row *row) {
    return ag_jacobian(torques(row), AG_WRT(0), AG_AUTO);
}

static void arm_value(control_row *row) {
    row->function = torques(row);
    take(row, scattered(row->ctx, ARM_INPUTS));
    give(row, AG_SHAPE(ARM_JOINTS));
}

static void arm_jacobian(control_row *row) {
    row->function = torque_jacobian(row);
    take(row, scattered(row->ctx, ARM_INPUTS));
    give(row, AG_SHAPE(ARM_JOINTS, ARM_INPUTS));
}

static void arm_hessian(control_row *row) {
    row->function = ag_hessian(row->traced ? traced_arm_effort(row->ctx)
                                           : ag_function(row->ctx, arm_effort, NULL),
                               AG_WRT(0));
    take(row, scattered(row->ctx, ARM_INPUTS));
    give(row, AG_SHAPE(ARM_INPUTS, ARM_INPUTS));
}

static void arm_batch(control_row *row) {
    row->function = ag_vmap(torque_jacobian(row), AG_INTS(0));
    take(row, ag_reshape(scattered(row->ctx, ARM_BATCH * ARM_INPUTS), AG_SHAPE(ARM_BATCH, -1)));
    give(row, AG_SHAPE(ARM_BATCH, ARM_JOINTS, ARM_INPUTS));
}

static void take_flight(control_row *row) {
    take(row, ag_add(mpc_hovering(row->ctx), ag_mul(0.3, scattered(row->ctx, MPC_UNKNOWNS))));
}

static void give_entries(control_row *row) {
    row->pattern = ag_pattern_of(row->function);
    give(row, AG_SHAPE(row->pattern.count));
}

static ag_fn *defects(const control_row *row) {
    return row->traced ? traced_mpc_defects(row->ctx) : ag_function(row->ctx, mpc_defects, NULL);
}

static void mpc_jacobian(control_row *row) {
    take_flight(row);
    row->function =
        ag_sparse_jacobian(defects(row), AG_WRT(0), row_inputs(row), (ag_sparse_options){0});
    give_entries(row);
}

static void mpc_hessian(control_row *row) {
    take_flight(row);
    take(row, ag_ones(row->ctx, AG_F64, AG_SCALAR));
    take(row, ag_cos(counting(row->ctx, MPC_DEFECTS)));
    ag_fn *lagrangian =
        ag_lagrangian(ag_function_n(row->ctx, mpc_cost_and_defects, 2, defects(row)));
    row->function = ag_sparse_hessian(lagrangian, AG_WRT(0), row_inputs(row),
                                      (ag_sparse_options){.triangle = AG_LOWER_TRIANGLE});
    give_entries(row);
}

static ag_fn *reactions_with_inputs(control_row *row) {
    const double concentrations[REACTION_SPECIES] = {0.7, 1e-5, 0.3};
    const double parameters[REACTION_PARAMETERS] = {1, 1.05, 0.95, 1, 1.1, 1, 0, 0};
    take(row, ag_from(row->ctx, AG_F64, AG_SHAPE(REACTION_SPECIES), concentrations));
    take(row, ag_from(row->ctx, AG_F64, AG_SHAPE(REACTION_PARAMETERS), parameters));
    return ag_function(row->ctx, reaction_rates, NULL);
}

static void reactions_value(control_row *row) {
    row->function = reactions_with_inputs(row);
    give(row, AG_SHAPE(REACTION_SPECIES));
}

static void reactions_jacobian(control_row *row) {
    row->function = ag_jacobian(reactions_with_inputs(row), AG_WRT(0, 1), AG_AUTO);
    give(row, AG_SHAPE(REACTION_SPECIES, REACTION_SPECIES));
    give(row, AG_SHAPE(REACTION_SPECIES, REACTION_PARAMETERS));
}

/* The value and gradient of a workload that has one parameter, at its larger size. */
static void workload_gradient(control_row *row, const workload *suite, const char *name) {
    while (strcmp(suite->name, name) != 0) suite++;
    problem_init(&row->problem, row->ctx, suite, true, 1);
    bench_row shared = problem_row(&row->problem, MODE_GRAD);
    row->function = shared.function;
    for (int k = 0; k < shared.in.count; k++) take(row, shared.in.at[k]);
    for (int k = 0; k < shared.out_count; k++) row->out[row->result_count++] = shared.out[k];
}

static void rosenbrock_grad(control_row *row) { workload_gradient(row, workloads, "rosenbrock"); }
static void nbody_grad(control_row *row) { workload_gradient(row, programs, "nbody"); }
static void diffusion_grad(control_row *row) { workload_gradient(row, programs, "diffusion"); }

static void llsq_grad(control_row *row) {
    row->function = ag_grad(ag_function(row->ctx, polynomial_misfit, NULL), AG_WRT(0));
    take(row, stream_tensor(row->ctx, 0, AG_F64, AG_SHAPE(LLSQ_COEFFICIENTS), 0, 1));
    take(row, counting(row->ctx, LLSQ_POINTS));
    give(row, AG_SHAPE(LLSQ_COEFFICIENTS));
}

static ag_tensor *mean_of(ag_list in, void *payoffs) {
    return ag_mean(ag_eval(payoffs, in), AG_ALL_AXES);
}

static void price_and_sensitivities(control_row *row, const pricing *model) {
    ag_ctx *ctx = row->ctx;
    ag_fn *path = row->traced ? ag_traced_function(ctx, model->traced, model->inputs + model->draws,
                                                   AG_SCALAR, NULL)
                              : ag_function(ctx, model->in_tensors, NULL);
    ag_fn *price = ag_function(ctx, mean_of, ag_vmap(path, AG_INTS(AG_UNMAPPED, 0)));
    row->function = ag_value_and_grad(price, AG_WRT(0));
    take(row, model->market(ctx));
    take(row, ag_normal(ag_integer(ctx, 1), AG_F64, AG_SHAPE(model->paths, model->draws), 0, 1));
    give(row, AG_SCALAR);
    give(row, AG_SHAPE(model->inputs));
}

static void heston_grad(control_row *row) { price_and_sensitivities(row, &heston); }
static void libor_grad(control_row *row) { price_and_sensitivities(row, &libor); }

static ag_tensor *doubled(ag_list in, void *user) {
    (void)user;
    return ag_add(in.at[0], in.at[0]);
}

/* One addition, so that the time is that of the call. */
static void trivial_call(control_row *row) {
    row->function = ag_function(row->ctx, doubled, NULL);
    take(row, scattered(row->ctx, 1));
    give(row, AG_SHAPE(1));
}

const row_entry control_rows[] = {
    {"arm/value", arm_value, .casadi = true},
    {"arm/value/traced", arm_value, .casadi = true},
    {"arm/jacobian", arm_jacobian, .casadi = true},
    {"arm/jacobian/traced", arm_jacobian, .casadi = true},
    {"arm/hessian", arm_hessian, .casadi = true},
    {"arm/hessian/traced", arm_hessian, .casadi = true},
    {"arm/batch", arm_batch, .casadi = true},
    {"mpc/jacobian", mpc_jacobian, .casadi = true},
    {"mpc/jacobian/traced", mpc_jacobian, .casadi = true},
    {"mpc/hessian", mpc_hessian, .casadi = true},
    {"mpc/hessian/traced", mpc_hessian, .casadi = true},
    {"heston/grad", heston_grad, .by_hand = &plain_heston},
    {"heston/grad/traced", heston_grad, .by_hand = &plain_heston},
    {"libor/grad", libor_grad, .by_hand = &plain_libor},
    {"libor/grad/traced", libor_grad, .by_hand = &plain_libor},
    {"reactions/value", reactions_value, .casadi = true},
    {"reactions/jacobian", reactions_jacobian, .casadi = true},
    /* The same again, beside a peer that has the spline written out in scalars. */
    {"reactions/value_sx", reactions_value, .casadi = true},
    {"reactions/jacobian_sx", reactions_jacobian, .casadi = true},
    {"rosenbrock/grad", rosenbrock_grad, .by_hand = &fused_rosenbrock},
    {"nbody/grad", nbody_grad, .by_hand = &fused_nbody},
    {"diffusion/grad", diffusion_grad, .by_hand = &fused_diffusion},
    {"llsq/grad", llsq_grad, .by_hand = &manual_llsq},
    {"trivial/call", trivial_call, .by_hand = NULL},
    {0},
};
