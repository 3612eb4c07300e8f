/* A force field like SchNet, on 512 atoms in a periodic box: the forces, which are a gradient, and
 * the gradient by the weights of a loss on them. */
#include "networks.h"

#include "support/compare.h"

enum { SIDE = 8, ATOMS = SIDE * SIDE * SIDE, SPECIES = 4, LAYERS = 3, BASIS = 32, WIDTH = 64 };
static const double spacing = 1.1, box = 8.8, cutoff = 2, skin = 0.2;

static phrase part(int layer, const char *name) { return say("model.%d.%s", layer, name); }

/* The shortest of a displacement's periodic images. */
static ag_tensor *nearest(ag_tensor *d) { return AG_MATH(d - box * round(d / box), d, box); }

static ag_tensor *energy(ag_list inputs, void *names) {
    ag_dict *in = ag_dict_like(names, inputs);
    ag_tensor *x = ag_get(in, "positions"), *i = ag_get(in, "to"), *j = ag_get(in, "from");
    ag_tensor *r = ag_norm(nearest(AG_MATH(x[i] - x[j], x, i, j)), AG_KEEP_AXES(1));
    ag_tensor *centres = ag_linspace(ag_context_of(x), AG_F32, 0, cutoff, BASIS);
    ag_tensor *basis = AG_MATH(exp(-10 * square(r - centres)), r, centres);
    ag_tensor *fade = AG_MATH(r < cutoff ? 0.5 * (cos(r * (pi / cutoff)) + 1) : 0, r, cutoff);
    ag_tensor *h = ag_index_select(ag_get(in, "model.species"), ag_get(in, "species"), 0);
    for (int k = 0; k < LAYERS; k++) {
        ag_tensor *filter = ag_silu(dense(in, part(k, "expand").text, basis));
        filter = ag_mul(dense(in, part(k, "filter").text, filter), fade);
        ag_tensor *sent = ag_index_select(dense(in, part(k, "send").text, h), j, 0);
        ag_tensor *received = ag_index_add(ag_zeros_like(h), i, ag_mul(sent, filter), 0);
        h = ag_add(h, dense(in, part(k, "update").text, ag_silu(received)));
    }
    h = ag_silu(dense(in, "model.hidden", h));
    return ag_sum(dense(in, "model.energy", h), AG_ALL_AXES);
}

static ag_tensor *mismatch(ag_list inputs, void *names) {
    ag_tensor *target = ag_get(ag_dict_like(names, inputs), "target");
    ag_fn *f = ag_function(ag_context_of(target), energy, names);
    ag_tensor *slope = ag_eval(ag_grad(f, ag_dict_wrt(names, "positions")), inputs);
    return AG_MATH(mean(square(slope + target)), slope, target);
}

/* Lists the ordered pairs of atoms that are within the cutoff, or nearly so. */
static void add_neighbours(network *n, ag_tensor *x) {
    ag_tensor *r = ag_norm(nearest(ag_sub(ag_unsqueeze(x, 1), x)), AG_AXES(2));
    ag_tensor *near = AG_MATH(reshape(r > 0 && r < cutoff + skin, -1), r, cutoff, skin);
    near = ag_cast(near, AG_I64);
    int64_t count = (int64_t)ag_item(ag_sum(near, AG_ALL_AXES));
    ag_tensor *pairs = ag_narrow(ag_argsort(near, 0, true), 0, 0, count);
    ag_put(n->inputs, ag_cast(ag_div(pairs, ATOMS), AG_I64), "to");
    ag_put(n->inputs, ag_remainder(pairs, ATOMS), "from");
}

static void add_inputs(network *n) {
    ag_put(n->inputs, draw_normal(n, 1, AG_SHAPE(SPECIES, WIDTH)), "model.species");
    for (int k = 0; k < LAYERS; k++) {
        add_dense(n, part(k, "expand").text, BASIS, WIDTH);
        add_dense(n, part(k, "filter").text, WIDTH, WIDTH);
        add_dense(n, part(k, "send").text, WIDTH, WIDTH);
        add_dense(n, part(k, "update").text, WIDTH, WIDTH);
    }
    add_dense(n, "model.hidden", WIDTH, WIDTH / 2);
    add_dense(n, "model.energy", WIDTH / 2, 1);
    ag_tensor *x =
        ag_add(ag_mul(spacing, lattice(n, SIDE)), draw_normal(n, 0.1, AG_SHAPE(ATOMS, 3)));
    ag_put(n->inputs, x, "positions");
    ag_put(n->inputs, draw_integers(n, SPECIES, AG_SHAPE(ATOMS)), "species");
    ag_put(n->inputs, draw_normal(n, 1, AG_SHAPE(ATOMS, 3)), "target");
    add_neighbours(n, x);
}

ag_fn *forces(network *n) {
    add_inputs(n);
    return gradient_of(n, energy, "positions");
}

ag_fn *force_loss(network *n) {
    add_inputs(n);
    return gradient_of(n, mismatch, "model.");
}
