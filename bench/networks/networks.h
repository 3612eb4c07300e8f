/* The large programs of `make bench-networks`. Their twins, in python/networks_jax.py and
 * python/networks_torch.py, read the inputs that are drawn here. */
#ifndef BENCH_NETWORKS_H
#define BENCH_NETWORKS_H

#include <ambigrad/ambigrad.h>

typedef struct {
    ag_ctx *ctx;
    ag_dtype dtype;
    ag_dict *inputs;
    /* A training step gives its loss, and then the next values of this many first inputs. If it is
     * 0, the function gives a value, and then a gradient. */
    int state_count;
} network;

/* Draws the inputs, and gives the function of them that is timed. */
typedef ag_fn *network_maker(network *n);

network_maker gpt, resnet, forces, force_loss, attention, wave, heat3d, conv3d, optics, topk;
network_maker ctc, radiance, elasticity, sinkhorn, state_space;

/* Random numbers for the next input, which has a seed of its own. Integers are from 0 to below
 * `count`. */
ag_tensor *draw_normal(const network *n, double deviation, ag_ints shape);
ag_tensor *draw_uniform(const network *n, double low, double high, ag_ints shape);
ag_tensor *draw_integers(const network *n, int64_t count, ag_ints shape);

/* The integer points of a cube, in row-major order, as reals of shape [side^3, 3]. */
ag_tensor *lattice(const network *n, int64_t side);

/* Adds the inputs NAME.weight and NAME.bias, which dense() applies. */
void add_dense(network *n, const char *name, int64_t from, int64_t to);
ag_tensor *dense(ag_dict *in, const char *name, ag_tensor *x);

/* Adds an input GROUP.NAME of zeros for each input model.NAME, as an optimiser's state. */
void add_zeros_like_model(network *n, const char *group);

/* The value of `body`, and its gradient by the inputs whose names begin with `prefix`. The body's
 * `user` is the dictionary, for ag_dict_like(). */
ag_fn *gradient_of(const network *n, ag_body *body, const char *prefix);

#endif
