/* A physics-informed network solves -laplacian(u) = 2 pi^2 sin(pi x) sin(pi y) on the unit square,
 * with u = 0 on its edge. The solution is sin(pi x) sin(pi y). */
#include "support/adamw.h"
#include "support/verdict.h"

#include <math.h>

enum { HIDDEN = 16, POINTS = 128, STEPS = 4000 };

/* Of the points [n, 2]. The last factor makes u vanish on the edge. */
static ag_tensor *network(ag_list in, void *model) {
    ag_tensor *points = in.at[0],
              *inner = ag_matmul(ag_affine(points, 2, -1), ag_get(model, "hidden.weight"));
    ag_tensor *hidden = ag_tanh(ag_add(inner, ag_get(model, "hidden.bias")));
    ag_tensor *raw = ag_add(ag_matmul(hidden, ag_get(model, "weight")), ag_get(model, "bias"));
    return AG_MATH(raw * prod(4 * points * (1 - points), 1), raw, points);
}

static ag_tensor *solution(ag_tensor *points) {
    return ag_prod(ag_sin(ag_mul(M_PI, points)), AG_AXES(1));
}

static ag_tensor *loss(ag_dict *model, ag_tensor *seed, void *user) {
    (void)user;
    ag_tensor *points = ag_uniform(seed, AG_F64, AG_SHAPE(POINTS, 2), 0, 1);
    ag_fn *laplacian = ag_laplacian(ag_function(ag_context_of(seed), network, model), AG_WRT(0));
    ag_tensor *source = ag_mul(2 * M_PI * M_PI, solution(points));
    return ag_mean(ag_square(ag_add(ag_eval(laplacian, AG_LIST(points)), source)), AG_ALL_AXES);
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_dict *model = ag_dict_new(ctx);
    ag_put(model, ag_normal(ag_integer(ctx, -1), AG_F64, AG_SHAPE(2, HIDDEN), 0, 0.5),
           "hidden.weight");
    ag_put(model, ag_normal(ag_integer(ctx, -2), AG_F64, AG_SHAPE(HIDDEN), 0, 0.5), "hidden.bias");
    ag_put(model, ag_zeros(ctx, AG_F64, AG_SHAPE(HIDDEN)), "weight");
    ag_put(model, ag_zeros(ctx, AG_F64, AG_SCALAR), "bias");
    trainer t = {loss, NULL, STEPS, .rate = 0.02, .decay = 0, .clip = 1, first_state(ctx, model)};
    train(ctx, &t, STEPS, NULL);

    ag_tensor *points = ag_uniform(ag_integer(ctx, -3), AG_F64, AG_SHAPE(1000, 2), 0, 1);
    ag_tensor *errors = ag_sub(network(AG_LIST(points), model), solution(points));
    double error = ag_item(ag_max(ag_abs(errors), AG_ALL_AXES));
    printf("worst error on 1000 new points: %.1e\n", error);
    return verdict(ctx, error < 2e-3);
}
