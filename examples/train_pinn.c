/* A physics-informed network solves -laplacian(u) = 2 pi^2 sin(pi x) sin(pi y) on the unit square,
 * with u = 0 on its edge. The solution is sin(pi x) sin(pi y). */
#include "support/adam.h"
#include "support/verdict.h"

enum { HIDDEN = 16, POINTS = 128, STEPS = 4000 };

/* The inputs are the points [n, 2] and four weights. The last factor makes u vanish on the edge. */
static ag_tensor *network(ag_list in, void *user) {
    (void)user;
    ag_tensor *points = in.at[0];
    ag_tensor *hidden = ag_tanh(ag_add(ag_matmul(ag_affine(points, 2, -1), in.at[1]), in.at[2]));
    ag_tensor *raw = ag_add(ag_matmul(hidden, in.at[3]), in.at[4]);
    return ag_mul(raw, ag_prod(ag_mul(ag_mul(4, points), ag_sub(1, points)), AG_AXES(1)));
}

static ag_tensor *solution(ag_tensor *points) {
    return ag_prod(ag_sin(ag_mul(M_PI, points)), AG_AXES(1));
}

static ag_tensor *loss(ag_list in, void *laplacian) {
    ag_tensor *source = ag_mul(2 * M_PI * M_PI, solution(in.at[0]));
    return ag_mean(ag_square(ag_add(ag_eval(laplacian, in), source)), AG_ALL_AXES);
}

int main(void) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_tensor *all[] = {ag_uniform(ag_integer(ctx, 1), AG_F64, AG_SHAPE(POINTS, 2), 0, 1),
                        ag_normal(ag_integer(ctx, 2), AG_F64, AG_SHAPE(2, HIDDEN), 0, 0.5),
                        ag_normal(ag_integer(ctx, 3), AG_F64, AG_SHAPE(HIDDEN), 0, 0.5),
                        ag_zeros(ctx, AG_F64, AG_SHAPE(HIDDEN)), ag_zeros(ctx, AG_F64, AG_SCALAR)};
    ag_list in = {all, 5};
    ag_fn *u = ag_function(ctx, network, NULL);
    ag_fn *residual = ag_function(ctx, loss, ag_laplacian(u, AG_WRT(0)));
    ag_fn *f = ag_compile(ag_value_and_grad(residual, AG_WRT(1, 2, 3, 4)));

    adam optimiser = adam_for((ag_list){all + 1, 4});
    for (int step = 1; step <= STEPS; step++)
        show_progress(step, STEPS, adam_step(&optimiser, f, in, 0.02 * (STEPS + 1 - step) / STEPS));

    all[0] = ag_uniform(ag_integer(ctx, 4), AG_F64, AG_SHAPE(1000, 2), 0, 1);
    double error = ag_item(ag_max(ag_abs(ag_sub(ag_eval(u, in), solution(all[0]))), AG_ALL_AXES));
    printf("worst error on 1000 new points: %.1e\n", error);
    return verdict(ctx, error < 2e-3);
}
