/* A large model whose derivatives are sparse, written both in tensor ops and as a scalar loop. */
#ifndef BENCH_SPARSE_MODELS_MODEL_H
#define BENCH_SPARSE_MODELS_MODEL_H

#include <ambigrad/ambigrad.h>

typedef enum { TENSOR_FORM, SCALAR_FORM } model_form;

/* AC optimal power flow in polar form. The unknowns are the buses' voltage angles and magnitudes,
 * then the generators' active and reactive power. The constraints are the balances of both kinds of
 * power at each bus, the squared flow at both ends of each line, and the angle across it. */
typedef struct {
    int64_t buses, generators, lines, unknowns, constraints;
    /* The context owns the tensors, which python/sparse_models_peers.py describes. */
    ag_tensor *from, *to, *generator_bus, *admittances, *loads, *prices;
    ag_tensor *unknown_bounds, *constraint_bounds;
} grid;

/* Reads a folder of .npy files. Failures are recorded in the context. */
grid load_grid(ag_ctx *ctx, const char *folder);

/* Functions of the unknowns, which borrow the grid. */
typedef struct {
    ag_fn *cost, *constraints;
} power_flow;
power_flow power_flow_of(grid *g, model_form form);

/* All voltages 1 at angle 0, and no power. */
ag_tensor *flat_start(const grid *g);

/* The sparse derivatives that a solver asks for: of (unknowns), and the lower triangle of that of
 * (unknowns, the cost's multiplier, the constraints' multipliers). The second borrows `p`. */
ag_fn *power_flow_jacobian(const power_flow *p, ag_list like);
ag_fn *power_flow_hessian(power_flow *p, ag_list like);

typedef struct {
    double cost;
    int iterations;
    double seconds, callback_seconds;
} solution;

/* By Ipopt, from a flat start. Fails the context if it does not converge. */
solution solve_power_flow(grid *g, model_form form);

/* Bundle adjustment with Snavely's camera: a rotation vector, a translation, a focal length and two
 * coefficients of distortion. */
enum { CAMERA_SIZE = 9, POINT_SIZE = 3, PIXEL_SIZE = 2 };
typedef struct {
    ag_tensor *cameras, *points;              /* the unknowns, a row for each */
    ag_tensor *camera_of, *point_of, *pixels; /* of each observation */
} scene;

/* A seeded scene of 200 cameras, 22,106 points and 83,718 observations. */
scene draw_scene(ag_ctx *ctx);

/* (cameras, points) -> the error of each observation's pixel. It borrows the scene. */
ag_fn *reprojection_errors(scene *s, model_form form);

#endif
