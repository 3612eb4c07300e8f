/* The inputs and layers that several programs have. */
#include "networks.h"

#include <math.h>

static ag_tensor *next_seed(const network *n) {
    return ag_split_seed(ag_integer(n->ctx, 1), ag_dict_list(n->inputs).count);
}

ag_tensor *draw_normal(const network *n, double deviation, ag_ints shape) {
    return ag_normal(next_seed(n), n->dtype, shape, 0, deviation);
}

ag_tensor *draw_uniform(const network *n, double low, double high, ag_ints shape) {
    return ag_uniform(next_seed(n), n->dtype, shape, low, high);
}

ag_tensor *draw_integers(const network *n, int64_t count, ag_ints shape) {
    return ag_cast(ag_uniform(next_seed(n), AG_F64, shape, 0, (double)count), AG_I64);
}

ag_tensor *lattice(const network *n, int64_t side) {
    ag_tensor *k = ag_arange(n->ctx, AG_F64, 0, (double)(side * side * side), 1);
    ag_tensor *points = AG_MATH(floor(stack((k / (side * side), k / side, k), 1)) % side, k, side);
    return ag_cast(points, n->dtype);
}

void add_dense(network *n, const char *name, int64_t from, int64_t to) {
    ag_put(n->inputs, draw_normal(n, 1 / sqrt((double)from), AG_SHAPE(from, to)), "%s.weight",
           name);
    ag_put(n->inputs, draw_normal(n, 0.1, AG_SHAPE(to)), "%s.bias", name);
}

ag_tensor *dense(ag_dict *in, const char *name, ag_tensor *x) {
    return ag_add(ag_matmul(x, ag_get(in, "%s.weight", name)), ag_get(in, "%s.bias", name));
}

void add_zeros_like_model(network *n, const char *group) {
    ag_dict *model = ag_dict_part(n->inputs, "model.");
    ag_list parameters = ag_dict_list(model);
    for (int k = 0; k < parameters.count; k++)
        ag_put(n->inputs, ag_zeros_like(parameters.at[k]), "%s.%s", group, ag_dict_name(model, k));
}

ag_fn *gradient_of(const network *n, ag_body *body, const char *prefix) {
    return ag_value_and_grad(ag_function(n->ctx, body, n->inputs), ag_dict_wrt(n->inputs, prefix));
}
