/* The energy of a neo-Hookean solid on a mesh of tetrahedra, by the places of its vertices and the
 * stiffness of each element. */
#include "networks.h"

enum { CELLS = 28, SIDE = CELLS + 1, VERTICES = SIDE * SIDE * SIDE };
enum { ELEMENTS = 6 * CELLS * CELLS * CELLS };

/* For each element, the three edges from its first vertex, as the rows of a matrix. */
static ag_tensor *edges_of(ag_tensor *places, ag_tensor *elements) {
    ag_tensor *corners = ag_index_select(places, ag_reshape(elements, AG_SHAPE(-1)), 0);
    corners = ag_reshape(corners, AG_SHAPE(-1, 4, 3));
    return ag_sub(ag_narrow(corners, 1, 1, 3), ag_narrow(corners, 1, 0, 1));
}

static ag_tensor *energy(ag_list inputs, void *names) {
    ag_dict *in = ag_dict_like(names, inputs);
    ag_tensor *edges = edges_of(ag_get(in, "model.places"), ag_get(in, "elements"));
    ag_tensor *f = ag_matmul(ag_get(in, "rest_inverse"), edges);
    ag_tensor *mu = ag_get(in, "model.stiffness"), *volume = ag_get(in, "volume");
    ag_tensor *stretch = AG_MATH(sum(square(f), (1, 2)), f), *swelling = ag_log(ag_det(f));
    return AG_MATH(sum(volume * mu * ((stretch - 3) / 2 - swelling + 2 * square(swelling))), volume,
                   mu, stretch, swelling);
}

/* Six in each cell: one for each path along its edges from a corner to the opposite one. */
static ag_tensor *tetrahedra(const network *n) {
    enum { X = SIDE * SIDE, Y = SIDE, Z = 1, FAR = X + Y + Z };
    static const int64_t steps[] = {X, Y, Z};
    static const int64_t paths[6][4] = {{0, X, X + Y, FAR}, {0, X, X + Z, FAR}, {0, Y, Y + X, FAR},
                                        {0, Y, Y + Z, FAR}, {0, Z, Z + X, FAR}, {0, Z, Z + Y, FAR}};
    ag_tensor *cells = ag_cast(lattice(n, CELLS), AG_I64);
    ag_tensor *first =
        ag_sum(ag_mul(cells, ag_from(n->ctx, AG_I64, AG_SHAPE(3), steps)), AG_AXES(1));
    ag_tensor *all = ag_add(ag_reshape(first, AG_SHAPE(-1, 1, 1)),
                            ag_from(n->ctx, AG_I64, AG_SHAPE(6, 4), paths));
    return ag_reshape(all, AG_SHAPE(ELEMENTS, 4));
}

ag_fn *elasticity(network *n) {
    n->dtype = AG_F64;
    ag_tensor *rest = lattice(n, SIDE), *elements = tetrahedra(n),
              *edges = edges_of(rest, elements);
    ag_put(n->inputs, ag_add(rest, draw_uniform(n, -0.1, 0.1, AG_SHAPE(VERTICES, 3))),
           "model.places");
    ag_put(n->inputs, draw_uniform(n, 1, 2, AG_SHAPE(ELEMENTS)), "model.stiffness");
    ag_put(n->inputs, elements, "elements");
    ag_put(n->inputs, ag_copy(ag_inv(edges)), "rest_inverse");
    ag_put(n->inputs, AG_MATH(abs(det(edges)) / 6, edges), "volume");
    return gradient_of(n, energy, "model.");
}
