/* The arm and the controller of support/models.h again, each as plain scalar code. */
#ifndef BENCH_CONTROL_SCALAR_MODELS_H
#define BENCH_CONTROL_SCALAR_MODELS_H

#include <ambigrad/ambigrad.h>

/* The context owns the functions. */
ag_fn *traced_arm_torques(ag_ctx *ctx);
ag_fn *traced_arm_effort(ag_ctx *ctx);
ag_fn *traced_mpc_defects(ag_ctx *ctx);

#endif
