/* The rows of the benchmark. Each reads its data from a folder that statistics_data.py wrote. */
#ifndef BENCH_STATISTICS_ROWS_H
#define BENCH_STATISTICS_ROWS_H

#include <ambigrad/ambigrad.h>

typedef struct {
    ag_ctx *ctx;
    char folder[4000];
    double tolerance; /* for an ODE */
} row_data;

/* The array FOLDER/NAME.npy. */
ag_tensor *field(const row_data *data, const char *name);

/* A log density of one vector of unconstrained parameters. Its `user` is the row's data. */
typedef struct {
    const char *row;
    ag_body *density;
    const char *stan[2]; /* the programs of stan/ that have this density, up to a constant */
} model;

/* It ends with a row of NULL. */
extern const model models[];
extern const model ode_model;

/* The parameters -> the negative log marginal likelihood of a spatial model, by Laplace's
 * approximation. The caller frees `*memory` after the last call. */
struct spatial_marginal;
ag_fn *spatial_marginal_new(row_data *data, struct spatial_marginal **memory);
void spatial_marginal_free(struct spatial_marginal *memory);

/* (the three weights of a network u, points) -> the mean square of a derivative of u, less 1. */
ag_fn *network_residual(ag_ctx *ctx, int order);

#endif
