/* A radiance field: features from hashed grids of several resolutions, a small network, and volume
 * rendering along rays. */
#include "networks.h"

enum { RAYS = 512, SAMPLES = 48, LEVELS = 4, TABLE = 1 << 14, FEATURES = 4, HIDDEN = 32 };

/* The features [N, FEATURES] at points [N, 3], interpolated between the corners of their cells. */
static ag_tensor *look_up(ag_tensor *table, ag_tensor *points) {
    static const int64_t primes[] = {1, 2654435761, 805459861};
    ag_ctx *ctx = ag_context_of(points);
    ag_tensor *bits = ag_unsqueeze(ag_arange(ctx, AG_F32, 0, 8, 1), 1);
    ag_tensor *far_side = AG_MATH(floor(cat((bits / 4, bits / 2, bits), 1)) % 2, bits);

    ag_tensor *cell = ag_unsqueeze(ag_floor(points), 1);
    ag_tensor *within = ag_sub(ag_unsqueeze(points, 1), cell);
    ag_tensor *weights =
        AG_MATH(prod(far_side > 0 ? within : 1 - within, keep(2)), far_side, within);
    ag_tensor *corners = ag_cast(ag_add(cell, far_side), AG_I64);
    ag_tensor *mixed =
        ag_sum(ag_mul(corners, ag_from(ctx, AG_I64, AG_SHAPE(3), primes)), AG_AXES(2));
    ag_tensor *rows =
        ag_index_select(table, ag_reshape(ag_remainder(mixed, TABLE), AG_SHAPE(-1)), 0);
    return ag_sum(ag_mul(weights, ag_reshape(rows, AG_SHAPE(-1, 8, FEATURES))), AG_AXES(1));
}

static ag_tensor *loss(ag_list inputs, void *names) {
    ag_dict *in = ag_dict_like(names, inputs);
    ag_tensor *origins = ag_get(in, "origins"), *directions = ag_get(in, "directions");
    ag_tensor *depths = ag_get(in, "depths"), *colours = ag_get(in, "colours");
    ag_tensor *points =
        AG_MATH(reshape(origins + depths * directions, (-1, 3)), origins, depths, directions);
    ag_tensor *levels[LEVELS];
    for (int k = 0; k < LEVELS; k++)
        levels[k] = look_up(ag_get(in, "model.table.%d", k), ag_mul(points, 16 << k));
    ag_tensor *h = ag_relu(dense(in, "model.hidden", ag_cat((ag_list){levels, LEVELS}, 1)));
    h = ag_reshape(dense(in, "model.field", h), AG_SHAPE(RAYS, SAMPLES, 4));

    ag_tensor *thickness = ag_mul(ag_softplus(ag_narrow(h, 2, 0, 1)), 4.0 / SAMPLES);
    ag_tensor *seen =
        AG_MATH(exp(thickness - cumsum(thickness, 1)) * (1 - exp(-thickness)), thickness);
    ag_tensor *emitted = ag_sigmoid(ag_narrow(h, 2, 1, 3));
    return AG_MATH(mean(square(sum(seen * emitted, 1) - colours)), seen, emitted, colours);
}

ag_fn *radiance(network *n) {
    for (int k = 0; k < LEVELS; k++)
        ag_put(n->inputs, draw_normal(n, 1, AG_SHAPE(TABLE, FEATURES)), "model.table.%d", k);
    add_dense(n, "model.hidden", (int64_t)LEVELS * FEATURES, HIDDEN);
    add_dense(n, "model.field", HIDDEN, 4);
    ag_put(n->inputs, draw_uniform(n, 0.4, 0.6, AG_SHAPE(RAYS, 1, 3)), "origins");
    ag_put(n->inputs, draw_uniform(n, -0.4, 0.4, AG_SHAPE(RAYS, 1, 3)), "directions");
    ag_put(n->inputs, ag_sort(draw_uniform(n, 0, 1, AG_SHAPE(RAYS, SAMPLES, 1)), 1, false),
           "depths");
    ag_put(n->inputs, draw_uniform(n, 0, 1, AG_SHAPE(RAYS, 3)), "colours");
    return gradient_of(n, loss, "model.");
}
